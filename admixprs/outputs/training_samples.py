"""How an output passes on the training samples of the models behind it."""

import os
from pathlib import Path

import pandas as pd

from admixprs.cohort.people import id_columns
from admixprs.formats.tables.writer import write_table
from admixprs.inputs.training_samples import MEMBERSHIP_KEY, SIDECAR_KEY, TrainingSamples
from admixprs.outputs.run import Run


def _both_spellings(run: Run, paths: list[Path]) -> list[str]:
    """Record both the relative and the absolute path, so that one survives a move."""
    return [name for path in paths for name in (os.path.relpath(path, run.folder.resolve()), str(path))]


def refer_to_training_samples(run: Run, suffix: str, samples: TrainingSamples) -> None:
    """For a model or an adjustment."""
    run.describe(suffix, **{SIDECAR_KEY: _both_spellings(run, samples.lists)})
    run.describe(suffix, **{MEMBERSHIP_KEY: _both_spellings(run, samples.memberships)})


def copy_training_samples(run: Run, suffix: str, people: pd.DataFrame, samples: TrainingSamples) -> None:
    """For a table of `people`. Its own list stays true if the model is moved or fitted again."""
    names = []
    if (trained := samples.among(people)).any():
        list_suffix = f"{suffix}.trainers.tsv"
        write_table(run.output(list_suffix), id_columns(people[trained]))
        names = [run.path(list_suffix).name]
    run.describe(suffix, **{SIDECAR_KEY: names, MEMBERSHIP_KEY: _both_spellings(run, samples.memberships)})
