"""What the fits that start from external results share: the study, each population's results, and the LD."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.allele_counts import count_alleles
from admixprs.cohort.apol1 import find_build
from admixprs.cohort.assembly import open_reference
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.gwas_results import align_gwas
from admixprs.cohort.matching import match_variants
from admixprs.cohort.people import is_listed, refuse_trainers
from admixprs.cohort.study import Study, load_study
from admixprs.cohort.variant_filters import QualityFilter, in_intervals, survivors
from admixprs.commands.inputs import open_cohort
from admixprs.errors import InputError, UsageError
from admixprs.formats.regions import parse_regions
from admixprs.formats.sidecars import sidecar_of, training_people_files
from admixprs.formats.sumstats import Sumstats, read_sumstats
from admixprs.formats.sumstats_dialects import parse_columns_by_hand
from admixprs.formats.weights import read_weights, score_name
from admixprs.methods.cross_validation import Fit, nested_r2
from admixprs.methods.evidence import Population
from admixprs.methods.ld_blocks import LdSource
from admixprs.methods.screening import including_cohort, least_honest_logp
from admixprs.options.declare import name_and_path
from admixprs.options.shared import ExternalOptions, PopulationOptions
from admixprs.runtime.journal import journal

_OWN = "self"


@dataclass
class Inputs:
    study: Study
    populations: list[Population]
    frequencies: Array  # of each variant's ALT
    panel: LdSource | None
    overlaps: bool
    trainers: list[Path]  # the lists of those who trained the ready-made weights

    @property
    def ld(self) -> LdSource:
        genotypes = self.study.genotypes
        return self.panel or LdSource(genotypes, np.arange(len(genotypes.pos)), self.study.basis)

    def take_variants(self, rows: Array) -> "Inputs":
        populations = [dataclasses.replace(one, gwas=one.gwas and one.gwas.take(rows)) for one in self.populations]
        panel = self.panel and self.panel.take_variants(np.flatnonzero(np.isin(self.panel.rows, rows)))
        if panel:
            panel.rows = np.searchsorted(rows, panel.rows)
        study, frequencies = self.study.take_variants(rows), self.frequencies[rows]
        return dataclasses.replace(self, study=study, populations=populations, frequencies=frequencies, panel=panel)

    def run(self, fit: Callable[["Inputs"], Fit], outer_folds: int | None) -> Fit:
        result = fit(self)
        if outer_folds:
            outer, folds = self.study.with_folds(outer_folds), self.study.fold_count
            result.facts["nested_r2"] = nested_r2(
                outer, folds, lambda own: fit(dataclasses.replace(self, study=own)).model
            )
        if self.overlaps:
            result.withdraw_accuracy()
        return result


def named_files(options: ExternalOptions) -> list[tuple[str, str, bool]]:
    """Each population's name and file, and whether that holds ready-made weights."""
    found = []
    for words, ready_made in (
        (options.sumstats, False),
        (options.weights if isinstance(options, PopulationOptions) else [], True),
    ):
        found += [(name or score_name(path), path, ready_made) for name, path in map(name_and_path, words)]
    if len({name for name, *_ in found}) < len(found):
        raise UsageError("Each of --sumstats and --weights needs its own name, as in --sumstats EUR=FILE AFR=FILE.")
    return found


def _read_results(options: ExternalOptions, name: str, path: str, ready_made: bool) -> Sumstats:
    if ready_made:
        model = read_weights(path)
        if model.ancestry or model.genotype_terms is not None or len(model.names) > 1:
            raise InputError(f"{path} is not one additive score without ancestry terms, so it cannot be mixed.")
        unknown = dict.fromkeys(["se", "z", "logp", "n", "freq", "info"], np.nan)
        usable = ~np.any([*model.unscorable.values(), model.weights[:, 0] == 0], axis=0)
        return Sumstats(path, model.variants.assign(beta=model.weights[:, 0], **unknown)[usable].reset_index(drop=True))
    own = [word.removeprefix(f"{name}:") for word in options.sumstats_cols]
    sumstats = read_sumstats(
        path, parse_columns_by_hand([word for word in own if ":" not in word.partition("=")[0]], "--sumstats-cols")
    )
    sumstats.require("beta", "effect sizes")
    sumstats.require("logp", "p-values or standard errors (ready-made weights go to --weights)")
    return sumstats


def load_inputs(options: ExternalOptions, folds: int, needs_phase: bool, needs_results: bool = True) -> Inputs:
    """Unless `needs_results`, variants that no GWAS has are kept too."""
    genotypes, ancestry, selection = open_cohort(options, needs_ancestry=False, needs_phase=needs_phase)
    if selection.fingerprint:
        raise InputError(
            "The design's variants were screened on the phenotype, for gaudi-fit. Make it without --pheno."
        )
    study, quality = load_study(options, genotypes, ancestry, folds), QualityFilter.of(options, fitting=True)
    files, populations = named_files(options), []
    trainers, trained = _check_trainers(options, study, [path for _, path, ready_made in files if ready_made])
    for name, path, ready_made in files:
        populations.append(Population(name, None, ready_made))
        if path != _OWN:
            populations[-1].gwas = align_gwas(
                _read_results(options, name, path, ready_made), genotypes, options, quality.min_info
            )
    regions = parse_regions(
        options.exclude_region, options.build or find_build(genotypes.variants) if options.exclude_region else None
    )
    reasons = {f"in {' or '.join(options.exclude_region)}": in_intervals(genotypes.variants, regions)}
    if needs_results and all(one.gwas for one in populations):
        reasons["without a result"] = np.all([np.isnan(one.gwas.beta) for one in populations if one.gwas], axis=0)
    rows = np.flatnonzero(survivors("Candidates", len(genotypes.pos), reasons))
    called, copies, alleles = count_alleles(study.genotypes.take_variants(rows))
    kept = survivors(
        "Quality", len(rows), quality.reasons(genotypes.variants.quality.to_numpy()[rows], called, copies, alleles)
    )
    rows, frequencies = rows[kept], (copies / np.maximum(alleles, 1))[kept]
    study = study.take_variants(rows)
    for population in populations:
        population.gwas = population.gwas and population.gwas.take(rows)
    overlaps = _check_overlap(options, study, populations) or trained
    if (options.design or not needs_results) and least_honest_logp(study, None):
        journal.warn("The variants seem to have been chosen on these people (hardly any looks null), so cv_r2 is NA.")
        overlaps = True
    return Inputs(study, populations, frequencies, _panel(options, study.genotypes), overlaps, trainers)


def _is_only_chosen(path: str) -> bool:
    """Among weights from an outside GWAS. That inflates R2 a little, but is too little to mislead a later fit."""
    facts = sidecar_of(Path(path).resolve())
    if facts.get("command") != "gps-tune" or facts["options"]["allow_overlap"]:
        return False
    return all(name_and_path(word)[1] != _OWN for word in facts["options"]["sumstats"])


def _check_trainers(options: ExternalOptions, study: Study, weights: list[str]) -> tuple[list[Path], bool]:
    """The lists of people who trained the `weights`, and whether any of the study's are in them."""
    people, every_list, trained = study.genotypes.people, [], False
    for path in dict.fromkeys(weights):
        lists = training_people_files(path)
        every_list += lists
        if any(is_listed(people, own).any() for own in lists):
            if not (options.allow_overlap or _is_only_chosen(path)):
                refuse_trainers(
                    people, lists, "Leave them out with --remove, or give --allow-overlap (cv_r2 is then NA)."
                )
            journal.warn(f"Some of these people trained {path}, so cv_r2 is NA.")
            trained = True
    return list(dict.fromkeys(every_list)), trained


def _check_overlap(options: ExternalOptions, study: Study, populations: list[Population]) -> bool:
    found = including_cohort(study, *(one.gwas for one in populations if one.gwas and not one.ready_made))
    guilty = [one for one in populations if any(one.gwas is gwas for gwas in found)]
    if guilty and not options.allow_overlap:
        raise InputError(
            f"These people evidently took part in the GWAS {guilty[0].name}, so tuning on them would inflate every "
            f"figure. Give --sumstats {guilty[0].name}=self to redo their own GWAS inside each fold, a GWAS without "
            "them, or --allow-overlap (cv_r2 is then NA)."
        )
    if guilty:
        journal.warn(f"The GWAS {guilty[0].name} includes these people, so cv_r2 is NA and the tuning favours it.")
    return bool(guilty)


def _panel(options: ExternalOptions, genotypes: Genotypes) -> LdSource | None:
    if not options.has_panel:
        return None
    panel = open_reference(options)
    match = match_variants(genotypes.counted_alleles(), panel.variants, dataclasses.replace(options, chain=None))
    match.report("the cohort to the LD reference")
    if match.matched.mean() < 0.05:
        raise InputError(f"Only {match.matched.sum():,} variants are in the LD reference. {match.likely_cause()}")
    rows, sites = match.in_genotypes(panel, match.matched)
    intercept = np.full((len(panel.people), 1), len(panel.people) ** -0.5)
    return LdSource(sites, rows, intercept)
