"""Which column of a table of effects plays which role.

For each role the first of these decides: the user; a name that says what the column is, such as effect_allele or
Effect_A2; the dialect; the usual names.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from admixprs.core.model import AlleleHeader
from admixprs.errors import InputError, UsageError
from admixprs.formats.sumstats.dialects import (
    DIALECTS,
    MUNGED_ONLY,
    MUNGED_START,
    STATED_EFFECT_ALLELE,
    STATED_FREQUENCY,
    USUAL_NAMES,
    Dialect,
)
from admixprs.formats.tables.reader import Table, plain_name

NO_COLUMN = "none"  # ROLE=none: the file has no such column
_ROLES_BY_HAND = (*USUAL_NAMES, "study")
# The roles of a group give the same quantity, so the first source that has one of them gives them all.
_ALTERNATIVES = (("beta", "or"), ("p", "neglog10p", "log10p"), ("n", "half_n", "cases", "controls"))
_OF_ONE_RESULT = ("se", "z", "p", "neglog10p", "log10p", "n", "freq")
_FREQUENCY_WORDS = ("AF", "freq", "FRQ", "frequency")
# The words by which a name such as Effect_A2 refers to an allele, and the columns that hold that allele.
_ALLELE_WORDS = {
    "A1": ("A1", "Allele1"),
    "Allele1": ("Allele1", "A1"),
    "A2": ("A2", "Allele2"),
    "Allele2": ("Allele2", "A2"),
    "A0": ("A0", "Allele0"),
    "ALT": ("ALT",),
    "REF": ("REF",),
    "minor": ("minor_allele",),
}
_PARTNERS = {"a2": ("A1",), "allele2": ("Allele1",), "a0": ("A1",), "allele0": ("Allele1",), "ea": ("NEA", "OA")}
_PARTNERS |= {"otherallele": ("effect_allele",), "nea": ("EA",), "oa": ("EA",), "alt": ("REF",), "ref": ("ALT",)}


@dataclass
class Roles:
    table: Table
    flag: str  # the one with which the user names columns
    by_hand: Mapping[str, str]
    dialect: str
    columns: dict[str, str]  # by role
    effect_is_stated: bool = True  # by more than the custom that A1 or ALT is the effect allele

    def refusal(self, problem: str, remedy: str) -> InputError:
        """`remedy` holds {flag} where the flag goes."""
        return InputError(f"{self.table.path} {problem}. {remedy.replace('{flag}', self.flag)}.")

    def allele_header(self) -> AlleleHeader:
        names = self.table.columns
        looks_munged = names[:5] == MUNGED_START and "P" in names and not any(map(str.islower, "".join(names)))
        may_be_munged = looks_munged and self.dialect == "generic" and not self.effect_is_stated
        is_bare_frequency = plain_name(self.columns.get("freq", "")) in map(plain_name, _FREQUENCY_WORDS)
        return AlleleHeader(
            str(self.table.path),
            self.flag,
            self.columns.get("other") or self.columns.get("ref"),
            outranks_frequencies="effect" in self.by_hand or (self.effect_is_stated and is_bare_frequency),
            may_be_munged=may_be_munged,
            has_munged_columns=may_be_munged and any(re.fullmatch(MUNGED_ONLY, name) for name in names),
        )


def looks_like_header(names: list[str], more: Iterable[str] = ()) -> bool:
    known = {plain_name(name) for group in [*USUAL_NAMES.values(), more] for name in group}
    return len(known.intersection(names)) >= 2


def parse_columns_by_hand(words: Sequence[str], flag: str, roles: Collection[str] = _ROLES_BY_HAND) -> dict[str, str]:
    pairs = [word.partition("=") for word in words]
    for role, _, column in pairs:
        if role not in roles or not column:
            raise UsageError(f"{flag} takes ROLE=COLUMN, not '{role}'. Roles: {', '.join(roles)}.")
    return {role: column for role, _, column in pairs}


def columns_by_hand(table: Table, by_hand: Mapping[str, str]) -> dict[str, str]:
    return {role: table.require(name) for role, name in by_hand.items() if name != NO_COLUMN}


def dialect_of(table: Table, chosen: Mapping[str, str]) -> str:
    """A dialect is passed over where the user has chosen other effects than its own."""
    names = [plain_name(column) for column in table.columns]

    def fits(dialect: Dialect) -> bool:
        own = [role for role in ("effect", "beta", "or") if role in chosen and role in dialect.never_usual]
        if not all(re.fullmatch(dialect.columns.get(role, ".*"), chosen[role], re.IGNORECASE) for role in own):
            return False
        return all(any(map(re.compile(mark).fullmatch, names)) for mark in dialect.marks)

    return next(name for name, dialect in DIALECTS.items() if fits(dialect))


def assign_roles(table: Table, by_hand: Mapping[str, str], flag: str, need_effects: bool = True) -> Roles:
    chosen = columns_by_hand(table, by_hand)
    roles = Roles(table, flag, by_hand, dialect_of(table, chosen), chosen)
    dialect = DIALECTS[roles.dialect]
    own = [_matching(table, dialect.columns, case) for case in (re.NOFLAG, re.IGNORECASE)]

    def usual(prefix: str = "", suffix: str = "", among: Iterable[str] = USUAL_NAMES) -> dict[str, str]:
        allowed = [role for role in among if role not in dialect.never_usual]
        return table.find_each({role: [prefix + name + suffix for name in USUAL_NAMES[role]] for role in allowed})

    plain = usual()
    of_an_allele = {role: next(iter(_with_allele(table, USUAL_NAMES[role])), None) for role in ("beta", "or")}
    _take(roles, ("beta", "or"), [*own, plain if "beta" in plain else of_an_allele, plain])
    if not {"beta", "or"} & (roles.columns.keys() | dialect.never_usual) and (need_effects or "p" not in plain):
        _take(roles, ("beta", "or"), [_only_result(roles)])
    _take_alleles(roles, own[1], plain)

    # Tractor, REGENIE and meta-analyses write several results side by side, as beta_anc0 and se_anc0.
    prefix, _, suffix = roles.columns.get("beta", "").lower().rpartition("beta")
    affixed = usual(prefix, suffix, _OF_ONE_RESULT) if "beta" in roles.columns.get("beta", "").lower() else {}
    sources = [affixed, *own, plain] if prefix or suffix else [*own, plain]
    _take_frequency(roles, sources)
    for group in _ALTERNATIVES[1:]:
        _take(roles, group, sources)
    for role in {**plain, **own[1], **affixed}:
        if role not in ("effect", "other") and not any(role in group for group in _ALTERNATIVES):
            _take(roles, [role], sources)
    if "format" in roles.columns:
        _take(roles, ["study"], [_only_study(roles)])
    if need_effects:
        _require_effect_allele(roles)
    return roles


def _matching(table: Table, patterns: Mapping[str, str], case: re.RegexFlag) -> dict[str, str]:
    pairs = ((role, column) for role in patterns for column in reversed(table.columns))
    return {role: column for role, column in pairs if re.fullmatch(patterns[role], column.lstrip("#"), case)}


def _take(roles: Roles, group: Sequence[str], sources: Iterable[Mapping[str, str | None]]) -> None:
    """Give the roles of `group` their columns from the first source that has any, unless they have been named."""
    if any(role in roles.columns for role in group):
        return
    for source in sources:
        taken = [] if group[0] in ("ref", "alt", "site") else roles.columns.values()
        found = {role: source.get(role) for role in group if role not in roles.by_hand}
        if free := {role: column for role, column in found.items() if column and column not in taken}:
            roles.columns |= free
            return


def _with_allele(table: Table, words: Sequence[str]) -> dict[str, str]:
    """The columns named by one of `words` and an allele, such as Freq_A2, each with that allele's column."""
    found = {}
    for allele, holders in _ALLELE_WORDS.items():
        names = [name for word in words for name in (word + allele, allele + word, f"{word}({allele})")]
        if (holder := table.find(*holders)) and (column := table.find(*names)):
            found[column] = holder
    return found


def _only_result(roles: Roles) -> dict[str, str]:
    """The effects of a file that has none under a usual name: the only column with 'beta' in its name."""
    table = roles.table
    betas = [name for name in table.columns if re.search(r"(?i)(^|[\W_])beta", name)]
    betas = [
        name for name in betas if not re.search(r"(?i)(^|[\W_])(se|sd|var|stderr)[\W_]beta|beta[\W_]?(se|var)", name)
    ]
    if len(betas) > 1:
        raise roles.refusal(
            f"holds several results ({', '.join(betas[:20])})", f"Choose one, as in {{flag}} beta={betas[0]}"
        )
    return {"beta": betas[0]} if betas else {}


def _only_study(roles: Roles) -> dict[str, str]:
    studies = roles.table.columns[roles.table.columns.index(roles.columns["format"]) + 1 :]
    if len(studies) > 1 and "study" not in roles.by_hand:
        problem = f"holds several studies or people ({', '.join(studies[:5])})"
        raise roles.refusal(problem, f"If it is a GWAS-VCF, choose one, as in {{flag}} study={studies[0]}")
    return {"study": studies[0]} if studies else {}


def _take_alleles(roles: Roles, own: Mapping[str, str], plain: Mapping[str, str]) -> None:
    table = roles.table
    of_effects = _with_allele(table, [*USUAL_NAMES["beta"], *USUAL_NAMES["or"]])
    stated = [of_effects.get(roles.columns.get("beta") or roles.columns.get("or", ""))]
    if "effect" in plain:
        stated.append(table.find(*STATED_EFFECT_ALLELE))
        stated.append(table.find("NEA", "OA") and table.find("EA"))  # alone, EA may be a trait
    _take(roles, ["effect"], [*({"effect": column} for column in stated), own])
    roles.effect_is_stated = "effect" in roles.columns
    _take(roles, ["effect"], [plain])
    partner = table.find(*_PARTNERS.get(plain_name(roles.columns.get("effect", "")), ()))
    if not (partner and plain_name(partner) in ("ref", "alt")):  # those two give the other allele row by row
        _take(roles, ["other"], [{"other": partner}, own, plain])


def _take_frequency(roles: Roles, sources: Sequence[Mapping[str, str]]) -> None:
    """The role freq_allele is the column of the allele whose frequency is given, where that is not the effect's."""
    if "freq" in DIALECTS[roles.dialect].never_usual:
        return
    effect = roles.columns.get("effect")
    holders = _with_allele(roles.table, _FREQUENCY_WORDS)
    if (first := roles.table.find("Freq1", "AF1")) and (holder := roles.table.find("Allele1", "A1")):
        holders[first] = holder
    named = sorted(holders, key=lambda column: holders[column] != effect)
    stated = [roles.table.find(*STATED_FREQUENCY), *named]
    _take(roles, ["freq"], [*({"freq": column} for column in stated), *sources])
    if (holder := holders.get(roles.columns.get("freq", ""))) and holder != effect:
        roles.columns["freq_allele"] = holder


def _require_effect_allele(roles: Roles) -> None:
    effect, other = roles.columns.get("effect"), roles.columns.get("other")
    if not effect and not DIALECTS[roles.dialect].unpack:
        problem = f"names no effect allele among {', '.join(roles.table.columns[:30])}"
        raise roles.refusal(problem, "Name the allele that the effects are of with {flag} effect=COLUMN")
    if other and roles.columns.get("freq_allele") == other and not roles.effect_is_stated:
        problem = f"gives the frequency of {other}, and does not say whether its effects are of {effect} or of {other}"
        raise roles.refusal(problem, f"Say which with {{flag}} effect={other} or {{flag}} effect={effect}")
