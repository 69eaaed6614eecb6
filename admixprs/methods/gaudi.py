"""GAUDI: a fused lasso on ancestry-specific dosages, tuned by cross-validation that screens inside each fold."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.phenotypes import covariate_basis, residuals
from admixprs.cohort.study import Study
from admixprs.errors import InputError
from admixprs.formats.model import AncestryTerms, Model
from admixprs.methods.ancestry_dosages import split_dosages
from admixprs.methods.cross_validation import CrossValidation, HeldOut
from admixprs.methods.gaudi_candidates import Candidates
from admixprs.runtime.journal import journal, log
from admixprs.runtime.resources import limits
from admixprs.solvers.curvature import working_bytes
from admixprs.solvers.fused_lasso import FusedLasso, Solution

_LAMBDAS, _LAMBDAS_PER_BATCH = 20, 4
_TUNING_TOLERANCE, _FINAL_TOLERANCE = 3e-3, 2e-5
# A path stops once this share of its columns is in use and its held-out correlation has fallen this far.
_DENSE, _FALL = 0.3, 0.002


@dataclass
class Grid:
    thresholds: Array  # -log10 p, the strictest first
    gammas: Array  # the sparsest first
    lambdas: Array  # (gammas, steps), descending, for all the people

    @classmethod
    def of(cls, study: Study, thresholds: Array, gammas: list[float], lambdas: list[float]) -> "Grid":
        """The default path runs from where noise alone moves no coefficient to far below. It ignores the genotypes."""
        ratios = np.unique(gammas)[::-1].astype(float)
        noise = residuals(study.trait.values, study.basis).std() * np.sqrt(len(study.folds) / 2)
        path = np.geomspace(3 * noise / np.where(ratios > 0, ratios, 1), 0.03 * noise / (1 + ratios), _LAMBDAS).T
        given = np.tile(np.unique(lambdas)[::-1].astype(float), (len(ratios), 1))
        return cls(np.unique(thresholds)[::-1], ratios, given if lambdas else path)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.thresholds), *self.lambdas.shape


@dataclass
class GaudiFit:
    model: Model
    table: pd.DataFrame  # a row per grid point
    cv_r2: float
    chosen: dict[str, float]
    ancestry_copies: Array  # (model's variants, ancestries)


class _Fold:
    """The columns of one training set's index variants, in order of p, so that each threshold is a prefix."""

    def __init__(self, study: Study, candidates: Candidates, fold: int, min_logp: float) -> None:
        self.rows, self._logp = candidates.index_variants(fold, min_logp)
        self.present = candidates.counts.copies[self.rows] > 0
        self._starts = np.concatenate([[0], np.cumsum(self.present.sum(axis=1))])
        order = study.id_order()
        training, held_out = order[study.folds[order] != fold], order[study.folds[order] == fold]
        limits.require_memory(
            4 * self._starts[-1] * len(order) + working_bytes(self._starts[-1], len(training)),
            f"Fitting {len(self.rows):,} variants",
            "lower --max-variants or --p-thresholds",
        )
        x = self._columns(study, candidates, np.concatenate([training, held_out]))
        self._x, self.held_out_x = x[:, : len(training)], x[:, len(training) :]
        self._basis = covariate_basis(study.covariates.iloc[training], refuse_collinear=False)
        basis = self._basis.astype(np.float32)
        for start in range(0, len(x), 1024):
            rows = self._x[start : start + 1024]
            rows -= rows @ basis @ basis.T
        self._trait, self.share = study.trait.take(training), len(training) / len(order)
        self.held_out, self.people = HeldOut(study, held_out) if len(held_out) else None, len(training)

    def _columns(self, study: Study, candidates: Candidates, people: Array) -> Array:
        x, by_position = np.empty((self._starts[-1], len(people)), np.float32), np.argsort(self.rows)
        genotypes = candidates.genotypes.take_variants(self.rows[by_position])
        frequencies = candidates.counts.frequencies[self.rows]
        columns = np.cumsum(self.present).reshape(self.present.shape) - 1

        def work(block: slice, calls: Array) -> None:
            ranks = by_position[block]
            dosages = split_dosages(calls, study.local_ancestry.at(genotypes, block), frequencies[ranks])
            x[columns[ranks][self.present[ranks]]] = dosages[self.present[ranks]].take(people, axis=1)

        for _ in genotypes.scan(work, "Reading dosages", phased=True):
            pass
        return x

    def variants_at(self, threshold: float) -> int:
        return int(np.count_nonzero(self._logp >= threshold))

    def solver(self, variants: int) -> FusedLasso:
        starts = self._starts[: variants + 1]
        neighbours = np.argsort(np.repeat(self.rows[:variants], np.diff(starts)), kind="stable")
        return FusedLasso(
            self._x[: starts[-1]], starts, self._trait.values, self._basis, self._trait.binary, neighbours
        )

    def correlations(self, solution: Solution) -> Array:
        assert self.held_out is not None
        scores = solution.coefficients @ self.held_out_x[: solution.coefficients.shape[1]]
        return np.where(solution.converged, self.held_out.correlations(scores), np.nan)


def _follow_paths(fold: _Fold, variants: int, grid: Grid, max_iterations: int) -> tuple[Array, int]:
    """Held-out correlations (gammas, steps), and how many points did not converge. All paths advance together."""
    correlations, failures = np.full(grid.lambdas.shape, np.nan), 0
    # Without sparsity each variant's mean effect is unpenalised, which needs far more people than variants.
    paths = np.flatnonzero((grid.gammas > 0) | (2 * variants <= fold.people) | (len(grid.gammas) == 1))
    solver, start = fold.solver(variants), None
    for first in range(0, grid.lambdas.shape[1], _LAMBDAS_PER_BATCH):
        steps = slice(first, first + _LAMBDAS_PER_BATCH)
        lambdas = grid.lambdas[paths, steps] * fold.share
        each = np.repeat(np.arange(len(paths)), lambdas.shape[1])
        gammas = grid.gammas[paths][each]
        solution = solver.solve(lambdas.ravel(), gammas, _TUNING_TOLERANCE, max_iterations, start and start.take(each))
        correlations[paths, steps] = found = fold.correlations(solution).reshape(lambdas.shape)
        failures += int(np.count_nonzero(~solution.converged))
        last = solution.take(np.arange(lambdas.shape[1] - 1, lambdas.size, lambdas.shape[1]))
        overfits = ((last.coefficients != 0).mean(axis=1) > _DENSE) & (found[:, -1] < found.max(axis=1) - _FALL)
        going = last.converged & ~overfits
        paths, start = paths[going], last.take(going)
        if not len(paths):
            break
    return correlations, failures


def _cross_validate(study: Study, candidates: Candidates, grid: Grid, max_iterations: int) -> CrossValidation:
    correlations, failures = np.zeros((study.fold_count, *grid.shape)), 0
    for number in range(study.fold_count):
        fold = _Fold(study, candidates, number, grid.thresholds[-1])
        log.info(f"Fold {number + 1} of {study.fold_count}: {len(fold.rows):,} index variants")
        counts = [fold.variants_at(threshold) for threshold in grid.thresholds]
        for variants in set(counts) - {0}:
            correlations[number, np.equal(counts, variants)], failed = _follow_paths(
                fold, variants, grid, max_iterations
            )
            failures += failed
        del fold
    if failures:
        journal.warn(
            f"{failures} fits did not converge in tuning, and their grid points are not chosen (--max-iterations)."
        )
    validation = CrossValidation(correlations.reshape(study.fold_count, -1), np.bincount(study.folds))
    # A fold's own phenotypes stop its paths, so they must not decide whether it is scored at the others' choice.
    for number, point in enumerate(validation.choices()):
        if np.isnan(validation.correlations[number, point]):
            threshold, gamma, step = np.unravel_index(point, grid.shape)
            fold = _Fold(study, candidates, number, float(grid.thresholds[threshold]))
            penalties = grid.lambdas[gamma, [step]] * fold.share, grid.gammas[[gamma]]
            solution = fold.solver(len(fold.rows)).solve(*penalties, _TUNING_TOLERANCE, max_iterations)
            validation.late[number] = fold.correlations(solution)[0]
            del fold
    return validation


def fit_gaudi(study: Study, candidates: Candidates, grid: Grid, max_iterations: int) -> GaudiFit:
    everyone = study.fold_count
    counts = np.array([len(candidates.index_variants(everyone, threshold)[0]) for threshold in grid.thresholds])
    if not counts.any():
        raise InputError(f"No usable variant has p under {10 ** -grid.thresholds[-1]:.3g}. Loosen --p-thresholds.")
    validation = _cross_validate(study, candidates, grid, max_iterations)
    thresholds, gammas, steps = np.unravel_index(np.arange(np.prod(grid.shape)), grid.shape)
    usable = (counts[thresholds] > 0) & ~np.isnan(validation.r2_by_point())
    if not usable.any():
        raise InputError("No grid point converged in every fold. Raise --max-iterations, --lambda or --gamma.")
    point = validation.best(among=usable)
    fold = _Fold(study, candidates, everyone, grid.thresholds[thresholds[point]])
    coefficients, moved = _final_fit(
        fold, grid.lambdas[gammas[point], steps[point] :], grid.gammas[gammas[point]], max_iterations
    )
    point += moved
    table = pd.DataFrame(
        {
            "P_THRESHOLD": 10 ** -grid.thresholds[thresholds],
            "GAMMA": grid.gammas[gammas],
            "LAMBDA": grid.lambdas[gammas, steps],
            "VARIANTS": counts[thresholds],
            "R2": validation.r2_by_point(),
            "FOLDS": np.count_nonzero(~np.isnan(validation.correlations), axis=0),
            "CHOSEN": (np.arange(len(steps)) == point).astype(int),
        }
    )
    chosen = {name.lower(): table[name][point] for name in ("P_THRESHOLD", "GAMMA", "LAMBDA")}
    model, copies = _as_model(study, candidates, fold, coefficients)
    return GaudiFit(model, table, validation.r2(), chosen, copies)


def _final_fit(fold: _Fold, lambdas: Array, gamma: float, max_iterations: int) -> tuple[Array, int]:
    """At the first of `lambdas` that keeps a variant, and its place."""
    solver = fold.solver(len(fold.rows))
    for step in range(len(lambdas)):
        solution = solver.solve(lambdas[[step]], np.array([gamma]), _FINAL_TOLERANCE, max_iterations)
        if not solution.converged[0]:
            raise InputError(
                f"The final fit (gamma {gamma:g}, lambda {lambdas[step]:g}) did not converge in {max_iterations:,} "
                "iterations. Raise --max-iterations, or give larger --lambda or --gamma values."
            )
        if solution.coefficients.any():
            return solution.coefficients[0], step
    raise InputError("Every weight is zero at these penalties. Give smaller --lambda values.")


def _as_model(study: Study, candidates: Candidates, fold: _Fold, coefficients: Array) -> tuple[Model, Array]:
    weights = np.zeros(fold.present.shape)
    weights[fold.present] = coefficients
    weights = np.where(fold.present, weights, (weights.sum(axis=1) / fold.present.sum(axis=1))[:, None])
    kept = np.flatnonzero(weights.any(axis=1))
    kept = kept[np.argsort(fold.rows[kept])]
    rows, weights, ancestry = fold.rows[kept], weights[kept], study.local_ancestry
    counts, fractions = candidates.counts.take(rows), ancestry.global_fractions().mean(axis=0)
    terms = AncestryTerms(ancestry.names, fractions, counts.frequencies, weights)
    variants = candidates.genotypes.take_variants(rows).counted_alleles()
    model = Model([study.trait.name], variants, (weights @ fractions)[:, None], counts.overall_frequencies, terms)
    return model, counts.copies
