"""Tables as spreadsheets save them, and text that a spreadsheet must not take for a formula.

Such text is written after an apostrophe, the spreadsheets' own mark of text, which the reader takes off again.
"""

import io
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from admixprs.errors import InputError
from admixprs.formats.streams import TextFile, is_compressed
from admixprs.runtime.journal import journal

MAX_TITLE_LINES = 50
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .xls
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|inf)$"
_FORMULA = r"^([=@]|[+-].)"
_MARKED = r"^'+[=@+-]"


def saved_table(path: str | Path, largest: int, is_header: Callable[[list[str]], object] = bool) -> TextFile:
    """Text in one of Excel's encodings, or a workbook's first sheet that has a header, as UTF-8.

    A file that is compressed or has over `largest` bytes comes from a program, and is streamed as it is.
    """
    file = TextFile(path)
    with file.raw() as raw:
        start = raw.read(4)
        is_workbook = start in _WORKBOOK_STARTS
        if not is_workbook and (is_compressed(start) or raw.size() > largest):
            return file
        content = start + raw.read()
    if is_workbook or not content.isascii():
        file.content = _sheet(content, path, is_header) if is_workbook else _as_utf8(content, path)
    return file


def _as_utf8(content: bytes, path: str | Path) -> bytes:
    import chardet

    encoding = chardet.detect(content, max_bytes=len(content), include_encodings=_ENCODINGS)["encoding"]
    try:
        return content.decode(encoding or "utf-8").encode()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not a text table. Save it as plain UTF-8 text.") from None


def _sheet(content: bytes, path: str | Path, is_header: Callable[[list[str]], object]) -> bytes:
    from python_calamine import CalamineError

    try:
        sheets = pd.read_excel(io.BytesIO(content), None, engine="calamine", header=None, dtype=str, na_filter=False)
    except CalamineError as error:
        raise InputError(f"{path} is damaged, or is no Excel workbook ({error}). Save it again, or unzip it.") from None
    headed = (name for name in sheets if any(map(is_header, sheets[name].head(MAX_TITLE_LINES).to_numpy().tolist())))
    name = next(headed, next(iter(sheets)))
    if len(sheets) > 1:
        journal.note(f"Workbook {path}", f"the sheet {name} is read", sheet=name)
    return sheets[name].replace(r"\s*[\r\n]\s*", " ", regex=True).to_csv(sep="\t", header=False, index=False).encode()


def marked_as_text(text: pa.Array) -> pa.Array:
    """Put an apostrophe before formulas, and before text from which the reader would otherwise take one."""
    is_formula = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER))
    needs_mark = pc.or_(is_formula, pc.match_substring_regex(text, _MARKED))
    return pc.if_else(needs_mark, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def unmarked(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(text, _MARKED), pc.utf8_slice_codeunits(text, 1), text)


def unmarked_words(words: list[str]) -> list[str]:
    return unmarked(pa.array(words, pa.large_string())).to_pylist() if "'" in "".join(words) else words
