from dataclasses import dataclass

from admixprs.options import shared
from admixprs.options.declare import option


@dataclass(kw_only=True)
class ClumpCommandOptions(
    shared.ClumpOptions, shared.SumstatsOptions, shared.GenotypeOptions, shared.QualityOptions, shared.RunOptions
):
    """Clump a GWAS on the LD of the genotypes given.

    The genotypes may be the cohort's or a reference panel's. Writes OUT.clumps and, for --extract, OUT.index.ids.
    """

    clump_p1: float = option(1e-4, "P", "Largest p of an index variant.", low=1e-300, high=1)
    clump_p2: float = option(0.01, "P", "Largest p of a member that is listed by name.", low=1e-300, high=1)
