"""admixprs clump"""

import dataclasses
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from admixprs.arrays import Array
from admixprs.cohort.assembly import open_genotypes
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.variant_filters import QualityFilter, in_intervals, survivors
from admixprs.commands.inputs import screening_gwas
from admixprs.commands.launch import launch
from admixprs.commands.parts import record_part
from admixprs.errors import UsageError
from admixprs.formats.chromosomes import chromosome_codes, chromosome_names
from admixprs.formats.numbers import parse_log10
from admixprs.formats.table_writer import number_text, write_table
from admixprs.methods import clumping
from admixprs.options.clump import ClumpCommandOptions
from admixprs.runtime.journal import journal
from admixprs.runtime.run import Run

_BINS = {"NONSIG": 1, "S0.05": 0.05, "S0.01": 0.01, "S0.001": 0.001, "S0.0001": 0.0001}


def clump(options: ClumpCommandOptions) -> pd.DataFrame:
    with launch("clump", options, in_parts=True) as run:
        if not options.sumstats:
            raise UsageError("Give the GWAS to clump with --sumstats.")
        genotypes = open_genotypes(options)
        # A p-value is the same on either strand.
        gwas = screening_gwas(dataclasses.replace(options, ambiguous=options.ambiguous or "keep"), genotypes)
        assert gwas is not None
        run.output(".clumps")
        min_logp = _as_logp(options.clump_p1)
        rows = np.flatnonzero(~np.isnan(gwas.logp) & _near(genotypes, gwas.logp >= min_logp, options.clump_kb))
        if len(rows):
            reasons = QualityFilter.of(options).reasons_in(genotypes.take_variants(rows))
            rows = rows[survivors("Within reach of an index variant", len(rows), reasons)]
        genotypes, logp = genotypes.take_variants(rows), gwas.logp[rows]
        owners = clumping.clump(genotypes, logp[None], min_logp, options.clump_r2, options.clump_kb)[0]
        table = _clump_table(genotypes.variants, logp, owners, _as_logp(options.clump_p2))
        journal.count(f"Clumps at p {options.clump_p1:g}, r2 {options.clump_r2:g}", "index variants", len(table))
        if table.empty and not journal.is_part:
            journal.warn(f"No variant has p at most {options.clump_p1:g}. Raise --clump-p1.")
        if (table.ID == ".").any() or (
            len(table) < len(rows) and genotypes.variants["id"].isin(table.ID).sum() > len(table)
        ):
            journal.warn("Some index variants have no ID of their own, so --extract will not tell them from others.")
        write_clumps(run, table.assign(P=pd.array(number_text(table.P, is_log10=True), "str")))
        record_part(run, options, genotypes)
        return table.rename(columns={"P": "LOG10_P"})


def write_clumps(run: Run, table: pd.DataFrame) -> None:
    """In order of P as it is printed, then of position, which merged parts can reproduce."""
    keys = table.POS.astype(int), chromosome_codes(table["#CHROM"]), parse_log10(table.P, "P")[0]
    table = table.iloc[np.lexsort(keys)]
    write_table(run.output(".clumps"), table)
    write_table(run.output(".index.ids"), table[["ID"]], header=False)
    run.describe(".clumps", clumps=len(table))


def _as_logp(p: float) -> float:
    return -math.log10(p) - 1e-12


def _near(genotypes: Genotypes, candidates: Array, kb: float) -> Array:
    pos, reach = genotypes.pos[candidates].astype(np.int64), min(int(1000 * kb), 1 << 30)
    if 2 * candidates.sum() >= len(candidates):
        return np.ones(len(candidates), bool)
    return in_intervals(
        genotypes.variants, np.column_stack([genotypes.chrom[candidates], np.maximum(pos - reach, 0), pos + reach])
    )


def _clump_table(variants: pd.DataFrame, logp: Array, owners: Array, listed_logp: float) -> pd.DataFrame:
    is_index = owners == np.arange(len(owners))
    leads = np.flatnonzero(is_index)[np.argsort(-logp[is_index], kind="stable")]
    places = np.empty(len(owners), int)
    places[leads] = np.arange(len(leads))
    members = np.flatnonzero((owners >= 0) & ~is_index)
    clumps = places[owners[members]]
    table = variants[["pos", "id"]].iloc[leads].set_axis(["POS", "ID"], axis=1).reset_index(drop=True)
    table.insert(0, "#CHROM", chromosome_names(variants.chrom.to_numpy()[leads]))
    table["P"], table["TOTAL"] = -logp[leads], np.bincount(clumps, minlength=len(leads))
    bins = np.searchsorted([_as_logp(p) for p in _BINS.values()], logp[members], "right") - 1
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
