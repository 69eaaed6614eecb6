"""A design matrix held as the distinct patterns of short runs of its columns, and its products with eight vectors.

Each of the n rows is the sum of two halves (a person's haplotypes). For variable j, half h has a value v[j, h] and lies
in one of K layers (its ancestry). The matrix has a column for each variable and layer:

    X[i, (j, a)] = sum over the halves h of row i that lie in layer a of (v[j, h] - centre[j])

Over a run of neighbouring variables the halves show few distinct patterns. So X'r takes one addition per half to sum r
by pattern, and a small sparse product, whatever the length of the run. This is the mailman algorithm (Liberty and
Zucker 2009), with only the patterns that occur.

Variables come in strips of `strip_width`. The Gram matrix X'X is kept within each strip and between neighbouring ones.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from admixprs.arrays import Array
from admixprs.numerics.lanes import LANES, accumulate, filled, load, nonzero_bits, store
from admixprs.runtime.jit import kernel

UNIT = 64  # values and centres are whole multiples of 1 / UNIT
_STRIP_COLUMNS = 64
_NARROWEST_STRIP = 8
# A run ends when it has more patterns than this share of the halves, or than fit in the processor's second cache.
_PATTERN_SHARE = 1 / 8
_FEWEST_PATTERNS = 256
MOST_PATTERNS = 8192


class Patterns(NamedTuple):
    """Consecutive strips. Each `_edges` array gives where the parts of one thing begin, and where the last ends."""

    strip_edges: Array  # into the runs
    run_edges: Array  # into the variables
    pattern_edges: Array  # for each run, into `homes`
    entry_edges: Array  # for each column, into the entries
    codes: Array  # (runs, 2n) uint16: each half's pattern
    homes: Array  # uint8: each pattern's layer at the start of its run
    centres: Array  # (variables,) float32
    entry_patterns: Array  # uint16: where a column is other than -centre at home and 0 elsewhere
    entry_values: Array  # int8: by how much, in units
    gram: Array  # (columns, 3 * columns of a strip) float32: with the strip before, its own, and the one after
    own_grams: Array  # (variables, K, K) float32: its blocks on the diagonal, side by side for the cache's sake


def strip_width(layers: int) -> int:
    return max(_STRIP_COLUMNS // layers, _NARROWEST_STRIP)


def least_bytes(variables: int, rows: int, layers: int) -> int:
    """What the Gram matrix and the codes take where each strip is one run. More runs, and the entries, add to it."""
    width = strip_width(layers)
    return variables * layers * 3 * width * layers * 4 + variables // width * 2 * rows * 2


@kernel
def _find_run(values: Array, layers: Array, limit: int, codes: Array) -> tuple[int, Array]:
    """Split the halves by one variable after another, until there would be more than `limit` patterns.

    Fills `codes`, and returns the length of the run and a half that shows each pattern.
    """
    halves = values.shape[1]
    examples, parents = np.zeros(halves + 1, np.uint32), np.zeros(halves + 1, np.uint32)
    expected, siblings = np.empty(halves + 1, np.int16), np.empty(halves + 1, np.uint32)
    symbols = np.empty(halves, np.int16)
    current = np.zeros(halves, np.uint32)
    count = 1
    length = 0
    while length < len(values):
        for half in range(halves):
            symbols[half] = np.int16(layers[length, half]) << 8 | values[length, half]
        before = count
        for pattern in range(count):
            expected[pattern] = symbols[examples[pattern]]
            siblings[pattern] = 0
        for half in range(halves):
            code = current[half]
            if expected[code] != symbols[half]:
                while expected[code] != symbols[half] and siblings[code]:
                    code = siblings[code]
                if expected[code] != symbols[half]:
                    siblings[code] = count
                    siblings[count] = 0
                    expected[count] = symbols[half]
                    examples[count] = half
                    parents[count] = current[half]
                    code = np.uint32(count)
                    count += 1
                current[half] = code
        if count > limit and length:
            for half in range(halves):
                current[half] = parents[current[half]] if current[half] >= before else current[half]
            count = before
            break
        length += 1
    for half in range(halves):
        codes[half] = current[half]
    return length, examples[:count].copy()


@kernel
def _entries(values: Array, layers: Array, centres: Array, examples: Array, size: int) -> tuple[Array, Array, Array]:
    """One run's sparse entries: how many each column has, their patterns and their values."""
    counts = np.empty(len(values) * size, np.int64)
    room = 2 * len(values) * len(examples) + 1
    patterns = np.empty(room, np.uint16)
    amounts = np.empty(room, np.int8)
    total = 0
    for variable in range(len(values)):
        for layer in range(size):
            before = total
            for pattern in range(len(examples)):
                half = examples[pattern]
                amount = (values[variable, half] - centres[variable]) * (layers[variable, half] == layer)
                amount += centres[variable] * (layers[0, half] == layer)
                patterns[total] = pattern
                amounts[total] = amount
                total += amount != 0
            counts[variable * size + layer] = total - before
    return counts, patterns[:total].copy(), amounts[:total].copy()


def pack(strips: Iterable[tuple[Array, Array, Array]], size: int) -> Patterns:
    """Each strip is values (variables, 2n) int8 from 0 to UNIT, layers (variables, 2n) uint8 and centres int8.

    All but the last have `strip_width` variables. `size` is K.
    """
    runs: list[tuple[int, Array, Array, Array, Array, Array]] = []
    strip_edges = [0]
    all_centres = []
    for values, layers, centres in strips:
        limit = int(np.clip(_PATTERN_SHARE * values.shape[1], _FEWEST_PATTERNS, MOST_PATTERNS))
        start = 0
        while start < len(values):
            codes = np.empty(values.shape[1], np.uint16)
            length, examples = _find_run(values[start:], layers[start:], limit, codes)
            run = slice(start, start + length)
            entries = _entries(values[run], layers[run], centres[run], examples, size)
            runs.append((length, codes, layers[start, examples], *entries))
            start += length
        strip_edges.append(len(runs))
        all_centres.append(centres)
    lengths, all_codes, homes, counts, entry_patterns, amounts = zip(*runs, strict=True)
    variables = sum(lengths)
    patterns = Patterns(
        np.array(strip_edges),
        np.cumsum([0, *lengths]),
        np.cumsum([0, *map(len, homes)]),
        np.cumsum(np.concatenate([[0], *counts])),
        np.array(all_codes),
        np.concatenate(homes),
        np.concatenate(all_centres) * np.float32(1 / UNIT),
        np.concatenate(entry_patterns),
        np.concatenate(amounts),
        np.zeros((variables * size, 3 * strip_width(size) * size), np.float32),
        np.empty((variables, size, size), np.float32),
    )
    _fill_gram(patterns, aligned_zeros(patterns.codes.shape[1] // 2, LANES), new_table(size))
    return patterns


@kernel
def transposed_product(x: Patterns, strips: tuple[int, int], vectors: Array, out: Array, table: Array) -> None:
    """out = X' vectors, over the strips from strips[0] up to strips[1].

    `vectors` is (n, LANES), `out` (variables of those strips, K, LANES), and `table` from `new_table`.
    """
    size = out.shape[1]
    first = x.run_edges[x.strip_edges[strips[0]]]
    entry_patterns = x.entry_patterns
    entry_values = x.entry_values
    for run in range(x.strip_edges[strips[0]], x.strip_edges[strips[1]]):
        codes = x.codes[run]
        homes = x.homes[x.pattern_edges[run] : x.pattern_edges[run + 1]]
        for pattern in range(len(homes) + size):
            store(table, pattern, 0)
        for row in range(len(vectors)):
            vector = load(vectors, row)
            left = codes[2 * row]
            right = codes[2 * row + 1]
            accumulate(table, left, vector)
            accumulate(table, right, vector)
        for pattern in range(len(homes)):  # the sums by layer follow those by pattern
            accumulate(table, len(homes) + homes[pattern], load(table, pattern))
        for variable in range(x.run_edges[run], x.run_edges[run + 1]):
            for layer in range(size):
                column = variable * size + layer
                entry = np.uint64(x.entry_edges[column])
                stop = np.uint64(x.entry_edges[column + 1])
                even, odd = filled(0), filled(0)  # two sums, so that neither waits for the other
                while entry + np.uint64(1) < stop:
                    even += load(table, entry_patterns[entry]) * entry_values[entry]
                    odd += load(table, entry_patterns[entry + np.uint64(1)]) * entry_values[entry + np.uint64(1)]
                    entry += np.uint64(2)
                if entry < stop:
                    even += load(table, entry_patterns[entry]) * entry_values[entry]
                total = (even + odd) * (1 / UNIT) - load(table, len(homes) + layer) * x.centres[variable]
                store(out, (variable - first, layer), total)


@kernel
def add_product(x: Patterns, strips: tuple[int, int], effects: Array, vectors: Array, table: Array) -> None:
    """vectors += X effects. The arguments are as in `transposed_product`, and effects of zero cost nothing."""
    size = effects.shape[1]
    first = x.run_edges[x.strip_edges[strips[0]]]
    entry_patterns = x.entry_patterns
    entry_values = x.entry_values
    for run in range(x.strip_edges[strips[0]], x.strip_edges[strips[1]]):
        codes = x.codes[run]
        homes = x.homes[x.pattern_edges[run] : x.pattern_edges[run + 1]]
        for pattern in range(len(homes) + size):
            store(table, pattern, 0)
        has_effects = False
        for variable in range(x.run_edges[run], x.run_edges[run + 1]):
            for layer in range(size):
                effect = load(effects, (variable - first, layer))
                column = variable * size + layer
                if nonzero_bits(effect):
                    has_effects = True
                    accumulate(table, len(homes) + layer, effect * x.centres[variable])
                    effect *= 1 / UNIT
                    for entry in range(np.uint64(x.entry_edges[column]), np.uint64(x.entry_edges[column + 1])):
                        accumulate(table, entry_patterns[entry], effect * entry_values[entry])
        if has_effects:
            for pattern in range(len(homes)):
                store(table, pattern, load(table, pattern) - load(table, len(homes) + homes[pattern]))
            for row in range(len(vectors)):
                accumulate(vectors, row, load(table, codes[2 * row]) + load(table, codes[2 * row + 1]))


@kernel
def _fill_gram(x: Patterns, vectors: Array, table: Array) -> None:
    """LANES columns at a time are spelled out, and multiplied by their own strip and the next."""
    size = x.own_grams.shape[1]
    span = x.gram.shape[1] // 3
    strips = len(x.strip_edges) - 1
    units = np.zeros((span // size, size, LANES), np.float32)
    products = np.empty((2 * span // size, size, LANES), np.float32)
    for strip in range(strips):
        first = strip * span
        end = min((strip + 2) * span, len(x.gram))
        for start in range(0, min(span, end - first), LANES):
            lanes = min(LANES, span - start, end - first - start)
            units[:], vectors[:] = 0, 0
            for lane in range(lanes):
                units[(start + lane) // size, (start + lane) % size, lane] = 1
            add_product(x, (strip, strip + 1), units, vectors, table)
            transposed_product(x, (strip, min(strip + 2, strips)), vectors, products, table)
            for lane in range(lanes):
                for other in range(end - first):
                    value = products[other // size, other % size, lane]
                    x.gram[first + start + lane, span + other] = value
                    if other >= span:
                        x.gram[first + other, start + lane] = value
    for column in range(len(x.gram)):
        for layer in range(size):
            own_start = span + column % span // size * size
            x.own_grams[column // size, column % size, layer] = x.gram[column, own_start + layer]


@kernel
def unpack_values(x: Patterns, start: int, stop: int, halves: Array) -> Array:
    """(variables from `start` to `stop`, `halves`) float32: v itself."""
    size = x.own_grams.shape[1]
    out = np.empty((stop - start, len(halves)), np.float32)
    by_pattern = np.empty(MOST_PATTERNS, np.float32)
    codes = np.empty(len(halves), np.uint16)
    for run in range(np.searchsorted(x.run_edges, start, "right") - 1, np.searchsorted(x.run_edges, stop)):
        for place in range(len(halves)):
            codes[place] = x.codes[run, halves[place]]
        for variable in range(max(x.run_edges[run], start), min(x.run_edges[run + 1], stop)):
            by_pattern[: x.pattern_edges[run + 1] - x.pattern_edges[run]] = 0
            # Over all layers the centres cancel.
            for entry in range(x.entry_edges[variable * size], x.entry_edges[(variable + 1) * size]):
                by_pattern[x.entry_patterns[entry]] += x.entry_values[entry] * np.float32(1 / UNIT)
            row = out[variable - start]
            for place in range(len(halves)):
                row[place] = by_pattern[codes[place]]
    return out


def aligned_zeros(*shape: int) -> Array:
    """float32, starting on a cache line, so that no vector of lanes lies across two."""
    count = math.prod(shape)
    room = np.zeros(count + 16, np.float32)
    start = -room.ctypes.data % 64 // 4
    return room[start : start + count].reshape(shape)


def new_table(layers: int) -> Array:
    """Working space for the products."""
    return aligned_zeros(MOST_PATTERNS + layers, LANES)


def times(pieces: Iterable[Patterns], effects: Array, rows: int) -> Array:
    """(n, LANES): X effects, where the pieces lie side by side and `effects` is (variables, K, LANES)."""
    out = aligned_zeros(rows, LANES)
    table = new_table(effects.shape[1])
    start = 0
    for piece in pieces:
        own = np.ascontiguousarray(effects[start : start + len(piece.centres)], np.float32)
        add_product(piece, (0, len(piece.strip_edges) - 1), own, out, table)
        start += len(own)
    return out
