"""What one array task accounts for of a score, so that the whole can be judged and completed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.genotypes import Genotypes
from admixprs.core.model import Model
from admixprs.methods.scoring.matched_weights import MatchedWeights
from admixprs.methods.scoring.plain import expected_scores
from admixprs.methods.scoring.weight_overlap import WeightOverlap

EVERY, PLACELESS = "every", "placeless"
_ARRAYS = ("weight", "held", "expected")


@dataclass
class Sums:
    """Over some of a model's variants."""

    variants: int
    weight: Array  # (scores,)
    expected: Array  # (columns,): what they add if absent

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.variants + other.variants, self.weight + other.weight, self.expected + other.expected)

    def __neg__(self) -> "Sums":
        return Sums(-self.variants, -self.weight, -self.expected)


@dataclass
class Tally:
    overlap: WeightOverlap
    cause: str  # of the loss
    columns: list[str]
    chromosomes: list[int]  # of the whole model
    # These judge the user's filters from the model alone, so that every part counts the same variants.
    # Each has the sums over EVERY variant, and over the PLACELESS ones.
    listed: dict[str, Sums]
    taken: dict[str, Sums]  # those of `listed` that fall in this part

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> "Tally":
        """From its fields as JSON."""

        def record(kind: Any, fields: dict[str, Any]) -> Any:
            return kind(**{key: np.array(value) if key in _ARRAYS else value for key, value in fields.items()})

        listed, taken = ({key: record(Sums, own) for key, own in stored[name].items()} for name in ("listed", "taken"))
        overlap = record(WeightOverlap, stored["overlap"])
        return cls(overlap, stored["cause"], stored["columns"], stored["chromosomes"], listed, taken)


def score_columns(model: Model) -> list[str]:
    """Each score's, then each ancestry's part of it."""
    terms = model.ancestry
    parts = [f"{model.names[0]}_{name}_PART" for name in terms.names] if terms and terms.weights is not None else []
    return [*(f"{name}_SUM" for name in model.names), *parts]


def _expected(model: Model, chosen: Array, windows: Array) -> Array:
    """For `score_columns`, in a person of the training people's mean ancestry."""
    if not (terms := model.ancestry):
        return expected_scores(model, chosen, model.frequencies)
    own, overall = terms.frequencies[chosen], np.nan_to_num(model.frequencies[chosen])
    if terms.weights is not None:
        parts = (
            2 * terms.fractions * (np.where(np.isnan(own), overall[:, None], own) * terms.weights[chosen]).sum(axis=0)
        )
        return np.array([parts.sum(), *parts])
    assert terms.windows is not None
    slopes = model.weights[chosen, 0] + terms.windows.slopes[chosen] @ terms.fractions
    return np.array([2 * overall @ slopes + (terms.windows.weights[windows] @ terms.fractions).sum()])


def tally(matched: MatchedWeights, genotypes: Genotypes) -> Tally:
    model, windows = matched.model, np.zeros(0, bool)
    if model.ancestry and model.ancestry.windows:
        windows = matched.owns_windows(matched.window_bounds(genotypes))

    def sums(mask: Array, chosen_windows: Array) -> dict[str, Sums]:
        kinds = {EVERY: (mask, chosen_windows), PLACELESS: (mask & model.placeless, np.zeros_like(windows))}
        return {
            kind: Sums(int(own.sum()), matched.sums_over([own], model.weight_sizes)[0], _expected(model, own, more))
            for kind, (own, more) in kinds.items()
        }

    is_listed = matched.listed
    listed, taken = sums(is_listed, np.ones_like(windows)), sums(is_listed & matched.in_part, windows)
    chromosomes = np.unique(model.variants.chrom[is_listed]).tolist()
    cause = matched.likely_cause(genotypes)
    return Tally(matched.overlap(genotypes), cause, score_columns(model), chromosomes, listed, taken)
