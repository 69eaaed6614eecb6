"""A model laid on the genotypes' variants, and the scores that follow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.ancestry import LocalAncestry
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.matching import MatchRules, match_variants
from admixprs.core.model import Model
from admixprs.methods.scoring.by_ancestry import ancestry_parts, window_scores
from admixprs.methods.scoring.matched_weights import MatchedWeights
from admixprs.methods.scoring.plain import plain_scores


@dataclass
class Scores:
    totals: Array  # (people, the model's scores)
    parts: Array | None = None  # (ancestries, people), for ancestry-specific weights


def score(
    matched_models: Sequence[MatchedWeights], genotypes: Genotypes, ancestry: LocalAncestry | None
) -> list[Scores]:
    """Models without ancestry terms share one pass over the genotypes."""
    plain = iter(plain_scores([one for one in matched_models if not one.model.ancestry], genotypes))
    results = []
    for matched in matched_models:
        if not (terms := matched.model.ancestry):
            results.append(Scores(next(plain)))
            continue
        assert ancestry is not None
        if terms.windows:
            results.append(Scores(window_scores(matched, genotypes, ancestry.renamed(terms.names))[:, None]))
        else:
            parts = ancestry_parts(matched, genotypes, ancestry.renamed(terms.names))
            results.append(Scores(parts.sum(axis=0)[:, None], parts))
    return results


def score_fitted(model: Model, genotypes: Genotypes, ancestry: LocalAncestry | None) -> Array:
    """(people,) scores from a model that was fitted on these variants."""
    match = match_variants(model.variants, genotypes.variants, MatchRules(ambiguous="keep"))
    matched = MatchedWeights(model, match, np.ones(len(model.variants), bool), model.frequencies)
    return score([matched], genotypes, ancestry)[0].totals[:, 0]
