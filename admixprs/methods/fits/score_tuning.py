"""Choose each population's best candidate score, and mix the populations: globally, or by local ancestry."""

import functools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.allele_counts import call_sums
from admixprs.cohort.gwas_results import GwasResults
from admixprs.cohort.study import Study
from admixprs.core.model import Model
from admixprs.errors import InputError
from admixprs.methods.ancestry.dosages import ancestry_model, count_alleles_by_ancestry, minor_is_ref, split_dosages
from admixprs.methods.evaluation.roc import area_under_curve
from admixprs.methods.fits.candidate_weights import (
    EVERYONE,
    CandidateWeights,
    Population,
    WeightSet,
    candidate_weights_of,
    clumped_weights,
    ld_source,
)
from admixprs.methods.fits.ldpred import ldpred_weights
from admixprs.methods.ld.blocks import LdSource
from admixprs.methods.ld.clumping import ClumpRule
from admixprs.methods.scoring.plain import VARIANTS_PER_PRODUCT, weighted_sums
from admixprs.methods.validation.cross_validation import Fit, HeldOut, pooled_r2
from admixprs.numerics.logistic import fit_logistic
from admixprs.numerics.projection import orthonormal, residuals


class GlobalScores:
    """Candidates applied to whole genotypes."""

    def __init__(self, frequencies: Array) -> None:
        self._frequencies = frequencies

    def score(self, names: list[str], weights: WeightSet, people: Study) -> Array:
        """(candidates, people); `names` gives each candidate's population."""

        def work(block: slice, calls: Array) -> Array:
            own, called = weights.weights[block], call_sums(calls)[:, 0]
            expected = 2 * self._frequencies[weights.rows[block], None] * own
            return weighted_sums(calls, own, expected if (called < calls.shape[1]).any() else None, called)

        parts = people.genotypes.take_variants(weights.rows).scan(work, "Scoring", wanted=VARIANTS_PER_PRODUCT)
        return sum(parts, np.zeros((len(people.folds), len(names)))).T

    def as_model(self, study: Study, names: list[str], weights: WeightSet) -> Model:
        variants = study.genotypes.take_variants(weights.rows).counted_alleles()
        return Model(
            [study.trait.name], variants, weights.weights.sum(axis=1, keepdims=True), self._frequencies[weights.rows]
        )


class PartialScores:
    """Each population's candidates applied to the haplotypes of its own ancestry, by the minor allele."""

    def __init__(self, study: Study) -> None:
        counts = count_alleles_by_ancestry(study.genotypes, study.local_ancestry)[0]
        self._count_ref = minor_is_ref(study.genotypes, counts)
        self._counts = counts.of_other_allele(self._count_ref)

    def score(self, names: list[str], weights: WeightSet, people: Study) -> Array:
        rows, ancestry = weights.rows, people.local_ancestry
        sites, frequencies = (
            people.genotypes.take_variants(rows, self._count_ref[rows]),
            self._counts.take(rows).frequencies,
        )
        signed = (weights.weights * np.where(self._count_ref[rows], -1, 1)[:, None]).astype(np.float32)
        codes = np.array([ancestry.names.index(name) for name in names])

        def work(block: slice, calls: Array) -> Array:
            dosages, out = (
                split_dosages(calls, ancestry.at(sites, block), frequencies[block]),
                np.zeros((len(codes), calls.shape[1] // 2)),
            )
            for code in np.unique(codes):
                out[codes == code] = signed[block][:, codes == code].T @ dosages[:, code]
            return out

        return sum(sites.scan(work, "Scoring", phased=True), np.zeros((len(names), len(people.folds))))

    def as_model(self, study: Study, names: list[str], weights: WeightSet) -> Model:
        rows, ancestry = weights.rows, study.local_ancestry
        signed = (
            weights.weights[:, [names.index(name) for name in ancestry.names]]
            * np.where(self._count_ref[rows], -1.0, 1)[:, None]
        )
        sites = study.genotypes.take_variants(rows, self._count_ref[rows])
        return ancestry_model(study, sites, self._counts.take(rows), signed)


@dataclass
class _Choice:
    accuracies: list[Array]  # of each population's candidates
    picks: list[int]
    coefficients: Array  # of the picks


def _choose(study: Study, scores: list[Array], people: Array) -> _Choice:
    """By R2, or by the AUC of the score and the covariates together, whichever way the score runs."""
    basis, y = orthonormal(study.basis[people]), study.trait.values[people]
    null = fit_logistic(basis, y).coefficients if study.trait.binary else None

    def accuracy(score: Array, correlation: float) -> float:
        if null is None or not correlation:
            return correlation**2
        x = np.column_stack([basis, (score - score.mean()) / score.std()])
        return area_under_curve(x @ fit_logistic(x, y, np.append(null, 0)).coefficients, y)

    tuning = HeldOut(study, people)
    accuracies = [np.array([*map(accuracy, own[:, people], tuning.correlations(own[:, people]))]) for own in scores]
    picks = [int(values.argmax()) for values in accuracies]
    picked = residuals(np.array([own[pick, people] for own, pick in zip(scores, picks, strict=True)]).T, basis)
    sizes = np.maximum(np.linalg.norm(picked, axis=0), 1e-300)
    coefficients = np.linalg.lstsq(picked / sizes, residuals(y, basis), rcond=1e-6)[0] / sizes
    return _Choice(accuracies, picks, np.sign(coefficients) if len(picks) == 1 else coefficients)


def tune_scores(study: Study, candidates: list[CandidateWeights], scorer: GlobalScores | PartialScores) -> Fit:
    external = [one for one in candidates if not one.is_own]
    fixed = {}
    if external:  # all their candidates in one pass
        names = [one.name for one in external for _ in one.labels]
        found = scorer.score(names, WeightSet.side_by_side([one.sets[EVERYONE] for one in external]), study)
        fixed = {one.name: found[np.equal(names, one.name)] for one in external}
    held_out = []
    for fold in range(study.fold_count + 1):
        scores = [
            one.scores(study, fold, functools.partial(scorer.score, [one.name] * len(one.labels)))
            if one.is_own
            else fixed[one.name]
            for one in candidates
        ]
        choice = _choose(study, scores, np.flatnonzero(study.folds != fold))
        if len(people := np.flatnonzero(study.folds == fold)):
            mixed = choice.coefficients @ [own[pick, people] for own, pick in zip(scores, choice.picks, strict=True)]
            held_out.append(HeldOut(study, people).correlations(mixed[None])[0])
    finals = [one.sets[EVERYONE] for one in candidates]
    picked = WeightSet.side_by_side(
        [WeightSet(one.rows, one.weights[:, [pick]]) for one, pick in zip(finals, choice.picks, strict=True)]
    )
    weights = picked.weights * choice.coefficients
    if not (kept := weights.any(axis=1)).any():
        raise InputError("No candidate score varies among these people. Loosen --p-thresholds.")
    model = scorer.as_model(study, [one.name for one in candidates], WeightSet(picked.rows[kept], weights[kept]))
    facts: dict[str, float | str] = {"cv_r2": float(pooled_r2(np.array(held_out), np.bincount(study.folds)))}
    tables = []
    for one, final, accuracies, pick, coefficient in zip(
        candidates, finals, choice.accuracies, choice.picks, choice.coefficients, strict=True
    ):
        chosen = np.arange(len(one.labels)) == pick
        table = {"POPULATION": one.name, "CANDIDATE": one.labels, "VARIANTS": np.count_nonzero(final.weights, axis=0)}
        table |= {
            "AUC" if study.trait.binary else "R2": accuracies,
            "RANK": np.argsort(np.argsort(-accuracies, kind="stable")) + 1,
        }
        tables.append(
            pd.DataFrame(table | {"CHOSEN": chosen.astype(int), "COEFFICIENT": np.where(chosen, coefficient, 0)})
        )
        facts[f"chosen_{one.name}"] = one.labels[pick]
    return Fit(model, pd.concat(tables), facts)


@dataclass
class CandidateGrid:
    thresholds: list[float]  # of C+T, ascending
    causal_fractions: list[float]  # of LDpred, ascending
    clump: ClumpRule

    @property
    def labels(self) -> list[str]:
        clumped = [f"C+T p {threshold:g}" for threshold in self.thresholds]
        return clumped + [f"LDpred {fraction:g}" for fraction in self.causal_fractions]

    def weights(self, ld: LdSource, seed: int, gwas: GwasResults) -> WeightSet:
        parts = []
        if self.thresholds:
            parts.append(clumped_weights(ld, gwas, self.thresholds, self.clump))
        if self.causal_fractions:
            parts.append(WeightSet(*ldpred_weights(ld, gwas, self.causal_fractions, seed)))
        return WeightSet.side_by_side(parts)


def fit_gps(
    study: Study, populations: list[Population], frequencies: Array, panel: LdSource | None, grid: CandidateGrid
) -> Fit:
    """The partial PRS if the study has local ancestry, else the global mix. `frequencies` are of each ALT."""
    weights_of = functools.partial(grid.weights, ld_source(study, panel), study.seed)
    candidates = [candidate_weights_of(study, population, grid.labels, weights_of) for population in populations]
    return tune_scores(study, candidates, PartialScores(study) if study.ancestry else GlobalScores(frequencies))
