"""Weights under which GWAS that share people count each of them once.

Shared people correlate two GWAS's errors, by rho. Over variants, the z-scores have second moments 1 + a^2 and 1 + b^2,
where a^2 and b^2 are their signals, and a cross-moment of at most rho + ab. So the cross-moment less ab is a lower
bound on rho, which GWAS of different people cannot raise above zero by sharing signal. This is the idea of cross-trait
LD score regression's intercept (Bulik-Sullivan et al. 2015), without needing LD scores to vary.

The weights are those of the best combination of correlated estimates (Lin and Sullivan 2009), kept from going negative.
One GWAS given twice gets a half each. A GWAS beside a meta-analysis that holds it gets none.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from admixprs.arrays import Array
from admixprs.methods.fits.joint.sources import Source
from admixprs.runtime.journal import journal

_FEWEST_VARIANTS, _GROUPS = 40, 20
_LEAST_CORRELATION, _STANDARD_ERRORS = 0.1, 4  # the first is what genomic control or shared confounding could give
_LEAST_EIGENVALUE = 0.01


def _lower_bound(moments: Array) -> Array:
    """From the means of z1^2, z2^2 and z1 z2, on the last axis. Its sign is that of z1 z2."""
    one, other, cross = np.moveaxis(moments, -1, 0)
    signal = np.sqrt(np.maximum(one - 1, 0) * np.maximum(other - 1, 0))
    return (np.abs(cross) - signal) / np.sqrt(np.minimum(one, 1) * np.minimum(other, 1))


def error_correlation(one: Array, other: Array) -> float:
    """The size of rho, from z-scores in the order of the genome; 0 unless it is clearly more."""
    both = np.isfinite(one) & np.isfinite(other)
    if both.sum() < _FEWEST_VARIANTS:
        return 0
    products = np.column_stack([one**2, other**2, one * other])[both]
    groups = np.array_split(products, _GROUPS)
    without = [(products.sum(axis=0) - own.sum(axis=0)) / (len(products) - len(own)) for own in groups]
    bound = float(_lower_bound(products.mean(axis=0)))
    jackknife_error = _lower_bound(np.array(without)).std() * np.sqrt(_GROUPS - 1)
    return min(bound, 1) if bound > max(_LEAST_CORRELATION, _STANDARD_ERRORS * jackknife_error) else 0


def counted_once(sources: Sequence[Source]) -> Array:
    """(GWAS,): the power to which each likelihood is raised."""
    correlations = np.eye(len(sources))
    for one, other in itertools.combinations(range(len(sources)), 2):
        if found := error_correlation(sources[one].z, sources[other].z):
            correlations[one, other] = correlations[other, one] = found
            journal.warn(
                f"The GWAS {sources[one].name} and {sources[other].name} share people (their errors correlate by "
                f"{found:.2f}), and are weighted to count them once. GWAS of separate people give more."
            )
    if np.count_nonzero(correlations) == len(sources):
        return np.ones(len(sources))
    values, vectors = np.linalg.eigh(correlations)
    root = vectors.T * np.sqrt(np.maximum(values, _LEAST_EIGENVALUE))[:, None]
    strengths = np.sqrt([source.people * np.isfinite(source.z).mean() for source in sources])
    return np.minimum(nnls(root, np.linalg.solve(root.T, strengths))[0] / strengths, 1)
