"""The files of --extract and --exclude: variant IDs, or intervals."""

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.core.chromosomes import chromosome_codes, chromosome_names
from admixprs.errors import InputError
from admixprs.formats.tables.reader import SMALL_TABLE_BYTES, open_table
from admixprs.formats.tables.spreadsheets import saved_table, unmarked_words
from admixprs.runtime.journal import journal

UNNAMED = "."  # the ID of a variant that has none


def site_names(variants: pd.DataFrame) -> pd.Series:
    """CHROM:POS:REF:ALT, by which a list can name a variant that has no ID of its own."""
    chrom = chromosome_names(variants.chrom.to_numpy()).set_axis(variants.index)
    return chrom + ":" + variants.pos.astype("str") + ":" + variants.ref + ":" + variants.alt


def in_list(variants: pd.DataFrame, names: list[str]) -> Array:
    """The mask of variants that are listed by their ID, or by their `site_names`."""
    listed = np.array(variants["id"].isin(names))
    sites = pd.Series([name for name in names if ":" in name], dtype="str")
    sites = sites[~sites.isin(variants["id"][listed])] if len(sites) else sites
    if len(sites) and "alt" in variants:
        near = np.array(variants.pos.isin(pd.to_numeric(sites.str.split(":").str[1], errors="coerce")))
        listed[near] |= np.array(site_names(variants[near]).isin(sites.str.removeprefix("chr")))
    return listed


def read_variant_ids(path: str) -> list[str]:
    with saved_table(path, SMALL_TABLE_BYTES).lines() as lines:
        words = unmarked_words(lines.read().replace('"', "").replace(",", " ").split())
    if UNNAMED in words:
        journal.warn(f"{path} lists the ID '{UNNAMED}', which names no variant. Name those as CHROM:POS:REF:ALT.")
        words = [word for word in words if word != UNNAMED]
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
