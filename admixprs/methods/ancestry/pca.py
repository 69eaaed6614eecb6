"""Principal components of a reference panel, and the projection of other people onto them without shrinkage."""

import numpy as np
import scipy.linalg

from admixprs.arrays import Array
from admixprs.cohort.allele_counts import count_alleles
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.people import evenly
from admixprs.cohort.variant_filters import in_intervals, survivors
from admixprs.core.adjustment import Projection
from admixprs.core.chromosomes import X
from admixprs.errors import InputError
from admixprs.methods.ld.clumping import index_variants
from admixprs.runtime.jit import kernel, vector_kernel
from admixprs.runtime.journal import journal

_MIN_MAF, _MIN_CALLED, _PRUNE_R2, _PRUNE_KB = 0.05, 0.95, 0.2, 500
_MAX_CANDIDATES, _MAX_VARIANTS, _MIN_VARIANTS, _MAX_PEOPLE = 150_000, 30_000, 200, 5000
_LONG_RANGE_LD = np.array([[6, 25_000_000, 35_000_000], [8, 7_000_000, 13_000_000]])  # in either build
_MAX_MISSING = 0.25


def pruned_variants(reference: Genotypes, shared: Array) -> tuple[Array, Array]:
    """Common, well called, nearly independent variants among the `shared`, and their frequencies."""
    reasons = {"not in the target": ~shared, "on chromosome X": reference.chrom >= X}
    reasons["in long-range LD"] = in_intervals(reference.variants, _LONG_RANGE_LD)
    rows = evenly(np.flatnonzero(survivors("PCA candidates", len(shared), reasons)), _MAX_CANDIDATES)
    called, copies, alleles = count_alleles(reference.take_variants(rows))
    frequencies = copies / np.maximum(alleles, 1)
    minor = np.minimum(frequencies, 1 - frequencies).round(9) * (called >= _MIN_CALLED)
    kept = np.flatnonzero(index_variants(reference.take_variants(rows), minor[None], _MIN_MAF, _PRUNE_R2, _PRUNE_KB)[0])
    kept = evenly(kept, _MAX_VARIANTS)
    journal.count("PCA", "variants", len(kept), {"rare, poorly called, in LD or not needed": len(rows) - len(kept)})
    if len(kept) < _MIN_VARIANTS:
        raise InputError(
            f"Only {len(kept)} common, independent variants are in both the target and the reference. Give "
            "genome-wide genotypes."
        )
    return rows[kept], frequencies[kept]


@vector_kernel
def standardise(calls: Array, frequencies: Array) -> tuple[Array, Array, int]:
    """Genotypes in SDs from the mean and 0 where missing; each person's sum of squares; and the missing calls."""
    out, squares, missing = np.empty(calls.shape, np.float32), np.zeros(calls.shape[1], np.float32), np.int32(0)
    for variant in range(len(calls)):
        frequency, row, values = frequencies[variant], calls[variant], out[variant]
        mean, scale = np.float32(2 * frequency), np.float32(1 / np.sqrt(2 * frequency * (1 - frequency)))
        for person in range(len(row)):
            value = (np.float32(row[person]) - mean) * scale if row[person] >= 0 else np.float32(0)
            values[person] = value
            squares[person] += value * value
            missing = np.int32(missing + (row[person] < 0))
    return out, squares, int(missing)


def fit_projection(sites: Genotypes, frequencies: Array, count: int) -> tuple[Projection, Array]:
    """Also the PCs of `sites`' own people, the reference."""
    everyone = np.argsort(np.array(sites.people.iid), kind="stable")
    people = np.sort(evenly(everyone, _MAX_PEOPLE))
    if len(people) < 10 * (count + 1):
        raise InputError(f"{len(people)} reference people are too few for {count} PCs.")
    own = sites.take_people(people)
    x = np.concatenate(list(own.scan(lambda block, calls: standardise(calls, frequencies[block])[0], "PCA")))
    values, vectors = scipy.linalg.eigh((x.T @ x).T, overwrite_a=True, driver="evd", check_finite=False)
    values, vectors = values[::-1].astype(float), vectors[:, : -count - 1 : -1]
    vectors = vectors * np.sign((vectors**3).sum(axis=0))
    # The reference's own noise lies along its PCs and nobody else's does. Random-matrix theory gives the ratio
    # from the eigenvalues left over (Dey and Lee's estimate). For a PC that is itself noise it is capped.
    rest = values[count:, None]
    stretch = np.minimum(1 + (rest / np.maximum(values[:count] - rest, 1e-9)).mean(axis=0), 5)
    loadings, spread = x @ vectors / np.sqrt(values[:count]), float(np.einsum("ij,ij->j", x, x).max() / len(x))
    projection = Projection(sites.counted_alleles(), frequencies, loadings, stretch, spread)
    pcs = np.empty((len(everyone), count))
    if len(others := np.setdiff1d(everyone, people)):
        pcs[others] = project(projection, sites.take_people(others), np.arange(len(x)))[0]
    pcs[people] = vectors * np.sqrt(values[:count] / len(x))
    return projection, pcs


@kernel
def _lost(calls: Array, loadings: Array) -> Array:
    """(people, PCs * PCs + 1): the outer products of the loadings of each person's missing calls, and their count."""
    size = loadings.shape[1]
    lost = np.zeros((calls.shape[1], size * size + 1))
    for variant in range(len(calls)):
        outer = np.append(np.outer(loadings[variant], loadings[variant]).ravel(), 1)
        for person in np.flatnonzero(calls[variant] < 0):
            for place in range(len(outer)):
                lost[person, place] += outer[place]
    return lost


def project(projection: Projection, sites: Genotypes, rows: Array) -> tuple[Array, Array]:
    """PCs by least squares on each person's own calls, NaN if too few; and each one's mean squared genotype.

    `sites` holds the projection's variants `rows`, counted by the same allele.
    """
    loadings, frequencies, size = projection.loadings[rows], projection.frequencies[rows], len(projection.stretch)
    single = np.ascontiguousarray(loadings.T, np.float32)

    def work(block: slice, calls: Array) -> tuple[Array, Array, Array | None]:
        x, squares, missing = standardise(calls, frequencies[block])
        return single[:, block] @ x, squares, _lost(calls, loadings[block]) if missing else None

    people = len(sites.people)
    sums, squares, lost = np.zeros((size, people)), np.zeros(people), np.zeros((people, size * size + 1))
    for more_sums, more_squares, more_lost in sites.scan(work, "Projecting"):
        sums += more_sums
        squares += more_squares
        if more_lost is not None:
            lost += more_lost
    usable = lost[:, -1] <= _MAX_MISSING * len(rows)
    grams = loadings.T @ loadings - lost[:, :-1].reshape(people, size, size) * usable[:, None, None]
    pcs = np.linalg.solve(grams, sums.T[..., None])[..., 0] * projection.stretch / np.sqrt(len(projection.frequencies))
    if not usable.all():
        journal.warn(
            f"{(~usable).sum():,} people lack over {_MAX_MISSING:.0%} of their calls, so their results are NA."
        )
    return np.where(usable[:, None], pcs, np.nan), squares / np.maximum(len(rows) - lost[:, -1], 1)
