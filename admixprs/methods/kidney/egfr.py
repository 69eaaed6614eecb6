"""Estimated glomerular filtration rate (eGFR), and the CKD cases and controls of Khan et al. (2022).

The CKD-EPI equations, for serum creatinine Scr in mg/dL, and kappa 0.7 in women and 0.9 in men:

    eGFR = factor * min(Scr / kappa, 1)^alpha * max(Scr / kappa, 1)^high * yearly^age * [if female] * [if black]

Among people aged 40 or more, a case has eGFR under 60 twice, at least 90 days apart, or dialysis or a transplant. A
control has a latest eGFR over 90 and no CKD code. Arrays have an entry for each laboratory result.
"""

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.runtime.journal import journal

MIN_AGE = 40
CASE_BELOW = 60
CONTROL_ABOVE = 90
DAYS_APART = 90
# factor, alpha for men and for women, high, yearly, if female, if black
_CKD_EPI = {
    2021: (142, -0.302, -0.241, -1.200, 0.9938, 1.012, 1),
    2009: (141, -0.411, -0.329, -1.209, 0.993, 1.018, 1.159),
}


def egfr(creatinine: Array, age: Array, female: Array, black: Array, equation: int) -> Array:
    """In mL/min/1.73 m2. `female` and `black` are 1, 0 or NaN."""
    factor, male_alpha, female_alpha, high, yearly, if_female, if_black = _CKD_EPI[equation]
    ratio = creatinine / (0.9 - 0.2 * female)
    exponent = np.where(ratio < 1, np.where(female == 1, female_alpha, male_alpha), high)
    return factor * ratio**exponent * yearly**age * if_female**female * if_black**black


def ckd_status(records: pd.DataFrame) -> pd.DataFrame:
    """A row per person, with age, female, the latest egfr, and status: 1 for a case, 0 for a control, else NaN.

    `records` has a row per result, with person, day, egfr, age, female, kidney_failure and ckd_code.
    """
    measured = records.dropna(subset=["egfr", "day"])
    unusable = {"without a value, date, age, sex or race": len(records) - len(measured)}
    journal.count("eGFR", "results", len(measured), unusable)
    table = records.groupby("person").agg(
        age=("age", "max"), female=("female", "first"), failure=("kidney_failure", "any"), coded=("ckd_code", "any")
    )
    low_days = measured[measured.egfr < CASE_BELOW].groupby("person").day
    persists = (low_days.max() - low_days.min()).reindex(table.index) >= DAYS_APART
    # Of several results on the last day, the lowest counts.
    table["egfr"] = measured.sort_values(["day", "egfr"], ascending=[True, False]).groupby("person").egfr.last()
    is_case = persists | table.failure
    is_control = (table.egfr > CONTROL_ABOVE) & ~table.coded
    old_enough = table.age >= MIN_AGE
    table["status"] = np.where(old_enough & (is_case | is_control), is_case, np.nan)

    cases, controls = int((table.status == 1).sum()), int((table.status == 0).sum())
    dropped = {
        f"not known to be {MIN_AGE} or more": (~old_enough).sum(),
        "neither": (table.status.isna() & old_enough).sum(),
    }
    journal.count(f"{cases:,} cases and {controls:,} controls", "people", cases + controls, dropped)
    return table.reset_index(drop=True)
