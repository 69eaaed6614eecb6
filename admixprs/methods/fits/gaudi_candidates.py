"""The variants that enter GAUDI (Sun et al. 2024): those that pass the screen, the quality filter and clumping.

Each training set of the cross-validation has its own p-values, and so its own index variants. Row k of `logp`
(folds + 1, variants) is for the people outside fold k, and the last row for everyone. The minor allele is counted,
since the fused lasso is not symmetric in the alleles.
"""

from dataclasses import dataclass

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.allele_counts import AlleleCounts
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.phase import report_unphased
from admixprs.cohort.study import Study
from admixprs.cohort.variant_filters import QualityFilter, survivors
from admixprs.errors import InputError
from admixprs.methods.ancestry.dosages import AncestryCounts, count_alleles_by_ancestry, minor_is_ref
from admixprs.methods.ld.clumping import ClumpRule, index_variants
from admixprs.methods.validation.screening import Screen
from admixprs.runtime.journal import journal

_MIN_COPIES = 10


@dataclass
class CandidateRules:
    quality: QualityFilter
    clump: ClumpRule
    max_variants: int


@dataclass
class Candidates:
    genotypes: Genotypes
    counts: AncestryCounts
    logp: Array  # NaN where the variant is not an index variant of that training set

    def index_variants(self, fold: int, min_logp: float) -> tuple[Array, Array]:
        """The rows and -log10 p of the index variants of the training set without `fold`, the least p first."""
        rows = np.flatnonzero(self.logp[fold] >= min_logp)
        rows = rows[np.argsort(-self.logp[fold, rows], kind="stable")]
        return rows, self.logp[fold, rows]


def choose_candidates(study: Study, screen: Screen, min_logp: float, rules: CandidateRules) -> Candidates:
    if not len(screen.rows):
        raise InputError(f"No variant has p under {10**-min_logp:.3g}. Loosen --p-thresholds.")
    genotypes = study.genotypes.take_variants(screen.rows)
    counts, unphased = count_alleles_by_ancestry(genotypes, study.local_ancestry)
    report_unphased(unphased)
    count_ref = minor_is_ref(genotypes, counts)
    counts = counts.of_other_allele(count_ref)
    copies, called = counts.copies.sum(axis=1), counts.called.sum(axis=1)
    reasons = rules.quality.reasons(genotypes, AlleleCounts(called / (2 * len(study.folds)), copies, called))
    reasons[f"with at most {_MIN_COPIES} copies in every ancestry"] = counts.copies.max(axis=1) <= _MIN_COPIES
    kept = survivors("Quality", len(copies), reasons)
    genotypes = genotypes.take_variants(kept, count_ref[kept])
    # Variants in perfect LD tie but for rounding, which must not decide between them.
    logp = screen.logp[:, kept].round(4)
    # An external GWAS gives every training set the same p-values, which are then clumped once.
    distinct, places = np.unique(np.nan_to_num(logp, nan=-1), axis=0, return_inverse=True)
    is_index = index_variants(genotypes, distinct, round(min_logp, 4), *rules.clump)[places]
    logp = np.where(is_index, logp, np.nan)
    journal.count("Clumping in everyone", "variants", is_index[-1].sum(), {"claimed or above p": (~is_index[-1]).sum()})
    if is_index.sum(axis=1).max() > rules.max_variants:
        journal.warn(f"Only the {rules.max_variants:,} index variants of least p are fitted (--max-variants).")
        np.put_along_axis(logp, np.argsort(-logp, axis=1, kind="stable")[:, rules.max_variants :], np.nan, axis=1)
    return Candidates(genotypes, counts.take(kept), logp)
