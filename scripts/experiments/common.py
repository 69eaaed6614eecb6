"""Cohorts simulated from real haplotypes, and accuracy in their test people."""

import os
import shlex
import sys
from pathlib import Path

import pandas as pd

from admixprs.cli.main import dispatch

FOLDER = Path(os.environ.get("ADMIXPRS_EXPERIMENT_DIR", "experiment_output")).absolute()
OUT = FOLDER / f"out{os.getpid()}"


def run(*parts: object) -> None:
    dispatch(shlex.split(" ".join(map(str, parts))), standalone_mode=False)


def read(path: Path | str) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t").rename(columns=lambda name: name.lstrip("#"))


def hapmap_cohort(name: str, chromosomes: list[int], settings: str) -> Path:
    """YRI founds AFR and CEU founds EUR. The folder of public data is that of the tests."""
    if not (data := os.environ.get("ADMIXPRS_TEST_DATA")):
        sys.exit("Set ADMIXPRS_TEST_DATA to the folder that holds hapmap3-phased/ and maps/.")
    prefix, founders = FOLDER / name, Path(data).absolute() / "hapmap3-phased"
    if not Path(f"{prefix}.pheno").exists():
        for chrom in chromosomes:
            link = Path(f"{prefix}.founders{chrom}.vcf.gz")
            link.unlink(missing_ok=True)
            link.symlink_to(next(founders.glob(f"hm3.chr{chrom}.*")))
        run(
            f"simulate --ref-vcf {prefix}.founders{{chr}}.vcf.gz --ref-labels {founders}/samples.tsv",
            f"--map {data}/maps/chr{{chr}}.b37.gmap.gz --formats pgen --panel 0 --out {prefix} {settings}",
        )
        fractions = read(f"{prefix}.truth.tsv")[["IID", "EUR"]]
        read(f"{prefix}.covar").merge(fractions).to_csv(f"{prefix}.covar", sep="\t", index=False)
    return prefix


def training(prefix: Path, trait: str) -> str:
    return f"--keep {prefix}.train.ids --pheno {prefix}.pheno --pheno-name {trait} --covar {prefix}.covar"


def r2_in_new_people(prefix: Path, trait: str, models: list[Path]) -> pd.Series:
    """By model, with age, sex and global ancestry removed from score and trait."""
    run(
        f"gps-score --pfile {prefix} --lanc {prefix}.msp.tsv.gz --keep {prefix}.test.ids --out {OUT} --weights", *models
    )
    run(
        f"evaluate --scores {OUT}.sscore --pheno {prefix}.pheno --pheno-name {trait} --covar {prefix}.covar "
        f"--no-report --out {OUT}"
    )
    return read(f"{OUT}.metrics.tsv").query("METRIC == 'PARTIAL_R2'").set_index("SCORE").ESTIMATE
