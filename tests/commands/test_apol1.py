import numpy as np
import pandas as pd
import pytest

from tests.helpers import edit_vcf, lines_of, read, run, write, write_vcf

G2 = "36265995"


def status(vcf, more=""):
    run(f"gps-score --vcf {vcf} --apol1 --out s", more)
    return read("s.sscore").set_index("IID")


@pytest.fixture
def vcf(data):
    return data / "apol1/apol1.kg3202.b38.vcf.gz"


@pytest.fixture
def truth(data):
    return pd.read_csv(data / "apol1/APOL1_risk_genotypes_and_haplotype.csv.gz", index_col=0).high_risk


SPELLINGS = [(0, "AATAATT", "A"), (1, "ATAATTA", "A"), (2, "TAATTAT", "T"), (3, "AATTATA", "A"), (4, "ATTATAA", "A")]
SPELLINGS += [(5, "TTATAA", "-"), (0, "I", "D")]


@pytest.mark.parametrize("shift", [0, 36662041 - 36265995])
@pytest.mark.parametrize(("offset", "ref", "alt"), SPELLINGS)
def test_every_spelling_in_both_builds(vcf, truth, shift, offset, ref, alt):
    def edit(fields):
        if fields[0][0] == "#":
            return fields
        site = [int(G2) + offset, ".", ref, alt] if fields[1] == G2 else [int(fields[1]), ".", *fields[3:5]]
        return [
            fields[0],
            str(site[0] + shift),
            *site[1:],
            *fields[5:9],
            *(call.replace("|", "/") for call in fields[9:]),
        ]

    found = status(edit_vcf(vcf, "g.vcf", edit))
    assert found.APOL1_RISK.sum() == 161
    assert list(found.APOL1_RISK) == list(truth[found.index])
    assert found.APOL1_GENOTYPE.value_counts()[["G1/G1", "G1/G2", "G2/G2"]].tolist() == [84, 62, 15]


def test_two_records_of_g2_count_once(vcf):
    lines = lines_of(vcf)
    again = next(line for line in lines if f"\t{G2}\t" in line).replace(G2, "36265999").replace("AATAATT", "ATTATAA")
    assert status(write("g.vcf", *lines, again)).APOL1_RISK.sum() == 161


def test_without_g2_nobody_open_is_called_low_risk(vcf):
    found = status(edit_vcf(vcf, "g.vcf", lambda fields: None if fields[1] == G2 else fields))
    assert found.APOL1_RISK.value_counts().to_dict() == {1: 84}


def test_dosages_and_n264k():
    calls = {  # N264K, G1 site 1, G1 site 2, G2: the status without and with --n264k
        "near": ("0|0", "1|0:0.95", "1|0", "0|1:1.08", 1, 1),
        "unsure": ("0|0", "1|0", "1|0", "0|1:0.7", None, None),
        "settled": ("0|0", "1|1", "./.", "./.", 1, 1),
        "one_site_open": ("0|0", "0|0", "./.", "0|1", None, None),
        "cancelled": ("0|1", "1|0", "1|0", "0|1", 1, 0),
        "other_side": ("1|0", "1|0", "1|0", "0|1", 1, 1),
        "unphased": ("0/1", "0/1", "0/1", "0/1", 1, None),
        "either_g2": ("0/1", "0/0", "0/0", "1/1", 1, 0),
        "other_alt": ("0|0", "0|0", "2|2", "0|0", 0, 0),
    }
    sites = ["22 36265628 . C A", "22 36265860 . A G", "22 36265988 . T G,C", f"22 {G2} . AATAATT A"]
    write_vcf(
        "g.vcf",
        calls,
        [" ".join([site, *(row[place] for row in calls.values())]) for place, site in enumerate(sites)],
        "GT:DS",
    )
    for place, more in ((4, ""), (5, "--n264k")):
        np.testing.assert_array_equal(
            status("g.vcf", more).APOL1_RISK, np.array([row[place] for row in calls.values()], float)
        )


def test_combined_score_from_a_separate_file(vcf, truth):
    people, rng = list(truth.index[::-1][:1500]), np.random.default_rng(0)
    outside, inside = rng.integers(3, size=(2, len(people)))
    records = [
        f"22 {pos} rs{pos} A G " + " ".join(np.array(["0/0", "0/1", "1/1"])[calls])
        for pos, calls in ((1, outside), (36300000, inside))
    ]
    groups = np.arange(len(people)) % 2
    write("groups", "IID POP", *(f"{person} g{group}" for person, group in zip(people, groups, strict=True)))
    more = f"--apol1-vcf {vcf} --weights {write('w', 'rs1 G 0.5', 'rs36300000 G 9')}"
    more += f" --controls {write('c', *people[:400])} --group-file groups"
    found = status(write_vcf("g.vcf", people, records), more)
    np.testing.assert_array_equal(found.w_SUM, outside / 2)
    for group in (0, 1):
        controls = outside[:400][group::2]
        expected = (outside - controls.mean()) / controls.std(ddof=1) + truth[people]
        np.testing.assert_allclose(found.w_GPS[group::2], expected[group::2], atol=1e-6)
    assert found.APOL1_RISK.sum() > 0
