"""Clumps in the columns of PLINK 2's .clumps file."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from admixprs.arrays import Array
from admixprs.core.chromosomes import chromosome_codes, chromosome_names
from admixprs.formats.tables.numbers import parse_log10
from admixprs.formats.tables.writer import write_table
from admixprs.numerics.p_values import least_logp
from admixprs.outputs.run import Run

_BINS = {"NONSIG": 1, "S0.05": 0.05, "S0.01": 0.01, "S0.001": 0.001, "S0.0001": 0.0001}


def write_clumps(run: Run, table: pd.DataFrame) -> None:
    """In order of P as it is printed, then of position, which merged parts can reproduce."""
    keys = table.POS.astype(int), chromosome_codes(table["#CHROM"]), parse_log10(table.P, "P")[0]
    table = table.iloc[np.lexsort(keys)]
    write_table(run.output(".clumps"), table)
    write_table(run.output(".index.ids"), table[["ID"]], header=False)
    run.describe(".clumps", clumps=len(table))


def clump_table(variants: pd.DataFrame, logp: Array, owners: Array, listed_logp: float) -> pd.DataFrame:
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
