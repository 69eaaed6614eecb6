"""Admixed people as mosaics of founder haplotypes.

Over d cM, after g generations of admixture, a haplotype's ancestry is redrawn from its person's shares with probability
1 - exp(-g d / 100). Ancestry changes only between windows of 1 cM. Each segment, a quarter of a window, is copied from
one founder of that ancestry. A segment has its own seed, so that any can be made alone and on any thread.
"""

import functools
from dataclasses import dataclass

import numpy as np

from admixprs.arrays import Array
from admixprs.core.chromosomes import sort_keys
from admixprs.simulate.founders import Founders

_SEGMENT_CM = 0.25
_SEGMENTS_PER_WINDOW = 4


@dataclass
class Genome:
    """The founders' variants cut into segments, each copied whole from one founder."""

    founders: Founders

    def __post_init__(self) -> None:
        chrom = self.founders.variants.chrom.to_numpy()
        steps = (self.founders.cm / _SEGMENT_CM).astype(np.int64)
        starts = np.flatnonzero(np.diff(sort_keys(chrom, steps), prepend=-1))
        opens_window = np.diff(sort_keys(chrom, steps // _SEGMENTS_PER_WINDOW)[starts], prepend=-1) != 0
        self.edges = np.append(starts, len(chrom))  # segment s has the variants from edges[s] to edges[s + 1]
        self.window_edges = np.append(starts[opens_window], len(chrom))
        self.window_of = np.cumsum(opens_window) - 1  # of each segment
        self.window_chrom = chrom[starts[opens_window]].astype(np.int64)

    @property
    def segments(self) -> range:
        return range(len(self.edges) - 1)

    def rows(self, segment: int) -> slice:
        return slice(self.edges[segment], self.edges[segment + 1])


class Mosaics:
    def __init__(self, genome: Genome, shares: Array, generations: float, seed: list[int]) -> None:
        """`shares` is (people, ancestries): each person's expected ancestry fractions."""
        self.genome = genome
        self.size = len(shares)
        self._generations = generations
        self._seed = seed
        self._cumulative = np.repeat(np.cumsum(shares, axis=1)[:, :-1], 2, axis=0)
        is_unadmixed = (shares.max(axis=1) == 1).all()
        self._fixed = self._draw(np.full(2 * self.size, 0.5), slice(None)) if is_unadmixed else None
        self._chromosome = functools.lru_cache(2)(self._draw_chromosome)

    def _draw(self, uniform: Array, haplotypes: Array | slice) -> Array:
        """Ancestry codes for these haplotypes, from a uniform number for each."""
        return (uniform[:, None] > self._cumulative[haplotypes]).sum(axis=1).astype(np.uint8)

    def _draw_chromosome(self, chrom: int) -> Array:
        """(windows, haplotypes) ancestry codes."""
        rng = np.random.default_rng([*self._seed, 0, chrom])
        genome = self.genome
        cm = genome.founders.cm[genome.window_edges[:-1][genome.window_chrom == chrom]]
        codes = np.empty((len(cm), 2 * self.size), np.uint8)
        for window, chance in enumerate([1, *-np.expm1(-self._generations * np.diff(cm) / 100)]):
            switched = np.flatnonzero(rng.random(2 * self.size, np.float32) < chance)
            codes[window] = codes[window - 1]
            codes[window, switched] = self._draw(rng.random(len(switched)), switched)
        return codes

    def ancestry(self, window: int) -> Array:
        """(haplotypes,) codes."""
        if self._fixed is not None:
            return self._fixed
        chromosomes = self.genome.window_chrom
        return self._chromosome(int(chromosomes[window]))[window - np.searchsorted(chromosomes, chromosomes[window])]

    def sources(self, segment: int) -> Array:
        """(haplotypes,): the founder haplotype that each copies."""
        codes = self.ancestry(self.genome.window_of[segment])
        edges = self.genome.founders.edges
        draws = np.random.default_rng([*self._seed, 1, segment]).integers(1 << 16, size=len(codes), dtype=np.uint16)
        return edges[codes] + (draws * np.diff(edges)[codes] >> 16)

    def haplotypes(self, segment: int) -> Array:
        """(variants, haplotypes) uint8."""
        return self.genome.founders.alleles(self.genome.rows(segment)).take(self.sources(segment), axis=1)
