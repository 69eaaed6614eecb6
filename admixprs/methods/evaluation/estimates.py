"""An estimate with its 95% interval, and the scales on which intervals are symmetric."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from admixprs.numerics.p_values import logp_of_z

Z95 = float(special.ndtri(0.975))
MIN_PEOPLE = 20
MIN_EVENTS = 5
# Pooling and the report read these back from the table, so they are part of its format.
AGAINST_TRAIT = "the score runs against the trait"
REFERENCE = "the reference"
DIFFERENCE = "_DIFFERENCE"
AT_CASE_SHARE = "at the sample's share of cases; give --prevalence"
ONE_SIDED = "no cases or no controls on one side of the cut-off"
NEEDS_PREVALENCE = "it depends on the prevalence; give --prevalence"


@dataclass(frozen=True)
class Scale:
    to: Callable[[float], float]
    back: Callable[[float], float]


LINEAR = Scale(float, float)
LOG = Scale(np.log, np.exp)
LOGIT = Scale(special.logit, special.expit)
SHARE = Scale(float, lambda value: min(max(value, 0), 1))
# An R2's signed root is nearly normal even close to zero.
ROOT = Scale(lambda value: np.sqrt(max(value, 0)), lambda root: min(max(root, 0), 1) ** 2)


def scale_of(metric: str) -> Scale:
    if metric.endswith((DIFFERENCE, "_SLOPE")):
        return LINEAR
    if "OR" in metric.split("_"):
        return LOG
    if metric.startswith("AUC") or metric.endswith(("SENSITIVITY", "SPECIFICITY", "PPV", "NPV", "CASE_SHARE")):
        return LOGIT
    if metric == "BRIER":
        return SHARE
    return ROOT if metric.endswith("R2") else LINEAR


@dataclass
class Estimate:
    metric: str
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    logp: float = math.nan  # -log10 p
    se: float = math.nan  # on the metric's scale
    note: str = ""


def normal_estimate(metric: str, centre: float, se: float, null: float | None = 0.0) -> Estimate:
    """`centre` and `null` are on the metric's scale."""
    back = scale_of(metric).back
    logp = float(abs(logp_of_z(np.array((centre - null) / se)))) if null is not None and se > 0 else math.nan
    return Estimate(metric, back(centre), back(centre - Z95 * se), back(centre + Z95 * se), logp, se)


def proportion(metric: str, count: float, total: float) -> Estimate:
    """With Wilson's (1927) interval."""
    share = count / total
    padding = Z95**2 / total
    half = math.sqrt(padding * share * (1 - share) + padding**2 / 4)
    low, high = ((share + padding / 2 + side * half) / (1 + padding) for side in (-1, 1))
    se = math.sqrt(1 / count + 1 / (total - count)) if 0 < count < total else math.nan
    return Estimate(metric, share, max(low, 0), min(high, 1), se=se)


def predictive_values(tail: str, sensitivity: Estimate, specificity: Estimate, prevalence: float) -> list[Estimate]:
    """PPV and NPV at this prevalence, with the logit intervals of Mercaldo et al. (2007, Stat Med 26:2170)."""
    true_positive, true_negative = sensitivity.value, specificity.value
    if not (0 < true_positive < 1 and 0 < true_negative < 1):
        return [Estimate(f"{tail}_{name}", note=ONE_SIDED) for name in ("PPV", "NPV")]
    odds = prevalence / (1 - prevalence)
    ppv = math.log(odds * true_positive / (1 - true_negative))
    ppv_se = math.hypot((1 - true_positive) * sensitivity.se, true_negative * specificity.se)
    npv = math.log(true_negative / (odds * (1 - true_positive)))
    npv_se = math.hypot(true_positive * sensitivity.se, (1 - true_negative) * specificity.se)
    return [normal_estimate(f"{tail}_PPV", ppv, ppv_se, None), normal_estimate(f"{tail}_NPV", npv, npv_se, None)]
