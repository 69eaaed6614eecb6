import itertools

import numpy as np
import pytest
from scipy.linalg import block_diag

from admixprs.solvers.gibbs import Conditionals, posterior_means


@pytest.mark.parametrize("size", [1, 2])
def test_posterior_means_are_those_of_exact_enumeration(size):
    rng, groups = np.random.default_rng(0), 4
    x = rng.normal(size=(12, groups * size)) + rng.normal(size=(12, 1))
    precision, pull = x.T @ x, x.T @ (x[:, 0] + rng.normal(size=12))
    covariances = np.array([0.1 * np.eye(size), 0.5 * np.eye(size) + 0.5])
    scales, weights = rng.uniform(0.5, 2, groups), np.array([0.7, 0.2, 0.1])
    total, expected = 0, 0
    for states in itertools.product(range(3), repeat=groups):
        prior = block_diag(
            *(covariances[state - 1] * scale * (state > 0) for state, scale in zip(states, scales, strict=True))
        )
        inner = np.eye(len(prior)) + prior @ precision
        mean = np.linalg.solve(inner, prior @ pull)
        evidence = weights[list(states)].prod() * np.exp(pull @ mean / 2) / np.sqrt(np.linalg.det(inner))
        total, expected = total + evidence, expected + evidence * mean
    diagonal = np.einsum("gigj->gij", precision.reshape(groups, size, groups, size))
    prior = Conditionals.of(diagonal, covariances, scales)
    found = posterior_means(
        precision.astype("f4"), pull, prior.roots, prior.log_odds, np.log(weights[1:] / weights[0]), rng, (100, 50_000)
    )
    np.testing.assert_allclose(found.ravel(), expected / total, atol=0.01)
