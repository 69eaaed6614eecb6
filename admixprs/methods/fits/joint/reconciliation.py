"""Make a block of GWAS statistics agree with its LD, as a summary likelihood assumes that they do."""

import numpy as np

from admixprs.arrays import Array
from admixprs.methods.ld.blocks import LD_SHRINKAGE
from admixprs.numerics.curvature import inverse_of

_CONTRADICTION, _MOST_DROPPED = 4.5, 0.3  # in standard errors; and a share of the block
_MOST_STRETCH = 1000
_WELL_TAGGED, _FEWEST_TAGGED = 0.3, 10  # a variance left unexplained
_CAUTION = 4  # the mismatch has long tails, and its worst cases were dropped before it was measured


def reconcile(ld: Array, z: Array, sizes: Array) -> tuple[Array, Array]:
    """The z-scores to use, NaN where the neighbours contradict them, and the factor on each one's precision.

    A smaller sample, or other LD in the GWAS's people, gives a variant noise that its neighbours do not share. The
    sampler would explain that by large opposite effects, so the neighbours first take out what they can of it.
    """
    stretch = np.clip(np.quantile(sizes, 0.9) / sizes, 1, _MOST_STRETCH)
    values, extra = z * np.sqrt(stretch), stretch - 1
    try:
        dropped, diagonal, pull = _drop_contradicted(inverse_of(ld, extra), values, extra)
        if mismatch := _mismatch(diagonal[~dropped], pull[~dropped], extra[~dropped]):
            extra = extra + mismatch
            dropped, diagonal, pull = _drop_contradicted(inverse_of(ld, extra), values, extra)
    except ArithmeticError:
        return z * np.nan, stretch
    information = np.clip(1 - extra + extra**2 * diagonal, 1 / (1 + extra), 1)
    return np.where(dropped, np.nan, (values - extra * pull) / np.sqrt(information)), information * stretch


def _mismatch(diagonal: Array, pull: Array, extra: Array) -> float:
    """The unshared variance to allow for, from how far the well-tagged variants stray from their predictions."""
    tagged = 1 / diagonal - extra < _WELL_TAGGED
    if tagged.sum() < _FEWEST_TAGGED:
        return 0
    excess = (pull[tagged] ** 2 - diagonal[tagged]).sum() / np.square(diagonal[tagged]).sum()
    return _CAUTION * float(excess) if excess > 0 else 0


def _drop_contradicted(inverse: Array, values: Array, extra: Array) -> tuple[Array, Array, Array]:
    """Set each value beside what the others predict, and drop the worst in turn while it is too far off.

    A variant's own effect shows in the part of it that the others do not tag, so that much is allowed.
    Also returns the diagonal of the inverse without those dropped, and its product with the values.
    """
    dropped, diagonal, pull = np.zeros(len(values), bool), np.diag(inverse).astype(float), inverse @ values
    removed, spread = np.empty((int(_MOST_DROPPED * len(values)), len(values))), 0.0
    for count in range(len(removed)):
        variance = 1 / np.maximum(diagonal, 1e-9)
        error = pull * variance
        own = np.maximum(variance - extra, 1 - LD_SHRINKAGE) * np.maximum(np.abs(values), np.abs(values - error)) / 2
        distance = np.where(dropped, 0, np.abs(error) / np.sqrt(variance + own**2))
        spread = spread or max(1, np.median(distance) / 0.6745)
        if distance[worst := distance.argmax()] < _CONTRADICTION * spread:
            break
        dropped[worst] = True
        removed[count] = (inverse[worst] - removed[:count, worst] @ removed[:count]) / np.sqrt(diagonal[worst])
        pull -= removed[count] * pull[worst] / np.sqrt(diagonal[worst])
        diagonal -= removed[count] ** 2
    return dropped, diagonal, pull
