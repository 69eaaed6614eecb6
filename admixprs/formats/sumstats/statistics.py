"""Each row's beta, SE, z, p, N and frequency, from whichever of them a file gives."""

import math

import numpy as np

from admixprs.arrays import Array
from admixprs.formats.genotypes.protocol import upper_case
from admixprs.formats.sumstats.packed_columns import Columns
from admixprs.formats.sumstats.plausibility import counts_studies, holds_ratios
from admixprs.formats.sumstats.roles import Roles
from admixprs.formats.sumstats.variant_columns import frequencies_of
from admixprs.formats.tables.numbers import parse_log10
from admixprs.numerics.p_values import logp_of_z, z_of_logp
from admixprs.runtime.journal import journal

_LARGEST_LOGP = -math.log10(np.finfo(float).smallest_subnormal)


def effects_of_z(z: Array, n: Array, freq: Array) -> tuple[Array, Array]:
    """Beta and SE in SDs of the trait (Zhu et al. 2016, Nat Genet 48:481). NaN where the variant is constant."""
    information = 2 * freq * (1 - freq) * (n + z**2)
    se = np.where(information > 0, information, np.nan) ** -0.5
    return z * se, se


def _first_finite(columns: Columns, *choices: Array | None) -> Array:
    """Row by row; NaN where none is."""
    given = [values for values in choices if values is not None]
    if not given:
        return np.full(len(columns["effect"]), np.nan)
    found = np.array(given[0], float)
    for values in given[1:]:
        np.copyto(found, values, where=~np.isfinite(found))
    found[np.isinf(found)] = np.nan
    return found


def _values(columns: Columns, role: str, factor: float = 1) -> Array | None:
    if role not in columns:
        return None
    values = columns[role].to_numpy(float)
    return values if factor == 1 else factor * values


def statistics_of(roles: Roles, columns: Columns) -> dict[str, Array]:
    """beta, se, z, logp (-log10 p), n, freq and info, with NaN for what is neither given nor implied."""
    with np.errstate(divide="ignore", invalid="ignore"):
        logp, underflowed = _logp(roles, columns)
        se = _first_finite(columns, _values(columns, "se"))
        se[se <= 0] = np.nan
        for role in ("beta", "or"):
            if role in roles.columns:
                require_scale(roles, role, columns[role].to_numpy(float), se, logp)
        log_ratios = np.log(columns["or"].to_numpy(float)) if "or" in columns else None
        beta = _first_finite(columns, _values(columns, "beta"), log_ratios)

        z = _first_finite(columns, beta / se, _values(columns, "z"))
        np.copysign(z, beta, out=z, where=np.abs(beta) > 0)  # harmonisers flip beta and leave the author's z
        lacking = np.isnan(logp)
        logp[lacking] = logp_of_z(z[lacking])
        logp[underflowed & np.isnan(logp)] = _LARGEST_LOGP
        lacking = np.isnan(z) & ~np.isnan(beta)
        z[lacking] = np.sign(beta[lacking]) * z_of_logp(logp[lacking])

        n, freq = _sample_sizes(roles, columns), effect_frequencies(roles, columns)
        if "beta" not in columns and "or" not in columns:  # METAL's default scheme gives only z
            beta, se = effects_of_z(z, n, freq)
        elif (lacking := np.isnan(se) & (z != 0)).any():
            se[lacking] = beta[lacking] / z[lacking]
    info = _first_finite(columns, _values(columns, "info"))
    return {"beta": beta, "se": se, "z": z, "logp": np.abs(logp, out=logp), "n": n, "freq": freq, "info": info}


def require_scale(roles: Roles, role: str, values: Array, se: Array | None = None, logp: Array | None = None) -> None:
    """Refuse betas under the name of odds ratios, and the reverse, unless the user has named the column."""
    column = roles.columns[role]
    if role in roles.by_hand or holds_ratios(values, se, logp) != (role == "beta"):
        return
    if role == "beta":
        raise roles.refusal(
            f"has a column {column} whose values look like odds ratios, not betas: they are positive and near 1",
            f"Give {{flag}} or={column} to take their logarithms. If they are betas after all, give beta={column}",
        )
    raise roles.refusal(
        f"has a column {column} whose values are negative or too small for odds ratios, and look like betas",
        f"Give {{flag}} beta={column} to take them as they are. If they are ratios after all, give or={column}",
    )


def _logp(roles: Roles, columns: Columns) -> tuple[Array, Array]:
    """-log10 p, and the mask of rows whose p is written as 0."""
    of_p = None
    underflowed = np.zeros(len(columns["effect"]), bool)
    if "p" in columns:
        name = roles.columns["p"]
        log10, unreadable = parse_log10(columns["p"], f"{roles.table.path}, column {name}")
        if (wrong := unreadable | (log10 > 1e-6)).any():
            raise roles.refusal(
                f"has '{columns['p'].iloc[wrong.argmax()]}' in column {name}, which is not a p-value",
                f"If the column is -log10 p, say so with {{flag}} neglog10p={name}",
            )
        of_p, underflowed = -log10, np.isneginf(log10)
    logp = _first_finite(columns, _values(columns, "neglog10p"), _values(columns, "log10p", -1), of_p)
    if (logp < -1e-6).any():
        raise roles.refusal("has a log p of the wrong sign", "Name it with {flag} log10p=COLUMN or neglog10p=COLUMN")
    return logp, underflowed


def _sample_sizes(roles: Roles, columns: Columns) -> Array:
    """For cases and controls, the size of a balanced study of equal power."""
    effective, total = None, _values(columns, "n")
    if "cases" in columns and "controls" in columns:
        effective = 4 / (1 / columns["cases"].to_numpy(float) + 1 / columns["controls"].to_numpy(float))
        effective[effective <= 0] = np.nan
    name = roles.columns.get("n", "")
    if total is not None and name.upper() in ("N", "NS") and "n" not in roles.by_hand and counts_studies(total):
        journal.warn(
            f"Column {name} of {roles.table.path} is too small to count people, and is left unused. "
            f"If it is the sample size, say so with {roles.flag} n={name}."
        )
        total = None
    n = _first_finite(columns, _values(columns, "half_n", 2), effective, total)
    n[n <= 0] = np.nan
    return n


def effect_frequencies(roles: Roles, columns: Columns) -> Array:
    if "freq" not in columns:
        return _first_finite(columns)
    freq = frequencies_of(columns["freq"].to_numpy(float), roles.table.path, f", or give {roles.flag} freq=none")
    if "freq_allele" in columns:
        return np.where(upper_case(columns["freq_allele"]) == upper_case(columns["effect"]), freq, 1 - freq)
    return freq
