"""All that the sampler needs of the cohort, from one pass over its genotypes.

Each haplotype's allele is centred on the frequency in its own ancestry. Such columns carry no local ancestry, so they
have only short-range LD, and those of different ancestries are uncorrelated.
"""

from dataclasses import dataclass

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.phase import count_unphased, report_unphased
from admixprs.cohort.study import Study
from admixprs.methods.ancestry.dosages import AncestryCounts, count_by_ancestry
from admixprs.methods.ld.blocks import LD_SHRINKAGE, LdSource, as_correlations, ld_blocks
from admixprs.numerics.gibbs import Correlations
from admixprs.numerics.logistic import fit_logistic
from admixprs.numerics.products import Columns
from admixprs.numerics.projection import orthonormal, residuals
from admixprs.runtime.jit import vector_kernel
from admixprs.runtime.parallel import ordered_map

LD_REACH, LD_FEWEST, LD_SPARE_PAIRS = 1_000_000, 100, 15_000_000  # the last for each chromosome
LD_PEOPLE = 5000  # for each ancestry, those who have most of it
_LEAST_VARIANCE = 1e-6


@dataclass
class Panel:
    """More people of one ancestry, for its LD. They have every variant of the study."""

    source: LdSource
    code: int


@dataclass
class CohortSummary:
    """Arrays are (variants, ancestries) and count ALT, unless said otherwise."""

    ld: Correlations
    counts: AncestryCounts
    squares: Array  # of the centred columns
    pulls: Array  # (folds + 1, variants, ancestries): their products with each training set's phenotype
    variances: Array  # of the dosage in an unadmixed person
    ld_people: Array  # (ancestries,): how many people each LD rests on
    training_shares: Array  # (folds + 1,)

    @property
    def scales(self) -> Array:
        return np.sqrt(np.maximum(self.variances, _LEAST_VARIANCE))


def working_phenotypes(study: Study) -> tuple[Array, float]:
    """(folds + 1, people): each training set's residuals on the covariates, with unit variance and 0 for the held out.

    Also the factor that takes effects on those back to the trait's units, or to log odds.
    """
    phenotypes = np.zeros((study.fold_count + 1, len(study.folds)))
    for own, people in zip(phenotypes, study.training_sets(), strict=True):
        basis, y = orthonormal(study.basis[people]), study.trait.values[people]
        if study.trait.binary:
            left = y - 0.5 - np.tanh(basis @ fit_logistic(basis, y).coefficients / 2) / 2
        else:
            left = residuals(y, basis)
        own[people] = left / left.std()
    return phenotypes, left.std() ** (-1 if study.trait.binary else 1)


@vector_kernel
def _centred(haplotypes: Array, codes: Array, frequencies: Array) -> tuple[Array, Array]:
    """(ancestries, variants, people), 0 where missing; and the sums of squares (variants, ancestries)."""
    out = np.empty((frequencies.shape[1], len(haplotypes), haplotypes.shape[1] // 2), np.float32)
    squares = np.empty(frequencies.shape)
    for variant in range(len(haplotypes)):
        row, sides = haplotypes[variant], codes[variant]
        for ancestry in range(frequencies.shape[1]):
            column, mean, total = out[ancestry, variant], np.float32(frequencies[variant, ancestry]), np.float32(0)
            for person in range(len(column)):
                left, right = row[2 * person], row[2 * person + 1]
                left = (left - mean) * np.float32((sides[2 * person] == np.uint8(ancestry)) & (left >= 0))
                right = (right - mean) * np.float32((sides[2 * person + 1] == np.uint8(ancestry)) & (right >= 0))
                column[person] = left + right
                total += (left + right) * (left + right)
            squares[variant, ancestry] = total
    return out, squares


class _Pass:
    """Reads each variant once: everyone's sums are recorded, and the LD people's columns are kept while needed."""

    def __init__(self, study: Study, phenotypes: Array, panel: Panel | None) -> None:
        self._genotypes, self._ancestry, self._panel = study.genotypes, study.local_ancestry, panel
        shape, order = (len(study.genotypes.pos), len(study.local_ancestry.names)), study.id_order()
        self.fractions = self._ancestry.global_fractions()
        self.ld_people = [
            np.sort(order[np.argsort(-own[order], kind="stable")[:LD_PEOPLE]]) for own in self.fractions.T
        ]
        self.counts, self.squares = AncestryCounts(np.empty(shape), np.empty(shape)), np.empty(shape, np.float32)
        self.pulls, self._phenotypes = np.empty((len(phenotypes), *shape), np.float32), Columns(phenotypes)
        self.panel_squares = np.zeros(shape, np.float32)

    def _read(self, block: slice) -> tuple[Array, int]:
        calls, codes = self._genotypes.haplotypes(block), self._ancestry.at(self._genotypes, block)
        counts = count_by_ancestry(calls, codes, len(self.ld_people))
        self.counts.copies[block], self.counts.called[block] = counts[:, 0], counts[:, 1]
        columns, self.squares[block] = _centred(calls, codes, self.counts.take(block).frequencies)
        products = self._phenotypes.times(columns.reshape(-1, columns.shape[2]))
        self.pulls[:, block] = products.reshape(*columns.shape[:2], -1).transpose(2, 1, 0)
        return columns, count_unphased(calls)

    def chromosome(self, span: slice) -> tuple[list[Array], int]:
        """Its packed LD blocks, and the number of unphased calls."""
        held: list[tuple[slice, list[Array]]] = []
        unread, unphased = self._genotypes.blocks(phased=True, span=span)[::-1], 0

        def correlate(window: slice) -> Array:
            nonlocal unphased
            while unread and unread[-1].start < window.stop:
                columns, count = self._read(block := unread.pop())
                held.append((block, [own.take(people, 1) for own, people in zip(columns, self.ld_people, strict=True)]))
                unphased += count
            held[:] = [(block, columns) for block, columns in held if block.stop > window.start]
            rows = slice(window.start - held[0][0].start, window.stop - held[0][0].start)
            layers = (np.concatenate(own)[rows] for own in zip(*(columns for _, columns in held), strict=True))
            return np.array([self._correlations(x, code, window) for code, x in enumerate(layers)])

        blocks = ld_blocks(self._genotypes.pos, span, correlate, LD_REACH, LD_FEWEST, LD_SPARE_PAIRS)
        return [Correlations.pack(correlations, LD_SHRINKAGE) for _, correlations in blocks], unphased

    def _correlations(self, x: Array, code: int, window: slice) -> Array:
        if (present := x[:: max(len(x) // 16, 1)].any(axis=0)).mean() < 0.8:  # others lack the ancestry here
            x = x.compress(present, axis=1)
        gram = x @ x.T
        if self._panel and self._panel.code == code:
            more = (x := self._panel.source.centred(window)) @ x.T
            self.panel_squares[window, code] = np.diag(more)
            gram += more
        return as_correlations(gram)


def summarise(study: Study, phenotypes: Array, panel: Panel | None) -> CohortSummary:
    reader, blocks, unphased = _Pass(study, phenotypes, panel), [], 0
    for more, count in ordered_map(reader.chromosome, study.genotypes.chromosome_spans(), "Measuring LD"):
        blocks += more
        unphased += count
        more.clear()
    report_unphased(unphased)
    panel_people = np.zeros(len(reader.ld_people))
    if panel:
        panel_people[panel.code] = len(panel.source.basis)
    variances = (reader.squares + reader.panel_squares) / np.maximum(reader.counts.called / 2 + panel_people, 1)
    shares = reader.fractions.T
    carriers = [(1 - (1 - own[people]) ** 2).sum() for own, people in zip(shares, reader.ld_people, strict=True)]
    return CohortSummary(
        Correlations(blocks),
        reader.counts,
        reader.squares,
        reader.pulls,
        variances,
        carriers + panel_people,
        study.training_sets().mean(axis=1),
    )
