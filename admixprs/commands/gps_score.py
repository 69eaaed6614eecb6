"""admixprs gps-score"""

import dataclasses

import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.assembly import open_genotypes
from admixprs.cohort.genotypes import Genotypes
from admixprs.commands.launch import launch
from admixprs.commands.parts import record_part
from admixprs.commands.score_columns import control_groups, with_standardised, write_scores
from admixprs.commands.scoring_inputs import (
    ancestry_for,
    apol1_for,
    place_models,
    read_models,
    require_frequencies,
)
from admixprs.commands.trainers import copy_trainers
from admixprs.errors import UsageError
from admixprs.formats.model import Model
from admixprs.formats.regions import APOL1_CHROMOSOME
from admixprs.formats.sidecars import training_people_files
from admixprs.formats.table_writer import write_table
from admixprs.methods.placement import Placement, require_overlap
from admixprs.methods.score_tallies import score_columns, tally
from admixprs.methods.scoring import score
from admixprs.options.gps_score import GpsScoreOptions
from admixprs.runtime.journal import journal, log


def gps_score(options: GpsScoreOptions) -> pd.DataFrame:
    with launch("gps-score", options, in_parts=True) as run:
        if not options.weights and not options.wants_apol1:
            raise UsageError("Give the scores to apply with --weights.")
        genotypes, placements = _placed(read_models(options), options)
        overlaps = {
            name: facts
            for one in placements
            for name, facts in require_overlap(one, genotypes, options.min_overlap).items()
        }
        genotypes, ancestry = ancestry_for(placements, genotypes, options)
        require_frequencies(placements, genotypes)
        # A part without chromosome 22 leaves APOL1, and the score that includes it, to merge.
        waits = (
            options.wants_apol1 and journal.is_part and not (options.apol1_paths or APOL1_CHROMOSOME in genotypes.chrom)
        )
        apol1 = apol1_for(options, genotypes, options.n264k) if options.wants_apol1 and not waits else pd.DataFrame()
        groups = control_groups(options, genotypes.people) if options.controls and not waits else None
        path, sums = run.output(".sscore"), dict[str, Array]()
        for placement, scores in zip(placements, score(placements, genotypes, ancestry), strict=True):
            parts = list(scores.parts) if options.by_ancestry and scores.parts is not None else []
            sums |= dict(zip(score_columns(placement.model), [*scores.totals.T, *parts], strict=False))
        table = write_scores(path, genotypes.people, with_standardised(sums, groups, apol1), apol1)
        if placements:
            write_table(run.output(".unmatched.tsv"), pd.concat([one.unmatched_table() for one in placements]))
        run.describe(".sscore", people=len(table), scores=overlaps)
        copy_trainers(run, ".sscore", genotypes.people, training_people_files(*options.weights))
        if options.chr or options.shard:
            run.describe(".sscore", tallies=[dataclasses.asdict(tally(one, genotypes)) for one in placements])
            record_part(run, options, genotypes)
        return table


def _placed(models: list[Model], options: GpsScoreOptions) -> tuple[Genotypes, list[Placement]]:
    genotypes = open_genotypes(options, filter_variants=False)
    placements = place_models(models, genotypes, options, without_apol1=options.wants_apol1)
    is_split = any("{chr}" in pattern for pattern, _ in options.genotype_paths)
    if options.chr and is_split and not options.ambiguous and any(one.match.needs_more_votes for one in placements):
        log.info("Too few SNPs here show the strand, so every chromosome's variants are listed (or give --ambiguous).")
        genotypes = open_genotypes(dataclasses.replace(options, chr=[]), filter_variants=False)
        placements = place_models(models, genotypes, options, without_apol1=options.wants_apol1)
    return genotypes, placements
