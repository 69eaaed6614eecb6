"""Kernels over BCF's binary records. Every length is checked, since an uncompressed file has no checksum."""

from typing import Any

import numpy as np

from admixprs.arrays import Array
from admixprs.core.calls import MISSING_CALL
from admixprs.formats.genotypes.vcf_calls import (
    DOSAGE,
    FIELDS,
    HAPLOID,
    LEFT,
    LEFT_DOSAGE,
    PHASED,
    RIGHT,
    RIGHT_DOSAGE,
    ROLES,
    store_calls,
)
from admixprs.runtime.jit import kernel

# The columns of `list_sites`. From LENGTHS on are those of the ID, REF, ALT and any quality held as text.
CONTIG, POSITION, START, STOP, QUALITIES, LENGTHS = range(6)
_GT, _DS, _HDS, _AP1, _AP2 = ROLES.values()
_INT8, _INT16, _FLOAT, _TEXT, _LONG = 1, 2, 5, 7, 15
_WIDTHS = np.array([0, 1, 2, 4, 0, 4, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0])
_FIXED_BYTES, _BEYOND = 32, 1 << 60
_POINT, _COMMA = b".,"


@kernel
def _byte(data: Array, at: int) -> Any:
    return np.int64(data[at])


@kernel
def _unsigned(data: Array, at: int, width: int) -> int:
    if at + width > len(data):
        return 0
    value = 0
    for place in range(width):
        value |= _byte(data, at + place) << 8 * place
    return value


@kernel
def _typed(data: Array, at: int) -> tuple[int, int, int]:
    """A typed vector's type and length, and where its values start."""
    if at >= len(data):
        return 0, 0, _BEYOND
    kind, count = _byte(data, at) & 15, _byte(data, at) >> 4
    if count < _LONG:
        return kind, count, at + 1
    width = _WIDTHS[_unsigned(data, at + 1, 1) & 15]
    return kind, _unsigned(data, at + 2, width), at + 2 + width


@kernel
def _keyed(data: Array, at: int, meanings: Array) -> tuple[Any, int, int, int]:
    """What the key at `at` means, then `_typed` of the values after it."""
    kind, _, at = _typed(data, at)
    key = _unsigned(data, at, _WIDTHS[kind])
    kind, count, at = _typed(data, at + _WIDTHS[kind])
    return meanings[key] if key < len(meanings) else np.int8(0), kind, count, at


@kernel
def list_sites(data: Array, offset: int, people: int, is_quality: Array) -> tuple[Array, Array, Array]:
    """Of the sound records whose sites lie whole in `data`: a row each, their text, and their imputation qualities."""
    count = at = size = 0
    while _FIXED_BYTES <= 8 + _unsigned(data, at, 4) <= len(data) - at:
        count, size = count + 1, size + _unsigned(data, at, 4)
        at += 8 + _unsigned(data, at, 4) + _unsigned(data, at + 4, 4)
    rows, text = np.zeros((count, LENGTHS + 4), np.int64), np.empty(size, np.uint8)
    qualities, start, filled, found = np.empty(size // 4, np.float32), 0, 0, 0
    for record in range(count):
        stop = start + 8 + _unsigned(data, start, 4)
        site, row, at, before = data[start:stop], rows[record], _FIXED_BYTES, (filled, found)
        row[CONTIG], row[POSITION] = _unsigned(site, 8, 4), (_unsigned(site, 12, 4) + 1) & 0xFFFFFFFF
        start = stop + _unsigned(site, 4, 4)
        row[START], row[STOP], alleles = offset + stop, offset + start, _unsigned(site, 26, 2)
        for word in range(1 + max(alleles, 2)):
            _, length, at = _typed(site, at) if word <= alleles else (0, 0, at)
            if at + length > len(site):
                break
            first = filled
            text[filled], filled = _COMMA, filled + (word > 2)
            text[filled], filled = _POINT, filled + (length == 0 and word < 3)
            for place in range(length):
                text[filled + place] = site[at + place]
            filled, at = filled + length, at + length
            row[LENGTHS + min(word, 2)] += filled - first
        kind, length, at = _typed(site, at) if row[LENGTHS + 2] else (0, 0, _BEYOND)  # the filters
        at += length * _WIDTHS[kind]
        for _ in range(_unsigned(site, 24, 2)):
            wanted, kind, length, first = _keyed(site, at, is_quality)
            at = first + length * _WIDTHS[kind]
            if not wanted or at > len(site) or row[QUALITIES] or row[-1]:
                continue
            if kind == _TEXT:
                for place in range(length):
                    text[filled + place] = site[first + place]
                filled, row[-1] = filled + length, length
            elif kind == _FLOAT:
                for value in site[first:at].view(np.float32):
                    qualities[found], found = value, found + 1
                row[QUALITIES] = length
        if at != len(site) or _unsigned(site, 28, 3) != people:
            return rows[:record], text[: before[0]], qualities[: before[1]]
    return rows, text[:filled].copy(), qualities[:found].copy()


@kernel
def _hard_calls(words: Array, allele: int, out: Array) -> bool:
    """The usual record, two bytes a call, in loops that vectorise. False if a call is haploid."""
    haploid, wanted = False, np.uint8(allele + 1)
    for person in range(len(words)):
        haploid |= words[person] & np.uint16(0x8080) != 0
    if len(out) == len(words):
        for person in range(len(words)):
            left, right = np.uint8(np.uint8(words[person]) >> 1), np.uint8(words[person] >> 9)
            count = np.int8(np.int8(left == wanted) + np.int8(right == wanted))
            out[person] = np.int8(MISSING_CALL) if (left == 0) | (right == 0) else count
    else:
        for person in range(len(words)):
            word = words[person]
            left, right, phased = np.uint8(np.uint8(word) >> 1), np.uint8(word >> 9), word & 0x100 != 0
            first, second = np.float32(left == wanted), np.float32(right == wanted)
            mean, missing = (first + second) * np.float32(0.5), (left == 0) | (right == 0)
            out[2 * person] = np.float32(MISSING_CALL) if missing else first if phased else mean
            out[2 * person + 1] = np.float32(MISSING_CALL) if missing else second if phased else mean
    return not haploid


@kernel
def _parse_genotypes(values: Array, ploidy: int, calls: Array) -> bool:
    """An allele is stored as (number + 1) * 2 + phased. Negative values pad the calls that have fewer."""
    diploid = True
    for person in range(calls.shape[1]):
        left, right = values[ploidy * person], values[ploidy * person + 1] if ploidy > 1 else -1
        calls[LEFT, person], calls[PHASED, person] = max((left >> 1) - 1, -1), right & 1
        calls[RIGHT, person] = (right >> 1) - 1 if right >= 0 else HAPLOID if left > 1 else -1
        diploid &= ploidy < 3 or values[ploidy * person + 2] < 0
    return diploid


@kernel
def _parse_dosages(values: Array, count: int, role: int, allele: int, calls: Array) -> None:
    """Absent values are NaN in BCF too."""
    row = calls[DOSAGE if role == _DS else RIGHT_DOSAGE if role == _AP2 else LEFT_DOSAGE]
    first, stop = (0, 1) if role == _HDS else (allele - 1, allele) if allele else (0, count)
    for person in range(len(row) if stop <= count else 0):
        row[person] = values[count * person + first]
    for place in range(first + 1, stop):
        for person in range(len(row)):
            row[person] += values[count * person + place]
    for person in range(len(row) if role == _HDS and count > 1 else 0):
        calls[RIGHT_DOSAGE, person] = values[count * person + 1]


@kernel
def read_records(
    data: Array, spans: Array, roles: Array, multiallelic: Array, alleles: Array, people: int, out: Array
) -> int:
    """Fill `out`, (records, people) or (records, 2 * people). Returns the first bad record, or -1."""
    calls, pair = np.empty((FIELDS, people), np.float32), np.empty(2 * people, np.float32)
    for record in range(len(spans)):
        fields, allele = data[spans[record, 0] : spans[record, 1]], alleles[record]
        role, kind, count, at = _keyed(fields, 0, roles)
        is_usual = role == _GT and kind == _INT8 and count == 2 and at + 2 * people == len(fields) and allele < 60
        if is_usual and _hard_calls(fields[at:].view(np.uint16), allele, out[record]):
            continue
        calls[:PHASED], calls[PHASED], calls[DOSAGE:], at, has_calls = -1, 0, np.nan, 0, False
        while at < len(fields):
            role, kind, count, first = _keyed(fields, at, roles)
            at = first + people * count * _WIDTHS[kind]
            if at > len(fields):
                return record
            if not (role and count) or (role == _HDS and multiallelic[record]):
                continue
            values, has_calls = fields[first:at], True
            if role != _GT and kind == _FLOAT:
                _parse_dosages(values.view(np.float32), count, role, allele, calls)
            elif role == _GT and kind == _INT8:
                has_calls = _parse_genotypes(values.view(np.int8), count, calls)
            else:
                has_calls = role == _GT and kind == _INT16 and _parse_genotypes(values.view(np.int16), count, calls)
            if not has_calls:
                return record
        if not (has_calls and store_calls(calls, allele, pair, out[record])):
            return record
    return -1
