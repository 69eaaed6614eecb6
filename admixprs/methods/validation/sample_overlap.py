"""The one test of whether a GWAS includes the cohort's people.

Shared people make the two sets of z-scores share noise. A heritable trait makes them share signal too, so the test
must tell the two apart. Along an eigenvector of local LD, noise has the same variance whatever the eigenvalue, while
signal grows with it: shared noise is the intercept. Where there is too little LD for that, a second test remains:
no GWAS of other people can predict the cohort's z-scores to better than their own noise.
"""

from dataclasses import dataclass

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.study import Study
from admixprs.methods.association.linear import LinearTests
from admixprs.runtime.parallel import ordered_map

_RUN, _MAX_RUNS, _LD_PEOPLE = 48, 2000, 3000
_MIN_VARIANTS, _MIN_MAF, _MIN_EIGENVALUE, _LARGE_Z = 30, 0.01, 0.05, 5
_MOSTLY_SHARED = 0.6  # GWAS that share so many of their variants are tested on those, in one pass
_JACKKNIFE_GROUPS, _ALARM = 50, 4.0
# Where the GWAS's LD differs from the cohort's, this share of the signal may leak into the intercept.
_LEAK = 0.5


@dataclass
class Overlap:
    shared_noise: float  # shared people / sqrt(cohort size * GWAS size)
    evidence: float  # in standard errors

    @property
    def found(self) -> bool:
        return self.evidence > _ALARM


def sample_runs(rows: Array, count: int) -> list[Array]:
    """Evenly spread runs of neighbouring variants."""
    starts = np.arange(0, len(rows), _RUN)
    return [rows[start : start + _RUN] for start in starts[:: -(-len(starts) // count) or 1]]


def measure_overlaps(study: Study, external_z: Array) -> list[Overlap]:
    """`external_z` is (GWAS, variants): a value, or NaN, for each variant's counted allele."""
    known = np.isfinite(external_z)
    if len(external_z) > 1 and known.all(axis=0).sum() < _MOSTLY_SHARED * known.sum(axis=1).max():
        return [measure_overlaps(study, own[None])[0] for own in external_z]
    tests, genotypes = LinearTests(study.basis, study.trait.values[None]), study.genotypes
    people = study.id_order()[:: -(-len(study.folds) // _LD_PEOPLE)]
    basis = np.linalg.qr(study.basis[people])[0].astype(np.float32)

    def work(rows: Array) -> Array:
        """Rows of eigenvalue, own z and each external z."""
        calls = genotypes.dosages(rows)
        results = tests(calls)
        mean = 2 * results.frequency[0]
        usable = np.isfinite(results.statistic[0]) & (np.minimum(mean, 2 - mean) >= 2 * _MIN_MAF)
        z = np.column_stack([results.statistic[0], external_z[:, rows].T])[usable]
        calls = calls[usable].take(people, axis=1)
        x = np.where(calls < 0, mean[usable, None].astype(np.float32), calls)
        x -= x @ basis @ basis.T
        x /= np.linalg.norm(x, axis=1, keepdims=True) + 1e-6
        values, vectors = np.linalg.eigh(x @ x.T)
        kept = values > _MIN_EIGENVALUE
        return np.column_stack([values[kept], vectors[:, kept].T @ z / np.sqrt(values[kept, None])])

    runs = sample_runs(np.flatnonzero(known.all(axis=0)), _MAX_RUNS)
    found = ordered_map(work, runs, "Testing for overlap")
    values, own, *externals = np.vstack([np.empty((0, 2 + len(external_z))), *found]).T
    return [_overlap(values, own, external) for external in externals]


def _overlap(values: Array, own: Array, external: Array) -> Overlap:
    if len(own) < _MIN_VARIANTS or not external.any():
        return Overlap(np.nan, np.nan)
    slope = own @ external / (external @ external)
    # Rare variants and rare cases give z-scores a little less variance than 1.
    too_predictable = (0.95 - np.mean((own - slope * external) ** 2)) / np.sqrt(2 / len(own)) * 0.8
    shared, evidence = _intercept(values, np.clip(own, -_LARGE_Z, _LARGE_Z) * np.clip(external, -_LARGE_Z, _LARGE_Z))
    return Overlap(shared, float(np.fmax(evidence, too_predictable)))


def _intercept(values: Array, products: Array) -> tuple[float, float]:
    """Of products on eigenvalues, and by how many jackknife errors it exceeds what leaked signal could give."""
    if len(values) < 20 * _JACKKNIFE_GROUPS:
        return np.nan, np.nan
    x = np.column_stack([np.ones(len(values)), values])
    weighted = x / (1 + values[:, None] / 4)
    parts = np.array_split(np.arange(len(values)), _JACKKNIFE_GROUPS)
    squares = np.array([weighted[rows].T @ x[rows] for rows in parts])
    crosses = np.array([weighted[rows].T @ products[rows] for rows in parts])
    fits = (np.linalg.pinv(squares.sum(axis=0) - squares) @ (crosses.sum(axis=0) - crosses)[..., None])[..., 0]
    intercept, slope = fits.mean(axis=0)
    excess = np.sign(intercept) * (fits[:, 0] - _LEAK * fits[:, 1] * (intercept * slope > 0))
    return float(intercept), float(excess.mean() / (excess.std() * np.sqrt(_JACKKNIFE_GROUPS - 1)))
