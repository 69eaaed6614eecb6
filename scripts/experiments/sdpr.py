"""joint-fit beside SDPR_admix, whose program SDPR_ADMIX names: accuracy and CPU time, from the cohort alone."""

import os
import resource
import subprocess
import sys

import pandas as pd

from scripts.experiments.cases import SEED
from scripts.experiments.common import OUT, r2_in_new_people, read, simulated_cohort, training

_RHO, _SWEEPS = 0.8, 500  # it is told the true correlation; its default is 1,000 sweeps


def _cpu_seconds(command: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, shell=True, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def sdpr() -> None:
    if not (program := os.environ.get("SDPR_ADMIX")):
        print("SDPR_ADMIX is not set.")
        return
    settings = f"--people 8000 --variants 12000 --chromosomes 1 --genome-mb 240 --rho {_RHO} --gwas 0 --formats vcf"
    prefix = simulated_cohort(f"sdpr{SEED}", {}, f"{settings} --seed {SEED}")

    # It pairs people by row, and wants each row of calls to run from a variant to the next row's.
    people, covariates = read(f"{prefix}.pheno"), read(f"{prefix}.covar").drop(columns="IID")
    y = people.Y1.where(people.IID.isin(read(f"{prefix}.train.ids").IID))
    pd.concat([people.IID, people.IID, y], axis=1).to_csv(f"{OUT}.y", sep=" ", header=False, index=False, na_rep="NA")
    covariates.assign(intercept=1).to_csv(f"{OUT}.covar", sep=" ", header=False, index=False)
    calls, positions = pd.read_csv(f"{prefix}.msp.tsv.gz", sep="\t", skiprows=1), read(f"{prefix}.pvar").POS
    calls["epos"] = [*calls.spos[1:], positions.iloc[-1]]
    with open(f"{OUT}.msp", "w") as file:
        file.write("#Subpopulation order/codes: AFR=0\tEUR=1\n" + calls.to_csv(sep="\t", index=False))

    ours = f"{sys.executable} -m admixprs joint-fit --vcf {prefix}.vcf.gz --lanc {prefix}.msp.tsv.gz"
    ours += f" {training(prefix, 'Y1')} --threads 1 --out {OUT}/joint"
    theirs = f"{program} -vcf {prefix}.vcf.gz -msp {OUT}.msp -pheno {OUT}.y -covar {OUT}.covar -rho {_RHO}"
    theirs += f" -iter {_SWEEPS} -burn {_SWEEPS // 2} -out {OUT}.effects"
    _cpu_seconds(f"{ours} --effort 0.2")  # which compiles
    print(f"CPU seconds: joint {_cpu_seconds(ours):.1f}", flush=True)
    print(f"CPU seconds: SDPR_admix {_cpu_seconds(theirs):.1f}")

    names = ["CHROM", "POS", "ID", "REF", "ALT", "effect_weight_AFR", "effect_weight_EUR"]
    pd.read_csv(f"{OUT}.effects", sep=r"\s+", names=names).to_csv(OUT / "sdpr.txt", sep="\t", index=False)
    print(r2_in_new_people(prefix, "Y1", [OUT / "joint.model", OUT / "sdpr.txt"]))
