"""Any file of weights as a model: .model, PGS Catalog, PRS-CS, summary statistics or a plain table."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.core.model import AncestryTerms, Model
from admixprs.errors import InputError
from admixprs.formats.paths import expand_paths, without_placeholder
from admixprs.formats.stored.model import VERSION_KEY, header_facts, read_model
from admixprs.formats.sumstats.dialects import DIALECTS, USUAL_NAMES
from admixprs.formats.sumstats.pgs_catalog import is_scoring_file, read_scoring_file
from admixprs.formats.sumstats.reader import is_prs_cs_row, require_sites, sumstats_in
from admixprs.formats.sumstats.roles import assign_roles, dialect_of, looks_like_header, parse_columns_by_hand
from admixprs.formats.sumstats.statistics import effect_frequencies, require_scale
from admixprs.formats.sumstats.variant_columns import frequencies_of, identify_variants
from admixprs.formats.sumstats.weight_columns import ancestries_in, statistics_in, weight_columns
from admixprs.formats.tables.reader import Table, open_table, split_fields
from admixprs.runtime.journal import journal

_FLAG = "--weights-cols"
_SUFFIXES = r"(\.(b?gz|zst|txt|tsv|csv|xlsx|vcf|model|score|weights|regenie|stats|glm|linear|logistic|hybrid|assoc))+$"
_TEXT_ROLES = ("chrom", "id", "effect", "other", "ref", "alt", "freq_allele")


def score_name(pattern: str) -> str:
    name = re.sub(_SUFFIXES, "", without_placeholder(Path(pattern).name), flags=re.IGNORECASE)
    return re.sub(r"\s", "_", name) or "SCORE"


def read_weights(pattern: str | Path, columns: str | Sequence[str] = (), by_ancestry: bool = False) -> Model:
    """Read a .model, a PGS Catalog or PRS-CS file, summary statistics or a plain table of weights.

    `pattern` is a path, in which {chr} stands for each chromosome. `columns` is as --weights-cols takes it: the columns
    of weights to use, and ROLE=COLUMN for any column that the header does not make plain. With `by_ancestry`, columns
    named effect_weight_<name> are one score's weights by ancestry whatever the names, and not a score each.

    The model's `variants` is a DataFrame with chrom, pos, id, effect, other and ref. Its `weights` are (variants,
    scores), per copy of the effect allele, and its `names` label the scores. Its `ancestry` is None unless the weights
    depend on local ancestry. A file that cannot be read rightly raises InputError. The effect allele is the header's:
    only the commands, which have genotypes, check it against the frequencies.
    """
    words = columns.replace(",", " ").split() if isinstance(columns, str) else columns
    by_hand = parse_columns_by_hand([word for word in words if "=" in word], _FLAG)
    chosen = [word for word in words if "=" not in word]
    name = score_name(str(pattern))
    parts = [_read_file(path, name, by_hand, chosen, by_ancestry) for path in expand_paths(str(pattern))]
    for part in parts:
        part.unscorable["without an effect allele"] = np.array(part.variants.effect == "")
    if len(parts) == 1:
        return parts[0]
    if any(part.ancestry or part.genotype_terms is not None or part.names != parts[0].names for part in parts):
        raise InputError(f"The files of {pattern} cannot be joined: only plain weights with the same columns can.")
    return dataclasses.replace(
        parts[0],
        variants=pd.concat([part.variants for part in parts], ignore_index=True),
        weights=np.concatenate([part.weights for part in parts]),
        frequencies=np.concatenate([part.frequencies for part in parts]),
        unscorable={key: np.concatenate([part.unscorable[key] for part in parts]) for key in parts[0].unscorable},
    )


def _is_plink_score_row(fields: list[str]) -> bool:
    has_allele = len(fields) >= 3 and (fields[1].isalpha() or fields[1].isdecimal())
    return has_allele and all(re.match(r"[+-]?\.?\d", field) for field in fields[2:])


def _read_file(path: str, name: str, by_hand: Mapping[str, str], chosen: Sequence[str], by_ancestry: bool) -> Model:
    table = open_table(
        path,
        lambda names: looks_like_header(names, ["weight", *chosen, *by_hand.values()]),
        f"a header with the variant, the effect allele and a weight (name them with {_FLAG} id=COLUMN effect=COLUMN "
        "beta=COLUMN)",
        lambda fields: is_prs_cs_row(fields) or _is_plink_score_row(fields),
    )
    if VERSION_KEY in header_facts(table):
        return read_model(table, name)
    if not table.has_header:
        if is_prs_cs_row(next(table.loose_rows())):
            return _read_effects(table, name, {})
        _name_plink_columns(table)
    if not chosen and is_scoring_file(table):
        return read_scoring_file(table, name, by_hand, _FLAG)

    names = _weights_of_plain_table(table, by_hand, [table.require(column) for column in chosen])
    if not names:
        return _read_effects(table, name, by_hand)
    ancestries = [] if chosen else ancestries_in(table, names, by_ancestry)
    return _read_plain(table, name, by_hand, names, ancestries)


def _name_plink_columns(table: Table) -> None:
    """PLINK's file has the ID, the allele and weights. A header of unknown names may yet show statistics among them."""
    table.columns[:2] = ["ID", "A1"]
    above = split_fields(table.preamble[-1], table.separator) if table.preamble else []
    named = dataclasses.replace(table, columns=["ID", "A1", *above[2:]])
    if len(above) == len(table.columns) and statistics_in(named):
        table.columns = named.columns


def _weights_of_plain_table(table: Table, by_hand: Mapping[str, str], chosen: list[str]) -> list[str]:
    """The columns of weights; none where the table is to be read as summary statistics."""
    statistics = statistics_in(table)
    if wrong := [column for column in chosen if column in statistics]:
        raise InputError(
            f"Column {wrong[0]} of {table.path} holds {statistics[wrong[0]]}, not weights. Choose another."
        )
    usual_effects = table.find(*USUAL_NAMES["beta"]), table.find(*USUAL_NAMES["or"])
    is_packed = bool(DIALECTS[dialect_of(table, {})].unpack)
    if chosen:
        is_the_effect = len(chosen) == 1 and chosen[0] == next(filter(None, usual_effects), None)
        return [] if is_the_effect else chosen
    if by_hand.keys() & {"beta", "or"}:
        return []
    is_gwas = is_packed or any(usual_effects) or bool(set(statistics.values()) - {"counts"})
    return weight_columns(table, [*statistics, *by_hand.values()], named_only=is_gwas)


def _read_effects(table: Table, name: str, by_hand: Mapping[str, str]) -> Model:
    sumstats = sumstats_in(table, by_hand, _FLAG)
    rows = sumstats.rows
    if rows.beta.isna().all():
        raise InputError(
            f"{table.path} has no usable weights: no effects that I recognise, nor z with N and a frequency. "
            f"Name them with {_FLAG} beta=COLUMN, or or=COLUMN for odds ratios."
        )
    variants = rows[["chrom", "pos", "id", "effect", "other", "ref"]]
    model = Model([name], variants, np.array(rows.beta)[:, None], rows.freq.to_numpy(), header=sumstats.header)
    return _with_blanks(model, table.path)


def _with_blanks(model: Model, path: str | Path) -> Model:
    """A blank weight is 0: wide tables leave blank the variants that a score lacks."""
    largest = np.zeros(len(model.names))
    for rows in np.array_split(model.weights, model.weights.size // (1 << 18) + 1):
        rows[np.isnan(rows)] = 0
        largest = np.maximum(largest, np.abs(rows).max(axis=0, initial=0))
    if (unusable := (largest == 0) | np.isinf(largest)).any():
        raise InputError(
            f"{path} has no usable weights for {model.names[unusable.argmax()]}: none, or an infinite one."
        )
    return model


def _read_plain(table: Table, name: str, by_hand: Mapping[str, str], names: list[str], ancestries: list[str]) -> Model:
    """`names` are the columns of weights: a score each, or one score's for each of the `ancestries`."""
    roles = assign_roles(table, {**by_hand, "beta": names[0]}, _FLAG)
    if "effect" not in roles.columns:
        raise roles.refusal("has no column of effect alleles", "Name one column of weights, as {flag} beta=COLUMN")
    require_sites(roles, roles.columns)
    text = {role: roles.columns[role] for role in _TEXT_ROLES if role in roles.columns}
    numbers = {role: column for role in ("pos", "freq") if (column := roles.columns.get(role)) and column not in names}
    own_frequencies = [table.find(f"allelefrequency_effect_{ancestry}") for ancestry in ancestries]
    precision = np.float32 if len(names) > 4 and not ancestries else np.float64
    number_columns = [*numbers.values(), *filter(None, own_frequencies)]
    rows, weights = table.read_with_matrix(list(text.values()), number_columns, names, precision)
    step = f"Read {table.path} (effect allele {text['effect']}; weights {', '.join(names[:5])})"
    journal.count(step, "rows", len(rows))
    if names == [table.find(*USUAL_NAMES["beta"])]:
        require_scale(dataclasses.replace(roles, by_hand=by_hand), "beta", weights[:, 0])

    columns = {role: rows[column] for role, column in (text | numbers).items()}
    labels = [name] if len(names) == 1 or ancestries else [f"{name}_{column}" for column in names]
    model = Model(labels, identify_variants(columns), weights, effect_frequencies(roles, columns))
    if not ancestries:
        return _with_blanks(dataclasses.replace(model, header=roles.allele_header()), table.path)
    unknown = np.full(len(rows), np.nan)
    frequencies = [frequencies_of(np.array(rows[own]), table.path) if own else unknown for own in own_frequencies]
    terms = _ancestry_terms(table, ancestries, weights, np.column_stack(frequencies))
    assert terms.weights is not None
    return dataclasses.replace(model, weights=terms.weights @ terms.fractions[:, None], ancestry=terms)


def _ancestry_terms(table: Table, names: list[str], weights: Array, frequencies: Array) -> AncestryTerms:
    """A blank takes the mean of the variant's other weights, as in a fitted model."""
    given = np.isfinite(weights)
    means = np.where(given, weights, 0).sum(axis=1) / np.maximum(given.sum(axis=1), 1)
    try:
        stated = header_facts(table).get("ancestry_fractions")
        fractions = np.array(stated.split(","), float).reshape(len(names)) if stated else np.ones(len(names))
    except ValueError:
        raise InputError(
            f"{table.path}: #ancestry_fractions must give a number for each of {', '.join(names)}."
        ) from None
    return AncestryTerms(names, fractions / fractions.sum(), frequencies, np.where(given, weights, means[:, None]))
