"""Input files as byte streams, plain or compressed."""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from admixprs.errors import InputError
from admixprs.runtime.journal import journal

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5": "zstd"}
_COPY_BYTES = 1 << 22


def input_path(path: str | Path) -> Path:
    """The path of an input, recorded so that no output can replace it."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a file.")
    journal.inputs[path] = None
    return path


def is_compressed(start: bytes) -> bool:
    return start[:2] in _COMPRESSIONS


def decompressed(raw: pa.NativeFile) -> pa.NativeFile:
    compression = _COMPRESSIONS.get(raw.read(2))
    raw.seek(0)
    return pa.CompressedInputStream(raw, compression) if compression else raw


def copy_bytes(source: Path, start: int, stop: int, target: BinaryIO) -> None:
    with source.open("rb") as file:
        for at in range(start, stop, _COPY_BYTES):
            target.write(os.pread(file.fileno(), min(_COPY_BYTES, stop - at), at))


class TextFile:
    """Can be read more than once, even when it is a pipe such as bash's <(...)."""

    def __init__(self, path: str | Path) -> None:
        self.path = input_path(path)
        self.content = None if self.path.is_file() else self.path.read_bytes()  # if set, it stands for the file

    def raw(self) -> pa.NativeFile:
        return pa.OSFile(str(self.path)) if self.content is None else pa.BufferReader(self.content)

    @contextlib.contextmanager
    def stream(self) -> Iterator[pa.NativeFile]:
        with self.raw() as raw:
            try:
                yield decompressed(raw)
            except UnicodeDecodeError:
                raise InputError(f"{self.path} is not UTF-8 text. Save it as plain UTF-8 text.") from None
            except OSError as error:
                raise InputError(f"{self.path} is truncated or damaged ({error}). Copy it again.") from None

    def ends_with_newline(self) -> bool:
        last = b""
        with self.stream() as stream:
            while piece := stream.read(_COPY_BYTES):
                last = piece
        return last.endswith((b"\n", b"\r"))

    @contextlib.contextmanager
    def lines(self) -> Iterator[io.TextIOWrapper]:
        with self.stream() as stream:
            yield io.TextIOWrapper(io.BufferedReader(stream, 1 << 18), encoding="utf-8-sig")
