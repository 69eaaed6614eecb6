"""The checks of genotype files: variants-only files, lost chromosomes, and the limit on missing calls."""

import itertools
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.lost_chromosomes import lost_autosomes
from admixprs.cohort.reference_calls import probe_ref_calls
from admixprs.commands.gps_score import gps_score
from admixprs.core.chromosomes import AUTOSOMES
from admixprs.formats.genotypes.protocol import GenotypeFile
from admixprs.formats.weights import read_weights
from admixprs.inputs.genotypes import open_genotypes
from admixprs.options.gps_score import GpsScoreOptions
from admixprs.options.shared import GenotypeOptions

RUNS = 2000
# Megabases of chromosomes 1 to 22.
LENGTHS = np.array(
    [249, 243, 198, 191, 181, 171, 159, 146, 141, 136, 135, 134, 115, 107, 103, 90, 81, 78, 59, 63, 48, 51]
)


class InMemory(GenotypeFile):
    """Hard calls, (variants, people)."""

    has_dosages = False

    def __init__(self, calls: np.ndarray) -> None:
        self.calls, self.people = calls, pd.DataFrame(index=range(calls.shape[1]))
        columns = {"status": 0, "allele": 1, "multiallelic": False, "end": 0, "pos": 1, "alt": "G"}
        self.variants = pd.DataFrame({"record": np.arange(len(calls))} | columns)

    def dosages(self, records: np.ndarray, alleles: np.ndarray, people: np.ndarray) -> np.ndarray:
        return self.calls[records]

    def haplotypes(self, records: np.ndarray, alleles: np.ndarray, people: np.ndarray) -> np.ndarray:
        raise NotImplementedError


def _variants_only(genotypes: Genotypes, rng: np.random.Generator) -> None:
    calls = genotypes.dosages(slice(None))
    print("| People | Variants | Good files called variants-only | Variants-only files found |\n|---|---|---|---|")
    for people, variants in itertools.product((1, 3, 10, 100), (12, 264, 5000)):
        alarms = found = 0
        for run in range(RUNS):
            chosen = calls[
                np.ix_(
                    rng.choice(len(calls), variants, replace=False), rng.choice(calls.shape[1], people, replace=False)
                )
            ]
            alarms += probe_ref_calls(InMemory(chosen)).is_variants_only
            if run < RUNS // 10:
                found += probe_ref_calls(InMemory(chosen[(chosen > 0).any(axis=1)])).is_variants_only
        print(f"| {people} | {variants} | {alarms} of {RUNS} | {found} of {RUNS // 10} |", flush=True)


def _lost_chromosomes(rng: np.random.Generator) -> None:
    """The worst case: genotypes that hold nothing but 80% of a score's variants."""
    for variants in (12, 30, 100, 300, 1000):
        alarms = found = 0
        for _ in range(10 * RUNS):
            sizes = np.append(0, rng.multinomial(variants, LENGTHS / LENGTHS.sum()))
            held = rng.binomial(sizes, 0.8)
            alarms += bool(lost_autosomes(sizes, AUTOSOMES - set(np.flatnonzero(held)), held.sum(), False))
            lost = rng.choice(np.flatnonzero(sizes))
            found += bool(lost_autosomes(sizes, {lost}, 500_000, False))
        print(f"{variants} variants: {alarms} of {10 * RUNS} false alarms; found in an array's genotypes {found} times")


def _missing_calls(data: Path, rng: np.random.Generator) -> None:
    """How many people get no result when calls fail at random."""
    for name in ("PGS000001", "PGS000662_hmPOS_GRCh38"):
        variances = read_weights(str(data / f"pgs-catalog/{name}.txt.gz")).variances(slice(None))[:, 0]
        for rate in (0.002, 0.01):
            lost = (rng.random((50_000, len(variances))) < rate) @ variances / variances.sum()
            print(
                f"{name}, {len(variances)} variants, {rate:.1%} missing: NA for {np.mean(lost > 0.25):.3%} in "
                f"gps-score, {np.mean(lost > 0.05):.2%} in ancestry-adjust"
            )


def _real_files(data: Path) -> None:
    """Each is scored on its own variants, with one more that it lacks."""
    inputs = [("vcf", path) for path in data.glob("*/*.vcf.gz")] + [("pfile", path) for path in data.glob("*/*.pgen")]
    with tempfile.TemporaryDirectory() as folder:
        for flag, path in sorted([*inputs, *(("bfile", path) for path in data.glob("*/*.bed"))]):
            variants = open_genotypes(GenotypeOptions(**{flag: path})).counted_alleles()
            variants = variants.drop_duplicates(["chrom", "pos"])
            lacking = variants.iloc[:1].assign(pos=7, id="lacking")
            weights = (
                pd.concat([variants, lacking])
                .assign(weight=1.0, EAF=0.3)
                .rename(columns={"effect": "A1", "other": "A2"})
            )
            weights.to_csv(f"{folder}/w.tsv", sep="\t", index=False)
            table = gps_score(GpsScoreOptions(**{flag: path}, weights=f"{folder}/w.tsv", out=f"{folder}/o"))
            print(f"{path.name}: {table.w_SUM.notna().sum()} of {len(table)} people scored")


def run() -> None:
    rng = np.random.default_rng(1)
    _lost_chromosomes(rng)
    if data := os.environ.get("ADMIXPRS_TEST_DATA"):
        _missing_calls(Path(data), rng)
        _real_files(Path(data))
        _variants_only(open_genotypes(GenotypeOptions(pfile=f"{data}/pca-kg3/kg3.b37")), rng)
