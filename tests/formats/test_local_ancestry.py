from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from admixprs.core.tracts import UNKNOWN
from admixprs.errors import InputError
from admixprs.formats.ancestry.local_ancestry import read_ancestry_calls
from tests.helpers import write

CODES, HEADER = "#Subpopulation order/codes: AFR=0\tEUR=1", "#chm\tspos\tepos\tsgpos\tegpos\tn snps\ta.b.0\ta.b.1"
ROWS = [
    "1\t3000000\t4000000\t0\t0\t9\t0\t1",
    "1\t4000000\t5000000\t0\t0\t9\t1\t1",
    "1\t6000000\t7000000\t0\t0\t9\t0\t0",
]


def test_a_variant_takes_the_nearest_call_within_two_megabases():
    calls = read_ancestry_calls(write("m", CODES, HEADER, *ROWS, "1\t20000000\t21000000\t0\t0\t9\t1\t0"))
    unknown = [UNKNOWN] * 2
    expected = {999_999: unknown, 1_000_000: [0, 1], 3_999_999: [0, 1], 4_000_000: [1, 1], 5_400_000: [1, 1]}
    expected |= {5_600_000: [0, 0], 9_000_000: [0, 0], 9_000_001: unknown, 18_000_000: [1, 0], 23_000_001: unknown}
    assert calls.chromosomes[1].at(np.array(list(expected))).tolist() == list(expected.values())
    assert list(calls.chromosomes[1].known_at(np.array(list(expected)))) == [v != unknown for v in expected.values()]
    assert list(calls.people.iid) == ["a.b"]


def test_concatenated_files_keep_their_own_codes():
    second = ["#Subpopulation order/codes: EUR=0\tAFR=1", HEADER, "chr2\t1\t9\t0\t0\t9\t0\t1"]
    calls = read_ancestry_calls(write("m", CODES, HEADER, ROWS[0], *second))
    assert [calls.names[code] for code in calls.chromosomes[2].at(np.array([5]))[0]] == ["EUR", "AFR"]


def test_breakpoints_end_inclusively(data):
    calls = read_ancestry_calls(data / "flare-3way/S3_sim.truth.bp")
    assert list(calls.people.iid) == ["Sample_1", "Sample_2"]
    assert [calls.names[code] for code in calls.chromosomes[21].at(np.array([16586846, 16586847]))[:, 0]] == [
        "YRI",
        "IBS",
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([ROWS[0][1:]], "line 3: the chromosome is blank"),
        ([ROWS[0][:-2]], "line 3"),
        ([ROWS[0][:-1] + "7"], "line 3"),
        (ROWS[::-1], "ascend"),
        ([], "no ancestry calls"),
    ],
)
def test_bad_rows_are_named(rows, message):
    with pytest.raises(InputError, match=message):
        read_ancestry_calls(write("m", CODES, HEADER, *rows))


WHOLE = "\n".join([CODES, HEADER, *ROWS, ""]).encode()


@given(st.integers(0, len(WHOLE)), st.integers(0, 12), st.binary(max_size=3))
def test_a_damaged_msp_gives_valid_codes_or_a_message(start, length, junk):
    Path("m.msp").write_bytes(WHOLE[:start] + junk + WHOLE[start + length :])
    try:
        calls = read_ancestry_calls("m.msp")
    except InputError as error:
        assert "m.msp" in str(error)
    else:
        assert all(set(tracts.codes) <= {0, 1, UNKNOWN} for tracts in calls.chromosomes.values())
