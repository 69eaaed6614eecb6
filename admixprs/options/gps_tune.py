from dataclasses import dataclass

from admixprs.options import shared
from admixprs.options.declare import option


@dataclass(kw_only=True)
class GpsTuneOptions(shared.PopulationOptions):
    """Choose the best of C+T and LDpred scores, or mix populations.

    Writes OUT.model and OUT.cv.tsv. Several populations give the global mix, or with --lanc the partial PRS.
    """

    candidates: list[str] = option(["ct", "ldpred"], "LIST...", "Kinds of score to try.", choices=("ct", "ldpred"))
    p_thresholds: list[float] = option(
        [1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 1e-6, 1e-7, 1e-8],
        "LIST...",
        "C+T thresholds.",
        low=1e-300,
        high=1,
    )
    causal_fractions: list[float] = option(
        [1, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001], "LIST...", "LDpred's.", low=1e-9, high=1
    )
    clump_r2: float = option(0.2, "R2", "An index variant claims those above this r2.", low=0, high=1)
