"""Time and memory at the usual size, and at ten times it in variants and in people."""

import sys

from scripts.bench.inputs import cohort, own_gwas, trait, weights
from scripts.bench.timing import FOLDER, OUT, admixprs, report, timed, warm


def scaling() -> None:
    usual, long, wide = map(cohort, ("usual", "long", "wide"))
    print("\n| Seconds (MiB used) | 8,000 x 150,000 | 8,000 x 1.5 million | 80,000 x 150,000 |")
    for work, flags in {
        "gwas": lambda prefix: trait(prefix),
        "clump": lambda prefix: f"--sumstats {own_gwas(prefix)} --clump-p1 1",
        "gps-score": lambda prefix: f"--weights {weights(prefix)}",
        "gps-score --lanc": lambda prefix: f"{prefix}.msp.tsv.gz --weights {weights(prefix, by_ancestry=True)}",
        "lanc-design --lanc": lambda prefix: f"{prefix}.msp.tsv.gz",
    }.items():
        runs = [
            (warm if prefix is usual else admixprs)(f"{work} {flags(prefix)} --pfile {prefix}")
            for prefix in (usual, long, wide)
        ]
        print(f"| `{work}` |", " | ".join(f"{run.seconds:.1f} ({run.memory_cells()})" for run in runs), "|", flush=True)


def biobank() -> None:
    prefix = cohort("biobank")
    words = f"gps-score --pfile {prefix} --lanc {prefix}.msp.tsv.gz --weights {weights(prefix, by_ancestry=True)}"
    report("gps-score --lanc, 200,000 x 10,000", admixprs(words))


def start_up() -> None:
    prefix, labs = "example_data/cohort", FOLDER / "labs.txt"
    labs.write_text("IID date creatinine age sex\na 2020-01-01 2.5 60 F\n")
    gwas = f"gwas --pfile {prefix} --pheno {prefix}.pheno --pheno-name Y1 --chr"
    for chrom in range(1, 5):
        admixprs(f"{gwas} {chrom}", FOLDER / f"part{chrom}")
    for words in (
        f"{gwas} 1",
        f"gps-score --pfile {prefix} --weights {prefix}.Y1.EUR.gwas.tsv",
        f"evaluate --scores {OUT}.sscore --pheno {prefix}.pheno --pheno-name Y1 --no-report",
        f"evaluate --scores {OUT}.sscore --pheno {prefix}.pheno --pheno-name Y1",
        f"merge --parts {FOLDER}/part{{chr}}",
        f"ckd-pheno --labs {labs}",
        "simulate --people 200 --variants 500 --chromosomes 1 --genome-mb 10 --causal 5",
    ):
        report(
            words.replace(prefix, "c")[:90],
            min((admixprs(words) for _ in range(3)), key=lambda one: one.seconds),
            target="1.5 s",
        )
    fastest = min((timed(f"{sys.executable} -m admixprs gaudi-fit --help") for _ in range(5)), key=lambda t: t.seconds)
    report("--help", fastest, target="0.3 s")
