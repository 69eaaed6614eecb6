"""The array type of every signature, and masks by reason. Docstrings give shapes and element types."""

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
