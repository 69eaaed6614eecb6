"""A trait that is only global ancestry plus noise cannot be predicted, once ancestry is allowed for."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from admixprs.inputs.genotypes import open_genotypes
from admixprs.methods.ancestry.structure import ancestry_axes
from admixprs.options.shared import GenotypeOptions
from tests.helpers import peer, read, run, sidecar, simulated_cohort, write, write_vcf

NOT_ADJUSTED = "not adjusted for ancestry"


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """With a genome long enough to show each person's ancestry."""
    return simulated_cohort(
        tmp_path_factory.mktemp("long"),
        "--people 1000 --variants 6000 --chromosomes 3 --genome-mb 500 --formats pgen",
        "--panel 0",
    )


@pytest.fixture
def stratified(cohort):
    """Writes the trait to p, and to w a GWAS whose effects are the differences in frequency between the ancestries."""
    rng, truth = np.random.default_rng(0), read(f"{cohort}.truth.tsv")
    y = truth.AFR / truth.AFR.std() + rng.normal(size=len(truth))
    truth.assign(y=y, d=(y > y.median()) * 1)[["IID", "y", "d"]].to_csv("p", sep="\t", index=False)
    gwas = read(cohort.gwas("EUR"))
    z = 20 * (read(cohort.gwas("AFR")).A1_FREQ - gwas.A1_FREQ) + rng.normal(size=len(gwas))
    gwas.assign(BETA=z * gwas.SE).drop(columns="P").dropna().to_csv("w", sep="\t", index=False)


def accuracy(flags, trait="y"):
    run(f"evaluate --pheno p --pheno-name {trait} --out e", flags, "--no-report")
    table = read("e.metrics.tsv").query("GROUP == 'ALL'").groupby("METRIC").ESTIMATE.first()
    return table["INCREMENTAL_R2"] if trait == "y" else table["AUC_ADJUSTED"] - 0.5


def test_evaluate_adjusts_by_whatever_shows_ancestry(cohort, stratified):
    run(f"gps-score --pfile {cohort} --weights w --out s")
    shutil.copy("s.sscore", "bare")
    assert accuracy("--scores bare") > 0.2
    assert NOT_ADJUSTED in sidecar("e.metrics.tsv")["warnings"][0]
    assert accuracy("--scores s.sscore --no-ancestry-covar") > 0.2
    assert accuracy("--scores bare", "d") > 0.2
    truth = read(f"{cohort}.truth.tsv")
    truth[["IID", "AFR", "EUR"]].to_csv("q", sep="\t", index=False)
    read("bare").assign(PC1=truth.EUR).to_csv("with_pcs", sep="\t", index=False)
    for flags, source in (
        (f"--scores bare --lanc {cohort}.msp.tsv.gz", "the local ancestry calls"),
        ("--scores bare --ancestry-q q", "the global ancestry files"),
        ("--scores bare --group-file q --ancestry AFR", "the column AFR"),
        ("--scores with_pcs", "the PCs beside the scores"),
        ("--scores bare --covar with_pcs --covar-name PC1", "the PCs among the covariates"),
        (f"--scores bare --pfile {cohort}", "of the genotypes"),
        ("--scores s.sscore", "of the genotypes"),
    ):
        assert accuracy(flags) < 0.01
        facts = sidecar("e.metrics.tsv")
        assert source in facts["answer"][-1]
        assert not facts["warnings"]
        assert abs(accuracy(flags, "d")) < 0.06  # three standard errors


def test_merged_parts_lead_evaluate_to_the_same_ancestry(cohort, stratified):
    scoring = f"gps-score --pfile {cohort} --weights w"
    run(scoring, "--out whole")
    for chrom in (1, 2, 3):
        run(scoring, f"--chr {chrom} --out part{chrom}")
    run("merge --parts part1 part2 part3 --out merged")
    assert accuracy("--scores merged.sscore") == pytest.approx(accuracy("--scores whole.sscore"), rel=1e-4)


def test_scores_whose_genotypes_are_gone_are_said_to_be_unadjusted(cohort, stratified):
    for ending in ("pgen", "pvar", "psam"):
        shutil.copy(f"{cohort}.{ending}", f"g.{ending}")
    run("gps-score --pfile g --weights w --out s")
    Path("g.pgen").unlink()
    run("evaluate --scores s.sscore --pheno p --pheno-name y --out e")
    page = Path("e.report.html").read_text()
    assert page.index(NOT_ADJUSTED) < page.index('class="answer"')


@pytest.mark.parametrize("more", ["", "--no-ancestry-covar"])
def test_gps_tune_finds_ancestry_without_being_given_pcs(cohort, stratified, more):
    run(f"gps-tune --pfile {cohort} --pheno p --pheno-name y --sumstats w --candidates ct --out m", more)
    assert sidecar("m.model")["cv_r2"] < 0.01


def test_a_fit_on_one_region_says_that_it_is_unadjusted(cohort):
    fit = f"gps-tune --pfile {cohort} {cohort.trait()} --sumstats {cohort.gwas('AFR')} --candidates ct --out m"
    run(fit, "--extract bed1", write("region", "1 1 6000000"))
    facts = sidecar("m.model")
    assert NOT_ADJUSTED in facts["warnings"][0]
    assert "ancestry axis" not in Path("m.gps-tune.log").read_text()


def test_a_block_of_long_ld_is_no_axis_of_ancestry():
    """It is the leading PC of these unstructured people."""
    rng = np.random.default_rng(0)
    haplotypes = rng.random((900, 600)) < 0.4
    haplotypes[:200] = haplotypes[0] ^ (rng.random((200, 600)) < 0.03)
    calls = [" ".join(f"{int(left)}|{int(right)}" for left, right in row.reshape(-1, 2)) for row in haplotypes]
    records = [f"{1 + row // 300} {20_000 * (1 + row % 300)} . A G {text}" for row, text in enumerate(calls)]
    write_vcf("g.vcf", [f"s{number}" for number in range(300)], records)
    assert ancestry_axes(open_genotypes(GenotypeOptions(vcf="g.vcf"))).shape == (300, 0)


def test_the_axes_of_1000_genomes_are_plinks_leading_pcs(data):
    prefix = data / "pca-kg3/kg3.b37"
    genotypes = open_genotypes(GenotypeOptions(pfile=prefix))
    axes = ancestry_axes(genotypes)
    peer(f"plink2 --pfile {prefix} --maf 0.05 --thin 0.5 --seed 1 --pca 4 --threads 1 --out pca")
    pcs = read("pca.eigenvec").set_index("IID").loc[genotypes.people.iid].filter(like="PC")
    design = np.column_stack([np.ones(len(axes)), axes])
    unexplained = pd.DataFrame(pcs - design @ np.linalg.lstsq(design, pcs, rcond=None)[0]).var() / pcs.var()
    assert (unexplained < [0.01, 0.01, 0.05, 0.1]).all()
    shuffled = np.random.default_rng(0).permutation(len(axes))
    np.testing.assert_allclose(ancestry_axes(genotypes.take_people(shuffled)), axes[shuffled], atol=1e-3)
