"""The prior on a variant's effects, whose mixture weights each chain learns as it runs."""

from dataclasses import dataclass

import numpy as np

from admixprs.arrays import Array
from admixprs.numerics.gibbs import Chain, Components, Correlations

# Per allele, on a trait of unit variance.
VARIANCES = np.array([3e-5, 3e-4, 3e-3, 3e-2, 0.3])
_CORRELATIONS = np.array([0.995, 0.4])
_FIRST_HERITABILITY, _TYPICAL_VARIANCE = 0.1, 0.3
_COMMON_VARIANCE = 2 * 0.05 * 0.95
# EM creeps where the data say little about a weight, so the burn-in takes longer steps.
_EAGERNESS = 3.0
_BORROWED = 3.0  # effects' worth of the pooled weights


@dataclass
class Posterior:
    means: Array  # (variants, ancestries)
    probabilities: Array  # (variants, 2): of an effect, and of one that differs by ancestry
    explained: Array  # (draws, ancestries): the genetic variance in an unadmixed person
    products: Array  # (ancestries, ancestries): the mean, over draws, of the effects' cross-products


def frequency_strata(variances: Array) -> Array:
    """Common in every ancestry, in some, or in none. Effects grow as alleles get rare, so each learns its own prior."""
    common = variances > _COMMON_VARIANCE
    return np.unique(common.any(axis=1) * 1 + common.all(axis=1), return_inverse=True)[1]


class LearningChain:
    def __init__(self, ld: Correlations, scales: Array, strata: Array, seed: list[int]) -> None:
        correlations, ancestries = _CORRELATIONS[: ld.layers], ld.layers
        shapes = correlations[:, None, None] + (1 - correlations[:, None, None]) * np.eye(ancestries)
        components = Components(
            (VARIANCES[:, None, None, None] * shapes).reshape(-1, ancestries, ancestries),
            jumps=np.repeat(VARIANCES > 1e-3, len(shapes)),
            marks=np.tile(np.arange(len(shapes)) > 0, len(VARIANCES)),
        )
        self._chain, self._sizes = Chain(ld, scales, components, strata, seed), np.bincount(strata)[:, None]
        self._typical = np.square(scales).mean(axis=1, keepdims=True)
        first = np.minimum(_FIRST_HERITABILITY / (len(VARIANCES) * _TYPICAL_VARIANCE * VARIANCES * len(scales)), 0.1)
        self._floor, self._by_size = 0.02 * first[-1], np.tile(first, (len(self._sizes), 1))
        self._by_shape = np.full((len(VARIANCES), len(shapes)), 1 / len(shapes))

    def _sweep(self, eagerness: float, kept: bool) -> None:
        weights = self._by_size[:, :, None] * self._by_shape / (1 - self._by_size.sum(axis=1))[:, None, None]
        counts = self._chain.sweep(np.log(weights).reshape(len(weights), -1), kept).reshape(weights.shape)
        by_size, by_shape = counts.sum(axis=2), counts.sum(axis=0)
        pooled = by_size.sum(axis=0) / self._sizes.sum() + 1e-12
        wanted = (by_size + _BORROWED) / (self._sizes + _BORROWED / pooled)
        self._by_size = np.maximum(self._by_size * np.clip((wanted / self._by_size) ** eagerness, 0.5, 2), self._floor)
        self._by_size /= np.maximum(self._by_size.sum(axis=1, keepdims=True) / 0.9, 1)
        # Small effects say little about their correlation, so they follow the larger ones.
        informed = np.minimum(VARIANCES, 3e-3) @ by_shape + 1e-3
        borrowed = (10 * _BORROWED * np.maximum(3e-3 / VARIANCES, 0.1))[:, None]
        wanted = by_shape + borrowed * informed / informed.sum()
        self._by_shape *= np.clip((wanted / wanted.sum(axis=1, keepdims=True) / self._by_shape) ** eagerness, 0.5, 2)
        self._by_shape = np.maximum(self._by_shape / self._by_shape.sum(axis=1, keepdims=True), 0.005)

    def run(self, precision: Array, pull: Array, sweeps: tuple[int, int]) -> Posterior:
        """Discard sweeps[0] sweeps and average sweeps[1]. A later run starts where this one ends."""
        chain, explained, products = self._chain, [], []
        chain.observe(precision, pull)
        for number in range(sweeps[0]):
            self._sweep(1 + (_EAGERNESS - 1) * (1 < number < 0.8 * sweeps[0]), kept=False)
        for number in range(sweeps[1]):
            self._sweep(1, kept=True)
            if number % 2 == 0:
                explained.append(chain.explained())
                products.append(chain.effects.T @ (chain.effects * self._typical))
        return Posterior(chain.means, chain.probabilities, np.array(explained), np.mean(products, axis=0))
