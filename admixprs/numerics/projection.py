"""Orthonormal bases, and the residuals of projecting onto them."""

import numpy as np

from admixprs.arrays import Array


def orthonormal(columns: Array) -> Array:
    """An orthonormal basis (rows, rank) of the span of `columns` (rows, count). Dependent columns drop out."""
    values, vectors = np.linalg.eigh(columns.T @ columns)
    kept = values > 1e-11 * max(values.max(initial=0), 1e-9)
    basis = columns @ (vectors[:, kept] / np.sqrt(values[kept]))
    return basis @ np.linalg.inv(np.linalg.cholesky(basis.T @ basis)).T  # a second pass mends the rounding


def residuals(values: Array, basis: Array) -> Array:
    return values - basis @ (basis.T @ values)
