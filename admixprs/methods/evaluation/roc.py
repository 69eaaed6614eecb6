"""The area under the ROC curve, and the placements from which its variances follow.

A case's placement is the share of controls below it, and a control's the share of cases above it. Either mean is the
AUC (DeLong et al. 1988, Biometrics 44:837). Scores and outcomes are (people,).
"""

import math

import numpy as np
from scipy import special

from admixprs.arrays import Array

Placements = tuple[Array, Array]  # (cases,) and (controls,)


def placements(score: Array, y: Array) -> Placements:
    order = np.argsort(score)
    ordered = score[order]
    levels = np.empty(len(score), np.int64)
    levels[order] = np.cumsum(np.concatenate([[False], ordered[1:] != ordered[:-1]]))
    is_case = y == 1
    cases, controls = (np.bincount(levels[own], minlength=len(score)) / own.sum() for own in (is_case, ~is_case))
    return (np.cumsum(controls) - controls / 2)[levels[is_case]], (1 - np.cumsum(cases) + cases / 2)[levels[~is_case]]


def adjusted_placements(score: Array, y: Array, basis: Array) -> Placements:
    """Those of the covariate-adjusted ROC curve (Janes and Pepe 2009, Biometrika 96:371), by a linear model.

    The score loses its regression on `basis` (people, columns) within cases and controls. Each placement also carries
    its person's influence on that regression, so that DeLong's variance allows for it.
    """
    is_case = y == 1
    means = np.array([basis[~is_case].mean(axis=0), basis[is_case].mean(axis=0)])
    within = basis - means[is_case * 1]
    values, vectors = np.linalg.eigh(within.T @ within)
    varies = values > 1e-9  # the intercept does not
    solver = (vectors[:, varies] / values[varies]) @ vectors[:, varies].T @ within.T
    adjusted = score - basis @ (solver @ score)
    cases, controls = placements(adjusted, y)

    spread = math.sqrt(adjusted[is_case].var() + adjusted[~is_case].var())
    density = math.exp(-(special.ndtri(cases.mean()) ** 2) / 2) / math.sqrt(2 * math.pi) / max(spread, 1e-300)
    errors = adjusted - np.where(is_case, adjusted[is_case].mean(), adjusted[~is_case].mean())
    influence = -density * ((means[1] - means[0]) @ solver) * errors
    of_cases, of_controls = (len(own) * (own - own.mean()) for own in (influence[is_case], influence[~is_case]))
    return cases + of_cases, controls + of_controls


def area_under_curve(score: Array, y: Array) -> float:
    return float(placements(score, y)[0].mean())
