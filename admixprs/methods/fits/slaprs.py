"""slaPRS: each population's score in each window, and its interaction with local ancestry, stacked by elastic net."""

import functools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.gwas_results import GwasResults
from admixprs.cohort.study import Study
from admixprs.core.chromosomes import chromosome_names, sort_keys
from admixprs.core.model import AncestryTerms, Model, WindowTerms
from admixprs.errors import InputError
from admixprs.methods.ancestry.dosages import count_alleles_by_ancestry
from admixprs.methods.fits.candidate_weights import (
    EVERYONE,
    CandidateWeights,
    Population,
    WeightSet,
    candidate_weights_of,
    clumped_weights,
    ld_source,
)
from admixprs.methods.fits.path_tuning import STEPS, Levels, Problem, TrainingSet, require_room, tune
from admixprs.methods.ld.blocks import LdSource
from admixprs.methods.ld.clumping import ClumpRule
from admixprs.methods.scoring.by_ancestry import filled_dosages, window_fractions
from admixprs.methods.validation.cross_validation import Fit
from admixprs.numerics.projection import residuals
from admixprs.runtime.parallel import ordered_map


@dataclass(kw_only=True)
class _Columns(Problem):
    """A level's columns as a grid (windows, 1 + populations, 1 + fractions) of products of two factors.

    Index 0 of either factor is the constant 1, so the grid holds A, S and S * A. Both are centred before they are
    multiplied: a raw S * A is mostly A, by an amount that depends on which allele is counted.
    """

    kept: Array
    sizes: Array  # the SD of each column kept
    score_means: Array  # (windows, populations)
    fraction_means: Array  # (windows, fractions)


class Stack:
    def __init__(
        self, study: Study, candidates: list[CandidateWeights], frequencies: Array, window_bp: int, interacts: bool
    ) -> None:
        """`frequencies` are of each variant's ALT."""
        self.study, self.candidates, self.frequencies = study, candidates, frequencies
        self.ancestry, genotypes = study.ancestry if interacts else None, study.genotypes
        keys, self.window_of = np.unique(
            sort_keys(genotypes.chrom, np.maximum(genotypes.pos - 1, 0) // window_bp), return_inverse=True
        )
        starts = (keys & 0xFFFFFFFF) * window_bp
        self.bounds = np.column_stack([keys >> 32, starts + 1, starts + window_bp])
        cells = len(keys) * len(study.folds) * sum(len(one.labels) for one in candidates)
        columns = len(keys) * ((1 + len(candidates)) * (len(self.ancestry.names) if self.ancestry else 1) - 1)
        besides = 8 * cells + 8 * columns * len(study.folds)
        self.side_by_side = require_room(columns, len(study.folds), "raise --window-mb", besides)
        self.by_ancestry, self.fractions = (
            np.zeros((len(frequencies), 0)),
            np.zeros((len(keys), 0, len(study.folds)), "f4"),
        )
        if ancestry := self.ancestry:
            used = np.unique(np.concatenate([one.rows for source in candidates for one in source.sets.values()]))
            self.by_ancestry = np.zeros((len(frequencies), len(ancestry.names)))
            self.by_ancestry[used] = count_alleles_by_ancestry(genotypes.take_variants(used), ancestry)[0].frequencies
            self.overall = ancestry.global_fractions().mean(axis=0)
            shares = ordered_map(
                lambda bounds: window_fractions(ancestry, bounds, self.overall).T[1:], list(self.bounds)
            )
            self.fractions = np.array(list(shares), np.float32)
        self._external = {one.name: one.scores(study, 0, self._window_scores) for one in candidates if not one.is_own}

    def _window_scores(self, weights: WeightSet, people: Study) -> Array:
        """(candidates, windows, people)."""
        sites, ancestry = people.genotypes.take_variants(weights.rows), people.ancestry if self.ancestry else None
        edges = np.searchsorted(self.window_of[weights.rows], np.arange(len(self.bounds) + 1))
        out = np.zeros((weights.weights.shape[1], len(self.bounds), len(people.folds)), np.float32)

        def work(window: int) -> None:
            for block in sites.blocks(span=slice(edges[window], edges[window + 1])):
                rows = weights.rows[block]
                calls = filled_dosages(sites, block, ancestry, self.by_ancestry[rows], self.frequencies[rows])
                out[:, window] += weights.weights[block].T @ calls

        for _ in ordered_map(work, range(len(self.bounds)), "Scoring windows"):
            pass
        return out

    def levels(self, people: TrainingSet) -> Levels:
        scores = [
            one.scores(self.study, people.fold, self._window_scores) if one.is_own else self._external[one.name]
            for one in self.candidates
        ]
        return lambda level: self._problem(np.stack([own[min(level, len(own) - 1)] for own in scores], axis=1), people)

    def _problem(self, scores: Array, people: TrainingSet) -> Problem | None:
        factors, means, varies = [], [], []
        for values in (scores, self.fractions):
            values = values.take(people.order, axis=2)
            means.append(values[..., : people.size].mean(axis=2, dtype=float))
            varies.append(
                np.pad(
                    np.ptp(values[..., : people.size], axis=2) > 1e-5 * np.abs(means[-1]),
                    ((0, 0), (1, 0)),
                    constant_values=True,
                )
            )
            values -= means[-1][..., None].astype(np.float32)
            factors.append(values)
        kept = varies[0][:, :, None] & varies[1][:, None]
        kept[:, 0, 0] = False
        if not kept[:, 1:].any():
            return None
        x = people.new_matrix(int(kept.sum()))
        for row, (window, score, fraction) in zip(x, np.argwhere(kept).tolist(), strict=True):
            np.multiply(
                factors[0][window, score - 1] if score else 1, factors[1][window, fraction - 1] if fraction else 1, row
            )
        training = x[:, : people.size]
        sizes = np.sqrt(
            np.maximum(np.einsum("ij,ij->i", training, training) / people.size - training.mean(axis=1) ** 2, 1e-24)
        )
        x /= sizes[:, None]
        people.remove_covariates(x)
        return _Columns(x, np.arange(len(x) + 1), kept=kept, sizes=sizes, score_means=means[0], fraction_means=means[1])

    def as_model(self, level: int, columns: _Columns, coefficients: Array) -> Model:
        """Fold the coefficients back into weights on x, x * A and A."""
        grid = np.zeros(columns.kept.shape)
        grid[columns.kept] = coefficients / columns.sizes
        grid[:, :, 0] -= np.einsum("wpa,wa->wp", grid[:, :, 1:], columns.fraction_means)
        grid[:, 0] -= np.einsum("wpa,wp->wa", grid[:, 1:], columns.score_means)
        finals = [one.sets[EVERYONE] for one in self.candidates]
        betas = WeightSet.side_by_side(
            [WeightSet(one.rows, one.weights[:, [min(level, one.weights.shape[1] - 1)]]) for one in finals]
        )
        terms = np.einsum("vp,vpa->va", betas.weights, grid[self.window_of[betas.rows], 1:])
        rows, terms = betas.rows[terms.any(axis=1)], terms[terms.any(axis=1)]
        if not len(rows):
            raise InputError("No population's score helps in any window, so there is no model to write.")
        variants = self.study.genotypes.take_variants(rows).counted_alleles()
        model = Model([self.study.trait.name], variants, terms[:, :1], self.frequencies[rows])
        if self.ancestry:
            # The fractions sum to 1, so a window's constant can ride on them.
            weights = grid[:, 0, :1] + np.pad(grid[:, 0, 1:], ((0, 0), (1, 0)))
            windows = WindowTerms(self.bounds, weights, self.window_of[rows], np.pad(terms[:, 1:], ((0, 0), (1, 0))))
            model.ancestry = AncestryTerms(self.ancestry.names, self.overall, self.by_ancestry[rows], windows=windows)
        return model

    def window_table(self, columns: _Columns, coefficients: Array) -> pd.DataFrame:
        """Coefficients per SD of each column, and the population whose terms weigh most."""
        grid = np.zeros(columns.kept.shape)
        grid[columns.kept] = coefficients
        names, sizes = ["", *(one.name for one in self.candidates)], np.linalg.norm(grid[:, 1:], axis=2)
        table = pd.DataFrame(
            {"#CHROM": chromosome_names(self.bounds[:, 0]), "START": self.bounds[:, 1], "END": self.bounds[:, 2]}
        )
        table["LEANS_ON"] = np.where(sizes.any(axis=1), np.array(names[1:])[sizes.argmax(axis=1)], "NONE")
        for score, fraction in list(np.ndindex(grid.shape[1:]))[1:]:
            factors = [f"SCORE_{names[score]}"] * bool(score)
            factors += [f"FRACTION_{self.ancestry.names[fraction]}"] if self.ancestry and fraction else []
            table["_BY_".join(factors)] = grid[:, score, fraction]
        return table


def _penalty_paths(study: Study, alphas: Array, lambdas: list[float]) -> tuple[Array, Array]:
    """Lambdas as glmnet states them (alphas, steps), and the solver's penalties."""
    people, noise = len(study.folds), residuals(study.trait.values, study.basis).std()
    ridge_unit, curvature = (1, noise**2) if study.trait.binary else (1 / noise, 1)
    sparse = np.geomspace(5, 0.15, STEPS) * noise / np.sqrt(people) / np.maximum(alphas[:, None], 1e-9)
    paths = np.where(alphas[:, None] > 0, sparse, np.geomspace(300, 0.01, STEPS) * curvature / ridge_unit)
    paths = np.tile(np.unique(lambdas)[::-1], (len(alphas), 1)) if lambdas else paths
    return paths, people * paths[..., None] * np.column_stack([alphas * 0, alphas, (1 - alphas) * ridge_unit])[:, None]


@dataclass
class SlaprsSettings:
    thresholds: list[float]  # of p, ascending
    clump: ClumpRule
    window_bp: int
    by_local_ancestry: bool  # model 3
    alphas: list[float]
    lambdas: list[float]  # none for the default path
    max_iterations: int


def build_stack(
    study: Study, populations: list[Population], frequencies: Array, panel: LdSource | None, settings: SlaprsSettings
) -> Stack:
    labels = [f"p {threshold:g}" for threshold in settings.thresholds]
    ld = ld_source(study, panel)

    def weights_of(gwas: GwasResults) -> WeightSet:
        return clumped_weights(ld, gwas, settings.thresholds, settings.clump)

    candidates = [candidate_weights_of(study, population, labels, weights_of) for population in populations]
    return Stack(study, candidates, frequencies, settings.window_bp, settings.by_local_ancestry)


def fit_slaprs(stack: Stack, settings: SlaprsSettings) -> Fit:
    thresholds = settings.thresholds
    count = max(len(one.labels) for one in stack.candidates)
    finals = [one.sets[EVERYONE].weights for one in stack.candidates]
    usable = functools.reduce(np.logical_or, [weights.any(axis=0) for weights in finals], np.zeros(count, bool))
    if not usable.any():
        raise InputError(f"No variant has p under {thresholds[-1]:g} in any GWAS. Loosen --p-thresholds.")
    ratios = np.unique(settings.alphas)[::-1].astype(float)
    paths, penalties = _penalty_paths(stack.study, ratios, settings.lambdas)
    tuned = tune(stack.study, stack.levels, usable, penalties, settings.max_iterations, stack.side_by_side)
    levels, places, steps = np.indices((count, *paths.shape)).reshape(3, -1)
    ready_made = all(one.labels == ["as given"] for one in stack.candidates)
    point = {
        "P_THRESHOLD": np.array([np.nan] if ready_made else thresholds)[levels],
        "ALPHA": ratios[places],
        "LAMBDA": paths[places, steps],
    }
    facts = {"cv_r2": tuned.validation.r2()} | {name.lower(): values[tuned.point] for name, values in point.items()}
    assert isinstance(tuned.problem, _Columns)
    tables = {".windows.tsv": stack.window_table(tuned.problem, tuned.coefficients)}
    return Fit(
        stack.as_model(tuned.level, tuned.problem, tuned.coefficients),
        pd.DataFrame(point | tuned.grid_columns()),
        facts,
        tables,
    )
