import itertools

import cvxpy as cp
import numpy as np
import pytest
from sklearn.linear_model import ElasticNet

from admixprs.numerics import curvature
from admixprs.numerics.admm import Admm
from tests.helpers import run_r


def problem(people, variants, ancestries, logistic, seed=0):
    """Ancestry-specific dosages with unpaired columns and a duplicated variant."""
    rng = np.random.default_rng(seed)
    sides = rng.integers(ancestries, size=(variants, people, 2))
    alleles = rng.random((variants, people, 2)) < rng.uniform(0.1, 0.6, (variants, 1, 1))
    groups = [[(alleles[j] * (sides[j] == a)).sum(axis=1) for a in range(ancestries)] for j in range(variants)]
    groups[1], groups[3], groups[4] = groups[0], groups[3][:1], groups[4][1:]
    x, starts = np.array([column for group in groups for column in group], float), np.cumsum([0, *map(len, groups)])
    basis = np.linalg.qr(np.column_stack([np.ones(people), rng.normal(size=(people, 2))]))[0]
    signal = (rng.normal(size=len(x)) * (rng.random(len(x)) < 0.2)) @ x + basis[:, 1] * people**0.5
    y = signal / signal.std() + rng.normal(size=people)
    return x, starts, (y > np.quantile(y, 0.7)) * 1.0 if logistic else y, basis


def objective(x, starts, y, basis, logistic, lambda_, gamma, fixed=None):
    b, c = cp.Variable(len(x)) if fixed is None else cp.Constant(fixed), cp.Variable(basis.shape[1])
    pairs = np.array([pair for a, z in itertools.pairwise(starts) for pair in itertools.combinations(range(a, z), 2)])
    fitted = x.T @ b + basis @ c
    loss = cp.sum(cp.logistic(fitted)) - y @ fitted if logistic else cp.sum_squares(y - fitted) / 2
    penalty = cp.norm1(b[pairs[:, 0]] - b[pairs[:, 1]]) + gamma * cp.norm1(b)
    return cp.Problem(cp.Minimize(loss + lambda_ * penalty)).solve(cp.CLARABEL)


def solver(x, starts, y, basis, logistic):
    return Admm((x - x @ basis @ basis.T).astype(np.float32), starts, y, basis, logistic)


def assert_optimal(data, logistic, gammas):
    lambdas, gammas = np.array(list(itertools.product([1.5, 5.0], gammas))).T
    solution = solver(*data, logistic).solve(np.column_stack([lambdas, lambdas * gammas, lambdas * 0]), 2e-5, 5000)
    assert solution.converged.all()
    assert solution.coefficients.any(axis=1).all()
    for coefficients, *penalties in zip(solution.coefficients.astype(float), lambdas, gammas, strict=True):
        best = objective(*data, logistic, *penalties)
        assert objective(*data, logistic, *penalties, fixed=coefficients) == pytest.approx(best, rel=1e-5)


@pytest.mark.parametrize("logistic", [False, True])
@pytest.mark.parametrize("ancestries", [2, 3])
def test_objective_is_cvxpys(ancestries, logistic):
    assert_optimal(problem(300, 20, ancestries, logistic), logistic, [0, 0.3, 1])


@pytest.mark.parametrize(("logistic", "ancestries", "variants"), [(False, 2, 120), (True, 2, 120), (False, 3, 45)])
def test_more_columns_than_people(logistic, ancestries, variants):
    assert_optimal(problem(90, variants, ancestries, logistic), logistic, [0, 0.3] if variants < 90 else [0.1, 0.3])


@pytest.mark.parametrize("logistic", [False, True])
def test_diagonal_blocks_reach_the_same_optimum(monkeypatch, logistic):
    monkeypatch.setattr(curvature, "LARGEST_INVERSE", 10)
    monkeypatch.setattr(curvature, "_BLOCK_COLUMNS", 16)
    assert_optimal(problem(200, 40, 3, logistic), logistic, [0, 0.2])


def test_singular_case_shares_the_effect_between_duplicates():
    data = problem(300, 20, 2, False)
    coefficients = solver(*data, False).solve(np.array([[3.0, 0, 0]]), 2e-5, 5000).coefficients[0]
    assert coefficients[:2] == pytest.approx(coefficients[2:4], abs=1e-3)


def test_large_penalties_give_zero_or_one_weight_per_variant():
    sparse, fused = (
        solver(*problem(300, 20, 2, False), False)
        .solve(np.array([[1e4, 1e4, 0], [1e4, 0, 0]]), 2e-5, 5000)
        .coefficients
    )
    assert not sparse.any()
    assert fused[-1] == fused[-2] != 0


def test_too_few_iterations_are_reported():
    assert not solver(*problem(300, 20, 2, False), False).solve(np.ones((1, 3)), 2e-5, 2).converged[0]


@pytest.mark.parametrize("alpha", [0.1, 0.5, 1])
def test_elastic_net_is_scikit_learns(alpha):
    x, _, y, basis = problem(300, 20, 2, False)
    x, y = (x - x @ basis @ basis.T)[2:], y - basis @ (basis.T @ y)
    expected = ElasticNet(0.03, l1_ratio=alpha, tol=1e-12, max_iter=9999).fit(x.T, y).coef_
    found = solver(x, np.arange(len(x) + 1), y, basis, False).solve(
        300 * 0.03 * np.array([[0, alpha, 1 - alpha]]), 2e-5, 5000
    )
    assert 0 < np.count_nonzero(expected) < len(x)
    np.testing.assert_allclose(found.coefficients[0], expected, atol=1e-4)


@pytest.mark.parametrize("alpha", [0, 0.5, 1])
def test_logistic_elastic_net_is_glmnets(alpha):
    x, _, y, basis = problem(300, 20, 2, True)
    x = x[2:]
    np.savetxt("d", np.column_stack([y, basis[:, 1:], x.T]))
    # glmnet scales the penalty factors to sum to the number of columns.
    code = f"""d <- as.matrix(read.table("d")); factors <- c(0, 0, rep(1, {len(x)}))
    fit <- glmnet(d[, -1], d[, 1], "binomial", alpha={alpha}, lambda=0.01 * mean(factors), penalty.factor=factors,
                  standardize=FALSE, thresh=1e-14)
    cat(as.vector(fit$beta)[-(1:2)])"""
    found = solver(x, np.arange(len(x) + 1), y, basis, True).solve(3 * np.array([[0, alpha, 1 - alpha]]), 2e-5, 5000)
    assert found.coefficients.any()
    np.testing.assert_allclose(found.coefficients[0], run_r("glmnet", code), atol=2e-4)
