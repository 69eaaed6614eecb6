"""Logistic tests of many variants: each is the full maximum-likelihood fit, reached from the null fit.

Once the covariates are regressed out of a variant under the null weights, they hardly move, so Newton's method can
keep the null fit's curvature for them. Where that fails, the exact solver takes over, with Firth's penalty if the
variant separates cases from controls.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from admixprs.arrays import Array
from admixprs.cohort.phenotypes import Trait, orthonormal
from admixprs.cohort.variant_filters import call_sums
from admixprs.errors import InputError
from admixprs.methods.linear_association import COLLINEAR, CONSTANT, MAX_VIF, NOT_CONVERGED, Associations, Columns
from admixprs.runtime.jit import vector_kernel
from admixprs.runtime.journal import journal
from admixprs.solvers.logistic import LogisticFit, fit_logistic

_MAX_STEPS, _SMALL_STEP, _SMALL_COUPLING, _LARGEST_CHANGE = 12, 5e-3, 1e-3, 8
_CERTAIN = 14  # log odds


@dataclass
class NullFit:
    people: Array  # those who inform the tests
    basis: Array
    y: Array
    coefficients: Array

    def refit(self, columns: Array, rows: Array | slice, separated: bool = False) -> tuple[LogisticFit, bool]:
        """With more `columns` (count, rows), which come last; and whether it took Firth's penalty."""
        basis = self.basis if isinstance(rows, slice) else orthonormal(self.basis[rows])
        x = np.hstack([basis, columns.T])
        start = np.concatenate([(self.basis @ self.coefficients)[rows] @ basis, np.zeros(len(columns))])
        if not separated and (fit := fit_logistic(x, self.y[rows], start)).converged:
            return fit, False
        return fit_logistic(x, self.y[rows], start, firth=True), True


def fit_null(basis: Array, trait: Trait) -> NullFit:
    """People whose status the covariates foretell (a site with no cases) carry no information, and are set aside."""
    people = np.flatnonzero(~np.isnan(trait.values))
    fit = fit_logistic(own := orthonormal(basis[people]), trait.values[people])
    if not fit.converged:
        certain = np.abs(own @ fit.coefficients) > _CERTAIN
        people = people[~certain]
        if len(people) <= basis.shape[1] + 1:
            raise InputError(f"The covariates separate the cases of {trait.name} from its controls. Leave some out.")
        journal.warn(f"The covariates alone decide {trait.name} for {certain.sum():,} people, who are left out of it.")
        fit = fit_logistic(own := orthonormal(basis[people]), trait.values[people])
    return NullFit(people, own, trait.values[people], fit.coefficients)


@vector_kernel
def _subtract(out: Array, basis: Array, coefficients: Array) -> None:
    for column in range(0, len(basis) - 1, 2):
        first, second = basis[column], basis[column + 1]
        a, b = np.float32(coefficients[column]), np.float32(coefficients[column + 1])
        for person in range(len(out)):
            out[person] -= a * first[person] + b * second[person]
    if len(basis) % 2:
        last, a = basis[-1], np.float32(coefficients[-1])
        for person in range(len(out)):
            out[person] -= a * last[person]


@vector_kernel
def _errors(
    calls: Array, variant: Array, beta: float, change: Array, odds: Array, y: Array, errors: Array, weighted: Array
) -> tuple[float, float, float, bool]:
    """The log likelihood's first three derivatives in beta, and whether the change in log odds stayed small."""
    one, slope = np.float32(1), np.float32(beta)
    score, curvature, skew, wild = np.float32(0), np.float32(0), np.float32(0), False
    for person in range(len(variant)):
        value = variant[person]
        delta = slope * value - change[person]
        wild |= abs(delta) > _LARGEST_CHANGE
        # exp(delta) - 1 by a series and four doublings, which vectorises where a library call does not.
        x = delta * np.float32(1 / 16)
        grown = np.float32(1 / 120) + x * np.float32(1 / 720)
        grown = x * (one + x * (np.float32(1 / 2) + x * (np.float32(1 / 6) + x * (np.float32(1 / 24) + x * grown))))
        for _ in range(4):
            grown *= grown + np.float32(2)
        own_odds = odds[person] * grown + odds[person]
        rest = one / (one + own_odds)
        risk, called = own_odds * rest, np.float32(calls[person] >= 0)
        errors[person], weighted[person] = called * (y[person] - risk), called * risk * rest * value
        score += errors[person] * value
        curvature += weighted[person] * value
        skew += weighted[person] * value * value * (rest - risk)
    return float(score), float(curvature), float(skew), wild


@vector_kernel
def _two_products(basis: Array, first: Array, second: Array, out: Array) -> None:
    for column in range(len(basis)):
        row, a, b = basis[column], np.float32(0), np.float32(0)
        for person in range(len(row)):
            a, b = a + row[person] * first[person], b + row[person] * second[person]
        out[0, column], out[1, column] = a, b


@vector_kernel
def _fit_each(centred: Array, calls: Array, along: Array, starts: Array, basis: Array, odds: Array, y: Array) -> Array:
    """(2, variants): beta and its error, NaN where the quick fit fails or `starts` is NaN."""
    out, people = np.full((2, len(calls)), np.nan), calls.shape[1]
    change, errors, weighted = np.empty(people, np.float32), np.empty(people, np.float32), np.empty(people, np.float32)
    products = np.empty((2, len(basis)))
    for row in np.flatnonzero(np.isfinite(starts)):
        variant, beta = centred[row], starts[row]
        _subtract(variant, basis, along[row])
        change[:] = 0
        for _ in range(_MAX_STEPS):
            score, curvature, skew, wild = _errors(calls[row], variant, beta, change, odds, y, errors, weighted)
            _two_products(basis, errors, weighted, products)
            gradient, coupling = products[0], products[1]
            coupled = (coupling * coupling).sum()
            if wild or not coupled < _SMALL_COUPLING * curvature:
                break
            step = (score - (coupling * gradient).sum()) / (curvature - coupled)
            steps = gradient - coupling * step
            beta += step
            if step * step * curvature + (steps * steps).sum() < _SMALL_STEP**2:
                out[0, row], out[1, row] = beta, 1 / np.sqrt(curvature - coupled + skew * step)
                break
            _subtract(change, basis, steps)
    return out


@vector_kernel
def _centre(calls: Array, means: Array, weights: Array, y: Array) -> tuple[Array, Array]:
    """Calls minus their mean, 0 where missing; and for each its weighted squares, and the cases' calls and copies."""
    centred, sums = np.empty(calls.shape, np.float32), np.empty((3, len(calls)))
    for variant in range(len(calls)):
        row, out, mean = calls[variant], centred[variant], np.float32(means[variant])
        squares, cases, copies = np.float32(0), np.float32(0), np.float32(0)
        for person in range(len(row)):
            call = np.float32(row[person])
            called = np.float32(call >= 0)
            out[person] = (call - mean) * called
            squares += weights[person] * out[person] * out[person]
            cases, copies = cases + y[person] * called, copies + y[person] * called * call
        sums[0, variant], sums[1, variant], sums[2, variant] = squares, cases, copies
    return centred, sums


class LogisticTests:
    def __init__(self, basis: Array, trait: Trait) -> None:
        self._null = null = fit_null(basis, trait)
        log_odds = null.basis @ null.coefficients
        risk = expit(log_odds)
        weights = risk * (1 - risk)
        whitened = np.linalg.solve(np.linalg.cholesky((null.basis.T * weights) @ null.basis), null.basis.T)
        self._columns = Columns(np.vstack([whitened * weights, null.y - risk]))
        self._basis, self._odds, self._weights, self._y = (
            np.ascontiguousarray(values, np.float32) for values in (whitened, np.exp(log_odds), weights, null.y)
        )

    def __call__(self, calls: Array, sums: Array) -> Associations:
        if len(self._null.people) < calls.shape[1]:
            calls = calls.take(self._null.people, axis=1)
            sums = call_sums(calls)
        called, total, squares = sums.T
        means = total / np.maximum(called, 1)
        centred, (spread, cases, case_copies) = _centre(calls, means, self._weights, self._y)
        products = self._columns.times(centred)
        along = np.ascontiguousarray(products[:, :-1])
        information = spread - (along * along).sum(axis=1)
        error = np.where(
            squares - total * means < 1e-9 * called + 1e-12, CONSTANT, COLLINEAR * (information * MAX_VIF < spread)
        )
        # An allele seen in cases only, or in controls only, has no finite estimate.
        copies = np.array([case_copies, total - case_copies, 2 * cases - case_copies])
        separated = np.minimum(copies.min(axis=0), 2 * (called - cases) - copies[1]) < 1e-4
        starts = np.where((error > 0) | separated, np.nan, products[:, -1] / np.maximum(information, 1e-300))
        beta, se = _fit_each(centred, calls, along, starts, self._basis, self._odds, self._y)
        firth = np.zeros(len(calls), bool)
        for row in np.flatnonzero(np.isnan(beta) & (error == 0)):
            people = slice(None) if called[row] == calls.shape[1] else np.flatnonzero(calls[row] >= 0)
            fit, firth[row] = self._null.refit(calls[row, people][None], people, separated[row])
            if fit.converged:
                beta[row], se[row] = fit.coefficients[-1], fit.errors[-1]
            else:
                error[row] = NOT_CONVERGED
        df = np.full(len(calls), np.inf)
        return Associations(*np.array([beta, se, df, error, called, total, firth])[:, None])
