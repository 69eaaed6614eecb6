from dataclasses import dataclass

from admixprs.options import shared
from admixprs.options.declare import option


@dataclass(kw_only=True)
class SlaprsStackOptions(shared.PopulationOptions, shared.PathOptions):
    """Stack several populations' scores window by window (slaPRS).

    Writes OUT.model, OUT.cv.tsv and OUT.windows.tsv. Models 1 and 2 need no phase and no --lanc.
    """

    model: int = option(3, "N", "1: the first population; 2: all; 3: all, by local ancestry.", low=1, high=3)
    window_mb: float = option(5, "MB", "Width of the windows.", low=0.01, high=1000)
    p_thresholds: list[float] = option([5e-2, 5e-4, 5e-6, 5e-8], "LIST...", "p thresholds to try.", low=1e-300, high=1)
    alpha: list[float] = option(
        [step / 10 for step in range(11)], "LIST...", "Elastic-net mixes to try.", low=0, high=1
    )
