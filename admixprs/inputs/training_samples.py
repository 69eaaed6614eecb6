"""The people who trained a model, in whom it looks far more accurate than it is.

A fit lists them in OUT.folds.tsv. The sidecar of everything made from the model names that list, or a copy of it.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.people import is_listed
from admixprs.core.model import Model
from admixprs.errors import InputError
from admixprs.formats.stored.sidecars import sidecar_of, sidecar_path
from admixprs.inputs.gwas import OWN_GWAS
from admixprs.options.declare import name_and_path
from admixprs.runtime.journal import journal

SIDECAR_KEY = "training_people_files"
MEMBERSHIP_KEY = "gwas_membership_files"
MEMBERSHIP_SUFFIX = ".gwas_membership.tsv"
MODEL_KEY = "training_people"  # their number, which the model itself states


@dataclass
class TrainingSamples:
    lists: list[Path] = field(default_factory=list)
    memberships: list[Path] = field(default_factory=list)  # tables that show who else is in a GWAS behind the model

    def __add__(self, other: "TrainingSamples") -> "TrainingSamples":
        return TrainingSamples(
            list(dict.fromkeys(self.lists + other.lists)), list(dict.fromkeys(self.memberships + other.memberships))
        )

    def among(self, people: pd.DataFrame) -> Array:
        """The mask of those `people` who are in any list."""
        return np.any([np.zeros(len(people), bool), *(is_listed(people, path) for path in self.lists)], axis=0)

    def refuse(self, people: pd.DataFrame, remedy: str) -> None:
        for path in self.lists:
            if (trained := is_listed(people, path)).any():
                raise InputError(
                    f"{trained.sum():,} of these people, such as {people.iid[trained].iloc[0]}, trained the model: "
                    f"they are listed in {path}. {remedy}"
                )


def training_samples_behind(path: str, *models: Model) -> TrainingSamples:
    """Those of the model, adjustment or table of scores at `path`, which holds `models`."""
    folder = sidecar_path(path).resolve().parent
    named = [(folder / name).resolve() for name in sidecar_of(path).get(SIDECAR_KEY, [])]
    is_trained = any(MODEL_KEY in model.facts for model in models)
    if is_trained and not named:
        named = [Path(re.sub(r"\.(model|pgs\.txt)$", "", str(Path(path).resolve())) + ".folds.tsv")]
    found = list(dict.fromkeys(filter(Path.is_file, named)))
    if named and not found:
        journal.warn(
            f"{path} was trained on people whose list, {named[0].name}, is not at hand. If any of them are among "
            "these people, its accuracy is overstated."
        )
    memberships = [(folder / name).resolve() for name in sidecar_of(path).get(MEMBERSHIP_KEY, [])]
    return TrainingSamples(found, list(dict.fromkeys(filter(Path.is_file, memberships))))


def training_samples_of(paths: Iterable[str | None]) -> TrainingSamples:
    """Those behind any of these tables of scores."""
    return sum(map(training_samples_behind, filter(None, paths)), TrainingSamples())


def was_only_selected(path: str) -> bool:
    """True if gps-tune only chose among scores from external GWAS, which inflates R2 too little to mislead a fit."""
    facts = sidecar_of(path)
    if facts.get("command") != "gps-tune" or facts["options"]["allow_overlap"]:
        return False
    return all(name_and_path(word)[1] != OWN_GWAS for word in facts["options"]["sumstats"])
