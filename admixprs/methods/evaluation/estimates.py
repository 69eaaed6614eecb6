"""An estimate with its 95% interval, and the scales on which intervals are symmetric."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from admixprs.numerics.p_values import logp_of_z

Z95 = float(special.ndtri(0.975))
MIN_PEOPLE, MIN_EVENTS = 20, 5
# Pooling and the report read these back from the table, so they are part of its format.
AGAINST_TRAIT, REFERENCE, DIFFERENCE = "the score runs against the trait", "the reference", "_DIFFERENCE"


@dataclass(frozen=True)
class Scale:
    to: Callable[[float], float]
    back: Callable[[float], float]


LINEAR = Scale(float, float)
LOG = Scale(np.log, np.exp)
LOGIT = Scale(special.logit, special.expit)
# An R2's signed root is nearly normal even close to zero.
ROOT = Scale(lambda value: np.sqrt(max(value, 0)), lambda root: min(max(root, 0), 1) ** 2)


def scale_of(metric: str) -> Scale:
    if metric.endswith((DIFFERENCE, "_SLOPE")):
        return LINEAR
    if "OR" in metric.split("_"):
        return LOG
    if metric.startswith("AUC") or metric.endswith(("SENSITIVITY", "SPECIFICITY", "PPV", "NPV", "CASE_SHARE")):
        return LOGIT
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
    """With Wilson's interval."""
    share, padding = count / total, Z95**2 / total
    half = math.sqrt(padding * share * (1 - share) + padding**2 / 4)
    low, high = ((share + padding / 2 + side * half) / (1 + padding) for side in (-1, 1))
    se = math.sqrt(1 / count + 1 / (total - count)) if 0 < count < total else math.nan
    return Estimate(metric, share, max(low, 0), min(high, 1), se=se)


def predictive_values(tail: str, sensitivity: Estimate, specificity: Estimate, prevalence: float) -> list[Estimate]:
    """PPV and NPV where the disease has this prevalence, with Mercaldo's logit intervals."""
    hit, clear, odds = sensitivity.value, specificity.value, prevalence / (1 - prevalence)
    if not (0 < hit < 1 and 0 < clear < 1):
        return [
            Estimate(f"{tail}_{name}", note="no cases or no controls on one side of the cut-off")
            for name in ("PPV", "NPV")
        ]
    positive = math.log(odds * hit / (1 - clear)), math.hypot((1 - hit) * sensitivity.se, clear * specificity.se)
    negative = math.log(clear / (odds * (1 - hit))), math.hypot(hit * sensitivity.se, (1 - clear) * specificity.se)
    return [normal_estimate(f"{tail}_PPV", *positive, None), normal_estimate(f"{tail}_NPV", *negative, None)]
