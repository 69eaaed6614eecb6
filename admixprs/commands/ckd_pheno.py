"""admixprs ckd-pheno"""

import pandas as pd

from admixprs.cohort.people import id_columns
from admixprs.errors import UsageError
from admixprs.formats.sumstats.roles import parse_columns_by_hand
from admixprs.formats.tables.lab_records import ROLES, read_lab_records
from admixprs.formats.tables.writer import write_table
from admixprs.methods.kidney.egfr import ckd_status, egfr
from admixprs.options.ckd_pheno import CkdPhenoOptions
from admixprs.outputs.run import running


def ckd_pheno(options: CkdPhenoOptions) -> pd.DataFrame:
    """Define cases and controls from creatinine results, write them with age and sex, and return the phenotypes."""
    with running("ckd-pheno", options) as run:
        if not options.labs:
            raise UsageError("Give the table of creatinine results with --labs.")
        by_hand = parse_columns_by_hand(options.cols, "--cols", ROLES)
        equation = int(options.equation)
        people, records = read_lab_records(options.labs, by_hand, options.unit, options.date_order, equation == 2009)

        records["egfr"] = egfr(records.creatinine, records.age, records.female, records.black, equation)
        table = ckd_status(records)

        phenotypes = pd.DataFrame(id_columns(people) | {"CKD": table.status + 1, "EGFR": table.egfr})
        write_table(run.output(".pheno"), phenotypes)
        write_table(run.output(".covar"), id_columns(people) | {"AGE": table.age, "SEX": table.female + 1})
        run.describe(".pheno", cases=(table.status == 1).sum(), controls=(table.status == 0).sum(), people=len(people))
        return phenotypes
