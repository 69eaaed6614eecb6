"""The array type of every signature, and masks of rows. Docstrings give shapes and element types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def first_reasons(count: int, reasons: dict[str, Array]) -> tuple[Array, dict[str, int]]:
    """The mask of rows that no reason leaves out, and how many each reason leaves out that no earlier one did."""
    kept = np.ones(count, bool)
    dropped = {}
    for reason, mask in reasons.items():
        dropped[reason] = int(np.count_nonzero(kept & mask))
        kept &= ~mask
    return kept, dropped


def paired_rows(count: int, is_pair: Array) -> Array:
    """The mask of rows that pair with a neighbour. `is_pair` compares each row with the next."""
    paired = np.zeros(count, bool)
    paired[:-1] = is_pair
    paired[1:] |= is_pair
    return paired
