"""Logistic tests of many variants: each is the full maximum-likelihood fit, reached from the null fit.

Once the covariates are regressed out of a variant under the null weights, they hardly move, so Newton's method can
keep the null fit's curvature for them. Where that fails, the exact solver takes over, with Firth's penalty if the
variant separates cases from controls.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from admixprs.arrays import Array
from admixprs.cohort.allele_counts import call_sums
from admixprs.cohort.phenotypes import Trait
from admixprs.errors import InputError
from admixprs.methods.association.linear import COLLINEAR, CONSTANT, MAX_VIF, NOT_CONVERGED, Associations
from admixprs.numerics.logistic import LogisticFit, fit_logistic
from admixprs.numerics.products import Columns
from admixprs.numerics.projection import orthonormal
from admixprs.runtime.jit import vector_kernel
from admixprs.runtime.journal import journal

_MAX_STEPS, _SMALL_STEP, _LARGEST_STEP, _LARGEST_CHANGE = 25, 5e-3, 1.5, 8
_SMALL_COUPLING, _LARGEST_COUPLING = 2e-4, 1e-2
_CALLS_AT_ONCE = 1 << 21
_NOTABLE_Z = 2.4  # the quick Firth fit is within 1% of a standard error; from here on it is made exact
CERTAIN = 14  # log odds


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


def fit_without_certain(basis: Array, y: Array) -> tuple[LogisticFit, Array, Array]:
    """People whose status the covariates foretell (a site with no cases) carry no information about anything else.

    Returns the fit to the others, the mask of those set aside, and the others' basis.
    """
    fit = fit_logistic(basis, y)
    certain = (np.abs(basis @ fit.coefficients) > CERTAIN) & (not fit.converged)
    if not certain.any():
        return fit, certain, basis
    basis = orthonormal(basis[~certain])
    return (
        fit_logistic(basis, y[~certain]) if basis.size else LogisticFit(np.empty(0), np.empty((0, 0)), 0, False),
        certain,
        basis,
    )


def fit_null(basis: Array, trait: Trait) -> NullFit:
    people = np.flatnonzero(~np.isnan(trait.values))
    fit, certain, own = fit_without_certain(orthonormal(basis[people]), trait.values[people])
    if len(own) <= basis.shape[1] + 1:
        raise InputError(f"The covariates separate the cases of {trait.name} from its controls. Leave some out.")
    if certain.any():
        journal.warn(f"The covariates alone decide {trait.name} for {certain.sum():,} people, who are left out of it.")
    return NullFit(people[~certain], own, trait.values[people[~certain]], fit.coefficients)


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
    calls: Array, variant: Array, beta: float, firth: float, change: Array, null: Array, work: Array
) -> tuple[float, float, float, float, bool]:
    """Sums for Newton's step in beta, and whether the change in log odds stayed small.

    `null` has the null fit's odds, y and leverages over weights. `firth` is beta's variance, or 0 for no penalty.
    `work` receives each person's error, weighted variant and weight.
    """
    odds, y, leverages, errors, weighted, weights = null[0], null[1], null[2], work[0], work[1], work[2]
    one, slope, variance, half = np.float32(1), np.float32(beta), np.float32(firth), np.float32(0.5 * (firth > 0))
    score, curvature, skew, peak, wild = np.float32(0), np.float32(0), np.float32(0), np.float32(0), False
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
        weight = called * risk * rest
        square, tilt = weight * value * value, rest - risk
        error = called * (y[person] - risk) + half * tilt * (weight * leverages[person] + square * variance)
        errors[person], weighted[person], weights[person] = error, weight * value, weight
        score, curvature = score + error * value, curvature + square
        skew, peak = skew + square * value * tilt, peak + square * square
    return float(score), float(curvature), float(skew), float(peak), wild


@vector_kernel
def _two_products(basis: Array, first: Array, second: Array, out: Array) -> None:
    for column in range(len(basis)):
        row, a, b = basis[column], np.float32(0), np.float32(0)
        for person in range(len(row)):
            a, b = a + row[person] * first[person], b + row[person] * second[person]
        out[0, column], out[1, column] = a, b


@vector_kernel
def _curvature_along(direction: Array, basis: Array, weights: Array, scratch: Array) -> float:
    """The covariates' present curvature in one direction, where the null fit's is not close enough."""
    scratch[:] = 0
    _subtract(scratch, basis, direction)
    total = np.float32(0)
    for person in range(len(scratch)):
        total += weights[person] * scratch[person] * scratch[person]
    return float(total)


@vector_kernel
def _fit_each(
    centred: Array, calls: Array, along: Array, starts: Array, firth: Array, basis: Array, null: Array
) -> Array:
    """(2, variants): beta and its error, NaN where the quick fit fails or `starts` is NaN."""
    out, people = np.full((2, len(calls)), np.nan), calls.shape[1]
    change, work, products = np.empty(people, np.float32), np.empty((3, people), np.float32), np.empty((2, len(basis)))
    for row in np.flatnonzero(np.isfinite(starts)):
        variant, beta, variance = centred[row], starts[row], 1e-9 * firth[row]
        _subtract(variant, basis, along[row])
        change[:] = 0
        for _ in range(_MAX_STEPS):
            score, curvature, skew, peak, wild = _errors(calls[row], variant, beta, variance, change, null, work)
            _two_products(basis, work[0], work[1], products)
            gradient, coupling = products[0], products[1]
            coupled = (coupling * coupling).sum()
            if wild or not coupled < _LARGEST_COUPLING * curvature:
                break
            information = slope = curvature - coupled
            if firth[row]:
                score, variance = score + skew / 2 * (1 / information - variance), 1 / information
                slope += peak * variance
            step = min(max((score - (coupling * gradient).sum()) / slope, -_LARGEST_STEP), _LARGEST_STEP)
            steps = gradient - coupling * step
            beta += step
            if step * step * curvature + (steps * steps).sum() < _SMALL_STEP**2 / (1 + 24 * firth[row]):
                if coupled > _SMALL_COUPLING * curvature:
                    information = curvature - coupled**2 / _curvature_along(coupling, basis, work[2], change)
                out[0, row], out[1, row] = beta, 1 / np.sqrt(information + skew * step)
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
        self._basis, self._weights = np.ascontiguousarray(whitened, np.float32), weights.astype(np.float32)
        self._per_person = np.array([np.exp(log_odds), null.y, (whitened**2).sum(axis=0)], np.float32)

    def __call__(self, calls: Array, sums: Array) -> Associations:
        if len(self._null.people) < calls.shape[1]:
            calls = calls.take(self._null.people, axis=1)
            sums = call_sums(calls)
        step = max(_CALLS_AT_ONCE // calls.shape[1], 16)
        pieces = (slice(start, start + step) for start in range(0, len(calls), step))
        return Associations(*np.hstack([self._test(calls[rows], sums[rows]) for rows in pieces])[:, None])

    def _test(self, calls: Array, sums: Array) -> Array:
        called, total, squares = sums.T
        means = total / np.maximum(called, 1)
        centred, (spread, cases, case_copies) = _centre(calls, means, self._weights, self._per_person[1])
        products = self._columns.times(centred)
        along = np.ascontiguousarray(products[:, :-1])
        information = spread - (along * along).sum(axis=1)
        error = np.where(
            squares - total * means < 1e-9 * called + 1e-12, CONSTANT, COLLINEAR * (information * MAX_VIF < spread)
        )
        # An allele seen in cases only, or in controls only, has no finite estimate.
        copies = np.array([case_copies, total - case_copies, 2 * cases - case_copies])
        separated = np.minimum(copies.min(axis=0), 2 * (called - cases) - copies[1]) < 1e-4
        starts = np.clip(products[:, -1] / np.maximum(information, 1e-300), -_LARGEST_STEP, _LARGEST_STEP)
        starts[error > 0], firth = np.nan, separated & (error == 0)
        beta, se = _fit_each(centred, calls, along, starts, firth, self._basis, self._per_person)
        for row in np.flatnonzero((np.isnan(beta) & (error == 0)) | (firth & (np.abs(beta) > _NOTABLE_Z * se))):
            people = slice(None) if called[row] == calls.shape[1] else np.flatnonzero(calls[row] >= 0)
            fit, firth[row] = self._null.refit(calls[row, people][None], people, separated[row])
            if fit.converged:
                beta[row], se[row] = fit.coefficients[-1], fit.errors[-1]
            else:
                beta[row], se[row], error[row] = np.nan, np.nan, NOT_CONVERGED
        df = np.full(len(calls), np.inf)
        return np.array([beta, se, df, error, called, total, firth])
