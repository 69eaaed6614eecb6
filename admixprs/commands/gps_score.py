"""admixprs gps-score"""

from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.core.apol1 import APOL1_CHROMOSOME
from admixprs.errors import UsageError
from admixprs.formats.tables.writer import write_table
from admixprs.inputs.global_ancestry import SOURCES_KEY, ancestry_sources
from admixprs.inputs.scoring import (
    ancestry_for,
    apol1_for,
    control_groups,
    open_and_match,
    read_models,
    require_frequencies,
)
from admixprs.methods.scoring.matched_weights import require_overlap
from admixprs.methods.scoring.scores import score
from admixprs.options.gps_score import GpsScoreOptions
from admixprs.outputs.run import running
from admixprs.outputs.scores import score_sums, write_scores
from admixprs.outputs.training_samples import copy_training_samples
from admixprs.shards.score_tallies import leave_score_part


def gps_score(options: GpsScoreOptions) -> pd.DataFrame:
    """Score people with each model, write OUT.sscore, and return that table."""
    with running("gps-score", options) as run:
        if not options.weights and not options.wants_apol1:
            raise UsageError("Give the scores to apply with --weights.")
        models, training_samples = read_models(options)
        genotypes, matched_models = open_and_match(options, models)
        overlaps: dict[str, dict[str, float]] = {}
        for matched in matched_models:
            overlaps |= require_overlap(matched, genotypes, options.min_overlap)
        genotypes, ancestry = ancestry_for(matched_models, genotypes, options)

        # A part without chromosome 22 leaves APOL1, and the score that includes it, to merge.
        has_apol1_sites = options.apol1_files or APOL1_CHROMOSOME in genotypes.chrom
        waits = options.wants_apol1 and genotypes.is_part and not has_apol1_sites
        apol1 = apol1_for(options, genotypes, options.n264k) if options.wants_apol1 and not waits else pd.DataFrame()
        controls = control_groups(options, genotypes.people) if options.controls and not waits else None
        path = run.output(".sscore")

        sums = []
        for matched, scores in zip(matched_models, score(matched_models, genotypes, ancestry), strict=True):
            sums.append(score_sums(matched, scores, options.by_ancestry, genotypes.is_part))
            require_frequencies(matched, genotypes, np.any(~sums[-1].lacks_calls(options.lost_limit), axis=1))

        table = write_scores(path, genotypes.people, sums, options.lost_limit, controls, apol1, genotypes.is_part)
        if matched_models:
            write_table(run.output(".unmatched.tsv"), pd.concat([one.unmatched_table() for one in matched_models]))
        if matched_models and options.list_variants:
            write_table(run.output(".used.tsv"), pd.concat([one.used_table(genotypes) for one in matched_models]))
        run.describe(".sscore", people=len(table), scores=overlaps)
        run.describe(".sscore", **{SOURCES_KEY: ancestry_sources([(options, Path.cwd())])})
        copy_training_samples(run, ".sscore", genotypes.people, training_samples)
        if options.chr or options.shard:
            leave_score_part(run, options, genotypes, matched_models)
        return table
