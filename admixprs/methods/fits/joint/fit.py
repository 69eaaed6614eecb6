"""The joint fit from end to end: summarise, sample, stack the candidates by held-out people, add local ancestry."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from admixprs.arrays import Array
from admixprs.cohort.gwas_results import GwasResults
from admixprs.cohort.study import Study
from admixprs.core.model import Model
from admixprs.methods.ancestry.dosages import ancestry_model, minor_is_ref, split_dosages
from admixprs.methods.fits.joint.ancestry_terms import Anchors
from admixprs.methods.fits.joint.findings import Findings
from admixprs.methods.fits.joint.sampling import sample
from admixprs.methods.fits.joint.sources import prepare_source
from admixprs.methods.fits.joint.summary import CohortSummary, Panel, summarise, working_phenotypes
from admixprs.methods.validation.cross_validation import Fit, HeldOut, pooled_r2
from admixprs.numerics.projection import orthonormal, residuals

_STACKING_SD = 0.4  # how far the candidates' coefficients are expected to stray from 1, 0, 0, ...
_NEGLIGIBLE_SHARE = 1e-4  # of the squared weights: the smallest, up to this, are left out of the model


@dataclass
class _Scorer:
    """Effects come per ALT allele, and are applied to the minor allele, so that no file's choice of ALT matters."""

    study: Study
    summary: CohortSummary

    def __post_init__(self) -> None:
        self.count_ref = minor_is_ref(self.study.genotypes, self.summary.counts)
        self.counts, self.signs = self.summary.counts.of_other_allele(self.count_ref), 1 - 2 * self.count_ref[:, None]
        self.frequencies, self.anchors = self.counts.frequencies, Anchors(self.study, self.counts.frequencies)
        self.fractions = self.study.local_ancestry.global_fractions().mean(axis=0)

    def offsets(self, effects: Array) -> Array:
        return self.anchors.offsets(effects * self.signs, self.frequencies, self.fractions)

    def scores(self, effects: list[Array]) -> Array:
        """(sets, people)."""
        sites = dataclasses.replace(self.study.genotypes, count_ref=self.count_ref)

        def work(block: slice, calls: Array) -> Array:
            dosages = split_dosages(calls, self.study.local_ancestry.at(sites, block), self.frequencies[block])
            weights = (np.array([own[block] for own in effects]) * self.signs[block]).astype(np.float32)
            return np.tensordot(weights, dosages, 2)

        by_ancestry = self.anchors.scores(np.array([self.offsets(own) for own in effects]))
        return sum(sites.scan(work, "Scoring", phased=True), by_ancestry)

    def variance_between_ancestries(self, effects: Array, terms: Array) -> float:
        """The part of the score's variance that local ancestry alone explains."""
        terms = terms + self.anchors.sums(effects * self.signs * self.frequencies) + self.offsets(effects)
        return float(residuals(self.anchors.scores(terms[None])[0], self.study.basis).var())

    def as_model(self, effects: Array, terms: Array) -> Model:
        """An anchor has a row for each allele. A weight on both is a weight on the haplotype's ancestry."""
        sizes = np.square(effects) * self.summary.variances @ self.fractions
        order = np.argsort(sizes, kind="stable")
        kept = np.ones(len(sizes), bool)
        kept[order] = np.cumsum(sizes[order]) >= _NEGLIGIBLE_SHARE * sizes.sum()
        effects, anchors = effects * kept[:, None], self.anchors.rows[: len(terms) * (len(self.fractions) > 1)]
        terms = (terms + self.offsets(effects))[: len(anchors)]
        terms -= (terms @ self.fractions)[:, None]
        weights, kept[anchors] = effects * self.signs, True
        weights[anchors] += terms
        rows = np.concatenate([np.flatnonzero(kept), anchors])
        order, is_other = np.argsort(rows, kind="stable"), np.arange(len(rows)) >= kept.sum()
        rows, weights, is_other = rows[order], np.vstack([weights[kept], terms])[order], is_other[order]
        sites = self.study.genotypes.take_variants(rows, self.count_ref[rows] ^ is_other)
        return ancestry_model(self.study, sites, self.counts.take(rows).of_other_allele(is_other), weights)


def _stacking_coefficients(study: Study, scores: Array, y: Array) -> Array:
    """(folds + 1, candidates), none negative: for each training set, from its own people's held-out scores."""
    candidates, held_out = scores.shape[1], np.empty((len(y), scores.shape[1] + 1))
    for fold in range(study.fold_count):
        people = study.folds == fold
        held_out[people] = residuals(
            np.vstack([scores[fold][:, people], y[people]]).T, orthonormal(study.basis[people])
        )
    prior = np.column_stack([np.eye(candidates), np.arange(candidates) == 0]) / _STACKING_SD
    tables = (np.vstack([held_out[people], prior]) for people in study.training_sets())
    return np.array([nnls(table[:, :-1], table[:, -1])[0] for table in tables])


def fit_joint(study: Study, results: dict[str, GwasResults], panel: Panel | None, effort: float) -> Fit:
    phenotypes, unit = working_phenotypes(study)
    summary = summarise(study, phenotypes, panel)
    sources = [prepare_source(name, gwas, summary, study.local_ancestry.names) for name, gwas in results.items()]
    samples, scorer, folds = sample(summary, sources, study.seed, effort), _Scorer(study, summary), study.fold_count
    effects = [*(own for fold in samples.by_fold for own in fold), *(one.means for own in samples.final for one in own)]
    scores = scorer.scores(effects).reshape(-1, len(samples.weights), len(study.folds))
    by_chain, scores = scores[folds:], np.concatenate([scores[:folds], scores[folds:].mean(axis=0, keepdims=True)])

    coefficients = _stacking_coefficients(study, scores, phenotypes[-1])
    stacked, left = np.einsum("fc,fcp->fp", coefficients, scores), np.zeros_like(phenotypes)
    for fold, people in enumerate(study.training_sets()):
        left[fold, people] = residuals((phenotypes - stacked)[fold, people], orthonormal(study.basis[people]))
    terms = scorer.anchors.fit(left)
    by_terms = scorer.anchors.scores(terms)

    tried = np.concatenate([scores, stacked[:, None], (stacked + by_terms)[:, None]], axis=1)
    groups = [np.flatnonzero(study.folds == fold) for fold in range(folds)]
    correlations = [HeldOut(study, people).correlations(tried[fold][:, people]) for fold, people in enumerate(groups)]
    r2 = pooled_r2(np.array(correlations), np.bincount(study.folds))

    findings = Findings(study, samples, sources, coefficients[-1], unit)
    model = scorer.as_model(findings.effects, terms[-1] * unit)
    between = scorer.variance_between_ancestries(findings.effects / unit, terms[-1])
    facts = {"cv_r2": float(r2[-1])} | findings.facts(coefficients[-1] @ by_chain, between)
    tables = {
        ".variants.tsv": findings.variant_table(summary.counts.frequencies),
        ".ancestry.tsv": findings.anchor_table(scorer.anchors.rows, terms[-1] * unit),
    }
    return Fit(model, pd.DataFrame(findings.candidate_columns(r2)), facts, tables)
