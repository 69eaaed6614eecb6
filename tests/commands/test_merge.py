from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from admixprs.errors import InputError
from tests.helpers import edit_vcf, lines_of, read, run, sidecar, write

BY_CHROMOSOME = ["--chr 2", "--chr 3", "--chr 1"]
CUTS = [
    BY_CHROMOSOME,
    ["--chr 1,3", "--chr 2 --shard 2/2", "--chr 2 --shard 1/2"],
    [f"--shard {i}/4" for i in (1, 2, 3, 4)],
]


def in_parts(command, cuts=BY_CHROMOSOME):
    for number, cut in enumerate(cuts):
        run(command, cut, f"--out p{number}")
    return "merge --out merged --parts " + " ".join(f"p{number}" for number in range(len(cuts)))


def assert_same_files(command, cuts, *suffixes):
    run(command, "--out single")
    run(in_parts(command, cuts))
    for suffix in suffixes:
        assert Path(f"merged{suffix}").read_bytes() == Path(f"single{suffix}").read_bytes()


def assert_same_scores(command, cuts=BY_CHROMOSOME):
    run(command, "--out single")
    run(in_parts(command, cuts))
    pd.testing.assert_frame_equal(read("merged.sscore"), read("single.sscore"), rtol=1e-6, atol=1e-6)
    for name, facts in sidecar("single.sscore")["scores"].items():
        assert sidecar("merged.sscore")["scores"][name] == pytest.approx(facts)


def split_vcf(cohort):
    for chrom in "123":
        edit_vcf(
            f"{cohort}.vcf.gz",
            f"c{chrom}.vcf",
            lambda fields, own=chrom: fields if fields[0] in (own, "#CHROM") else None,
        )
    return "--vcf c{chr}.vcf"


@pytest.mark.parametrize("cuts", CUTS)
def test_scans(cohort, cuts):
    assert_same_files(
        f"gwas --pfile {cohort} {cohort.trait('Y1,D1')}", cuts, ".Y1.glm.linear", ".D1.glm.logistic.hybrid"
    )
    for fact in ("genomic_inflation", "variants", "people"):
        assert sidecar("merged.Y1.glm.linear")[fact] == sidecar("single.Y1.glm.linear")[fact]


def test_scans_by_ancestry_with_a_plot_and_an_empty_part(cohort):
    ids = write("ids", *read(f"{cohort}.pvar").query("CHROM != 1").ID)
    command = f"gwas {cohort.inputs} {cohort.trait()} --extract {ids} --plot"
    assert_same_files(command, BY_CHROMOSOME, ".Y1.glm.linear", ".Y1.AFR.glm.linear")
    assert Path("merged.Y1.png").exists()


def test_parts_that_each_name_their_own_file(cohort):
    run(f"gwas {split_vcf(cohort)} {cohort.trait()} --out single")
    for chrom in "123":
        run(f"gwas --vcf c{chrom}.vcf {cohort.trait()} --out p.{chrom}")
    with pytest.raises(InputError, match="missing or unfinished: chromosomes 4, 5"):
        run("merge --parts p.{chr} --out merged")
    run("merge --chr 1-3 --out merged --parts", *Path().glob("p.*"))
    assert lines_of("merged.Y1.glm.linear") == lines_of("single.Y1.glm.linear")


@pytest.mark.parametrize("chromosomes", [[1, 2, 3], [2]])
def test_clumps(cohort, chromosomes):
    read(cohort.gwas("AFR")).query("CHROM in @chromosomes").to_csv("g", sep="\t", index=False)
    assert_same_files(f"clump --pfile {cohort} --sumstats g --clump-p1 0.01", BY_CHROMOSOME, ".clumps", ".index.ids")


@pytest.mark.parametrize("cuts", CUTS[:2])
@pytest.mark.parametrize("screen", ["", "--p-max 1e-3", "--p-max 1e-18"])
def test_designs(cohort, cuts, screen):
    command = f"lanc-design {cohort.inputs} {cohort.trait() * bool(screen)} {screen}"
    run(command, "--export gaudi --out single")
    run(in_parts(command + " --export gaudi", cuts))
    assert lines_of("merged.la_dosage.tsv.gz") == lines_of("single.la_dosage.tsv.gz")
    for name in ("single", "merged"):
        run(f"gaudi-fit --design {name}.design {cohort.trait()} --gamma 1 --p-thresholds 1e-3 --out {name}")
    assert lines_of("merged.model") == lines_of("single.model")


@pytest.mark.parametrize("cuts", CUTS)
def test_scores_of_every_kind(cohort, gaudi_model, cuts):
    gwas = " ".join(f"{name}={cohort.gwas(name)}" for name in ("EUR", "AFR"))
    run("slaprs-stack", cohort.inputs, cohort.trait(), f"--sumstats {gwas} --alpha 0 --p-thresholds 0.01 --out w")
    weights = f"--weights {gaudi_model} w.model {cohort.gwas('EUR')}"
    assert_same_scores(f"gps-score {cohort.inputs} {weights} --by-ancestry --controls {cohort}.train.ids", cuts)


def test_variants_in_no_part_and_a_strand_that_only_other_chromosomes_show(cohort):
    sites = read(f"{cohort}.pvar")
    is_palindromic = (sites.REF + sites.ALT).isin(["AT", "CG"])
    chosen = pd.concat(
        [sites[is_palindromic & (sites.CHROM == 1)][:2], sites[~is_palindromic & (sites.CHROM == 2)][:9]]
    )
    rows = [f"{row.ID} {row.ALT} {row.REF} 1 0.3" for row in chosen.itertuples()]
    write("w", "rsID effect_allele other_allele effect_weight allelefrequency_effect", *rows, "rs0 A G 2 0.4")
    assert_same_scores(f"gps-score {split_vcf(cohort)} --weights w")
    assert sidecar("merged.sscore")["scores"]["w"] == {"variants": 12, "matched": 11, "weight_matched": 11 / 13}
    run(f"gps-score --vcf {cohort}.vcf.gz --weights w --chr 1,2 --out p0")
    run(f"gps-score --vcf {cohort}.vcf.gz --weights w --chr 3-22 --out p1")
    for command in ("merge --parts p0 p1 --chr 1-22", "gps-score --vcf c{chr}.vcf --weights w --chr 1-22"):
        run(command, "--out again")
        assert sidecar("again.sscore")["scores"] == sidecar("merged.sscore")["scores"]


def test_the_overlap_rule_is_for_the_whole(cohort):
    gwas = read(cohort.gwas("EUR")).assign(ID="", BETA=1.0)
    moved = (gwas.CHROM == 3) & (gwas.index % 2 == 0)
    gwas.assign(POS=gwas.POS + moved).to_csv("w", sep="\t", index=False)
    assert_same_scores(f"gps-score --pfile {cohort} --weights w")
    assert lines_of("merged.unmatched.tsv") == lines_of("single.unmatched.tsv")
    with pytest.raises(InputError, match=r"Only 8\d% of the weight of w .* largest loss is in p1"):
        run(in_parts(f"gps-score --pfile {cohort} --weights w --min-overlap 0.95"))


def test_every_fault_is_named(cohort):
    pheno = write("pheno", *lines_of(f"{cohort}.pheno"))
    command = f"gwas --pfile {cohort} --pheno {pheno} --pheno-name Y1"
    merge = in_parts(command)

    def refused(pattern, words=merge):
        with pytest.raises(InputError, match=pattern):
            run(words)
        assert not list(Path().glob("merged.Y1*"))

    refused("missing or unfinished: chromosome 3.*\nNo finished part is called absent", merge.replace("p1", "absent"))
    run(command, "--chr 2-3 --out twice")
    refused("p0 and twice both hold chromosome 2", f"{merge} twice")
    run(command, "--chr 3 --shard 2/3 --out p1")
    refused("shard 1/3, 3/3 of chromosome 3")
    run(command, "--chr 3 --maf 0.1 --out p1")
    refused("p1 was made with other settings than p2: --maf 0.1, not unset")
    write(pheno, *lines_of(f"{cohort}.pheno")[:-1])
    run(command, "--chr 3 --out p1")
    refused("p1 was made .* another version of pheno")
    in_parts(command)
    write("p0.Y1.glm.linear", *lines_of("p0.Y1.glm.linear")[:-1])
    refused("p0.Y1.glm.linear is truncated")
    in_parts(command)
    refused("would overwrite an input", merge.replace("merged", "p0"))


def test_shards_are_equal(cohort):
    in_parts(f"gwas --pfile {cohort} {cohort.trait()}", CUTS[2])
    np.testing.assert_array_equal([len(read(f"p{number}.Y1.glm.linear")) for number in range(4)], 375)


def test_shards_of_other_people_and_a_lone_part(cohort):
    people = list(read(f"{cohort}.psam").IID)
    for number in (1, 2):
        ids = write(f"set{number}", *people[number::2][:400])
        run(f"gwas --pfile {cohort} {cohort.trait()} --keep {ids} --shard {number}/2 --out p{number}")
    with pytest.raises(InputError, match="--keep set2, not set1"):
        run("merge --parts p{shard}")
    split_vcf(cohort)
    run(f"gwas --vcf c1.vcf {cohort.trait()} --out o.1")
    with pytest.raises(InputError, match="missing or unfinished: chromosomes 2, 3"):
        run("merge --parts o.{chr}")


def test_parts_that_disagree_on_the_strand(cohort):
    gwas = read(cohort.gwas("AFR"))[["CHROM", "POS", "A1", "REF", "BETA"]].rename(columns={"REF": "A2"})
    for name in ("A1", "A2"):
        gwas[name] = gwas[name].mask(gwas.CHROM == 2, gwas[name].str.translate(str.maketrans("ACGT", "TGCA")))
    gwas.to_csv("w", sep="\t", index=False)
    command = f"gps-score {split_vcf(cohort)} --weights w"
    with pytest.raises(InputError, match="another strand"):
        run(in_parts(command))
    assert_same_scores(command + " --ambiguous drop")
