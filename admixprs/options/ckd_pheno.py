from dataclasses import dataclass

from admixprs.options import shared
from admixprs.options.declare import option


@dataclass(kw_only=True)
class CkdPhenoOptions(shared.RunOptions):
    """Define CKD cases and controls from creatinine results.

    Writes OUT.pheno, with CKD (2 case, 1 control) and the latest eGFR, and OUT.covar, with age and sex.
    """

    labs: str | None = option(None, "FILE", "A row per result: IID, date, creatinine, age, sex, and any flags.")
    cols: list[str] = option(
        [],
        "ROLE=COLUMN...",
        "Name columns by hand. Roles: date, creatinine, unit, age, birth_date, sex, race, dialysis, transplant, "
        "ckd_code.",
    )
    equation: str = option("2021", "YEAR", "CKD-EPI 2021, or 2009, which needs race.", choices=("2021", "2009"))
    unit: str | None = option(
        None, "UNIT", "mg/dL or umol/L. Default: told from the values.", choices=("mg/dL", "umol/L")
    )
    date_order: str | None = option(
        None, "ORDER", "dmy or mdy, where the dates do not show it.", choices=("dmy", "mdy")
    )
