import numpy as np
import pandas as pd
import pytest

from admixprs.errors import InputError
from admixprs.formats.weights import read_weights
from tests.helpers import genotypes_in_form, lines_of, peer, read, run, scores, sidecar, write, write_vcf


@pytest.mark.parametrize("form", ["pgen", "bed", "vcf", "dosages", "x"])
@pytest.mark.parametrize("count", [1, 7])
def test_sums_are_plinks(cohort, form, count):
    ours, theirs = genotypes_in_form(cohort, form, "--people 99")
    sites = read("g.pvar" if form == "dosages" else f"{cohort}.pvar")
    rng = np.random.default_rng(0)
    is_ref = rng.random(len(sites)) < 0.5
    weights = pd.DataFrame(
        {"ID": sites.ID, "A1": sites.ALT.mask(is_ref, sites.REF), "A2": sites.REF.mask(is_ref, sites.ALT)}
    )
    weights[[f"s{number}" for number in range(count)]] = rng.normal(0, 0.01, (len(sites), count))
    weights.to_csv("w.txt", sep="\t", index=False)
    run("gps-score", ours, "--weights w.txt --out ours")
    columns = f"4-{3 + count}" if count > 1 else 4
    peer("plink2", theirs, f"--score w.txt 1 2 header-read cols=scoresums --score-col-nums {columns} --out plink")
    np.testing.assert_allclose(
        read("ours.sscore").filter(regex="_SUM$"), read("plink.sscore").iloc[:, -count:], atol=1e-5
    )


def test_every_catalog_file_is_read(data):
    paths = sorted((data / "pgs-catalog").iterdir())
    assert len(paths) == 8
    for path in paths:
        model = read_weights(str(path))
        assert len(model.variants) == sum(line[0] != "#" for line in lines_of(path)) - 1
        assert np.abs(model.weights).sum() > 0


@pytest.mark.parametrize(
    ("name", "site", "expected"),
    [
        ("PGS000001", "11 5 rs78540526 C T", [0, 0.16220388, 0.32440776]),
        ("PGS000001_hmPOS_GRCh38", "11 69516650 . T C", [0.32440776, 0.16220388, 0]),
        ("PGS000899", "1 2252205 . C T", [0, 0.049, 0.098]),
        ("PGS000662_hmPOS_GRCh38", "1 5743196 . C T", [0, 0.102298257, 0.204596514]),
        ("PGS000662_hmPOS_GRCh38", "1 5683136 . C T", [0, 0.102298257, 0.204596514]),
        ("PGS000802_hmPOS_GRCh37", "3 169492101 . C T", [0, 0.123, 0.123]),
        ("PGS000802_hmPOS_GRCh37", "20 60956917 . A C", [0.491, 0, 0]),
        ("PGS004255_hmPOS_GRCh38", "6 32609603 . A G", [-0.0983381, 0.0893416, 0.4437184]),
        ("complex_variants_PGS000021", "1 9 rs2476601 G A", [0, 0.67, 1.34]),
    ],
)
def test_one_row_of_each_kind_by_hand(data, name, site, expected):
    chrom, pos = site.split()[:2]
    write_vcf("g.vcf", "abc", [f"{site} 0/0 0/1 1/1"])
    run(
        f"gps-score --vcf g.vcf --weights {data}/pgs-catalog/{name}.txt.gz --out s --extract bed1",
        write("b", f"{chrom} {pos} {pos}"),
    )
    np.testing.assert_allclose(scores("s.sscore"), expected, atol=1e-7)


def test_rows_that_cannot_be_scored_count_against_the_weight(data):
    write_vcf("g.vcf", "abc", ["1 9 rs2476601 G A 0/0 0/1 1/1"])
    command = f"gps-score --vcf g.vcf --weights {data}/pgs-catalog/complex_variants_PGS000021.txt.gz --out s"
    with pytest.raises(InputError, match="--min-overlap"):
        run(command)
    run(command, "--min-overlap 0")
    assert read("s.unmatched.tsv").REASON.str.contains("haplotypes").sum() == 8
    assert sidecar("s.sscore")["scores"]["complex_variants_PGS000021"]["weight_matched"] == pytest.approx(
        0.67 / 22.1, rel=0.05
    )


def test_a_few_people_need_frequencies_for_their_missing_calls():
    write_vcf("g.vcf", "ab", ["1 1 rs1 A G 0/1 ./.", "1 2 rs2 C T,G 0/2 1/2"])
    command = (
        f"gps-score --vcf g.vcf --out s --weights {write('w', 'rs1 A 1', 'rs2 C 10', 'rs2 G 100')} --ambiguous keep"
    )
    with pytest.raises(InputError, match="--read-freq"):
        run(command)
    run(
        command,
        "--read-freq",
        write("f", "#CHROM\tID\tREF\tALT\tALT_FREQS", "1\trs1\tA\tG\t0.2", "1\trs2\tC\tT,G\t.1,.2"),
    )
    assert list(scores("s.sscore")) == [111, 101.6]


def test_prs_cs_by_chromosome_and_repeated_rows():
    write_vcf("g.vcf", "ab", ["1 1 rs1 A G 0/1 1/1", "2 2 rs2 C T 0/0 0/1"])
    write("cs_chr1.txt", "1\trs1\t77\tG\tA\t0.5", "1\trs1\t77\tG\tA\t0.5")
    write("cs_chr2.txt", "2\trs2\t99\tC\tT\t2")
    run("gps-score --vcf g.vcf --weights cs_chr{chr}.txt --out s")
    assert list(read("s.sscore").cs_SUM) == [4.5, 3]
    with pytest.raises(InputError, match="two different weights"):
        run("gps-score --vcf g.vcf --out s --weights", write("w", "rs1 G 1", "rs1 G 2"))


def test_ancestry_specific_weights_load_from_a_plain_table(cohort, gaudi_model):
    table = read(gaudi_model)
    table.drop(columns=["chr_name", "chr_position", "ref_allele"]).to_csv("plain.csv", index=False)
    run("gps-score", cohort.inputs, f"--weights {gaudi_model} plain.csv --out s")
    np.testing.assert_allclose(read("s.sscore").plain_SUM, read("s.sscore")["c.gaudi_SUM"], atol=1e-7)


@pytest.mark.parametrize(
    ("lines", "more"),
    [
        (
            ["CHR POS MarkerID Allele1 Allele2 AF_Allele2 BETA SE p.value", "1 1 rs1 A G .3 2 1 .1"],
            "--weights-cols BETA",
        ),
        (["SNP A1 A2 BETA P weight", "rs1 G A 7 .1 2"], ""),
        (["SNP,A1,BETA", "rs1,G,2", ",,"], ""),
        (["CHROM POS REF ALT risk_allele weight", "1 1 G A G 2"], ""),
        (["MarkerName Allele1 Allele2 Effect Direction shrunk", "rs1 g a 7 + 2"], "--weights-cols shrunk"),
        (
            [
                "#citation=Chen Z et al. N Engl J Med",
                "# beta per effect allele",
                "rsID effect_allele effect_weight",
                "rs1 G 2",
            ],
            "",
        ),
    ],
)
def test_the_right_columns_are_taken(lines, more):
    run(
        "gps-score --vcf",
        write_vcf("g.vcf", "ab", ["1 1 rs1 A G 0/1 1/1"]),
        "--out s --weights",
        write("w", *lines),
        more,
    )
    assert list(scores("s.sscore")) == [2, 4]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["1:1:AT:A A 0.5"], "Only 0%"),
        (["SNP A1 A2 BETA EAF", "rs1 AT A 2 35.2"], "not percentages"),
        (["MarkerName Allele1 Allele2 Weight Zscore P-value", "rs1 at a 5000 2 .05"], "no usable weights"),
    ],
)
def test_weights_that_would_mislead_are_refused(lines, message):
    with pytest.raises(InputError, match=message):
        run(
            "gps-score --vcf",
            write_vcf("g.vcf", "ab", ["1 1 rs1 A AT 0/1 1/1"]),
            "--out s --weights",
            write("w", *lines),
        )


def test_batches_share_a_multiallelic_site_and_each_must_hold_the_score():
    write_vcf("a.vcf", "a", ["1 1 rs1 T A,C 1/2", "1 2 rs2 C T 0/1"])
    write_vcf("b.vcf", "b", ["1 1 rs1 T A 1/1"])
    command = f"gps-score --vcf a.vcf b.vcf --ambiguous keep --out s --weights {write('w', 'rs1 A 1', 'rs2 T 9')}"
    run(command, "--extract", write("one", "rs1"))
    assert list(scores("s.sscore")) == [1, 2]
    with pytest.raises(InputError, match="the batch of b"):
        run(command)
