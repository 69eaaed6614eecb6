"""Each person's part in the overlap test, so that any subset of people can be tested later, without the GWAS.

With y and the dosages x standardised, y times the sum of w(z) x has a mean of sum w' / sqrt(N) more in a member of a
GWAS of N people than in anyone else (after Homer et al. 2008, PLoS Genet 4:e1000167). One person's value says little,
but the mean over hundreds estimates the share of them who are members.
"""

import math

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.allele_counts import call_sums
from admixprs.cohort.gwas_results import GwasResults
from admixprs.cohort.study import Study
from admixprs.methods.ld.correlations import centred
from admixprs.methods.validation.sample_overlap import Weights, cut_of, sample_runs, size_of, testable_variants
from admixprs.numerics.projection import residuals

_MIN_VARIANCE = 0.02  # of a dosage
_MIN_PEOPLE = 20
_FOUND = 3.5  # standard errors
_LEAST_SHARE = 0.25  # less may be only a score that is more accurate in these people than in the training samples


def _products(study: Study, rows: Array, weights: Weights) -> tuple[Array, float]:
    """(people,) values of y times the sum of w x; and the sum of w' over the variants that vary."""

    def work(block: slice, calls: Array) -> tuple[Array, float]:
        called, total, squares = call_sums(calls).T
        variances = (squares - total**2 / np.maximum(called, 1)) / calls.shape[1]
        varies = variances >= _MIN_VARIANCE
        scaled = varies * weights.values[block] / np.sqrt(np.maximum(variances, _MIN_VARIANCE))
        return scaled.astype(np.float32) @ centred(calls), varies @ weights.slopes[block]

    score = np.zeros(len(study.folds))
    slope = 0.0
    for more_score, more_slope in study.genotypes.take_variants(rows).scan(work, "Testing for overlap"):
        score += more_score
        slope += more_slope
    y = residuals(study.trait.values, study.validation_basis)
    return y / y.std() * residuals(score, study.validation_basis), slope


def membership(people: Study, training: Study, gwas: GwasResults) -> Array:
    """(people,), with a mean of 1 in members and 0 in others. `training` shows what real signal gives."""
    rows = np.concatenate(sample_runs(np.flatnonzero(testable_variants(people, gwas))))
    z = gwas.z[rows]
    weights = Weights.of(z, cut_of(gwas.z))
    products, slope = _products(people, rows, weights)
    in_training = _products(training, rows, weights)[0]
    sign = math.copysign(1, products.mean())  # the GWAS's trait may run the other way
    signal = sign * in_training.mean() + in_training.std() / math.sqrt(len(in_training))
    root_size = math.sqrt(size_of(gwas))
    if slope > 0 and math.isfinite(root_size):
        # The training samples may be members too, but the GWAS's own signal limits what anyone shares with it.
        most_signal = 2 * max(z @ weights.values - weights.slopes.sum(), 0) / root_size
        return (sign * products - np.clip(signal, 0, most_signal)) * root_size / slope
    return (products - in_training.mean()) / (products.mean() - in_training.mean())


def member_share(values: Array) -> float | None:
    """From some people's `membership`: the share of members, if there evidently are some."""
    if len(values) < _MIN_PEOPLE:
        return None
    share = float(values.mean())
    return min(share, 1) if share > max(_FOUND * values.std(ddof=1) / math.sqrt(len(values)), _LEAST_SHARE) else None
