"""Scores that depend on local ancestry.

With ancestry-specific weights, as GAUDI's and the joint model's, a haplotype of ancestry a adds w[j, a] for each effect
allele at variant j. With slaPRS's window terms, the weight of j is w[j] + sum_a slope[j, a] A[k, a], where A is the
person's fraction of ancestry a in j's window k.
"""

from collections.abc import Iterator

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.allele_counts import call_sums
from admixprs.cohort.ancestry import LocalAncestry
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.phase import count_unphased, report_unphased
from admixprs.core.chromosomes import sort_keys
from admixprs.core.model import AncestryTerms, Model
from admixprs.methods.ancestry.dosages import AncestryCounts, count_by_ancestry
from admixprs.methods.scoring.matched_weights import MatchedWeights
from admixprs.methods.scoring.plain import Scores, sums_at_missing
from admixprs.runtime.jit import kernel
from admixprs.runtime.journal import journal
from admixprs.runtime.parallel import ordered_map


def present_variants(matched: MatchedWeights, genotypes: Genotypes) -> tuple[Array, Genotypes]:
    """The model's matched rows, and their genotypes counted by the model's allele."""
    return matched.match.in_genotypes(genotypes, matched.present)


def _present_and_absent(matched: MatchedWeights, genotypes: Genotypes) -> Iterator[tuple[Array, Genotypes]]:
    """The absent variants come as genotypes that no file holds, so that every call is missing."""
    yield present_variants(matched, genotypes)
    variants = matched.model.variants
    rows = np.flatnonzero(matched.absent)
    chrom = variants.chrom.to_numpy()[rows]
    pos = matched.target_positions(genotypes, chrom, variants.pos.to_numpy()[rows])
    order = np.argsort(sort_keys(chrom, pos))
    sites = variants.iloc[rows[order]].assign(pos=pos[order])
    yield rows[order], Genotypes(genotypes.people, sites, [], np.arange(len(rows)), np.zeros(len(rows), bool))


@kernel
def _parts(haplotypes: Array, codes: Array, weights: Array, frequencies: Array, fractions: Array) -> Array:
    """(ancestries, haplotypes). A haplotype of unknown ancestry is shared out by the training fractions."""
    ancestries = len(fractions)
    parts = np.zeros((ancestries, haplotypes.shape[1]))
    for variant in range(len(haplotypes)):
        row, sides = haplotypes[variant], codes[variant]
        for ancestry in range(ancestries):
            weight, expected = weights[variant, ancestry], frequencies[variant, ancestry]
            part = parts[ancestry]
            shared = weight * fractions[ancestry]
            for haplotype in range(len(row)):
                own = weight if sides[haplotype] == ancestry else shared if sides[haplotype] >= ancestries else 0.0
                part[haplotype] += own * (expected if row[haplotype] < 0 else row[haplotype])
    return parts


def _terms(matched: MatchedWeights) -> AncestryTerms:
    assert matched.model.ancestry is not None
    return matched.model.ancestry


def _lost_variance(model: Model, rows: Array, calls: Array) -> Array | float:
    """(the calls' columns,), or 0 if no call is missing."""
    if calls.min() >= 0:
        return 0.0
    return sums_at_missing(calls, call_sums(calls)[:, 0], model.variances(rows).astype(float))[:, 0]


def ancestry_specific_scores(matched: MatchedWeights, genotypes: Genotypes, ancestry: LocalAncestry) -> Scores:
    """`ancestry` has the model's codes."""
    terms = _terms(matched)
    parts = np.zeros((len(terms.names), 2 * len(genotypes.people)))
    lost = np.zeros(2 * len(genotypes.people))
    unphased = unknown = 0
    for rows, sites in _present_and_absent(matched, genotypes):
        for found, more_lost, count in _scan_parts(matched, rows, sites, ancestry):
            parts += found
            lost += more_lost
            unphased += count
        unknown += int((~ancestry.known_at(sites)).sum())
    report_unphased(unphased)
    if unknown:
        message = f"{unknown:,} variants lie beyond the ancestry calls, so their weights are averaged"
        journal.note(matched.model.names[0], message, unknown_ancestry=unknown)
    parts = parts[:, ::2] + parts[:, 1::2]
    return Scores(parts.sum(axis=0)[:, None], lost[::2, None], parts)


def _scan_parts(
    matched: MatchedWeights, rows: Array, sites: Genotypes, ancestry: LocalAncestry
) -> Iterator[tuple[Array, Array | float, int]]:
    terms = _terms(matched)
    assert terms.weights is not None
    weights = terms.weights

    def work(block: slice, calls: Array) -> tuple[Array, Array | float, int]:
        codes = ancestry.at(sites, block)
        frequencies = terms.frequencies[rows[block]]
        if np.isnan(frequencies).any():  # weights made elsewhere
            counts = count_by_ancestry(calls, codes, len(terms.names))
            given = matched.frequencies[rows[block], None]
            cohort = AncestryCounts(counts[:, 0], counts[:, 1])
            frequencies = np.where(
                np.isnan(frequencies), np.where(np.isnan(given), cohort.frequencies, given), frequencies
            )
        parts = _parts(calls, codes, weights[rows[block]], frequencies, terms.fractions)
        return parts, _lost_variance(matched.model, rows[block], calls), count_unphased(calls)

    return sites.scan(work, "Scoring", phased=True, wanted=32)


@kernel
def _fill_by_ancestry(calls: Array, codes: Array, frequencies: Array, overall: Array) -> Array:
    """Dosages in which a missing call is what its two haplotypes' ancestries lead one to expect."""
    out = calls.astype(np.float32)
    for variant in range(len(calls)):
        for person in range(calls.shape[1]):
            if calls[variant, person] < 0:
                out[variant, person] = 0
                for code in codes[variant, 2 * person : 2 * person + 2]:
                    known = code < frequencies.shape[1]
                    out[variant, person] += frequencies[variant, code] if known else overall[variant]
    return out


def filled_dosages(
    sites: Genotypes, block: slice, calls: Array, ancestry: LocalAncestry | None, frequencies: Array, overall: Array
) -> Array:
    """The block's `calls`, with the expected dosage in place of each missing one."""
    if calls.min() >= 0:
        return calls
    if ancestry is None:
        return np.where(calls < 0, 2 * overall[:, None], calls)
    return _fill_by_ancestry(calls, ancestry.at(sites, block), frequencies, overall)


def window_fractions(ancestry: LocalAncestry, bounds: Array, fractions: Array) -> Array:
    """(people, ancestries) in one window. Where ancestry is unknown it is the training `fractions`."""
    chrom, first, last = map(int, bounds)
    shares = np.zeros((ancestry.people, len(fractions)))
    if chrom in ancestry.chromosomes:
        shares = ancestry.chromosomes[chrom].lengths_between(first, last).astype(float) / (2 * (last - first + 1))
    return shares + (1 - shares.sum(axis=1, keepdims=True)) * fractions


def window_scores(matched: MatchedWeights, genotypes: Genotypes, ancestry: LocalAncestry) -> Scores:
    model, terms = matched.model, _terms(matched)
    windows = terms.windows
    assert windows is not None
    bounds = matched.window_bounds(genotypes)
    own_terms = windows.weights * matched.owns_windows(bounds)[:, None]
    weights = np.hstack([model.weights, windows.slopes])
    parts = list(_present_and_absent(matched, genotypes))

    def work(window: int) -> Array:
        sums = np.zeros((len(genotypes.people), weights.shape[1]))
        lost = np.zeros(len(sums))
        for rows, sites in parts:
            inside = np.flatnonzero(windows.window_of[rows] == window)
            rows, sites = rows[inside], sites.take_variants(inside)
            for block in sites.blocks():
                own = rows[block]
                calls = sites.dosages(block)
                lost += _lost_variance(model, own, calls)
                calls = filled_dosages(sites, block, calls, ancestry, terms.frequencies[own], model.frequencies[own])
                sums += calls.T @ weights[own]
        shares = window_fractions(ancestry, bounds[window], terms.fractions)
        return np.array([sums[:, 0] + ((sums[:, 1:] + own_terms[window]) * shares).sum(axis=1), lost])

    # --chr leaves out a chromosome's windows with its variants, so that the parts add up to the whole.
    scored = np.flatnonzero(np.isin(bounds[:, 0], matched.chromosomes or bounds[:, 0])).tolist()
    totals, lost = sum(ordered_map(work, scored, "Scoring"), np.zeros((2, len(genotypes.people))))
    return Scores(totals[:, None], lost[:, None])
