"""Add up the parts of gps-score, and apply the overlap rule to the whole."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from admixprs.cohort.people import mark_shared_iids
from admixprs.core.apol1 import APOL1_CHROMOSOME
from admixprs.core.chromosomes import AUTOSOMES, OTHER
from admixprs.errors import InputError
from admixprs.formats.stored.parts import Part
from admixprs.formats.tables.people import open_person_table
from admixprs.formats.tables.reader import read_own_table
from admixprs.formats.tables.writer import write_table
from admixprs.inputs.global_ancestry import SOURCES_KEY, ancestry_sources
from admixprs.inputs.training_samples import training_samples_behind
from admixprs.methods.scoring.matched_weights import warn_of_chromosomes
from admixprs.methods.scoring.weight_overlap import WeightOverlap
from admixprs.options.gps_score import GpsScoreOptions
from admixprs.outputs.run import Run
from admixprs.outputs.scores import control_groups, with_standardised, write_scores
from admixprs.outputs.training_samples import copy_training_samples
from admixprs.shards.score_tallies import EVERY, PLACELESS, Sums, Tally

_APOL1_COLUMNS = ["APOL1_GENOTYPE", "APOL1_RISK"]


def merge_scores(run: Run, parts: list[Part], chromosomes: set[int]) -> None:
    """Variants that fell in no part count as absent wherever they would in a single run with these --chr."""
    # That part knows the genome build, and so which variants APOL1's region leaves out.
    lead = next((part for part in parts if APOL1_CHROMOSOME in part.chromosomes), parts[0])
    options = _options_of(lead)
    people, sums = _added(parts)
    overlaps: dict[str, Any] = {}
    for place, stored in enumerate(lead.facts["part"]["tallies"]):
        tallies = [Tally.restored(part.facts["part"]["tallies"][place]) for part in parts]
        kind = PLACELESS if chromosomes else EVERY
        rest = sum((-tally.taken[kind] for tally in tallies), Tally.restored(stored).listed[kind])
        if chromosomes and not chromosomes >= AUTOSOMES:
            rest = Sums(0, 0 * rest.weight, 0 * rest.expected)
        overlaps |= _require_overlap(parts, tallies, rest, options.min_overlap)
        uncovered = set(tallies[0].chromosomes).difference([OTHER], *(part.chromosomes for part in parts))
        if uncovered and not chromosomes:
            warn_of_chromosomes(tallies[0].overlap.names[0], uncovered)
        for column, constant in zip(tallies[0].columns, rest.expected, strict=True):
            if column in sums:
                sums[column] += constant
    apol1 = _apol1(parts, people) if options.wants_apol1 else pd.DataFrame()
    groups = control_groups(options, people) if options.controls else None
    write_scores(
        run.output(".sscore"), people, with_standardised(dict(sums.items()), groups, apol1), apol1, is_part=False
    )
    if overlaps:
        unmatched = pd.concat([read_own_table(part.path(".unmatched.tsv")) for part in parts])
        order = np.argsort(pd.Index(list(overlaps)).get_indexer(unmatched["#SCORE"]), kind="stable")
        write_table(run.output(".unmatched.tsv"), unmatched.iloc[order])
    run.describe(".sscore", people=len(people), scores=overlaps)
    run.describe(".sscore", **{SOURCES_KEY: ancestry_sources((_options_of(part), part.folder) for part in parts)})
    copy_training_samples(run, ".sscore", mark_shared_iids(people), training_samples_behind(f"{lead.prefix}.sscore"))


def _options_of(part: Part) -> GpsScoreOptions:
    options = GpsScoreOptions(**part.options)
    return dataclasses.replace(
        options,
        controls=[str(part.folder / path) for path in options.controls],
        group_file=options.group_file and str(part.folder / options.group_file),
    )


def _added(parts: list[Part]) -> tuple[pd.DataFrame, pd.DataFrame]:
    people, sums = pd.DataFrame(), pd.DataFrame()
    for part in parts:
        table = open_person_table(part.path(".sscore"))
        ids, own = table.read(numbers=[name for name in table.value_columns if name.endswith(("_SUM", "_PART"))])
        own = own.set_axis(pd.MultiIndex.from_frame(ids))
        if part is parts[0]:
            people, sums = ids, own
        else:
            sums = sums + own.reindex(sums.index).to_numpy()
    return people, sums.reset_index(drop=True)


def _apol1(parts: list[Part], people: pd.DataFrame) -> pd.DataFrame:
    for part in parts:
        if (table := open_person_table(part.path(".sscore"))).table.find(_APOL1_COLUMNS[0]):
            ids, found = table.read(_APOL1_COLUMNS[:1], _APOL1_COLUMNS[1:])
            return people.merge(pd.concat([ids, found], axis=1), how="left")[_APOL1_COLUMNS]
    raise InputError("No part has APOL1's sites. Add chromosome 22, or give the parts --apol1-vcf.")


def _require_overlap(parts: list[Part], tallies: list[Tally], rest: Sums, min_overlap: float) -> dict[str, Any]:
    each = [tally.overlap for tally in tallies]
    same_batches = len({len(one.held) for one in each}) == 1
    whole = WeightOverlap(
        each[0].names,
        sum(one.variants for one in each) + rest.variants,
        sum(one.matched for one in each),
        sum((one.weight for one in each), rest.weight),
        np.sum([one.held if same_batches else one.held.min(axis=0, keepdims=True) for one in each], axis=0),
    )
    facts = whole.report({"in no part's genotypes": rest.variants})
    if whole.is_under(min_overlap):
        worst = whole.shares.min(axis=0).argmin()
        losses = [(one.weight - one.held.min(axis=0))[worst] for one in each]
        place = int(np.argmax(losses))
        cause = f"The largest loss is in {parts[place].prefix}. {tallies[place].cause}"
        if rest.weight[worst] > losses[place]:
            cause = f"{rest.variants:,} are in no part: the genotypes lack their chromosomes or their IDs."
        raise whole.refusal(min_overlap, pd.DataFrame(), cause)
    return facts
