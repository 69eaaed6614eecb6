"""Any number of scores without ancestry terms, in one pass over the genotypes."""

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
    out, last = np.zeros((weights.shape[1], calls.shape[1])), len(calls) - 1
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
        for person in people[starts[variant] : starts[variant + 1]]:
            for score in range(values.shape[1]):
                sums[person, score] += values[variant, score]


def weighted_sums(calls: Array, weights: Array, at_missing: Array | None, called: Array) -> Array:
    """(people, scores). A missing call adds its row of `at_missing`; both are (variants, scores)."""
    zeroed = calls if at_missing is None else np.maximum(calls, 0)
    if weights.shape[1] <= _FEW_SCORES:
        sums = np.ascontiguousarray(_few_sums(zeroed, np.ascontiguousarray(weights, float)).T)
    else:
        sums, single = np.empty((calls.shape[1], weights.shape[1]), np.float32), weights.astype(np.float32)
        for start in range(0, len(sums), _PEOPLE_PER_PRODUCT):  # each piece is converted within the cache
            people = slice(start, start + _PEOPLE_PER_PRODUCT)
            np.matmul(zeroed[:, people].astype(np.float32, copy=False).T, single, out=sums[people])
    if at_missing is not None:
        _add_missing(
            *list_missing(calls, (calls.shape[1] - called).astype(np.int64)),
            at_missing.astype(sums.dtype),
            sums,
        )
    return sums


@dataclass
class _Laid:
    """A model's matched rows in the order in which their variants are read."""

    matched: MatchedWeights
    rows: Array
    places: Array
    reversed: Array  # the allele read is the other one
    columns: slice


def plain_scores(matched_models: Sequence[MatchedWeights], genotypes: Genotypes) -> list[Array]:
    """For each model, (people, scores)."""
    if not matched_models:
        return []
    genotypes, laid = _lay_out(matched_models, genotypes)
    width = laid[-1].columns.stop

    def work(block: slice, calls: Array) -> tuple[Array, Array]:
        sums = call_sums(calls)
        weights, constants = np.zeros((len(calls), width)), np.zeros(width)
        at_missing = np.zeros_like(weights) if (sums[:, 0] < calls.shape[1]).any() else None
        if at_missing is not None:
            _, copies, alleles = allele_counts(genotypes, block, calls, sums)
            cohort = np.where(alleles > 0, copies / np.maximum(alleles, 1), np.nan)
        extras: list[tuple[int | slice, Array]] = []
        for one in laid:
            part = slice(*np.searchsorted(one.places, (block.start, block.stop)))
            rows, places, turned = one.rows[part], one.places[part] - block.start, one.reversed[part]
            model, frequency = one.matched.model, np.zeros(len(rows))
            own = model.weights[rows].astype(float)
            # The other allele's count is 2 minus this one's, whatever the person's ancestry.
            constants[one.columns] += 2 * turned @ own
            _accumulate(weights[:, one.columns], places, own * (1 - 2 * turned)[:, None])
            if at_missing is not None:
                frequency = one.matched.frequencies[rows]
                frequency = np.nan_to_num(np.where(np.isnan(frequency), np.abs(turned - cohort[places]), frequency))
                _accumulate(at_missing[:, one.columns], places, own * 2 * (frequency - turned)[:, None])
                if one.matched.drift:
                    slopes, pcs = one.matched.drift
                    extras.append((one.columns, _drifted(calls, places, slopes[rows], pcs, own)))
            if model.genotype_terms is not None:
                constants[one.columns] += model.genotype_terms[rows, 0].sum()
                own_calls, expected = calls[places], 2 * frequency * (1 - frequency)
                heterozygous = np.where(own_calls < 0, expected[:, None], 1 - np.abs(own_calls - 1))
                extras.append((one.columns.start, model.genotype_terms[rows, 1] @ heterozygous))
        scores = weighted_sums(calls, weights, at_missing, sums[:, 0])
        for column, extra in extras:
            scores[:, column] += extra
        return scores, constants

    totals = np.zeros((len(genotypes.people), width))
    constants = np.concatenate([expected_scores(one.model, one.absent, one.frequencies) for one in matched_models])
    for scores, more in genotypes.scan(work, "Scoring", wanted=VARIANTS_PER_PRODUCT * (width > _FEW_SCORES)):
        totals += scores
        constants += more
    totals += constants
    for one in laid:
        if one.matched.drift:
            (slopes, pcs), absent = one.matched.drift, one.matched.absent
            totals[:, one.columns] += pcs @ (slopes[absent].T @ one.matched.model.weights[absent])
    return [totals[:, one.columns] for one in laid]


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


def _lay_out(matched_models: Sequence[MatchedWeights], genotypes: Genotypes) -> tuple[Genotypes, list[_Laid]]:
    """Each variant is read once, by its ALT. A multiallelic site's REF is not 2 minus that, so it is read apart."""
    multiallelic, wanted = genotypes.variants.multiallelic.to_numpy(), np.zeros(2 * len(genotypes.pos), bool)
    found = []
    for matched in matched_models:
        rows = np.flatnonzero(matched.present)
        variants, is_ref = matched.match.variants[rows], matched.match.effect_is_ref[rows]
        keys = 2 * variants + (is_ref & multiallelic[variants])
        order = np.argsort(keys, kind="stable")
        found.append((rows[order], keys[order], (is_ref & ~multiallelic[variants])[order]))
        wanted[keys] = True
    places, keys, laid, first = np.cumsum(wanted) - 1, np.flatnonzero(wanted), [], 0
    for matched, (rows, own_keys, turned) in zip(matched_models, found, strict=True):
        laid.append(_Laid(matched, rows, places[own_keys], turned, slice(first, first + len(matched.model.names))))
        first = laid[-1].columns.stop
    return genotypes.take_variants(keys // 2, keys % 2 == 1), laid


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
