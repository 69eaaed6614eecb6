"""GWAS results and ready-made weights, from their options."""

import numpy as np

from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.gwas_results import GwasResults, align_gwas
from admixprs.errors import InputError, UsageError
from admixprs.formats.sumstats.dialects import parse_columns_by_hand
from admixprs.formats.sumstats.reader import Sumstats, read_sumstats
from admixprs.formats.weights import read_weights, score_name
from admixprs.inputs.variants import match_rules
from admixprs.options.declare import name_and_path
from admixprs.options.shared import ExternalOptions, PopulationOptions, SumstatsOptions

OWN_GWAS = "self"  # in place of a file: the cohort's own GWAS


def screening_gwas(options: SumstatsOptions, genotypes: Genotypes, min_info: float = 0) -> GwasResults | None:
    """The p-values of --sumstats, which need no alleles."""
    if not options.sumstats:
        return None
    sumstats = read_sumstats(options.sumstats, parse_columns_by_hand(options.sumstats_cols, "--sumstats-cols"), False)
    sumstats.require("logp", "p-values")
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
        raise UsageError("Each of --sumstats and --weights needs its own name, as in --sumstats EUR=FILE AFR=FILE.")
    return found


def read_results(options: ExternalOptions, name: str, path: str, ready_made: bool) -> Sumstats:
    if ready_made:
        model = read_weights(path)
        if model.ancestry or model.genotype_terms is not None or len(model.names) > 1:
            raise InputError(f"{path} is not one additive score without ancestry terms, so it cannot be mixed.")
        unknown = dict.fromkeys(["se", "z", "logp", "n", "freq", "info"], np.nan)
        usable = ~np.any([*model.unscorable.values(), model.weights[:, 0] == 0], axis=0)
        return Sumstats(path, model.variants.assign(beta=model.weights[:, 0], **unknown)[usable].reset_index(drop=True))
    own = [word.removeprefix(f"{name}:") for word in options.sumstats_cols]
    sumstats = read_sumstats(
        path, parse_columns_by_hand([word for word in own if ":" not in word.partition("=")[0]], "--sumstats-cols")
    )
    sumstats.require("beta", "effect sizes")
    sumstats.require("logp", "p-values or standard errors (ready-made weights go to --weights)")
    return sumstats
