"""Any number of scores without ancestry terms, in one pass over the genotypes.

A score is sum_j w[j] x[j], where x is the effect allele's dosage. A missing call or an absent variant takes its
expected dosage, and its part of the score's variance is counted as lost.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.allele_counts import allele_counts, call_sums
from admixprs.cohort.genotypes import Genotypes
from admixprs.core.model import Model
from admixprs.methods.association.linear import list_missing
from admixprs.methods.scoring.matched_weights import MatchedWeights
from admixprs.runtime.jit import kernel, vector_kernel

_FEW_SCORES, VARIANTS_PER_PRODUCT, _PEOPLE_PER_PRODUCT = 4, 512, 1024


@vector_kernel
def _few_sums(calls: Array, weights: Array) -> Array:
    """(scores, people). It takes four variants at a time, so that each sum is loaded and stored less often."""
    out = np.zeros((weights.shape[1], calls.shape[1]))
    last = len(calls) - 1
    for score in range(len(out)):
        sums = out[score]
        for variant in range(0, len(calls), 4):
            a, b = calls[variant], calls[min(variant + 1, last)]
            c, d = calls[min(variant + 2, last)], calls[min(variant + 3, last)]
            wa, wb = weights[variant, score], weights[variant + 1, score] if variant + 1 <= last else 0.0
            wc = weights[variant + 2, score] if variant + 2 <= last else 0.0
            wd = weights[variant + 3, score] if variant + 3 <= last else 0.0
            for person in range(len(sums)):
                sums[person] += wa * a[person] + wb * b[person] + wc * c[person] + wd * d[person]
    return out


@kernel
def _add_missing(starts: Array, people: Array, values: Array, sums: Array) -> None:
    for variant in range(len(values)):
        added = values[variant]
        for person in people[starts[variant] : starts[variant + 1]]:
            own = sums[person]
            for score in range(len(added)):
                own[score] += added[score]


def sums_at_missing(calls: Array, called: Array, values: Array) -> Array:
    """(people, columns): the sum of the rows of `values` (variants, columns) at which a person's call is missing."""
    sums = np.zeros((calls.shape[1], values.shape[1]), values.dtype)
    _add_missing(*list_missing(calls, (calls.shape[1] - called).astype(np.int64)), values, sums)
    return sums


def weighted_sums(calls: Array, weights: Array, at_missing: Array | None, called: Array) -> Array:
    """(people, scores). A missing call adds its row of `at_missing`, if any; both are (variants, scores)."""
    zeroed = calls if (called == calls.shape[1]).all() else np.maximum(calls, 0)
    if weights.shape[1] <= _FEW_SCORES:
        sums = np.ascontiguousarray(_few_sums(zeroed, np.ascontiguousarray(weights, float)).T)
    else:
        sums = np.empty((calls.shape[1], weights.shape[1]), np.float32)
        single = weights.astype(np.float32)
        for start in range(0, len(sums), _PEOPLE_PER_PRODUCT):  # each piece is converted within the cache
            people = slice(start, start + _PEOPLE_PER_PRODUCT)
            np.matmul(zeroed[:, people].astype(np.float32, copy=False).T, single, out=sums[people])
    if at_missing is not None:
        sums += sums_at_missing(calls, called, at_missing.astype(float))
    return sums


@dataclass
class Scores:
    """Each is (people, the model's scores), unless said otherwise."""

    totals: Array
    lost_variance: Array  # of the variants that are absent, or at which the person has no call
    parts: Array | None = None  # (ancestries, people), for ancestry-specific weights


@dataclass
class _Layout:
    """A model's matched rows in the order in which their variants are read."""

    matched: MatchedWeights
    rows: Array
    places: Array  # among the variants read
    reversed: Array  # the allele read is the other one
    columns: slice  # among all the models' scores


def _score_block(
    genotypes: Genotypes, layouts: list[_Layout], block: slice, calls: Array
) -> tuple[Array, Array, Array | None]:
    """(people, scores) sums, (scores,) constants to add to them, and any variance lost to missing calls."""
    width = layouts[-1].columns.stop
    sums = call_sums(calls)
    weights, constants = np.zeros((len(calls), width)), np.zeros(width)
    if has_missing := (sums[:, 0] < calls.shape[1]).any():
        at_missing = np.zeros((len(calls), 2 * width))
        expected, variances = at_missing[:, :width], at_missing[:, width:]
        counts = allele_counts(genotypes, block, calls, sums)
        cohort_frequencies = np.where(counts.alleles > 0, counts.frequencies, np.nan)
    extras: list[tuple[int | slice, Array]] = []
    for layout in layouts:
        part = slice(*np.searchsorted(layout.places, (block.start, block.stop)))
        rows, places, turned = layout.rows[part], layout.places[part] - block.start, layout.reversed[part]
        model, columns = layout.matched.model, layout.columns
        own_weights = model.weights[rows].astype(float)
        # The other allele's count is 2 minus this one's.
        constants[columns] += 2 * turned @ own_weights
        _accumulate(weights[:, columns], places, own_weights * (1 - 2 * turned)[:, None])
        frequency = np.zeros(len(rows))
        if has_missing:
            stated = layout.matched.frequencies[rows]
            frequency = np.nan_to_num(np.where(np.isnan(stated), np.abs(turned - cohort_frequencies[places]), stated))
            _accumulate(expected[:, columns], places, own_weights * 2 * (frequency - turned)[:, None])
            _accumulate(variances[:, columns], places, model.variances(rows).astype(float))
            if layout.matched.drift:
                slopes, pcs = layout.matched.drift
                extras.append((columns, _drifted(calls, places, slopes[rows], pcs, own_weights)))
        if model.genotype_terms is not None:
            constants[columns] += model.genotype_terms[rows, 0].sum()
            heterozygosity = 2 * frequency * (1 - frequency)
            is_heterozygous = np.where(calls[places] < 0, heterozygosity[:, None], 1 - np.abs(calls[places] - 1))
            extras.append((columns.start, model.genotype_terms[rows, 1] @ is_heterozygous))
    scores = weighted_sums(calls, weights, None, sums[:, 0])
    for column, extra in extras:
        scores[:, column] += extra
    if not has_missing:
        return scores, constants, None
    imputed, lost = np.hsplit(sums_at_missing(calls, sums[:, 0], at_missing.astype(scores.dtype)), 2)
    scores += imputed
    return scores, constants, lost


def plain_scores(matched_models: Sequence[MatchedWeights], genotypes: Genotypes) -> list[Scores]:
    if not matched_models:
        return []
    genotypes, layouts = _lay_out(matched_models, genotypes)
    width = layouts[-1].columns.stop
    totals, lost = np.zeros((2, len(genotypes.people), width))
    constants = np.concatenate([expected_scores(one.model, one.absent, one.frequencies) for one in matched_models])
    work = functools.partial(_score_block, genotypes, layouts)
    for sums, more, more_lost in genotypes.scan(work, "Scoring", wanted=VARIANTS_PER_PRODUCT * (width > _FEW_SCORES)):
        totals += sums
        constants += more
        if more_lost is not None:
            lost += more_lost
    totals += constants
    for layout in layouts:
        model, absent = layout.matched.model, layout.matched.absent
        lost[:, layout.columns] += layout.matched.variance_of(absent)
        if layout.matched.drift:
            slopes, pcs = layout.matched.drift
            totals[:, layout.columns] += pcs @ (slopes[absent].T @ model.weights[absent])
    return [Scores(totals[:, layout.columns], lost[:, layout.columns]) for layout in layouts]


@kernel
def _drifted(calls: Array, places: Array, slopes: Array, pcs: Array, weights: Array) -> Array:
    """(people, scores): what missing calls add for each person's ancestry, beyond the mean dosage."""
    out = np.zeros((calls.shape[1], weights.shape[1]))
    for row, place in enumerate(places):
        for person in np.flatnonzero(calls[place] < 0):
            shift = 0.0
            for column in range(pcs.shape[1]):
                shift += slopes[row, column] * pcs[person, column]
            for score in range(weights.shape[1]):
                out[person, score] += shift * weights[row, score]
    return out


@kernel
def _accumulate(matrix: Array, rows: Array, values: Array) -> None:
    for place, row in enumerate(rows):
        for column in range(values.shape[1]):
            matrix[row, column] += values[place, column]


def _lay_out(matched_models: Sequence[MatchedWeights], genotypes: Genotypes) -> tuple[Genotypes, list[_Layout]]:
    """Each variant is read once, by its ALT. A multiallelic site's REF is not 2 minus that, so it is read apart."""
    multiallelic = genotypes.variants.multiallelic.to_numpy()
    wanted = np.zeros(2 * len(genotypes.pos), bool)  # each variant's ALT, then its REF
    found = []
    for matched in matched_models:
        rows = np.flatnonzero(matched.present)
        variants, is_ref = matched.match.variants[rows], matched.match.effect_is_ref[rows]
        keys = 2 * variants + (is_ref & multiallelic[variants])
        order = np.argsort(keys, kind="stable")
        found.append((rows[order], keys[order], (is_ref & ~multiallelic[variants])[order]))
        wanted[keys] = True
    places = np.cumsum(wanted) - 1
    keys = np.flatnonzero(wanted)
    layouts = []
    first = 0
    for matched, (rows, own_keys, turned) in zip(matched_models, found, strict=True):
        layouts.append(_Layout(matched, rows, places[own_keys], turned, slice(first, first + len(matched.model.names))))
        first = layouts[-1].columns.stop
    return genotypes.take_variants(keys // 2, keys % 2 == 1), layouts


def expected_scores(model: Model, chosen: Array, frequencies: Array) -> Array:
    """(scores,): a variant that the genotypes lack adds its expected value, where its frequency is known."""
    rows = np.flatnonzero(chosen & ~np.isnan(frequencies))
    frequency = frequencies[rows]
    expected = 2 * frequency @ model.weights[rows]
    if model.genotype_terms is not None:
        expected += (
            model.genotype_terms[rows, 0].sum() + 2 * (frequency * (1 - frequency)) @ model.genotype_terms[rows, 1]
        )
    return expected
