"""What every fit writes."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from admixprs.cohort.people import id_columns
from admixprs.cohort.study import Study
from admixprs.commands.trainers import name_lists
from admixprs.formats.model import write_model, write_scoring_file
from admixprs.formats.table_writer import write_table
from admixprs.methods.cross_validation import Fit
from admixprs.runtime.journal import log
from admixprs.runtime.run import Run


def _as_text(value: Any) -> str:
    return ("NA" if math.isnan(value) else f"{value:.6g}") if isinstance(value, float) else str(value)


def write_fit(run: Run, study: Study, method: str, fit: Fit, plot: bool, earlier_trainers: Sequence[Path] = ()) -> Fit:
    """The people go in a file of their own, so that the model can be published."""
    model, facts = fit.model, fit.facts
    about = {"method": method, "trait_reported": study.trait.name, "training_people": len(study.folds)}
    about["trait_type"] = "binary" if study.trait.binary else "continuous"
    model.facts = {key: _as_text(value) for key, value in (about | facts).items()}
    write_model(run.output(".model"), model)
    trainers = [run.path(".folds.tsv").resolve(), *earlier_trainers]
    if not model.ancestry:
        write_scoring_file(run.output(".pgs.txt"), model)
        name_lists(run, ".pgs.txt", trainers)
    for suffix, table in {".cv.tsv": fit.grid, **fit.tables}.items():
        write_table(run.output(suffix), table)
    write_table(run.output(".folds.tsv"), id_columns(study.genotypes.people) | {"FOLD": study.folds + 1})
    if plot:
        from admixprs.report.fit_plots import draw_effects, draw_tuning

        for suffix, figure in ((".cv.png", draw_tuning(fit.grid)), (".effects.png", draw_effects(model))):
            if figure:
                figure.savefig(run.output(suffix), format="png")
    run.describe(".model", **about, **facts, variants=len(model.variants))
    name_lists(run, ".model", trainers)
    log.info(f"Model: {len(model.variants):,} variants; " + ", ".join(f"{key} {model.facts[key]}" for key in facts))
    return fit
