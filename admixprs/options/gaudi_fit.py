from dataclasses import dataclass

from admixprs.options import shared
from admixprs.options.declare import option


@dataclass(kw_only=True)
class GaudiFitOptions(
    shared.CohortOptions,
    shared.SumstatsOptions,
    shared.QualityOptions,
    shared.ClumpOptions,
    shared.PathOptions,
    shared.FitOptions,
    shared.StudyOptions,
):
    """Fit GAUDI's fused lasso: a weight per variant and ancestry.

    Writes OUT.model, OUT.cv.tsv and OUT.differences.tsv. Variants are screened inside each fold, or by
    an external GWAS given as --sumstats.
    """

    p_thresholds: list[float] = option(
        [5e-3, 5e-4, 5e-5, 5e-6, 5e-7, 5e-8], "LIST...", "p thresholds to try.", low=1e-300, high=1
    )
    gamma: list[float] = option([0, 0.1, 0.3, 1, 3], "LIST...", "Ratios of sparsity to fusion to try.", low=0)
    max_variants: int = option(20_000, "N", "Fit at most this many variants, those of least p.", low=1)
