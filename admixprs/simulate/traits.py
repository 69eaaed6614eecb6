"""True effects, the traits that they cause, and GWAS of those traits.

A causal variant has a normal effect in each ancestry. With probability p_shared these are identical, as in the
simulations of Sun et al. (2024). Otherwise their correlation is rho, as in Liao et al. (2024). A person's genetic value
sums, over haplotypes, the ALT alleles' effects in the local ancestry. A continuous trait adds noise of variance 1 - h2,
and effects of age and sex. Its binary form is a threshold on that liability.

Shapes: genetic values and phenotypes are (traits, people).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.errors import InputError, UsageError
from admixprs.numerics.p_values import logp_of_z
from admixprs.runtime.parallel import ordered_map
from admixprs.simulate.founders import Founders
from admixprs.simulate.mosaics import Mosaics

_COMMON_MAF = 0.05
_AGE_EFFECT = 0.02
_SEX_EFFECT = 0.3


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

    traits: Array  # (rows,) the trait's number
    variants: Array  # (rows,) the variant's row among the founders'
    sizes: Array  # (rows, ancestries), per ALT allele
    trait_count: int


def draw_effects(founders: Founders, names: list[str], architecture: Architecture, rng: np.random.Generator) -> Effects:
    """Effects of variance 1, which `scale_to_heritability` then scales."""
    common = np.abs(founders.frequencies() - 0.5) < 0.5 - _COMMON_MAF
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


def scale_to_heritability(effects: Effects, population: Mosaics, h2: float) -> Array:
    """Scale the effects in place, so that the genetic values have variance h2 in `population`, and return those."""
    values = genetic_values(population, effects)
    scales = np.sqrt(h2 / np.maximum(values.var(axis=1), 1e-300))
    effects.sizes *= scales[effects.traits, None]
    return values * scales[:, None]


def with_noise(values: Array, h2: float, rng: np.random.Generator) -> Array:
    return values + np.sqrt(1 - h2) * rng.normal(size=values.shape)


@dataclass
class Phenotypes:
    sex: Array  # (people,) 1 or 2
    age: Array  # (people,)
    genetic_values: Array
    continuous: Array
    is_case: Array


def draw_phenotypes(values: Array, h2: float, prevalence: float, rng: np.random.Generator) -> Phenotypes:
    people: int = values.shape[1]
    sex = rng.integers(1, 3, people)
    age = rng.integers(40, 80, people)
    liability = with_noise(values - values.mean(axis=1, keepdims=True), h2, rng)
    liability += _AGE_EFFECT * (age - 60) + _SEX_EFFECT * (sex - 1.5)
    is_case = liability > np.quantile(liability, 1 - prevalence, axis=1, keepdims=True)
    return Phenotypes(sex, age, values, liability, is_case)


def marginal_gwas(population: Mosaics, phenotypes: Array) -> list[dict[str, Array]]:
    """Each trait's columns of GWAS results, with log10 p as P.

    No genotypes are made: x'y comes from the phenotypes summed by founder copied, and x'x is taken as 2 n f (1 - f).
    """
    genome = population.genome
    people = population.size
    centred = np.repeat(phenotypes - phenotypes.mean(axis=1, keepdims=True), 2, axis=1)

    def work(segment: int) -> Array:
        sources = population.sources(segment)
        founders = genome.founders.edges[-1]
        sums = np.array([np.bincount(sources, weights, founders) for weights in (None, *centred)], float)
        return sums @ genome.founders.alleles(genome.rows(segment)).T

    copies, *xty_by_trait = np.hstack(list(ordered_map(work, genome.segments, "Simulating a GWAS")))
    frequency = copies / (2 * people)
    xtx = np.where((copies > 0) & (copies < 2 * people), 2 * people * frequency * (1 - frequency), np.nan)
    n = np.full(len(copies), people)
    results = []
    for xty, variance in zip(xty_by_trait, phenotypes.var(axis=1), strict=True):
        beta = xty / xtx
        se = np.sqrt(np.maximum(variance - beta * xty / people, 0.01 * variance) / xtx)
        results.append({"A1_FREQ": frequency, "N": n, "BETA": beta, "SE": se, "P": -logp_of_z(beta / se)})
    return results
