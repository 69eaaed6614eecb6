"""Which variants a command uses: by name and place, and by the quality of their calls."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.allele_counts import count_alleles
from admixprs.cohort.genotypes import Genotypes
from admixprs.errors import InputError
from admixprs.formats.chromosomes import parse_chromosomes, sort_keys
from admixprs.formats.variant_lists import read_intervals, read_variant_ids
from admixprs.options.shared import GenotypeOptions, PartOptions, QualityOptions
from admixprs.runtime.journal import journal

FIT_MAF, FIT_INFO = 0.001, 0.3
_INTERVAL_KINDS = {"bed0": True, "bed1": False, "range": False}
_LAST = np.iinfo(np.int64).max


def in_intervals(variants: pd.DataFrame, intervals: Array) -> Array:
    """`intervals` has rows of chromosome, first and last position."""
    keys = sort_keys(variants.chrom, variants.pos)
    starts, ends = (np.sort(sort_keys(intervals[:, 0], intervals[:, end])) for end in (1, 2))
    return np.searchsorted(starts, keys, "right") > np.searchsorted(ends, keys, "left")


class VariantChoice:
    """--chr, --extract, --exclude and --shard, read once. The shards are equal runs of the genotypes' `variants`."""

    def __init__(self, options: GenotypeOptions, variants: pd.DataFrame, apol1_region: Array | None = None) -> None:
        self._region, self.chromosomes = apol1_region, sorted(parse_chromosomes(options.chr))
        self._extract, self._exclude = map(self._read, (options.extract, options.exclude))
        self._edges: tuple[int, int] | None = None
        if isinstance(options, PartOptions) and options.shard:
            kept = first_reasons(len(variants), self.reasons(variants))[0]
            keys, (number, count) = np.append(sort_keys(variants.chrom, variants.pos)[kept], _LAST), options.shard_of
            first, stop = (int(keys[(len(keys) - 1) * place // count]) for place in (number - 1, number))
            self._edges = first if number > 1 else 0, stop

    @staticmethod
    def _read(words: Sequence[str]) -> Array | list[str] | None:
        if len(words) > 1 and words[0] in _INTERVAL_KINDS:
            return np.concatenate([read_intervals(path, _INTERVAL_KINDS[words[0]]) for path in words[1:]])
        return [name for path in words for name in read_variant_ids(path)] if words else None

    def elsewhere(self, chrom: Array, pos: Array) -> dict[str, Array]:
        """The reasons by which a site falls to another array task."""
        reasons = {"not on --chr": ~np.isin(chrom, self.chromosomes)} if self.chromosomes else {}
        if self._edges:
            reasons["in other shards"] = np.searchsorted(self._edges, sort_keys(chrom, pos), "right") != 1
        return reasons

    def filters(self, variants: pd.DataFrame) -> dict[str, Array]:
        def listed(items: Array | list[str]) -> Array:
            return np.array(variants["id"].isin(items)) if isinstance(items, list) else in_intervals(variants, items)

        reasons = {}
        if self._extract is not None:
            reasons["not in --extract"] = ~listed(self._extract)
        if self._exclude is not None:
            reasons["in --exclude"] = listed(self._exclude)
        if self._region is not None:
            reasons["in the APOL1 region"] = listed(self._region)
        return reasons

    def reasons(self, variants: pd.DataFrame) -> dict[str, Array]:
        """For each reason, the variants that it leaves out."""
        return self.elsewhere(variants.chrom, variants.pos) | self.filters(variants)


def first_reasons(count: int, reasons: dict[str, Array]) -> tuple[Array, dict[str, int]]:
    """The mask of variants that no reason leaves out, and how many each reason is the first to."""
    kept, dropped = np.ones(count, bool), {}
    for reason, mask in reasons.items():
        dropped[reason] = int(np.count_nonzero(kept & mask))
        kept &= ~mask
    return kept, dropped


def report_survivors(step: str, kept: int, dropped: dict[str, int]) -> None:
    if dropped:
        journal.count(step, "variants", kept, dropped)
    if not kept:
        why = "; ".join(f"{number:,} {reason}" for reason, number in dropped.items() if number)
        journal.nothing_left(f"No variant is left ({why})", "Loosen the filters, and check that the IDs agree.")


def survivors(step: str, count: int, reasons: dict[str, Array]) -> Array:
    """The mask of `first_reasons`, logged. Keeping none is refused."""
    kept, dropped = first_reasons(count, reasons)
    report_survivors(step, int(kept.sum()), dropped)
    return kept


def chosen_variants(variants: pd.DataFrame, options: GenotypeOptions) -> Array:
    choice = VariantChoice(options, variants)
    if choice.chromosomes and not np.isin(variants.chrom, choice.chromosomes).any():
        raise InputError(f"The genotypes have no variant on --chr {','.join(options.chr)}.")
    return survivors("Variant lists", len(variants), choice.reasons(variants))


@dataclass
class QualityFilter:
    maf: float
    mac: float
    geno: float
    min_info: float

    @classmethod
    def of(cls, options: QualityOptions, fitting: bool = False) -> "QualityFilter":
        defaults = (FIT_MAF * fitting, 0, 1, FIT_INFO * fitting)
        given = (options.maf, options.mac, options.geno, options.min_info)
        return cls(*(default if value is None else value for value, default in zip(given, defaults, strict=True)))

    def reasons(self, quality: Array, called_share: Array, copies: Array, alleles: Array) -> dict[str, Array]:
        """`copies` of the counted allele among `alleles` called. A variant with no quality given passes."""
        minor = np.minimum(copies, alleles - copies) + 1e-9
        return {
            f"with imputation quality under {self.min_info:g}": quality < np.float32(self.min_info),
            f"missing in over {self.geno:g} of people": 1 - called_share > self.geno + 1e-12,
            f"with MAF under {self.maf:g}": minor < self.maf * alleles,
            f"with MAC under {self.mac:g}": minor < self.mac,
        }

    def reasons_in(self, genotypes: Genotypes) -> dict[str, Array]:
        """Reads the calls only where a filter needs them."""
        counts = count_alleles(genotypes) if self.maf or self.mac or self.geno < 1 else np.ones((3, len(genotypes.pos)))
        return self.reasons(genotypes.variants.quality.to_numpy(), *counts)
