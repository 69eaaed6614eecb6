"""What every fit writes."""

import math
from typing import Any

import pandas as pd

from admixprs.cohort.people import id_columns
from admixprs.cohort.study import Study
from admixprs.formats.model import Model, write_model
from admixprs.formats.table_writer import write_table
from admixprs.runtime.journal import log
from admixprs.runtime.run import Run


def _as_text(value: Any) -> str:
    return ("NA" if math.isnan(value) else f"{value:.6g}") if isinstance(value, float) else str(value)


def write_fit(run: Run, study: Study, model: Model, method: str, grid: pd.DataFrame, facts: dict[str, Any]) -> None:
    """The people go in a file of their own, so that the model and its sidecar can be published."""
    about = {"method": method, "trait_reported": study.trait.name, "training_people": len(study.folds)}
    about["trait_type"] = "binary" if study.trait.binary else "continuous"
    model.facts = {key: _as_text(value) for key, value in (about | facts).items()}
    write_model(run.output(".model"), model)
    write_table(run.output(".cv.tsv"), grid)
    write_table(run.output(".folds.tsv"), id_columns(study.genotypes.people) | {"FOLD": study.folds + 1})
    people = run.path(".folds.tsv").name
    run.describe(".model", **about, **facts, variants=len(model.variants), training_people_file=people)
    log.info(f"Model: {len(model.variants):,} variants; " + ", ".join(f"{key} {model.facts[key]}" for key in facts))
