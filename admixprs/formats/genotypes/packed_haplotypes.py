"""Haplotype dosages in the fewest bits that hold each variant: 1, 2 or 16 a haplotype."""

import contextlib
import mmap
from dataclasses import dataclass

import numpy as np

from admixprs.arrays import Array
from admixprs.core.calls import MISSING_CALL
from admixprs.formats.genotypes.protocol import of_people
from admixprs.formats.genotypes.vcf_calls import sum_haplotypes
from admixprs.runtime.jit import kernel

# HARD is one plane of bits. MARKED adds a plane that turns 0 into an unphased half and 1 into missing.
# Bit b of a plane's byte i is haplotype b * plane_bytes + i, a layout whose loops vectorise.
HARD, MARKED, FRACTIONAL = 0, 1, 2
_ONE, _MISSING = 32768, 65535
_HAPLOTYPES_AT_ONCE = 1 << 19  # which are still in the CPU's cache when summed


@kernel
def _plane_bytes(haplotypes: int) -> int:
    return (haplotypes + 15) // 16 * 2


def record_sizes(kinds: Array, haplotypes: int) -> Array:
    return np.array([_plane_bytes(haplotypes), 2 * _plane_bytes(haplotypes), 2 * haplotypes])[kinds]


@kernel
def _kind_of(row: Array) -> int:
    soft = False
    for index in range(len(row)):
        soft |= (row[index] != 0) & (row[index] != 1)
    if not soft:
        return HARD
    for person in range(len(row) // 2):
        first, second = row[2 * person], row[2 * person + 1]
        whole = (first == 0 or first == 1) and (second == 0 or second == 1)
        if not (whole or first < 0 or first == second == 0.5):
            return FRACTIONAL
    return MARKED


@kernel
def pack(haplotypes: Array) -> tuple[Array, Array]:
    """The records of (variants, haplotypes) dosages, end to end, and their kinds."""
    count, width = haplotypes.shape[1], _plane_bytes(haplotypes.shape[1])
    kinds = np.array([_kind_of(haplotypes[row]) for row in range(len(haplotypes))], np.uint8)
    sizes = np.array([width, 2 * width, 2 * count])[kinds]
    data, start = np.zeros(sizes.sum(), np.uint8), 0
    for place, kind in enumerate(kinds):
        row, record = haplotypes[place], data[start : start + sizes[place]]
        start += sizes[place]
        if kind == FRACTIONAL:
            words = record.view(np.uint16)
            for index in range(count):
                words[index] = _MISSING if row[index] < 0 else np.int32(row[index] * np.float32(_ONE) + 0.5)
            continue
        marks = record[width:]
        for bit in range(8):
            stripe, mask = row[bit * width : (bit + 1) * width], np.uint8(1 << bit)
            for index in range(len(stripe)):
                record[index] |= mask if abs(stripe[index]) >= 1 else np.uint8(0)
            for index in range(len(stripe) if kind == MARKED else 0):
                marks[index] |= mask if (stripe[index] < 0) | (stripe[index] == 0.5) else np.uint8(0)
    return data, kinds


@kernel
def _unpack(data: Array, starts: Array, kinds: Array, count_ref: Array, count: int) -> Array:
    out, width = np.empty((len(starts), count), np.float32), _plane_bytes(count)
    for place, start in enumerate(starts):
        row = out[place]
        if kinds[place] == FRACTIONAL:
            words = data[start : start + 2 * count].view(np.uint16)
            for index in range(count):
                row[index] = MISSING_CALL if words[index] == _MISSING else words[index] * np.float32(1 / _ONE)
        else:
            values, marks = data[start : start + width], data[start + width : start + 2 * width]
            for bit in range(8):
                stripe = row[bit * width : (bit + 1) * width]
                for index in range(len(stripe)):
                    stripe[index] = np.int32(values[index] >> bit & 1)
                for index in range(len(stripe) if kinds[place] == MARKED else 0):
                    if marks[index] >> bit & 1:
                        stripe[index] = MISSING_CALL if stripe[index] else 0.5
        for index in range(count if count_ref[place] else 0):
            row[index] = row[index] if row[index] < 0 else np.float32(1) - row[index]
    return out


@dataclass
class PackedHaplotypes:
    """Records in a mapped file."""

    mapping: mmap.mmap
    starts: Array
    kinds: Array
    haplotypes: int

    def dosages(self, records: Array, count_ref: Array, people: Array, has_dosages: bool) -> Array:
        """(records, people)."""
        out = np.empty((len(records), len(people)), "float32" if has_dosages else "int8")
        step = _HAPLOTYPES_AT_ONCE // self.haplotypes + 1
        for rows in (slice(start, start + step) for start in range(0, len(records), step)):
            haplotypes = of_people(self.read(records[rows], count_ref[rows]), people, self.haplotypes // 2)
            sum_haplotypes(haplotypes.ravel(), out[rows].ravel())
        return out

    def read(self, records: Array, count_ref: Array) -> Array:
        """(records, haplotypes) float32."""
        data = np.frombuffer(self.mapping, np.uint8)
        out = _unpack(data, self.starts[records], self.kinds[records], count_ref, self.haplotypes)
        with contextlib.suppress(OSError):  # pages already read need not count against the job's memory
            self.mapping.madvise(mmap.MADV_DONTNEED)
        return out
