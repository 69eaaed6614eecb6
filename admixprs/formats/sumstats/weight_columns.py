"""Which columns of a plain table hold weights, and which hold statistics that must never be taken for them."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from admixprs.formats.stored.model import header_facts
from admixprs.formats.sumstats.dialects import USUAL_NAMES
from admixprs.formats.tables.reader import Table, plain_name

_SUFFIXED = "effect_weight_"
_FEWEST_PEOPLE = 30
_STATISTIC_ROLES = {
    "p-values": ("p", "neglog10p", "log10p"),
    "standard errors": ("se",),
    "z-scores": ("z",),
    "counts": ("n", "half_n", "cases", "controls"),
}
# Under other names a statistic is known by a word in its name and by having no negative value, as p_0.05 has weights.
_STATISTIC_WORDS = {
    "p-values": r"\b(p|pv|lp|fdr)\b|p ?val|log(10)? ?p|prob|signif",
    "standard errors": r"\b(se|sd|var)\b|se ?beta|beta ?se|st(d|andard) ?err",
    "counts": r"\b(n|af|maf|eaf|info|r2)\b|freq|frq",
}
_ANCESTRY_NAME = (
    r"afr|eur|eas|sas|csa|amr|nat|nam|mid|oce|asn|his|yri|ceu|chb|anc\d+|(african|european|asian|native|hispanic).*"
)


def statistics_in(table: Table) -> dict[str, str]:
    """The columns of p-values, standard errors, z-scores and counts or frequencies, each with its kind."""
    usual = {plain_name(name): kind for kind in _STATISTIC_ROLES for name in _names_of(_STATISTIC_ROLES[kind])}
    found = {column: usual[plain_name(column)] for column in table.columns if plain_name(column) in usual}
    for column, values in table.first_numbers().items():
        if column.lower().startswith("effect_weight") or column in found:
            continue
        if not values or min(values) < 0 or np.mean(np.equal(values, 0)) > 0.1:
            continue
        words = re.sub(r"[\W_]|(?<=[a-z])(?=[A-Z])", " ", column).lower()
        if kinds := [kind for kind, pattern in _STATISTIC_WORDS.items() if re.search(pattern, words)]:
            found[column] = kinds[0]
        elif np.median(values) >= _FEWEST_PEOPLE and (all(map(float.is_integer, values)) or table.find("Zscore")):
            found[column] = "counts"  # such as METAL's Weight
    return found


def _names_of(roles: Collection[str]) -> list[str]:
    return [name for role in roles for name in USUAL_NAMES[role]]


def weight_columns(table: Table, taken: Collection[str], named_only: bool) -> list[str]:
    """Those that are named as weights. Failing these, and unless `named_only`, every other column of numbers."""
    if suffixed := [name for name in table.columns if name.lower().startswith(_SUFFIXED)]:
        return suffixed
    single = table.find("effect_weight", "weight", *([] if named_only else ["score"]))
    if single and not (named_only and single in taken):
        return [single]
    if named_only:
        return []
    known = {plain_name(name) for name in [*_names_of(USUAL_NAMES), "cm", "maf", ""] if len(name) != 1}
    return [name for name in table.first_numbers() if name not in taken and plain_name(name) not in known]


def ancestries_in(table: Table, columns: Sequence[str], is_expected: bool) -> list[str]:
    """The names in effect_weight_<name>, where they are ancestries. pgsc_calc writes several scores in the same way."""
    names = [column[len(_SUFFIXED) :] for column in columns if column.lower().startswith(_SUFFIXED)]
    is_stated = "ancestry_fractions" in header_facts(table)
    is_evident = any(re.fullmatch(_ANCESTRY_NAME, name.lower()) for name in names)
    has_frequencies = any(table.find(f"allelefrequency_effect_{name}") for name in names)
    return names if is_expected or is_stated or is_evident or has_frequencies else []
