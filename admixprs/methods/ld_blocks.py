"""LD as dense blocks along a chromosome, cut where little of it crosses."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.variant_filters import call_sums

_REACH, _FEWEST, _MOST = 4_000_000, 200, 2000
_MAX_PEOPLE = 10_000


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
        order = np.argsort(np.array(self.genotypes.people.iid), kind="stable")
        people = np.sort(order[np.linspace(0, len(order) - 1, _MAX_PEOPLE).astype(int)])
        return LdSource(self.genotypes.take_people(people), self.rows, np.linalg.qr(self.basis[people])[0])

    def standardised(self, block: slice) -> Array:
        """(variants, people) float32 of unit length; zero for a constant variant."""
        calls, basis = self.genotypes.dosages(block), self.basis.astype(np.float32)
        called, total, _ = call_sums(calls).T
        x = calls - (total / np.maximum(called, 1)).astype(np.float32)[:, None]
        if (called < calls.shape[1]).any():
            x[calls < 0] = 0
        if basis.shape[1] > 1:
            x -= x @ basis @ basis.T
        lengths = np.sqrt(np.einsum("ij,ij->i", x, x))
        x *= np.where(lengths > 1e-3, 1 / np.maximum(lengths, 1e-3), 0)[:, None]
        return x


def window_from(pos: Array, start: int, stop: int) -> slice:
    within = int(np.searchsorted(pos[start:stop], int(pos[start]) + _REACH))
    return slice(start, min(start + min(max(within, _FEWEST), _MOST), stop))


def weakest_cut(correlations: Array, people: int) -> int:
    """The place, in the latter part of a window, that least real LD crosses."""
    size = len(correlations)
    strong = np.triu(np.maximum(np.square(correlations) - np.float32(10 / people), 0), 1)
    crossing = np.cumsum(strong.sum(axis=1) - strong.sum(axis=0))
    first = int(0.6 * size)
    return first + int(np.argmin(crossing[first : int(0.9 * size)].round(2))) + 1


def ld_blocks(source: LdSource, span: slice) -> Iterator[tuple[slice, Array]]:
    """Each block's variants and their correlations, with a unit diagonal."""
    start = span.start
    while start < span.stop:
        window = window_from(source.genotypes.pos, start, span.stop)
        x = source.standardised(window)
        correlations = x @ x.T
        size = len(x) if window.stop == span.stop else weakest_cut(correlations, x.shape[1])
        block = correlations[:size, :size].copy()
        np.fill_diagonal(block, 1)
        yield slice(start, start + size), block
        start += size
