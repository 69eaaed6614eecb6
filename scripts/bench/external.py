"""The fits that start from external GWAS."""

import re
import sys
from datetime import datetime
from pathlib import Path

from scripts.bench.inputs import both_gwas, cohort, converted, trait
from scripts.bench.timing import OUT, THREADS, Timing, report, rscript, timed, warm


def slaprs() -> None:
    prefix = cohort("million")
    words = f"slaprs-stack --pfile {prefix} --lanc {prefix}.msp.tsv.gz {trait(prefix)} {both_gwas(prefix)}"
    ours = warm(words)
    report("slaprs-stack, 10,000 x 1 million, full grid", ours, target="180 s, 4 GB")
    if peer := rscript("stack.R", "glmnet", OUT):
        timed(f"{sys.executable} {Path(__file__).parent / 'stack_columns.py'} {words} --out {OUT}")
        began, ended = (
            datetime.fromisoformat(line[:19])
            for line in ours.output.splitlines()
            if re.search("Fold 1 of|Finished", line)
        )
        report(
            "its stacking step",
            Timing((ended - began).total_seconds(), ours.gigabytes),
            "cv.glmnet",
            peer,
            "5x",
            enough=5.2,
        )


def tune() -> None:
    prefix = cohort("usual")
    gwas = f"{prefix}.Y1.EUR.gwas.tsv"
    ours = warm(f"gps-tune --pfile {prefix} --keep {prefix}.train.ids {trait(prefix)} --sumstats {gwas}")
    peer = rscript("bigsnpr.R", "bigsnpr", prefix, OUT, THREADS, gwas) if converted(prefix, ".bed") else None
    report("gps-tune, 6,000 x 150,000, 19 candidates", ours, "bigsnpr", peer, "2x", enough=4)
