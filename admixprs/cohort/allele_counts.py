"""Sums of each variant's calls."""

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.genotypes import Genotypes
from admixprs.runtime.jit import kernel, vector_kernel


@kernel
def _hard_call_sums(calls: Array) -> Array:
    sums = np.zeros((len(calls), 3))
    for variant in range(len(calls)):
        for start in range(0, calls.shape[1], 1 << 14):  # so that 16 bits, which vectorise best, hold the sums
            row = calls[variant, start : start + (1 << 14)]
            missing, total, twos = np.uint16(0), np.uint16(0), np.uint16(0)
            for person in range(len(row)):
                missing = np.uint16(missing + np.uint16(row[person] < 0))
                total = np.uint16(total + np.uint16(max(row[person], np.int8(0))))
                twos = np.uint16(twos + np.uint16(row[person] == 2))
            sums[variant, 0] += len(row) - np.int64(missing)
            sums[variant, 1] += total
            sums[variant, 2] += np.int64(total) + 2 * np.int64(twos)
    return sums


@vector_kernel
def _dosage_sums(calls: Array) -> Array:
    sums = np.empty((len(calls), 3))
    for variant in range(len(calls)):
        row, called, total, squares = calls[variant], 0.0, 0.0, 0.0
        for person in range(len(row)):
            value = np.float64(row[person] if row[person] > 0 else 0)
            called, total, squares = called + (row[person] >= 0), total + value, squares + value * value
        sums[variant, 0], sums[variant, 1], sums[variant, 2] = called, total, squares
    return sums


def call_sums(calls: Array) -> Array:
    """(variants, 3): the number of calls that are not missing, their sum, and their sum of squares."""
    return _hard_call_sums(calls) if calls.dtype == np.int8 else _dosage_sums(calls)


def allele_counts(calls: Array, sums: Array, haploid: Array) -> tuple[Array, Array]:
    """Copies of the counted allele, and alleles called. The `haploid` people (males on X) count once."""
    once = call_sums(calls.take(haploid, axis=1)) if len(haploid) else np.zeros_like(sums)
    return sums[:, 1] - once[:, 1] / 2, 2 * sums[:, 0] - once[:, 0]


def count_alleles(genotypes: Genotypes) -> Array:
    """(3, variants): the share of people called, copies of the counted allele, and alleles called."""

    def work(block: slice, calls: Array) -> Array:
        sums = call_sums(calls)
        return np.array([sums[:, 0] / calls.shape[1], *allele_counts(calls, sums, genotypes.haploid_people(block))])

    return np.hstack([np.empty((3, 0)), *genotypes.scan(work, "Counting alleles")])
