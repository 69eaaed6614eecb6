"""Choose variants by p-value so that no held-out person's phenotype has a say in their own fold."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.gwas_results import GwasResults
from admixprs.cohort.study import Study
from admixprs.methods.association.linear import LinearTests
from admixprs.methods.validation.cross_validation import CERTAIN_LEAK
from admixprs.methods.validation.sample_overlap import Overlap, measure_overlaps, sample_runs
from admixprs.numerics.p_values import logp_of_z, z_of_logp
from admixprs.runtime.journal import journal

_HARDLY_ANY = 0.05  # where 68% of null variants have |z| under 1
_MIN_VARIANTS = 10
_PROBE_RUNS = 60


def fold_tests(study: Study) -> LinearTests:
    """A phenotype for each training set. A binary trait is tested as a number, which is its score test."""
    return LinearTests(study.basis, np.where(study.training_sets(), study.trait.values, np.nan))


@dataclass
class Screen:
    rows: Array  # the variants that pass in some training set
    logp: Array  # (folds + 1, rows)


def screen_by_fold(study: Study, min_logp: float) -> Screen:
    tests = fold_tests(study)
    least_z = z_of_logp(min_logp)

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
    screen = Screen(rows, np.tile(gwas.logp[rows], (study.fold_count + 1, 1)))
    return _reported(study, f"in {gwas.source}", screen, min_logp)


def _reported(study: Study, where: str, screen: Screen, min_logp: float) -> Screen:
    dropped = {"with a larger p or none": len(study.genotypes.pos) - len(screen.rows)}
    journal.count(f"p at most {10**-min_logp:.3g} {where}", "variants", len(screen.rows), dropped)
    return screen


def check_overlaps(study: Study, results: Sequence[GwasResults]) -> list[Overlap]:
    """Test each GWAS for the study's people, and say what was found."""
    overlaps = measure_overlaps(study, results) if results else []
    for gwas, overlap in zip(results, overlaps, strict=True):
        facts = dataclasses.asdict(overlap)
        journal.note(f"Overlap with {gwas.source}", overlap.verdict, overlap=facts.pop("found"), **facts)
        if np.isnan(gwas.z).all():
            journal.warn(f"{gwas.source} has no signed z-scores, so whether it includes these people is not tested.")
        elif overlap.suspected:
            journal.warn(f"These people agree with {gwas.source} more than its own signal explains. Are some in it?")
    return overlaps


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


def external_only(study: Study, gwas: GwasResults | None) -> tuple[GwasResults | None, float]:
    """The GWAS, unless it seems to include the study's people; and the R2 that an unseen overlap could give."""
    if not gwas:
        return None, 0
    (overlap,) = check_overlaps(study, [gwas])
    if overlap.found or overlap.suspected:
        includes = "includes" if overlap.found else "may include"
        journal.warn(f"{gwas.source} {includes} these people, so variants are screened inside each fold instead.")
        return None, 0
    return gwas, overlap.leak_r2


@dataclass
class ScreeningPlan:
    gwas: GwasResults | None  # None to screen inside each fold
    thresholds: Array  # -log10 p
    leak_r2: float  # as `validated_fit` takes it


def plan_screening(study: Study, gwas: GwasResults | None, thresholds: Array, screened_by_fold: bool) -> ScreeningPlan:
    """Keep only the GWAS and the thresholds that leave cross-validation honest.

    `screened_by_fold` says that the study's variants were already chosen inside its own folds.
    """
    external, leak_r2 = external_only(study, gwas)
    if screened_by_fold and not external:
        return ScreeningPlan(None, thresholds, 0)
    least = least_honest_logp(study, gwas.z if gwas and not external else None)
    if not least:
        return ScreeningPlan(external, thresholds, leak_r2)
    honest = thresholds[thresholds >= least]
    outcome = f"only thresholds under {10**-least:.1g} are used" if len(honest) else "cv_r2 is NA"
    journal.warn(
        f"The variants seem to have been chosen on these people (hardly any looks null), so {outcome}. To use every "
        "threshold, fit from all the genotypes, or make the design with lanc-design --pheno."
    )
    # Strict thresholds escape a choice made on these people only if the folds apply them.
    return ScreeningPlan(None, honest, 0) if len(honest) else ScreeningPlan(None, thresholds, CERTAIN_LEAK)
