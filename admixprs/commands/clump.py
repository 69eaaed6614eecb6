"""admixprs clump"""

import dataclasses

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.variant_filters import survivors
from admixprs.errors import UsageError
from admixprs.formats.tables.writer import number_text
from admixprs.inputs.genotypes import open_genotypes
from admixprs.inputs.gwas import screening_gwas
from admixprs.inputs.variants import clump_rule, quality_filter
from admixprs.methods.ld import clumping
from admixprs.numerics.p_values import least_logp
from admixprs.options.clump import ClumpCommandOptions
from admixprs.outputs.clumps import clump_table, with_own_ids, write_clumps
from admixprs.outputs.run import running
from admixprs.runtime.journal import journal
from admixprs.shards.record import leave_part


def clump(options: ClumpCommandOptions) -> pd.DataFrame:
    """Clump a GWAS on the genotypes' LD, write the clumps, and return them with LOG10_P in place of P."""
    with running("clump", options) as run:
        if not options.sumstats:
            raise UsageError("Give the GWAS to clump with --sumstats.")
        genotypes = open_genotypes(options, in_parts=True)
        # A p-value is the same on either strand.
        gwas = screening_gwas(dataclasses.replace(options, ambiguous=options.ambiguous or "keep"), genotypes)
        assert gwas is not None
        run.output(".clumps")

        rows = _rows_to_read(options, genotypes, gwas.logp)
        every_id = genotypes.variants["id"]
        genotypes = genotypes.take_variants(rows)
        logp = gwas.logp[rows]
        owners = clumping.clump(genotypes, logp[None], least_logp(options.clump_p1), *clump_rule(options))[0]

        variants = with_own_ids(genotypes.variants, owners, every_id)
        table = clump_table(variants, logp, owners, least_logp(options.clump_p2))
        journal.count(f"Clumps at p {options.clump_p1:g}, r2 {options.clump_r2:g}", "index variants", len(table))
        if table.empty and not genotypes.is_part:
            journal.warn(f"No variant has p at most {options.clump_p1:g}. Raise --clump-p1.")
        write_clumps(run, table.assign(P=pd.array(number_text(table.P, is_log10=True), "str")))
        leave_part(run, options, genotypes)
        return table.rename(columns={"P": "LOG10_P"})


def _rows_to_read(options: ClumpCommandOptions, genotypes: Genotypes, logp: Array) -> Array:
    """The variants that have a p-value, lie near a possible index variant, and pass the quality filter."""
    is_near = clumping.within_reach(genotypes, logp >= least_logp(options.clump_p1), options.clump_kb)
    rows = np.flatnonzero(~np.isnan(logp) & is_near)
    if not len(rows):
        return rows
    reasons = quality_filter(options).reasons_in(genotypes.take_variants(rows))
    return rows[survivors("Within reach of an index variant", len(rows), reasons, genotypes.is_part)]
