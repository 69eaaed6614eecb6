"""Does cross-validation tell the truth, and does the overlap test?"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.inputs.genotypes import open_genotypes
from admixprs.inputs.study import load_study
from admixprs.methods.association.linear import LinearTests
from admixprs.methods.validation.sample_overlap import measure_overlaps
from admixprs.options.gaudi_fit import GaudiFitOptions
from scripts.experiments.common import OUT, hapmap_cohort, r2_in_new_people, read, run, training

_TRAITS = 10
_SIZES = {"EUR": 20_000, "AFR": 5000}


def _cohort(causal: int = 100) -> Path:
    settings = f"--people 8000 --ancestries AFR:YRI=0.75 EUR:CEU=0.25 --traits {_TRAITS} --gwas EUR=20000 AFR=5000"
    return hapmap_cohort(f"hapmap{causal}", [20, 21, 22], f"{settings} --causal {causal} --seed 21")


def _cv_r2() -> float:
    return json.loads(Path(f"{OUT}.model.json").read_text())["cv_r2"]


def leakage() -> None:
    prefix = _cohort()
    genotypes, people = f"--pfile {prefix} --lanc {prefix}.msp.tsv.gz", read(f"{prefix}.train.ids")
    noise, heritable = [], []
    for seed in range(_TRAITS):
        people.assign(y=np.random.default_rng(seed).normal(size=len(people))).to_csv(
            f"{OUT}.pheno", sep="\t", index=False
        )
        trait = f"--pheno {OUT}.pheno --out {OUT}"
        run(f"gwas --pfile {prefix}", trait)
        run("lanc-design", genotypes, trait)
        ways = {
            "genotypes": genotypes,
            "design": f"--design {OUT}.design",
            "own GWAS": f"{genotypes} --sumstats {OUT}.y.glm.linear",
        }
        noise.append({way: run("gaudi-fit", inputs, trait) or _cv_r2() for way, inputs in ways.items()})
        own = training(prefix, f"Y{seed + 1}")
        run("lanc-design", genotypes, own, f"--out {OUT}")
        run(f"gaudi-fit --design {OUT}.design", own, f"--out {OUT}")
        heritable.append(
            {"cv_r2": _cv_r2(), "new people": r2_in_new_people(prefix, f"Y{seed + 1}", [f"{OUT}.model"]).item()}
        )
    print("cv_r2 of pure noise\n", pd.DataFrame(noise).agg(["mean", "max"]))
    print("Heritable traits\n", pd.DataFrame(heritable).eval("excess = cv_r2 - `new people`").agg(["mean", "sem"]))


def overlap() -> None:
    """Each external GWAS is meta-analysed with the GWAS of a share of the cohort."""
    rows = []
    for causal in (100, 2000):
        prefix = _cohort(causal)
        for number in range(1, _TRAITS + 1):
            options = GaudiFitOptions(
                pfile=prefix,
                keep=f"{prefix}.train.ids",
                pheno=f"{prefix}.pheno",
                pheno_name=f"Y{number}",
                covar=f"{prefix}.covar",
            )
            study, shares = load_study(options, open_genotypes(options), None, 5), np.array([0.05, 0.2, 1])
            included = np.arange(len(study.folds)) < shares[:, None] * len(study.folds)
            tests = LinearTests(study.basis, np.where(included, study.trait.values, np.nan))
            own = np.hstack(list(study.genotypes.scan(lambda _, calls, tests=tests: tests(calls).statistic, "Testing")))
            for name, size in _SIZES.items():
                gwas = read(f"{prefix}.Y{number}.{name}.gwas.tsv")
                for share, z in zip([0, *shares], [own[0] * 0, *own], strict=True):
                    shared = share * len(study.folds)
                    pooled = ((gwas.BETA / gwas.SE) * size**0.5 + np.nan_to_num(z) * shared**0.5) / (
                        size + shared
                    ) ** 0.5
                    found = measure_overlaps(study, pooled.to_numpy()[None])[0]
                    rows.append(
                        {
                            "causal": causal,
                            "GWAS": name,
                            "share": share,
                            "alarms": found.found,
                            "evidence": found.evidence,
                        }
                    )
    print(pd.DataFrame(rows).pivot_table(["alarms", "evidence"], ["causal", "GWAS"], "share").round(2).to_string())
