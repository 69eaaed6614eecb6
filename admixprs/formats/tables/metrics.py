"""The .metrics.tsv file, whose p-values are held as log10 p."""

from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.errors import InputError
from admixprs.formats.tables.numbers import parse_log10
from admixprs.formats.tables.reader import open_table
from admixprs.formats.tables.writer import write_table

_LABELS = ("SCORE", "GROUP")
_DEFAULTS: dict[str, str | float] = {"SCORE": "score", "GROUP": "ALL", "NOTE": ".", "P": ""}
_DEFAULTS |= dict.fromkeys(["CI_LOW", "CI_HIGH", "N", "SE"], np.nan)


def write_metrics(path: Path, table: pd.DataFrame) -> None:
    write_table(path, table, digits=9, log10_columns=["P", "P_HET"])


def read_metrics(path: str) -> pd.DataFrame:
    """Only METRIC and ESTIMATE are required, so that figures copied from a paper can be pooled."""
    table = open_table(path, lambda names: {"metric", "estimate"} <= set(names), "a header with METRIC and ESTIMATE")
    text = {name: column for name in ("COHORT", *_LABELS, "METRIC", "P", "NOTE") if (column := table.find(name))}
    numbers = {name: column for name in ("ESTIMATE", "CI_LOW", "CI_HIGH", "N", "SE") if (column := table.find(name))}
    rows = table.read(list(text.values()), list(numbers.values())).set_axis([*text, *numbers], axis=1)
    defaults = _DEFAULTS | {"COHORT": Path(path).name.removesuffix(".metrics.tsv")}
    rows = rows.assign(**{name: value for name, value in defaults.items() if name not in rows})
    logs, unreadable = parse_log10(rows.P, f"{path}, column P")
    if unreadable.any():
        raise InputError(f"{path}: '{rows.P[unreadable].iloc[0]}' is not a p-value. Correct it, or write NA.")
    if (twice := rows.duplicated(["COHORT", *_LABELS, "METRIC"])).any():
        raise InputError(
            f"{path} gives {rows.METRIC[twice].iloc[0]} twice. Put several cohorts' names in a COHORT column."
        )
    return rows.assign(P=logs, METRIC=rows.METRIC.str.upper())[rows.METRIC != ""]
