"""Clumps in the columns of PLINK 2's .clumps file."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from admixprs.arrays import Array
from admixprs.core.chromosomes import chromosome_codes, chromosome_names
from admixprs.formats.tables.numbers import parse_log10
from admixprs.formats.tables.variant_lists import UNNAMED, site_names
from admixprs.formats.tables.writer import write_table
from admixprs.numerics.p_values import least_logp
from admixprs.outputs.run import Run
from admixprs.runtime.journal import journal

_BINS = {"NONSIG": 1, "S0.05": 0.05, "S0.01": 0.01, "S0.001": 0.001, "S0.0001": 0.0001}


def write_clumps(run: Run, table: pd.DataFrame) -> None:
    """In order of P as it is printed, then of position, which merged parts can reproduce."""
    keys = table.POS.astype(int), chromosome_codes(table["#CHROM"]), parse_log10(table.P, "P")[0]
    table = table.iloc[np.lexsort(keys)]
    write_table(run.output(".clumps"), table)
    write_table(run.output(".index.ids"), table[["ID"]], header=False)
    run.describe(".clumps", clumps=len(table))


def with_own_ids(variants: pd.DataFrame, owners: Array, every_id: pd.Series) -> pd.DataFrame:
    """For --extract, a variant without an ID, or an index variant that shares its ID, is named by its site."""
    ids = variants["id"]
    of_indices = pa.array(ids[owners == np.arange(len(owners))])
    alike = every_id[np.array(pc.is_in(pa.array(every_id), of_indices))]
    lacks_id = ids.isin([UNNAMED, *alike[alike.duplicated()].unique()])
    if not lacks_id.any():
        return variants
    journal.count("Without an ID of their own, and so named CHROM:POS:REF:ALT", "variants", lacks_id.sum())
    return variants.assign(id=ids.mask(lacks_id, site_names(variants[lacks_id])))


def clump_table(variants: pd.DataFrame, logp: Array, owners: Array, listed_logp: float) -> pd.DataFrame:
    """`owners` has each variant's index variant, or -1. Members at `listed_logp` or more are named in SP2."""
    is_index = owners == np.arange(len(owners))
    leads = np.flatnonzero(is_index)[np.argsort(-logp[is_index], kind="stable")]
    places = np.empty(len(owners), int)
    places[leads] = np.arange(len(leads))
    members = np.flatnonzero((owners >= 0) & ~is_index)
    clumps = places[owners[members]]
    table = variants[["pos", "id"]].iloc[leads].set_axis(["POS", "ID"], axis=1).reset_index(drop=True)
    table.insert(0, "#CHROM", chromosome_names(variants.chrom.to_numpy()[leads]))
    table["P"], table["TOTAL"] = -logp[leads], np.bincount(clumps, minlength=len(leads))
    bins = np.searchsorted([least_logp(p) for p in _BINS.values()], logp[members], "right") - 1
    for place, name in enumerate(_BINS):
        table[name] = np.bincount(clumps[bins == place], minlength=len(leads))
    listed = logp[members] >= listed_logp
    names = pa.array(
        variants["id"].array.take(members[listed][np.argsort(clumps[listed], kind="stable")]), pa.large_string()
    )
    names = names.combine_chunks() if isinstance(names, pa.ChunkedArray) else names
    offsets = np.concatenate([[0], np.cumsum(np.bincount(clumps[listed], minlength=len(leads)))])
    joined = pc.binary_join(pa.LargeListArray.from_arrays(offsets, names), pa.scalar(",", pa.large_string()))
    return table.assign(SP2=pd.Series(pd.array(joined, "str")).mask(np.diff(offsets) == 0, "."))
