"""The one reader of text tables. It finds the header and the separator, then reads the columns asked for."""

import csv
import functools
import itertools
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from admixprs.arrays import Array
from admixprs.errors import InputError
from admixprs.formats.streams import TextFile
from admixprs.formats.tables.numbers import MISSING, parse_numbers
from admixprs.formats.tables.spreadsheets import MAX_TITLE_LINES, saved_table, unmarked, unmarked_words

SEPARATORS = ("\t", ";", ",", " ", "|")
MAX_LINE_LENGTH = 1 << 24
SMALL_TABLE_BYTES = 1 << 21
_TIDY_ROWS = 1 << 16
_SAMPLED_ROWS = 100
_SAMPLED_CHARACTERS = 1 << 14
_NUMBER = re.compile(r"[+\N{MINUS SIGN}-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_PLAIN_SIGNS = str.maketrans("\N{MINUS SIGN},", "-.")
_MISSING = frozenset(MISSING)


@functools.cache
def plain_name(name: str) -> str:
    """A column's name without case, '#' or punctuation, so that 'P-value' is 'p.value'."""
    return re.sub(r"[\s#_.-]", "", name).lower()


def split_fields(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split() if separator == " " else [field.strip() for field in line.split(separator)]
    line = line.strip().replace("\t", " ") if separator == " " else line
    return [field.strip() for field in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _without_trailing_blanks(fields: list[str], keep: int = 0) -> list[str]:
    while len(fields) > keep and not fields[-1]:
        fields.pop()
    return fields


def _is_blank(line: str) -> bool:
    return not line.strip('\t;, "\n\x1a')


def _splittings(line: str) -> Iterator[tuple[str, list[str]]]:
    """The line cut at each separator that it holds, then whole."""
    for separator in SEPARATORS:
        if separator in line.strip("\n " if separator == " " else "\n"):
            yield separator, _without_trailing_blanks(split_fields(line, separator))
    yield "\t", split_fields(line, "\t")[:1]


def _types(text: Sequence[str], numbers: Sequence[str]) -> dict[str, pa.DataType]:
    return dict.fromkeys(text, pa.large_string()) | dict.fromkeys(numbers, pa.float64())


def _is_bare(text: pa.ChunkedArray) -> bool:
    """Whether it is ASCII without spaces or apostrophes. To find that out is much quicker than to trim it."""
    pieces = (np.frombuffer(chunk.buffers()[2] or b"", np.int8) for chunk in text.chunks)
    return all(piece.min(initial=127) > ord("'") for piece in pieces)


@dataclass
class Table:
    file: TextFile
    columns: list[str]
    separator: str
    preamble: list[str]  # the lines above the header
    has_header: bool

    @property
    def path(self) -> Path:
        return self.file.path

    def find(self, *names: str) -> str | None:
        """The first of these columns that the table has: by its exact name, else whatever its case."""
        by_plain_name = {plain_name(column): column for column in reversed(self.columns)}
        for name in names:
            if plain_name(name) in by_plain_name:
                return name if name in self.columns else by_plain_name[plain_name(name)]
        return None

    def find_each(self, names_by_role: Mapping[str, Sequence[str]]) -> dict[str, str]:
        """The column of each role that has one, by `find`."""
        return {role: column for role, names in names_by_role.items() if (column := self.find(*names))}

    def require(self, name: str) -> str:
        if column := self.find(name):
            return column
        raise InputError(f"{self.path} has no column '{name}'. It has: {', '.join(self.columns[:30])}.")

    def read(self, text: Sequence[str] = (), numbers: Sequence[str] = ()) -> pd.DataFrame:
        """Text columns as written, '' where empty; number columns with NaN where missing."""
        return self._read(_types(text, numbers)).to_pandas(split_blocks=True, self_destruct=True)

    def read_roles(self, columns: Mapping[str, str], text_roles: Collection[str]) -> dict[str, pd.Series]:
        """Each role's column: as text for the `text_roles`, else as numbers. Roles may share a column."""
        text = [column for role, column in columns.items() if role in text_roles]
        rows = self.read(text, [column for column in columns.values() if column not in text])
        return {role: rows[column] for role, column in columns.items()}

    def read_with_matrix(
        self, text: Sequence[str], numbers: Sequence[str], matrix_columns: Sequence[str], precision: type
    ) -> tuple[pd.DataFrame, Array]:
        """As `read`, and more columns as (rows, columns). Each piece is freed once it is copied."""
        types = _types(text, numbers)
        table = self._read(types | dict.fromkeys(matrix_columns, pa.from_numpy_dtype(precision)))
        rows = table.select(list(types)).to_pandas()
        pieces = table.select(matrix_columns).to_batches()[::-1]
        del table
        matrix: Array = np.empty((len(rows), len(matrix_columns)), precision)
        start = 0
        while pieces:
            piece = pieces.pop().to_tensor(null_to_nan=True).to_numpy()
            matrix[start : start + len(piece)] = piece
            start += len(piece)
            pa.default_memory_pool().release_unused()
        return rows, matrix

    def _read(self, types: dict[str, pa.DataType]) -> pa.Table:
        for name in types:
            if self.columns.count(name) > 1:
                raise InputError(f"{self.path} has two columns named '{name}'. Rename or remove one.")
        self._refuse_thousands_points(types)
        try:
            return self._read_regular(types)
        except pa.ArrowInvalid:
            return self._read_irregular(types)

    def _refuse_thousands_points(self, names: Collection[str]) -> None:
        """Beside decimal commas, 12.000 would be read as 12 and most likely means 12000."""
        with self.file.lines() as lines:
            top = lines.read(_SAMPLED_CHARACTERS)
        if self.separator == "," or not re.search(r"\d,\d", top):
            return
        rows = [fields for _, fields in itertools.islice(self._rows(), _SAMPLED_ROWS)]
        cells = [pair for fields in rows for pair in zip(self.columns, fields, strict=False)]
        grouped = [(name, cell) for name, cell in cells if re.fullmatch(r"-?[1-9]\d{0,2}(\.\d{3})+(,\d+)?", cell)]
        has_commas = any(re.fullmatch(r"-?[\d.]+,\d+", cell) for _, cell in cells)
        has_points = any(re.fullmatch(r"-?(0\.\d+|\d+\.(\d\d?|\d{4,}))", cell) for _, cell in cells)
        if has_commas and not has_points and (found := next((pair for pair in grouped if pair[0] in names), None)):
            raise InputError(
                f"{self.path} has decimal commas, so the point in '{found[1]}' (column {found[0]}) could mark "
                "thousands. Write numbers with a decimal point and no thousands separator."
            )

    def first_numbers(self) -> dict[str, list[float]]:
        """The columns whose first rows hold a number or nothing at all, each with those numbers."""
        top = [fields for _, fields in itertools.islice(self._rows(), _SAMPLED_ROWS)]
        found = {}
        for name, cells in zip(self.columns, itertools.zip_longest(*top, fillvalue=""), strict=False):
            given = [cell for cell in cells if cell not in _MISSING]
            numbers = [float(cell.translate(_PLAIN_SIGNS)) for cell in given if _NUMBER.fullmatch(cell)]
            if numbers or not given:
                found[name] = numbers
        return found

    def _read_regular(self, types: dict[str, pa.DataType]) -> pa.Table:
        names = [name if name in types else f"unread {place}" for place, name in enumerate(self.columns)]
        with self.file.stream() as stream:
            table = pyarrow.csv.read_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=names, skip_rows=len(self.preamble) + self.has_header, block_size=1 << 22
                ),
                pyarrow.csv.ParseOptions(delimiter=self.separator),
                pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=MISSING),
            )
        for place, (name, kind) in enumerate(types.items()):
            if kind == pa.large_string() and not _is_bare(table[name]):
                table = table.set_column(place, name, unmarked(pc.utf8_trim_whitespace(table[name])))
        first = table.column(0)
        if first.type == pa.large_string():
            # Empty rows, comments and the headers of concatenated files parse, but are not data.
            odd = pc.or_(pc.is_in(first, pa.array(["", table.column_names[0]])), pc.starts_with(first, "#"))
            if pc.any(odd).as_py():
                raise pa.ArrowInvalid
        return table

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Line numbers and fields of the data rows, whatever their width."""
        with self.file.lines() as lines:
            for number, line in itertools.islice(enumerate(lines, 1), len(self.preamble) + self.has_header, None):
                if not _is_blank(line):
                    fields = _without_trailing_blanks(split_fields(line, self.separator), len(self.columns))
                    if len(fields) < len(self.columns) and len(line.split()) == len(self.columns):
                        fields = line.split()
                    is_comment = line.startswith("#") and len(fields) != len(self.columns)
                    if not is_comment and not (self.has_header and fields == self.columns):
                        yield number, fields

    def loose_rows(self) -> Iterator[list[str]]:
        """The rows of a list without a header, each cut at its own separator."""
        with self.file.lines() as lines:
            for line in lines:
                if _may_start_table(line) and not line.startswith("#"):
                    yield unmarked_words(next(_splittings(line))[1])

    def _read_irregular(self, types: dict[str, pa.DataType]) -> pa.Table:
        """Row by row: padded, ragged or oddly spelled tables, and the line number of what is wrong."""
        places = [self.columns.index(name) for name in types]
        line_numbers: list[int] = []
        chunks: list[list[pa.Array]] = [[] for _ in types]
        rows = self._rows()
        while batch := list(itertools.islice(rows, _TIDY_ROWS)):
            for number, fields in batch:
                if len(fields) != len(self.columns):
                    raise InputError(
                        f"{self.path}, line {number}: {len(fields)} fields where {len(self.columns)} are "
                        "expected. The file is cut short, or a field is absent (write NA) or holds the separator."
                    )
                line_numbers.append(number)
            for chunk, place in zip(chunks, places, strict=True):
                chunk.append(pa.array([fields[place] for _, fields in batch], pa.large_string()))
        columns = {}
        for (name, kind), chunk in zip(types.items(), chunks, strict=True):
            columns[name] = column = unmarked(pa.chunked_array(chunk, pa.large_string()))
            if kind != pa.large_string():
                values, unreadable = parse_numbers(column.to_pandas(), f"{self.path}, column {name}")
                if unreadable.any():
                    row = int(unreadable.argmax())
                    raise InputError(
                        f"{self.path}, line {line_numbers[row]}: '{column[row]}' in column {name} is not a "
                        "number. Correct it, or write NA."
                    )
                columns[name] = pa.array(values).cast(kind, safe=False)
        return pa.table(columns)


def open_table(
    path: str | Path,
    is_header: Callable[[list[str]], object],
    expected: str,
    is_row: Callable[[list[str]], object] | None = None,
    largest_saved: int = SMALL_TABLE_BYTES,
) -> Table:
    """The table under the first line whose plain names pass `is_header`.

    Where there is none and `is_row` is given, the table starts at the first line that passes it, and its
    columns are named 1, 2, ... `expected` describes the header to a user whose file has none.
    Up to `largest_saved` bytes, the file may be as a spreadsheet saves it.
    """
    file = saved_table(path, largest_saved, lambda cells: is_header([*map(plain_name, cells)]))
    top = _top_lines(file)
    candidates = [(place, line) for place, line in enumerate(top) if _may_start_table(line)]
    if not candidates:
        raise InputError(f"{path} is empty.")
    headers = []
    for (place, line), (_, below) in zip(candidates, [*candidates[1:], (0, "")], strict=True):
        for separator, fields in _splittings(line):
            if is_header([plain_name(field) for field in fields]):
                headers.append(Table(file, unmarked_words(fields), separator, top[:place], has_header=True))
                # A title or comment may hold the words of a header, but is not as wide as the line under it.
                if (
                    len(_without_trailing_blanks(split_fields(below, separator), len(fields))) == len(fields)
                    and below[:1] != "#"
                ):
                    return headers[-1]
    if headers:
        return headers[0]
    for place, line in candidates:
        for separator, fields in _splittings(line):
            if is_row and not line.startswith("#") and is_row(fields):
                names = [str(number + 1) for number in range(len(fields))]
                return Table(file, names, separator, top[:place], has_header=False)
    raise InputError(f"{path} lacks {expected}. It starts: {candidates[0][1].strip()[:100]!r}")


def read_own_table(path: Path, text: Sequence[str] = (), numbers: Sequence[str] = ()) -> pd.DataFrame:
    """A table that admixprs wrote: by default every column, as text."""
    table = open_table(path, lambda names: len(names) > 1, "a header")
    return table.read(text or table.columns, numbers)


def _may_start_table(line: str) -> bool:
    return not _is_blank(line) and not re.match(r"##|#[\w ]+=", line)


def _top_lines(file: TextFile) -> list[str]:
    """Enough to find the header: every comment line, and MAX_TITLE_LINES others."""
    top = []
    titles = 0
    with file.lines() as lines:
        while titles < MAX_TITLE_LINES and (line := lines.readline(MAX_LINE_LENGTH)):
            if len(line) == MAX_LINE_LENGTH or "\0" in line:
                raise InputError(f"{file.path} is not a text table. Save it as plain UTF-8 text.")
            top.append(line)
            titles += not line.startswith("#")
    return top
