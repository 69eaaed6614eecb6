"""The area under the ROC curve, and DeLong's placements, from which its variances follow."""

import numpy as np

from admixprs.arrays import Array


def placements(score: Array, y: Array) -> tuple[Array, Array]:
    """For each case the share of controls below it, and for each control the share of cases above it."""
    order = np.argsort(score)
    ordered = score[order]
    levels = np.empty(len(score), np.int64)
    levels[order] = np.cumsum(np.concatenate([[False], ordered[1:] != ordered[:-1]]))
    is_case = y == 1
    cases, controls = (np.bincount(levels[own], minlength=len(score)) / own.sum() for own in (is_case, ~is_case))
    return (np.cumsum(controls) - controls / 2)[levels[is_case]], (1 - np.cumsum(cases) + cases / 2)[levels[~is_case]]


def area_under_curve(score: Array, y: Array) -> float:
    return float(placements(score, y)[0].mean())
