"""admixprs evaluate"""

import re

import pandas as pd

from admixprs.commands.evaluation_inputs import load_sample
from admixprs.commands.launch import launch
from admixprs.errors import InputError, UsageError
from admixprs.formats.metrics import read_metrics, write_metrics
from admixprs.methods.evaluation.pooling import pool_cohorts
from admixprs.methods.evaluation.table import Settings, measure
from admixprs.options.evaluate import EvaluateOptions
from admixprs.report.summary import Summary
from admixprs.runtime.journal import journal, log


def evaluate(options: EvaluateOptions) -> pd.DataFrame:
    """The table returned holds log10 p in its P columns."""
    with launch("evaluate", options) as run:
        if bool(options.scores) == bool(options.meta):
            raise UsageError("Give either --scores and --pheno, or --meta.")
        settings = Settings(
            sorted(set(options.top), reverse=True), _prevalences(options.prevalence), options.bootstrap, options.seed
        )
        sample, cohorts = (None, _read_cohorts(options.meta)) if options.meta else (load_sample(options), None)
        groups = list(sample.subsets()) if sample else list(pd.DataFrame(cohorts).GROUP)
        if unknown := settings.prevalences.keys() - {"", *groups, *(group.partition("=")[2] for group in groups)}:
            raise UsageError(f"--prevalence names {', '.join(unknown)}, which is no group.")
        path = run.output(".metrics.tsv")
        table = measure(sample, settings) if sample else pool_cohorts(cohorts, settings)
        write_metrics(path, table)
        summary = Summary(table, sample.trait.name if sample else None)
        run.describe(".metrics.tsv", answer=summary.answer(), people=len(sample.basis) if sample else None)
        if not options.no_report:
            from admixprs.report.page import write_report

            write_report(run, summary, sample, cohorts)
        for line in [*summary.as_text().splitlines(), *summary.answer()]:
            log.info(line)
        return table


def _prevalences(words: list[str]) -> dict[str, float]:
    found = [re.fullmatch(r"(?:(.+)=)?(0?\.\d*[1-9]\d*)", word) for word in words]
    if not all(found):
        raise UsageError(f"--prevalence takes a share such as 0.1, or GROUP=0.1, not '{words[found.index(None)]}'.")
    return {match[1] or "": float(match[2]) for match in found if match}


def _read_cohorts(paths: list[str]) -> pd.DataFrame:
    tables = [read_metrics(path) for path in paths]
    for place, (path, table) in enumerate(zip(paths, tables, strict=True)):
        if any(table.drop(columns="COHORT").equals(other.drop(columns="COHORT")) for other in tables[:place]):
            raise InputError(f"{path} repeats another file of --meta. Give each cohort once.")
        if any(table.COHORT.isin(other.COHORT).any() for other in tables[:place]):
            table["COHORT"] = f"{path}:" + table.COHORT
    cohorts = pd.concat(tables, ignore_index=True)
    counts = cohorts.groupby("SCORE").COHORT.nunique()
    if counts.max() < 2:
        raise InputError("No score is in two cohorts. Scores are pooled by name, so give the weights files one name.")
    if counts.min() < cohorts.COHORT.nunique():
        journal.warn(f"Some scores, such as {counts.idxmin()}, are not in every cohort.")
    return cohorts
