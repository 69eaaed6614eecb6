"""admixprs gps-score"""

import dataclasses
from pathlib import Path

import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.assembly import require_whole_autosomes
from admixprs.cohort.genotypes import Genotypes
from admixprs.core.apol1 import APOL1_CHROMOSOME
from admixprs.core.model import Model
from admixprs.errors import UsageError
from admixprs.formats.tables.writer import write_table
from admixprs.inputs.genotypes import open_people
from admixprs.inputs.global_ancestry import SOURCES_KEY, ancestry_sources
from admixprs.inputs.scoring import (
    ancestry_for,
    apol1_for,
    match_models,
    read_models,
    require_frequencies,
)
from admixprs.methods.scoring.matched_weights import MatchedWeights, require_overlap
from admixprs.methods.scoring.scores import score
from admixprs.options.gps_score import GpsScoreOptions
from admixprs.outputs.run import running
from admixprs.outputs.scores import control_groups, with_standardised, write_scores
from admixprs.outputs.training_samples import copy_training_samples
from admixprs.runtime.journal import log
from admixprs.shards.record import leave_part
from admixprs.shards.score_tallies import score_columns, tally


def gps_score(options: GpsScoreOptions) -> pd.DataFrame:
    with running("gps-score", options) as run:
        if not options.weights and not options.wants_apol1:
            raise UsageError("Give the scores to apply with --weights.")
        models, training_samples = read_models(options)
        genotypes, matched_models = _placed(models, options)
        overlaps = {
            name: facts
            for one in matched_models
            for name, facts in require_overlap(one, genotypes, options.min_overlap).items()
        }
        genotypes, ancestry = ancestry_for(matched_models, genotypes, options)
        require_frequencies(matched_models, genotypes)
        # A part without chromosome 22 leaves APOL1, and the score that includes it, to merge.
        waits = (
            options.wants_apol1
            and genotypes.is_part
            and not (options.apol1_paths or APOL1_CHROMOSOME in genotypes.chrom)
        )
        apol1 = apol1_for(options, genotypes, options.n264k) if options.wants_apol1 and not waits else pd.DataFrame()
        groups = control_groups(options, genotypes.people) if options.controls and not waits else None
        path, sums = run.output(".sscore"), dict[str, Array]()
        for matched, scores in zip(matched_models, score(matched_models, genotypes, ancestry), strict=True):
            parts = list(scores.parts) if options.by_ancestry and scores.parts is not None else []
            sums |= dict(zip(score_columns(matched.model), [*scores.totals.T, *parts], strict=False))
        table = write_scores(path, genotypes.people, with_standardised(sums, groups, apol1), apol1, genotypes.is_part)
        if matched_models:
            write_table(run.output(".unmatched.tsv"), pd.concat([one.unmatched_table() for one in matched_models]))
        run.describe(".sscore", people=len(table), scores=overlaps)
        run.describe(".sscore", **{SOURCES_KEY: ancestry_sources([(options, Path.cwd())])})
        copy_training_samples(run, ".sscore", genotypes.people, training_samples)
        if options.chr or options.shard:
            tallies = [dataclasses.asdict(tally(one, genotypes)) for one in matched_models]
            votes = {one.model.names[0]: one.match.strand_votes for one in matched_models}
            leave_part(run, options, genotypes, {".sscore": {"tallies": tallies}}, votes)
        return table


def _placed(models: list[Model], options: GpsScoreOptions) -> tuple[Genotypes, list[MatchedWeights]]:
    genotypes = open_people(options, in_parts=True)
    require_whole_autosomes(genotypes)
    matched_models = match_models(models, genotypes, options, without_apol1=options.wants_apol1)
    is_split = any("{chr}" in pattern for pattern, _ in options.genotype_paths)
    if options.chr and is_split and not options.ambiguous and any(one.match.needs_more_votes for one in matched_models):
        log.info("Too few SNPs here show the strand, so every chromosome's variants are listed (or give --ambiguous).")
        genotypes = dataclasses.replace(open_people(dataclasses.replace(options, chr=[])), is_part=genotypes.is_part)
        matched_models = match_models(models, genotypes, options, without_apol1=options.wants_apol1)
    return genotypes, matched_models
