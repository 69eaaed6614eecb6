"""Inverse-variance, fixed-effect pooling of cohorts' metrics."""

import math

import numpy as np
import pandas as pd

from admixprs.methods.evaluation.estimates import (
    AGAINST_TRAIT,
    LOG,
    REFERENCE,
    ROOT,
    Z95,
    Estimate,
    normal_estimate,
    predictive_values,
    scale_of,
)
from admixprs.methods.evaluation.table import COLUMNS, Settings, as_rows
from admixprs.numerics.p_values import logp_of_chi2, z_of_logp

_NOT_POOLED = ("ANOVA_F", "HOSMER_LEMESHOW")
_DISAGREEMENT = 1.5  # between the standard errors that an odds ratio's interval and its p imply


def _centre_and_error(row: pd.Series) -> tuple[float, float, bool]:
    """On the metric's scale; and whether the error had to come from p."""
    scale = scale_of(row.METRIC)
    with np.errstate(divide="ignore", invalid="ignore"):
        centre = scale.to(row.ESTIMATE) * (-1 if scale is ROOT and AGAINST_TRAIT in row.NOTE else 1)
        if row.SE > 0:
            return centre, row.SE, False
        # An R2's lower limit may have been cut off at zero.
        low, width = (abs(centre), Z95) if scale is ROOT else (scale.to(row.CI_LOW), 2 * Z95)
        by_interval, by_p = (scale.to(row.CI_HIGH) - low) / width, abs(centre) / z_of_logp(-row.P)
    if (
        scale is LOG
        and 0 < by_p < math.inf
        and row.P < -0.3
        and not 1 / _DISAGREEMENT < by_interval / by_p < _DISAGREEMENT
    ):
        return centre, float(by_p), True
    return centre, by_interval, False


def _pool(metric: str, rows: pd.DataFrame) -> tuple[Estimate, int, float, float, float]:
    """Also the cohorts, their people, I2, and -log10 p of heterogeneity."""
    centres, errors, from_p = np.array([_centre_and_error(row) for _, row in rows.iterrows()]).T
    usable = np.isfinite(centres) & np.isfinite(errors) & (errors > 0)
    if not usable.any():
        is_reference = (rows.NOTE == REFERENCE).any()
        note = REFERENCE if is_reference else "no cohort has an estimate with an interval"
        return Estimate(metric, 1 if is_reference else math.nan, note=note), 0, 0, math.nan, math.nan
    centres, weights, count = centres[usable], errors[usable] ** -2, int(usable.sum())
    centre = weights @ centres / weights.sum()
    has_null = scale_of(metric) is not scale_of("AUC") and metric != "BRIER"
    estimate = normal_estimate(
        metric, centre, weights.sum() ** -0.5, 0 if has_null or metric.startswith("AUC") else None
    )
    notes = [f"{len(rows) - count} cohorts without an estimate are left out"] * (count < len(rows))
    notes += [f"SE from P for {', '.join(rows.COHORT[from_p == 1])}, whose interval contradicts it"] * bool(
        from_p.any()
    )
    estimate.note = "; ".join(notes)
    spread = weights @ (centres - centre) ** 2
    if count == 1:
        return estimate, count, rows.N[usable].sum(min_count=1), math.nan, math.nan
    logp = logp_of_chi2(np.array([spread]), np.array([count - 1.0]))[0]
    return estimate, count, rows.N[usable].sum(min_count=1), max(1 - (count - 1) / max(spread, 1e-300), 0), logp


def pool_cohorts(cohorts: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """`cohorts` has the columns of `measure`, and COHORT. PPV and NPV come from the pooled rates."""
    rows = []
    for (score, group), own in cohorts[~cohorts.METRIC.isin(_NOT_POOLED)].groupby(["SCORE", "GROUP"], sort=False):
        pooled = {metric: _pool(metric, found) for metric, found in own.groupby("METRIC", sort=False)}
        given = settings.prevalence_in(group)
        prevalence = given or (pooled["CASE_SHARE"][0].value if "CASE_SHARE" in pooled else None)
        for tail in [metric.removesuffix("_SENSITIVITY") for metric in pooled if metric.endswith("_SENSITIVITY")]:
            if prevalence and f"{tail}_SPECIFICITY" in pooled:
                sensitivity, count, people, *_ = pooled[f"{tail}_SENSITIVITY"]
                for value in predictive_values(tail, sensitivity, pooled[f"{tail}_SPECIFICITY"][0], prevalence):
                    value.note = value.note or ("" if given else "at the pooled share of cases; give --prevalence")
                    pooled[value.metric] = value, count, people, math.nan, math.nan
        for estimate, count, people, inconsistency, logp in pooled.values():
            rows.append((*as_rows(score, group, people, [estimate])[0], count, inconsistency, -logp))
    return pd.DataFrame(rows, columns=[*COLUMNS, "COHORTS", "I2", "P_HET"])
