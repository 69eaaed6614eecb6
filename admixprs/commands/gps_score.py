"""admixprs gps-score"""

import pandas as pd

from admixprs.cohort.assembly import open_genotypes
from admixprs.cohort.people import id_columns
from admixprs.commands.scoring_inputs import ancestry_for, place_models, read_models, require_frequencies
from admixprs.errors import UsageError
from admixprs.formats.table_writer import write_table
from admixprs.methods.placement import require_overlap
from admixprs.methods.scoring import score
from admixprs.options.gps_score import GpsScoreOptions
from admixprs.runtime.run import running

_DIGITS = 8


def gps_score(options: GpsScoreOptions) -> pd.DataFrame:
    with running("gps-score", options) as run:
        if not options.weights:
            raise UsageError("Give the scores to apply with --weights.")
        models = read_models(options)
        genotypes = open_genotypes(options, filter_variants=False)
        placements = place_models(models, genotypes, options)
        overlaps = {
            name: facts for one in placements for name, facts in require_overlap(one, options.min_overlap).items()
        }
        genotypes, ancestry = ancestry_for(placements, genotypes, options)
        require_frequencies(placements, genotypes)
        path = run.output(".sscore")
        columns = id_columns(genotypes.people)
        for model, scores in zip(models, score(placements, genotypes, ancestry), strict=True):
            columns |= {f"{name}_SUM": values for name, values in zip(model.names, scores.totals.T, strict=True)}
            if options.by_ancestry and model.ancestry and scores.parts is not None:
                parts = zip(model.ancestry.names, scores.parts, strict=True)
                columns |= {f"{model.names[0]}_{name}_PART": values for name, values in parts}
        write_table(path, columns, digits=_DIGITS)
        write_table(run.output(".unmatched.tsv"), pd.concat([one.unmatched_table() for one in placements]))
        run.describe(".sscore", people=len(genotypes.people), scores=overlaps)
        return pd.DataFrame(columns)
