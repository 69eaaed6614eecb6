"""The check for a few phenotype values that hold most of the variance."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.outliers import outliers
from scripts.experiments.mosaics import print_counts

GEMMA = Path("/usr/share/doc/gemma/example")  # of Debian's gemma-doc
_RUNS = {10: 1000, 27: 2000, 100: 2000, 1000: 2000, 10_000: 200, 50_000: 50}  # by the number of people
_TRAITS = {
    "normal (blood pressure)": lambda rng, size: rng.normal(130, 20, size).round(),
    "log-normal 0.2 (BMI)": lambda rng, size: 27 * rng.lognormal(0, 0.2, size),
    "log-normal 0.5 (triglycerides)": lambda rng, size: 1.5 * rng.lognormal(0, 0.5, size),
    "log-normal 1 (CRP)": lambda rng, size: 1.4 * rng.lognormal(0, 1, size),
    "log-normal 1.5 (albuminuria)": lambda rng, size: rng.lognormal(0, 1.5, size),
    "exponential": lambda rng, size: rng.exponential(1, size),
    "t with 5 df": lambda rng, size: rng.standard_t(5, size),
    "counts": lambda rng, size: rng.negative_binomial(0.5, 0.3, size) * 1.0,
    "70% zeros": lambda rng, size: rng.lognormal(0, 1, size) * (rng.random(size) < 0.3),
}


def _simulated(rng: np.random.Generator) -> None:
    good, bad = [], {999: [], 1000: []}
    for name, draw in _TRAITS.items():
        for people, runs in _RUNS.items():
            for run in range(runs):
                values = draw(rng, people)
                good.append({"trait": name, "people": people, "refused": len(outliers(values)) > 0})
                for wrong in (999, 1000) if run < 100 else ():
                    spoiled = np.append(values[1:], wrong)
                    if spoiled.var() > 2 * values[1:].var():
                        bad[wrong].append({"trait": name, "people": people, "refused": len(outliers(spoiled)) > 0})
    print_counts("Outliers, good traits", good, "trait", "people")
    for wrong, rows in bad.items():
        print_counts(f"Outliers, one value of {wrong} that holds most of the variance", rows, "trait", "people")


def _real_traits() -> dict[str, list[Array]]:
    data = Path(os.environ["ADMIXPRS_TEST_DATA"])
    tables = {
        "mice": pd.read_csv(GEMMA / "mouse_hs1940.pheno.txt.gz", sep=r"\s+", header=None),
        "BXD": pd.read_csv(GEMMA / "BXD_pheno.txt", sep=r"\s+", header=None),
        "HLC": pd.read_csv(GEMMA / "HLC.fam.gz", sep=r"\s+", header=None).iloc[:, 5:],
        "REGENIE": pd.read_csv(data / "regenie-example/phenotype.txt", sep=r"\s+").iloc[:, 2:],
        "GAUDI": pd.read_csv(data / "gaudi-example/test.pheno", sep=r"\s+").iloc[:, 2:],
    }
    return {
        name: [column.dropna().to_numpy(float) for _, column in table.items() if column.nunique() > 3]
        for name, table in tables.items()
    }


def _real(rng: np.random.Generator) -> None:
    rows = []
    for name, traits in _real_traits().items():
        for values in traits:
            rows.append({"traits": name, "people": "all", "refused": len(outliers(values)) > 0})
            for people in (size for size in (10, 27, 100, 400) * 200 if size < len(values)):
                subset = rng.choice(values, people, replace=False)
                rows.append({"traits": name, "people": people, "refused": len(outliers(subset)) > 0})
    print_counts("Outliers, public traits and subsets of their people", rows, "traits", "people")


def run() -> None:
    for experiment in (_simulated, _real):
        experiment(np.random.default_rng(1))
