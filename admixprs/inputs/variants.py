"""The options that choose, filter and match variants."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.matching import MatchRules
from admixprs.cohort.variant_filters import QualityFilter, VariantChoice
from admixprs.core.apol1 import apol1_region
from admixprs.core.chromosomes import OTHER, chromosome_code
from admixprs.errors import UsageError
from admixprs.formats.tables.variant_lists import read_intervals, read_variant_ids
from admixprs.methods.ld.clumping import ClumpRule
from admixprs.options.shared import ClumpOptions, GenotypeOptions, MatchOptions, PartOptions, QualityOptions

_FIT_MAF, _FIT_INFO = 0.001, 0.3
_STARTS_AT_ZERO = {"bed0": True, "bed1": False, "range": False}


def parse_chromosomes(words: Sequence[str]) -> set[int]:
    """The codes in words such as 1-22 and X."""
    chosen: set[int] = set()
    for word in words:  # only with --chr
        ends = [chromosome_code(end) for end in word.split("-")]
        if OTHER in ends or len(ends) > 2 or ends[0] > ends[-1]:
            raise UsageError(f"--chr takes 1 to 22, X, XY and ranges such as 1-22, not '{word}'.")
        chosen.update(range(ends[0], ends[-1] + 1))
    return chosen


def parse_regions(words: Sequence[str], build: str | None) -> Array:
    """Rows of chromosome, first and last position."""
    regions = []
    for word in words:
        found = re.fullmatch(r"(\w+):(\d{1,10})-(\d{1,10})", word)
        if word.upper() == "APOL1":
            regions.append(apol1_region(build))
        elif found and chromosome_code(found[1]) != OTHER and int(found[2]) <= int(found[3]) < 1 << 32:
            regions.append([chromosome_code(found[1]), int(found[2]), int(found[3])])
        else:
            raise UsageError(f"--exclude-region takes APOL1 or CHR:START-END, not '{word}'.")
    return np.array(regions, np.int64).reshape(-1, 3)


def _listed_variants(words: Sequence[str]) -> Array | list[str] | None:
    if len(words) > 1 and words[0] in _STARTS_AT_ZERO:
        return np.concatenate([read_intervals(path, _STARTS_AT_ZERO[words[0]]) for path in words[1:]])
    return [name for path in words for name in read_variant_ids(path)] if words else None


def variant_choice(
    options: GenotypeOptions, variants: pd.DataFrame, apol1_region: Array | None = None
) -> VariantChoice:
    """--chr, --extract, --exclude and --shard. The shards are cut from the genotypes' `variants`."""
    choice = VariantChoice(
        sorted(parse_chromosomes(options.chr)),
        _listed_variants(options.extract),
        _listed_variants(options.exclude),
        apol1_region,
    )
    if isinstance(options, PartOptions) and options.shard:
        return choice.in_shard(variants, *options.shard_of)
    return choice


def quality_filter(options: QualityOptions, fitting: bool = False) -> QualityFilter:
    defaults = QualityFilter(maf=_FIT_MAF, min_info=_FIT_INFO) if fitting else QualityFilter()
    given = {name: getattr(options, name) for name in vars(defaults)}
    return dataclasses.replace(defaults, **{name: value for name, value in given.items() if value is not None})


def match_rules(options: MatchOptions) -> MatchRules:
    return MatchRules(options.chain, options.ambiguous)


def clump_rule(options: ClumpOptions) -> ClumpRule:
    return ClumpRule(options.clump_r2, options.clump_kb)
