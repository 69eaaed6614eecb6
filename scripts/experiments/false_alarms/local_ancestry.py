"""The checks of local ancestry calls: their phase, their names, and how much of each chromosome they cover."""

import dataclasses
import os
from collections.abc import Iterator

import numpy as np

from admixprs.cohort.ancestry import LocalAncestry, join_calls, require_coverage
from admixprs.cohort.people import evenly
from admixprs.cohort.phase import AncestryFrequencies, check_phase
from admixprs.core.model import AncestryTerms
from admixprs.inputs.ancestry import read_calls
from admixprs.inputs.genotypes import open_genotypes
from admixprs.methods.ancestry.dosages import count_alleles_by_ancestry
from admixprs.methods.validation.ancestry_names import check_names_by_gwas, check_names_by_model, model_frequencies
from admixprs.options.shared import GenotypeOptions
from scripts.experiments.mosaics import (
    ARRAY,
    SEQUENCE,
    SPARSE,
    Pool,
    genome_of,
    is_refused,
    make_pool,
    print_counts,
)

_RUNS = {1: 100, 2: 100, 5: 200, 27: 400, 100: 200, 1000: 20}  # by the number of people
_MISCALLED = 0.03
_REAL_CALLS = {
    "RFMix": ("kg-chr22-3way/query_PEL.vcf.gz", "kg-chr22-3way/rfmix.msp.tsv.gz", []),
    "Gnomix": ("kg-chr22-3way/query_PEL.vcf.gz", "kg-chr22-3way/gnomix.msp.gz", []),
    "FLARE, AMR": ("flare-3way/amr10.input.vcf.gz", "flare-3way/amr10.anc.vcf.gz", []),
    "FLARE, simulated": ("flare-3way/S3_sim.input.vcf.gz", "flare-3way/S3_sim.anc.vcf.gz", []),
    "haptools": ("flare-3way/S3_sim.input.vcf.gz", "flare-3way/S3_sim.truth.bp", []),
    "admix-kit": ("admixkit-toy/toy-admix.pgen", "admixkit-toy/toy-admix.lanc", ["EUR", "AFR"]),
    "GAUDI (wrong)": ("gaudi-example/test_chr22.vcf.gz", "gaudi-example/local_anc_chr22.msp.tsv.gz", ["AFR", "EUR"]),
}


def _swapped(ancestry: LocalAncestry) -> LocalAncestry:
    """With the first two names exchanged."""
    names = ancestry.names
    return dataclasses.replace(ancestry, names=[names[1], names[0], *names[2:]]).renamed(names)


def _model_of(training: Pool) -> AncestryFrequencies:
    counts = count_alleles_by_ancestry(training.genotypes, training.ancestry)[0]
    terms = AncestryTerms(
        training.ancestry.names, training.ancestry.global_fractions().mean(axis=0), counts.frequencies
    )
    return model_frequencies(terms, training.ancestry.people)


def _cohorts(pool: Pool, rng: np.random.Generator, share_of_runs: float = 1) -> Iterator[Pool]:
    for people, runs in _RUNS.items():
        for _ in range(round(runs * share_of_runs)):
            yield pool.draw(people, rng)


def _row(cohort: Pool, refused: bool, kind: str = "") -> dict[str, object]:
    return {"data": cohort.density + kind, "people": cohort.ancestry.people, "refused": refused}


def _with_variants(cohort: Pool, count: int, rng: np.random.Generator) -> Pool:
    rows = np.sort(rng.choice(len(cohort.genotypes.pos), min(count, len(cohort.genotypes.pos)), replace=False))
    return dataclasses.replace(cohort, genotypes=cohort.genotypes.take_variants(rows))


def _phase(rng: np.random.Generator) -> None:
    good, bad = [], []
    for density in (SPARSE, ARRAY, SEQUENCE):
        model = _model_of(make_pool(density, 300, seed=2))
        for rows, rephased, share in ((good, False, 1), (bad, True, 0.1)):
            for cohort in _cohorts(make_pool(density, 2000, miscalled=_MISCALLED, rephased=rephased), rng, share):
                rows.append(_row(cohort, is_refused(check_phase, cohort.genotypes, cohort.ancestry, True)))
                if cohort.ancestry.people < 50:
                    known = model.take(cohort.genotypes.origins)
                    refused = is_refused(check_phase, cohort.genotypes, cohort.ancestry, True, known)
                    rows.append(_row(cohort, refused, ", with a model"))
    for rows, rephased in ((good, False), (bad, True)):
        pool = make_pool(ARRAY, 50_000, miscalled=_MISCALLED, rephased=rephased)
        for cohort in (pool.with_own_variants(rng) for _ in range(5)):
            rows.append(_row(cohort, is_refused(check_phase, cohort.genotypes, cohort.ancestry, True)))
    print_counts("Phase, good data", good, "data", "people")
    print_counts("Phase, re-phased", bad, "data", "people")


def _names_by_model(rng: np.random.Generator) -> None:
    good, bad = [], []
    for density in (SPARSE, ARRAY, SEQUENCE):
        # The second model has seen hardly any haplotypes of the ancestry that the new people mostly have.
        trainings = make_pool(density, 1000, seed=2), make_pool(density, 60, african=0.08, seed=3)
        models = list(map(_model_of, trainings))
        cohorts = list(_cohorts(make_pool(density, 2000, miscalled=_MISCALLED), rng, 0.3))
        large = make_pool(density, 50_000, miscalled=_MISCALLED) if density == ARRAY else None
        for whole in cohorts + ([large] * 5 if large else []):
            for variants in (20, 250):
                cohort = _with_variants(whole, variants, rng)
                known = [model.take(cohort.genotypes.origins) for model in models]
                for rows, ancestry, tried in (
                    (good, cohort.ancestry, known),
                    (bad, _swapped(cohort.ancestry), known[:1]),
                ):
                    for model in tried:
                        refused = is_refused(check_names_by_model, "m", cohort.genotypes, ancestry, model)
                        rows.append(_row(cohort, refused, f", a model of {variants}"))
    print_counts("Names by a model, right", good, "data", "people")
    print_counts("Names by a model, swapped", bad, "data", "people")


def _names_by_gwas(rng: np.random.Generator) -> None:
    """The AFR GWAS is of admixed people, a fifth EUR."""
    good, bad = [], []
    for density in (SPARSE, ARRAY, SEQUENCE):
        african, european = genome_of(density).founders.frequencies().T
        pool = make_pool(density, 2000, miscalled=_MISCALLED)
        for people, runs in ((27, 300), (100, 100), (1000, 10)):
            for cohort in (pool.draw(people, rng) for _ in range(runs)):
                own = cohort.genotypes.origins
                named = {"AFR": (0.8 * african + 0.2 * european)[own], "EUR": european[own]}
                for rows, ancestry in ((good, cohort.ancestry), (bad, _swapped(cohort.ancestry))):
                    rows.append(_row(cohort, is_refused(check_names_by_gwas, cohort.genotypes, ancestry, named)))
    print_counts("Names by a GWAS, right", good, "data", "people")
    print_counts("Names by a GWAS, swapped", bad, "data", "people")


def _real_pool(name: str) -> Pool:
    genotypes_path, calls_path, names = _REAL_CALLS[name]
    data = os.environ["ADMIXPRS_TEST_DATA"]
    flag = "pfile" if genotypes_path.endswith(".pgen") else "vcf"
    genotypes = open_genotypes(GenotypeOptions(**{flag: f"{data}/{genotypes_path}"}))
    return Pool(name, *join_calls(read_calls([f"{data}/{calls_path}"], names, genotypes), genotypes))


def _real_calls(rng: np.random.Generator) -> None:
    """Each whole set, and random subsets of its people and variants."""
    phase, names, coverage = [], [], []
    for name in _REAL_CALLS:
        pool = _real_pool(name)
        everyone = pool.ancestry.people
        refused = is_refused(check_phase, pool.genotypes, pool.ancestry, True)
        phase.append({"data": name, "people": "all", "refused": refused})
        for people in (size for size in (1, 5, 15, 27, 40) if size < everyone and "wrong" not in name):
            for variants in (12, 100, 1000) * 30:
                order = rng.permutation(everyone)
                sites = _with_variants(pool, variants, rng)
                cohort, rest = sites.take_people(np.sort(order[:people])), sites.take_people(np.sort(order[people:]))
                model = _model_of(rest)
                for known in (None, model):
                    phase.append(_row(cohort, is_refused(check_phase, cohort.genotypes, cohort.ancestry, True, known)))
                names.append(
                    _row(cohort, is_refused(check_names_by_model, "m", cohort.genotypes, cohort.ancestry, model))
                )
        for chrom, tracts in pool.ancestry.chromosomes.items():
            for variants in (12, 100, 100_000):
                refused = is_refused(require_coverage, chrom, tracts, evenly(pool.genotypes.pos, variants))
                coverage.append({"data": name, "variants at most": variants, "refused": refused})
    print_counts("Phase, real calls", phase, "data", "people")
    print_counts("Names by a model of the other people, real calls", names, "data", "people")
    print_counts("Coverage, real calls", coverage, "data", "variants at most")


def run() -> None:
    for experiment in (_real_calls, _phase, _names_by_model, _names_by_gwas):
        experiment(np.random.default_rng(1))
