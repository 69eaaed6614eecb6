"""p-values of test statistics as -log10 p, which never underflows. Those of t and z are two-sided."""

import math

import numpy as np
from scipy import special

from admixprs.arrays import Array

_ASYMPTOTIC_DF = 50
_LN10 = math.log(10)


def logp_of_t(t: Array, df: Array) -> Array:
    """Of Student's t. By Hill's series for the equivalent z (ACM algorithm 395), where that is accurate to 1e-8."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = t * t / df
        a = df - 0.5
        b = 48 * a * a
        y = a * np.log1p(ratio)
        series = ((((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b) + y + 3) / b + 1
        logp = logp_of_z(series * np.sqrt(y))
        if (few := (df < _ASYMPTOTIC_DF) & (ratio < 1)).any():
            logp[few] = -np.log10(2 * special.stdtr(df[few], -np.abs(t[few])))
        if (far := ratio >= 1).any():  # the power series of the incomplete beta function, on the log scale
            x = 1 / (1 + ratio[far])
            half = df[far] / 2
            terms = np.arange(60)[:, None]
            tail = 1 + np.cumprod(x * (half + 0.5 + terms) / (half + 1 + terms), axis=0).sum(axis=0)
            logs = half * np.log(x) + np.log1p(-x) / 2 + np.log(tail / half) - special.betaln(half, 0.5)
            logp[far] = -logs / _LN10
    return np.abs(logp)


def logp_of_chi2(statistic: Array, df: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        a, x = df / 2, statistic / 2
        tail = (a - 1) * np.log(x) - x - special.gammaln(a) - np.log1p(-(a - 1) / x)
        return _or_tail(special.gammaincc(a, x), tail)


def logp_of_f(statistic: Array, df: Array, residual_df: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        a = residual_df / 2
        b = df / 2
        x = residual_df / (residual_df + df * statistic)
        tail = a * np.log(x) + (b - 1) * np.log1p(-x) - np.log(a) - special.betaln(a, b)
        return _or_tail(special.betainc(a, b, x), tail)


def _or_tail(p: Array, log_tail: Array) -> Array:
    """-log10 p. Where p underflows, `log_tail`, the leading term of its logarithm, gives it to six digits."""
    return np.abs(np.where(p < 1e-300, log_tail / _LN10, np.log10(p)))


def logp_of_z(z: Array) -> Array:
    return -(special.log_ndtr(-np.abs(z)) + math.log(2)) / _LN10


def z_of_logp(logp: Array | float) -> Array:
    return -special.ndtri_exp(-logp * _LN10 - math.log(2))


def least_logp(p: float) -> float:
    """-log10 p, a hair lower, so that a value equal to the threshold passes despite rounding."""
    return -math.log10(p) - 1e-12
