"""Kernels that turn a VCF record's calls into dosages: haplotype dosages, else DS, else GT, call by call."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from admixprs.arrays import Array
from admixprs.core.calls import MISSING_CALL
from admixprs.runtime.jit import inlined, kernel

# What a FORMAT field means. AP1 and AP2 hold a value per ALT allele, as DS does; HDS one per haplotype.
ROLES = {"GT": 1, "DS": 2, "HDS": 3, "AP1": 4, "AP2": 5}
ANCESTRY_ROLES = {"AN1": 4, "AN2": 5}
_GT, _DS, _HDS, _AP1, _AP2 = ROLES.values()
# The rows of the (FIELDS, people) array of a record's parsed calls. As in htslib, an allele of -1 is
# missing and -2 pads a haploid call. Absent dosages are NaN.
LEFT, RIGHT, PHASED, DOSAGE, LEFT_DOSAGE, RIGHT_DOSAGE, FIELDS = range(7)
HAPLOID = -2
_ROUNDING = np.float32(0.02)
_TAB, _NEWLINE, _RETURN, _COLON, _COMMA, _BAR, _SLASH, _POINT, _ZERO, _NINE, _MINUS, _E = b"\t\n\r:,|/.09-e"
_TENTHS = 0.1 ** np.arange(20)


@intrinsic
def _pointer(context: Any, array: Any) -> Any:
    """Indexing it needs no sign check, and passing it no reference count, which together treble the parser's speed."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), code


@kernel
def _resolve(calls: Array, allele: int, out: Array) -> bool:
    """Fill `out` (2 * people) from parsed calls, whose dosages are of ALT alleles. False if one is absurd.

    It is written without branches, so that it vectorises.
    """
    zero, half, one, wanted = np.float32(0), np.float32(0.5), np.float32(1), np.float32(allele)
    absurd: Any = False
    lefts, rights, phases = calls[LEFT], calls[RIGHT], calls[PHASED]
    totals, firsts, seconds = calls[DOSAGE], calls[LEFT_DOSAGE], calls[RIGHT_DOSAGE]
    for person in range(len(lefts)):
        left, right, first, second, total = (
            lefts[person],
            rights[person],
            firsts[person],
            seconds[person],
            totals[person],
        )
        haploid = right == HAPLOID
        right = left if haploid else right
        left_has, right_has = (left == wanted) ^ (allele == 0), (right == wanted) ^ (allele == 0)
        called, by_side = (left >= 0) & (right >= 0), (first == first) & ((second == second) | haploid | (left < 0))
        missing = ~by_side & (total != total) & ~called
        total = total + total if haploid else total
        total = total if total == total else np.float32(left_has) + np.float32(right_has)
        own = (total if total < one else one) if left_has else (total - one if total > one else zero)
        own = own if (left_has != right_has) & (phases[person] != 0) & called else total * half
        second = (second if second == second else first) if by_side else total - own
        first = first if by_side else own
        absurd |= (abs(first - half) > half + _ROUNDING) | (abs(second - half) > half + _ROUNDING)
        first, second = min(max(first, zero), one), min(max(second, zero), one)
        out[2 * person] = np.float32(MISSING_CALL) if missing else one - first if allele == 0 else first
        out[2 * person + 1] = np.float32(MISSING_CALL) if missing else one - second if allele == 0 else second
    return not absurd


@kernel
def _is_digit(byte: int) -> bool:
    return bool(np.uint8(byte - _ZERO) < 10)


@kernel
def _is_lone_digit(text: Any, at: int) -> bool:
    return _is_digit(text[at]) and not _is_digit(text[at + 1])


@inlined
def _number(text: Any, at: int) -> tuple[float, int]:
    """NaN for '.'. The text ends with a newline, which stops every loop."""
    start, whole, decimals = at, 0, 0
    while _ZERO <= text[at] <= _NINE:
        whole, at = whole * 10 + text[at] - _ZERO, at + 1
    if text[at] == _POINT:
        at += 1
        while _ZERO <= text[at] <= _NINE:
            if decimals < 15:
                whole, decimals = whole * 10 + text[at] - _ZERO, decimals + 1
            at += 1
        if at == start + 1:
            return np.nan, at
    value = whole * _TENTHS[decimals] if at > start else np.nan
    if text[at] | 32 == _E:
        sign, exponent, at = -1 if text[at + 1] == _MINUS else 1, 0, at + 1
        at += _NEWLINE < text[at] < _ZERO
        while _ZERO <= text[at] <= _NINE:
            exponent, at = exponent * 10 + text[at] - _ZERO, at + 1
        value *= 10.0 ** (sign * exponent)
    return value, at


@kernel
def parse_calls(record_text: Array, at: int, roles: Array, allele: int, calls: Array) -> bool:
    """Parse one record's calls from `at`. With `allele` 0, dosages are summed over the ALT alleles."""
    people, text, meanings = calls.shape[1], _pointer(record_text), _pointer(roles)
    calls[:PHASED], calls[PHASED], calls[DOSAGE:] = -1, 0, np.nan
    for person in range(people):
        for field in range(len(roles)):
            role = meanings[field]
            if role == _GT and _is_digit(text[at]) and text[at + 1] == _BAR and _is_lone_digit(text, at + 2):
                calls[LEFT, person], calls[RIGHT, person] = text[at] - _ZERO, text[at + 2] - _ZERO
                calls[PHASED, person], at = 1, at + 3
            elif role == _GT:
                value, at = _number(text, at)
                calls[LEFT, person], calls[RIGHT, person] = value if value == value else -1, HAPLOID
                if text[at] == _BAR or text[at] == _SLASH:
                    calls[PHASED, person] = text[at] == _BAR
                    value, at = _number(text, at + 1)
                    calls[RIGHT, person] = value if value == value else -1
                elif value != value:
                    calls[RIGHT, person] = -1
            elif role == _HDS:
                calls[LEFT_DOSAGE, person], at = _number(text, at)
                if text[at] == _COMMA:
                    calls[RIGHT_DOSAGE, person], at = _number(text, at + 1)
            elif role:
                total, at = _number(text, at)
                place = 1
                while text[at] == _COMMA:
                    value, at = _number(text, at + 1)
                    place += 1
                    total = total + value if allele == 0 else value if place == allele else total
                row = DOSAGE if role == _DS else LEFT_DOSAGE if role == _AP1 else RIGHT_DOSAGE
                calls[row, person] = total if place >= allele else np.nan
            else:
                while text[at] != _COLON and text[at] > _RETURN:
                    at += 1
            if text[at] != _COLON:
                break
            at += 1
        if person < people - 1:
            if text[at] != _TAB:
                return False
            at += 1
    return text[at] == _NEWLINE or text[at] == _RETURN


@kernel
def _regular_calls(words: Array, allele: int, out: Array) -> bool:
    """The usual record, four bytes a call as in '0|1<tab>', in loops that vectorise. False for any other."""
    odd, wanted, point = False, np.uint8(_ZERO + allele), np.uint8(_POINT)
    for person in range(len(words)):
        word = words[person]
        left, mark, right, end = (
            np.uint8(word),
            np.uint8(word >> 8),
            np.uint8(word >> 16),
            np.uint8(word >> 24),
        )
        odd |= ((mark != _BAR) & (mark != _SLASH)) | (np.uint8(end - _TAB) > 1)
        odd |= (np.uint8(left - point) > 11) | (np.uint8(right - point) > 11)
    if len(out) == len(words):
        for person in range(len(words)):
            left, right = np.uint8(words[person]), np.uint8(words[person] >> 16)
            count = np.int8(np.int8(left == wanted) + np.int8(right == wanted))
            out[person] = np.int8(MISSING_CALL) if (left == point) | (right == point) else count
    else:
        for person in range(len(words)):
            word = words[person]
            left, mark, right = np.uint8(word), np.uint8(word >> 8), np.uint8(word >> 16)
            first, second = np.float32(left == wanted), np.float32(right == wanted)
            mean = (first + second) * np.float32(0.5)
            missing = (left == point) | (right == point)
            out[2 * person] = np.float32(MISSING_CALL) if missing else first if mark == _BAR else mean
            out[2 * person + 1] = np.float32(MISSING_CALL) if missing else second if mark == _BAR else mean
    return not odd


@kernel
def sum_haplotypes(haplotypes: Array, out: Array) -> None:
    for person in range(len(out)):
        first = haplotypes[2 * person]
        out[person] = MISSING_CALL if first < 0 else first + haplotypes[2 * person + 1]


@kernel
def store_calls(calls: Array, allele: int, pair: Array, out: Array) -> bool:
    """Parsed calls into a row of dosages or of haplotypes. `pair` is scratch. False if a dosage is absurd."""
    in_range = _resolve(calls, allele, pair)
    if len(out) < len(pair):
        sum_haplotypes(pair, out)
    else:
        for haplotype in range(len(pair)):
            out[haplotype] = pair[haplotype]
    return in_range


@kernel
def read_records(text: Array, spans: Array, roles: Array, alleles: Array, people: int, out: Array) -> int:
    """Fill `out`, (records, people) or (records, 2 * people). Returns the first bad record, or -1."""
    calls, pair = np.empty((FIELDS, people), np.float32), np.empty(2 * people, np.float32)
    for record in range(len(spans)):
        start, stop, allele = spans[record, 0], spans[record, 1], alleles[record]
        is_regular = stop - start == 4 * people and roles[record, 0] == _GT and allele < 10
        if is_regular and _regular_calls(text[start:stop].view(np.uint32), allele, out[record]):
            continue
        is_whole = parse_calls(text, start, roles[record], allele, calls)
        if not (is_whole and store_calls(calls, allele, pair, out[record])):
            return record
    return -1
