"""The joint fit from end to end: pack the cohort, weigh each GWAS, sample, and stack the candidates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from threadpoolctl import threadpool_limits

from admixprs.arrays import Array
from admixprs.cohort.gwas_results import GwasResults
from admixprs.cohort.study import Study
from admixprs.methods.fits.joint import results
from admixprs.methods.fits.joint.ancestry_terms import Anchors
from admixprs.methods.fits.joint.chains import Branches, CohortModel, Schedule, candidate_weights
from admixprs.methods.fits.joint.columns import pack_columns
from admixprs.methods.fits.joint.gwas_likelihood import gwas_likelihood
from admixprs.methods.fits.joint.posterior import PosteriorSummary
from admixprs.methods.fits.joint.prior import frequency_strata
from admixprs.methods.fits.joint.scale import Scales, effects_alone, find_scales
from admixprs.methods.fits.joint.shared_samples import counted_once
from admixprs.methods.fits.joint.sources import Source, describe_source
from admixprs.methods.ld.by_ancestry import AncestryLd, Panel
from admixprs.methods.validation.cross_validation import Fit, HeldOut, pooled_r2
from admixprs.numerics.projection import orthonormal, residuals
from admixprs.runtime.journal import journal

_STACKING_SD = 0.4  # how far the candidates' coefficients are expected to stray from 1, 0, 0, ...
_AGREEMENT, _BELIEVED = 0.95, 0.5
_Z_95 = 1.96


def fit_joint(study: Study, gwas: dict[str, GwasResults], panel: Panel | None, effort: float) -> Fit:
    genotypes, ancestry, folds = study.genotypes, study.local_ancestry, study.fold_count
    columns = pack_columns(genotypes, ancestry)
    anchors = Anchors(genotypes, ancestry, columns.counts.frequencies)
    ld = AncestryLd(genotypes, ancestry, columns.counts, columns.haplotypes, study.id_order(), panel)
    sources = [describe_source(name, own, ld) for name, own in gwas.items()]
    _warn_of_scarce_ld(sources, ld)
    model = CohortModel(
        study,
        columns,
        anchors.columns(),
        frequency_strata(ld.variances),
        (ld.variances @ ld.fractions).astype(np.float32),
        gwas_likelihood(sources, ld, columns.signs) if sources else None,
        sum(source.people for source in sources),
    )
    schedule = Schedule.of(len(genotypes.pos), len(study.folds), effort)
    with threadpool_limits(1):  # each sweep's matrix products are too small to share
        scales = _scales(model, sources, schedule)
        branches = Branches(model, scales, schedule)
        candidates = branches.candidates()
        by_chain = np.array([own.scores for own in candidates])  # (candidates, 2, people, chains)
        coefficients = _stacking_coefficients(study, by_chain.sum(axis=1), model.trait_sd * model.observed_per_unit)
        posterior = PosteriorSummary(candidates, coefficients[-1])
        probabilities = branches.cautious_probabilities(posterior.probabilities, posterior.shares)
    del branches  # its chains are much of the memory

    r2 = _held_out_r2(study, by_chain, coefficients)
    final_scores = np.tensordot(posterior.coefficients, by_chain.sum(axis=1)[..., folds:], 1)

    unit = _effect_unit(model, posterior)
    is_believable = _are_unfiltered(sources)
    estimates = _estimates(model, posterior)
    facts: dict[str, Any] = _with_interval(float(r2[-1]), study)
    facts |= estimates if is_believable else dict.fromkeys(estimates, np.nan)
    facts |= _gwas_facts(sources, scales, posterior.shares, unit / model.observed_per_unit)
    facts |= _agreement(residuals(final_scores, study.basis))

    effects, terms = posterior.effects * unit, anchors.by_ancestry(posterior.ancestry_effects) * unit
    probabilities = probabilities.clip(0, 1) * (1 if is_believable else np.nan)
    tables = {
        ".variants.tsv": results.variant_table(study, columns, effects, probabilities, sources),
        ".ancestry.tsv": results.anchor_table(study, anchors.rows, terms),
    }
    grid = _candidate_table(sources, r2, posterior.coefficients)
    return Fit(results.as_model(study, columns, anchors, effects, terms), grid, facts, tables)


def _warn_of_scarce_ld(sources: Sequence[Source], ld: AncestryLd) -> None:
    for source in sources:
        for code in np.flatnonzero(ld.is_scarce & (source.mixture > 0)):
            journal.warn(
                f"Too few people have {ld.names[code]} ancestry to give its LD, so the GWAS {source.name} borrows "
                f"that of the others and counts for less. Add a panel with --ref-pfile and --ref-ancestry."
            )


def _scales(model: CohortModel, sources: Sequence[Source], schedule: Schedule) -> list[Scales]:
    if not model.gwas:
        return []
    study, scales = model.study, []
    alone = effects_alone(sources, model.gwas, model.strata, study.seed, *schedule.alone)
    for source, effects, share in zip(sources, alone, counted_once(sources), strict=True):
        found = find_scales(
            source, effects, model.columns, study.trait.values, study.validation_basis, study.training_sets()
        )
        scales.append(Scales(found.factors, found.weights * share))
    return scales


def _stacking_coefficients(study: Study, scores: Array, unit: float) -> Array:
    """(folds + 1, candidates), none negative: for each training set, from its own people's held-out scores.

    `scores` is (candidates, people, chains), and `unit` the trait's change per unit of them.
    """
    count, y = len(scores), study.trait.values
    held_out = np.empty((len(y), count + 1))
    for fold in range(study.fold_count):
        people = study.folds == fold
        table = np.column_stack([scores[:, people, fold].T * unit, y[people]])
        held_out[people] = residuals(table, orthonormal(study.validation_basis[people]))
    held_out /= held_out[:, -1].std()
    prior = np.column_stack([np.eye(count), np.arange(count) == 0]) / _STACKING_SD
    tables = (np.vstack([held_out[people], prior]) for people in study.training_sets())
    found = np.array([nnls(table[:, :-1], table[:, -1])[0] for table in tables])
    # Where nothing predicts, the first candidate's own posterior is the answer, not a model of zeros.
    return np.where(found.any(axis=1, keepdims=True), found, np.arange(count) == 0)


def _held_out_r2(study: Study, scores: Array, coefficients: Array) -> Array:
    """Of each candidate, then of their stack without and with the local-ancestry terms."""
    correlations = []
    for fold in range(study.fold_count):
        people = np.flatnonzero(study.folds == fold)
        variants, local_ancestry = scores[..., fold][..., people].transpose(1, 0, 2)
        whole = variants + local_ancestry
        tried = np.vstack([whole, coefficients[fold] @ variants, coefficients[fold] @ whole])
        correlations.append(HeldOut(study, people).correlations(tried))
    return pooled_r2(np.array(correlations), np.bincount(study.folds))


def _with_interval(r2: float, study: Study) -> dict[str, Any]:
    """By Fisher's z. Relatives are not independent, so each family counts once.

    Everyone both trains and tests, which up to doubles the variance: each pair of people is counted in both directions.
    """
    margin = _Z_95 * np.sqrt(2 / max(study.family.nunique() - study.basis.shape[1] - 2, 1))
    low, high = np.tanh(np.arctanh(np.sqrt(min(r2, 1 - 1e-12))) + np.array([-margin, margin])).clip(0) ** 2
    return {"cv_r2": r2, "cv_r2_low": float(low), "cv_r2_high": float(high)}


def _effect_unit(model: CohortModel, posterior: PosteriorSummary) -> float:
    """From the sampler's effects to the trait's units, or to the log odds of a logistic fit to the score."""
    if not model.study.trait.binary:
        return model.trait_sd
    return float(model.observed_per_unit / model.study.trait.values.std())


def _estimates(model: CohortModel, posterior: PosteriorSummary) -> dict[str, float]:
    study, observed = model.study, model.observed_per_unit**2
    facts = posterior.heritability(factor=observed)
    if study.trait.binary:
        facts |= posterior.heritability("liability_heritability")
    if study.family.duplicated().any():
        facts |= posterior.family_share(observed)
    return facts | posterior.correlations(study.local_ancestry.names)


def _are_unfiltered(sources: Sequence[Source]) -> bool:
    filtered = [source.name for source in sources if source.is_filtered]
    if filtered:
        journal.warn(
            f"The GWAS {filtered[0]} has only associated variants. cv_r2 holds, but heritability, correlations and "
            "probabilities would be inflated, and are NA. Give it unfiltered."
        )
    return not filtered


def _gwas_facts(sources: Sequence[Source], scales: Sequence[Scales], shares: Array, unit: float) -> dict[str, float]:
    facts = {}
    for source, own, weights in zip(sources, scales, candidate_weights(len(sources)).T, strict=True):
        facts[f"scale_{source.name}"] = float(own.factors[-1] * unit / source.unit)
        facts[f"weight_{source.name}"] = float(own.weights[-1] * weights @ shares)
        if own.factors[-1] < 0 and own.weights[-1] > _BELIEVED:
            journal.warn(f"The GWAS {source.name} runs against this trait, and is reversed. Is that expected?")
    return facts


def _agreement(scores: Array) -> dict[str, Any]:
    """`scores` is (people, chains in everyone)."""
    scores = scores / np.maximum(np.linalg.norm(scores, axis=0), 1e-300)
    agreement = float((scores.T @ scores).min())
    if agreement < _AGREEMENT:
        journal.warn(
            f"The chains' scores correlate by only {agreement:.2f}. The signal is weak, or --effort is too low."
        )
    return {"chain_agreement": agreement, "chains_agree": agreement >= _AGREEMENT}


def _candidate_table(sources: Sequence[Source], r2: Array, coefficients: Array) -> pd.DataFrame:
    labels = ["all in full", *(f"{source.name} doubted" for source in sources), "cohort alone"][-len(coefficients) :]
    return pd.DataFrame(
        {
            "POPULATION": "joint",
            "CANDIDATE": [*labels, "stacked", "stacked, with local ancestry"],
            "R2": r2,
            "CHOSEN": (np.arange(len(r2)) == len(r2) - 1).astype(int),
            "COEFFICIENT": np.append(coefficients, [np.nan, np.nan]),
        }
    )
