"""Add up the parts of gps-score, and apply the overlap rule to the whole."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from admixprs.commands.score_columns import control_groups, with_standardised, write_scores
from admixprs.errors import InputError
from admixprs.formats.chromosomes import AUTOSOMES
from admixprs.formats.parts import Part
from admixprs.formats.person_tables import open_person_table
from admixprs.formats.table_writer import write_table
from admixprs.formats.tables import read_own_table
from admixprs.methods.score_tallies import Sums, Tally
from admixprs.options.gps_score import GpsScoreOptions
from admixprs.runtime.journal import journal
from admixprs.runtime.run import Run

_APOL1_CHROMOSOME, _APOL1_COLUMNS = 22, ["APOL1_GENOTYPE", "APOL1_RISK"]


def merge_scores(run: Run, parts: list[Part], chromosomes: set[int]) -> None:
    """Variants that fell in no part count as absent wherever they would in a single run with these --chr."""
    # That part knows the genome build, and so which variants APOL1's region leaves out.
    lead = next((part for part in parts if _APOL1_CHROMOSOME in part.chromosomes), parts[0])
    options = _options_of(lead)
    people, sums = _added(parts)
    overlaps: dict[str, Any] = {}
    for place, stored in enumerate(lead.facts["tallies"]):
        tallies = [Tally.restored(part.facts["tallies"][place]) for part in parts]
        kind = int(bool(chromosomes))
        rest = sum((-tally.taken[kind] for tally in tallies), Tally.restored(stored).listed[kind])
        if chromosomes and not chromosomes >= AUTOSOMES:
            rest = Sums(0, 0 * rest.weight, 0 * rest.expected)
        overlaps |= _require_overlap(parts, tallies, rest, options.min_overlap)
        for column, constant in zip(tallies[0].columns, rest.expected, strict=True):
            if column in sums:
                sums[column] += constant
    apol1 = _apol1(parts, people) if options.wants_apol1 else pd.DataFrame()
    groups = control_groups(options, people) if options.controls else None
    write_scores(run.output(".sscore"), people, with_standardised(dict(sums.items()), groups, apol1), apol1)
    if overlaps:
        unmatched = pd.concat([read_own_table(part.path(".unmatched.tsv")) for part in parts])
        order = np.argsort(pd.Index(list(overlaps)).get_indexer(unmatched["#SCORE"]), kind="stable")
        write_table(run.output(".unmatched.tsv"), unmatched.iloc[order])
    run.describe(
        ".sscore", people=len(people), scores=overlaps, training_people_files=lead.facts["training_people_files"]
    )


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
        elif len(odd := own.index.symmetric_difference(sums.index)):
            raise InputError(
                f"{part.prefix} and {parts[0].prefix} scored different people: {odd[0][0]} is in only one. "
                "Give every part the same people with --keep."
            )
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
    batches = {len(tally.held) for tally in tallies}
    held = sum(tally.held if len(batches) == 1 else tally.held.min(axis=0, keepdims=True) for tally in tallies)
    weight = sum(tally.weight for tally in tallies) + rest.weight
    shares, names = np.where(weight > 0, np.min(held, axis=0) / np.maximum(weight, 1e-300), 1), tallies[0].names
    counts = {
        "variants": sum(tally.variants for tally in tallies) + rest.variants,
        "matched": sum(tally.matched for tally in tallies),
    }
    worst = int(shares.argmin())
    step = f"{names[worst]}: {1 - shares[worst]:.2%} of the weight is lost; scored"
    journal.count(step, "variants", counts["matched"], {"in no part's genotypes": rest.variants})
    if shares[worst] < min_overlap or not counts["matched"]:
        losses = [(tally.weight - tally.held.min(axis=0))[worst] for tally in tallies]
        place = int(np.argmax(losses))
        cause = f"The largest loss is in {parts[place].prefix}. {tallies[place].cause}"
        if rest.weight[worst] > losses[place]:
            cause = f"{rest.variants:,} are in no part: the genotypes lack their chromosomes or their IDs."
        raise InputError(
            f"Only {shares[worst]:.0%} of the weight of {names[worst]} ({counts['matched']:,} of "
            f"{counts['variants']:,} variants) matches the genotypes, and --min-overlap is {min_overlap:g}. {cause}"
        )
    return {name: counts | {"weight_matched": share} for name, share in zip(names, shares, strict=True)}
