"""The columns of a .sscore, from one run or from merged parts."""

from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.people import id_columns, require_rows
from admixprs.errors import InputError, UsageError
from admixprs.formats.tables.people import open_person_table, read_id_list
from admixprs.formats.tables.writer import write_table
from admixprs.inputs.phenotypes import load_labels
from admixprs.options.gps_score import GpsScoreOptions

_DIGITS, _PART_DIGITS, _MIN_CONTROLS = 8, 13, 20  # parts carry more, so that their sum keeps all eight


def control_groups(options: GpsScoreOptions, people: pd.DataFrame) -> tuple[pd.Series, Array]:
    """Each person's group, and the mask of controls."""
    lists = [require_rows(people, read_id_list(path), path, repeats=True) >= 0 for path in options.controls]
    is_control, groups = np.any(lists, axis=0), pd.Series("everyone", people.index)
    if options.group_file:
        groups = load_labels(open_person_table(options.group_file), options.group, people, "--group")
    elif options.group:
        raise UsageError("--group needs --group-file.")
    counts = pd.Series(is_control).groupby(groups).sum()
    if counts.min() < _MIN_CONTROLS:
        raise InputError(
            f"There are {counts.min()} controls for {counts.idxmin()}, and standardising needs {_MIN_CONTROLS}."
        )
    return groups, is_control


def with_standardised(
    sums: dict[str, Array], groups: tuple[pd.Series, Array] | None, apol1: pd.DataFrame
) -> dict[str, Array]:
    """With control groups, each _SUM column is followed by its _GPS."""
    columns = {}
    for name, values in sums.items():
        columns[name] = values
        if groups and name.endswith("_SUM"):
            controls = pd.Series(values).where(groups[1]).groupby(groups[0])
            spread = controls.transform("std")
            z = (values - controls.transform("mean")) / spread.where(spread > 0)
            columns[name.removesuffix("SUM") + "GPS"] = z + apol1.get("APOL1_RISK", 0)
    return columns


def write_scores(
    path: Path, people: pd.DataFrame, columns: dict[str, Array], apol1: pd.DataFrame, is_part: bool
) -> pd.DataFrame:
    table = pd.DataFrame(id_columns(people) | columns | dict(apol1.items()))
    write_table(path, table, digits=_PART_DIGITS if is_part else _DIGITS)
    return table
