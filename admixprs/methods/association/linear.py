"""Least-squares tests of many variants against many phenotypes, each with its own people.

One single-precision product per block serves every phenotype. People who lack a phenotype, or a call, are then
subtracted, so each test is the exact regression on the people who remain.
"""

from dataclasses import dataclass

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.allele_counts import call_sums
from admixprs.numerics.p_values import logp_of_t
from admixprs.numerics.products import Columns
from admixprs.numerics.projection import orthonormal, residuals
from admixprs.runtime.jit import kernel, vector_kernel

# Why a test has no result, in PLINK's words.
ERROR_CODES = (
    ".",
    "CONST_OMITTED_ALLELE",
    "VIF_TOO_HIGH",
    "SAMPLE_CT<=PREDICTOR_CT",
    "FIRTH_CONVERGE_FAIL",
    "TOO_FEW_COPIES",
)
NO_ERROR, CONSTANT, COLLINEAR, TOO_FEW_PEOPLE, NOT_CONVERGED, TOO_FEW_COPIES = range(len(ERROR_CODES))
MAX_VIF = 50
_SMALL_Z = 0.02  # below this, single precision leaves too few digits of the effect


@kernel
def list_missing(calls: Array, counts: Array) -> tuple[Array, Array]:
    """Where each variant's run starts in a list of its missing people, and the list."""
    starts = np.zeros(len(calls) + 1, np.int64)
    starts[1:] = np.cumsum(counts)
    people = np.empty(starts[-1] + 1, np.int32)
    for variant in np.flatnonzero(counts):
        row, end = calls[variant], np.uint64(starts[variant])
        for person in range(len(row)):
            people[end] = person
            end += np.uint64(row[person] < 0)
    return starts, people


@kernel
def _cholesky(matrix: Array, size: int) -> None:
    """In place, in the lower triangle, with the diagonal inverted. A dependent column becomes zero."""
    for row in range(size):
        for column in range(row + 1):
            value = matrix[row, column]
            for inner in range(column):
                value -= matrix[row, inner] * matrix[column, inner]
            if column < row:
                matrix[row, column] = value * matrix[column, column]
            else:
                matrix[row, row] = 1 / np.sqrt(value) if value > 1e-11 else 0


@kernel
def _whiten(factor: Array, vector: Array, size: int) -> float:
    """Solve with `_cholesky`'s factor in place, and return the squared length."""
    length = 0.0
    for row in range(size):
        value = vector[row]
        for column in range(row):
            value -= factor[row, column] * vector[column]
        vector[row] = value * factor[row, row]
        length += vector[row] ** 2
    return length


@vector_kernel
def _exact_product(calls: Array, values: Array) -> float:
    total = 0.0
    for person in range(len(calls)):
        total += calls[person] * values[person]
    return total


@vector_kernel
def _finish(
    calls: Array,
    missing: tuple[Array, Array],
    sums: Array,
    products: Array,
    basis: Array,
    gram: Array,
    included: Array,
    phenotypes: Array,
    out: Array,
) -> None:
    """Fill out[beta, se, df, error][phenotype, variant] for phenotypes that share their people.

    `products` has the basis's columns and then the phenotypes', which are residuals and zero outside `included`.
    """
    (starts, people), size = missing, basis.shape[1]
    whole_factor, factor = gram.copy(), gram.copy()
    _cholesky(whole_factor, size)
    whole_rank, squares = np.count_nonzero(np.diag(whole_factor)), (phenotypes**2).sum(axis=1)
    along, cross, rows = np.empty(size), np.zeros(size), np.empty((size, np.diff(starts).max()))
    absent, values = np.empty(rows.shape[1], np.int64), np.empty(rows.shape[1])
    for variant in range(len(calls)):
        called, total, total_squares = sums[variant, 0], sums[variant, 1], sums[variant, 2]
        count, rank = 0, whole_rank
        for place in range(starts[variant], starts[variant + 1]):
            absent[count] = people[place]
            count += included[people[place]]
        if count:
            for place in range(count):
                for column in range(size):
                    rows[column, place] = basis[absent[place], column]
            for row in range(size):
                for column in range(row + 1):
                    lost = 0.0
                    for place in range(count):
                        lost += rows[row, place] * rows[column, place]
                    factor[row, column] = gram[row, column] - lost
            _cholesky(factor, size)
            rank = np.count_nonzero(np.diag(factor))
        for column in range(size):
            along[column] = products[variant, column]
        spread = total_squares - total * total / called
        unexplained = total_squares - _whiten(factor if count else whole_factor, along, size)
        df = called - rank - 1
        error = TOO_FEW_PEOPLE if df < 1 else CONSTANT if spread < 1e-9 * called else NO_ERROR
        error = COLLINEAR if error == NO_ERROR and unexplained * MAX_VIF < spread else error
        for trait in range(len(phenotypes)):
            left, correction = squares[trait], 0.0
            if count:
                for place in range(count):
                    values[place] = phenotypes[trait, absent[place]]
                    left -= values[place] ** 2
                for column in range(size):
                    lost = 0.0
                    for place in range(count):
                        lost += rows[column, place] * values[place]
                    cross[column] = -lost
                left -= _whiten(factor, cross, size)
                for column in range(size):
                    correction += cross[column] * along[column]
            product = products[variant, size + trait] - correction
            if product**2 * df < _SMALL_Z**2 * total_squares * left:
                product = _exact_product(calls[variant], phenotypes[trait]) - correction
            beta = product / unexplained if error == NO_ERROR else np.nan
            out[0, trait, variant] = beta
            out[1, trait, variant] = np.sqrt(abs(left - beta * product) / (df * unexplained))
            out[2, trait, variant], out[3, trait, variant] = df, error


@dataclass
class Associations:
    """Each is (phenotypes, variants)."""

    beta: Array
    se: Array
    df: Array  # infinite for a z test
    error: Array
    called: Array
    total: Array  # the sum of the calls
    firth: Array

    @property
    def statistic(self) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.beta / self.se

    @property
    def frequency(self) -> Array:
        return self.total / np.where(self.called > 0, 2 * self.called, np.nan)

    def take(self, variants: Array) -> "Associations":
        return Associations(*(values[:, variants] for values in vars(self).values()))

    def logp(self) -> Array:
        return logp_of_t(self.statistic, np.minimum(self.df, 1e15))


class _Sample:
    """The phenotypes that share a set of people."""

    def __init__(self, basis: Array, phenotypes: Array, rows: list[int]) -> None:
        self.rows, self.included = rows, ~np.isnan(phenotypes[rows[0]])
        own = basis[self.included]
        self.gram = own.T @ own
        self.phenotypes = np.zeros((len(rows), len(basis)))
        self.phenotypes[:, self.included] = residuals(phenotypes[rows][:, self.included].T, orthonormal(own)).T
        self.subtracts = self.included.mean() >= 0.5
        self.few = np.flatnonzero(self.included != self.subtracts)
        self.columns = Columns(basis[self.few, 1:].T)


class LinearTests:
    def __init__(self, basis: Array, phenotypes: Array) -> None:
        """`basis` is from `covariate_basis`; `phenotypes` is (phenotypes, people), NaN where missing."""
        groups: dict[bytes, list[int]] = {}
        for row, values in enumerate(phenotypes):
            groups.setdefault(np.isnan(values).tobytes(), []).append(row)
        self._basis, self._count = basis, len(phenotypes)
        self._samples = [_Sample(basis, phenotypes, rows) for rows in groups.values()]
        self._columns = Columns(np.vstack([basis[:, 1:].T, *(sample.phenotypes for sample in self._samples)]))

    def __call__(self, calls: Array, known_sums: Array | None = None) -> Associations:
        """`calls` is (variants, people). Give their `call_sums` where those are at hand."""
        all_sums, covariates = call_sums(calls) if known_sums is None else known_sums, self._basis.shape[1] - 1
        missing_counts = (calls.shape[1] - all_sums[:, 0]).astype(np.int64)
        missing = list_missing(calls, missing_counts)
        zeroed = np.maximum(calls, 0) if missing_counts.any() else calls
        all_products, out = self._columns.times(zeroed), np.zeros((7, self._count, len(calls)))
        first = covariates
        for sample in self._samples:
            sums, products = all_sums, all_products[:, :covariates]
            if len(sample.few):
                few = calls.take(sample.few, axis=1)
                sums, products = call_sums(few), sample.columns.times(np.maximum(few, 0))
                if sample.subtracts:
                    sums, products = all_sums - sums, all_products[:, :covariates] - products
            # The intercept's product must be exact, or a nearly constant variant would lose its variance.
            own = all_products[:, first : first + len(sample.rows)]
            products = np.hstack([sums[:, 1:2] * self._basis[0, 0], products, own])
            results = np.empty((4, len(sample.rows), len(calls)))
            _finish(
                zeroed,
                missing,
                sums,
                products,
                self._basis,
                sample.gram,
                sample.included,
                sample.phenotypes,
                results,
            )
            out[:4, sample.rows], out[4:6, sample.rows] = results, sums.T[:2, None]
            first += len(sample.rows)
        return Associations(*out)
