"""GAUDI: a fused lasso on ancestry-specific dosages, tuned by cross-validation that screens inside each fold."""

import functools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.gwas_results import GwasResults
from admixprs.cohort.study import Study
from admixprs.core.model import Model
from admixprs.errors import InputError
from admixprs.methods.ancestry.dosages import ancestry_model, split_dosages
from admixprs.methods.fits.gaudi_candidates import CandidateRules, Candidates, choose_candidates
from admixprs.methods.fits.path_tuning import STEPS, Levels, Problem, TrainingSet, require_room, tune
from admixprs.methods.validation.cross_validation import Fit
from admixprs.methods.validation.screening import screen_by_fold, screen_by_gwas
from admixprs.numerics.projection import residuals

# Accuracy can dip while the weights are still fused and rise again as they part. Small fits are cheap to follow on.
_PATIENCE = 500


@dataclass
class GaudiSettings:
    thresholds: Array  # -log10 p
    gammas: list[float]
    lambdas: list[float]  # none for the default path
    candidates: CandidateRules
    max_iterations: int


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
        path = np.geomspace(3 * noise / np.where(ratios > 0, ratios, 1), 0.03 * noise / (1 + ratios), STEPS).T
        given = np.tile(np.unique(lambdas)[::-1].astype(float), (len(ratios), 1))
        return cls(np.unique(thresholds)[::-1], ratios, given if lambdas else path)


def _dosage_columns(study: Study, candidates: Candidates, rows: Array, people: TrainingSet) -> Array:
    """A column for each variant of `rows` and each ancestry that has copies of it."""
    present, by_position = candidates.counts.copies[rows] > 0, np.argsort(rows)
    x = people.new_matrix(int(present.sum()))
    genotypes, frequencies = candidates.genotypes.take_variants(rows[by_position]), candidates.counts.frequencies[rows]
    columns = np.cumsum(present).reshape(present.shape) - 1

    def work(block: slice, calls: Array) -> None:
        ranks = by_position[block]
        dosages = split_dosages(calls, study.local_ancestry.at(genotypes, block), frequencies[ranks])
        x[columns[ranks][present[ranks]]] = dosages[present[ranks]].take(people.order, axis=1)

    for _ in genotypes.scan(work, "Reading dosages", phased=True):
        pass
    people.remove_covariates(x)
    return x


def _levels(study: Study, candidates: Candidates, grid: Grid, people: TrainingSet) -> Levels:
    """The index variants stand in order of p, so each threshold's columns are a prefix of one matrix."""
    rows, logp = candidates.index_variants(people.fold, grid.thresholds[-1])
    x = _dosage_columns(study, candidates, rows, people)
    starts = np.concatenate([[0], np.cumsum((candidates.counts.copies[rows] > 0).sum(axis=1))])

    @functools.cache
    def first(count: int) -> Problem:
        neighbours = np.argsort(np.repeat(rows[:count], np.diff(starts[: count + 1])), kind="stable")
        # Without sparsity each variant's mean effect is unpenalised, which needs far more people than variants.
        paths = (grid.gammas > 0) | (2 * count <= people.size) | (len(grid.gammas) == 1)
        return Problem(x[: starts[count]], starts[: count + 1], neighbours, paths, _PATIENCE)

    return lambda level: first(count) if (count := np.count_nonzero(logp >= grid.thresholds[level])) else None


def fit_gaudi(study: Study, gwas: GwasResults | None, settings: GaudiSettings) -> Fit:
    """Variants are screened by `gwas` or, without one, inside each fold."""
    loosest = float(settings.thresholds.min())
    screen = screen_by_gwas(study, gwas, loosest) if gwas else screen_by_fold(study, loosest)
    candidates = choose_candidates(study, screen, loosest, settings.candidates)
    grid = Grid.of(study, settings.thresholds, settings.gammas, settings.lambdas)
    chosen_rows = [candidates.index_variants(study.fold_count, threshold)[0] for threshold in grid.thresholds]
    counts = np.array([len(rows) for rows in chosen_rows])
    if not counts.any():
        raise InputError(f"No usable variant has p under {10 ** -grid.thresholds[-1]:.3g}. Loosen --p-thresholds.")
    per_variant = np.count_nonzero(candidates.counts.copies, axis=1)
    side_by_side = require_room(
        int((np.isfinite(candidates.logp) @ per_variant).max()),
        len(study.folds),
        "lower --max-variants or --p-thresholds",
    )
    penalties = grid.lambdas[..., None] * np.array([[1, gamma, 0] for gamma in grid.gammas])[:, None]
    build = functools.partial(_levels, study, candidates, grid)
    tuned = tune(study, build, counts > 0, penalties, settings.max_iterations, side_by_side)
    levels, paths, steps = np.indices((len(counts), *grid.lambdas.shape)).reshape(3, -1)
    point = {
        "P_THRESHOLD": 10 ** -grid.thresholds[levels],
        "GAMMA": grid.gammas[paths],
        "LAMBDA": grid.lambdas[paths, steps],
    }
    table = pd.DataFrame(point | {"VARIANTS": counts[levels]} | tuned.grid_columns())
    facts = {"cv_r2": tuned.validation.r2()} | {name.lower(): values[tuned.point] for name, values in point.items()}
    return Fit(_as_model(study, candidates, chosen_rows[tuned.level], tuned.coefficients), table, facts)


def _as_model(study: Study, candidates: Candidates, rows: Array, coefficients: Array) -> Model:
    present = candidates.counts.copies[rows] > 0
    weights = np.zeros(present.shape)
    weights[present] = coefficients
    weights = np.where(present, weights, (weights.sum(axis=1) / present.sum(axis=1))[:, None])
    kept = np.flatnonzero(weights.any(axis=1))
    kept = kept[np.argsort(rows[kept])]
    sites = candidates.genotypes.take_variants(rows[kept])
    return ancestry_model(study, sites, candidates.counts.take(rows[kept]), weights[kept])
