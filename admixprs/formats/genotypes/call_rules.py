"""Which FORMAT fields count, and how missing alleles are read: the rules that VCF and BCF share."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from admixprs.arrays import Array, paired_rows
from admixprs.core.chromosomes import X
from admixprs.errors import InputError
from admixprs.formats.genotypes.protocol import ReadSettings
from admixprs.formats.genotypes.vcf_calls import ALTS, HALF_IS_REF, MAY_BE_HAPLOID, MISSING_IS_REF, MISSING_RULE, ROLES

_IMPUTED = {"DS", "HDS", "AP1"}


@functools.lru_cache(maxsize=1)
def _is_from_gencall(header: str) -> bool:
    """Asked for each record of a BCF, whose header names every person."""
    return "GenCall" in header


def field_roles(keys: Sequence[str], header: str, settings: ReadSettings) -> list[int]:
    """What each of a record's FORMAT `keys` means to the parser; 0 for nothing."""
    ignored = set()
    if is_imputed(keys):  # the dosage already weighs the evidence
        ignored = {"GP", "GQ", "DP", "MIN_DP", "FT"}
    elif _is_from_gencall(header):  # Illumina's arrays put a score of at most 10 or so in GQ
        ignored = {"GQ"}
    if settings.ignore_filter:
        ignored.add("FT")
    return [0 if key in ignored else ROLES.get(key, 0) for key in keys]


def is_imputed(keys: Sequence[str]) -> bool:
    return not _IMPUTED.isdisjoint(keys)


def record_rules(chrom: Array, pos: Array, alts: Array, settings: ReadSettings) -> Array:
    """The array of rules that the kernels take, for records in the file's order. ALLELE is left to be set."""
    rules = np.zeros((len(pos), 4), np.int16)
    rules[:, ALTS] = alts
    rules[:, MAY_BE_HAPLOID] = chrom == X
    # Where a site is split into a record for each ALT, some tools write the other ALTs as '.'.
    is_split = paired_rows(len(pos), (np.diff(pos) == 0) & (np.diff(chrom) == 0))
    rules[is_split, MISSING_RULE] = HALF_IS_REF
    if settings.missing_is_ref:
        rules[:, MISSING_RULE] = MISSING_IS_REF
    return rules


def unreadable_record(path: Path, name: str | None, pos: int, people: int) -> InputError:
    return InputError(
        f"{path}: the record of {name or '.'} at position {pos} does not hold one valid haploid or diploid call for "
        f"each of the {people:,} people. Check it with bcftools."
    )
