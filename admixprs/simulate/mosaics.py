"""People as mosaics of founders. Each short segment is drawn from its own seed, so any can be made alone."""

import functools
from dataclasses import dataclass

import numpy as np

from admixprs.arrays import Array
from admixprs.simulate.founders import Founders

_COPY_CM, _SEGMENTS_PER_WINDOW = 0.25, 4  # ancestry changes only between windows


@dataclass
class Genome:
    """The founders' variants cut into segments, each copied whole from one founder."""

    founders: Founders

    def __post_init__(self) -> None:
        chrom = self.founders.variants.chrom.to_numpy().astype(np.int64)
        steps = (self.founders.cm / _COPY_CM).astype(np.int64)
        self.edges = np.append(np.flatnonzero(np.diff(chrom << 32 | steps, prepend=-1)), len(chrom))
        starts = self.edges[:-1]
        is_new = np.diff((chrom << 32 | steps // _SEGMENTS_PER_WINDOW)[starts], prepend=-1) != 0
        self.window_of, self.window_edges = np.cumsum(is_new) - 1, np.append(starts[is_new], len(chrom))
        self.window_chrom = chrom[starts[is_new]]

    @property
    def segments(self) -> range:
        return range(len(self.edges) - 1)

    def rows(self, segment: int) -> slice:
        return slice(self.edges[segment], self.edges[segment + 1])


class Mosaics:
    def __init__(self, genome: Genome, shares: Array, generations: float, seed: list[int]) -> None:
        """`shares` is (people, ancestries): what each person expects of each."""
        self.genome, self.size, self._generations, self._seed = genome, len(shares), generations, seed
        self._cumulative = np.repeat(np.cumsum(shares, axis=1)[:, :-1], 2, axis=0)
        self._fixed = self._draw(np.full(2 * self.size, 0.5), slice(None)) if (shares.max(axis=1) == 1).all() else None
        self._chromosome = functools.lru_cache(2)(self._draw_chromosome)

    def _draw(self, uniform: Array, haplotypes: Array | slice) -> Array:
        return (uniform[:, None] > self._cumulative[haplotypes]).sum(axis=1).astype(np.uint8)

    def _draw_chromosome(self, chrom: int) -> Array:
        rng, genome = np.random.default_rng([*self._seed, 0, chrom]), self.genome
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
        codes, edges = self.ancestry(self.genome.window_of[segment]), self.genome.founders.edges
        draws = np.random.default_rng([*self._seed, 1, segment]).integers(1 << 16, size=len(codes), dtype=np.uint16)
        return edges[codes] + (draws * np.diff(edges)[codes] >> 16)

    def haplotypes(self, segment: int) -> Array:
        """(variants, haplotypes) uint8."""
        return self.genome.founders.alleles(self.genome.rows(segment)).take(self.sources(segment), axis=1)
