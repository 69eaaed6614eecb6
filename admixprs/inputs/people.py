"""The people that --keep and --remove leave."""

from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.people import require_rows, rows_of
from admixprs.errors import InputError
from admixprs.formats.tables.people import read_id_list
from admixprs.options.shared import PeopleOptions
from admixprs.runtime.journal import journal


def chosen_people(people: pd.DataFrame, options: PeopleOptions) -> Array:
    """The rows that --keep and --remove leave."""
    kept, removed = np.full(len(people), not options.keep), np.zeros(len(people), bool)
    for path in options.keep:
        kept |= require_rows(people, read_id_list(path), path, repeats=True) >= 0
    for path in options.remove:
        if Path(path).is_file() and Path(path).stat().st_size == 0:  # a QC step that found nobody
            continue
        listed = rows_of(people, read_id_list(path), path, repeats=True) >= 0
        if not listed.any():
            journal.warn(f"--remove {path} lists none of the people.")
        removed |= listed
    rows = np.flatnonzero(kept & ~removed)
    journal.count(  # only with --keep
        "People", "people", len(rows), {"not in --keep": (~kept).sum(), "in --remove": (kept & removed).sum()}
    )
    if not len(rows):  # only with --keep
        raise InputError("--keep and --remove leave nobody.")
    return rows
