from dataclasses import dataclass

from admixprs.options import shared
from admixprs.options.declare import option


@dataclass(kw_only=True)
class LancDesignOptions(
    shared.PartOptions,
    shared.LancOptions,
    shared.QualityOptions,
    shared.SumstatsOptions,
    shared.StudyOptions,
):
    """Store ancestry-specific dosages for the fits.

    Writes OUT.design: all variants, or those chosen by --extract, by --sumstats, or (for gaudi-fit) by --pheno.
    """

    p_max: float = option(5e-3, "P", "With --sumstats or --pheno, keep variants up to this p.", low=1e-300, high=1)
    export: str | None = option(None, "FORMAT", "gaudi: also write GAUDI's OUT.la_dosage.tsv.gz.", choices=("gaudi",))
