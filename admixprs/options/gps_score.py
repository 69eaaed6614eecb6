from dataclasses import dataclass

from admixprs.options import shared
from admixprs.options.declare import option


@dataclass(kw_only=True)
class GpsScoreOptions(shared.WeightsOptions, shared.LancOptions, shared.RunOptions):
    """Score people with one or more models.

    Writes OUT.sscore, with a <name>_SUM column per model, and OUT.unmatched.tsv.
    """

    by_ancestry: bool = option(False, None, "Also write each ancestry's part of the score.")
