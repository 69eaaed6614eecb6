"""Orthonormal bases, and the residuals of projecting onto them."""

import numpy as np

from admixprs.arrays import Array


def orthonormal(columns: Array) -> Array:
    """A basis of the columns' span. Fewer people can make a covariate constant, which then drops out."""
    values, vectors = np.linalg.eigh(columns.T @ columns)
    kept = values > 1e-11 * max(values.max(initial=0), 1e-9)
    basis = columns @ (vectors[:, kept] / np.sqrt(values[kept]))
    return basis @ np.linalg.inv(np.linalg.cholesky(basis.T @ basis)).T


def residuals(values: Array, basis: Array) -> Array:
    return values - basis @ (basis.T @ values)
