from dataclasses import dataclass

from admixprs.options import shared
from admixprs.options.declare import option


@dataclass(kw_only=True)
class GpsScoreOptions(shared.WeightsOptions, shared.LancOptions, shared.Apol1Options, shared.PartOptions):
    """Score people with models or published scores.

    Writes OUT.sscore, with the columns <name>_SUM and <name>_CALLED for each score, and OUT.unmatched.tsv.
    """

    max_lost: float | None = option(
        None,
        "F",
        "A person with more of a score's variance uncalled gets NA. Default: 1 - --min-overlap.",
        low=0,
        high=1,
    )
    list_variants: bool = option(False, None, "Also write the variants that were scored, as OUT.used.tsv.")
    by_ancestry: bool = option(False, None, "Also write each ancestry's part of the score.")
    controls: list[str] = option([], "FILE...", "Standardise on the people listed, as <name>_GPS (plus APOL1's 1).")
    group_file: str | None = option(None, "FILE", "Table with ancestry groups, each standardised on its own controls.")
    group: str | None = option(None, "COLUMN", "Its column. Default: the only one.")

    @property
    def lost_limit(self) -> float:
        return 1 - self.min_overlap if self.max_lost is None else self.max_lost
