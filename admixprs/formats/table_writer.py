"""Tab-separated output. Numbers are printed as C's %g prints them, in a kernel, since millions are written."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from admixprs.arrays import Array
from admixprs.runtime.jit import kernel
from admixprs.runtime.parallel import ordered_map

_CELLS_PER_CHUNK = 1 << 19
_POWERS = 10.0 ** np.arange(-308, 309)
_ZERO, _POINT, _MINUS, _PLUS, _E = b"0.-+e"
_NA, _INF = np.frombuffer(b"NA", np.uint8), np.frombuffer(b"inf", np.uint8)


@kernel
def _put_digits(out: Array, end: int, number: int, count: int, point_after: int) -> int:
    has_point = 0 < point_after < count
    rest = np.uint64(number)
    for place in range(count - 1, -1, -1):
        out[end + place + (has_point and place >= point_after)] = np.uint64(_ZERO) + rest % np.uint64(10)
        rest //= np.uint64(10)
    if has_point:
        out[end + point_after] = _POINT
    return end + count + has_point


@kernel
def _put_number(out: Array, end: int, mantissa: float, exponent: int, digits: int) -> int:
    number = int(mantissa * _POWERS[307 + digits] + 0.5)
    if number >= _POWERS[308 + digits]:
        number, exponent = number // 10, exponent + 1
    fixed, count = -4 <= exponent < digits, digits
    while number % 10 == 0 and count > (max(exponent, 0) + 1 if fixed else 1):
        number, count = number // 10, count - 1
    if fixed:
        return _put_digits(out, end, number, count - min(exponent, 0), max(exponent, 0) + 1)
    end = _put_digits(out, end, number, count, 1)
    out[end], out[end + 1] = _E, _MINUS if exponent < 0 else _PLUS
    return _put_digits(out, end + 2, abs(exponent), max(2, int(math.log10(abs(exponent))) + 1), 0)


@kernel
def _format(values: Array, digits: int, is_log10: bool) -> tuple[Array, Array]:
    out, ends = np.empty(len(values) * (digits + 16), np.uint8), np.zeros(len(values) + 1, np.int64)
    end = 0
    for row, value in enumerate(values):
        if value < 0 and not is_log10:
            out[end], end, value = _MINUS, end + 1, -value
        if value < (-1e9 if is_log10 else 1e-307):
            out[end], end = _ZERO, end + 1
        elif not value < np.inf:
            for byte in _NA if np.isnan(value) else _INF:
                out[end], end = byte, end + 1
        elif is_log10:
            exponent = math.floor(value)
            end = _put_number(out, end, 10.0 ** (value - exponent), exponent, digits)
        else:
            exponent = math.floor(math.log10(value))
            end = _put_number(out, end, value * _POWERS[308 - exponent], exponent, digits)
        ends[row + 1] = end
    return out, ends


def number_text(values: Array, digits: int = 6, is_log10: bool = False) -> pa.Array:
    """With `is_log10` the text is that of 10 ** value, however small."""
    out, ends = _format(np.array(values, np.float64), digits, is_log10)
    return pa.LargeStringArray.from_buffers(len(values), pa.py_buffer(ends), pa.py_buffer(out))


def cell_text(column: Any, digits: int = 6) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    column = pd.Series(column, copy=False)
    if column.dtype.kind == "f":
        return number_text(column.to_numpy(), digits)
    text = pa.array(column)
    text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    text = text.cast(pa.large_string()).fill_null("NA")
    if column.dtype.kind in "iub" or not len(text):
        return text
    needs_quotes = pc.match_substring_regex(text, '^"|[\t\r\n]')
    if not pc.any(needs_quotes).as_py():
        return text
    escaped = pc.replace_substring(pc.replace_substring_regex(text, "[\r\n]", " "), '"', '""')
    quote = pa.scalar('"', pa.large_string())
    return pc.if_else(needs_quotes, _join([quote, escaped, quote], ""), text)


def _join(cells: list[Any], separator: str) -> pa.Array:
    return pc.binary_join_element_wise(*cells, pa.scalar(separator, pa.large_string()))


def join_cells(cells: list[pa.Array]) -> pa.Array:
    return _join(cells, "\t")


def row_bytes(cells: list[pa.Array]) -> pa.Buffer:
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
    series = {name: pd.Series(column, copy=False) for name, column in columns.items()}
    step = _CELLS_PER_CHUNK // len(series) + 1

    def chunk(start: int) -> pa.Buffer:
        parts = {name: column.iloc[start : start + step] for name, column in series.items()}
        return row_bytes(
            [
                number_text(part, digits, True) if name in log10_columns else cell_text(part, digits)
                for name, part in parts.items()
            ]
        )

    with path.open("wb") as file:
        file.write("".join(" ".join(line.splitlines()) + "\n" for line in preamble).encode())
        file.write(header_bytes(series) if header else b"")
        for rows in ordered_map(chunk, range(0, len(next(iter(series.values()))), step)):
            file.write(rows)


def safe_file_name(name: str) -> str:
    return re.sub(r"[^\w.+-]", "_", name)[:100]
