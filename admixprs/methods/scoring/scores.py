"""The scores of any models, and the share of each that a person's calls cover."""

from collections.abc import Sequence

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.ancestry import LocalAncestry
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.matching import MatchRules, match_variants
from admixprs.core.model import Model
from admixprs.methods.scoring.by_ancestry import ancestry_specific_scores, window_scores
from admixprs.methods.scoring.matched_weights import MatchedWeights
from admixprs.methods.scoring.plain import Scores, plain_scores


def score(
    matched_models: Sequence[MatchedWeights], genotypes: Genotypes, ancestry: LocalAncestry | None
) -> list[Scores]:
    """Models without ancestry terms share one pass over the genotypes."""
    plain = iter(plain_scores([one for one in matched_models if not one.model.ancestry], genotypes))
    results = []
    for matched in matched_models:
        if not (terms := matched.model.ancestry):
            results.append(next(plain))
            continue
        assert ancestry is not None
        method = window_scores if terms.windows else ancestry_specific_scores
        results.append(method(matched, genotypes, ancestry.renamed(terms.names)))
    return results


def score_fitted(model: Model, genotypes: Genotypes, ancestry: LocalAncestry | None) -> Array:
    """(people,) scores from a model that was fitted on these variants."""
    match = match_variants(model.variants, genotypes.variants, MatchRules(ambiguous="keep"))
    matched = MatchedWeights(model, match, np.ones(len(model.variants), bool), model.frequencies)
    return score([matched], genotypes, ancestry)[0].totals[:, 0]


def called_shares(lost_variance: Array, variance: Array) -> Array:
    """(people, scores), from each score's whole `variance`."""
    return np.clip(1 - lost_variance / np.where(variance > 0, variance, 1), 0, 1).round(13)


def is_past_limit(called: Array, max_lost: float) -> Array:
    """Where so little is called that there is no score. The margin keeps rounding from deciding."""
    return 1 - called > max_lost + 1e-6
