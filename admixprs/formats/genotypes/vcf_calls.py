"""Kernels that turn a VCF record's calls into dosages.

Call by call, the haplotype dosages are taken, else DS, else GP, else GT. A call that fails GQ, depth or FT is missing.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from admixprs.arrays import Array
from admixprs.core.calls import MISSING_CALL
from admixprs.runtime.jit import inlined, kernel

# What a FORMAT field means. AP1 and AP2 hold a value per ALT allele, as DS does; HDS one per haplotype.
GT, DS, HDS, AP1, AP2, GP, GQ, DEPTH, FT = range(1, 10)
ROLES = {
    "GT": GT,
    "DS": DS,
    "HDS": HDS,
    "AP1": AP1,
    "AP2": AP2,
    "GP": GP,
    "GQ": GQ,
    "RGQ": GQ,  # GATK's, at sites without an ALT
    "DP": DEPTH,
    "MIN_DP": DEPTH,
    "FT": FT,
}
ANCESTRY_ROLES = {"AN1": AP1, "AN2": AP2}

# The rows of the (FIELDS, people) array of a record's parsed calls. As in htslib, an allele of -1 is missing and -2
# pads a haploid call. Absent dosages are NaN. EXPECTED is the diploid dosage that GP implies.
LEFT, RIGHT, PHASED, HAS_FAILED, EXPECTED, DOSAGE, LEFT_DOSAGE, RIGHT_DOSAGE, FIELDS = range(9)
HAPLOID = -2

# The columns of the (records, 4) array that says how to read each record: the allele to count (0 is REF), its number
# of ALT alleles, whether a lone '.' is a haploid call, and which missing alleles are REF.
ALLELE, ALTS, MAY_BE_HAPLOID, MISSING_RULE = range(4)
STAYS_MISSING, HALF_IS_REF, MISSING_IS_REF = range(3)

UNINFORMATIVE = 0.34  # a largest genotype probability
_ROUNDING = np.float32(0.02)
_TAB, _NEWLINE, _RETURN, _COLON, _COMMA, _BAR, _SLASH, _POINT, _ZERO, _NINE, _MINUS, _E = b"\t\n\r:,|/.09-e"
_P, _A, _S = b"PAS"
_SITE_TABS, _STRIDE = 9, 128
_TENTHS = 0.1 ** np.arange(20)


@intrinsic
def _address_as_pointer(typing_context: Any, address: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], ir.IntType(8).as_pointer())

    return types.CPointer(types.uint8)(types.uintp), code


@inlined
def _pointer(values: Array) -> Any:
    """To bytes. It needs no sign check and no reference count, as an array would, which trebles the parser's speed."""
    return _address_as_pointer(values.ctypes.data)


@kernel
def list_lines(text: Array, stop: int) -> tuple[Array, Array, Array, bool]:
    """Of the lines that follow a newline before `stop`: their first nine columns, as lines of their own; the places
    of those newlines; where each line's calls start, or -1 if it has none; and whether the text held all of that.
    """
    count = 0
    for at in range(stop):
        count += text[np.uint64(at)] == _NEWLINE
    newlines, call_starts = np.empty(count, np.int64), np.full(count, -1)
    sites, filled, at = np.empty(len(text) + count, np.uint8), 0, 0
    for line in range(count):
        while text[at] != _NEWLINE:
            stretch, has_newline = text[at : at + _STRIDE], False
            for place in range(len(stretch)):
                has_newline |= stretch[place] == _NEWLINE
            at += len(stretch) * (not has_newline)
            while has_newline and text[at] != _NEWLINE:
                at += 1
        newlines[line], first, tabs = at, filled, 0
        at += 1
        while tabs < _SITE_TABS and at < len(text) and text[at] != _NEWLINE:
            sites[filled] = text[at]
            tabs += text[at] == _TAB
            filled, at = filled + 1, at + 1
        if tabs == _SITE_TABS:
            sites[filled - 1], call_starts[line] = _NEWLINE, at
        elif at == len(text):
            return sites[:first].copy(), newlines, call_starts, False
        else:
            filled = first
    return sites[:filled].copy(), newlines, call_starts, True


@kernel
def _resolve(calls: Array, allele: int, out: Array) -> bool:
    """Fill `out` (2 * people) from parsed calls, whose dosages are of ALT alleles. False if one is absurd.

    It is written without branches, so that it vectorises.
    """
    zero, half, one, wanted = np.float32(0), np.float32(0.5), np.float32(1), np.float32(allele)
    absurd: Any = False
    lefts, rights, phases = calls[LEFT], calls[RIGHT], calls[PHASED]
    totals, firsts, seconds = calls[DOSAGE], calls[LEFT_DOSAGE], calls[RIGHT_DOSAGE]
    expected, failures = calls[EXPECTED], calls[HAS_FAILED]
    for person in range(len(lefts)):
        left, right = lefts[person], rights[person]
        first, second, total = firsts[person], seconds[person], totals[person]
        haploid = right == HAPLOID
        right = left if haploid else right
        left_has, right_has = (left == wanted) ^ (allele == 0), (right == wanted) ^ (allele == 0)
        called, by_side = (left >= 0) & (right >= 0), (first == first) & ((second == second) | haploid | (left < 0))
        total = total + total if haploid & (called | (total <= one + _ROUNDING)) else total
        total = total if total == total else expected[person]
        missing = (~by_side & (total != total) & ~called) | (failures[person] != 0)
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


@inlined
def _expected_dosage(text: Any, at: int, allele: int, alts: int) -> tuple[float, int]:
    """From GP. NaN unless it holds informative probabilities, since some callers write it on the Phred scale."""
    diploid = haploid = total = largest = 0.0
    count = lower = upper = 0  # genotypes stand in the order 0/0, 0/1, 1/1, 0/2, ...
    while True:
        value, at = _number(text, at)
        diploid += value * ((lower == allele) + (upper == allele) if allele else (lower > 0) + (upper > 0))
        haploid += 2 * value * (count == allele if allele else count > 0)
        total, largest, count = total + value, max(largest, value), count + 1
        lower, upper = (lower + 1, upper) if lower < upper else (0, upper + 1)
        if text[at] != _COMMA:
            break
        at += 1
    is_usable = abs(total - 1) <= _ROUNDING and largest > UNINFORMATIVE and count > alts
    return (haploid if count == alts + 1 else diploid) / total if is_usable else np.nan, at


@kernel
def parse_calls(record_text: Array, at: int, roles: Array, rules: Array, least: Array, calls: Array) -> bool:
    """Parse one record's calls from `at`. `least` has the least GQ and depth. Dosages of REF sum those of the ALTs."""
    text, meanings = _pointer(record_text), _pointer(roles)
    people, allele = calls.shape[1], rules[ALLELE]
    calls[:PHASED], calls[PHASED:EXPECTED], calls[EXPECTED:] = -1, 0, np.nan
    for person in range(people):
        for field in range(len(roles)):
            role = meanings[field]
            if role == GT and _is_digit(text[at]) and text[at + 1] == _BAR and _is_lone_digit(text, at + 2):
                calls[LEFT, person], calls[RIGHT, person] = text[at] - _ZERO, text[at + 2] - _ZERO
                calls[PHASED, person], at = 1, at + 3
            elif role == GT:
                at += text[at] == _BAR or text[at] == _SLASH  # VCF 4.4 may mark the first allele too
                value, at = _number(text, at)
                calls[LEFT, person], calls[RIGHT, person] = value if value == value else -1, HAPLOID
                if text[at] == _BAR or text[at] == _SLASH:
                    calls[PHASED, person] = text[at] == _BAR
                    value, at = _number(text, at + 1)
                    calls[RIGHT, person] = value if value == value else -1
                elif value != value and not rules[MAY_BE_HAPLOID]:
                    calls[RIGHT, person] = -1
            elif role == HDS:
                calls[LEFT_DOSAGE, person], at = _number(text, at)
                if text[at] == _COMMA:
                    calls[RIGHT_DOSAGE, person], at = _number(text, at + 1)
            elif role == DS or role == AP1 or role == AP2:  # noqa: SIM109  (numba would build the tuple)
                total, at = _number(text, at)
                place = 1
                while text[at] == _COMMA:
                    value, at = _number(text, at + 1)
                    place += 1
                    total = total + value if allele == 0 else value if place == allele else total
                row = DOSAGE if role == DS else LEFT_DOSAGE if role == AP1 else RIGHT_DOSAGE
                calls[row, person] = total if place >= allele else np.nan
            elif role == GP:
                calls[EXPECTED, person], at = _expected_dosage(text, at, allele, rules[ALTS])
            else:
                if role == FT:
                    passes = text[at] == _P and text[at + 1] == _A and text[at + 2] == _S
                    calls[HAS_FAILED, person] += not (passes or text[at] == _POINT)
                elif role:
                    value, at = _number(text, at)
                    calls[HAS_FAILED, person] += value < least[role - GQ]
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
        left, mark = np.uint8(word), np.uint8(word >> 8)
        right, end = np.uint8(word >> 16), np.uint8(word >> 24)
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
def store_calls(calls: Array, rules: Array, pair: Array, out: Array) -> bool:
    """Parsed calls into a row of dosages or of haplotypes. `pair` is scratch. False if a dosage is absurd."""
    for person in range(calls.shape[1] if rules[MISSING_RULE] != STAYS_MISSING else 0):
        left, right = calls[LEFT, person], calls[RIGHT, person]
        if max(left, right) >= 0 or rules[MISSING_RULE] == MISSING_IS_REF:
            calls[LEFT, person] = max(left, 0)
            calls[RIGHT, person] = 0 if right == -1 else right
    in_range = _resolve(calls, rules[ALLELE], pair)
    if len(out) < len(pair):
        sum_haplotypes(pair, out)
    else:
        for haplotype in range(len(pair)):
            out[haplotype] = pair[haplotype]
    return in_range


@kernel
def read_records(text: Array, spans: Array, roles: Array, rules: Array, least: Array, people: int, out: Array) -> int:
    """Fill `out`, (records, people) or (records, 2 * people). Returns the first bad record, or -1."""
    calls, pair = np.empty((FIELDS, people), np.float32), np.empty(2 * people, np.float32)
    for record in range(len(spans)):
        start, stop, allele = spans[record, 0], spans[record, 1], rules[record, ALLELE]
        is_regular = stop - start == 4 * people and roles[record, 0] == GT and allele < 10
        is_regular &= rules[record, MISSING_RULE] == STAYS_MISSING
        if is_regular and _regular_calls(text[start:stop].view(np.uint32), allele, out[record]):
            continue
        is_whole = parse_calls(text, start, roles[record], rules[record], least, calls)
        if not (is_whole and store_calls(calls, rules[record], pair, out[record])):
            return record
    return -1
