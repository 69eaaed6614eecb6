"""admixprs gps-score"""

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.assembly import open_genotypes
from admixprs.cohort.people import id_columns, require_rows
from admixprs.cohort.phenotypes import load_labels
from admixprs.commands.scoring_inputs import (
    ancestry_for,
    apol1_for,
    place_models,
    read_models,
    require_frequencies,
    trainers_of,
)
from admixprs.errors import InputError, UsageError
from admixprs.formats.person_tables import open_person_table, read_id_list
from admixprs.formats.table_writer import write_table
from admixprs.methods.placement import require_overlap
from admixprs.methods.scoring import score
from admixprs.options.gps_score import GpsScoreOptions
from admixprs.runtime.run import running

_DIGITS, _MIN_CONTROLS = 8, 20


def gps_score(options: GpsScoreOptions) -> pd.DataFrame:
    with running("gps-score", options) as run:
        if not options.weights and not options.wants_apol1:
            raise UsageError("Give the scores to apply with --weights.")
        models, genotypes = read_models(options), open_genotypes(options, filter_variants=False)
        placements = place_models(models, genotypes, options, without_apol1=options.wants_apol1)
        overlaps = {
            name: facts
            for one in placements
            for name, facts in require_overlap(one, genotypes, options.min_overlap).items()
        }
        genotypes, ancestry = ancestry_for(placements, genotypes, options)
        require_frequencies(placements, genotypes)
        apol1 = apol1_for(options, genotypes, options.n264k) if options.wants_apol1 else pd.DataFrame()
        groups = _control_groups(options, genotypes.people) if options.controls else None
        path, columns = run.output(".sscore"), id_columns(genotypes.people)
        for model, scores in zip(models, score(placements, genotypes, ancestry), strict=True):
            for name, values in zip(model.names, scores.totals.T, strict=True):
                columns[f"{name}_SUM"] = values
                if groups:
                    columns[f"{name}_GPS"] = _standardised(values, *groups) + apol1.get("APOL1_RISK", 0)
            if options.by_ancestry and model.ancestry and scores.parts is not None:
                parts = zip(model.ancestry.names, scores.parts, strict=True)
                columns |= {f"{model.names[0]}_{name}_PART": values for name, values in parts}
        table = pd.DataFrame(columns | dict(apol1.items()))
        write_table(path, table, digits=_DIGITS)
        if placements:
            write_table(run.output(".unmatched.tsv"), pd.concat([one.unmatched_table() for one in placements]))
        run.describe(".sscore", people=len(table), scores=overlaps, training_people_files=trainers_of(options.weights))
        return table


def _control_groups(options: GpsScoreOptions, people: pd.DataFrame) -> tuple[pd.Series, Array]:
    """Each person's group, and the mask of controls."""
    lists = [require_rows(people, read_id_list(path), path, repeats=True) >= 0 for path in options.controls]
    is_control, groups = np.any(lists, axis=0), pd.Series("everyone", people.index)
    if options.group_file:
        groups = load_labels(open_person_table(options.group_file), options.group, people, "--group")
    elif options.group:
        raise UsageError("--group needs --group-file.")
    counts = pd.Series(is_control).groupby(groups).sum()
    if counts.min() < _MIN_CONTROLS:
        raise InputError(
            f"There are {counts.min()} controls for {counts.idxmin()}, and standardising needs {_MIN_CONTROLS}."
        )
    return groups, is_control


def _standardised(values: Array, groups: pd.Series, is_control: Array) -> pd.Series:
    controls = pd.Series(values).where(is_control).groupby(groups)
    spread = controls.transform("std")
    return (values - controls.transform("mean")) / spread.where(spread > 0)
