"""The checks of summary statistics and weights: scale, sample size, absurd rows and the effect allele."""

import os
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.allele_counts import count_alleles
from admixprs.cohort.effect_alleles import settle_effect_allele
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.matching import Match, MatchRules, match_variants
from admixprs.core.model import AlleleHeader
from admixprs.errors import InputError
from admixprs.formats.sumstats.plausibility import absurd_rows, counts_studies, holds_ratios
from admixprs.formats.sumstats.reader import read_sumstats
from admixprs.formats.weights import read_weights
from admixprs.inputs.genotypes import open_genotypes
from admixprs.numerics.p_values import logp_of_z
from admixprs.options.shared import GenotypeOptions
from admixprs.runtime.journal import journal

GWAS_RUNS = {12: 10_000, 100: 5000, 10_000: 1000, 2_000_000: 10}  # by the number of variants
PEOPLE = (1, 2, 20, 1000)  # the check reads at most 200, so larger cohorts are as the last
VARIANTS = (12, 30, 1000)
ALLELE_RUNS, SUBSETS = 2000, 500
SIGNIFICANT_LOGP = 7.3


def good_gwas(rng: np.random.Generator, count: int) -> tuple[dict[str, Array], bool]:
    """The columns of a GWAS of any size and units, and whether its trait is binary. Half are lists of hits."""
    is_binary, is_hits = rng.random(2) < 0.5
    people = 10 ** rng.uniform(2.5, 6.7)
    n = people * (rng.uniform(0.1, 1, count) if rng.random() < 0.5 else np.ones(count))
    rarest = np.maximum(5 / n, 10 ** rng.uniform(-6, -1.3))
    freq = np.exp(rng.uniform(np.log(rarest), np.log(0.5), count))
    h = 2 * freq * (1 - freq)
    sd = 2 if is_binary else 10 ** rng.uniform(-2, 2)  # with the effective N, that of log odds is 2
    se = sd / np.sqrt(h * n * rng.uniform(0.3, 1, count))
    z = rng.choice([-1, 1], count) * (5.5 + rng.exponential(2.5, count)) if is_hits else rng.normal(0, 1.3, count)
    # No effect explains over 80% of the variance, or is over 6 SD or an odds ratio of 100.
    largest = np.minimum(np.sqrt(0.8 / h) * sd, 4.6 if is_binary else 6 * sd)
    beta = np.clip(z * se, -largest, largest)
    major = rng.choice(count, rng.integers(0, 4), replace=False)
    beta[major] = largest[major] * rng.uniform(0.3, 1, len(major))
    if not is_binary:
        se[major] *= np.sqrt(1 - h[major] * (beta[major] / sd) ** 2)
    if is_hits and rng.random() < 0.5:  # each allele is the one that raises the trait
        beta = np.abs(beta)
    columns = {
        "se": se,
        "logp": np.minimum(logp_of_z(beta / se), rng.choice([15.66, 300, np.inf])),
        "n": n,
        "freq": freq,
    }
    return {"beta": beta} | {
        name: np.where(rng.random() < 0.3, np.nan, own) for name, own in columns.items()
    }, is_binary


def judge_values(gwas: dict[str, Array], is_binary: bool) -> Counter[str]:
    beta, se, logp = gwas["beta"], gwas["se"], gwas["logp"]
    as_betas, as_ratios = holds_ratios(beta, se, logp), is_binary and holds_ratios(np.exp(beta), se, logp)
    dropped = np.any([np.zeros(len(beta), bool), *absurd_rows(**gwas).values()], axis=0)
    events = {
        "runs": 1,
        "binary": is_binary,
        "betas refused": as_betas is True,
        "ratios refused": is_binary and as_ratios is False,
        "N unused": counts_studies(gwas["n"]),
        "lost a row": dropped.any(),
        "lost a hit": (dropped & (logp_of_z(beta / se) > SIGNIFICANT_LOGP)).any(),
        "caught: ratios as betas": is_binary and as_ratios is True,
        "caught: betas as ratios": is_binary and as_betas is False,
    }
    return Counter({name: int(happened) for name, happened in events.items()})


def simulated_values() -> pd.DataFrame:
    rng = np.random.default_rng(1)
    totals = {count: Counter[str]() for count in GWAS_RUNS}
    for count, runs in GWAS_RUNS.items():
        for _ in range(runs):
            totals[count].update(judge_values(*good_gwas(rng, count)))
    return pd.DataFrame(totals).T.astype(int)


def real_values(paths: list[Path]) -> pd.DataFrame:
    """Each whole file, and lists of 12 of its rows: random ones, and hits with the trait-raising allele."""
    rng, totals = np.random.default_rng(2), {}
    for path in paths:
        journal.clear()
        rows = read_sumstats(str(path)).rows
        lost = sum(count for reason, count in journal.steps[-1]["dropped"].items() if "impossible" in reason)
        totals[path.name[:24]] = found = Counter(
            {"rows": len(rows), "rows dropped": lost, "warnings": len(journal.warnings)}
        )
        for pool in (rows, rows.nlargest(100, "logp").assign(beta=lambda hits: hits.beta.abs())):
            for _ in range(SUBSETS):
                chosen = rng.permutation(len(pool))[:12]
                gwas = {name: pool[name].to_numpy()[chosen] for name in ("beta", "se", "logp", "n", "freq")}
                found.update(judge_values(gwas, is_binary=False))
    return pd.DataFrame(totals).T.astype(int).filter(regex="^(?!caught|binary|ratios)")


def verdict(stated: Array, rows: Array, effect_is_ref: Array, genotypes: Genotypes, may_be_munged: bool = False) -> str:
    """Of the check, on a file whose effect alleles have the `stated` frequencies."""
    header = AlleleHeader("file", "flag", "A2", may_be_munged=may_be_munged)
    match = Match(rows, effect_is_ref.copy(), np.zeros(len(rows)), np.zeros(len(rows), bool), "position")
    alleles = pd.DataFrame({"effect": [0], "other": [1]})
    try:
        used = settle_effect_allele(header, alleles, stated, match, genotypes)
    except InputError:
        return "refused"
    return "swapped" if alleles.effect[0] else "accepted" if used is stated else "frequencies unused"


def effect_alleles(genotypes: Genotypes, labels: pd.Series, neighbours: bool) -> pd.DataFrame:
    """Frequencies of one continent against people of another. With `neighbours` the variants are one run, in LD."""
    rng = np.random.default_rng(3)
    members = {label: np.flatnonzero(labels == label) for label in labels.unique()}
    frequencies = {label: count_alleles(genotypes.take_people(own)).frequencies for label, own in members.items()}
    totals = {(people, count): Counter[str]() for people in PEOPLE for count in VARIANTS}
    for (people, count), found in totals.items():
        for run_number in range(ALLELE_RUNS if count < 1000 else ALLELE_RUNS // 10):
            source, target = rng.choice(list(members), 2, replace=False)
            cohort = genotypes.take_people(np.sort(rng.permutation(members[target])[:people]))
            tested = np.flatnonzero(np.abs(frequencies[source] - 0.5) < rng.choice([0.4, 0.499]))
            step = min(rng.choice([1, 10, 30]), len(tested) // (count + 1))
            first = rng.integers(len(tested) - step * count)
            rows = tested[first::step][:count] if neighbours else np.sort(rng.choice(tested, count, replace=False))
            alt, is_ref = frequencies[source][rows], rng.random(count) < 0.5
            stated = np.where(is_ref, 1 - alt, alt)
            found["runs"] += 1
            found["false alarms"] += verdict(stated, rows, is_ref, cohort, may_be_munged=True) != "accepted"
            if run_number % 10 == 0:
                found["tried wrong"] += 1
                found["mirror refused"] += verdict(1 - stated, rows, is_ref, cohort) == "refused"
                found[f"munged: {verdict(alt, rows, np.ones(count, bool), cohort, True)}"] += 1
                found[f"A1 is REF: {verdict(1 - alt, rows, np.ones(count, bool), cohort, True)}"] += 1
    return pd.DataFrame(totals).T.fillna(0).astype(int).rename_axis(["people", "variants"])


def real_effect_alleles(paths: list[Path], genotypes: Genotypes) -> None:
    """Each real file as weights, against each continent and against single people."""
    labels = np.array(pd.read_csv(genotypes.sources[0].file.path.with_suffix(".psam"), sep="\t").SuperPop)
    groups = [*(np.flatnonzero(labels == label) for label in set(labels)), *np.arange(0, len(labels), 25)[:, None]]
    for path in paths:
        model = read_weights(path)
        match = match_variants(model.variants, genotypes.variants, MatchRules())
        cohorts = map(genotypes.take_people, groups)
        verdicts = Counter(verdict(model.frequencies, match.variants, match.effect_is_ref, one) for one in cohorts)
        print(f"{path.name}: {(match.matched & (model.frequencies > 0)).sum()} frequencies matched; {dict(verdicts)}")


def run() -> None:
    print("Values of simulated GWAS, by the number of variants", simulated_values().to_string(), sep="\n", flush=True)
    if not (folder := os.environ.get("ADMIXPRS_TEST_DATA")):
        print("Set ADMIXPRS_TEST_DATA to measure on real files too.")
        return
    data = Path(folder)
    gwas = sorted([*data.glob("sumstats/*"), *data.glob("*/*.regenie")])
    print("Values of real GWAS", real_values(gwas).to_string(), sep="\n", flush=True)

    exomes = open_genotypes(GenotypeOptions(pfile=f"{data}/pca-kg3/kg3.b37"))
    real_effect_alleles([*gwas, *sorted(data.glob("pgs-catalog/*"))], exomes)
    continents = pd.read_csv(data / "pca-kg3/kg3.b37.psam", sep="\t").SuperPop
    for neighbours in (False, True):
        print(f"Effect alleles in 1000 Genomes, {'neighbouring' if neighbours else 'scattered'} variants")
        print(effect_alleles(exomes, continents, neighbours).to_string(), flush=True)
    array = open_genotypes(GenotypeOptions(vcf=[f"{data}/hapmap3-phased/hm3.chr22.b37.vcf.gz"]))
    continents = pd.read_csv(data / "hapmap3-phased/samples.tsv", sep="\t", index_col="sample").super_pop
    print("Effect alleles in HapMap 3, neighbouring variants")
    print(effect_alleles(array, continents[array.people.iid], neighbours=True).to_string())


if __name__ == "__main__":
    run()
