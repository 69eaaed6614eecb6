"""The one estimator of LD: Pearson's correlation of centred dosages, in which a missing call counts as the mean."""

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.allele_counts import call_sums

_CONSTANT = 1e-3  # a column that is no longer than this is only rounding error


def centred(calls: Array, basis: Array | None = None) -> Array:
    """(variants, people) float32, without their means or what an orthonormal `basis` (people, columns) explains."""
    called, total, _ = call_sums(calls).T
    x = calls - (total / np.maximum(called, 1)).astype(np.float32)[:, None]
    if (called < calls.shape[1]).any():
        x[calls < 0] = 0
    if basis is not None and basis.shape[1] > 1:
        basis = basis.astype(np.float32, copy=False)
        x -= x @ basis @ basis.T
    return x


def correlations(x: Array) -> Array:
    """(variants, variants) float32, from centred dosages. A constant variant's are all zero, its own included."""
    gram = x @ x.T
    lengths = np.sqrt(np.diag(gram))
    factors = np.where(lengths > _CONSTANT, 1 / np.maximum(lengths, _CONSTANT), 0)
    gram *= factors
    gram *= factors[:, None]
    return gram
