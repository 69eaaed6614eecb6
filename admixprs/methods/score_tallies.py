"""What one array task accounts for of a score, so that the whole can be judged and completed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.genotypes import Genotypes
from admixprs.formats.model import Model
from admixprs.methods.placement import Placement
from admixprs.methods.plain_scores import expected_scores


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
    names: list[str]
    columns: list[str]
    variants: int  # those that this part uses
    matched: int
    weight: Array  # (scores,)
    held: Array  # (batches, scores): the weight that each batch of people has genotypes for
    cause: str  # of the loss
    # Both judge the user's filters from the model alone, so that every part counts the same variants.
    # They hold the sums over all variants, then over those known by their ID alone.
    listed: list[Sums]
    taken: list[Sums]  # those of `listed` that fall in this part

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> "Tally":
        """From its fields as JSON."""
        arrays: dict[str, Any] = {name: np.array(stored[name], float) for name in ("weight", "held")}
        sums: dict[str, Any] = {
            name: [Sums(own["variants"], np.array(own["weight"]), np.array(own["expected"])) for own in stored[name]]
            for name in ("listed", "taken")
        }
        return cls(**(stored | arrays | sums))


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


def tally(placement: Placement, genotypes: Genotypes) -> Tally:
    model, windows = placement.model, np.zeros(0, bool)
    if model.ancestry and model.ancestry.windows:
        windows = placement.owns_windows(placement.window_bounds(genotypes))

    def sums(mask: Array, chosen_windows: Array) -> list[Sums]:
        return [
            Sums(int(own.sum()), placement.sums_over([own], model.weight_sizes)[0], _expected(model, own, own_windows))
            for own, own_windows in ((mask, chosen_windows), (mask & model.placeless, np.zeros_like(windows)))
        ]

    listed, taken = sums(placement.listed, np.ones_like(windows)), sums(placement.listed & placement.in_part, windows)
    weight, *held = placement.sizes_held(genotypes, model.weight_sizes)
    counts, cause = (int(placement.used.sum()), int(placement.present.sum())), placement.likely_cause()
    return Tally(model.names, score_columns(model), *counts, weight, np.array(held), cause, listed, taken)
