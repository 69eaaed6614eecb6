"""PGS Catalog scoring files: plain or harmonised, with the old header or the new."""

from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.core.chromosomes import chromosome_codes
from admixprs.core.model import Model
from admixprs.errors import InputError
from admixprs.formats.stored.model import header_facts
from admixprs.formats.sumstats.variant_columns import blank_if_missing, identify_variants, positions_of
from admixprs.formats.tables.numbers import require_numbers
from admixprs.formats.tables.reader import Table
from admixprs.runtime.journal import journal

_DOSAGE_WEIGHTS = ["dosage_0_weight", "dosage_1_weight", "dosage_2_weight"]
_COMPLEX = ["is_haplotype", "is_diplotype", "is_interaction"]
_TEXT = [
    "rsID",
    "chr_name",
    "chr_position",
    "effect_allele",
    "other_allele",
    "reference_allele",
    "hm_rsID",
    "hm_chr",
]
_TEXT += ["hm_pos", "hm_inferOtherAllele", "is_dominant", "is_recessive", "allelefrequency_effect", *_COMPLEX]


def is_scoring_file(table: Table) -> bool:
    return bool(table.find("effect_allele") and table.find("effect_weight", *_DOSAGE_WEIGHTS)) and bool(
        table.find("rsID", "chr_name", "hm_chr") and not table.find("chrom", "chr", "pos", "bp", "A2", "SNP", "ID")
    )


def _single_numbers(text: pd.Series, path: Path) -> pd.Series:
    """Rows that span variants list several positions or frequencies, which count as none, as do notes such as NR."""
    several = text.str.contains(r"[;/<>]|\d-\d|_x_|^[A-Za-z]")
    return pd.Series(require_numbers(text.mask(several, ""), str(path)))


def read_scoring_file(table: Table, name: str) -> Model:
    text = {wanted: column for wanted in _TEXT if (column := table.find(wanted))}
    numbers = {wanted: column for wanted in ["effect_weight", *_DOSAGE_WEIGHTS] if (column := table.find(wanted))}
    rows = table.read(list(text.values()), list(numbers.values())).set_axis([*text, *numbers], axis=1)
    facts = dict(header_facts(table))
    promised = facts.get("variants_number", facts.get("Number of Variants", ""))
    if promised.isdecimal() and len(rows) < int(promised):
        raise InputError(
            f"{table.path} has {len(rows):,} rows, but its header says {promised}. It is truncated: download it again, "
            "or correct the header if you removed rows."
        )

    def first_given(*names: str) -> pd.Series:
        columns = [blank_if_missing(rows[name]) for name in names if name in rows] or [pd.Series("", rows.index, "str")]
        return columns[0] if len(columns) == 1 else columns[0].mask(columns[0] == "", columns[1])

    def flag(column: str) -> Array:
        return (
            np.array(rows[column].str.lower().isin(["true", "t", "1", "yes"]))
            if column in rows
            else np.zeros(len(rows), bool)
        )

    other = first_given("other_allele" if "other_allele" in rows else "reference_allele", "hm_inferOtherAllele")
    columns = {
        "id": first_given("hm_rsID", "rsID"),
        "effect": rows["effect_allele"],
        "chrom": first_given("chr_name", "hm_chr"),
    }
    columns |= {"other": other.mask(other.str.contains("/", regex=False), "")}
    variants = identify_variants(columns | {"pos": _single_numbers(first_given("chr_position"), table.path)})
    if "hm_pos" in rows:
        variants["harmonised_chrom"] = chromosome_codes(first_given("hm_chr"))
        variants["harmonised_pos"] = positions_of(_single_numbers(rows["hm_pos"], table.path))
    weights, terms = _weights(rows, flag("is_dominant"), flag("is_recessive"))
    if np.isnan(weights).all():
        raise InputError(f"{table.path} has no weights.")
    if facts.get("weight_type", "").upper() in ("OR", "HR") and np.nanmin(weights) > 0.3:
        journal.warn(f"{table.path} says that its weights are ratios. They are summed as written, not as logs.")
    spans = np.any([flag(column) for column in _COMPLEX], axis=0) | np.array(
        ~variants.effect.str.fullmatch(r"[A-Z0-9-]+")
    )
    unscorable = {
        "haplotypes, interactions or named alleles": spans,
        "without a weight": ~np.isfinite(weights),
    }
    frequencies = np.where(spans, np.nan, _single_numbers(first_given("allelefrequency_effect"), table.path))
    frequencies[(frequencies < 0) | (frequencies > 1)] = np.nan
    weights = np.where(np.isfinite(weights), weights, 0)[:, None]
    return Model([name], variants, weights, frequencies, None, terms, unscorable, facts)


def _weights(rows: pd.DataFrame, dominant: Array, recessive: Array) -> tuple[Array, Array | None]:
    """Every kind of row as a slope, a constant, and an extra for exactly one copy."""
    weight = np.array(rows.get("effect_weight", np.full(len(rows), np.nan)))
    values = weight[:, None] * np.where(
        dominant[:, None], [0, 1, 1], np.where(recessive[:, None], [0, 0, 1], [0, 1, 2])
    )
    if all(column in rows for column in _DOSAGE_WEIGHTS):
        by_dosage = np.array(rows[_DOSAGE_WEIGHTS])
        values = np.where(np.isnan(by_dosage).any(axis=1, keepdims=True), values, by_dosage)
    none, one, two = values.T
    terms = np.nan_to_num(np.column_stack([none, one - (none + two) / 2]))
    return (two - none) / 2, terms if terms.any() else None
