from dataclasses import dataclass

from admixprs.options import shared
from admixprs.options.declare import option


@dataclass(kw_only=True)
class EvaluateOptions(shared.PhenotypeOptions, shared.PeopleOptions, shared.RunOptions):
    """Measure the accuracy of scores: R2, or AUC for a binary trait.

    Writes OUT.metrics.tsv.
    """

    scores: list[str] = option([], "FILE...", "Tables of scores, such as .sscore files.")
    score_name: list[str] = option([], "LIST...", "Score columns. Default: those ending in _SUM, else all.")
