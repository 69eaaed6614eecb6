"""slaPRS (Liao et al. 2024): local scores from several populations' GWAS, stacked with local ancestry.

The genome is cut into windows. In window k, S[P, k] is a person's C+T score from population P's GWAS, and A[k] their
fraction of an ancestry there (K ancestries give K - 1 fractions). The columns of all the windows,

    model 1: S[first, k]      model 2: S[P, k] for each P      model 3: S[P, k], A[k] and S[P, k] * A[k]

are standardised and enter one elastic net, with the penalty lambda (alpha |b|_1 + (1 - alpha) |b|^2 / 2). The p
threshold, alpha and lambda are tuned by cross-validation. The fit is then rewritten as weights on variants.

Shapes: S is (windows, populations, people), and A is (windows, fractions, people).
"""

import functools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.ancestry import LocalAncestry
from admixprs.cohort.gwas_results import GwasResults
from admixprs.cohort.study import Study
from admixprs.core.chromosomes import chromosome_names, sort_keys
from admixprs.core.model import AncestryTerms, Model, WindowTerms
from admixprs.errors import InputError
from admixprs.methods.ancestry.dosages import count_alleles_by_ancestry
from admixprs.methods.fits.candidate_weights import (
    EVERYONE,
    READY_MADE,
    CandidateWeights,
    Population,
    WeightSet,
    candidate_weights_of,
    chosen_weights,
    clumped_weights,
    ld_source,
)
from admixprs.methods.fits.path_tuning import STEPS, Levels, Problem, TrainingSet, require_room, tune
from admixprs.methods.ld.blocks import LdSource
from admixprs.methods.ld.clumping import ClumpRule
from admixprs.methods.scoring.by_ancestry import filled_dosages, window_fractions
from admixprs.methods.validation.cross_validation import Fit
from admixprs.numerics.projection import residuals
from admixprs.runtime.parallel import for_each, ordered_map


@dataclass(kw_only=True)
class _Columns(Problem):
    """A level's columns as a grid (windows, 1 + populations, 1 + fractions) of products of two factors.

    Index 0 of either factor is the constant 1, so the grid holds A, S and S * A. Both are centred before they are
    multiplied: a raw S * A is mostly A, by an amount that depends on which allele is counted.
    """

    kept: Array  # the mask of the grid's cells that vary, and so are columns
    sds: Array  # (columns,)
    score_means: Array  # (windows, populations)
    fraction_means: Array  # (windows, fractions)

    def on_grid(self, values: Array) -> Array:
        grid = np.zeros(self.kept.shape)
        grid[self.kept] = values
        return grid


def _centred_factor(values: Array, people: TrainingSet) -> tuple[Array, Array, Array]:
    """S or A minus its mean in the training people; that mean; and (windows, 1 + terms), the mask of what varies."""
    values = values.take(people.order, axis=2)
    training = values[..., : people.size]
    means = training.mean(axis=2, dtype=float)
    varies = np.ptp(training, axis=2) > 1e-5 * np.abs(means)
    values -= means[..., None].astype(np.float32)
    return values, means, np.insert(varies, 0, True, axis=1)


class Stack:
    """A study's windows, with their S and A. `interacts` chooses model 3, and `frequencies` are of each ALT."""

    def __init__(
        self, study: Study, candidates: list[CandidateWeights], frequencies: Array, window_bp: int, interacts: bool
    ) -> None:
        self.study = study
        self.candidates = candidates
        self.frequencies = frequencies
        self.ancestry = study.ancestry if interacts else None
        windows = sort_keys(study.genotypes.chrom, np.maximum(study.genotypes.pos - 1, 0) // window_bp)
        keys, self.window_of = np.unique(windows, return_inverse=True)
        starts = (keys & 0xFFFFFFFF) * window_bp
        self.bounds = np.column_stack([keys >> 32, starts + 1, starts + window_bp])  # chromosome, first, last

        people = len(study.folds)
        score_count = len(keys) * sum(len(one.labels) for one in candidates)
        columns = len(keys) * ((1 + len(candidates)) * (len(self.ancestry.names) if self.ancestry else 1) - 1)
        self.parallel_folds = require_room(columns, people, "raise --window-mb", 8 * people * (score_count + columns))

        self.by_ancestry = np.zeros((len(frequencies), 0))  # frequencies, (variants, ancestries)
        self.fractions = np.zeros((len(keys), 0, people), np.float32)
        if self.ancestry:
            self._measure_ancestry(self.ancestry)
        self._external = {one.name: one.scores(study, 0, self._window_scores) for one in candidates if not one.is_own}

    def _measure_ancestry(self, ancestry: LocalAncestry) -> None:
        """Find A, and the frequencies by ancestry that fill in missing calls."""
        used = np.unique(np.concatenate([one.rows for source in self.candidates for one in source.sets.values()]))
        counts, _ = count_alleles_by_ancestry(self.study.genotypes.take_variants(used), ancestry)
        self.by_ancestry = np.zeros((len(self.frequencies), len(ancestry.names)))
        self.by_ancestry[used] = counts.frequencies
        self.mean_fractions = ancestry.global_fractions().mean(axis=0)

        def fractions_in(bounds: Array) -> Array:
            return window_fractions(ancestry, bounds, self.mean_fractions).T[1:]

        self.fractions = np.array(list(ordered_map(fractions_in, list(self.bounds))), np.float32)

    def _window_scores(self, weights: WeightSet, people: Study) -> Array:
        """One population's S, as (candidates, windows, people)."""
        sites = people.genotypes.take_variants(weights.rows)
        ancestry = people.ancestry if self.ancestry else None
        edges = np.searchsorted(self.window_of[weights.rows], np.arange(len(self.bounds) + 1))
        out = np.zeros((weights.weights.shape[1], len(self.bounds), len(people.folds)), np.float32)

        def work(window: int) -> None:
            for block in sites.blocks(span=slice(edges[window], edges[window + 1])):
                rows = weights.rows[block]
                calls = filled_dosages(
                    sites, block, sites.dosages(block), ancestry, self.by_ancestry[rows], self.frequencies[rows]
                )
                out[:, window] += weights.weights[block].T @ calls

        for_each(work, range(len(self.bounds)), "Scoring windows")
        return out

    def levels(self, people: TrainingSet) -> Levels:
        """The problem at each p threshold. Ready-made weights have one candidate, which serves at every threshold."""
        scores = [
            one.scores(self.study, people.fold, self._window_scores) if one.is_own else self._external[one.name]
            for one in self.candidates
        ]
        return lambda level: self._problem(np.stack([own[min(level, len(own) - 1)] for own in scores], axis=1), people)

    def _problem(self, scores: Array, people: TrainingSet) -> Problem | None:
        scores, score_means, score_varies = _centred_factor(scores, people)
        fractions, fraction_means, fraction_varies = _centred_factor(self.fractions, people)
        kept = score_varies[:, :, None] & fraction_varies[:, None]
        kept[:, 0, 0] = False
        if not kept[:, 1:].any():
            return None
        x = people.new_matrix(int(kept.sum()))
        for row, (window, score, fraction) in zip(x, np.argwhere(kept).tolist(), strict=True):
            first = scores[window, score - 1] if score else 1
            second = fractions[window, fraction - 1] if fraction else 1
            np.multiply(first, second, out=row)
        training = x[:, : people.size]
        variances = np.einsum("ij,ij->i", training, training) / people.size - training.mean(axis=1) ** 2
        sds = np.sqrt(np.maximum(variances, 1e-24))
        x /= sds[:, None]
        people.remove_covariates(x)
        starts = np.arange(len(x) + 1)
        return _Columns(x, starts, kept=kept, sds=sds, score_means=score_means, fraction_means=fraction_means)

    def as_model(self, level: int, columns: _Columns, coefficients: Array) -> Model:
        """Undo the scaling and centring, and give weights on each dosage, on each dosage times A, and on A."""
        grid = columns.on_grid(coefficients / columns.sds)
        grid[:, :, 0] -= np.einsum("wpa,wa->wp", grid[:, :, 1:], columns.fraction_means)
        grid[:, 0] -= np.einsum("wpa,wp->wa", grid[:, 1:], columns.score_means)
        betas = chosen_weights(self.candidates, [min(level, len(one.labels) - 1) for one in self.candidates])
        terms = np.einsum("vp,vpa->va", betas.weights, grid[self.window_of[betas.rows], 1:])
        rows = betas.rows[terms.any(axis=1)]
        terms = terms[terms.any(axis=1)]
        if not len(rows):
            raise InputError("No population's score helps in any window, so there is no model to write.")
        variants = self.study.genotypes.take_variants(rows).counted_alleles()
        model = Model([self.study.trait.name], variants, terms[:, :1], self.frequencies[rows])
        if self.ancestry:
            # The K fractions sum to 1, so a window's constant is added to the weight of each.
            weights = grid[:, 0, :1] + np.insert(grid[:, 0, 1:], 0, 0, axis=1)
            slopes = np.insert(terms[:, 1:], 0, 0, axis=1)
            windows = WindowTerms(self.bounds, weights, self.window_of[rows], slopes)
            frequencies = self.by_ancestry[rows]
            model.ancestry = AncestryTerms(self.ancestry.names, self.mean_fractions, frequencies, windows=windows)
        return model

    def window_table(self, columns: _Columns, coefficients: Array) -> pd.DataFrame:
        """Coefficients per SD of each column, and the population whose terms weigh most."""
        grid = columns.on_grid(coefficients)
        names = [one.name for one in self.candidates]
        sizes = np.linalg.norm(grid[:, 1:], axis=2)
        table = pd.DataFrame(
            {"#CHROM": chromosome_names(self.bounds[:, 0]), "START": self.bounds[:, 1], "END": self.bounds[:, 2]}
        )
        table["LEANS_ON"] = np.where(sizes.any(axis=1), np.array(names)[sizes.argmax(axis=1)], "NONE")
        for score, fraction in list(np.ndindex(grid.shape[1:]))[1:]:
            factors = [f"SCORE_{names[score - 1]}"] if score else []
            factors += [f"FRACTION_{self.ancestry.names[fraction]}"] if self.ancestry and fraction else []
            table["_BY_".join(factors)] = grid[:, score, fraction]
        return table


def _penalty_paths(study: Study, alphas: Array, lambdas: list[float]) -> tuple[Array, Array]:
    """Lambdas on glmnet's scale, (alphas, steps), and the solver's weights on fusion, sparsity and ridge for each."""
    people = len(study.folds)
    noise = residuals(study.trait.values, study.basis).std()
    # glmnet standardises a continuous trait, which rescales its ridge penalty.
    ridge_unit = 1 if study.trait.binary else 1 / noise
    if lambdas:
        paths = np.tile(np.unique(lambdas)[::-1], (len(alphas), 1))
    else:
        curvature = noise**2 if study.trait.binary else 1
        sparse = np.geomspace(5, 0.15, STEPS) * noise / np.sqrt(people) / np.maximum(alphas[:, None], 1e-9)
        ridge = np.geomspace(300, 0.01, STEPS) * curvature / ridge_unit
        paths = np.where(alphas[:, None] > 0, sparse, ridge)
    mixtures = np.column_stack([np.zeros_like(alphas), alphas, (1 - alphas) * ridge_unit])
    return paths, people * paths[..., None] * mixtures[:, None]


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
    alphas = np.unique(settings.alphas)[::-1].astype(float)
    lambdas, penalties = _penalty_paths(stack.study, alphas, settings.lambdas)
    tuned = tune(stack.study, stack.levels, usable, penalties, settings.max_iterations, stack.parallel_folds)
    assert isinstance(tuned.problem, _Columns)

    levels, paths, steps = np.indices((count, *lambdas.shape)).reshape(3, -1)
    ready_made = all(one.labels == READY_MADE for one in stack.candidates)
    points = {
        "P_THRESHOLD": np.array([np.nan] if ready_made else thresholds)[levels],
        "ALPHA": alphas[paths],
        "LAMBDA": lambdas[paths, steps],
    }
    model = stack.as_model(tuned.level, tuned.problem, tuned.coefficients)
    tables = {".windows.tsv": stack.window_table(tuned.problem, tuned.coefficients)}
    return Fit(model, pd.DataFrame(points | tuned.grid_columns()), tuned.facts(points), tables)
