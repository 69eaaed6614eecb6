"""Checks that the names of local ancestries are in the right order, by their allele frequencies.

Against a model: the copies of an allele on the haplotypes called a are beta-binomial about the model's frequency for
a. The likelihood ratio of another order of names to the given one exceeds R with probability at most 1 / R (Markov's
inequality), however few the people. Log ratios are averaged within windows, which keeps that bound under LD.

Against a GWAS named for an ancestry: its frequencies must not be far closer to those of another ancestry. They need
not be close to any, since a GWAS may be of admixed people.
"""

import math
from collections.abc import Iterator, Mapping

import numpy as np
from scipy import special

from admixprs.arrays import Array
from admixprs.cohort.ancestry import LocalAncestry
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.phase import AncestryFrequencies, sampled_people, sampled_variants
from admixprs.core.chromosomes import sort_keys
from admixprs.core.model import AncestryTerms
from admixprs.errors import InputError
from admixprs.methods.ancestry.dosages import AncestryCounts, count_alleles_by_ancestry
from admixprs.runtime.journal import journal

_DRIFT = 0.02  # the F_ST between two populations that go by one name
_PRIOR_HAPLOTYPES = 3  # of the overall frequency: about 1 / (2 F_ST) between continents
_MIN_HAPLOTYPES = 5
_WINDOW_BP = 100_000
_REFUSED_RATIO = 500  # the bound is loose, so false alarms are far rarer than 1 in 500
_WARNED_RATIO = 30
_CLOSER = 0.2  # in squared distance, which a GWAS reaches with 70% of the other ancestry
_FALSE_ALARMS = 1e-4
_MIN_WINDOWS = 10


def model_frequencies(terms: AncestryTerms, training_samples: float) -> AncestryFrequencies:
    """With the precision that they have for new people."""
    haplotypes = 1 / (1 / np.maximum(2 * training_samples * terms.fractions, 1e-3) + _DRIFT)
    return AncestryFrequencies(terms.frequencies, np.broadcast_to(haplotypes, terms.frequencies.shape))


def _windows(sites: Genotypes) -> Array:
    """Each variant's window, from 0."""
    return np.unique(sort_keys(sites.chrom, sites.pos // _WINDOW_BP), return_inverse=True)[1]


def _chromosome_groups(sites: Genotypes) -> Iterator[tuple[str, slice, int]]:
    """Everything, then each chromosome; with the number of tests that share a rate of false alarms."""
    yield "", slice(None), 1
    spans = sites.chromosome_spans()
    for span in spans if len(spans) > 1 else ():
        yield f" on chromosome {sites.chrom[span.start]}", span, 2 * len(spans)


def _remedy(moves: Mapping[str, str]) -> str:
    renames = " ".join(f"{old}={new}" for old, new in moves.items())
    return (
        f"Correct the order in --lanc-names; or, where the calls name themselves, give --lanc-names {renames} "
        "(--no-name-check overrides)."
    )


def _log_likelihoods(counts: AncestryCounts, known: AncestryFrequencies, windows: Array) -> Array:
    """(variants, called ancestry, the model's ancestry), each divided by the number of variants in its window."""
    overall = np.average(known.frequencies, axis=1, weights=known.haplotypes)[:, None]
    size = known.haplotypes + _PRIOR_HAPLOTYPES
    mean = np.clip((known.haplotypes * known.frequencies + _PRIOR_HAPLOTYPES * overall) / size, 0.005, 0.995)
    alpha = (size * mean)[:, None, :]
    beta = (size * (1 - mean))[:, None, :]
    copies = counts.copies[:, :, None]
    others = np.maximum(counts.called[:, :, None] - copies, 0)
    likelihoods = special.betaln(alpha + copies, beta + others) - special.betaln(alpha, beta)
    return likelihoods / np.bincount(windows)[windows, None, None]


def check_names_by_model(model: str, genotypes: Genotypes, ancestry: LocalAncestry, known: AncestryFrequencies) -> None:
    """`genotypes` count the model's alleles at its variants, and `ancestry` has its codes."""
    rows = sampled_variants(genotypes, np.isfinite(known.frequencies.sum(axis=1)))
    # The vague frequencies of an ancestry that the model has hardly seen would fit anyone.
    codes = np.flatnonzero(known.haplotypes.max(axis=0, initial=0) >= _MIN_HAPLOTYPES)
    if not len(rows) or len(codes) < 2:
        journal.note("Ancestry names", f"{model} lacks frequencies for two ancestries, so their order is not checked")
        return
    sites = genotypes.take_variants(rows)
    names = [ancestry.names[code] for code in codes]

    def likelihoods_in(people: Array) -> Array:
        counts = count_alleles_by_ancestry(sites.take_people(people), ancestry.take_people(people))[0]
        return _log_likelihoods(counts, known.take(rows), _windows(sites))[:, codes[:, None], codes]

    people = sampled_people(genotypes)
    likelihoods = likelihoods_in(people)
    for where, span, tests in _chromosome_groups(sites):
        _require_order(model, where, names, likelihoods[span].sum(axis=0), tests)
    batches = genotypes.people.iloc[people].groupby("batch").indices
    for batch, own in batches.items() if len(batches) > 1 else ():
        totals = likelihoods_in(people[own]).sum(axis=0)
        _require_order(model, f" in batch {batch + 1}", names, totals, 2 * len(batches))


def _require_order(model: str, where: str, names: list[str], likelihoods: Array, tests: int) -> None:
    """`likelihoods` is (called ancestry, the model's ancestry), as logarithms."""
    if (likelihoods.max(axis=1) - np.diag(likelihoods)).sum() < math.log(_WARNED_RATIO):
        return
    from scipy.optimize import linear_sum_assignment

    # A small bonus leaves in place an ancestry that nobody has.
    called, best = linear_sum_assignment(likelihoods + 1e-6 * np.eye(len(names)), maximize=True)
    moves = {names[old]: names[new] for old, new in zip(called, best, strict=True) if old != new}
    orders = max(math.perm(len(names), len(moves)) // max(len(moves), 1), 1)  # that move so many names
    log_ratio = likelihoods[called, best].sum() - np.trace(likelihoods) - math.log(orders * tests)
    found = ", and ".join(f"those named {old} look like {new}" for old, new in moves.items())
    evidence = f"of the haplotypes, by the allele frequencies in {model}, {found}."
    if log_ratio > math.log(_REFUSED_RATIO):
        raise InputError(f"The ancestry names are in the wrong order{where}: {evidence} {_remedy(moves)}")
    if log_ratio > math.log(_WARNED_RATIO):
        journal.warn(f"The ancestry names may be in the wrong order{where}: {evidence}")


def check_names_by_gwas(genotypes: Genotypes, ancestry: LocalAncestry, frequencies: Mapping[str, Array]) -> None:
    """`frequencies` has each named GWAS's for the genotypes' variants, NaN where unknown."""
    people = sampled_people(genotypes)
    for name, in_gwas in frequencies.items():
        rows = sampled_variants(genotypes, np.isfinite(in_gwas))
        if name not in ancestry.names or not len(rows):
            continue
        sites = genotypes.take_variants(rows).take_people(people)
        counts = count_alleles_by_ancestry(sites, ancestry.take_people(people))[0]
        noise = counts.frequencies * (1 - counts.frequencies) / np.maximum(counts.called - 1, 1)
        distances = np.where(counts.called >= 2, (counts.frequencies - in_gwas[rows, None]) ** 2 - noise, np.nan)
        own, windows = distances[:, ancestry.names.index(name)], _windows(sites)
        for where, span, tests in _chromosome_groups(sites):
            for other, others in zip(ancestry.names, distances.T, strict=True):
                if _is_far_closer(others[span], own[span], windows[span], _FALSE_ALARMS / tests):
                    raise InputError(
                        f"The GWAS {name} has the allele frequencies of the haplotypes named {other}{where}, so the "
                        "ancestry names are in the wrong order, or the GWAS has the wrong name in --sumstats. "
                        + _remedy({name: other, other: name})
                    )


def _is_far_closer(other: Array, own: Array, windows: Array, level: float) -> bool:
    """Whether the squared distances `other` are a small part of `own`, and lower by a t test over the windows."""
    known = np.isfinite(other + own)
    gains = np.bincount(np.unique(windows[known], return_inverse=True)[1], (own - other)[known])
    if len(gains) < _MIN_WINDOWS or other[known].sum() >= _CLOSER * own[known].sum():
        return False
    return gains.mean() > -special.stdtrit(len(gains) - 1, level) * gains.std(ddof=1) / math.sqrt(len(gains))
