"""A trait and its covariates, and the checks that they can be analysed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.errors import InputError
from admixprs.numerics.projection import residuals
from admixprs.runtime.journal import journal

MAX_COVARIATE_COLUMNS = 1000
_COLLINEAR = 1e-5


@dataclass
class Trait:
    name: str
    values: Array  # NaN where missing; 0 and 1 if binary
    binary: bool

    def take(self, rows: Array) -> "Trait":
        return Trait(self.name, self.values[rows], self.binary)


def covariate_basis(covariates: pd.DataFrame, refuse_collinear: bool = True) -> Array:
    """(people, columns), orthonormal, the intercept first. Categories become indicators."""
    people = len(covariates)
    columns = [("the intercept", np.ones(people))]
    for name, column in covariates.items():
        if column.dtype.kind == "f":
            columns.append((name, column.to_numpy() - column.mean()))
            continue
        codes, levels = pd.factorize(column, sort=True)
        if len(columns) + len(levels) > MAX_COVARIATE_COLUMNS:
            raise InputError(f"The covariate {name} has {len(levels):,} categories. Leave it out with --covar-name.")
        columns += [(name, codes == level) for level in range(min(1, len(levels) - 1), len(levels))]
    if refuse_collinear and len(columns) + 2 > people:
        raise InputError(f"{people} people are too few for {len(columns) - 1} covariate columns.")
    basis, kept = np.empty((len(columns), people)), 0
    for name, values in columns:
        residual = values.astype(float)
        for _ in range(2):
            residual -= (basis[:kept] @ residual) @ basis[:kept]
        if (size := np.linalg.norm(residual)) > _COLLINEAR * np.linalg.norm(values):
            basis[kept], kept = residual / size, kept + 1
        elif refuse_collinear:
            problem = "is constant" if np.ptp(values.astype(float)) == 0 else "is collinear with those before it"
            raise InputError(f"The covariate {name} {problem} in these {people:,} people. Leave it out (--covar-name).")
    return np.ascontiguousarray(basis[:kept].T)


def require_variation(trait: Trait, basis: Array) -> None:
    """`trait` has no missing values here."""
    if np.ptp(trait.values) == 0:
        raise InputError(f"The phenotype {trait.name} is constant in the {len(trait.values):,} people who have it.")
    if residuals(trait.values, basis).std() < _COLLINEAR * trait.values.std():
        raise InputError(f"The covariates explain all of {trait.name}. Is it among them? Choose with --covar-name.")


def complete_people(trait: Trait, covariates: pd.DataFrame) -> Array:
    has_trait, has_covariates = ~np.isnan(trait.values), np.array(covariates.notna().all(axis=1), bool)
    rows = np.flatnonzero(has_trait & has_covariates)
    cases = f" ({int(trait.values[rows].sum()):,} cases)" if trait.binary else ""
    dropped = {"without it": (~has_trait).sum(), "without a covariate": (has_trait & ~has_covariates).sum()}
    journal.count(f"Phenotype {trait.name}{cases}", "people", len(rows), dropped)
    if not len(rows):
        raise InputError(f"Nobody has both the phenotype {trait.name} and every covariate.")
    return rows
