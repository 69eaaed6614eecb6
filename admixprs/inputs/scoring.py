"""From --weights to models that are ready to score."""

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.allele_counts import count_alleles
from admixprs.cohort.ancestry import LocalAncestry, join_calls
from admixprs.cohort.assembly import join_files
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.matching import match_variants
from admixprs.cohort.people import require_rows
from admixprs.cohort.variant_filters import QualityFilter
from admixprs.core.apol1 import APOL1_CHROMOSOME, apol1_region
from admixprs.core.chromosomes import AUTOSOMES
from admixprs.core.model import Model
from admixprs.errors import InputError, UsageError
from admixprs.formats.tables.frequencies import read_frequencies
from admixprs.formats.weights import read_weights, score_name
from admixprs.inputs.ancestry import check_against_model, read_calls
from admixprs.inputs.genotypes import open_files
from admixprs.inputs.gwas import words_for
from admixprs.inputs.training_samples import TrainingSamples, training_samples_behind
from admixprs.inputs.variants import match_rules, quality_filter, variant_choice
from admixprs.methods.kidney.apol1 import apol1_genotypes, find_build
from admixprs.methods.scoring.by_ancestry import present_variants
from admixprs.methods.scoring.matched_weights import MatchedWeights, match_weights
from admixprs.options.shared import Apol1Options, LancOptions, WeightsOptions
from admixprs.runtime.journal import journal

_MIN_PEOPLE_FOR_FREQUENCIES = 50


def read_models(options: WeightsOptions) -> tuple[list[Model], TrainingSamples]:
    """Those of --weights, and the people who trained them."""
    files = [*map(score_name, options.weights)]
    has_calls = isinstance(options, LancOptions) and bool(options.lanc)
    models = [
        read_weights(pattern, words_for(name, options.weights_cols, files), by_ancestry=has_calls)
        for name, pattern in zip(files, options.weights, strict=True)
    ]
    names = [name for model in models for name in model.names]
    if twice := [name for name in set(names) if names.count(name) > 1]:
        raise UsageError(f"Two --weights files would both give the column {twice[0]}_SUM. Rename one.")
    return models, sum(map(training_samples_behind, options.weights, models), TrainingSamples())


def _any_present(matched_models: list[MatchedWeights], genotypes: Genotypes) -> Array:
    present = np.zeros(len(genotypes.pos), bool)
    for matched in matched_models:
        present[matched.match.variants[matched.present]] = True
    return present


def match_models(
    models: list[Model], genotypes: Genotypes, options: WeightsOptions, without_apol1: bool
) -> list[MatchedWeights]:
    region = np.array([apol1_region(options.build or find_build(genotypes.variants))]) if without_apol1 else None
    choice = variant_choice(options, genotypes.variants, region)
    matched_models = [match_weights(model, genotypes, match_rules(options), choice) for model in models]
    if (quality := quality_filter(options)) != QualityFilter():
        present = _any_present(matched_models, genotypes)
        for reason, fails in quality.reasons_in(genotypes.take_variants(present)).items():
            failing = np.zeros(len(present), bool)
            failing[present] = fails
            for matched in matched_models:
                matched.unmatch(reason, matched.present & failing[matched.match.variants])
    if options.read_freq:
        table = read_frequencies(options.read_freq)
        match = match_variants(table, genotypes.variants, match_rules(options))
        match.report(options.read_freq)
        alt = np.full(len(genotypes.pos) + 1, np.nan)
        alt[match.variants[match.matched]] = np.abs(match.effect_is_ref - table.freq.to_numpy())[match.matched]
        for matched in matched_models:
            given = np.abs(matched.match.effect_is_ref - alt[matched.match.variants])
            matched.frequencies = np.where(np.isnan(matched.frequencies), given, matched.frequencies)
    return matched_models


def require_frequencies(matched_models: list[MatchedWeights], genotypes: Genotypes) -> None:
    """A few people cannot say what a missing call should be."""
    if len(genotypes.people) >= _MIN_PEOPLE_FOR_FREQUENCIES:
        return
    for matched in matched_models:
        rows, sites = present_variants(matched, genotypes)
        terms = matched.model.ancestry
        unknown = np.isnan(matched.frequencies[rows]) & (
            np.isnan(terms.frequencies[rows]).any(axis=1) if terms else True
        )
        if (missing := count_alleles(sites.take_variants(unknown))[0] < 1).any():
            raise InputError(
                f"{missing.sum():,} variants of {matched.model.names[0]} have missing calls, the file gives no "
                f"frequencies, and {len(genotypes.people)} people are too few to estimate them. Give --read-freq."
            )


def ancestry_for(
    matched_models: list[MatchedWeights], genotypes: Genotypes, options: LancOptions, flag: str = "--lanc"
) -> tuple[Genotypes, LocalAncestry | None]:
    """The people who have calls, and their ancestry, where a model needs it."""
    needy = [matched for matched in matched_models if matched.model.ancestry]
    if not needy:
        return genotypes, None
    if not options.lanc:
        raise UsageError(f"{needy[0].model.names[0]} has ancestry terms. Give the local ancestry calls with {flag}.")
    # Chromosome X has no calls as a rule, and its part must still score the same people.
    chromosomes = needy[0].chromosomes if AUTOSOMES.intersection(needy[0].chromosomes) else ()
    files = read_calls(options.lanc, options.lanc_names, genotypes, chromosomes)
    genotypes, ancestry = join_calls(files, genotypes, _any_present(needy, genotypes))
    for matched in needy:
        check_against_model(matched, genotypes, ancestry, options)
    return genotypes, ancestry


def apol1_for(options: Apol1Options, genotypes: Genotypes, use_n264k: bool) -> pd.DataFrame:
    """APOL1's columns for the genotypes' people, from their own file or the one given for these sites."""
    if not options.apol1_paths:
        return apol1_genotypes(genotypes, options.build, use_n264k)
    typed = join_files(open_files(options.apol1_paths, [APOL1_CHROMOSOME], "--apol1-"))
    rows = require_rows(genotypes.people, typed.people, typed.sources[0].file.path)
    if (rows < 0).any():
        journal.warn(f"{(rows < 0).sum():,} people are not in the APOL1 file, so their status is NA.")
    found = apol1_genotypes(typed.take_people(rows[rows >= 0]), None, use_n264k)
    return found.set_axis(np.flatnonzero(rows >= 0)).reindex(genotypes.people.index)
