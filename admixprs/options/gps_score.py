from dataclasses import dataclass

from admixprs.options import shared
from admixprs.options.declare import option


@dataclass(kw_only=True)
class GpsScoreOptions(shared.WeightsOptions, shared.LancOptions, shared.Apol1Options, shared.PartOptions):
    """Score people with models or published scores.

    Writes OUT.sscore, with a <name>_SUM column per score, and OUT.unmatched.tsv.
    """

    by_ancestry: bool = option(False, None, "Also write each ancestry's part of the score.")
    controls: list[str] = option([], "FILE...", "Standardise on the people listed, as <name>_GPS (plus APOL1's 1).")
    group_file: str | None = option(None, "FILE", "Table with ancestry groups, each standardised on its own controls.")
    group: str | None = option(None, "COLUMN", "Its column. Default: the only one.")
