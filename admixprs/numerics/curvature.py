"""Solvers of (H + diag(rho)) b = right for ADMM, where H = X X' and X is (columns, people).

The inverse is taken once, in the smaller dimension. Where both are too large, H stands for the diagonal blocks of X X'.
"""

import ctypes
from typing import Protocol

import numpy as np
from numba.extending import get_cython_function_address

from admixprs.arrays import Array

LARGEST_INVERSE = 10_000
_BLOCK_COLUMNS = 2000


class Curvature(Protocol):
    """Arguments and results are (points, columns) float32."""

    gram: Array | None
    is_exact: bool

    def solve(self, right: Array) -> Array: ...

    def along(self, directions: Array) -> Array:
        """d' H d for each row d."""


def _lapack_in_place(name: str, matrix: Array) -> int:
    """Call LAPACK through ctypes, since scipy's own wrappers hold the GIL. Returns its code of failure, or 0."""
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    size = ctypes.byref(ctypes.c_int(len(matrix)))
    failure = ctypes.c_int()
    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)(address)(b"U", size, matrix.ctypes.data, size, ctypes.byref(failure))
    return failure.value


def inverse_of(matrix: Array, diagonal: Array | float) -> Array:
    """The inverse, in single precision, of a symmetric matrix with `diagonal` added."""
    inverse = np.array(matrix, np.float32, order="C").T
    inverse[np.diag_indices(len(inverse))] += diagonal
    if len(inverse) and (_lapack_in_place("spotrf", inverse) or _lapack_in_place("spotri", inverse)):
        raise ArithmeticError("The shifted Gram matrix is not positive definite.")
    for start in range(0, len(inverse), 256):  # mirrors the upper triangle without a second copy
        rows = slice(start, start + 256)
        inverse[rows, rows] = np.triu(inverse[rows, rows]) + np.triu(inverse[rows, rows], 1).T
        inverse[start + 256 :, rows] = inverse[rows, start + 256 :].T
    return inverse.T


class _ByColumns:
    """The inverse itself, (columns, columns)."""

    is_exact = True

    def __init__(self, x: Array, rho: Array) -> None:
        self.gram: Array | None = x @ x.T
        self._inverse = inverse_of(self.gram, rho)

    def solve(self, right: Array) -> Array:
        return right @ self._inverse

    def along(self, directions: Array) -> Array:
        return np.einsum("ij,ij->i", directions @ self.gram, directions)


class _ByPeople:
    """Woodbury's identity, for more columns than people."""

    is_exact = True
    gram: Array | None = None

    def __init__(self, x: Array, rho: Array) -> None:
        self._x = x
        self._rho = rho
        kinship = np.zeros((x.shape[1], x.shape[1]), np.float32)
        for start in range(0, len(x), 2 * _BLOCK_COLUMNS):
            rows = slice(start, start + 2 * _BLOCK_COLUMNS)
            scaled = x[rows] / np.sqrt(rho[rows, None])
            kinship += scaled.T @ scaled
        self._inverse = inverse_of(kinship, 1)

    def solve(self, right: Array) -> Array:
        return (right - (right / self._rho) @ self._x @ self._inverse @ self._x.T) / self._rho

    def along(self, directions: Array) -> Array:
        return np.square(directions @ self._x).sum(axis=1)


class _ByBlocks:
    """The inverses of blocks of neighbouring columns, which ignore the correlation between blocks."""

    is_exact = False
    gram: Array | None = None

    def __init__(self, x: Array, rho: Array, neighbours: Array) -> None:
        parts = np.array_split(neighbours, -(-len(x) // _BLOCK_COLUMNS))
        self._blocks = [(columns, _ByColumns(x[columns], rho[columns])) for columns in parts]

    def solve(self, right: Array) -> Array:
        for columns, block in self._blocks:
            right[:, columns] = block.solve(right.take(columns, axis=1))
        return right

    def along(self, directions: Array) -> Array:
        return np.sum([block.along(directions.take(columns, axis=1)) for columns, block in self._blocks], axis=0)


def curvature_for(x: Array, rho: Array, neighbours: Array | None) -> Curvature:
    columns, people = x.shape
    if columns <= min(LARGEST_INVERSE, 2 * people):
        return _ByColumns(x, rho)
    if people <= LARGEST_INVERSE:
        return _ByPeople(x, rho)
    return _ByBlocks(x, rho, np.arange(columns) if neighbours is None else neighbours)


def working_bytes(columns: int, people: int) -> int:
    """An upper bound on the memory that `curvature_for` takes, beyond x itself."""
    return 12 * min(columns, 2 * people, LARGEST_INVERSE) ** 2 + 8 * _BLOCK_COLUMNS * (columns + people)
