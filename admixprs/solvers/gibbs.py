"""Gibbs sampling of grouped effects under a Gaussian likelihood and a prior that mixes zero with normals.

The likelihood is exp(h'b - b'Pb / 2) for a dense precision P, so summary statistics, individual data and any sum of
them look alike. A group is one variant's K effects.
"""

from dataclasses import dataclass

import numpy as np

from admixprs.arrays import Array
from admixprs.runtime.jit import vector_kernel


@dataclass
class Conditionals:
    """What each group's conditional distribution needs, for each normal component of the prior."""

    roots: Array  # (groups, components, K, K): the posterior covariance is root root'
    log_odds: Array  # (groups, components): against zero, before the data's pull and the mixture weights

    @classmethod
    def of(cls, diagonal: Array, covariances: Array, scales: Array) -> "Conditionals":
        """`diagonal` holds P's blocks (groups, K, K). Group j's prior covariances are `covariances * scales[j]`."""
        priors = np.linalg.cholesky(covariances) * np.sqrt(scales)[:, None, None, None]
        inner = np.eye(diagonal.shape[1]) + priors.transpose(0, 1, 3, 2) @ diagonal[:, None] @ priors
        if diagonal.shape[1] == 1:
            return cls(priors / np.sqrt(inner), -np.log(inner[..., 0, 0]) / 2)
        factors = np.linalg.cholesky(inner)
        roots = np.ascontiguousarray(priors @ np.linalg.inv(factors).transpose(0, 1, 3, 2))
        return cls(roots, -np.log(np.einsum("gcii->gci", factors)).sum(axis=2))


@vector_kernel
def sweep(
    precision: Array,
    residual: Array,
    effects: Array,
    roots: Array,
    log_odds: Array,
    log_weights: Array,
    rng: np.random.Generator,
    means: Array,
    shares: Array,
) -> None:
    """Redraw each group once. `residual` is h - P b, and is kept so; `log_weights` are relative to zero's.

    Adds the conditional means to `means` (groups, K), and the components' probabilities to `shares`.
    """
    groups, components, size, _ = roots.shape
    pull, whitened, odds = np.empty(size), np.empty((components, size)), np.empty(components)
    for group in range(groups):
        first = group * size
        for row in range(size):
            pull[row] = residual[first + row]
            for column in range(size):
                pull[row] += precision[first + row, first + column] * effects[group, column]
        largest = 0.0
        for component in range(components):
            odds[component] = log_odds[group, component] + log_weights[component]
            for column in range(size):
                value = 0.0
                for row in range(size):
                    value += roots[group, component, row, column] * pull[row]
                whitened[component, column] = value
                odds[component] += value * value / 2
            largest = max(largest, odds[component])
        total = np.exp(-largest) if largest else 1.0
        for component in range(components):
            odds[component] = np.exp(odds[component] - largest)
            total += odds[component]
        draw, chosen = rng.random(), -1
        for component in range(components):
            share = odds[component] / total
            shares[group, component] += share
            for row in range(size):
                for column in range(size):
                    means[group, row] += share * roots[group, component, row, column] * whitened[component, column]
            chosen = component if 0 <= draw < share else chosen
            draw -= share
        for column in range(size if chosen >= 0 else 0):
            whitened[chosen, column] += rng.standard_normal()
        for row in range(size):
            value = 0.0
            for column in range(size if chosen >= 0 else 0):
                value += roots[group, chosen, row, column] * whitened[chosen, column]
            if value != effects[group, row]:
                change, line = np.float32(value - effects[group, row]), precision[first + row]
                effects[group, row] = value
                for other in range(len(line)):
                    residual[other] -= change * line[other]


@vector_kernel
def posterior_means(
    precision: Array,
    pull: Array,
    roots: Array,
    log_odds: Array,
    log_weights: Array,
    rng: np.random.Generator,
    sweeps: tuple[int, int],
) -> Array:
    """(groups, K), averaged over sweeps[1] sweeps after sweeps[0] are discarded."""
    groups, components, size, _ = roots.shape
    residual, effects = pull.astype(np.float32), np.zeros((groups, size))
    means, shares = np.zeros((groups, size)), np.zeros((groups, components))
    for number in range(sweeps[0] + sweeps[1]):
        if number == sweeps[0]:
            means[:] = 0
        sweep(precision, residual, effects, roots, log_odds, log_weights, rng, means, shares)
    return means / sweeps[1]
