"""Numbers as people write them: spellings of missing, decimal commas, and p-values too small for a float."""

import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from admixprs.arrays import Array
from admixprs.errors import InputError

_MISSING_WORDS = ("NA", "N/A", "#NA", "#N/A", "NaN", "NULL", "None", "missing", "<NA>")
MISSING = sorted(
    {"", ".", "-", "?", "-nan"}
    | {spelling for word in _MISSING_WORDS for spelling in (word, word.lower(), word.upper(), word.title())}
)

_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"
_WITH_COMMA = r"^[+-]?\d*,\d+([eE][+-]?\d+)?$"
_GROUPED = r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$"
_SPACED = r"^[+-]?[1-9]\d{0,2}(\p{Zs}\d{3})+([.,]\d*)?$"
_UNDERFLOW = 1e-300


def _matches(text: pa.Array, pattern: str) -> Array:
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def parse_numbers(column: pd.Series, source: str) -> tuple[Array, Array]:
    """The values, NaN where missing or not a number, and a mask of those that are not numbers."""
    text = pa.array(column.mask(column.isin(MISSING)), pa.large_string())
    try:
        return np.array(text.cast(pa.float64())), np.zeros(len(text), bool)
    except pa.ArrowInvalid:
        text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    text = pc.if_else(_matches(text, _SPACED), pc.replace_substring_regex(text, r"\p{Zs}", ""), text)
    text = _with_decimal_points(text, source)
    readable = _matches(text, _NUMBER)
    values = pc.if_else(readable, text, None).cast(pa.float64())
    return np.array(values), ~readable & np.array(text.is_valid())


def require_numbers(column: pd.Series, source: str) -> Array:
    values, unreadable = parse_numbers(column, source)
    if unreadable.any():
        raise InputError(f"{source}: '{column[unreadable].iloc[0]}' is not a number. Correct it, or write NA.")
    return values


def _with_decimal_points(text: pa.Array, source: str) -> pa.Array:
    """The column as a whole shows whether its commas mark decimals or thousands."""
    with_comma = _matches(text, _WITH_COMMA)
    grouped = _matches(text, _GROUPED)
    with_point = _matches(text, r"^[+-]?[\d,]*\.\d")
    if (with_comma & ~grouped).any():
        if not with_point.any():
            return pc.replace_substring(text, ",", ".")
    elif not with_comma.any() or (grouped & ~with_comma).any() or with_point.any():
        return pc.if_else(grouped, pc.replace_substring(text, ",", ""), text)
    raise InputError(
        f"{source}: the comma in '{text[int(with_comma.argmax())]}' could mark decimals or thousands. "
        "Write numbers with a decimal point and no thousands separator."
    )


def parse_log10(column: pd.Series, source: str) -> tuple[Array, Array]:
    """As `parse_numbers`, on the log10 scale, so that 1e-400 is -400."""
    values, unreadable = parse_numbers(column, source)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log10(values)
    for row in np.flatnonzero((values >= 0) & (values < _UNDERFLOW)):
        mantissa, _, exponent = column.iloc[row].lower().replace(",", ".").partition("e")
        logs[row] = float(abs(decimal.Decimal(mantissa)).log10()) + float(exponent or 0)
    return logs, unreadable | (values < 0)
