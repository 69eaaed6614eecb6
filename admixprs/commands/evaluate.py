"""admixprs evaluate"""

import numpy as np
import pandas as pd

from admixprs.cohort.people import chosen_people, mark_shared_iids
from admixprs.cohort.phenotypes import complete_people, covariate_basis, load_covariates, load_trait, residuals
from admixprs.errors import UsageError
from admixprs.formats.person_tables import open_person_table
from admixprs.formats.table_writer import write_table
from admixprs.options.evaluate import EvaluateOptions
from admixprs.runtime.journal import log
from admixprs.runtime.run import running


def evaluate(options: EvaluateOptions) -> pd.DataFrame:
    with running("evaluate", options) as run:
        if len(options.scores) != 1:
            raise UsageError("Give one table of scores with --scores.")
        table = open_person_table(options.scores[0])
        names = table.choose(options.score_name) or [name for name in table.value_columns if name.endswith("_SUM")]
        people, scores = table.read(numbers=names)
        people = mark_shared_iids(people).iloc[chosen_people(people, options)]
        trait, covariates = load_trait(options, people), load_covariates(options, people)
        rows = complete_people(trait, covariates)
        y, basis, found = trait.values[rows], covariate_basis(covariates.iloc[rows]), []
        for name, score in scores.loc[people.index[rows]].items():
            if trait.binary:
                metric, value = "AUC", (score.rank()[y == 1].mean() - (y.sum() + 1) / 2) / (len(y) - y.sum())
            else:
                metric, value = (
                    "PARTIAL_R2",
                    np.corrcoef(residuals(score.to_numpy(), basis), residuals(y, basis))[0, 1] ** 2,
                )
            found.append((name.removesuffix("_SUM"), "ALL", metric, value, np.nan, np.nan, np.nan, len(y)))
            log.info(f"{name}: {metric} {value:.4f}")
        metrics = pd.DataFrame(found, columns=["SCORE", "GROUP", "METRIC", "ESTIMATE", "CI_LOW", "CI_HIGH", "P", "N"])
        write_table(run.output(".metrics.tsv"), metrics)
        run.describe(".metrics.tsv")
        return metrics
