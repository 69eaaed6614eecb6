"""Sums of each variant's calls."""

from typing import NamedTuple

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


class AlleleCounts(NamedTuple):
    """Each is (variants,). A male on chromosome X has one allele."""

    called_share: Array
    copies: Array  # of the counted allele
    alleles: Array  # called

    @property
    def frequencies(self) -> Array:
        return self.copies / np.maximum(self.alleles, 1)


def allele_counts(genotypes: Genotypes, block: slice, calls: Array, sums: Array) -> AlleleCounts:
    """`calls` are the block's dosages or haplotypes, and `sums` their `call_sums`."""
    called, copies, _ = sums.T
    called_share = called / calls.shape[1]
    if calls.shape[1] > len(genotypes.people):
        return AlleleCounts(called_share, copies, called)
    males = genotypes.haploid_people(block)
    males_called, male_copies, _ = call_sums(calls.take(males, axis=1)).T
    return AlleleCounts(called_share, copies - male_copies / 2, 2 * called - males_called)


def count_alleles(genotypes: Genotypes) -> AlleleCounts:
    def work(block: slice, calls: Array) -> Array:
        return np.array(allele_counts(genotypes, block, calls, call_sums(calls)))

    return AlleleCounts(*np.hstack([np.empty((3, 0)), *genotypes.scan(work, "Counting alleles")]))
