"""The GAUDI paper's simulation with a large European GWAS."""

import itertools

import pandas as pd

from scripts.experiments.coalescent import Layout
from scripts.experiments.common import OUT, coalescent_founders, r2_in_new_people, run, simulated_cohort, training

_REGIONS = Layout("regions", chromosomes=15, pieces=3, piece_bp=100_000, spacing=10_000_000, variants=200, maf=0.005)
_PEOPLE = "--people 3920 --test-share 0.2 --ancestries AFR:YRI=0.5 EUR:CEU=0.5 --gwas EUR=48000 AFR=2000"
_REPEATS, _GAUDI = 2, "--p-thresholds 0.05,5e-3,5e-4,5e-5,5e-6,5e-8"


def gaudi_paper() -> None:
    rows, grid = [], itertools.product((0.2, 0.6), (1, 0.5), (5, 50, 500), ("both", "AFR", "EUR"))
    for seed, (h2, shared, causal, common) in enumerate(grid, 800):
        traits = f"--h2 {h2} --p-shared {shared} --rho 0 --causal {causal}" + f" --causal-in {common}" * (
            common != "both"
        )
        settings = f"{_PEOPLE} {traits} --traits {_REPEATS} --seed {seed}"
        prefix = simulated_cohort(f"gaudi{seed}", coalescent_founders(_REGIONS), settings)
        for trait in (f"Y{number + 1}" for number in range(_REPEATS)):
            eur, afr = (f"--sumstats {name}={prefix}.{trait}.{name}.gwas.tsv" for name in ("EUR", "AFR"))
            calls, clumped = f"--lanc {prefix}.msp.tsv.gz", "gps-tune --candidates ct --clump-r2 0.1 --allow-overlap"
            methods = {
                "GAUDI": f"gaudi-fit {calls} {_GAUDI}",
                "own": f"{clumped} --sumstats own=self",
                "EUR": f"{clumped} {eur}",
                "partial": f"{clumped} {calls} {eur} {afr}",
            }
            for name, command in methods.items():
                run(command, f"--pfile {prefix}", training(prefix, trait), f"--out {OUT}/{name}")
            found = r2_in_new_people(prefix, trait, [OUT / f"{name}.model" for name in methods])
            rows.append({"h2": h2, "shared": shared, "causal": causal, "common": common, **found})
    table = pd.DataFrame(rows)
    table = table.assign(**{f"over {name}": table.GAUDI - table[name] for name in ("own", "EUR", "partial")})
    figures = list(table.columns[4:])
    print(table.groupby("h2")[figures].agg(["mean", "sem"]).round(3).to_string())
    for factor in ("causal", "shared", "common"):
        print(table.groupby(["h2", factor])[figures].mean().round(3).to_string())
