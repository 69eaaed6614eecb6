"""Logistic tests of many variants, as in PLINK 2's --glm with firth-fallback.

For a variant's dosages g and covariates C, the model is logit P(y = 1) = C c + g beta. Each test is a Wald test on the
full maximum-likelihood fit, which starts from the null fit (beta = 0) with its weights W = diag(risk (1 - risk)).

C is whitened so that C'WC = I, and regressed out of g under W. Then c hardly moves as beta does, so Newton's method
can keep I as the curvature in c. Where this quick fit fails, `fit_logistic` takes over. A variant that separates cases
from controls takes Firth's penalty.

Shapes: `calls` is (variants, people), negative where missing. `basis` is C: (people, covariates) in `NullFit`, and
whitened and transposed in the kernels.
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

_MAX_STEPS = 25
_SMALL_STEP = 5e-3  # in standard errors: the fit has converged
_LARGEST_STEP = 1.5  # in beta
_LARGEST_CHANGE = 8  # in a person's log odds, beyond which the series for exp is not accurate
# Shares of beta's curvature that the covariates explain. Above the first the SE is corrected for their true curvature,
# and above the second the quick fit gives up.
_SMALL_COUPLING = 2e-4
_LARGEST_COUPLING = 1e-2
_CALLS_AT_ONCE = 1 << 21
_NOTABLE_Z = 2.4  # the quick Firth fit is within 1% of a standard error; from here on it is made exact
CERTAIN = 14  # log odds beyond which the covariates alone decide a person's status


@dataclass
class NullFit:
    people: Array  # those who inform the tests
    basis: Array
    y: Array
    coefficients: Array

    def refit(self, columns: Array, rows: Array | slice, separated: bool = False) -> tuple[LogisticFit, bool]:
        """Fit again in the people `rows`, with `columns` (count, rows) last. Also returns whether Firth was needed."""
        basis = self.basis if isinstance(rows, slice) else orthonormal(self.basis[rows])
        x = np.hstack([basis, columns.T])
        start = np.concatenate([(self.basis @ self.coefficients)[rows] @ basis, np.zeros(len(columns))])
        if not separated and (fit := fit_logistic(x, self.y[rows], start)).converged:
            return fit, False
        return fit_logistic(x, self.y[rows], start, firth=True), True


def fit_without_certain(basis: Array, y: Array) -> tuple[LogisticFit, Array, Array]:
    """Fit without the people whose status the covariates alone decide, as in a recruiting site with no cases.

    They carry no information on any other effect. Returns the fit, their mask, and the basis of the other people.
    """
    fit = fit_logistic(basis, y)
    certain = (np.abs(basis @ fit.coefficients) > CERTAIN) & (not fit.converged)
    if not certain.any():
        return fit, certain, basis
    basis = orthonormal(basis[~certain])
    if not basis.size:
        return LogisticFit(np.empty(0), np.empty((0, 0)), 0, False), certain, basis
    return fit_logistic(basis, y[~certain]), certain, basis


def fit_null(basis: Array, trait: Trait) -> NullFit:
    """The fit of a binary trait to the covariates alone."""
    people = np.flatnonzero(~np.isnan(trait.values))
    fit, certain, own_basis = fit_without_certain(orthonormal(basis[people]), trait.values[people])
    if len(own_basis) <= basis.shape[1] + 1:
        raise InputError(f"The covariates separate the cases of {trait.name} from its controls. Leave some out.")
    if certain.any():
        journal.warn(f"The covariates alone decide {trait.name} for {certain.sum():,} people, who are left out of it.")
    return NullFit(people[~certain], own_basis, trait.values[people[~certain]], fit.coefficients)


@vector_kernel
def _subtract(out: Array, basis: Array, coefficients: Array) -> None:
    """out -= coefficients @ basis, two rows at a time."""
    for column in range(0, len(basis) - 1, 2):
        first, second = basis[column], basis[column + 1]
        a, b = np.float32(coefficients[column]), np.float32(coefficients[column + 1])
        for person in range(len(out)):
            out[person] -= a * first[person] + b * second[person]
    if len(basis) % 2:
        last = basis[-1]
        a = np.float32(coefficients[-1])
        for person in range(len(out)):
            out[person] -= a * last[person]


@vector_kernel
def _newton_sums(
    calls: Array, variant: Array, beta: float, firth: float, change: Array, null: Array, work: Array
) -> tuple[float, float, float, float, bool]:
    """Sums over people, at the log odds of the null fit plus beta * variant - change.

    With weights w and g for `variant`, they are the score in beta, its curvature sum(w g^2), that curvature's
    derivative sum(w g^3 (1 - 2 risk)), and sum(w^2 g^4). The last result is whether any log odds moved too far.

    `null` (3, people) has the null fit's odds, y, and leverages over weights. `firth` is beta's variance, or 0 for no
    penalty. `work` (3, people) receives each person's residual, w g and w.
    """
    odds, y, leverages = null[0], null[1], null[2]
    residuals, weighted, weights = work[0], work[1], work[2]
    one = np.float32(1)
    slope = np.float32(beta)
    variance = np.float32(firth)
    firth_half = np.float32(0.5 * (firth > 0))
    score = curvature = third = fourth = np.float32(0)
    moved_far = False
    for person in range(len(variant)):
        value = variant[person]
        delta = slope * value - change[person]
        moved_far |= abs(delta) > _LARGEST_CHANGE
        # exp(delta) - 1 by a series and four doublings, which vectorises where a library call does not.
        x = delta * np.float32(1 / 16)
        expm1 = np.float32(1 / 120) + x * np.float32(1 / 720)
        expm1 = x * (one + x * (np.float32(1 / 2) + x * (np.float32(1 / 6) + x * (np.float32(1 / 24) + x * expm1))))
        for _ in range(4):
            expm1 *= expm1 + np.float32(2)
        own_odds = odds[person] * expm1 + odds[person]
        no_risk = one / (one + own_odds)
        risk = own_odds * no_risk
        called = np.float32(calls[person] >= 0)
        weight = called * risk * no_risk
        square = weight * value * value
        skew = no_risk - risk
        leverage = weight * leverages[person] + square * variance
        residual = called * (y[person] - risk) + firth_half * skew * leverage
        residuals[person] = residual
        weighted[person] = weight * value
        weights[person] = weight
        score += residual * value
        curvature += square
        third += square * value * skew
        fourth += square * square
    return float(score), float(curvature), float(third), float(fourth), moved_far


@vector_kernel
def _two_products(basis: Array, first: Array, second: Array, out: Array) -> None:
    """out[0] = basis @ first and out[1] = basis @ second, in one pass."""
    for column in range(len(basis)):
        row = basis[column]
        a = np.float32(0)
        b = np.float32(0)
        for person in range(len(row)):
            a, b = a + row[person] * first[person], b + row[person] * second[person]
        out[0, column] = a
        out[1, column] = b


@vector_kernel
def _curvature_along(direction: Array, basis: Array, weights: Array, scratch: Array) -> float:
    """d'C'WCd for the direction d, at the present weights."""
    scratch[:] = 0
    _subtract(scratch, basis, direction)
    total = np.float32(0)
    for person in range(len(scratch)):
        total += weights[person] * scratch[person] * scratch[person]
    return float(total)


@vector_kernel
def _quick_fits(
    centred: Array, calls: Array, on_covariates: Array, starts: Array, firth: Array, basis: Array, null: Array
) -> Array:
    """(2, variants): beta and its SE, or NaN where the quick fit fails or the first beta, in `starts`, is NaN.

    `on_covariates` (variants, covariates) is C'Wg, with which each row of `centred` becomes its residual.
    """
    people = calls.shape[1]
    out = np.full((2, len(calls)), np.nan)
    change = np.empty(people, np.float32)  # what the covariates' steps have taken from each log odds
    work = np.empty((3, people), np.float32)
    products = np.empty((2, len(basis)))
    for row in np.flatnonzero(np.isfinite(starts)):
        variant = centred[row]
        _subtract(variant, basis, on_covariates[row])
        beta = starts[row]
        variance = 1e-9 * firth[row]
        change[:] = 0
        for _ in range(_MAX_STEPS):
            sums = _newton_sums(calls[row], variant, beta, variance, change, null, work)
            score, curvature, third, fourth, moved_far = sums
            _two_products(basis, work[0], work[1], products)
            gradient, coupling = products[0], products[1]  # the score in c, and C'Wg at the present weights
            coupled = (coupling * coupling).sum()
            if moved_far or not coupled < _LARGEST_COUPLING * curvature:
                break
            information = slope = curvature - coupled
            if firth[row]:
                score += third / 2 * (1 / information - variance)
                variance = 1 / information
                slope += fourth * variance
            step = min(max((score - (coupling * gradient).sum()) / slope, -_LARGEST_STEP), _LARGEST_STEP)
            covariate_steps = gradient - coupling * step
            beta += step
            squared_step = step * step * curvature + (covariate_steps * covariate_steps).sum()
            if squared_step < _SMALL_STEP**2 / (1 + 24 * firth[row]):
                if coupled > _SMALL_COUPLING * curvature:
                    information = curvature - coupled**2 / _curvature_along(coupling, basis, work[2], change)
                out[0, row] = beta
                out[1, row] = 1 / np.sqrt(information + third * step)
                break
            _subtract(change, basis, covariate_steps)
    return out


@vector_kernel
def _centre(calls: Array, means: Array, weights: Array, y: Array) -> tuple[Array, Array]:
    """The calls minus their mean, 0 where missing; and (3, variants): g'Wg, the cases called, and their copies."""
    centred = np.empty(calls.shape, np.float32)
    sums = np.empty((3, len(calls)))
    for variant in range(len(calls)):
        row = calls[variant]
        out = centred[variant]
        mean = np.float32(means[variant])
        squares = cases = copies = np.float32(0)
        for person in range(len(row)):
            call = np.float32(row[person])
            called = np.float32(call >= 0)
            out[person] = (call - mean) * called
            squares += weights[person] * out[person] * out[person]
            cases += y[person] * called
            copies += y[person] * called * call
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
        self._basis = np.ascontiguousarray(whitened, np.float32)
        self._weights = weights.astype(np.float32)
        self._per_person = np.array([np.exp(log_odds), null.y, (whitened**2).sum(axis=0)], np.float32)

    def __call__(self, calls: Array, sums: Array) -> Associations:
        """`calls` is (variants, people), and `sums` their `call_sums`."""
        if len(self._null.people) < calls.shape[1]:
            calls = calls.take(self._null.people, axis=1)
            sums = call_sums(calls)
        step = max(_CALLS_AT_ONCE // calls.shape[1], 16)
        pieces = (slice(start, start + step) for start in range(0, len(calls), step))
        return Associations(*np.hstack([self._test(calls[rows], sums[rows]) for rows in pieces])[:, None])

    def _test(self, calls: Array, sums: Array) -> Array:
        """(fields, variants), in the order of `Associations`."""
        called, total, squares = sums.T
        means = total / np.maximum(called, 1)
        centred, (weighted_squares, cases, case_copies) = _centre(calls, means, self._weights, self._per_person[1])
        products = self._columns.times(centred)
        on_covariates = np.ascontiguousarray(products[:, :-1])
        information = weighted_squares - (on_covariates * on_covariates).sum(axis=1)
        is_constant = squares - total * means < 1e-9 * called + 1e-12
        error = np.where(is_constant, CONSTANT, COLLINEAR * (information * MAX_VIF < weighted_squares))
        # An allele seen in cases only, or in controls only, has no finite estimate.
        control_copies = total - case_copies
        allele_table = [case_copies, control_copies, 2 * cases - case_copies, 2 * (called - cases) - control_copies]
        separated = np.min(allele_table, axis=0) < 1e-4
        firth = separated & (error == 0)
        starts = np.clip(products[:, -1] / np.maximum(information, 1e-300), -_LARGEST_STEP, _LARGEST_STEP)
        starts[error > 0] = np.nan
        beta, se = _quick_fits(centred, calls, on_covariates, starts, firth, self._basis, self._per_person)
        for row in np.flatnonzero((np.isnan(beta) & (error == 0)) | (firth & (np.abs(beta) > _NOTABLE_Z * se))):
            people = slice(None) if called[row] == calls.shape[1] else np.flatnonzero(calls[row] >= 0)
            fit, firth[row] = self._null.refit(calls[row, people][None], people, separated[row])
            if fit.converged:
                beta[row], se[row] = fit.coefficients[-1], fit.errors[-1]
            else:
                beta[row] = se[row] = np.nan
                error[row] = NOT_CONVERGED
        df = np.full(len(calls), np.inf)
        return np.array([beta, se, df, error, called, total, firth])
