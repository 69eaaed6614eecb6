"""The accuracy of scores for a continuous trait in one group of people.

With y and the score s reduced to their residuals on the covariates, incremental R2 is (s'y)^2 / s's over the trait's
total sum of squares, and partial R2 is the same over y'y. `y` is (people,), `scores` is (scores, people), and `basis`
is (people, covariate columns), orthonormal.
"""

import itertools
import math

import numpy as np
from scipy import special

from admixprs.arrays import Array
from admixprs.methods.evaluation.estimates import (
    AGAINST_TRAIT,
    DIFFERENCE,
    MIN_EVENTS,
    Z95,
    Estimate,
    normal_estimate,
)
from admixprs.numerics.p_values import logp_of_t
from admixprs.numerics.projection import residuals

_BLOCKS = 4000


def quantile_bins(score: Array, count: int) -> Array:
    """From 0. People with equal scores share a bin."""
    return np.searchsorted(np.quantile(score, np.arange(1, count) / count), score)


def _t_estimate(metric: str, value: float, se: float, df: float) -> Estimate:
    half = special.stdtrit(df, 0.975) * se
    return Estimate(metric, value, value - half, value + half, _logp(value / se, df), se)


def _logp(t: float, df: float) -> float:
    return float(logp_of_t(np.array([t]), np.array([df], float))[0])


def _squared(metric: str, r: float, low: float, high: float, se: float, logp: float) -> Estimate:
    """From a signed root and its interval."""
    note = AGAINST_TRAIT if r < 0 else ""
    return Estimate(metric, r * r, max(low, -high, 0) ** 2, min(max(high, -low), 1) ** 2, logp, se, note)


def _squared_correlation(metric: str, r: float, df: float) -> Estimate:
    """By Fisher's transformation."""
    r = min(max(r, -1 + 1e-15), 1 - 1e-15)
    se = 1 / math.sqrt(df - 1)
    low, high = (math.tanh(math.atanh(r) + side * Z95 * se) for side in (-1, 1))
    return _squared(metric, r, low, high, se * (1 - r * r), _logp(r * math.sqrt(df / (1 - r * r)), df))


class IncrementalR2:
    """What each score adds to the covariates' R2, and its bootstrap. The covariates' own fit is held fixed."""

    def __init__(self, y: Array, basis: Array, scores: Array, resamples: int, rng: np.random.Generator) -> None:
        residual_y = residuals(y, basis)
        residual_scores = residuals(scores.T, basis).T
        terms = np.vstack([(y - y.mean()) ** 2, residual_scores * residual_y, residual_scores**2])
        if len(y) > _BLOCKS:  # resampling random blocks of people is the same bootstrap, at a fixed cost
            blocks = rng.permutation(len(y)) % _BLOCKS
            terms = np.array([np.bincount(blocks, row) for row in terms])
        units = terms.shape[1]
        counts = np.array(
            [np.bincount(rng.integers(units, size=units), minlength=units) for _ in range(resamples)], float
        )
        total, *sums = np.hstack([terms.sum(axis=1, keepdims=True), terms @ counts.T])
        self.crosses, self.squares = np.split(np.array(sums), 2)
        self.roots = self.crosses / np.sqrt(np.maximum(self.squares * total, 1e-300))  # (scores, 1 + resamples)
        self.unexplained = residual_y @ residual_y

    def root_estimate(self, metric: str, score: int, logp: float) -> Estimate:
        root = self.roots[score, 0]
        se = self.roots[score, 1:].std(ddof=1)
        return _squared(metric, root, root - Z95 * se, root + Z95 * se, se, logp)

    def differences(self, scores: list[int]) -> dict[tuple[int, int], list[Estimate]]:
        found = {}
        for first, second in itertools.combinations(scores, 2):
            value, *resampled = self.roots[first] ** 2 - self.roots[second] ** 2
            se = float(np.std(resampled, ddof=1))
            found[first, second] = [normal_estimate("INCREMENTAL_R2" + DIFFERENCE, value, se)]
        return found


def continuous_estimates(
    score: Array, y: Array, covariates: int, increments: IncrementalR2, place: int
) -> list[Estimate]:
    """`covariates` counts the intercept; `place` is the score's in `increments`."""
    people = len(y)
    cross, squares = increments.crosses[place, 0], increments.squares[place, 0]
    df = people - covariates - 1
    slope = cross / squares
    se = math.sqrt(max(increments.unexplained - slope * cross, 1e-300) / df / squares)
    partial = _squared_correlation("PARTIAL_R2", cross / math.sqrt(squares * increments.unexplained), df)
    gain = increments.root_estimate("INCREMENTAL_R2", place, partial.logp)
    unexplained = increments.unexplained / (people * y.var())
    adjusted = [
        max((people - 1) * (unexplained / (df + 1) - (unexplained - value) / df), 0)
        for value in (gain.value, gain.low, gain.high)
    ]
    return [
        _squared_correlation("R2", np.corrcoef(score, y)[0, 1], people - 2),
        partial,
        gain,
        Estimate("ADJUSTED_INCREMENTAL_R2", adjusted[0], adjusted[1], adjusted[2], gain.logp, gain.se, gain.note),
        _t_estimate("BETA_PER_SD", slope * score.std(ddof=1), se * score.std(ddof=1), df),
        _t_estimate("CALIBRATION_SLOPE", slope, se, df),
        _extremes(score, y),
    ]


def _extremes(score: Array, y: Array) -> Estimate:
    """The top decile's mean minus the bottom decile's, with Welch's interval."""
    metric = "TOP_MINUS_BOTTOM_TENTH"
    bins = quantile_bins(score, 10)
    top, bottom = y[bins == 9], y[bins == 0]
    if min(len(top), len(bottom)) < MIN_EVENTS or not (np.ptp(top) or np.ptp(bottom)):
        return Estimate(metric, note=f"a decile has under {MIN_EVENTS} people, or no variation")
    variances = [own.var(ddof=1) / len(own) for own in (top, bottom)]
    df = sum(variances) ** 2 / (variances[0] ** 2 / (len(top) - 1) + variances[1] ** 2 / (len(bottom) - 1))
    return _t_estimate(metric, top.mean() - bottom.mean(), math.sqrt(sum(variances)), df)
