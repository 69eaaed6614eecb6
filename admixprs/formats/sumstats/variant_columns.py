"""The columns that say which variant a row of a GWAS or weights file is about, in the matcher's terms."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from admixprs.arrays import Array
from admixprs.core.chromosomes import MAX_POSITION, chromosome_codes
from admixprs.errors import InputError
from admixprs.formats.genotypes.protocol import upper_case
from admixprs.formats.tables.numbers import MISSING

_SITE_IN_ID = r"^(?P<chrom>(?:chr)?[0-9XY]{1,2})[:_](?P<pos>\d{1,9})(?:[:_](?P<ref>[ACGT]+)[:_/](?P<alt>[ACGT]+))?"


def blank_if_missing(text: pd.Series) -> pd.Series:
    missing = text.isin([word for word in MISSING if word != "-"]) | text.isna()
    return text.mask(missing, "") if missing.any() else text


def sites_in_ids(ids: pd.Series) -> pd.DataFrame:
    """chrom, pos, ref and alt of IDs such as 1:123:A:G; '' where the ID does not hold them."""
    found = pc.extract_regex(pa.array(ids, pa.large_string()), _SITE_IN_ID)
    names = ("chrom", "pos", "ref", "alt")
    return pd.DataFrame({name: pd.array(pc.struct_field(found, name).fill_null(""), "str") for name in names})


def whole_positions(text: pd.Series) -> pd.Series:
    """Those of `sites_in_ids` as numbers, 0 where there is none."""
    return text.mask(text == "", "0").astype(np.int64)


def positions_of(values: pd.Series) -> pd.Series:
    """As 32-bit integers, 0 where a position is missing or out of range."""
    if (broken := values > np.floor(values)).any():
        raise InputError(
            f"The position {values[broken].iloc[0]:g} is not a whole number. Write base pairs without separators."
        )
    return values.where((values > 0) & (values <= MAX_POSITION), 0).astype(np.int32)


def frequencies_of(values: Array, path: Path, other_remedy: str = "") -> Array:
    """A negative value, such as -9, is missing."""
    if (values > 1).any():
        raise InputError(
            f"{path} has the allele frequency {values[values > 1][0]:g}. "
            f"Write shares from 0 to 1, not percentages{other_remedy}."
        )
    return np.where(values >= 0, values, np.nan)


def identify_variants(columns: Mapping[str, pd.Series]) -> pd.DataFrame:
    """chrom and pos (0 if unknown), and id, effect, other and ref ('' if unknown).

    `columns` has effect and any of the others. With alt too, the other allele is whichever of ref and alt is left.
    """
    blank = pd.Series(pd.array(pa.repeat(pa.scalar("", pa.large_string()), len(columns["effect"])), "str"))

    def alleles(role: str) -> pd.Series:
        return blank_if_missing(upper_case(columns[role])) if role in columns else blank

    effect, other, ref = map(alleles, ("effect", "other", "ref"))
    ids = blank_if_missing(columns["id"]) if "id" in columns else blank
    if "other" not in columns and "ref" in columns:
        other = ref.mask(effect == ref, alleles("alt"))
    if (several := other.str.contains(",", regex=False)).any():
        other = other.mask(several, ref.mask(ref == effect, ""))
    if (lone := (other == "") & (effect != "")).any():
        other, ref = _alleles_from_ids(ids, lone, effect, other, ref)
    if "chrom" in columns and "pos" in columns:
        chrom, pos = columns["chrom"], columns["pos"]
    else:
        sites = sites_in_ids(ids)
        chrom = columns.get("chrom", sites.chrom)
        pos = whole_positions(sites.pos)
    site = {"chrom": chromosome_codes(chrom), "pos": positions_of(pos), "id": ids}
    return pd.DataFrame(site | {"effect": effect, "other": other, "ref": ref}, copy=False)


def _alleles_from_ids(
    ids: pd.Series, lone: pd.Series, effect: pd.Series, other: pd.Series, ref: pd.Series
) -> tuple[pd.Series, pd.Series]:
    """`other` and `ref`, with the `lone` rows filled in from IDs such as 1:123:A:G, which name REF first."""
    sites = sites_in_ids(ids)
    if (sites.ref == "").all():
        return other, ref
    found = sites.ref.where(effect == sites.alt, sites.alt.where(effect == sites.ref, ""))
    return other.mask(lone, found), ref.mask(lone & (found != "") & (ref == ""), sites.ref)
