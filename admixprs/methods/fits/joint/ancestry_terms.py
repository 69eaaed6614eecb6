"""What local ancestry itself adds to a score, beyond the alleles that were typed.

The variants' effects are learned within ancestries. That misses a variant fixed for opposite alleles, such as Duffy
null, and untyped variants whose frequencies differ. So each megabase gets a term in the ancestry at one anchor variant.
"""

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.study import Study
from admixprs.core.chromosomes import sort_keys
from admixprs.methods.fits.joint.prior import LearningChain
from admixprs.methods.ld.blocks import as_correlations
from admixprs.numerics.gibbs import Correlations
from admixprs.numerics.projection import residuals
from admixprs.runtime.parallel import ordered_map

_BIN_BP, _SHRINKAGE, _SWEEPS = 1_000_000, 0.998, (60, 140)


class Anchors:
    """In each bin, the variant whose frequency differs most between ancestries."""

    def __init__(self, study: Study, frequencies: Array) -> None:
        genotypes, self._study = study.genotypes, study
        self.bin_of = np.unique(sort_keys(genotypes.chrom, genotypes.pos // _BIN_BP), return_inverse=True)[1]
        merit = np.ptp(frequencies, axis=1).round(6) - 2 * genotypes.variants.multiallelic.to_numpy()
        self.rows = pd.Series(merit).groupby(self.bin_of).idxmax().to_numpy()
        self._sites, self._codes = genotypes.take_variants(self.rows), np.arange(frequencies.shape[1])

    def _copies(self, span: slice) -> Array:
        """(anchors, ancestries, people): haplotypes of each ancestry."""
        is_own = self._study.local_ancestry.at(self._sites, span)[:, None] == self._codes.astype(np.uint8)[:, None]
        return np.add(is_own[..., ::2], is_own[..., 1::2], dtype=np.float32)

    def offsets(self, effects: Array, frequencies: Array, fractions: Array) -> Array:
        """(anchors, ancestries): terms with which only the ancestry-averaged effect acts through allele frequencies.

        The rest of an effect was measured as a departure from the ancestry's mean, and must add nothing on average.
        """
        return -self.sums((effects - (effects @ fractions)[:, None]) * frequencies)

    def sums(self, values: Array) -> Array:
        """From (variants, ancestries) to (anchors, ancestries)."""
        return np.column_stack([np.bincount(self.bin_of, own) for own in values.T])

    def scores(self, terms: Array) -> Array:
        """(sets, people), from `terms` (sets, anchors, ancestries)."""
        single = terms.astype(np.float32)
        parts = ordered_map(lambda span: np.tensordot(single[:, span], self._copies(span), 2), self._spans())
        return sum(parts, np.zeros((len(terms), len(self._study.folds))))

    def _spans(self) -> list[slice]:
        return self._sites.chromosome_spans()

    def fit(self, left: Array) -> Array:
        """(folds + 1, anchors, ancestries), from what each training set's score leaves of its phenotype."""
        study, terms = self._study, np.zeros((len(left), len(self.rows), len(self._codes)))
        free = slice(len(self._codes) <= 2, None)  # of two ancestries, one says it all
        if len(self._codes) == 1:
            return terms
        basis, single = study.basis.astype(np.float32), left.astype(np.float32)

        def work(span: slice) -> tuple[Array, Array, Array]:
            x = residuals(self._copies(span)[:, free].reshape(-1, len(basis)).T, basis)
            gram = x.T @ x
            return np.diag(gram).copy(), single @ x, Correlations.pack(as_correlations(gram)[None], _SHRINKAGE)

        parts, pulls, blocks = zip(*ordered_map(work, self._spans()), strict=True)
        ld, squares, sets = Correlations(blocks), np.concatenate(parts)[:, None], study.training_sets()
        scales, strata = np.sqrt(np.maximum(squares / len(basis), 1e-6)), np.zeros(len(squares), int)

        def one_fold(fold: int) -> Array:
            chain, noise = LearningChain(ld, scales, strata, [study.seed, 3, fold]), left[fold, sets[fold]].var()
            precision, pull = squares[:, None] * sets[fold].mean(), np.hstack(pulls)[fold, :, None]
            return chain.run(precision / noise, pull / noise, _SWEEPS).means.reshape(len(self.rows), -1)

        terms[:, :, free] = list(ordered_map(one_fold, range(len(left))))
        return terms
