"""Two-sided p-values as -log10 p, which never underflows."""

import math

import numpy as np
from scipy import special

from admixprs.arrays import Array
from admixprs.formats.sumstats import logp_of_z

_ASYMPTOTIC_DF = 50


def logp_of_t(t: Array, df: Array) -> Array:
    """By Hill's normalising series (ACM algorithm 395), and exactly where that is not accurate to 1e-8."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio, a = t * t / df, df - 0.5
        y, b = a * np.log1p(ratio), 48 * a * a
        series = ((((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b) + y + 3) / b + 1
        logp = logp_of_z(series * np.sqrt(y))
        if (few := (df < _ASYMPTOTIC_DF) & (ratio < 1)).any():
            logp[few] = -np.log10(2 * special.stdtr(df[few], -np.abs(t[few])))
        if (far := ratio >= 1).any():
            x, half = 1 / (1 + ratio[far]), df[far] / 2
            terms = np.arange(60)[:, None]
            tail = 1 + np.cumprod(x * (half + 0.5 + terms) / (half + 1 + terms), axis=0).sum(axis=0)
            logs = half * np.log(x) + np.log1p(-x) / 2 + np.log(tail / half) - special.betaln(half, 0.5)
            logp[far] = -logs / math.log(10)
    return np.abs(logp)
