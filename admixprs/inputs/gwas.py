"""GWAS results and ready-made weights, from their options."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.gwas_results import GwasResults, align_gwas
from admixprs.errors import InputError, UsageError
from admixprs.formats.sumstats.reader import Sumstats, read_sumstats
from admixprs.formats.sumstats.roles import parse_columns_by_hand
from admixprs.formats.weights import read_weights, score_name
from admixprs.inputs.variants import match_rules
from admixprs.options.declare import name_and_path
from admixprs.options.shared import ExternalOptions, PopulationOptions, SumstatsOptions

OWN_GWAS = "self"  # in place of a file: the cohort's own GWAS


def _require(sumstats: Sumstats, given: pd.Series, what: str, roles: str) -> None:
    if not given.any():
        raise InputError(f"{sumstats.source} has no {what} that I recognise. Name them with --sumstats-cols {roles}.")


def screening_gwas(options: SumstatsOptions, genotypes: Genotypes, min_info: float = 0) -> GwasResults | None:
    """The p-values of --sumstats, which need no alleles."""
    if not options.sumstats:
        return None
    by_hand = parse_columns_by_hand(options.sumstats_cols, "--sumstats-cols")
    sumstats = read_sumstats(options.sumstats, by_hand, need_effects=False)
    _require(sumstats, sumstats.rows.logp.notna(), "p-values", "p=COLUMN")
    return align_gwas(sumstats, genotypes, match_rules(options), min_info)


def named_files(options: ExternalOptions) -> list[tuple[str, str, bool]]:
    """Each population's name and file, and whether that holds ready-made weights."""
    found = []
    for words, ready_made in (
        (options.sumstats, False),
        (options.weights if isinstance(options, PopulationOptions) else [], True),
    ):
        found += [(name or score_name(path), path, ready_made) for name, path in map(name_and_path, words)]
    if len({name for name, *_ in found}) < len(found):
        raise UsageError("Each GWAS and set of weights needs its own name, as in --sumstats EUR=FILE AFR=FILE.")
    return found


def words_for(name: str, words: Sequence[str], names: Collection[str]) -> list[str]:
    """Those that apply to the file called `name`: a word that starts NAME: is for one of the `names` alone."""
    others = tuple(f"{other}:" for other in names if other != name)
    return [word.removeprefix(f"{name}:") for word in words if not word.startswith(others)]


def read_results(options: ExternalOptions, name: str, path: str, ready_made: bool) -> Sumstats:
    names = [name for name, *_ in named_files(options)]
    if ready_made and isinstance(options, PopulationOptions):  # only with --weights
        return _ready_made(path, words_for(name, options.weights_cols, names))
    by_hand = parse_columns_by_hand(words_for(name, options.sumstats_cols, names), "--sumstats-cols")
    sumstats = read_sumstats(path, by_hand)
    rows = sumstats.rows
    has_effect = rows.beta.notna() | (rows.z + rows.n).notna()
    _require(sumstats, has_effect, "effects, or z-scores with N", "beta=COLUMN, or=COLUMN, or z=COLUMN n=COLUMN")
    remedy = "p=COLUMN se=COLUMN. Ready-made weights go to gps-tune --weights"
    _require(sumstats, rows.logp.notna(), "p-values or standard errors", remedy)
    return sumstats


def _ready_made(path: str, columns: Sequence[str]) -> Sumstats:
    model = read_weights(path, columns)
    if model.ancestry or model.genotype_terms is not None:
        raise InputError(f"{path} is not an additive score without ancestry terms, so it cannot be mixed.")
    if len(model.names) > 1:
        raise InputError(f"{path} holds {len(model.names)} scores. Name the column of one with --weights-cols.")
    unknown = dict.fromkeys(["se", "z", "logp", "n", "info"], np.nan)
    rows = model.variants.assign(beta=model.weights[:, 0], freq=model.frequencies, **unknown)
    usable = ~np.any([*model.unscorable.values(), model.weights[:, 0] == 0], axis=0)
    return Sumstats(path, rows[usable].reset_index(drop=True), model.header)
