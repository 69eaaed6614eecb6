"""Scoring, adjusting and evaluating."""

import multiprocessing
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.formats.table_writer import write_table
from scripts.bench.inputs import SIZES, cohort, formats
from scripts.bench.timing import FOLDER, OUT, admixprs, plink, report, rscript, warm


def _apart(work: Callable[..., None], *arguments: object) -> None:
    """In a process of its own, since a command's peak memory starts from that of its parent."""
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    process.start()
    process.join()


def _write_weights(prefix: Path, count: int, path: Path) -> None:
    sites, rng = pd.read_csv(f"{prefix}.pvar", sep="\t"), np.random.default_rng(0)
    columns = {"ID": sites.ID, "A1": sites.ALT, "A2": sites.REF, "CHR": sites["#CHROM"], "POS": sites.POS}
    write_table(path, columns | {f"s{number}": rng.normal(0, 0.01, len(sites)) for number in range(count)}, digits=4)


def _weights(prefix: Path, count: int) -> Path:
    """Random weights on every variant."""
    if not (path := Path(f"{prefix}.weights{count}.txt")).exists():
        _apart(_write_weights, prefix, count, path)
    return path


def _plink_score(path: Path, count: int) -> str:
    return f"--score {path} 1 2 header-read cols=scoresums --score-col-nums 6{f'-{5 + count}' * (count > 1)}"


def score() -> None:
    for name, size in SIZES.items():
        for count in (1, 100):
            prefix = cohort(name)
            path = _weights(prefix, count)
            ours, peer = (
                warm(f"gps-score --pfile {prefix} --weights {path}"),
                plink(f"--pfile {prefix} {_plink_score(path, count)}"),
            )
            report(f"gps-score, {count} score{'s' * (count > 1)}, {size}", ours, "plink2", peer, "2x", enough=4)


def score_formats() -> None:
    for form, (prefix, genotypes) in formats().items():
        path = _weights(prefix, 1)
        ours = warm(f"gps-score {genotypes} --weights {path}")
        report(
            f"gps-score, 8,000 x 150,000, {form}",
            ours,
            "plink2",
            plink(f"{genotypes} {_plink_score(path, 1)}"),
            enough=5,
        )


def adjust() -> None:
    prefix = cohort("wide")
    path, panel = _weights(prefix, 1), f"--pfile {prefix}.ref"
    words = f"ancestry-adjust --pfile {prefix} --ref-pfile {prefix}.ref --weights {path}"
    warm(words)
    project = f"--read-freq {OUT}.acount --score {OUT}.eigenvec.allele 2 5"
    project += " header-read no-mean-imputation variance-standardize"
    steps = [
        f"{panel} --maf 0.05 --indep-pairwise 500kb 0.2 --thin-count 30000",
        f"{panel} --extract {OUT}.prune.in --freq counts --pca 5 allele-wts",
        *(f"{side} --extract {OUT}.prune.in {project} --score-col-nums 6-10" for side in (panel, f"--pfile {prefix}")),
        *(f"{side} {_plink_score(path, 1)}" for side in (panel, f"--pfile {prefix}")),
    ]
    peer = " && ".join(filter(None, map(plink, steps))) or None
    report(
        "ancestry-adjust, 100,000 x 100,000, panel of 2,500", admixprs(words), "plink2, six steps", peer, "2x", enough=5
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
    _apart(_write_people, path := FOLDER / "evaluate.tsv")
    for trait, kind in (("Y", "continuous"), ("D", "binary")):
        ours = admixprs(f"evaluate --scores {path} --pheno {path} --pheno-name {trait} --covar-name C1-C10 --group POP")
        peer = rscript("evaluate.R", "pROC", path, trait)
        report(f"evaluate, 500,000 people, 10 scores, 5 groups, {kind}", ours, "R", peer, "60 s, 2x", enough=2.5)
