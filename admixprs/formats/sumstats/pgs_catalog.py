"""PGS Catalog scoring files: plain or harmonised, with the old header or the new."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.core.chromosomes import chromosome_codes
from admixprs.core.model import Model
from admixprs.errors import InputError
from admixprs.formats.stored.model import CATALOG_COLUMNS, header_facts
from admixprs.formats.sumstats.roles import Roles, columns_by_hand
from admixprs.formats.sumstats.statistics import require_scale
from admixprs.formats.sumstats.variant_columns import blank_if_missing, identify_variants, positions_of
from admixprs.formats.tables.numbers import require_numbers
from admixprs.formats.tables.reader import Table
from admixprs.runtime.journal import journal

_DOSAGE_WEIGHTS = ["dosage_0_weight", "dosage_1_weight", "dosage_2_weight"]
_COMPLEX = ["is_haplotype", "is_diplotype", "is_interaction"]
_TEXT = ["rsID", "chr_name", "chr_position", "effect_allele", "other_allele", "reference_allele", "ref_allele"]
_TEXT += ["hm_rsID", "hm_chr", "hm_pos", "hm_inferOtherAllele"]
_TEXT += ["is_dominant", "is_recessive", "allelefrequency_effect", *_COMPLEX]
_COLUMN_OF_ROLE = CATALOG_COLUMNS | {"beta": "effect_weight", "or": "effect_weight", "freq": "allelefrequency_effect"}
_LEAST_RATIO = 0.3


def is_scoring_file(table: Table) -> bool:
    return bool(table.find("effect_allele") and table.find("effect_weight", *_DOSAGE_WEIGHTS)) and bool(
        table.find("rsID", "chr_name", "hm_chr") and not table.find("chrom", "chr", "pos", "bp", "A2", "SNP", "ID")
    )


def _single_numbers(text: pd.Series, path: Path) -> pd.Series:
    """Rows that span variants list several positions or frequencies, which count as none, as do notes such as NR."""
    several = text.str.contains(r"[;/<>]|\d-\d|_x_|^[A-Za-z]")
    return pd.Series(require_numbers(text.mask(several, ""), str(path)))


def _find_columns(table: Table, by_hand: Mapping[str, str]) -> dict[str, str]:
    """The file's name for each of the Catalog's columns that it has."""
    found = {wanted: table.find(wanted) for wanted in [*_TEXT, "effect_weight", *_DOSAGE_WEIGHTS]}
    chosen = columns_by_hand(table, by_hand)
    found |= {_COLUMN_OF_ROLE[role]: chosen.get(role) for role in by_hand if role in _COLUMN_OF_ROLE}
    if found["effect_allele"] == found["other_allele"]:
        found["other_allele"] = table.find("effect_allele")
    return {wanted: column for wanted, column in found.items() if column}


def _check_length(table: Table, count: int, facts: Mapping[str, str]) -> None:
    """Subsets keep the whole score's header. A download that broke off shows in its last line."""
    promised = facts.get("variants_number", facts.get("Number of Variants", ""))
    if promised.isdecimal() and count < int(promised):
        shortfall = f"{table.path} has {count:,} rows, but its header says {int(promised):,}"
        if not table.file.ends_with_newline():
            raise InputError(
                f"{shortfall}, and its last line has no end. It is truncated: download it again, or end the line if "
                "you removed rows."
            )
        journal.warn(f"{shortfall}. It is scored as the subset that it is.")


def _on_log_scale(roles: Roles, weights: pd.Series, weight_type: str) -> pd.Series:
    """Most files of the type OR hold its logarithm, often beside a column OR. Some hold the ratios themselves."""
    says_ratios = weight_type.upper() in ("OR", "HR", "ODDS RATIO", "HAZARD RATIO")
    has_ratios = says_ratios and weights.min() > _LEAST_RATIO and not roles.table.find("OR", "HR")
    if "or" in roles.by_hand or (has_ratios and "beta" not in roles.by_hand):
        journal.note(f"Weights of {roles.table.path}", "they are ratios, so their logarithms are summed")
        return np.log(weights.where(weights > 0))
    if not re.search("(?i)beta|log|ln", weight_type):
        require_scale(roles, "beta", weights.to_numpy())
    return weights


def read_scoring_file(table: Table, name: str, by_hand: Mapping[str, str], flag: str) -> Model:
    """`by_hand` maps roles to columns, as the user gave them with `flag`."""
    found = _find_columns(table, by_hand)
    rows = pd.DataFrame(table.read_roles(found, _TEXT), copy=False)
    by_role = {role: found[wanted] for role, wanted in _COLUMN_OF_ROLE.items() if wanted in found}
    roles = Roles(table, flag, by_hand, "PGS Catalog", by_role)
    facts = header_facts(table)
    _check_length(table, len(rows), facts)
    if "effect_weight" in rows:
        rows["effect_weight"] = _on_log_scale(roles, rows.effect_weight, facts.get("weight_type", ""))

    def first_given(*names: str) -> pd.Series:
        columns = [blank_if_missing(rows[name]) for name in names if name in rows] or [pd.Series("", rows.index, "str")]
        return columns[0] if len(columns) == 1 else columns[0].mask(columns[0] == "", columns[1])

    def is_true(column: str) -> Array:
        if column not in rows:
            return np.zeros(len(rows), bool)
        return np.array(rows[column].str.lower().isin(["true", "t", "1", "yes"]))

    other = first_given("other_allele" if "other_allele" in rows else "reference_allele", "hm_inferOtherAllele")
    columns = {
        "id": first_given("hm_rsID", "rsID"),
        "effect": rows["effect_allele"],
        "chrom": first_given("chr_name", "hm_chr"),
    }
    columns |= {"other": other.mask(other.str.contains("/", regex=False), ""), "ref": first_given("ref_allele")}
    variants = identify_variants(columns | {"pos": _single_numbers(first_given("chr_position"), table.path)})
    if "hm_pos" in rows:
        variants["harmonised_chrom"] = chromosome_codes(first_given("hm_chr"))
        variants["harmonised_pos"] = positions_of(_single_numbers(rows["hm_pos"], table.path))
    weights, terms = _weights(rows, is_true("is_dominant"), is_true("is_recessive"))
    if np.isnan(weights).all():
        raise InputError(f"{table.path} has no weights.")
    is_named_allele = np.array(~variants.effect.str.fullmatch(r"[A-Z0-9-]+"))
    spans = np.any([is_named_allele, *map(is_true, _COMPLEX)], axis=0)
    unscorable = {
        "haplotypes, interactions or named alleles": spans,
        "without a weight": ~np.isfinite(weights),
    }
    frequencies = np.where(spans, np.nan, _single_numbers(first_given("allelefrequency_effect"), table.path))
    frequencies[(frequencies < 0) | (frequencies > 1)] = np.nan
    weights = np.where(np.isfinite(weights), weights, 0)[:, None]
    return Model([name], variants, weights, frequencies, None, terms, unscorable, facts, roles.allele_header())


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
