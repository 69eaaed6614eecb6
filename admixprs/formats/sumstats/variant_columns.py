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


def positions_of(values: pd.Series) -> pd.Series:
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
    alleles = {
        role: blank_if_missing(upper_case(columns[role])) if role in columns else blank
        for role in ("effect", "other", "ref")
    }
    if "other" not in columns and "ref" in columns:
        alt = upper_case(columns["alt"]) if "alt" in columns else blank
        alleles["other"] = alleles["ref"].mask(alleles["effect"] == alleles["ref"], alt)
    if (several := alleles["other"].str.contains(",", regex=False)).any():
        alleles["other"] = alleles["other"].mask(several, alleles["ref"].mask(alleles["ref"] == alleles["effect"], ""))
    ids = blank_if_missing(columns["id"]) if "id" in columns else blank
    if (lone := (alleles["other"] == "") & (alleles["effect"] != "")).any() and (
        (sites := sites_in_ids(ids)).ref != ""
    ).any():
        other = sites.ref.where(alleles["effect"] == sites.alt, sites.alt.where(alleles["effect"] == sites.ref, ""))
        alleles["other"] = alleles["other"].mask(lone, other)
        # Such IDs name REF first, which tells an insertion from a deletion.
        alleles["ref"] = alleles["ref"].mask(lone & (other != "") & (alleles["ref"] == ""), sites.ref)
    if "chrom" in columns and "pos" in columns:
        chrom, pos = columns["chrom"], columns["pos"]
    else:
        sites = sites_in_ids(ids)
        chrom, pos = columns.get("chrom", sites.chrom), sites.pos.mask(sites.pos == "", "0").astype(np.int64)
    return pd.DataFrame({"chrom": chromosome_codes(chrom), "pos": positions_of(pos), "id": ids, **alleles}, copy=False)
