"""How an output passes on the people who trained the models behind it, so that they are never judged as new."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.cohort.people import id_columns, is_listed
from admixprs.formats.table_writer import write_table
from admixprs.runtime.run import Run


def name_lists(run: Run, suffix: str, lists: Sequence[Path]) -> None:
    """For an output that will meet other people. Of each list's two spellings, one survives most moves."""
    names = [name for path in lists for name in (os.path.relpath(path, run.folder.resolve()), str(path))]
    run.describe(suffix, training_people_files=names)


def copy_trainers(run: Run, suffix: str, people: pd.DataFrame, lists: Sequence[Path]) -> None:
    """For a table of `people`. Its own list stays true if the model is moved or fitted again."""
    trained = np.any([np.zeros(len(people), bool), *(is_listed(people, path) for path in lists)], axis=0)
    names = []
    if trained.any():
        write_table(run.output(own := f"{suffix}.trainers.tsv"), id_columns(people[trained]))
        names = [run.path(own).name]
    run.describe(suffix, training_people_files=names)
