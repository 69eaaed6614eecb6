"""What every genotype format offers to the cohort."""

from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from admixprs.arrays import Array
from admixprs.core.calls import NO_FID
from admixprs.core.chromosomes import MAX_POSITION, chromosome_codes
from admixprs.errors import InputError


class GenotypeFile(Protocol):
    """`records` are places in the file, `alleles` say which to count (0 is REF), `people` ascend.

    Haploid calls come back as homozygous, and missing ones as MISSING_CALL.
    """

    path: Path
    people: pd.DataFrame  # from `people_table`
    variants: pd.DataFrame  # from `variant_table`
    has_dosages: bool

    def dosages(self, records: Array, alleles: Array, people: Array) -> Array:
        """(variants, people): float32 if the file has dosages, else int8."""

    def haplotypes(self, records: Array, alleles: Array, people: Array) -> Array:
        """(variants, 2 * people) float32. An unphased call is split evenly."""


def of_people(calls: Array, people: Array, everyone: int) -> Array:
    """The columns of `people`, of which each of `everyone` has one or two."""
    if len(people) == everyone:
        return calls
    return calls.view(f"i{calls.itemsize * calls.shape[1] // everyone}").take(people, axis=1).view(calls.dtype)


def people_table(path: Path, iid: Any, fid: Any = NO_FID, sex: Any = 0) -> pd.DataFrame:
    people = pd.DataFrame({"iid": pd.array(iid, "str")})
    people["fid"] = pd.Series(fid, people.index, "str")
    people["sex"] = pd.Series(sex, people.index, np.int8)
    if people.empty:
        raise InputError(f"{path} lists no people.")
    if (twice := people.duplicated(["fid", "iid"])).any():
        raise InputError(f"{path} lists the person {people.iid[twice].iloc[0]} twice. Make the IDs unique.")
    return people


def variant_table(path: Path, sites: pd.DataFrame) -> pd.DataFrame:
    """A row per ALT allele, from a row per record with chrom, pos, id, ref, alt and perhaps INFO's text."""
    pos = sites["pos"].to_numpy(np.float64)
    if (wrong := ~((pos >= 0) & (pos <= MAX_POSITION))).any():
        raise InputError(f"{path}: variant {sites['id'].iloc[wrong.argmax()]} has no valid position.")
    variants = pd.DataFrame(
        {
            "chrom": chromosome_codes(sites["chrom"]),
            "pos": pos.astype(np.int32),
            "id": sites["id"],
            "ref": upper_case(sites["ref"]),
            "alt": upper_case(sites["alt"]),
            "record": np.arange(len(sites), dtype=np.int32),
            "allele": np.ones(len(sites), np.int16),
            "multiallelic": sites["alt"].str.contains(",", regex=False),
        },
        copy=False,
    )
    if variants.multiallelic.any():
        alts = pc.split_pattern(pa.array(variants.alt), ",")
        records = np.array(pc.list_parent_indices(alts))
        variants = variants.iloc[records].reset_index(drop=True)
        variants["alt"] = pd.array(pc.list_flatten(alts), "str")
        variants["allele"] = (np.arange(len(records)) - np.searchsorted(records, records) + 1).astype(np.int16)
    variants["quality"] = _imputation_quality(sites["info"], variants) if "info" in sites else np.float32("nan")
    return variants


def upper_case(text: pd.Series) -> pd.Series:
    return pd.Series(pd.array(pc.ascii_upper(pa.array(text, pa.large_string())), "str"), text.index)


def _imputation_quality(info: pd.Series, variants: pd.DataFrame) -> Array:
    """Minimac's R2, Beagle's DR2 or IMPUTE's INFO, one value per record or per ALT."""
    found = pc.extract_regex(pa.array(info, pa.large_string()), r"(?:^|;)(?:R2|DR2|INFO)=(?P<value>[^;]*)")
    text = pd.Series(pd.array(pc.struct_field(found, "value"), "str").take(variants.record))
    if variants.multiallelic.any():
        several = np.flatnonzero(text.str.contains(",", regex=False))
        pairs = zip(text.iloc[several], variants.allele.iloc[several], strict=True)
        text.iloc[several] = [value.split(",")[:allele][-1] for value, allele in pairs]
    return text.where(text.str.fullmatch(r"[+-]?\d*\.?\d+([eE][+-]?\d+)?")).astype(np.float32).to_numpy()
