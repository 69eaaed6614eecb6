"""The chains of a joint fit: each way of weighing the GWAS, in each training set."""

from dataclasses import dataclass

import numpy as np

from admixprs.arrays import Array
from admixprs.methods.fits.joint.prior import LearningChain, Posterior, frequency_strata
from admixprs.methods.fits.joint.scale import Scale, find_scales
from admixprs.methods.fits.joint.sources import Source
from admixprs.methods.fits.joint.summary import CohortSummary
from admixprs.runtime.journal import journal
from admixprs.runtime.parallel import ordered_map

FINAL_CHAINS = 3
_DOUBTED = 0.2  # the weight of a GWAS in the candidate that doubts it
# Sweeps discarded and kept: for a GWAS alone, a chain's first candidate, and its later ones.
_ALONE, _FIRST, _LATER = (25, 20), (30, 30), (8, 16)
_FINAL_LENGTH = 2
_DIVERGED = 3  # times the trait's variance


def candidate_weights(count: int) -> Array:
    """(candidates, GWAS): all in full, each doubted in turn, and the cohort alone."""
    return np.vstack([np.ones((1, count)), 1 - (1 - _DOUBTED) * np.eye(count), np.zeros((min(count, 1), count))])


@dataclass
class Samples:
    weights: Array  # from `candidate_weights`
    scales: list[list[Scale]]  # by GWAS, then by training set
    by_fold: Array  # (folds, candidates, variants, ancestries): posterior means
    final: list[list[Posterior]]  # in everyone: by chain, then by candidate


def sample(summary: CohortSummary, sources: list[Source], seed: int, effort: float) -> Samples:
    strata, scales_of_variants = frequency_strata(summary.variances), summary.scales
    weights, folds = candidate_weights(len(sources)), len(summary.pulls) - 1

    def new_chain(*stream: int) -> LearningChain:
        return LearningChain(summary.ld, scales_of_variants, strata, [seed, *stream])

    def lengths(sweeps: tuple[int, int], kept: float = 1) -> tuple[int, int]:
        return round(effort * sweeps[0]), round(effort * kept * sweeps[1])

    def scales_of(place: int) -> list[Scale]:
        alone = new_chain(1, place).run(*sources[place].evidence(1, 1), lengths(_ALONE)).means
        return find_scales(sources[place], np.nan_to_num(alone, posinf=0, neginf=0), summary)

    scales = list(ordered_map(scales_of, range(len(sources)), "Scaling each GWAS"))

    def evidence(fold: int, candidate: Array) -> tuple[Array, Array]:
        own = summary.squares * np.float32(summary.training_shares[fold])
        precision, pull = own[:, :, None] * np.eye(own.shape[1], dtype=np.float32), summary.pulls[fold].copy()
        for source, found, weight in zip(sources, scales, candidate, strict=True):
            more_precision, more_pull = source.evidence(found[fold].factor, weight * found[fold].weight)
            precision += more_precision
            pull += more_pull
        return precision, pull

    def one_chain(number: int) -> list[Posterior]:
        fold, chain, found = min(number, folds), new_chain(2, number), []
        for place, candidate in enumerate(weights):
            sweeps = lengths(_LATER) if place else lengths(_FIRST, _FINAL_LENGTH if fold == folds else 1)
            found.append(chain.run(*evidence(fold, candidate), sweeps))
            if not found[-1].explained.mean(axis=1).max() < _DIVERGED:
                journal.warn("A chain diverged, and is left out. Does a GWAS have far different LD, or wrong alleles?")
                found[-1] = Posterior(*(np.zeros_like(values) for values in vars(found[-1]).values()))
                chain = new_chain(2, number, place)
        return found

    by_fold, final = np.empty((folds, len(weights), *summary.squares.shape), np.float32), []
    for number, found in enumerate(ordered_map(one_chain, range(folds + FINAL_CHAINS), "Sampling")):
        if number < folds:
            by_fold[number] = [one.means for one in found]
        else:
            final.append(found)
    for place in range(len(weights)):  # a sound chain stands in for one that diverged
        sound = [found[place] for found in final if found[place].means.any()]
        by_fold[:, place] *= bool(sound)
        for found in final:
            found[place] = sound[0] if sound and not found[place].means.any() else found[place]
    return Samples(weights, scales, by_fold, final)
