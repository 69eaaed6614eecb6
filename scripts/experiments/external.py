"""slaPRS beside its paper's base experiment, and gps-tune beside bigsnpr."""

from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.numerics.projection import residuals
from scripts.bench.timing import plink, rscript, timed
from scripts.experiments.common import OUT, hapmap_cohort, r2_in_new_people, read, run, training

_REPEATS = 20


def slaprs_paper() -> None:
    for rho in (1, 0.2):
        settings = "--people 10000 --test-share 0.3 --ancestries AFR:YRI=0.5 EUR:CEU=0.5 --generations 12 --h2 0.1"
        prefix, rows = hapmap_cohort(f"slaprs{rho}", [20], f"{settings} --rho {rho} --traits {_REPEATS} --seed 22"), []
        for trait in (f"Y{number + 1}" for number in range(_REPEATS)):
            eur, afr = (f"--sumstats {name}={prefix}.{trait}.{name}.gwas.tsv" for name in ("EUR", "AFR"))
            clumped = "gps-tune --candidates ct --clump-r2 0.1"
            methods = {
                "model3": f"slaprs-stack --lanc {prefix}.msp.tsv.gz {eur} {afr}",
                "model2": f"slaprs-stack --model 2 {eur} {afr}",
            }
            methods |= (
                {"mix": f"{clumped} {eur} {afr}", "EUR": f"{clumped} {eur}", "AFR": f"{clumped} {afr}"}
                if rho == 1
                else {}
            )
            for name, command in methods.items():
                run(command, f"--pfile {prefix}", training(prefix, trait), f"--out {OUT}/{name}")
            rows.append(r2_in_new_people(prefix, trait, [OUT / f"{name}.model" for name in methods]))
        table = 100 * pd.DataFrame(rows).eval("gain = model3 - model2")
        print(f"R2 in percent at correlation {rho}\n", table.agg(["median", "mean", "sem"]).round(2), flush=True)


def bigsnpr() -> None:
    """On a cohort whose LD is the GWAS's, and on an admixed one."""
    for european in (0.001, 0.25):
        print(f"EUR share {european}")
        _beside_bigsnpr(european)


def _beside_bigsnpr(european: float) -> None:
    """Each side's best candidate is chosen in the training people, and both see the same GWAS and LD."""
    traits = [f"Y{number + 1}" for number in range(5)]
    settings = f"--people 4000 --test-share 0.5 --ancestries AFR:YRI={1 - european} EUR:CEU={european}"
    prefix = hapmap_cohort(
        f"ldpred{european}", [22], f"{settings} --traits {len(traits)} --h2 0.1 --gwas EUR=20000 AFR=10000 --seed 23"
    )
    cases = [(trait, f"{prefix}.{trait}.AFR.gwas.tsv") for trait in traits]
    peer, converter = (
        rscript("bigsnpr.R", "bigsnpr", prefix, OUT, 2, *dict(cases).values()),
        plink(f"--pfile {prefix} --make-bed", out=prefix),
    )
    if not (peer and converter):
        print("bigsnpr or plink2 is not installed.")
        return
    timed(f"{converter} && {peer}")
    covariates, pheno = read(f"{prefix}.covar").set_index("IID"), read(f"{prefix}.pheno").set_index("IID")
    is_training, rows = pheno.index.isin(read(f"{prefix}.train.ids").IID), []

    def correlations(scores: np.ndarray, trait: str, people: np.ndarray) -> np.ndarray:
        basis = np.linalg.qr(covariates[people].assign(intercept=1))[0]
        left = residuals(np.column_stack([pheno[trait], scores])[people], basis)
        return left[:, 0] @ left[:, 1:] / np.linalg.norm(left[:, 0]) / np.linalg.norm(left[:, 1:], axis=0).clip(1e-300)

    for number, (trait, gwas) in enumerate(cases, 1):
        theirs = np.loadtxt(f"{OUT}.scores{number}")[:, 12:]
        best = correlations(theirs, trait, is_training).argmax()
        run(f"gps-tune --pfile {prefix} --sumstats {gwas} --candidates ldpred --out {OUT}", training(prefix, trait))
        run(
            f"clump --pfile {prefix} --keep {prefix}.train.ids --sumstats {gwas} --clump-p1 1 --clump-r2 0.2 "
            f"--maf 0.001 --out {OUT}"
        )
        ours, index = (set(Path(f"{OUT}.{name}").read_text().split()) for name in ("index.ids", f"index{number}"))
        accuracy = r2_in_new_people(prefix, trait, [f"{OUT}.model"]).item()
        rows.append(
            (accuracy, correlations(theirs, trait, ~is_training)[best] ** 2, len(ours & index) / len(ours | index))
        )
    table = pd.DataFrame(rows, columns=["LDpred R2", "LDpred2 R2", "index variants shared"])
    print(table.round(4), table.mean().round(4), sep="\n")
