"""Does cross-validation tell the truth?"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from scripts.experiments.common import OUT, hapmap_cohort, r2_in_new_people, read, run, training

_TRAITS = 10


def _cohort() -> Path:
    settings = f"--people 8000 --ancestries AFR:YRI=0.75 EUR:CEU=0.25 --traits {_TRAITS} --gwas EUR=20000 AFR=5000"
    return hapmap_cohort("hapmap100", [20, 21, 22], f"{settings} --causal 100 --seed 21")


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
