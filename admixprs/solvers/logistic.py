"""Logistic regression by Newton's method, plain or with Firth's penalty."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from admixprs.arrays import Array

_MAX_ITERATIONS, _TOLERANCE, _LARGEST_STEP = 60, 1e-7, 4.0
_SEPARATED_ERROR = 1e3  # in log odds


@dataclass
class LogisticFit:
    coefficients: Array
    covariance: Array
    log_likelihood: float
    converged: bool  # False where the columns separate cases from controls

    @property
    def errors(self) -> Array:
        return np.sqrt(np.diag(self.covariance))


def fit_logistic(x: Array, y: Array, start: Array | None = None, firth: bool = False) -> LogisticFit:
    """`x` is (people, columns), the intercept among them."""
    coefficients = np.zeros(x.shape[1]) if start is None else start.copy()
    log_odds, converged = x @ coefficients, False
    for _ in range(_MAX_ITERATIONS * (1 + 4 * firth)):
        risk = expit(log_odds)
        weights, errors = risk * (1 - risk), y - risk
        weighted = x.T * weights
        covariance = _inverse(weighted @ x)
        step = covariance @ (errors @ x)
        if firth:  # each person counts 1 + leverage times in the step, which keeps it from overshooting
            leverage = np.einsum("ij,ij->j", covariance @ weighted, x.T)
            step = _inverse((weighted * (1 + leverage)) @ x) @ ((errors + leverage * (0.5 - risk)) @ x)
        change = x @ step
        largest = np.abs(change).max()
        shrink = min(1, _LARGEST_STEP / largest) if largest else 1
        coefficients += shrink * step
        log_odds += shrink * change
        if converged := largest < _TOLERANCE:
            break
    typical_errors = np.sqrt(np.abs(np.diag(covariance)) * np.einsum("ij,ij->j", x, x) / len(y))
    log_likelihood = float(y @ log_odds - np.logaddexp(0, log_odds).sum())
    return LogisticFit(
        coefficients, covariance, log_likelihood, bool(converged and typical_errors.max() < _SEPARATED_ERROR)
    )


def _inverse(information: Array) -> Array:
    return np.linalg.inv(information + np.diag(1e-14 * np.diag(information) + 1e-100))
