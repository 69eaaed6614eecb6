"""Products of a block of calls (variants, people) with a few fixed columns (count, people).

BLAS would first need the int8 calls as floats. Converting them in registers is quicker when the columns are few.
"""

import numpy as np

from admixprs.arrays import Array
from admixprs.runtime.jit import kernel, vector_kernel

_PEOPLE_PER_TILE = 2048


@vector_kernel
def _tile(calls: Array, columns: Array, variant: int, column: int, start: int, stop: int, out: Array) -> None:
    """Four variants by three columns: twelve sums, which stay in registers."""
    last = len(calls) - 1
    row0, row1 = calls[variant, start:stop], calls[min(variant + 1, last), start:stop]
    row2, row3 = calls[min(variant + 2, last), start:stop], calls[min(variant + 3, last), start:stop]
    first = columns[column, start:stop]
    second = columns[column + 1, start:stop]
    third = columns[column + 2, start:stop]
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = np.float32(0)
    for person in range(len(first)):
        a, b, c = first[person], second[person], third[person]
        call = np.float32(row0[person])
        a0, b0, c0 = a0 + call * a, b0 + call * b, c0 + call * c
        call = np.float32(row1[person])
        a1, b1, c1 = a1 + call * a, b1 + call * b, c1 + call * c
        call = np.float32(row2[person])
        a2, b2, c2 = a2 + call * a, b2 + call * b, c2 + call * c
        call = np.float32(row3[person])
        a3, b3, c3 = a3 + call * a, b3 + call * b, c3 + call * c
    for row, sums in enumerate(((a0, b0, c0), (a1, b1, c1), (a2, b2, c2), (a3, b3, c3))):
        for place in range(3):
            out[variant + row, column + place] += sums[place]


@kernel
def _products(calls: Array, columns: Array) -> Array:
    out = np.zeros((len(calls) + 3, len(columns)))
    for start in range(0, calls.shape[1], _PEOPLE_PER_TILE):
        for variant in range(0, len(calls), 4):
            for column in range(0, len(columns), 3):
                _tile(calls, columns, variant, column, start, start + _PEOPLE_PER_TILE, out)
    return out[: len(calls)]


class Columns:
    """Fixed columns, (count, people), to multiply blocks of calls by."""

    def __init__(self, columns: Array) -> None:
        self._count = len(columns)
        self._padded = np.zeros((-(-len(columns) // 3) * 3, columns.shape[1]), np.float32)
        self._padded[: len(columns)] = columns

    def times(self, calls: Array) -> Array:
        """(variants, count) float64."""
        return _products(calls, self._padded)[:, : self._count]
