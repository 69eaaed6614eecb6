"""Estimated glomerular filtration rate, and the kidney study's cases and controls."""

import numpy as np
import pandas as pd

from admixprs.arrays import Array

MIN_AGE, CASE_BELOW, CONTROL_ABOVE, DAYS_APART = 40, 60, 90, 90
# Factor, exponents below the knee (male, female) and above it, yearly decline, and factors for female and black.
_CKD_EPI = {
    2021: (142, -0.302, -0.241, -1.200, 0.9938, 1.012, 1),
    2009: (141, -0.411, -0.329, -1.209, 0.993, 1.018, 1.159),
}


def egfr(creatinine: Array, age: Array, female: Array, black: Array, equation: int) -> Array:
    """In mL/min/1.73 m2, from mg/dL. `female` and `black` are 1, 0 or NaN."""
    factor, male_low, female_low, high, decline, if_female, if_black = _CKD_EPI[equation]
    ratio = creatinine / (0.9 - 0.2 * female)
    exponent = np.where(ratio < 1, np.where(female == 1, female_low, male_low), high)
    return factor * ratio**exponent * decline**age * if_female**female * if_black**black


def ckd_status(records: pd.DataFrame) -> pd.DataFrame:
    """A row per person, from rows with person, day, egfr, age, female, kidney_failure and ckd_code."""
    people, measured = records.groupby("person"), records.dropna(subset=["egfr", "day"])
    table = people.agg(
        age=("age", "max"), female=("female", "first"), failure=("kidney_failure", "any"), coded=("ckd_code", "any")
    )
    low_days = measured[measured.egfr < CASE_BELOW].groupby("person").day
    persists = (low_days.max() - low_days.min()).reindex(table.index) >= DAYS_APART
    # Of several results on the last day, the lowest counts.
    table["egfr"] = measured.sort_values(["day", "egfr"], ascending=[True, False]).groupby("person").egfr.last()
    is_case, is_control = persists | table.failure, (table.egfr > CONTROL_ABOVE) & ~table.coded
    table["status"] = np.where((table.age >= MIN_AGE) & (is_case | is_control), is_case, np.nan)
    return table
