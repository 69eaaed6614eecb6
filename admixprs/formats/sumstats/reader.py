"""GWAS results and ready-made weights of any dialect, as one table."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.core.chromosomes import OTHER, chromosome_code
from admixprs.errors import InputError
from admixprs.formats.paths import expand_paths
from admixprs.formats.sumstats.dialects import assign_roles, looks_like_header
from admixprs.formats.sumstats.variant_columns import frequencies_of, identify_variants, sites_in_ids
from admixprs.formats.tables.numbers import parse_log10
from admixprs.formats.tables.reader import Table, open_table
from admixprs.numerics.p_values import logp_of_z, z_of_logp
from admixprs.runtime.journal import journal

_TEXT_ROLES = {"chrom", "id", "effect", "other", "ref", "alt", "p", "test", "failure"}
_FAILED_HARMONISATION = (9, 14, 15, 16, 17, 18)
_PRS_CS_ROLES = {"chrom": "1", "id": "2", "pos": "3", "effect": "4", "other": "5", "beta": "6"}


@dataclass
class Sumstats:
    """`rows` has the columns of `identify_variants`, and beta, se, z, logp, n, freq and info.

    logp is -log10 p. What the file neither gives nor implies is NaN.
    """

    source: str
    rows: pd.DataFrame

    def require(self, column: str, what: str) -> None:
        if self.rows[column].isna().all():
            raise InputError(f"{self.source} has no {what} that I recognise. Name them with --sumstats-cols.")


def is_prs_cs_row(fields: list[str]) -> bool:
    return len(fields) >= 6 and chromosome_code(fields[0]) != OTHER and fields[2].isdecimal() and fields[3].isalpha()


def read_sumstats(pattern: str, by_hand: Mapping[str, str] | None = None, need_effects: bool = True) -> Sumstats:
    named = by_hand or {}
    expected = "a GWAS header that I recognise (name its columns with --sumstats-cols)"
    tables = (
        open_table(path, lambda names: looks_like_header(names, named), expected, is_prs_cs_row)
        for path in expand_paths(pattern)
    )
    parts = [sumstats_rows(table, named, need_effects) for table in tables]
    return Sumstats(pattern, pd.concat(parts, ignore_index=True))


def sumstats_rows(table: Table, by_hand: Mapping[str, str], need_effects: bool = True) -> pd.DataFrame:
    dialect, roles = assign_roles(table, by_hand, need_effects) if table.has_header else ("PRS-CS", _PRS_CS_ROLES)
    text = list(dict.fromkeys(column for role, column in roles.items() if role in _TEXT_ROLES))
    draws = [] if table.has_header else table.columns[5:]  # PRS-CS's --write_pst gives several
    read = table.read(text, list(dict.fromkeys([c for c in roles.values() if c not in text] + draws)))
    columns = {role: read[column] for role, column in roles.items()}
    if draws:
        columns["beta"] = read[draws].mean(axis=1)
    if dialect == "EPACTS":
        sites = sites_in_ids(columns["id"])
        columns |= {"effect": sites.alt, "ref": sites.ref, "freq": columns["count"] / (2 * columns["n"])}
    elif dialect == "GWAS-SSF" and "ref" in columns:
        says = columns["ref"]
        columns["ref"] = says.mask(says == "EA", columns["effect"]).mask(says == "OA", columns.get("other", ""))
    if "effect" not in columns:
        if need_effects:
            raise InputError(f"{table.path} names no effect allele. Name it with --sumstats-cols effect=COLUMN.")
        columns["effect"] = pd.Series("", read.index, "str")
    if "id" not in columns and not {"chrom", "pos"} <= columns.keys():
        raise InputError(f"{table.path} has neither IDs nor positions. Name them with --sumstats-cols.")
    rows = identify_variants(columns).assign(**_statistics(table, roles, columns))
    dropped = _unusable(columns, rows)
    if need_effects:
        dropped["without an effect allele"] = np.array(rows.effect == "")
    kept = ~np.any(list(dropped.values()), axis=0)
    step = f"Read {table.path} ({dialect}; effect allele {roles.get('effect', 'not in a column')})"
    journal.count(step, "variants", kept.sum(), {reason: mask.sum() for reason, mask in dropped.items()})
    if not kept.any():
        raise InputError(f"{table.path} has no row with an effect or a p-value. Name them with --sumstats-cols.")
    return rows if kept.all() else rows[kept].reset_index(drop=True)


def _statistics(table: Table, roles: Mapping[str, str], columns: Mapping[str, pd.Series]) -> dict[str, Array]:
    def numbers(role: str) -> Array:
        return np.array(columns[role], float) if role in columns else np.full(len(columns["effect"]), np.nan)

    def fill(values: Array, fallback: Array) -> Array:
        return np.where(np.isfinite(values), values, np.where(np.isfinite(fallback), fallback, np.nan))

    logp = fill(numbers("neglog10p"), -numbers("log10p"))
    underflowed = np.zeros(len(logp), bool)
    if "p" in columns:
        log10, unreadable = parse_log10(columns["p"], f"{table.path}, column {roles['p']}")
        if (wrong := unreadable | (log10 > 1e-6)).any():
            raise InputError(
                f"{table.path}: '{columns['p'].iloc[wrong.argmax()]}' in column {roles['p']} is not a p-value. "
                "If the column is -log10 p, say so with --sumstats-cols neglog10p=COLUMN."
            )
        logp, underflowed = fill(logp, -log10), np.isneginf(log10)
    if (logp < -1e-6).any():
        raise InputError(f"{table.path}: its log p column has the wrong sign. Name it as log10p or neglog10p.")
    with np.errstate(divide="ignore", invalid="ignore"):
        beta, se, freq = (
            fill(numbers("beta"), np.log(numbers("or"))),
            numbers("se"),
            frequencies_of(numbers("freq"), table.path),
        )
        se[se <= 0] = np.nan
        z = fill(beta / se, numbers("z"))
        lacking = np.isnan(logp)
        logp[lacking] = logp_of_z(z[lacking])
        logp[underflowed & np.isnan(logp)] = -math.log10(np.finfo(float).smallest_subnormal)
        lacking = np.isnan(z) & ~np.isnan(beta)
        z[lacking] = np.sign(beta[lacking]) * z_of_logp(logp[lacking])
        n = fill(4 / (1 / numbers("cases") + 1 / numbers("controls")), numbers("n"))
        n[n <= 0] = np.nan
        if "beta" not in columns and "or" not in columns:  # METAL's default scheme gives only z
            beta = fill(z / np.sqrt(2 * freq * (1 - freq) * (n + z**2)), beta)
        se = fill(se, beta / z)
    return {
        "beta": beta,
        "se": se,
        "z": z,
        "logp": np.abs(logp),
        "n": n,
        "freq": freq,
        "info": numbers("info"),
    }


def _unusable(columns: Mapping[str, pd.Series], rows: pd.DataFrame) -> dict[str, Array]:
    dropped = {"without a result": np.array(rows.beta.isna() & rows.logp.isna())}
    if "test" in columns:
        dropped["not additive tests"] = np.array(~columns["test"].str.upper().isin(["ADD", "ADD-CONDTL"]))
    if "failure" in columns:
        dropped["failed tests"] = np.array(columns["failure"] == "TEST_FAIL")
    if "harmonisation" in columns:
        dropped["not harmonised"] = np.array(columns["harmonisation"].isin(_FAILED_HARMONISATION))
    return dropped
