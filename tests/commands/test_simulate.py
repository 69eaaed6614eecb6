from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from admixprs.errors import InputError
from admixprs.formats.ancestry.genetic_map import read_genetic_map
from tests.helpers import peer, plain_dosages, plain_haplotypes, plain_msp_ancestry, read, run, scores, write

SMALL = "simulate --people 1500 --variants 600 --chromosomes 2 --genome-mb 20 --causal 20 --panel 0"


def test_the_truth_follows_from_the_files():
    run(SMALL, "--h2 0.4 --rho 0.5 --prevalence 0.1 --ancestries AFR=0.8 EUR=0.2 --gwas EUR=30000 --out c")
    people, sites, haplotypes = plain_haplotypes("c.vcf.gz")
    effects, truth, pheno = read("c.effects.tsv"), read("c.truth.tsv"), read("c.pheno")
    rows = np.flatnonzero(sites.id.isin(effects.ID))
    is_afr = plain_msp_ancestry("c.msp.tsv.gz", people, sites.iloc[rows]) == "AFR"
    sizes = np.where(is_afr, effects[["effect_weight_AFR"]], effects[["effect_weight_EUR"]])
    np.testing.assert_allclose(
        (haplotypes[rows] * sizes).sum(axis=0).reshape(-1, 2).sum(axis=1), truth.Y1_GENETIC, atol=1e-4
    )
    assert truth.Y1_GENETIC.var(ddof=0) == pytest.approx(0.4, rel=1e-4)
    assert truth.AFR.mean() == pytest.approx(0.8, abs=0.03)
    assert (pheno.D1 == 2).mean() == pytest.approx(0.1, abs=0.001)
    marginal = read("c.Y1.EUR.gwas.tsv").BETA[rows].to_numpy()
    assert np.corrcoef(marginal, effects.effect_weight_EUR)[0, 1] > 0.9
    run("gps-score --pfile c --lanc c.msp.tsv.gz --weights c.effects.tsv --out s")
    np.testing.assert_allclose(scores("s.sscore"), truth.Y1_GENETIC, atol=1e-4)


def test_the_seed_alone_decides_and_plink_reads_the_dosages():
    for name, more in (("a", "--threads 1"), ("b", "--threads 2"), ("c", "--seed 2")):
        run(SMALL, f"--dosages --missing 0.01 --gwas 0 --out {name}", more)
    assert Path("a.pgen").read_bytes() == Path("b.pgen").read_bytes() != Path("c.pgen").read_bytes()
    peer("plink2 --pfile a --validate --freq --out p")
    peer("plink2 --vcf a.vcf.gz dosage=HDS --freq --out v")
    np.testing.assert_allclose(read("p.afreq").ALT_FREQS, read("v.afreq").ALT_FREQS, atol=1e-4)


def test_real_founders_keep_their_frequencies_and_ld(data):
    vcf, labels = data / "hapmap3-phased/hm3.chr22.b37.vcf.gz", data / "hapmap3-phased/samples.tsv"
    command = f"simulate --ref-vcf {vcf} --ref-labels {labels}"
    command += f" --map {data}/maps/chr22.b37.gmap.gz --people 300 --gwas 0 --out c"
    run(command, "--ancestries EUR:CEU=1")
    founders, _, real = plain_dosages(vcf)
    real = real[:, read(labels).set_index("sample")["pop"][founders] == "CEU"]
    made = plain_dosages("c.vcf.gz")[2]
    assert np.corrcoef(real.mean(axis=1), made.mean(axis=1))[0, 1] > 0.99
    neighbours = [((x[1:] - x[1:].mean(axis=1, keepdims=True)) * x[:-1]).mean(axis=1) for x in (real, made)]
    assert np.corrcoef(*neighbours)[0, 1] > 0.9
    with pytest.raises(InputError, match="labelled XYZ"):
        run(command, "--ancestries XYZ=1")


def test_a_map_with_an_infinite_distance_is_refused():
    variants = pd.DataFrame({"chrom": [1], "pos": [200]})
    assert read_genetic_map(write("good", "pos chr cM", "100 1 0", "300 1 1"), variants) == [0.5]
    with pytest.raises(InputError, match="infinite"):
        read_genetic_map(write("bad", "pos chr cM", "100 1 inf", "300 1 1"), variants)
