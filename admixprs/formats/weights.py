"""Any file of weights as a model: .model, PGS Catalog, PRS-CS, summary statistics or a plain table."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.core.model import AncestryTerms, Model
from admixprs.errors import InputError
from admixprs.formats.paths import expand_paths, without_placeholder
from admixprs.formats.stored.model import VERSION_KEY, header_facts, read_model
from admixprs.formats.sumstats.dialects import USUAL_NAMES, assign_roles, looks_like_header
from admixprs.formats.sumstats.pgs_catalog import is_scoring_file, read_scoring_file
from admixprs.formats.sumstats.reader import is_prs_cs_row, sumstats_rows
from admixprs.formats.sumstats.variant_columns import frequencies_of, identify_variants
from admixprs.formats.tables.reader import Table, open_table, plain_name
from admixprs.runtime.journal import journal

_SUFFIXES = r"(\.(gz|bgz|zst|txt|tsv|csv|model|score|weights|regenie|stats|glm|linear|logistic|hybrid|assoc))+$"
_IDENTIFYING = ("chrom", "pos", "id", "effect", "other", "ref", "alt")
_WEIGHT_NAMES = ("effect_weight", "weight", *USUAL_NAMES["beta"], "score")
_BY_ANCESTRY = "effect_weight_"


def score_name(pattern: str) -> str:
    name = re.sub(_SUFFIXES, "", without_placeholder(Path(pattern).name), flags=re.IGNORECASE)
    return re.sub(r"\s", "_", name) or "SCORE"


def read_weights(pattern: str, columns: Sequence[str] = ()) -> Model:
    """`columns` name the weight columns of a plain table."""
    parts = [_read_file(path, score_name(pattern), columns) for path in expand_paths(pattern)]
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
    return len(fields) >= 3 and fields[1].isalnum() and all(re.match(r"[+-]?\.?\d", field) for field in fields[2:])


def _read_file(path: str, name: str, columns: Sequence[str]) -> Model:
    table = open_table(
        path,
        lambda names: looks_like_header(names, {"beta": "weight"}),
        "a header with the variant (rsID, or chr_name and chr_position), effect_allele and a weight",
        lambda fields: is_prs_cs_row(fields) or _is_plink_score_row(fields),
    )
    if VERSION_KEY in dict(header_facts(table)):
        return read_model(table, name)
    if not table.has_header and not is_prs_cs_row(next(table.loose_rows())):
        table.columns[:2] = ["ID", "A1"]
        return _read_plain(table, name, columns)
    if not columns and is_scoring_file(table):
        return read_scoring_file(table, name)
    is_gwas = any(table.find(*USUAL_NAMES[role]) for role in ("p", "neglog10p", "se", "or", "z"))
    # METAL's "Weight" is a sample size.
    has_weights = table.find(*_WEIGHT_NAMES[:2]) and not table.find("Zscore")
    if not table.has_header or (is_gwas and not columns and not has_weights):
        rows = sumstats_rows(table, {})
        return _with_blanks(Model([name], rows, np.array(rows.beta)[:, None], np.array(rows.freq)), path)
    return _read_plain(table, name, columns)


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


def _weight_columns(table: Table, taken: set[str]) -> list[str]:
    if by_ancestry := [name for name in table.columns if name.lower().startswith(_BY_ANCESTRY)]:
        return by_ancestry
    if single := table.find(*_WEIGHT_NAMES):
        return [single]
    known = {plain_name(name) for names in USUAL_NAMES.values() for name in names if len(name) > 1} | {
        "cm",
        "maf",
        "",
    }
    return [name for name in table.number_columns() if name not in taken and plain_name(name) not in known]


def _read_plain(table: Table, name: str, chosen: Sequence[str]) -> Model:
    roles = assign_roles(table, {}, need_effects=False, only=[*_IDENTIFYING, "freq"])[1]
    found = {role: roles[role] for role in _IDENTIFYING if role in roles}
    if "effect" not in found or not ("id" in found or {"chrom", "pos"} <= found.keys()):
        raise InputError(f"{table.path} needs an effect_allele column, and rsID or chr_name and chr_position.")
    frequency = table.find("allelefrequency_effect") or roles.get("freq")
    names = [table.require(column) for column in chosen] or _weight_columns(table, {*found.values(), frequency or ""})
    if not names:
        raise InputError(f"{table.path} has no column of weights. Name it with --weights-cols.")
    numbers = [column for column in (found.get("pos"), frequency) if column]
    ancestries = [
        column[len(_BY_ANCESTRY) :] for column in names if not chosen and column.lower().startswith(_BY_ANCESTRY)
    ]
    by_ancestry = [table.find(f"allelefrequency_effect_{ancestry}") for ancestry in ancestries]
    text = list(dict.fromkeys(column for role, column in found.items() if role != "pos"))
    precision = np.float32 if len(names) > 4 and not ancestries else np.float64
    rows, weights = table.read_with_matrix(text, [*numbers, *filter(None, by_ancestry)], names, precision)

    journal.count(
        f"Read {table.path} (effect allele {found['effect']}; weights {', '.join(names[:5])})", "rows", len(rows)
    )

    def optional(column: str | None) -> Array:
        return frequencies_of(np.array(rows[column]), table.path) if column else np.full(len(rows), np.nan)

    variants = identify_variants({role: rows[column] for role, column in found.items()})
    if ancestries:
        return _by_ancestry(
            table,
            name,
            variants,
            weights,
            ancestries,
            np.column_stack([*map(optional, by_ancestry)]),
            optional(frequency),
        )
    labels = [name] if len(names) == 1 else [f"{name}_{column}" for column in names]
    return _with_blanks(Model(labels, variants, weights, optional(frequency)), table.path)


def _by_ancestry(
    table: Table,
    name: str,
    variants: pd.DataFrame,
    weights: Array,
    names: list[str],
    frequencies: Array,
    overall: Array,
) -> Model:
    """A blank takes the mean of the variant's other weights, as in a fitted model."""
    given = np.isfinite(weights)
    means = np.where(given, weights, 0).sum(axis=1) / np.maximum(given.sum(axis=1), 1)
    weights = np.where(given, weights, means[:, None])
    try:
        stated = dict(header_facts(table)).get("ancestry_fractions")
        fractions = np.array(stated.split(","), float).reshape(len(names)) if stated else np.ones(len(names))
    except ValueError:
        raise InputError(
            f"{table.path}: #ancestry_fractions must give a number for each of {', '.join(names)}."
        ) from None
    terms = AncestryTerms(names, fractions / fractions.sum(), frequencies, weights)
    return Model([name], variants, weights @ terms.fractions[:, None], overall, terms)
