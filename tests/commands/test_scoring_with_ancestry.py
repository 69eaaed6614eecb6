from pathlib import Path

import numpy as np
import pytest

from admixprs.errors import InputError
from tests.helpers import edit_vcf, lines_of, plain_haplotypes, plain_msp_ancestry, read, run, scores, write


@pytest.fixture
def score(cohort, gaudi_model):
    def with_changes(vcf=f"{cohort}.vcf.gz", lanc=f"{cohort}.msp.tsv.gz", weights=gaudi_model, more=""):
        run(f"gps-score --vcf {vcf} --lanc {lanc} --weights {weights} --out s", more)
        return scores("s.sscore")

    return with_changes


def test_scores_are_those_of_a_plain_sum(cohort, gaudi_model, score):
    model = read(gaudi_model)
    absent = model.rsID[model.effect_weight_AFR.abs().idxmin()]
    found = score(
        edit_vcf(f"{cohort}.vcf.gz", "g.vcf", lambda f: None if f[2] == absent else f),
        more="--by-ancestry --max-lost 1",
    )
    people, sites, haplotypes = plain_haplotypes(f"{cohort}.vcf.gz")
    rows = np.flatnonzero(sites.id.isin(model.rsID))
    ancestry, parts = plain_msp_ancestry(f"{cohort}.msp.tsv.gz", people, sites.iloc[rows]), {"AFR": 0, "EUR": 0}
    for (_, variant), row, sides in zip(model.iterrows(), rows, ancestry, strict=True):
        copies = haplotypes[row] if variant.effect_allele == sites.alt[row] else 1 - haplotypes[row]
        for name in parts:
            filled = np.where(
                np.isnan(copies) | (variant.rsID == absent), variant[f"allelefrequency_effect_{name}"], copies
            )
            parts[name] += (filled * (sides == name) * variant[f"effect_weight_{name}"]).reshape(-1, 2).sum(axis=1)
    np.testing.assert_allclose(found, parts["AFR"] + parts["EUR"], atol=1e-6)
    np.testing.assert_allclose(read("s.sscore")["c.gaudi_EUR_PART"], parts["EUR"], atol=1e-6)
    assert list(read("s.unmatched.tsv").ID) == [absent]


def test_no_rearrangement_changes_a_score(cohort, score):
    expected, order = score(), np.random.default_rng(0).permutation(1200)

    def rearrange(fields):
        calls = [fields[9 + person] for person in order]
        if fields[0][0] != "#":
            fields[:5] = f"chr{fields[0]}", fields[1], ".", fields[4], fields[3]
            calls = [call.translate(str.maketrans("01", "10")) for call in calls]
        return fields[:9] + calls

    np.testing.assert_allclose(score(edit_vcf(f"{cohort}.vcf.gz", "g.vcf", rearrange)), expected, atol=1e-7)
    header, *rows = (line.split("\t") for line in lines_of(f"{cohort}.msp.tsv.gz")[1:])
    rows = [header] + [row[:6] + [str(1 - int(code)) for code in row[6:]] for row in rows]
    shuffled = (
        "\t".join(row[:6] + [row[6 + 2 * person + side] for person in order for side in (0, 1)]) for row in rows
    )
    assert score(lanc=write("m", "#Subpopulation order/codes: EUR=0\tAFR=1", *shuffled)).equals(expected)
    person = expected.abs().argmax()
    alone = score(edit_vcf(f"{cohort}.vcf.gz", "one.vcf", lambda fields: fields[:9] + fields[9 + person :][:1]))
    assert alone.equals(expected[person : person + 1])
    np.testing.assert_allclose(score(more="--chr 1") + score(more="--chr 2-3"), expected, atol=1e-6)


def test_in_a_gap_of_the_calls_weights_are_averaged(cohort, gaudi_model, score):
    lines, model = lines_of(f"{cohort}.msp.tsv.gz"), read(gaudi_model)
    variant = model[model.chr_position.between(4e6, 11e6) & (model.effect_weight_AFR != model.effect_weight_EUR)].iloc[
        0
    ]
    windows = [line for line in lines if line.startswith(f"{variant.chr_name}\t")]
    calls = write("m", *lines[:2], windows[0], windows[-1])
    found = score(lanc=calls, more=f"--extract {write('one', variant.rsID)} --no-phase-check")
    fractions = next(line for line in lines_of(gaudi_model) if "ancestry_fractions" in line).split("=")[1].split(",")
    weight = np.array(fractions, float) @ variant[["effect_weight_AFR", "effect_weight_EUR"]]
    assert (found / weight).round(5).isin([0, 1, 2]).mean() > 0.97
    assert found.nunique() > 1


def test_what_cannot_be_scored_is_refused(cohort, gaudi_model, score):
    with pytest.raises(InputError, match="ancestry EAS"):
        score(lanc=write("m", *(line.replace("EUR=1", "EAS=1") for line in lines_of(f"{cohort}.msp.tsv.gz"))))
    moved = edit_vcf(
        f"{cohort}.vcf.gz", "g.vcf", lambda f: f if f[0][0] == "#" else [f[0], str(int(f[1]) + 7), ".", *f[3:]]
    )
    with pytest.raises(InputError, match="different genome builds"):
        score(moved)
    for cut in (3, 400):
        Path("cut.model").write_bytes(Path(gaudi_model).read_bytes()[:-cut])
        with pytest.raises(InputError, match=r"truncated|cut short"):
            score(weights="cut.model")
    assert not Path("s.sscore").exists()
