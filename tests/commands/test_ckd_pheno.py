import numpy as np
import pytest

from admixprs.errors import InputError
from tests.helpers import read, run, write

HEADER = "IID,date,creatinine,age,sex,dialysis,transplant,ckd_code,race"


def phenotypes(*rows, header=HEADER, more=""):
    run(f"ckd-pheno --labs {write('labs', header, *rows)} --out k", more)
    return read("k.pheno").set_index("IID")


def test_cases_and_controls():
    found = phenotypes(
        *("case,2020-01-01,2,60,M,0,0,0,", "case,2020-03-31,2,60,M,0,0,0,"),
        *("acute,2020-01-01,2,60,M,0,0,0,", "acute,2020-03-30,2,60,M,0,0,0,"),
        *("recovered,2021-01-01,0.7,50,F,0,0,0,", "recovered,2020-01-01,2,49,,0,0,0,"),
        "dialysis,2020-01-01,,70,F,yes,0,0,",
        "transplant,2020-01-01,0.7,45,M,0,1,0,",
        "coded,2020-01-01,0.7,45,M,0,0,1,",
        "young,2020-01-01,0.7,39,M,1,0,0,",
        "between,2020-01-01,1.1,50,M,0,0,0,",
    )
    np.testing.assert_array_equal(found.CKD, [2, np.nan, 1, 2, 2, np.nan, np.nan, np.nan])


def test_the_equations_by_hand():
    rows = "a,2020-01-01,1.8,50,M,0,0,0,Non-Black", "b,2020-01-01,0.35,60,F,0,0,0,Black or African American"
    np.testing.assert_allclose(
        phenotypes(*rows).EGFR, [142 * 2**-1.2 * 0.9938**50, 142 * 0.5**-0.241 * 0.9938**60 * 1.012], 1e-5
    )
    expected = [141 * 2**-1.209 * 0.993**50, 141 * 0.5**-0.329 * 0.993**60 * 1.018 * 1.159]
    np.testing.assert_allclose(phenotypes(*rows, more="--equation 2009").EGFR, expected, 1e-5)


@pytest.mark.parametrize(
    "dates", [("13/01/2020", "01/05/2020"), ("01/13/2020", "5/1/2020 09:30"), ("13-Jan-2020", "May 1, 2020")]
)
def test_other_units_and_dates(dates):
    found = phenotypes(
        *(f"a;{date};176,8;1960-01-13;1" for date in dates), header="ID;Date;Creatinine (umol/L);DOB;Sex"
    )
    assert found.CKD.a == 2
    assert found.EGFR.a == pytest.approx(142 * (2 / 0.9) ** -1.2 * 0.9938**60.3, rel=1e-3)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,01/02/2020,1,50,M,0,0,0,", "order of day and month"),
        ("a,2020-02-30,1,50,M,0,0,0,", "not a date"),
        ("a,2020-01-01,88,50,M,0,0,0,", "not a plausible creatinine"),
        ("a,2020-01-01,1,50,0,0,0,0,", "Write M and F"),
        ("a,2020-01-01,1,50,F,0,0,0,", "differs between the rows of a"),
    ],
)
def test_unclear_rows_are_refused(row, message):
    with pytest.raises(InputError, match=message):
        phenotypes(*["a,2019-01-01,1,49,M,0,0,0,"] * 2, row)
