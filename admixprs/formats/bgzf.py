"""Block-gzipped files as text that threads can read at any offset, with no index."""

import os
import shutil
import struct
import tempfile
import weakref
from pathlib import Path

import deflate
import numpy as np

from admixprs.errors import InputError
from admixprs.formats.streams import TextFile, input_path

END_OF_FILE = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_HEADER_SIZE, _TEXT_PER_BLOCK = 18, 0xFF00


def _is_block(header: bytes) -> bool:
    return len(header) == _HEADER_SIZE and header[:4] == END_OF_FILE[:4] and header[12:14] == b"BC"


def is_bgzf(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _is_block(file.read(_HEADER_SIZE))


def require_whole(path: Path) -> None:
    """A file cut between two blocks reads without error, and lacks only its last, empty block."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(END_OF_FILE)))
        if file.read() != END_OF_FILE:
            raise InputError(f"{path} is truncated: it lacks bgzip's end-of-file block. Copy it again.")


def compress(text: bytes | memoryview) -> bytes:
    """Blocks to append to a file, which must end with END_OF_FILE."""
    blocks = []
    for start in range(0, len(text), _TEXT_PER_BLOCK):
        piece = text[start : start + _TEXT_PER_BLOCK]
        packed = deflate.deflate_compress(piece, 1)
        size, check = (
            struct.pack("<H", len(packed) + 25),
            struct.pack("<II", deflate.crc32(piece), len(piece)),
        )
        blocks += [END_OF_FILE[:16], size, packed, check]
    return b"".join(blocks)


class SeekableText:
    """Plain and bgzipped files are read in place. Others are first unpacked into a temporary file."""

    def __init__(self, path: str | Path) -> None:
        self.path = input_path(path)
        self._blocked = is_bgzf(self.path)
        if self._blocked or self._is_plain():
            self._descriptor = os.open(self.path, os.O_RDONLY)
        else:
            with tempfile.TemporaryFile() as copy, TextFile(path).stream() as stream:
                shutil.copyfileobj(stream, copy, 1 << 22)
                self._descriptor = os.dup(copy.fileno())
        weakref.finalize(self, os.close, self._descriptor)
        self.size = os.fstat(self._descriptor).st_size
        if self._blocked:
            self._list_blocks()

    def _is_plain(self) -> bool:
        if not self.path.is_file():
            return False
        with self.path.open("rb") as file:
            return file.read(1) in (b"#", b"B")  # VCF or BCF

    def _list_blocks(self) -> None:
        require_whole(self.path)
        packed_starts, text_starts = [0], [0]
        with self.path.open("rb", buffering=1 << 20) as file:
            while header := file.read(_HEADER_SIZE):
                size = int.from_bytes(header[16:], "little") + 1
                if not _is_block(header) or size < len(END_OF_FILE):
                    raise self._damaged()
                packed_starts.append(packed_starts[-1] + size)
                file.seek(packed_starts[-1] - 4)
                text_starts.append(text_starts[-1] + int.from_bytes(file.read(4), "little"))
        self._packed_starts, self._text_starts = np.array(packed_starts), np.array(text_starts)
        if np.diff(self._text_starts).max() > 1 << 16:
            raise self._damaged()
        self.size = text_starts[-1]

    def _damaged(self) -> InputError:
        return InputError(f"{self.path} is damaged: a compressed block is unreadable. Copy it again.")

    def read(self, start: int, stop: int) -> bytes:
        stop = min(stop, self.size)
        if not self._blocked or start >= stop:
            return os.pread(self._descriptor, max(0, stop - start), start)
        first, last = np.searchsorted(self._text_starts, (start, stop - 1), "right") - 1
        edges, text_edges = (
            self._packed_starts[first : last + 2].tolist(),
            self._text_starts[first : last + 2],
        )
        packed = memoryview(os.pread(self._descriptor, edges[-1] - edges[0], edges[0]))
        try:
            pieces = [
                memoryview(deflate.gzip_decompress(packed[begin - edges[0] : end - edges[0]], size))
                for begin, end, size in zip(edges, edges[1:], np.diff(text_edges).tolist(), strict=False)
                if size
            ]
        except (deflate.DeflateError, ValueError):
            raise self._damaged() from None
        pieces[-1] = pieces[-1][: stop - text_edges[-2]]
        pieces[0] = pieces[0][start - text_edges[0] :]
        return b"".join(pieces)
