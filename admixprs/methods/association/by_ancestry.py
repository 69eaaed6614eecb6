"""The Tractor model: an effect per ancestry, with local ancestry among the covariates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.phenotypes import Trait
from admixprs.methods.ancestry.dosages import count_by_ancestry, split_dosages
from admixprs.methods.association.linear import NOT_CONVERGED, TOO_FEW_COPIES, Associations
from admixprs.methods.association.logistic import fit_null
from admixprs.numerics.p_values import logp_of_chi2, logp_of_f
from admixprs.numerics.projection import orthonormal, residuals


@dataclass
class AncestryAssociations:
    effects: Associations  # a row per ancestry; `called` counts half a person per haplotype
    people: Array
    joint_logp: Array
    heterogeneity_logp: Array

    @classmethod
    def joined(cls, parts: Sequence["AncestryAssociations"]) -> "AncestryAssociations":
        effects, *others = zip(*(vars(part).values() for part in parts), strict=True)
        fields = np.concatenate([list(vars(part).values()) for part in effects], axis=-1)
        return cls(Associations(*fields), *map(np.concatenate, others))


def _pseudo_inverse(matrices: Array) -> Array:
    """A column that is zero, or repeats others, drops out."""
    sizes = np.sqrt(np.maximum(np.einsum("vii->vi", matrices), 0))
    scales = np.where(sizes > 1e-5, 1 / np.maximum(sizes, 1e-5), 0)
    outer = scales[:, :, None] * scales[:, None]
    return np.linalg.pinv(matrices * outer, 1e-9, hermitian=True) * outer


def _remove_first(gram: Array, count: int) -> tuple[Array, Array]:
    """The Gram matrices of the later columns' residuals on the first `count`, and the rank of those."""
    inverse, cross = _pseudo_inverse(gram[:, :count, :count]), gram[:, :count, count:]
    rank = np.einsum("vij,vji->v", inverse, gram[:, :count, :count]).round()
    return gram[:, count:, count:] - cross.transpose(0, 2, 1) @ inverse @ cross, rank


class AncestryTests:
    def __init__(self, basis: Array, trait: Trait, ancestries: int, min_copies: float) -> None:
        self._ancestries, self._min_copies = ancestries, min_copies
        self._null = fit_null(basis, trait) if trait.binary else None
        self._people = self._null.people if self._null else np.flatnonzero(~np.isnan(trait.values))
        own = orthonormal(basis[self._people])
        self._fixed = np.column_stack([own, residuals(trait.values[self._people], own)])

    def __call__(self, haplotypes: Array, codes: Array) -> AncestryAssociations:
        sides = (2 * self._people[:, None] + np.arange(2)).ravel()
        if len(sides) < haplotypes.shape[1]:
            haplotypes, codes = haplotypes.take(sides, axis=1), codes.take(sides, axis=1)
        copies, called = count_by_ancestry(haplotypes, codes, self._ancestries).transpose(1, 0, 2)
        tested, nothing = np.minimum(copies, called - copies) >= self._min_copies, np.zeros_like(copies)
        local = split_dosages(np.where(haplotypes < 0, haplotypes, np.float32(1)), codes, nothing)
        columns = np.concatenate(
            [local[:, 1:], split_dosages(haplotypes, codes, nothing) * tested[..., None]], 1, dtype=float
        )
        present = haplotypes[:, ::2] >= 0
        fit = self._logistic if self._null else self._linear
        beta, covariance, df, firth = fit(columns, present, tested)
        failed = tested & ~(np.einsum("vii->vi", covariance) > 0)
        tested &= ~failed.any(axis=1, keepdims=True)
        beta, covariance = beta * tested, covariance * tested[:, None] * tested[..., None]
        se = np.sqrt(np.where(tested, np.einsum("vii->vi", covariance), np.nan))
        error = np.where(tested, 0, np.where(failed.any(axis=1, keepdims=True), NOT_CONVERGED, TOO_FEW_COPIES))
        fields = (
            np.where(tested, beta, np.nan),
            se,
            df[:, None] + nothing,
            error,
            called / 2,
            copies,
            firth[:, None] + nothing,
        )
        precision, counts = _pseudo_inverse(covariance * 1e6) * 1e6, tested.sum(axis=1)
        joint = np.einsum("vi,vij,vj->v", beta, precision, beta)
        shared = np.einsum("vij,vj->v", precision, beta) ** 2 / np.maximum(precision.sum(axis=(1, 2)), 1e-300)
        tests = [self._logp(joint, counts, df), self._logp(np.maximum(joint - shared, 0), counts - 1, df)]
        return AncestryAssociations(Associations(*(field.T for field in fields)), present.sum(axis=1), *tests)

    def _logp(self, wald: Array, counts: Array, df: Array) -> Array:
        counts = np.where(counts > 0, counts, np.nan)
        return logp_of_chi2(wald, counts) if self._null else logp_of_f(wald / counts, counts, df)

    def _linear(self, columns: Array, present: Array, tested: Array) -> tuple[Array, Array, Array, Array]:
        fixed, size = self._fixed, self._fixed.shape[1]
        cross = (columns.reshape(-1, len(fixed)) @ fixed).reshape(len(columns), -1, size)
        whole = np.tile(fixed.T @ fixed, (len(columns), 1, 1))
        for row in np.flatnonzero(~present.all(axis=1)):
            absent = fixed[~present[row]]
            whole[row] -= absent.T @ absent
        gram = np.block([[whole, cross.transpose(0, 2, 1)], [cross, columns @ columns.transpose(0, 2, 1)]])
        order = [*range(size - 1), *range(size, gram.shape[1]), size - 1]  # the phenotype goes last
        gram, rank = _remove_first(gram[:, order][:, :, order], size - 2 + self._ancestries)
        inverse = _pseudo_inverse(gram[:, :-1, :-1])
        beta, df = (inverse @ gram[:, :-1, -1:])[..., 0], present.sum(axis=1) - rank - tested.sum(axis=1)
        variance = (gram[:, -1, -1] - (beta * gram[:, :-1, -1]).sum(axis=1)) / np.maximum(df, 1)
        identified = np.einsum("vij,vji->v", inverse, gram[:, :-1, :-1]).round() == tested.sum(axis=1)
        return beta, inverse * (variance * identified * (df > 0))[:, None, None], df, np.zeros(len(df))

    def _logistic(self, columns: Array, present: Array, tested: Array) -> tuple[Array, Array, Array, Array]:
        assert self._null is not None
        beta, covariance = np.zeros(tested.shape), np.zeros((*tested.shape, self._ancestries))
        firth = np.zeros(len(tested))
        for row in np.flatnonzero(tested.any(axis=1)):
            people = slice(None) if present[row].all() else np.flatnonzero(present[row])
            local, dosages = np.split(columns[row][:, people], [self._ancestries - 1])
            local = orthonormal((local - local.mean(axis=1, keepdims=True)).T).T
            fit, firth[row] = self._null.refit(np.vstack([local, dosages[tested[row]]]), people)
            if fit.converged:
                own = slice(-tested[row].sum(), None)
                beta[row, tested[row]] = fit.coefficients[own]
                covariance[row][np.ix_(tested[row], tested[row])] = fit.covariance[own, own]
        return beta, covariance, np.full(len(tested), np.inf), firth
