"""Cross-validation of a penalised regression over a grid, which GAUDI and slaPRS share.

The grid is (levels, paths, steps). A level is a p threshold, which decides the columns of x (columns, people). A path
is a mixture of the penalties: a gamma in GAUDI, an alpha in slaPRS. Its steps are descending lambdas, solved by `Admm`
from warm starts. A grid point's accuracy is the correlation of score and phenotype in the held-out people, after
covariates.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.phenotypes import covariate_basis
from admixprs.cohort.study import Study
from admixprs.errors import InputError
from admixprs.methods.validation.cross_validation import CrossValidation, HeldOut
from admixprs.numerics.admm import Admm, Solution
from admixprs.numerics.curvature import working_bytes
from admixprs.runtime.journal import journal, log
from admixprs.runtime.parallel import ordered_map
from admixprs.runtime.resources import limits

STEPS = 20  # of a default path
_STEPS_PER_BATCH = 4  # solved together, as one matrix product
_TUNING_TOLERANCE = 3e-3
_FINAL_TOLERANCE = 2e-5
# A path stops once this share of its columns is in use and its held-out correlation has fallen this far.
_DENSE = 0.3
_FALL = 0.002
_SPARE_BYTES = 150 << 20  # for compiling, and for the blocks being read
# Smaller problems take a thread per fold. On a busy node, BLAS's threads would mostly wait for one another.
_SMALL_BYTES = 600 << 20


def require_room(columns: int, people: int, remedy: str, besides: int = 0) -> bool:
    """Refuse a fit whose largest problem does not fit in memory. Returns whether its folds should run in parallel."""
    needed = 4 * columns * people + working_bytes(columns, people) + besides
    limits.require_memory(needed + _SPARE_BYTES, f"Fitting {columns:,} columns", remedy)
    return needed <= _SMALL_BYTES and limits.has_room(limits.threads * (needed + _SPARE_BYTES))


class TrainingSet:
    """The people outside `fold`. With `fold` equal to the number of folds, that is everyone."""

    def __init__(self, study: Study, fold: int) -> None:
        order = study.id_order()
        training = order[study.folds[order] != fold]
        held_out = order[study.folds[order] == fold]
        self.fold = fold
        self.size = len(training)
        self.order = np.concatenate([training, held_out])  # of the people in x
        self.share = len(training) / len(order)  # by which penalties scale, since the loss is a sum over people
        self.basis = covariate_basis(study.covariates.iloc[training], refuse_collinear=False)
        self.trait = study.trait.take(training)
        self.held_out = HeldOut(study, held_out) if len(held_out) else None

    def new_matrix(self, columns: int) -> Array:
        """(columns, people in `order`), to be filled."""
        return np.empty((columns, len(self.order)), np.float32)

    def remove_covariates(self, x: Array) -> None:
        """Replace the training people's part of x by its residuals on the covariates."""
        basis = self.basis.astype(np.float32)
        for start in range(0, len(x), 1024):
            rows = x[start : start + 1024, : self.size]
            rows -= rows @ basis @ basis.T


@dataclass
class Problem:
    """The columns of one training set at one level."""

    x: Array  # after `remove_covariates`
    starts: Array  # the first column of each group whose weights fuse, and the end
    neighbours: Array | None = None  # the columns in an order in which correlated ones are close
    paths: Array | bool = True  # the mask of paths to follow
    patience: int = 0  # a path does not stop with fewer columns in use

    def solver(self, people: TrainingSet) -> Admm:
        x = self.x[:, : people.size]
        trait = people.trait
        return Admm(x, self.starts, trait.values, people.basis, trait.binary, self.neighbours)

    def correlations(self, people: TrainingSet, solution: Solution) -> Array:
        """The held-out correlation of each of the solution's points, NaN where it did not converge."""
        assert people.held_out is not None
        found = people.held_out.correlations(solution.coefficients @ self.x[:, people.size :])
        return np.where(solution.converged, found, np.nan)


# Gives each level's problem: None if it has no columns, and the very same object if it equals the level before.
Levels = Callable[[int], Problem | None]


@dataclass
class Tuned:
    validation: CrossValidation
    point: int  # in the flattened (levels, paths, steps)
    level: int
    problem: Problem  # the final one, in everyone
    coefficients: Array

    def grid_columns(self) -> dict[str, Array]:
        """The columns of OUT.cv.tsv that say how each grid point did."""
        r2 = self.validation.r2_by_point()
        folds = np.count_nonzero(~np.isnan(self.validation.correlations), axis=0)
        return {"R2": r2, "FOLDS": folds, "CHOSEN": (np.arange(len(r2)) == self.point).astype(int)}

    def facts(self, points: dict[str, Array]) -> dict[str, Any]:
        """cv_r2, and the chosen value of each setting in `points`, which has a value for every grid point."""
        return {"cv_r2": self.validation.r2()} | {name.lower(): values[self.point] for name, values in points.items()}


def tune(
    study: Study,
    build: Callable[[TrainingSet], Levels],
    usable_levels: Array,
    penalties: Array,
    max_iterations: int,
    parallel_folds: bool,
) -> Tuned:
    """Choose the best grid point by cross-validation, and fit it in everyone.

    `penalties` is (paths, steps, 3), scaled for all the people. Ties go to the earlier point, so list the simplest
    models first. `usable_levels` marks the levels that have columns in the final fit.
    """
    shape = len(usable_levels), *penalties.shape[:2]
    validation = _cross_validate(study, build, shape, penalties, max_iterations, parallel_folds)
    usable = np.repeat(usable_levels, shape[1] * shape[2]) & ~np.isnan(validation.r2_by_point())
    if not usable.any():
        raise InputError("No grid point converged in every fold. Raise --max-iterations, or the penalties.")
    point = validation.best(among=usable)
    level, path, first = map(int, np.unravel_index(point, shape))
    everyone = TrainingSet(study, study.fold_count)
    problem = build(everyone)(level)
    assert problem is not None
    solver = problem.solver(everyone)
    for step in range(first, shape[2]):  # on to the first penalty that keeps a column
        solution = solver.solve(penalties[path, [step]], _FINAL_TOLERANCE, max_iterations)
        if not solution.converged[0]:
            raise InputError(
                f"The final fit did not converge in {max_iterations:,} iterations. "
                "Raise --max-iterations, or the penalties."
            )
        if solution.coefficients.any():
            return Tuned(validation, point + step - first, level, problem, solution.coefficients[0].astype(float))
    raise InputError("Every weight is zero at these penalties. Give smaller --lambda values.")


def _cross_validate(
    study: Study,
    build: Callable[[TrainingSet], Levels],
    shape: tuple[int, ...],
    penalties: Array,
    max_iterations: int,
    parallel_folds: bool,
) -> CrossValidation:
    def one_fold(fold: int) -> tuple[Array, int]:
        log.info(f"Fold {fold + 1} of {study.fold_count}")
        people = TrainingSet(study, fold)
        problem_at = build(people)
        correlations = np.zeros(shape)
        failures = 0
        previous = None
        for level in range(shape[0]):
            problem = problem_at(level)
            if problem and problem is previous:
                correlations[level] = correlations[level - 1]
            elif problem:
                correlations[level], failed = _follow_paths(problem, people, penalties, max_iterations)
                failures += failed
            previous = problem
        return correlations.ravel(), failures

    def one_point(people: TrainingSet, level: int, path: int, step: int) -> float:
        problem = build(people)(level)
        assert problem is not None
        penalty = penalties[path, [step]] * people.share
        solution = problem.solver(people).solve(penalty, _TUNING_TOLERANCE, max_iterations)
        return problem.correlations(people, solution)[0]

    map_folds = ordered_map if parallel_folds else map
    correlations, failures = zip(*map_folds(one_fold, range(study.fold_count)), strict=True)
    if sum(failures):
        journal.warn(f"{sum(failures)} fits did not converge in tuning, so they are not chosen (--max-iterations).")
    validation = CrossValidation(np.array(correlations), np.bincount(study.folds))
    # Each fold is scored at the point that the others chose. Its own paths may have stopped before that point, and
    # leaving it out then would let its phenotypes bias cv_r2, so the point is fitted now.
    for fold, point in enumerate(validation.choices()):
        if np.isnan(validation.correlations[fold, point]):
            validation.late[fold] = one_point(TrainingSet(study, fold), *map(int, np.unravel_index(point, shape)))
    return validation


def _follow_paths(problem: Problem, people: TrainingSet, penalties: Array, max_iterations: int) -> tuple[Array, int]:
    """Held-out correlations (paths, steps), and how many points did not converge. All paths advance together."""
    correlations = np.full(penalties.shape[:2], np.nan)
    failures = 0
    paths = np.flatnonzero(problem.paths & np.ones(len(penalties), bool))
    solver = problem.solver(people)
    start = None
    for first in range(0, penalties.shape[1], _STEPS_PER_BATCH):
        steps = slice(first, first + _STEPS_PER_BATCH)
        batch = penalties[paths, steps] * people.share
        count = batch.shape[1]
        start = start and start.take(np.repeat(np.arange(len(paths)), count))
        solution = solver.solve(batch.reshape(-1, 3), _TUNING_TOLERANCE, max_iterations, start)
        correlations[paths, steps] = found = problem.correlations(people, solution).reshape(-1, count)
        failures += int(np.count_nonzero(~solution.converged))
        last = solution.take(np.arange(count - 1, found.size, count))
        best = np.fmax.reduce(correlations[paths], axis=1)
        is_dense = np.count_nonzero(last.coefficients, axis=1) > max(_DENSE * len(problem.x), problem.patience)
        going = last.converged & ~(is_dense & (found[:, -1] < best - _FALL))
        paths = paths[going]
        start = last.take(going)
        if not len(paths):
            break
    return correlations, failures
