"""A GWAS that includes the cohort is found, or leaves cv_r2 NA; one of other people is accepted."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

from admixprs.errors import InputError
from tests.helpers import read, run, sidecar, simulated_cohort, write, write_vcf


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Three lots of people, from which the tests make their own GWAS."""
    lots = simulated_cohort(
        tmp_path_factory.mktemp("lots"),
        "--people 4000 --variants 4000 --chromosomes 4 --genome-mb 400 --causal 30 --h2 0.4",
        "--gwas 0 --panel 0 --formats pgen",
    )
    table = read(f"{lots}.pheno").merge(read(f"{lots}.truth.tsv")[["IID", "AFR"]])
    noise = np.random.default_rng(0).normal(size=len(table))
    table.assign(noise=noise, stratified=table.Y1 + 4 * table.AFR).to_csv(f"{lots}.pheno", sep="\t", index=False)
    for lot, ids in (("train", table.IID[:1000]), ("test", table.IID[1000:1600]), ("other", table.IID[1600:])):
        write(f"{lots}.{lot}.ids", *ids)
    return lots


def gwas_of(cohort, trait, lots, p_max=1):
    keep = " ".join(f"{cohort}.{lot}.ids" for lot in lots)
    run(f"gwas --pfile {cohort} --keep {keep} --pheno {cohort}.pheno --pheno-name {trait} --out g")
    read(f"g.{trait}.glm.linear").query(f"P <= {p_max}").to_csv("gwas", sep="\t", index=False)


def tune(cohort, trait, more=""):
    run(
        f"gps-tune --pfile {cohort} {cohort.train} --pheno {cohort}.pheno --pheno-name {trait} --sumstats gwas",
        "--candidates ct --out m",
        more,
    )
    facts = sidecar("m.model")
    return facts["cv_r2"], next(step for step in facts["steps"] if step["step"] == "Overlap with gwas")


@pytest.mark.parametrize("p_max", [1, 0.05, 0.01])
def test_a_cut_gwas_that_includes_the_cohort_gives_a_noise_trait_no_accuracy(cohort, p_max):
    gwas_of(cohort, "noise", ["train", "other"], p_max)
    assert tune(cohort, "noise", "--allow-overlap")[0] is None
    assert "Overlap with gwas: no sign" not in Path("m.gps-tune.log").read_text()


def test_a_cut_gwas_without_its_sample_size_gives_a_noise_trait_no_accuracy(cohort):
    gwas_of(cohort, "noise", ["train", "other"], 0.05)
    read("gwas").drop(columns="OBS_CT").to_csv("gwas", sep="\t", index=False)
    assert tune(cohort, "noise", "--allow-overlap")[0] is None


def test_a_whole_gwas_that_includes_the_cohort_is_refused(cohort):
    gwas_of(cohort, "Y1", ["train", "other"])
    with pytest.raises(InputError, match="evidently took part"):
        tune(cohort, "Y1")


@pytest.mark.parametrize(("trait", "p_max"), [("Y1", 1), ("Y1", 0.05), ("Y1", 1e-6), ("stratified", 1)])
def test_a_gwas_of_other_people_is_accepted_and_the_log_states_the_power(cohort, trait, p_max):
    gwas_of(cohort, trait, ["other"], p_max)
    cv_r2, step = tune(cohort, trait)
    assert cv_r2 > 0.1
    assert not step["overlap"]
    assert not step["suspected"]
    (verdict,) = [line for line in Path("m.gps-tune.log").read_text().splitlines() if "Overlap with gwas" in line]
    assert ("would be found" if step["detectable_share"] else "no power") in verdict
    assert "no power" in verdict or p_max > 1e-6


def test_one_causal_block_of_long_ld_is_accepted():
    """Half of the variants are noisy copies of the causal one."""
    rng = np.random.default_rng(0)
    haplotypes = rng.random((1600, 5000)) < 0.3
    haplotypes[:800] = haplotypes[0] ^ (rng.random((800, 5000)) < 0.05)
    dosages = haplotypes[:, ::2] * 1 + haplotypes[:, 1::2]
    y = dosages[0] + rng.normal(size=2500)
    sites = pd.DataFrame({"CHR": 1 + np.arange(1600) // 800, "POS": 40_000 * (1 + np.arange(1600) % 800)})
    ids = [f"s{number}" for number in range(500)]
    calls = (" ".join(np.array(["0/0", "0/1", "1/1"])[row[:500]]) for row in dosages)
    write_vcf(
        "g.vcf", ids, [f"{chrom} {pos} . A G {text}" for (chrom, pos), text in zip(sites.values, calls, strict=True)]
    )
    r = np.array([np.corrcoef(row[500:], y[500:])[0, 1] for row in dosages])
    z = r * np.sqrt(1998 / (1 - r**2))
    results = sites.assign(A1="G", A2="A", BETA=z / 30, SE=1 / 30, P=2 * special.ndtr(-np.abs(z)), N=2000)
    results.to_csv("gwas", sep="\t", index=False)
    write("p", "IID y", *(f"{one} {value}" for one, value in zip(ids, y, strict=False)))
    run("gps-tune --vcf g.vcf --pheno p --sumstats gwas --candidates ct --out m")
    assert sidecar("m.model")["cv_r2"] > 0.15


def test_a_gwas_that_includes_the_test_people_is_found_by_the_fit_and_known_to_evaluate(cohort):
    evaluate = f"evaluate --scores s.sscore --pheno {cohort}.pheno --pheno-name Y1 --no-report --out e"
    for lots in (["other"], ["test", "other"]):
        gwas_of(cohort, "Y1", lots)
        assert tune(cohort, "Y1")[0] > 0.1
        assert "gwas includes some of the 3,000 people whom the fit left out" in sidecar("m.model")["warnings"][0]
        run(f"gps-score --pfile {cohort} --weights m.model --out s")
        if "test" not in lots:
            run(evaluate, cohort.test)
    with pytest.raises(InputError, match=r"About \d+% of these people took part in gwas"):
        run(evaluate, cohort.test)
    run(evaluate, cohort.test, "--allow-training")
    assert "left out" in sidecar("e.metrics.tsv")["warnings"][0]
