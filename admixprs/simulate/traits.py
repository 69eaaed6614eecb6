"""True effects, the traits that they cause, and GWAS of those traits."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.errors import InputError, UsageError
from admixprs.numerics.p_values import logp_of_z
from admixprs.runtime.parallel import ordered_map
from admixprs.simulate.founders import Founders
from admixprs.simulate.mosaics import Mosaics

_COMMON = 0.05


@dataclass
class Architecture:
    traits: int
    causal: float  # variants for each trait; below 1, their proportion
    causal_in: str | None  # the one ancestry in which they are common; by default, all
    p_shared: float  # the chance that a variant's effects are identical
    rho: float  # the cross-ancestry correlation of the other effects


@dataclass
class Effects:
    """A row per causal variant of each trait."""

    traits: Array
    variants: Array
    sizes: Array  # (rows, ancestries), per ALT allele
    trait_count: int


def draw_effects(founders: Founders, names: list[str], architecture: Architecture, rng: np.random.Generator) -> Effects:
    common = np.abs(founders.frequencies() - 0.5) < 0.5 - _COMMON
    if architecture.causal_in and architecture.causal_in not in names:
        raise UsageError(f"--causal-in must be one of {', '.join(names)}.")
    eligible = np.flatnonzero((common == [architecture.causal_in in (None, name) for name in names]).all(axis=1))
    count = max(1, round(architecture.causal if architecture.causal >= 1 else architecture.causal * len(common)))
    if count > len(eligible):
        raise InputError(f"Only {len(eligible):,} variants are common enough to be causal. Lower --causal.")
    variants = np.concatenate([np.sort(rng.choice(eligible, count, replace=False)) for _ in range(architecture.traits)])
    rho = np.where(rng.random((len(variants), 1)) < architecture.p_shared, 1, architecture.rho)
    sizes = np.sqrt(rho) * rng.normal(size=rho.shape) + np.sqrt(1 - rho) * rng.normal(size=(len(rho), len(names)))
    return Effects(np.repeat(np.arange(architecture.traits), count), variants, sizes, architecture.traits)


def genetic_values(population: Mosaics, effects: Effects) -> Array:
    """(traits, people)."""
    genome = population.genome
    segments = np.searchsorted(genome.edges, effects.variants, "right") - 1
    founder_codes = np.repeat(np.arange(effects.sizes.shape[1]), np.diff(genome.founders.edges))
    values = np.zeros((effects.trait_count, 2 * population.size))
    for segment, rows in pd.Series(segments).groupby(segments).indices.items():
        by_founder = genome.founders.alleles(effects.variants[rows]) * effects.sizes[rows][:, founder_codes]
        sources = population.sources(segment)
        for trait in np.unique(effects.traits[rows]):
            values[trait] += by_founder[effects.traits[rows] == trait].sum(axis=0)[sources]
    return values[:, ::2] + values[:, 1::2]


def marginal_gwas(population: Mosaics, phenotypes: Array) -> list[dict[str, Array]]:
    """Each trait's columns of results. Sums by founder stand in for the genotypes, whose variance is 2f(1 - f)."""
    genome, people = population.genome, population.size
    centred = np.repeat(phenotypes - phenotypes.mean(axis=1, keepdims=True), 2, axis=1)

    def work(segment: int) -> Array:
        sources, founders = population.sources(segment), genome.founders.edges[-1]
        sums = np.array([np.bincount(sources, weights, founders) for weights in (None, *centred)], float)
        return sums @ genome.founders.alleles(genome.rows(segment)).T

    copies, *products = np.hstack(list(ordered_map(work, genome.segments, "Simulating a GWAS")))
    frequency = copies / (2 * people)
    squares = np.where((copies > 0) & (copies < 2 * people), 2 * people * frequency * (1 - frequency), np.nan)
    results = []
    for product, variance in zip(products, phenotypes.var(axis=1), strict=True):
        beta = product / squares
        se = np.sqrt(np.maximum(variance - beta * product / people, 0.01 * variance) / squares)
        results.append(
            {
                "A1_FREQ": frequency,
                "N": np.full(len(se), people),
                "BETA": beta,
                "SE": se,
                "P": -logp_of_z(beta / se),
            }
        )
    return results
