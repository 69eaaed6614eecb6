"""Tab-separated output. Numbers are printed as C's %g prints them, in a kernel, since millions are written."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from admixprs.arrays import Array
from admixprs.formats.tables.spreadsheets import marked_as_text
from admixprs.runtime.jit import kernel
from admixprs.runtime.parallel import ordered_map

_CELLS_PER_CHUNK = 1 << 19
_CELL_BYTES = 32
_POWERS = 10.0 ** np.arange(-308, 309)
_ZERO, _POINT, _MINUS, _PLUS, _E, _TAB, _NEWLINE = b"0.-+e\t\n"
_TRIPLES = np.array([list(b"%03d" % number) for number in range(1000)], np.uint8)
_SPECIAL = np.frombuffer(b"NAinf", np.uint8)
# How a column of numbers is printed. LOG10 prints 10 ** value, however small; WORD is a place in a list of words.
NUMBER, LOG10, INTEGER, WORD = range(4)
_NEEDS_CARE = r"""^["'=@+-]|[\t\r\n]"""
_MAX_DIGITS = 15
_LN10 = math.log(10)


@kernel
def _format(
    values: Array, kinds: Array, digits: int, prefixes: tuple[Array, Array], words: tuple[Array, Array]
) -> tuple[Array, Array]:
    """The text, and where each row ends. With prefixes, rows are lines: the prefix, then a tab before each cell.

    It is one function because a call that passes arrays costs as much as printing a number.
    """
    (prefix_ends, prefix_text), (word_ends, word_text) = prefixes, words
    columns, rows = values.shape
    out = np.empty(len(prefix_text) + rows * (1 + columns * _CELL_BYTES) + 1, np.uint8)
    ends = np.zeros(rows + 1, np.int64)
    figures = np.empty(_MAX_DIGITS + 3, np.uint8)
    end = np.uint64(0)  # unsigned, so that numba does not test each index for a negative value
    one = np.uint64(1)
    exponents = values.view(np.int64)
    for row in range(rows):
        if len(prefix_ends):
            for place in range(np.uint64(prefix_ends[row]), np.uint64(prefix_ends[row + 1])):
                out[end], end = prefix_text[place], end + one
        for column in range(columns):
            value, kind = values[column, row], kinds[column]
            out[end], end = _TAB, end + np.uint64(len(prefix_ends) > 0)
            if kind == WORD:
                for place in range(np.uint64(word_ends[int(value)]), np.uint64(word_ends[int(value) + 1])):
                    out[end], end = word_text[place], end + one
                continue
            if kind != LOG10:
                out[end], end, value = _MINUS, end + np.uint64(value < 0), abs(value)
            if value < (-1e9 if kind == LOG10 else 1e-307):
                out[end], end = _ZERO, end + one
                continue
            if not value < np.inf:
                for place in range(2 * (value == value), 2 + 3 * (value == value)):
                    out[end], end = _SPECIAL[place], end + one
                continue
            if kind == LOG10:
                exponent = math.floor(value)
                mantissa = math.exp((value - exponent) * _LN10)
            else:
                exponent = ((exponents[column, row] >> 52 & 0x7FF) - 1023) * 78913 >> 18  # times log10(2)
                exponent += exponent < 308 and value >= _POWERS[309 + exponent]
                mantissa = value * _POWERS[308 - exponent]
            count = min(max(exponent + 1, 1), _MAX_DIGITS) if kind == INTEGER else digits
            number = np.uint64(mantissa * _POWERS[307 + count] + 0.5)
            if number >= _POWERS[308 + count]:
                number, exponent = number // np.uint64(10), exponent + 1
            for last in range(count + 2, 2, -3):
                triple, number = number % np.uint64(1000), number // np.uint64(1000)
                figures[last - 2], figures[last - 1], figures[last] = (
                    _TRIPLES[triple, 0],
                    _TRIPLES[triple, 1],
                    _TRIPLES[triple, 2],
                )
            fixed = -4 <= exponent < count
            whole = exponent + 1 if fixed else 1
            while figures[count + 2] == _ZERO and count > whole:
                count -= 1
            if whole <= 0:
                out[end], out[end + one] = _ZERO, _POINT
                for place in range(2, 5):
                    out[end + np.uint64(place)] = _ZERO
                end += np.uint64(2 - whole)
            for place in range(count):
                out[end], end = _POINT, end + np.uint64(place == whole > 0)
                out[end], end = figures[np.uint64(place + 3)], end + one
            if not fixed:
                out[end], out[end + one], exponent = _E, _MINUS if exponent < 0 else _PLUS, abs(exponent)
                width = np.uint64(2 if exponent < 100 else int(math.log10(exponent)) + 1)
                end += width + one + one
                for place in range(width):
                    out[end - one - np.uint64(place)], exponent = _ZERO + exponent % 10, exponent // 10
        out[end], end = _NEWLINE, end + np.uint64(len(prefix_ends) > 0)
        ends[row + 1] = end
    return out[:end], ends


def _text_arrays(text: pa.Array) -> tuple[Array, Array]:
    _, ends, data = text.buffers()
    return np.array(np.frombuffer(ends, np.int64, len(text) + 1)), np.array(np.frombuffer(data, np.uint8))


_NO_TEXT = np.empty(0, np.int64), np.empty(0, np.uint8)


def number_text(values: Array, digits: int = 6, is_log10: bool = False) -> pa.Array:
    kinds = np.array([LOG10 if is_log10 else NUMBER])
    out, ends = _format(np.array(values, np.float64)[None], kinds, digits, _NO_TEXT, _NO_TEXT)
    return pa.LargeStringArray.from_buffers(len(values), pa.py_buffer(ends), pa.py_buffer(out))


class LineWriter:
    """Lines that share their first columns, as the results of many phenotypes do."""

    def __init__(self, prefixes: pa.Array, words: Sequence[str]) -> None:
        assert max(map(len, words)) < _CELL_BYTES
        self._texts = _text_arrays(prefixes), _text_arrays(pa.array(words, pa.large_string()))

    def lines(self, columns: Sequence[tuple[int, Array]]) -> Array:
        """The bytes, from each column's kind and values."""
        kinds, values = zip(*columns, strict=True)
        return _format(np.array(values, np.float64), np.array(kinds), 6, *self._texts)[0]


def cell_text(column: Any, digits: int = 6) -> pa.Array:
    """A column as text. Text that a spreadsheet would run as a formula is written after an apostrophe."""
    if isinstance(column, pa.Array):
        return column
    column = pd.Series(column, copy=False)
    if column.dtype.kind == "f":
        return number_text(column.to_numpy(), digits)
    text = pa.array(column)
    text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    text = text.cast(pa.large_string())
    is_text = column.dtype.kind not in "iub" and len(text)
    if is_text and pc.any(pc.match_substring_regex(text, _NEEDS_CARE)).as_py():
        text = _quoted(marked_as_text(text))
    return text.fill_null("NA")


def _quoted(text: pa.Array) -> pa.Array:
    escaped = pc.replace_substring(pc.replace_substring_regex(text, "[\r\n]", " "), '"', '""')
    quote = pa.scalar('"', pa.large_string())
    return pc.if_else(pc.match_substring_regex(text, '^"|[\t\r\n]'), _join([quote, escaped, quote], ""), text)


def _join(cells: list[Any], separator: str) -> pa.Array:
    return pc.binary_join_element_wise(*cells, pa.scalar(separator, pa.large_string()))


def join_cells(cells: list[pa.Array]) -> pa.Array:
    return _join(cells, "\t")


def _row_bytes(cells: list[pa.Array]) -> pa.Buffer:
    """The rows made of these columns of text, each ending in a newline."""
    rows = join_cells([*cells[:-1], _join([cells[-1], pa.scalar("", pa.large_string())], "\n")])
    _, ends, data = rows.buffers()
    return data[: np.frombuffer(ends, np.int64)[len(rows)]] if len(rows) else pa.py_buffer(b"")


def header_bytes(names: Iterable[str]) -> bytes:
    return ("\t".join(cell_text(list(names)).to_pylist()) + "\n").encode()


def write_table(
    path: Path,
    columns: pd.DataFrame | Mapping[str, Any],
    *,
    preamble: Iterable[str] = (),
    digits: int = 6,
    log10_columns: Collection[str] = (),
    header: bool = True,
) -> None:
    """Write numbers to `digits` significant digits, and `log10_columns` as 10 to the power of their values."""
    series = {name: pd.Series(column, copy=False) for name, column in columns.items()}
    step = _CELLS_PER_CHUNK // len(series) + 1

    def cells(name: str, part: pd.Series) -> pa.Array:
        if name in log10_columns:
            return number_text(part, digits, is_log10=True)
        return cell_text(part, digits)

    def chunk(start: int) -> pa.Buffer:
        return _row_bytes([cells(name, column.iloc[start : start + step]) for name, column in series.items()])

    with path.open("wb") as file:
        file.write("".join(" ".join(line.splitlines()) + "\n" for line in preamble).encode())
        file.write(header_bytes(series) if header else b"")
        for rows in ordered_map(chunk, range(0, len(next(iter(series.values()))), step)):
            file.write(rows)


def safe_file_name(name: str) -> str:
    return re.sub(r"[^\w.+-]", "_", name)[:100]
