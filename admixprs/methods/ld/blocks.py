"""LD as dense blocks along a chromosome, cut where little of it crosses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.allele_counts import call_sums
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.people import evenly

LD_SHRINKAGE = 0.97  # of the off-diagonal, since no LD source is quite the GWAS's own
LARGEST_BLOCK = 2000
_MAX_PEOPLE = 10_000
_WEAK_LD, _TOO_MUCH_CROSSING = 0.01, 10  # an r2, and a sum of r2


@dataclass
class LdSource:
    """The genotypes that LD comes from: the cohort's own, or a reference panel's."""

    genotypes: Genotypes  # counting the cohort's ALT
    rows: Array  # each one's variant in the cohort
    basis: Array  # (people, columns) to remove first, the intercept among them

    def take_variants(self, places: Array) -> "LdSource":
        return LdSource(self.genotypes.take_variants(places), self.rows[places], self.basis)

    def with_fewer_people(self) -> "LdSource":
        """More people would add time and hardly any precision."""
        if len(self.basis) <= _MAX_PEOPLE:
            return self
        people = np.sort(evenly(np.argsort(np.array(self.genotypes.people.iid), kind="stable"), _MAX_PEOPLE))
        return LdSource(self.genotypes.take_people(people), self.rows, np.linalg.qr(self.basis[people])[0])

    def centred(self, block: slice) -> Array:
        """(variants, people) float32, 0 where missing."""
        calls, basis = self.genotypes.dosages(block), self.basis.astype(np.float32)
        called, total, _ = call_sums(calls).T
        x = calls - (total / np.maximum(called, 1)).astype(np.float32)[:, None]
        if (called < calls.shape[1]).any():
            x[calls < 0] = 0
        if basis.shape[1] > 1:
            x -= x @ basis @ basis.T
        return x

    def correlations(self, block: slice) -> Array:
        return as_correlations((x := self.centred(block)) @ x.T)


def as_correlations(gram: Array) -> Array:
    """In place. A constant variant's are zero."""
    lengths = np.sqrt(np.diag(gram))
    factors = np.where(lengths > 1e-3, 1 / np.maximum(lengths, 1e-3), 0)
    gram *= factors
    gram *= factors[:, None]
    return gram


def window_from(pos: Array, start: int, stop: int, reach: int, fewest: int) -> slice:
    within = int(np.searchsorted(pos[start:stop], int(pos[start]) + reach))
    return slice(start, min(start + min(max(within, fewest), LARGEST_BLOCK), stop))


def _weakest_cut(correlations: Array) -> tuple[int, float]:
    """The place, in the latter part of a window, that least real LD crosses; and how much does."""
    size = correlations.shape[1]
    strong = np.triu(np.maximum(np.square(correlations) - np.float32(_WEAK_LD), 0).sum(axis=0), 1) / len(correlations)
    crossing = np.cumsum(strong.sum(axis=1) - strong.sum(axis=0)).round(2)
    place = int(0.6 * size) + int(np.argmin(crossing[int(0.6 * size) : int(0.9 * size)]))
    return place + 1, crossing[place]


def ld_blocks(
    pos: Array, span: slice, correlate: Callable[[slice], Array], reach: int, fewest: int, spare: float = np.inf
) -> Iterator[tuple[slice, Array]]:
    """Each block's variants and their correlations (layers, size, size), which `correlate` gives for a window.

    A window covers `reach` base pairs or the `fewest` variants, and doubles while LD crosses all its cuts.
    Blocks so grown may hold about `spare` pairs in all: among few people, noise looks like LD everywhere.
    """
    start = span.start
    while start < span.stop:
        window = window_from(pos, start, span.stop, reach, fewest)
        is_grown = False
        while True:
            correlations, width = correlate(window), window.stop - start
            size, crossing = (width, 0) if window.stop == span.stop else _weakest_cut(correlations)
            if crossing < _TOO_MUCH_CROSSING or width == LARGEST_BLOCK or spare <= 0:
                break
            window, is_grown = window_from(pos, start, span.stop, reach, 2 * width), True
        spare -= is_grown * size**2
        yield slice(start, start + size), correlations[:, :size, :size]
        start += size
