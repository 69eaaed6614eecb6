import itertools

import numpy as np
import pytest
from scipy.linalg import block_diag

from admixprs.numerics.gibbs import Chain, Components, Correlations


@pytest.mark.parametrize("jumps", [False, True])
@pytest.mark.parametrize("size", [1, 2])
def test_posterior_is_that_of_exact_enumeration(size, jumps):
    rng, groups = np.random.default_rng(0), 4
    x = rng.normal(size=(size, 30, groups)) + 1.5 * rng.normal(size=(size, 30, 1))
    ld = Correlations([Correlations.pack(np.array([np.corrcoef(own.T) for own in x]), 1)])
    scales, sizes = rng.uniform(0.5, 2, (groups, size)), rng.uniform(5, 20, size)
    precision = np.zeros((groups, size, groups, size))
    for layer, correlations in enumerate(ld.block(0)[1]):
        precision[:, layer, :, layer] = sizes[layer] * correlations * np.outer(scales[:, layer], scales[:, layer])
    diagonal, precision = np.einsum("gigj->gij", precision), precision.reshape(groups * size, -1)
    pull = 0.5 * precision[:, :size].sum(axis=1) + np.linalg.cholesky(precision) @ rng.normal(size=groups * size)
    covariances, weights = np.array([0.1 * np.eye(size), 0.5 * np.eye(size) + 0.5]), np.array([0.7, 0.2, 0.1])
    total = means = chances = 0
    for states in map(np.array, itertools.product(range(3), repeat=groups)):
        prior = block_diag(*(covariances[state - 1] * (state > 0) for state in states))
        inner = np.eye(len(prior)) + prior @ precision
        mean = np.linalg.solve(inner, prior @ pull)
        evidence = weights[states].prod() * np.exp(pull @ mean / 2) / np.sqrt(np.linalg.det(inner))
        total, means = total + evidence, means + evidence * mean
        chances = chances + evidence * np.column_stack([states > 0, states == 2])
    components = Components(covariances, jumps=np.full(2, jumps), marks=np.array([False, True]))
    chain = Chain(ld, scales, components, np.zeros(groups), [1])
    chain.observe(diagonal, pull.reshape(groups, size))
    for kept, repeats in ((False, 100), (True, 60_000)):
        chain.sweep(np.log(weights[None, 1:] / weights[0]), kept, repeats)
    np.testing.assert_allclose(chain.means.ravel(), means / total, atol=0.015)
    np.testing.assert_allclose(chain.probabilities, chances / total, atol=0.02)
