"""The files of --extract and --exclude: variant IDs, or intervals."""

import numpy as np

from admixprs.arrays import Array
from admixprs.core.chromosomes import chromosome_codes
from admixprs.errors import InputError
from admixprs.formats.streams import TextFile
from admixprs.formats.tables.reader import open_table


def read_variant_ids(path: str) -> list[str]:
    with TextFile(path).lines() as lines:
        words = lines.read().replace('"', "").replace(",", " ").split()
    # A semicolon may part two IDs, or stand within one, as in VCF's rs1;rs2.
    return words + [name for word in words if ";" in word for name in word.split(";") if name]


def read_intervals(path: str, first_is_zero: bool) -> Array:
    """Rows of chromosome, first and last position, counted from 1."""
    expected = "lines with a chromosome, a start and an end"
    table = open_table(path, lambda names: False, expected, lambda row: len(row) > 2 and row[2][:1].isdigit())
    rows = table.read(table.columns[:1], table.columns[1:3])
    ends = rows.iloc[:, 1:].to_numpy()
    if not ((ends >= 0) & (ends < 1 << 32) & (ends == ends.round())).all():
        raise InputError(f"{path} has a start or an end that is missing, or is not a whole number of base pairs.")
    return np.column_stack([chromosome_codes(rows.iloc[:, 0]), ends + np.array([first_is_zero, 0])]).astype(np.int64)
