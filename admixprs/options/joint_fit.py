from dataclasses import dataclass

from admixprs.options import shared
from admixprs.options.declare import option


@dataclass(kw_only=True)
class JointFitOptions(shared.ExternalOptions):
    """Fit one Bayesian model to the cohort and any GWAS (recommended).

    Writes OUT.model, OUT.cv.tsv, OUT.variants.tsv and OUT.ancestry.tsv. It needs no tuning and no LD panel.
    """

    max_variants: int = option(1_200_000, "N", "Thin the variants to this many.", low=100)
    ref_ancestry: str | None = option(None, "NAME", "The scarce ancestry whose LD the reference panel adds to.")
    effort: float = option(1, "F", "Multiply the length of every chain by this.", low=0.2, high=100)
