"""Calls of the reference allele that a sequencing file does not write as 0/0 beside the wanted ALT.

A gVCF has blocks, an all-sites VCF has records without an ALT, and a variants-only VCF has nothing at all. To take any
of these for an unknown genotype would put the mean dosage exactly where a person is known to have none.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from admixprs.arrays import Array, paired_rows
from admixprs.cohort.file_variants import NO_RECORD, FileVariants
from admixprs.cohort.matching import Match, MatchRules, Status, match_variants, strand_of
from admixprs.cohort.people import evenly
from admixprs.core.chromosomes import OTHER, sort_keys
from admixprs.errors import InputError
from admixprs.formats.genotypes.fasta import read_bases, require_same_build
from admixprs.formats.genotypes.protocol import ANY_OTHER_ALLELE, FAILED, NO_ALT, PASSED, GenotypeFile
from admixprs.runtime.journal import journal

_FIRST_PROBE, _FULL_PROBE = 8, 400  # records
_FEWEST_CALLS = 6
_HARDLY_ANY = 0.01  # of calls
# A file of a few people that is not variants-only has a site with no ALT allele for about every six with just one.
_FEW_PEOPLE, _FEWEST_SINGLETONS = 10, 70
# A person carries about half of a score's common ALT alleles, and hardly any if the positions are of another build.
_TYPICAL_CARRIED, _FEWEST_CARRIED, _BY_CHANCE = 0.5, 12, 0.06
_UNANIMOUS = 0.99
_COMPLEMENTS = {"A": "T", "C": "G", "G": "C", "T": "A", "": ""}


@dataclass
class WantedVariants:
    """A table with the columns of `identify_variants`, and how to tell where its rows lie and which allele is REF."""

    name: str
    table: pd.DataFrame
    rules: MatchRules = field(default_factory=MatchRules)
    fasta: str | None = None
    is_optional: bool = False  # some rows are bound to be absent, and the caller judges the rest
    frequencies: Array | float = np.nan  # of either allele of each row; NaN where unknown


@dataclass
class RefCallProbe:
    """What a sample of a file's records shows."""

    lacks_ref_calls: bool = False  # nobody is 0/0 anywhere
    has_missing_calls: bool = False
    is_variants_only: bool = False  # no site is listed unless someone has its ALT


def _is_gvcf(file: GenotypeFile) -> bool:
    references = file.variants[file.variants.end > 0]
    return bool((references.alt.isin(ANY_OTHER_ALLELE) | (references.end > references.pos)).any())


def probe_ref_calls(file: GenotypeFile) -> RefCallProbe:
    variants, people = file.variants, np.arange(len(file.people))
    if _is_gvcf(file):
        return RefCallProbe()
    # Splitting a site gives a carrier of one ALT 0/0 in the other's record.
    is_split = paired_rows(len(variants), (np.diff(variants.pos) == 0) & (np.diff(variants.record) != 0))
    is_split &= variants.pos.to_numpy() > 0
    has_one_alt = (variants.allele == 1) & ~variants.multiallelic & ~is_split
    records = variants.record.to_numpy()[(variants.status == PASSED) & has_one_alt]
    for count in (_FIRST_PROBE, _FULL_PROBE):
        sampled = evenly(records, count)
        try:
            calls = file.dosages(sampled, np.ones(len(sampled), np.int16), people) if len(sampled) else np.empty((0, 0))
        except InputError:  # a damaged record stops a run only if it is used
            return RefCallProbe()
        if (calls != calls.round()).any():  # imputed
            return RefCallProbe()
        is_called, is_ref = calls >= 0, (calls >= 0) & (calls < 0.5)
        lacks_ref_calls = is_called.sum() >= _FEWEST_CALLS and is_ref.sum() <= _HARDLY_ANY * is_called.sum()
        has_invariant_site = (is_called.any(axis=1) & (is_ref == is_called).all(axis=1)).any()
        if not lacks_ref_calls and (has_invariant_site or len(people) > _FEW_PEOPLE):
            return RefCallProbe()
    singletons = np.count_nonzero(np.maximum(calls, 0).sum(axis=1) == 1)
    is_variants_only = lacks_ref_calls or singletons >= _FEWEST_SINGLETONS
    return RefCallProbe(bool(lacks_ref_calls), not is_called.all(), bool(is_variants_only))


def _covering_records(file: GenotypeFile, sites: Array) -> pd.DataFrame:
    """For each site, the last record that vouches for every allele there; NaN where there is none."""
    variants = file.variants
    vouching = variants[((variants.end > 0) | variants.alt.isin(ANY_OTHER_ALLELE)) & (variants.status != FAILED)]
    # Where a variant's record starts at a block's first base, the variant's has the last word.
    vouching = vouching.sort_values(["chrom", "pos", "end"], ascending=[True, True, False]).reset_index(drop=True)
    places = np.searchsorted(sort_keys(vouching.chrom, vouching.pos), sites, "right") - 1
    lasts = np.append(sort_keys(vouching.chrom, np.maximum(vouching.end, vouching.pos)), -1)
    return vouching.reindex(np.where(sites <= lasts[places], places, -1)).reset_index(drop=True)


def _is_inside_longer_variant(variants: pd.DataFrame, sites: Array) -> Array:
    """Whether a deletion or a substitution of several bases may have changed each site's base."""
    longer = variants[(variants.ref.str.len() > 1) & ~variants.alt.isin(NO_ALT)]
    has_anchor = longer.ref.str[:1] == longer.alt.str[:1]
    firsts = sort_keys(longer.chrom, longer.pos + has_anchor)
    lasts = sort_keys(longer.chrom, longer.pos + longer.ref.str.len() - 1)
    return np.searchsorted(np.sort(firsts), sites, "right") > np.searchsorted(np.sort(lasts), sites)


def _expected_carried(frequencies: pd.Series) -> float:
    """At how many of the variants one person should have the rarer allele."""
    return float((1 - np.maximum(frequencies, 1 - frequencies) ** 2).fillna(_TYPICAL_CARRIED).sum())


def _on_genotypes_strand(table: pd.DataFrame, match: Match) -> pd.DataFrame:
    all_flipped = bool(strand_of(match.strand_votes.flipped, match.strand_votes.informative))
    turned = (match.reversed != all_flipped) & table.effect.isin(_COMPLEMENTS) & table.other.isin(_COMPLEMENTS)
    alleles = {role: table[role].mask(turned, table[role].map(_COMPLEMENTS)) for role in ("effect", "other", "ref")}
    return table.assign(**alleles) if turned.any() else table


def _stated_refs(table: pd.DataFrame, match: Match) -> pd.Series:
    """The table's REF column, unless the file's own records show that it is not the genome's, as in a .bim."""
    comparable = match.matched & np.array(table.ref != "")
    agrees = np.array(table.ref == table.effect)[comparable] == match.effect_is_ref[comparable]
    return table.ref if agrees.sum() >= _UNANIMOUS * len(agrees) else pd.Series("", table.index, "str")


def _refs_in_genome(rows: pd.DataFrame, fasta: str) -> pd.Series:
    """A SNP's base; an indel's shorter allele if the longer is not the genome's; else its stated REF."""
    longer = rows.effect.where(rows.effect.str.len() > rows.other.str.len(), rows.other)
    shorter = rows.other.where(longer == rows.effect, rows.effect)
    found = pd.Series(read_bases(fasta, rows.chrom, rows.pos, longer.str.len().clip(1)), rows.index, "str")
    return found.where(rows.is_snp, shorter.where(found != longer, rows.ref))


def _reference_calls(own: FileVariants, wanted: WantedVariants, absent_is_ref: bool) -> pd.DataFrame:
    file = own.file
    match = match_variants(wanted.table, own.variants, wanted.rules)
    table = _on_genotypes_strand(wanted.table, match)
    table = table.assign(chrom=match.sites >> 32, pos=match.sites & 0xFFFFFFFF, ref=_stated_refs(table, match))
    is_lacking = (match.status <= Status.OTHER_ALLELES) & ~match.matched & table.chrom.isin(file.chromosomes)
    is_lacking &= ~np.isin(match.sites, file.failed_sites) & (table.effect != "")
    rows = table.assign(frequency=wanted.frequencies)[is_lacking].reset_index(drop=True)
    rows["is_snp"] = rows.effect.isin(_COMPLEMENTS) & rows.other.isin(_COMPLEMENTS)
    covering = _covering_records(file, match.sites[is_lacking])
    rows["record"] = covering.record.fillna(NO_RECORD).astype(np.int32)
    # A gap between a gVCF's blocks was not called, whatever the user says of absent sites.
    is_inferred = (rows.record != NO_RECORD) | (absent_is_ref and not _is_gvcf(file))
    is_inferred &= ~_is_inside_longer_variant(own.variants, match.sites[is_lacking])

    # A record that starts at the site gives its REF. For an indel, one base may be only the anchor.
    starts_here = covering.pos == rows.pos
    base = covering.ref.str[:1].where(
        rows.is_snp, covering.ref.where((covering.ref.str.len() > 1) | (covering.alt == "0"))
    )
    has_base = starts_here & base.notna()
    is_unverified = is_inferred & ~has_base
    carried = _expected_carried(rows.frequency[is_unverified])
    if carried >= _FEWEST_CARRIED and match.matched.sum() < _BY_CHANCE * carried:
        is_inferred &= has_base
    elif wanted.fasta and is_unverified.any():
        require_same_build(wanted.fasta, own.variants.iloc[evenly(np.arange(len(own.variants)), _FULL_PROBE)])
        rows.loc[is_unverified, "ref"] = _refs_in_genome(rows[is_unverified], wanted.fasta)
    elif unknown := int((is_unverified & rows.is_snp & (rows.ref == "")).sum()):
        raise InputError(
            f"At {unknown:,} variants of {wanted.name} the people of {file.path} have the reference base, but neither "
            "file says which allele that is. Give the reference genome with --fasta, or add a ref_allele column."
        )
    rows["ref"] = rows.ref.mask(has_base, base)

    is_inferred &= (rows.ref == rows.effect) | (rows.ref == rows.other) | (rows.is_snp & (rows.other == ""))
    rows = rows[is_inferred & (rows.ref != "")]
    alt = rows.effect.mask(rows.effect == rows.ref, rows.other.mask(rows.other == "", "."))
    return rows[["chrom", "pos", "id", "ref", "record"]].assign(alt=alt)


def refuse_absent_variants(own: FileVariants, wanted: Sequence[WantedVariants]) -> None:
    """For a variants-only file."""
    for one in (one for one in wanted if not one.is_optional):
        match = match_variants(one.table, own.variants, one.rules)
        is_absent = (match.status == Status.ABSENT) & ~np.isin(match.sites, own.file.failed_sites)
        if absent := int((is_absent & one.table.chrom.isin([OTHER, *own.file.chromosomes])).sum()):
            raise InputError(
                f"{own.file.path} lists only the sites where someone has an ALT allele, so the {absent:,} variants of "
                f"{one.name} that it lacks may be REF, or not called. Give a gVCF, or a VCF with reference calls. Or "
                "give --absent-is-ref if every site was sequenced well, or --absent-is-unknown if it is from an array."
            )


def with_reference_calls(own: FileVariants, wanted: Sequence[WantedVariants], absent_is_ref: bool) -> FileVariants:
    """With the `wanted` variants at which the file shows, without a record of them, that its people have REF."""
    file = own.file
    if not (absent_is_ref or file.variants.end.any() or file.variants.alt.isin(ANY_OTHER_ALLELE).any()):
        return own
    for one in wanted:  # in turn, so that a later table may use the REF alleles of an earlier one
        found = _reference_calls(own, one, absent_is_ref).drop_duplicates(["chrom", "pos", "ref", "alt"])
        journal.count(f"Reference calls of {one.name} in {file.path}", "variants", len(found))
        own = own.with_reference_calls(found) if len(found) else own
    return own
