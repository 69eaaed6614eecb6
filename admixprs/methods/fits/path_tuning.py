"""Tune a penalised regression by cross-validation, over levels of screening and paths of penalties."""

from collections.abc import Callable
from dataclasses import dataclass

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

STEPS, _STEPS_PER_BATCH = 20, 4
_TUNING_TOLERANCE, _FINAL_TOLERANCE = 3e-3, 2e-5
# A path stops once this share of its columns is in use and its held-out correlation has fallen this far.
_DENSE, _FALL = 0.3, 0.002
_SPARE_BYTES = 150 << 20  # for compiling, and for the blocks being read
# Smaller problems take a thread per fold. On a busy node, BLAS's threads would mostly wait for one another.
_SMALL_BYTES = 600 << 20


def require_room(columns: int, people: int, remedy: str, besides: int = 0) -> bool:
    """For the largest problem of a fit, before its first fold. Returns whether its folds should run side by side."""
    needed = 4 * columns * people + working_bytes(columns, people) + besides
    limits.require_memory(needed + _SPARE_BYTES, f"Fitting {columns:,} columns", remedy)
    return needed <= _SMALL_BYTES and limits.has_room(limits.threads * (needed + _SPARE_BYTES))


class TrainingSet:
    """Everyone outside `fold`. The fold after the last holds nobody."""

    def __init__(self, study: Study, fold: int) -> None:
        order = study.id_order()
        training, held_out = order[study.folds[order] != fold], order[study.folds[order] == fold]
        self.fold, self.size, self.order = fold, len(training), np.concatenate([training, held_out])
        self.basis = covariate_basis(study.covariates.iloc[training], refuse_collinear=False)
        self.trait, self.share = study.trait.take(training), len(training) / len(order)
        self.held_out = HeldOut(study, held_out) if len(held_out) else None

    def new_matrix(self, columns: int) -> Array:
        """(columns, people in `order`), to be filled."""
        return np.empty((columns, len(self.order)), np.float32)

    def remove_covariates(self, x: Array) -> None:
        basis = self.basis.astype(np.float32)
        for start in range(0, len(x), 1024):
            rows = x[start : start + 1024, : self.size]
            rows -= rows @ basis @ basis.T


@dataclass
class Problem:
    """The columns of one training set at one level."""

    x: Array  # after `remove_covariates`
    starts: Array  # of the groups that fuse
    neighbours: Array | None = None
    paths: Array | bool = True  # those worth following
    patience: int = 0  # a path does not stop with fewer columns in use

    def solver(self, people: TrainingSet) -> Admm:
        x, trait = self.x[:, : people.size], people.trait
        return Admm(x, self.starts, trait.values, people.basis, trait.binary, self.neighbours)

    def correlations(self, people: TrainingSet, solution: Solution) -> Array:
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
        folds, r2 = np.count_nonzero(~np.isnan(self.validation.correlations), axis=0), self.validation.r2_by_point()
        return {"R2": r2, "FOLDS": folds, "CHOSEN": (np.arange(len(r2)) == self.point).astype(int)}


def tune(
    study: Study,
    build: Callable[[TrainingSet], Levels],
    usable_levels: Array,
    penalties: Array,
    max_iterations: int,
    side_by_side: bool,
) -> Tuned:
    """`penalties` is (paths, steps, 3), for all the people and descending. List the simplest models first.

    `usable_levels` marks those with columns in the final fit.
    """
    shape = len(usable_levels), *penalties.shape[:2]
    validation = _cross_validate(study, build, shape, penalties, max_iterations, side_by_side)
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
    side_by_side: bool,
) -> CrossValidation:
    def one_fold(fold: int) -> tuple[Array, int]:
        log.info(f"Fold {fold + 1} of {study.fold_count}")
        people = TrainingSet(study, fold)
        correlations, failures, levels, last = np.zeros(shape), 0, build(people), None
        for level in range(shape[0]):
            if (problem := levels(level)) and problem is last:
                correlations[level] = correlations[level - 1]
            elif problem:
                correlations[level], failed = _follow_paths(problem, people, penalties, max_iterations)
                failures += failed
            last = problem
        return correlations.ravel(), failures

    def one_point(people: TrainingSet, level: int, path: int, step: int) -> float:
        problem = build(people)(level)
        assert problem is not None
        solution = problem.solver(people).solve(
            penalties[path, [step]] * people.share, _TUNING_TOLERANCE, max_iterations
        )
        return problem.correlations(people, solution)[0]

    folds = range(study.fold_count)
    correlations, failures = zip(*(ordered_map(one_fold, folds) if side_by_side else map(one_fold, folds)), strict=True)
    if sum(failures):
        journal.warn(f"{sum(failures)} fits did not converge in tuning, so they are not chosen (--max-iterations).")
    validation = CrossValidation(np.array(correlations), np.bincount(study.folds))
    # A fold's own phenotypes stop its paths, so they must not decide whether it is scored at the others' choice.
    for fold, point in enumerate(validation.choices()):
        if np.isnan(validation.correlations[fold, point]):
            validation.late[fold] = one_point(TrainingSet(study, fold), *map(int, np.unravel_index(point, shape)))
    return validation


def _follow_paths(problem: Problem, people: TrainingSet, penalties: Array, max_iterations: int) -> tuple[Array, int]:
    """Held-out correlations (paths, steps), and how many points did not converge. All paths advance together."""
    correlations, failures = np.full(penalties.shape[:2], np.nan), 0
    paths, solver, start = np.flatnonzero(problem.paths & np.ones(len(penalties), bool)), problem.solver(people), None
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
        paths, start = paths[going], last.take(going)
        if not len(paths):
            break
    return correlations, failures
