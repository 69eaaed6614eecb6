"""The test of whether a GWAS includes the cohort."""

import dataclasses
import gzip
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.gwas_results import GwasResults
from admixprs.cohort.phenotypes import Trait
from admixprs.cohort.study import Study
from admixprs.inputs.genotypes import open_genotypes
from admixprs.inputs.study import with_global_ancestry
from admixprs.methods.ld.correlations import centred
from admixprs.methods.validation.cross_validation import HeldOut, could_be_leak
from admixprs.methods.validation.gwas_membership import member_share, membership
from admixprs.methods.validation.sample_overlap import Overlap, measure_overlaps
from admixprs.numerics.projection import orthonormal, residuals
from admixprs.options.shared import GenotypeOptions
from scripts.experiments.common import FOLDER
from scripts.experiments.false_alarms.phenotypes import GEMMA
from scripts.experiments.mosaics import ARRAY, SEQUENCE, SPARSE, THIN, Pool, make_pool, print_counts

_GWAS_PEOPLE = 5000
_TRAITS = {"noise": (0, 1), "30 causal": (0.4, 30), "polygenic": (0.4, 2000)}  # heritability, causal variants
_CUTS = {"whole": 0, "p under 0.05": 1.96, "p under 0.001": 3.29}
_LARGEST_LAMBDA = 1.5  # of genomic control
_SHARES = (0.05, 0.2, 0.5, 1)


def _z_scores(genotypes: Genotypes, traits: Array, covariates: Array | None = None) -> Array:
    """(traits, variants), from `traits` (traits, people)."""
    basis = orthonormal(np.column_stack([np.ones(traits.shape[1]), *([] if covariates is None else [covariates])]))
    y = residuals(traits.T, basis)
    y = (y / y.std(axis=0)).astype(np.float32)

    def work(_: slice, calls: Array) -> Array:
        x = centred(calls, basis)
        lengths = np.linalg.norm(x, axis=1, keepdims=True)
        return x @ y / np.where(lengths > 0.1, lengths, np.nan)

    return np.vstack(list(genotypes.scan(work, "Testing"))).T


def _gwas(z: Array, people: float, cut: float = 0) -> GwasResults:
    blank = np.full(len(z), np.nan)
    return GwasResults(
        "gwas", blank, blank, np.where(np.abs(z) >= cut, z, np.nan), blank, np.full(len(z), people), blank
    )


def _meta_analysis(others: Array, own: Array, people: int, cut: float = 0) -> GwasResults:
    """Of the z-scores of a GWAS of other people, and those of so many `people` of the cohort."""
    total = _GWAS_PEOPLE + people
    return _gwas((others * _GWAS_PEOPLE**0.5 + np.nan_to_num(own) * people**0.5) / total**0.5, total, cut)


def _study(genotypes: Genotypes) -> Study:
    """With ancestry from the genotypes, as a fit without local ancestry has it."""
    people = len(genotypes.people)
    trait, covariates = Trait("y", np.zeros(people), False), pd.DataFrame(index=range(people))
    return with_global_ancestry(Study(genotypes, None, trait, covariates, genotypes.people.iid, np.zeros(people), 1))


def _measure(study: Study, y: Array, results: list[GwasResults]) -> list[Overlap]:
    return measure_overlaps(dataclasses.replace(study, trait=Trait("y", y, set(y) == {0, 1})), results)


def _row(overlap: Overlap, /, **labels: object) -> dict[str, object]:
    return labels | {
        "refused": overlap.found,
        "refused or suspected": overlap.found or overlap.suspected,
        "refused or with a leak not ruled out": overlap.found or overlap.leak_r2 > 0,
        "share": overlap.detectable_share,
    }


def _traits(pools: list[Pool], kind: str, count: int, rng: np.random.Generator) -> list[Array]:
    """For each pool, (count, people). The pools have the same variants and effects."""
    heritability, causal = _TRAITS[kind]
    variants = len(pools[0].genotypes.pos)
    rows = np.sort(rng.choice(variants, min(max(2 * causal, 300), variants), replace=False))
    effects = rng.normal(size=(count, len(rows))) * (rng.random((count, len(rows))) < causal / len(rows))
    values = [effects.astype(np.float32) @ pool.genotypes.dosages(rows) for pool in pools]
    scales = np.sqrt(heritability / np.maximum(values[0].var(axis=1, keepdims=True), 1e-9))
    return [own * scales + np.sqrt(1 - heritability) * rng.normal(size=own.shape) for own in values]


def _pools(density: str, people: int, rng: np.random.Generator) -> list[Pool]:
    """The cohort, and the people of an admixed and of a European GWAS."""
    cohort = make_pool(density, people, seed=people).with_own_variants(rng)
    others = [make_pool(density, _GWAS_PEOPLE, african, seed=seed) for seed, african in ((2, 0.75), (3, 0))]
    rows = cohort.genotypes.origins
    return [cohort, *(dataclasses.replace(pool, genotypes=pool.genotypes.take_variants(rows)) for pool in others)]


def _cases(pools: list[Pool], count: int, rng: np.random.Generator) -> Iterator[tuple[str, Array, dict[str, Array]]]:
    """Each trait's kind, its values in the cohort, and the z-scores of GWAS of other people."""
    traits = [np.vstack(own) for own in zip(*(_traits(pools, kind, count, rng) for kind in _TRAITS), strict=True)]
    kinds = np.repeat(list(_TRAITS), count)
    is_stratified = np.arange(len(kinds)) % 2 == 1
    fractions = [pool.ancestry.global_fractions()[:, 0] for pool in pools[:2]]
    for values, fraction in zip(traits, fractions, strict=False):
        values[is_stratified] += 0.5 * fraction / fractions[0].std()
    admixed = _z_scores(pools[1].genotypes, traits[1])  # which is not adjusted for ancestry
    european = _z_scores(pools[2].genotypes, traits[2])
    for place, kind in enumerate(kinds):
        y = traits[0][place]
        y = (y > np.quantile(y, 0.8)) * 1.0 if place % 5 == 4 else y
        yield kind + ", stratified" * int(is_stratified[place]), y, {"admixed": admixed[place], "EUR": european[place]}


def _no_overlap(rng: np.random.Generator) -> None:
    rows = []
    sizes = {
        SPARSE: {27: 40, 300: 60, 3000: 40, 50_000: 4},
        THIN: {100: 4, 2000: 6},
        ARRAY: {2000: 4},
        SEQUENCE: {1000: 4},
    }
    for density, counts in sizes.items():
        for people, count in counts.items():
            pools = _pools(density, people, rng)
            study = _study(pools[0].genotypes)
            for kind, y, scores in _cases(pools, count, rng):
                results = {
                    f"{name}, {form}": _gwas(z, _GWAS_PEOPLE, cut)
                    for name, z in scores.items()
                    for form, cut in _CUTS.items()
                }
                deflation = np.clip(np.nanmedian(np.abs(scores["EUR"])) / 0.6745, 1, _LARGEST_LAMBDA**0.5)
                results["EUR, with genomic control"] = _gwas(scores["EUR"] / deflation, _GWAS_PEOPLE)
                whole = [name for name in results if "under" not in name]
                found = dict(zip(whole, _measure(study, y, [results[name] for name in whole]), strict=True))
                for name, gwas in results.items():
                    overlap = found.get(name) or _measure(study, y, [gwas])[0]
                    rows.append(_row(overlap, data=f"{density}, {people:,} people", trait=kind, gwas=name))
    for outcome in ("refused", "refused or suspected"):
        print_counts("Overlap, GWAS of other people", rows, "data", "trait", outcome)
    print_counts("The same by GWAS", rows, "gwas", "trait", "refused or suspected")


def _power(rng: np.random.Generator) -> None:
    """The European GWAS is meta-analysed with a share of the cohort."""
    rows = []
    for density, people, count in ((SPARSE, 2000, 6), (THIN, 2000, 3), (ARRAY, 6000, 3), (SEQUENCE, 2000, 3)):
        pools = _pools(density, people, rng)
        study = _study(pools[0].genotypes)
        cases = list(_cases(pools, count, rng))
        traits, fraction = np.array([y for _, y, _ in cases]), pools[0].ancestry.global_fractions()[:, 0]
        shared = {round(share * people): np.empty(0) for share in _SHARES}
        for size in shared:
            shared[size] = _z_scores(pools[0].genotypes.take_people(np.arange(size)), traits[:, :size], fraction[:size])
        for place, (_, y, scores) in enumerate(cases):
            for form, cut in list(_CUTS.items())[:2]:
                results = [_meta_analysis(scores["EUR"], z[place], size, cut) for size, z in shared.items()]
                found = [_measure(study, y, [one])[0] for one in results] if cut else _measure(study, y, results)
                for share, overlap in zip(_SHARES, found, strict=True):
                    rows.append(_row(overlap, data=f"{density}, {form}", overlap=share))
    for outcome in ("refused", "refused or suspected"):
        print_counts("Overlap, by the share of the cohort in the GWAS", rows, "data", "overlap", outcome)
    table = pd.DataFrame(rows)
    print("Median share said to be detectable\n", table[table.overlap == _SHARES[0]].groupby("data").share.median())
    claimed = table[table.overlap >= table.share]
    print(f"Of {len(claimed)} overlaps said to be detectable, {claimed['refused or suspected'].sum()} were detected")


def _best_r2(study: Study, y: Array, z: Array) -> float:
    """Of the scores that sum z-scores over a threshold, which stands in for cv_r2."""
    weights = np.array([np.where(np.abs(z) > cut, z, 0) for cut in (0, 2, 3.3, 4, 5.5)], np.float32)
    scores = sum(study.genotypes.scan(lambda block, calls: weights[:, block] @ centred(calls), "Scoring"))
    held_out = HeldOut(dataclasses.replace(study, trait=Trait("y", y, False)), np.arange(len(y)))
    return float(np.square(held_out.correlations(scores)).max())


def _withdrawn(rng: np.random.Generator) -> None:
    """How often cv_r2 is NA: a cost where the GWAS is of other people, and right where it includes the cohort."""
    rows = []
    for density, count in ((SPARSE, 10), (THIN, 3), (ARRAY, 2)):
        pools = _pools(density, 2000, rng)
        study = _study(pools[0].genotypes)
        cases = list(_cases(pools, count, rng))
        shared = _z_scores(study.genotypes, np.array([y for _, y, _ in cases]), study.global_ancestry.to_numpy())
        for (kind, y, scores), own in zip(cases, shared, strict=True):
            for people, gwas_of in ((0, "other people"), (len(y), "everyone")):
                for form, cut in _CUTS.items():
                    gwas = _meta_analysis(scores["EUR"], own, people, cut)
                    (overlap,) = _measure(study, y, [gwas])
                    r2 = _best_r2(study, y, gwas.z)
                    is_na = overlap.found or could_be_leak(r2, overlap.leak_r2, len(y))
                    labels = {"data": f"{density}, {form}", "trait": f"{kind.partition(',')[0]}, {gwas_of}"}
                    rows.append(labels | {"refused or NA": is_na, "kept": 0 if is_na else r2})
    print_counts("cv_r2, by who is in the GWAS", rows, "data", "trait", "refused or NA")
    table = pd.DataFrame(rows)
    print("The largest R2 kept for a noise trait:", table.kept[table.trait == "noise, everyone"].max().round(3))


def _left_out(rng: np.random.Generator) -> None:
    """Of 2,000 people left out of a fit, half are in its GWAS. evaluate is given some of one half or of the other."""
    rows = []
    for density in (THIN, ARRAY):
        pools = _pools(density, 3000, rng)
        study = _study(pools[0].genotypes)
        cases = list(_cases(pools, 4, rng))
        members = np.arange(1000, 2000)
        traits = np.array([y[members] for _, y, _ in cases])
        shared = _z_scores(study.genotypes.take_people(members), traits, study.global_ancestry.to_numpy()[members])
        for (_, y, scores), z in zip(cases, shared, strict=True):
            gwas = _meta_analysis(scores["EUR"], z, len(members))
            own = dataclasses.replace(study, trait=Trait("y", y, False))
            values = membership(own.take_people(np.arange(1000, 3000)), own.take_people(np.arange(1000)), gwas)
            for kind, half in zip(("in the GWAS", "not in it"), np.split(values, 2), strict=True):
                for people in (30, 100, 500) * 50:
                    refused = member_share(rng.choice(half, people, replace=False)) is not None
                    rows.append({"data": f"{density}, {kind}", "people": people, "refused": refused})
    print_counts("Overlap of the people evaluated", rows, "data", "people")


def _real_cohorts() -> Iterator[tuple[str, Genotypes, Array]]:
    """Each with its traits, (traits, people)."""
    data = Path(os.environ["ADMIXPRS_TEST_DATA"])
    for ending in ("bed", "bim", "fam"):
        (FOLDER / f"mice.{ending}").write_bytes(gzip.decompress((GEMMA / f"mouse_hs1940.{ending}.gz").read_bytes()))
    (FOLDER / "mice.bim").write_text((FOLDER / "mice.bim").read_text().replace("\t-9\t", "\t0\t"))
    mice = open_genotypes(GenotypeOptions(bfile=FOLDER / "mice"))
    mice = mice.take_variants(mice.pos > 0)
    yield "mice", mice, pd.read_csv(GEMMA / "mouse_hs1940.pheno.txt.gz", sep=r"\s+", header=None).to_numpy().T[[0, 5]]
    regenie = open_genotypes(GenotypeOptions(pfile=data / "regenie-example/example"))
    yield "REGENIE", regenie, pd.read_csv(data / "regenie-example/phenotype.txt", sep=r"\s+").to_numpy()[:, 2:].T
    genomes = open_genotypes(GenotypeOptions(pfile=data / "pca-kg3/kg3.b37"))
    populations = pd.read_csv(data / "pca-kg3/kg3.b37.psam", sep="\t").iloc[:, -1]
    rng = np.random.default_rng(0)
    shifts = rng.normal(0, 0.5, (1, populations.nunique()))[:, pd.factorize(populations)[0]]
    yield "1000 Genomes, a trait that differs by population", genomes, shifts + rng.normal(size=shifts.shape)


def _real(rng: np.random.Generator) -> None:
    """A random third of the people are the cohort. The GWAS, adjusted for nothing, has the rest or everyone."""
    rows = []
    for name, genotypes, traits in _real_cohorts():
        for y in traits.astype(float):
            everyone = np.flatnonzero(np.isfinite(y))
            with_cohort = _z_scores(genotypes.take_people(everyone), y[None, everyone])[0]
            for _ in range(10):
                cohort, rest = map(np.sort, np.split(rng.permutation(everyone), [len(everyone) // 3]))
                study = _study(genotypes.take_people(cohort))
                without = _z_scores(genotypes.take_people(rest), y[None, rest])[0]
                for kind, z, size in (("others", without, len(rest)), ("everyone", with_cohort, len(everyone))):
                    for form, cut in list(_CUTS.items())[:2]:
                        rows.append(
                            _row(
                                _measure(study, y[cohort], [_gwas(z, size, cut)])[0], data=name, gwas=f"{kind}, {form}"
                            )
                        )
    for outcome in ("refused", "refused or suspected", "refused or with a leak not ruled out"):
        print_counts("Overlap, real genotypes", rows, "data", "gwas", outcome)


def run() -> None:
    for experiment in (_real, _no_overlap, _power, _withdrawn, _left_out):
        experiment(np.random.default_rng(1))
