"""Scoring, adjusting and evaluating."""

from pathlib import Path

import numpy as np

from admixprs.formats.tables.writer import write_table
from scripts.bench.inputs import SIZES, apart, cohort, plink_score, weights
from scripts.bench.timing import FOLDER, OUT, admixprs, plink, report, rscript, warm


def score() -> None:
    for name, size in SIZES.items():
        for count in (1, 100):
            prefix = cohort(name)
            path = weights(prefix, count)
            ours, peer = (
                warm(f"gps-score --pfile {prefix} --weights {path}"),
                plink(f"--pfile {prefix} {plink_score(path, count)}"),
            )
            report(f"gps-score, {count} score{'s' * (count > 1)}, {size}", ours, "plink2", peer, "2x", enough=4)


def adjust() -> None:
    prefix = cohort("wide")
    path, panel = weights(prefix, 1), f"--pfile {prefix}.ref"
    words = f"ancestry-adjust --pfile {prefix} --ref-pfile {prefix}.ref --weights {path}"
    warm(words)
    project = f"--read-freq {OUT}.acount --score {OUT}.eigenvec.allele 2 5"
    project += " header-read no-mean-imputation variance-standardize"
    steps = [
        f"{panel} --maf 0.05 --indep-pairwise 500kb 0.2 --thin-count 30000",
        f"{panel} --extract {OUT}.prune.in --freq counts --pca 5 allele-wts",
        *(f"{side} --extract {OUT}.prune.in {project} --score-col-nums 6-10" for side in (panel, f"--pfile {prefix}")),
        *(f"{side} {plink_score(path, 1)}" for side in (panel, f"--pfile {prefix}")),
    ]
    peer = " && ".join(filter(None, map(plink, steps))) or None
    report(
        "ancestry-adjust, 80,000 x 150,000, panel of 2,500", admixprs(words), "plink2, six steps", peer, "2x", enough=5
    )


def _write_people(path: Path) -> None:
    people, rng = 500_000, np.random.default_rng(0)
    genetic = rng.normal(size=people)
    columns = {
        "IID": np.arange(people),
        "POP": rng.choice(list("abcde"), people),
        "Y": genetic + 2 * rng.normal(size=people),
    }
    columns |= {"D": (columns["Y"] > 2.5) * 1} | {f"C{number}": rng.normal(size=people) for number in range(1, 11)}
    write_table(
        path, columns | {f"s{number}_SUM": genetic + number * rng.normal(size=people) for number in range(1, 11)}
    )


def evaluate() -> None:
    apart(_write_people, path := FOLDER / "evaluate.tsv")
    for trait, kind in (("Y", "continuous"), ("D", "binary")):
        ours = admixprs(f"evaluate --scores {path} --pheno {path} --pheno-name {trait} --covar-name C1-C10 --group POP")
        peer = rscript("evaluate.R", "pROC", path, trait)
        report(f"evaluate, 500,000 people, 10 scores, 5 groups, {kind}", ours, "R", peer, "60 s, 2x", enough=2.5)
