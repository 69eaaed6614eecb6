"""The usual BGEN record: diploid, with two alleles, and 8 or 16 bits a probability.

The `bgen` package holds the GIL while it decodes, so these are read here, by all threads at once.
"""

import os
import struct
import weakref
from pathlib import Path
from typing import Any

import deflate
import numpy as np
import pyarrow as pa

from admixprs.arrays import Array
from admixprs.core.calls import MISSING_CALL
from admixprs.runtime.jit import kernel

_HEAD = struct.Struct("<IHBB")  # people, alleles, least and greatest ploidy
_IS_MISSING = 0x80  # in a person's byte of ploidy


@kernel
def _decode(stored: Array, ploidy: Array, one: int, is_phased: bool, counts_first: bool, out: Array) -> bool:
    """Fill `out` with dosages or haplotypes. False if someone's probabilities sum to more than `one`.

    Each person has two `stored` numbers: if phased, each haplotype's probability of the first allele; else the
    probabilities of two copies of it, and of one.
    """
    whole, missing = np.float32(one), np.float32(MISSING_CALL)
    # The counted allele's share is offset + sign * the first allele's.
    offset, sign = np.float32(0 if counts_first else one), np.float32(1 if counts_first else -1)
    if len(out) == len(ploidy):
        weight = np.float32(1 if is_phased else 2)
        for person in range(len(ploidy)):
            copies = weight * np.float32(stored[2 * person]) + np.float32(stored[2 * person + 1])
            out[person] = missing if ploidy[person] & _IS_MISSING else (offset + offset + sign * copies) / whole
    else:
        for person in range(len(ploidy)):
            left, right = np.float32(stored[2 * person]), np.float32(stored[2 * person + 1])
            mean = left + np.float32(0.5) * right
            is_missing = ploidy[person] & _IS_MISSING
            out[2 * person] = missing if is_missing else (offset + sign * (left if is_phased else mean)) / whole
            out[2 * person + 1] = missing if is_missing else (offset + sign * (right if is_phased else mean)) / whole
    is_excessive: Any = False
    for person in range(0 if is_phased else len(ploidy)):
        is_excessive |= np.int32(stored[2 * person]) + np.int32(stored[2 * person + 1]) > np.int32(one)
    return not is_excessive


class UsualRecords:
    def __init__(self, path: Path, layout: int, compression: str | None) -> None:
        self._layout, self._compression = layout, compression
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)

    def _probability_block(self, record: bytes, people: int) -> bytes | bytearray | None:
        """Unpacked. None if its number of alleles or its size shows that the record is not usual."""
        at = 0
        for _ in ("ID", "rsID", "chromosome"):
            at += 2 + struct.unpack_from("<H", record, at)[0]
        _position, alleles = struct.unpack_from("<IH", record, at)
        if alleles != 2:
            return None
        at += 6
        for _ in range(alleles):
            at += 4 + struct.unpack_from("<I", record, at)[0]
        if not self._compression:
            return record[at + 4 :]
        size, packed = struct.unpack_from("<I", record, at + 4)[0], memoryview(record)[at + 8 :]
        if size - _HEAD.size - 2 not in (3 * people, 5 * people):
            return None
        if self._compression == "zlib":
            return deflate.zlib_decompress(packed, size)
        return pa.decompress(packed, size, "zstd", asbytes=True)

    def _read_one(self, start: int, stop: int, counts_first: bool, people: int, out: Array) -> bool:
        block = self._probability_block(os.pread(self._descriptor, stop - start, start), people)
        if block is None or _HEAD.unpack_from(block) != (people, 2, 2, 2):
            return False
        is_phased, bits = struct.unpack_from("BB", block, _HEAD.size + people)
        if bits not in (8, 16):
            return False
        view = memoryview(block).toreadonly()
        ploidy = np.frombuffer(view, np.uint8, people, _HEAD.size)
        stored = np.frombuffer(view, f"<u{bits // 8}", 2 * people, _HEAD.size + people + 2)
        if not _decode(stored, ploidy, 2**bits - 1, bool(is_phased), counts_first, out):
            raise ValueError("a call's probabilities sum to more than 1")
        return True

    def read(self, spans: Array, counts_first: Array, people: int, out: Array) -> list[int]:
        """Fill the rows of `out` whose records, at the (start, stop) of `spans`, are usual. Returns the others."""
        if self._layout != 2:
            return list(range(len(spans)))
        others = []
        try:
            for row, (start, stop) in enumerate(spans.tolist()):
                if not self._read_one(start, stop, bool(counts_first[row]), people, out[row]):
                    others.append(row)
        except (struct.error, deflate.DeflateError, OSError) as error:  # pyarrow's is an OSError
            raise ValueError(f"a variant cannot be unpacked: {error}") from None
        return others
