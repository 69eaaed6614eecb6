"""The overlap rule: a score stops if too little of its weight matches the genotypes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.errors import InputError
from admixprs.runtime.journal import journal


@dataclass
class WeightOverlap:
    """How much of a model the genotypes hold: in one run, or summed over array tasks."""

    names: list[str]
    variants: int
    matched: int
    weight: Array  # (scores,)
    held: Array  # (batches, scores): the weight that each batch of people has genotypes for

    @property
    def shares(self) -> Array:
        """(batches, scores)."""
        return np.where(self.weight > 0, self.held / np.maximum(self.weight, 1e-300), 1)

    def is_under(self, min_overlap: float) -> bool:
        return bool(self.shares.min() < min_overlap or not self.matched)

    def report(self, dropped: dict[str, int]) -> dict[str, dict[str, float]]:
        """Returns each score's counts and share of weight, for the sidecar."""
        shares, counts = self.shares.min(axis=0), {"variants": self.variants, "matched": self.matched}
        step = f"{self.names[shares.argmin()]}: {1 - shares.min():.2%} of the weight is lost; scored"
        journal.count(step, "variants", self.matched, dropped)
        return {name: counts | {"weight_matched": share} for name, share in zip(self.names, shares, strict=True)}

    def refusal(self, min_overlap: float, people: pd.DataFrame, cause: str) -> InputError:
        shares = self.shares
        if "batch" in people and shares.max(axis=0).min() >= min_overlap > 0:
            person = people.drop_duplicates("batch").sort_values("batch").iid.iloc[shares.min(axis=1).argmin()]
            cause = f"That is in the batch of {person}, which lacks variants that others have: is it on another build?"
        return InputError(
            f"Only {shares.min():.0%} of the weight of {self.names[shares.min(axis=0).argmin()]} ({self.matched:,} of "
            f"{self.variants:,} variants) matches the genotypes, and --min-overlap is {min_overlap:g}. {cause}"
        )
