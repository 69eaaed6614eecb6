"""Checks that genotypes are phased, and that the ancestry calls share that phase."""

from collections.abc import Iterator

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.ancestry import LocalAncestry
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.people import evenly
from admixprs.core.chromosomes import X
from admixprs.errors import InputError
from admixprs.runtime.jit import kernel
from admixprs.runtime.journal import journal

_SAMPLED_VARIANTS, _MIN_PER_CHROMOSOME, _SAMPLED_PEOPLE = 3000, 120, 1500
_MAX_UNPHASED, _MIN_HETEROZYGOTES = 0.2, 30
_MIN_CLUSTERS, _FEW_PEOPLE = 5, 50
_WEAK_EXCESS = 0.2  # an agreement of 0.6
# The statistics of a person on a chromosome.
_HETS, _UNPHASED, _SIGNED, _ABSOLUTE, _EXPECTED, _STATISTICS = range(6)


@kernel
def count_unphased(haplotypes: Array) -> int:
    calls, count = haplotypes.ravel(), 0
    for person in range(len(calls) // 2):
        count += (calls[2 * person] == calls[2 * person + 1]) & (abs(calls[2 * person] - np.float32(0.5)) < 0.05)
    return count


def report_unphased(count: int) -> None:
    if count:
        journal.note("Phase", f"{count:,} unphased heterozygous calls were split evenly", unphased_calls=count)


@kernel
def _phase_statistics(haplotypes: Array, codes: Array, ancestries: int, known: Array) -> Array:
    """(people, _STATISTICS). Frequencies are `known`, else from people with one ancestry on both sides."""
    statistics = np.zeros((haplotypes.shape[1] // 2, _STATISTICS))
    for variant in range(len(haplotypes)):
        calls, sides = haplotypes[variant].reshape(-1, 2), codes[variant].reshape(-1, 2)
        copies, counts = np.zeros(ancestries), np.zeros(ancestries)
        for person in range(len(calls)):
            if calls[person, 0] >= 0 and sides[person, 0] == sides[person, 1] < ancestries:
                copies[sides[person, 0]] += calls[person, 0] + calls[person, 1]
                counts[sides[person, 0]] += 2
        frequency = copies / counts
        noise = frequency * (1 - frequency) / (counts - 1)
        if np.isfinite(known[variant].sum()):
            frequency, noise = known[variant].copy(), np.zeros(ancestries)
        for person in range(len(calls)):
            left, right, first, second = (
                calls[person, 0],
                calls[person, 1],
                sides[person, 0],
                sides[person, 1],
            )
            if abs(left + right - 1) < 0.1:
                statistics[person, _HETS] += 1
                statistics[person, _UNPHASED] += left == right
            if left >= 0 and first != second and max(first, second) < ancestries:
                difference = frequency[first] - frequency[second]
                if difference == difference:
                    statistics[person, _SIGNED] += difference * (left - right)
                    statistics[person, _ABSOLUTE] += abs(difference * (left - right))
                    statistics[person, _EXPECTED] += difference**2 - noise[first] - noise[second]
    return statistics


def _groups(statistics: Array, chromosomes: Array, batches: Array) -> Iterator[tuple[str, Array]]:
    yield "", statistics
    if len(chromosomes) > 1:
        yield from ((f" on chromosome {chrom}", statistics[[place]]) for place, chrom in enumerate(chromosomes))
    if len(np.unique(batches)) > 1:
        yield from ((f" in batch {batch + 1}", statistics[:, batches == batch]) for batch in np.unique(batches))


def check_phase(
    genotypes: Genotypes, ancestry: LocalAncestry, test_agreement: bool, frequencies: Array | None = None
) -> None:
    """On a sample of variants and people. A few people borrow a model's `frequencies` (variants, ancestries)."""
    for source in genotypes.sources:
        if source.file.path.suffix == ".bed":
            raise InputError(
                f"{source.file.path} cannot hold phase. Give the phased VCF or PGEN that the calls came from."
            )
    spans = [span for span in genotypes.chromosome_spans() if genotypes.chrom[span.start] < X]
    if not spans:
        return
    batches = genotypes.people.batch.to_numpy()
    share = max(_SAMPLED_PEOPLE // len(np.unique(batches)), 4 * _FEW_PEOPLE)
    people = np.sort(np.concatenate([evenly(np.flatnonzero(batches == one), share) for one in np.unique(batches)]))
    per_chromosome = max(_SAMPLED_VARIANTS // len(spans), _MIN_PER_CHROMOSOME)
    rows = np.concatenate([evenly(np.arange(span.start, span.stop), per_chromosome) for span in spans])
    sample, sample_ancestry = genotypes.take_people(people).take_variants(rows), ancestry.take_people(people)
    known = np.full((len(rows), len(ancestry.names)), np.nan)
    if frequencies is not None and len(people) < _FEW_PEOPLE:
        known = frequencies[rows]

    def work(block: slice, calls: Array) -> tuple[int, Array]:
        codes = sample_ancestry.at(sample, block)
        return sample.chrom[block.start], _phase_statistics(calls, codes, len(ancestry.names), known[block])

    chromosomes = np.unique(sample.chrom)
    statistics = np.zeros((len(chromosomes), len(people), _STATISTICS))
    for chrom, found in sample.scan(work, "Checking phase", phased=True):
        statistics[np.searchsorted(chromosomes, chrom)] += found
    groups = list(_groups(statistics, chromosomes, batches[people]))
    for where, group in groups:
        _require_phased(where, group)
    if test_agreement:
        for where, group in groups:
            _require_agreement(where, group.reshape(-1, _STATISTICS))


def _require_phased(where: str, statistics: Array) -> None:
    hets, unphased = statistics[..., _HETS].sum(), statistics[..., _UNPHASED].sum()
    if unphased > _MAX_UNPHASED * hets and (hets >= _MIN_HETEROZYGOTES or unphased == hets > 2):
        raise InputError(
            f"{unphased / hets:.0%} of heterozygous calls{where} are unphased, and ancestry-specific dosages need "
            "phase. Give the phased genotypes that the ancestry calls were made from."
        )


def _require_agreement(where: str, clusters: Array) -> None:
    """Compare how often an ancestry's typical allele lies on its haplotype with how often it should."""
    signed, absolute, expected = clusters[clusters[:, _ABSOLUTE] > 0][:, [_SIGNED, _ABSOLUTE, _EXPECTED]].T
    if len(signed) < _MIN_CLUSTERS:
        if not where:
            journal.note("Phase check", "too few people with two ancestries at a site to tell")
        return
    excess, excess_error = _ratio(signed, absolute)
    ratio, error = _ratio(signed, expected) if expected.sum() > 0 else (np.nan, np.nan)  # 1 in phase, 0 out of it
    agreement, errors = (1 + excess) / 2, 4 if where else 3
    # Calls of other people show no frequency differences, so they are told by being plainly at chance.
    at_chance = not where and excess < 2 * excess_error and excess + 2 * excess_error < _WEAK_EXCESS
    if at_chance or (ratio < 1 / 3 and ratio + errors * error < 1):
        raise InputError(
            f"The ancestry calls do not share the genotypes' phase{where}: agreement is {agreement:.2f}, where chance "
            "gives 0.50. Imputation and Gnomix's phase option re-phase. Call ancestry again on these genotypes, "
            "or use the genotypes that the calls came from (--no-phase-check overrides)."
        )
    if not where:
        journal.note("Phase check", f"agreement {agreement:.2f} (chance gives 0.50)", phase_agreement=agreement)
        if ratio + 3 * error < 0.6:
            journal.warn(
                "Phase agreement is well below what the allele frequencies predict. Were some people re-phased?"
            )


def _ratio(numerators: Array, denominators: Array) -> tuple[float, float]:
    """Of the sums, and its standard error."""
    ratio, count = numerators.sum() / denominators.sum(), len(numerators)
    return ratio, np.linalg.norm(numerators - ratio * denominators) / denominators.sum() * count / (count - 2)
