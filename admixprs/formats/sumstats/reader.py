"""GWAS results of any dialect, as one table."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from admixprs.arrays import Array, first_reasons
from admixprs.core.chromosomes import OTHER, chromosome_code
from admixprs.core.model import AlleleHeader
from admixprs.errors import InputError
from admixprs.formats.paths import expand_paths
from admixprs.formats.sumstats.dialects import DIALECTS
from admixprs.formats.sumstats.packed_columns import Columns
from admixprs.formats.sumstats.plausibility import IMPOSSIBLE_EFFECT, absurd_rows
from admixprs.formats.sumstats.roles import Roles, assign_roles, looks_like_header
from admixprs.formats.sumstats.statistics import statistics_of
from admixprs.formats.sumstats.variant_columns import identify_variants
from admixprs.formats.tables.reader import Table, open_table
from admixprs.runtime.journal import journal

_TEXT_ROLES = {"chrom", "id", "effect", "other", "ref", "alt", "freq_allele", "p", "test", "failure"}
_TEXT_ROLES |= {"site", "format", "study", "details", "model", "trait", "frequencies", "term"}  # of `packed_columns`
_LOGP_NEAR_ZERO = 0.05
_FAILED_HARMONISATION = (9, 14, 15, 16, 17, 18)
_PRS_CS_ROLES = {"chrom": "1", "id": "2", "pos": "3", "effect": "4", "other": "5", "beta": "6"}


@dataclass
class Sumstats:
    """`rows` has the columns of `identify_variants`, and beta, se, z, logp, n, freq and info.

    logp is -log10 p. What the file neither gives nor implies is NaN.
    """

    source: str
    rows: pd.DataFrame
    header: AlleleHeader | None = None  # None where the effect allele does not matter


def is_prs_cs_row(fields: list[str]) -> bool:
    return len(fields) >= 6 and chromosome_code(fields[0]) != OTHER and fields[2].isdecimal() and fields[3].isalpha()


def read_sumstats(pattern: str, by_hand: Mapping[str, str] | None = None, need_effects: bool = True) -> Sumstats:
    """`by_hand` maps roles to columns. Without `need_effects`, p-values alone will do."""
    named = by_hand or {}
    flag = "--sumstats-cols"
    expected = f"a GWAS header that I recognise (name its columns with {flag})"
    tables = (
        open_table(path, lambda names: looks_like_header(names, named.values()), expected, is_prs_cs_row)
        for path in expand_paths(pattern)
    )
    parts = [sumstats_in(table, named, flag, need_effects) for table in tables]
    return Sumstats(pattern, pd.concat([part.rows for part in parts], ignore_index=True), parts[0].header)


def sumstats_in(table: Table, by_hand: Mapping[str, str], flag: str, need_effects: bool = True) -> Sumstats:
    """`flag` is the one with which the user names this file's columns."""
    if not table.has_header and table.columns[0] == _PRS_CS_ROLES["chrom"]:
        roles = Roles(table, flag, _PRS_CS_ROLES, "PRS-CS", _PRS_CS_ROLES)
    else:
        roles = assign_roles(table, by_hand, flag, need_effects)
    columns = _read_columns(roles)
    if "effect" not in columns:
        columns["effect"] = pd.Series("", next(iter(columns.values())).index, "str")
    require_sites(roles, columns)
    statistics = statistics_of(roles, columns)
    rows = identify_variants(columns)
    rows = pd.DataFrame(dict(rows.items()) | statistics, copy=False)

    reasons = _unusable(columns, rows)
    if need_effects:
        reasons["without an effect allele"] = np.array(rows.effect == "")
        reasons |= _absurd(rows, columns, np.any(list(reasons.values()), axis=0))
    kept, dropped = first_reasons(len(rows), reasons)
    step = f"Read {table.path} ({roles.dialect}; effect allele {roles.columns.get('effect', 'not in a column')})"
    journal.count(step, "variants", kept.sum(), dropped)
    if dropped.get(IMPOSSIBLE_EFFECT):
        example = rows[reasons[IMPOSSIBLE_EFFECT]].iloc[0]
        journal.warn(
            f"{table.path} has effects that no study could give, such as {example.beta:g} for "
            f"{example['id'] or example.pos}. Those rows are left out."
        )
    if not kept.any():
        raise roles.refusal("has no row with an effect or a p-value", "Name them with {flag} beta=COLUMN p=COLUMN")
    rows = rows if kept.all() else rows[kept].reset_index(drop=True)
    return Sumstats(str(table.path), rows, roles.allele_header() if need_effects else None)


def require_sites(roles: Roles, columns: Mapping[str, object]) -> None:
    if "id" not in columns and not {"chrom", "pos"} <= columns.keys():
        raise roles.refusal(
            "has neither IDs nor positions", "Name them with {flag} id=COLUMN, or chrom=COLUMN pos=COLUMN"
        )


def _read_columns(roles: Roles) -> Columns:
    table = roles.table
    if "info" in roles.columns and roles.columns["info"] not in table.first_numbers():  # notes, as in a VCF
        del roles.columns["info"]
    draws = table.columns[5:] if roles.dialect == "PRS-CS" else []  # its --write_pst gives several
    columns = table.read_roles({**roles.columns, **{draw: draw for draw in draws}}, _TEXT_ROLES)
    if draws:
        columns["beta"] = pd.DataFrame({draw: columns.pop(draw) for draw in draws}, copy=False).mean(axis=1)
    elif unpack := DIALECTS[roles.dialect].unpack:
        try:
            columns |= {role: values for role, values in unpack(columns).items() if role not in roles.by_hand}
        except InputError as error:
            raise InputError(f"{table.path}: {error}") from None
    return columns


def _unusable(columns: Columns, rows: pd.DataFrame) -> dict[str, Array]:
    reasons = {"without a result": np.array(rows.beta.isna() & rows.logp.isna())}
    if "test" in columns:
        reasons["not additive tests"] = np.array(~columns["test"].str.upper().isin(["ADD", "ADD-CONDTL"]))
    if "failure" in columns:
        reasons["failed tests"] = np.array(columns["failure"] == "TEST_FAIL")
    if "harmonisation" in columns:
        reasons["not harmonised"] = np.array(columns["harmonisation"].isin(_FAILED_HARMONISATION))
    return reasons


def _absurd(rows: pd.DataFrame, columns: Columns, unusable: Array) -> dict[str, Array]:
    beta, se, logp, n, freq = (rows[name].to_numpy() for name in ("beta", "se", "logp", "n", "freq"))
    if "se" not in columns:  # an SE taken from a rounded p near 1 can be anything
        unusable = unusable | (logp < _LOGP_NEAR_ZERO)
    if unusable.any():
        se = np.where(unusable, np.nan, se)
    if not columns.keys() & {"p", "neglog10p", "log10p"}:
        logp = np.full(len(rows), np.nan)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return absurd_rows(beta, se, logp, n, freq)
