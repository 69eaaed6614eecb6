"""Choose variants by p-value so that no held-out person's phenotype has a say in their own fold."""

import math
from dataclasses import dataclass

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.gwas_results import GwasResults
from admixprs.cohort.study import Study
from admixprs.methods.association.linear import LinearTests
from admixprs.methods.validation.sample_overlap import measure_overlaps, sample_runs
from admixprs.numerics.p_values import logp_of_z, z_of_logp
from admixprs.runtime.journal import journal

_HARDLY_ANY, _MIN_VARIANTS = 0.05, 10  # 68% of null variants have |z| under 1
_PROBE_RUNS = 60


def fold_tests(study: Study) -> LinearTests:
    """A phenotype for each training set. A binary trait is tested as a number, which is its score test."""
    return LinearTests(study.basis, np.where(study.training_sets(), study.trait.values, np.nan))


@dataclass
class Screen:
    rows: Array  # the variants that pass in some training set
    logp: Array  # (folds + 1, rows)


def screen_by_fold(study: Study, min_logp: float) -> Screen:
    tests, least_z = fold_tests(study), z_of_logp(min_logp)

    def work(block: slice, calls: Array) -> tuple[Array, Array]:
        results = tests(calls)
        rows = np.flatnonzero((np.abs(results.statistic) >= least_z).any(axis=0))
        return block.start + rows, results.take(rows).logp()

    found = [(np.empty(0, int), np.empty((study.fold_count + 1, 0))), *study.genotypes.scan(work, "Screening")]
    rows, logp = map(np.hstack, zip(*found, strict=True))
    passes = (logp >= min_logp).any(axis=0)
    return _reported(study, "in some fold", Screen(rows[passes], logp[:, passes]), min_logp)


def screen_by_gwas(study: Study, gwas: GwasResults, min_logp: float) -> Screen:
    rows = np.flatnonzero(gwas.logp >= min_logp)
    return _reported(
        study,
        f"in {gwas.source}",
        Screen(rows, np.tile(gwas.logp[rows], (study.fold_count + 1, 1))),
        min_logp,
    )


def _reported(study: Study, where: str, screen: Screen, min_logp: float) -> Screen:
    dropped = {"with a larger p or none": len(study.genotypes.pos) - len(screen.rows)}
    journal.count(f"p at most {10**-min_logp:.3g} {where}", "variants", len(screen.rows), dropped)
    return screen


def including_cohort(study: Study, *results: GwasResults) -> list[GwasResults]:
    """Those of the GWAS in which the study's people evidently took part."""
    signed, guilty = [], []
    for gwas in results:
        if np.isnan(gwas.z).all():
            journal.warn(f"{gwas.source} has no signed z-scores, so whether it includes these people is not tested.")
        else:
            signed.append(gwas)
    overlaps = measure_overlaps(study, np.array([gwas.z for gwas in signed])) if signed else []
    for gwas, overlap in zip(signed, overlaps, strict=True):
        verdict = "it includes these people" if overlap.found else "no sign of these people"
        verdict = "too few variants to tell" if math.isnan(overlap.evidence) else verdict
        facts = {"overlap": overlap.found, "shared_noise": overlap.shared_noise, "evidence": overlap.evidence}
        journal.note(f"Overlap with {gwas.source}", verdict, **facts)
        guilty += [gwas] * overlap.found
    return guilty


def least_honest_logp(study: Study, overlapping_z: Array | None) -> float:
    """0, unless the variants were chosen on these people: then the least -log10 p that the choice cannot sway.

    They show it by hardly ever looking null, in the people themselves or in a GWAS that includes them.
    """
    rows = np.concatenate(sample_runs(np.arange(len(study.genotypes.pos)), _PROBE_RUNS))
    tests = LinearTests(study.basis, study.trait.values[None])
    own = study.genotypes.take_variants(rows).scan(lambda _, calls: tests(calls).statistic[0], "Probing")
    cut = 0.0
    for z in (np.concatenate(list(own)), overlapping_z):
        if z is not None and len(sizes := np.abs(z[np.isfinite(z)])) >= _MIN_VARIANTS:
            cut = max(cut, float(np.quantile(sizes, _HARDLY_ANY)))
    if cut < 1:
        return 0.0
    # A null variant with this z in a training set passes the cut in everyone, 39 times in 40.
    held_out = 1 / study.fold_count
    return float(logp_of_z(np.array((cut + 1.96 * held_out**0.5) / (1 - held_out) ** 0.5)))


def external_only(study: Study, gwas: GwasResults | None) -> GwasResults | None:
    """A GWAS that may screen variants for the study: None if it includes the study's people."""
    if gwas and including_cohort(study, gwas):
        journal.warn(f"{gwas.source} includes these people, so variants are screened inside each fold instead.")
        return None
    return gwas


@dataclass
class ScreeningPlan:
    gwas: GwasResults | None  # None to screen inside each fold
    thresholds: Array  # -log10 p
    leaks: bool  # whether the held-out people have had a say, whatever the threshold


def plan_screening(study: Study, gwas: GwasResults | None, thresholds: Array, screened_by_fold: bool) -> ScreeningPlan:
    """Keep only the GWAS and the thresholds that leave cross-validation honest.

    `screened_by_fold` says that the study's variants were already chosen inside its own folds.
    """
    external = external_only(study, gwas)
    if screened_by_fold and not external:
        return ScreeningPlan(None, thresholds, leaks=False)
    least = least_honest_logp(study, gwas.z if gwas and not external else None)
    if not least:
        return ScreeningPlan(external, thresholds, leaks=False)
    honest = thresholds[thresholds >= least]
    outcome = f"only thresholds under {10**-least:.1g} are used" if len(honest) else "cv_r2 is NA"
    journal.warn(
        f"The variants seem to have been chosen on these people (hardly any looks null), so {outcome}. To use every "
        "threshold, fit from all the genotypes, or make the design with lanc-design --pheno."
    )
    # Strict thresholds escape a choice made on these people only if the folds apply them.
    return ScreeningPlan(None, honest if len(honest) else thresholds, leaks=not len(honest))
