"""An evaluation's figures and page. Importing this loads matplotlib, so commands do that only when they draw."""

import pandas as pd

from admixprs.methods.evaluation.table import Sample
from admixprs.options.declare import as_flags
from admixprs.outputs.run import Run
from admixprs.report.evaluation_plots import sample_figures, table_figures
from admixprs.report.page import report_page
from admixprs.report.summary import Summary


def write_report(run: Run, summary: Summary, sample: Sample | None, cohorts: pd.DataFrame | None) -> None:
    figures = [*table_figures(summary, cohorts), *(sample_figures(summary, sample) if sample else ())]
    pictures = {}
    for name, caption, figure in figures:
        path = run.output(f".{name}.png")
        figure.savefig(path, format="png")
        pictures[caption] = path.read_bytes()
    page = report_page(summary, pictures, run.warnings(), as_flags(run.options))
    run.output(".report.html").write_text(page, encoding="utf-8")
