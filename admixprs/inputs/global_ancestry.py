"""The global ancestry of the people that evaluate measures, from whatever shows it.

gps-score leaves the names of its genotypes and ancestry calls in its sidecar. That costs scoring nothing, and lets
evaluate find ancestry unasked.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from admixprs.cohort.ancestry import ancestry_of_people
from admixprs.cohort.assembly import join_files
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.people import require_rows
from admixprs.errors import InputError
from admixprs.formats.paths import expand_paths
from admixprs.formats.stored.sidecars import sidecar_of
from admixprs.formats.tables.people import PersonTable, open_person_table
from admixprs.inputs.ancestry import read_calls
from admixprs.inputs.genotypes import open_files, open_genotypes
from admixprs.methods.ancestry.structure import ancestry_axes
from admixprs.options.evaluate import EvaluateOptions
from admixprs.options.gps_score import GpsScoreOptions
from admixprs.options.shared import GenotypeOptions
from admixprs.runtime.journal import journal

SOURCES_KEY = "ancestry_sources"
_PC = re.compile(r"PC[_ .]?\d+", re.IGNORECASE)
_PEOPLE_PER_PC = 10


@dataclass
class GlobalAncestry:
    """Each table has a row per person, with NaN where theirs is unknown."""

    by_source: dict[str, pd.DataFrame] = field(default_factory=dict)  # the keys are for the report's reader
    fractions: pd.DataFrame | None = None  # a column per ancestry


def ancestry_sources(runs: Iterable[tuple[GpsScoreOptions, Path]]) -> dict[str, list[object]]:
    """For the sidecar of scores, from the options and working folder of each run that made a part of them."""
    sources: dict[str, dict[object, None]] = {"genotypes": {}, "lanc": {}}
    names: list[object] = []
    for options, folder in runs:
        sample = options.sample and str(folder / options.sample)
        sources["genotypes"] |= {
            (name, str(folder / path), sample): None for path, name in options.genotype_files.patterns
        }
        sources["lanc"] |= {str(folder / path): None for path in options.lanc}
        names = list(options.lanc_names)
    return {key: list(paths) for key, paths in sources.items()} | {"lanc_names": names}


def numbers_of(people: pd.DataFrame, table: PersonTable, columns: list[str]) -> pd.DataFrame:
    ids, values = table.read(numbers=columns)
    return values.reindex(require_rows(people, ids, table.table.path)).set_axis(people.index)


def _from_calls(
    people: pd.DataFrame, paths: Sequence[str], names: Sequence[str], genotypes: Genotypes | None = None
) -> pd.DataFrame:
    called, ancestry = ancestry_of_people(read_calls(paths, names, genotypes), people, np.empty(0, int))
    return pd.DataFrame(ancestry.global_fractions(), np.flatnonzero(called), ancestry.names).reindex(people.index)


def _from_q_files(people: pd.DataFrame, patterns: Sequence[str]) -> pd.DataFrame:
    tables = [open_person_table(path, "ANCESTRY") for pattern in patterns for path in expand_paths(pattern)]
    return pd.concat([numbers_of(people, table, table.value_columns) for table in tables]).groupby(level=0).mean()


def _from_genotypes(people: pd.DataFrame, genotypes: Genotypes) -> dict[str, pd.DataFrame]:
    rows = require_rows(people, genotypes.people, genotypes.sources[0].file.path)
    axes = ancestry_axes(genotypes.take_people(rows[rows >= 0]))
    if axes is None:
        journal.note("Global ancestry", "the genotypes are too few or too close together to show it")
        return {}
    count = axes.shape[1]
    source = f"{count} PC{'s' * (count > 1)} of the genotypes" if count else "the genotypes, which show no differences"
    return {source: pd.DataFrame(axes, np.flatnonzero(rows >= 0)).reindex(people.index)}


def _from_score_tables(people: pd.DataFrame, paths: Sequence[str]) -> dict[str, pd.DataFrame]:
    for table in (open_person_table(path) for path in paths if Path(path).is_file()):
        if columns := list(filter(_PC.fullmatch, table.value_columns))[: len(people) // _PEOPLE_PER_PC]:
            return {"the PCs beside the scores": numbers_of(people, table, columns)}
    return {}


def _reopened(files: list[list[Any]]) -> Genotypes:
    """Each has its format's flag, its path and any .sample file."""
    each = [GenotypeOptions(**{name: path}, sample=sample) for name, path, sample in files]
    return join_files([source.variants for one in each for source in open_files(one.genotype_files, one).sources])


def _from_scoring_inputs(people: pd.DataFrame, paths: Sequence[str]) -> dict[str, pd.DataFrame]:
    """From the first of the files behind the scores that can still be read and has everyone."""
    for sources in filter(None, (sidecar_of(path).get(SOURCES_KEY) for path in paths)):
        for kind in filter(sources.get, ("lanc", "genotypes")):
            try:
                if kind == "lanc":
                    found = {"the local ancestry calls": _from_calls(people, sources[kind], sources["lanc_names"])}
                else:
                    found = _from_genotypes(people, _reopened(sources[kind]))
            except InputError as error:
                journal.note("Global ancestry", f"a file behind the scores cannot be used: {error}")
                continue
            if found and not any(table.isna().any(axis=None) for table in found.values()):
                return found
    return {}


def load_global_ancestry(
    options: EvaluateOptions, people: pd.DataFrame, covariates: Iterable[str], column: pd.DataFrame | None
) -> GlobalAncestry:
    """`column` is a fraction from one of the user's tables, which stands in for --lanc or --ancestry-q."""
    genotypes = open_genotypes(options) if options.genotype_files else None
    if options.lanc:
        source, fractions = "the local ancestry calls", _from_calls(people, options.lanc, options.lanc_names, genotypes)
    elif options.ancestry_q:
        source, fractions = "the global ancestry files", _from_q_files(people, options.ancestry_q)
    else:
        source, fractions = f"the column {options.ancestry}", column
    if options.no_ancestry_covar:
        return GlobalAncestry({}, fractions)

    found = {} if fractions is None else {source: fractions}
    if genotypes and not options.lanc:
        found |= _from_genotypes(people, genotypes)
    found |= _from_score_tables(people, options.scores)
    if any(map(_PC.fullmatch, covariates)):
        found["the PCs among the covariates"] = people[[]]
    return GlobalAncestry(found or _from_scoring_inputs(people, options.scores), fractions)
