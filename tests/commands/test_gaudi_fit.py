import numpy as np
import pandas as pd
import pytest

from admixprs.errors import InputError
from tests.helpers import (
    edit_vcf,
    lines_of,
    peer,
    plain_haplotypes,
    plain_msp_ancestry,
    r2_in_new_people,
    read,
    run,
    sidecar,
    write,
)

WEIGHTS = ["effect_weight_AFR", "effect_weight_EUR"]


def assert_same_model(one, other):
    one, other = read(one), read(other)
    assert one[["rsID", "effect_allele"]].equals(other[["rsID", "effect_allele"]])
    np.testing.assert_allclose(one[WEIGHTS], other[WEIGHTS], atol=1e-5)


def test_it_predicts_new_people_as_well_as_it_says(cohort, gaudi_model):
    accuracy = r2_in_new_people(cohort, gaudi_model)
    assert accuracy > 0.25
    assert sidecar(gaudi_model)["cv_r2"] == pytest.approx(accuracy, abs=0.12)
    assert read(f"{cohort}.gaudi.cv.tsv").CHOSEN.sum() == 1
    assert read(f"{cohort}.gaudi.differences.tsv").DIFFERENCE.is_monotonic_decreasing


@pytest.mark.parametrize("screened", [False, True])
def test_designs_in_parts_give_the_model_of_the_genotypes(cohort, gaudi_model, screened):
    for chrom in "123":
        run("lanc-design", cohort.inputs, cohort.train, cohort.trait() * screened, f"--chr {chrom} --out part{chrom}")
    run("gaudi-fit --design part{chr}.design", cohort.trait(), "--threads 1 --out g")
    assert_same_model("g.model", gaudi_model)
    assert sidecar("g.model")["cv_r2"] == pytest.approx(sidecar(gaudi_model)["cv_r2"], abs=1e-4)


def test_an_external_gwas_screens_alike_from_genotypes_and_from_a_design(cohort):
    gwas = f"--sumstats {cohort.gwas('AFR')}"
    run("gaudi-fit", cohort.inputs, cohort.trait(), cohort.train, gwas, "--out g")
    run("lanc-design", cohort.inputs, gwas, "--out d")
    run("gaudi-fit --design d.design", cohort.trait(), cohort.train, "--out d")
    assert_same_model("g.model", "d.model")
    assert not sidecar("g.model")["warnings"]
    assert r2_in_new_people(cohort, "g.model") > 0.25


def test_the_model_does_not_depend_on_which_allele_is_alt_nor_on_order(cohort, gaudi_model):
    def edit(fields):
        if fields[0][0] != "#":
            fields[3:5] = fields[4], fields[3]
            fields[9:] = [call.translate(str.maketrans("01", "10")) for call in fields[9:]]
        return fields[:9] + fields[:8:-1]

    edit_vcf(f"{cohort}.vcf.gz", "g.vcf", edit)
    run(f"gaudi-fit --vcf g.vcf --lanc {cohort}.msp.tsv.gz", cohort.trait(), cohort.train, "--out g")
    assert_same_model("g.model", gaudi_model)


def test_noise_stays_noise_however_the_variants_were_chosen(cohort):
    people = read(f"{cohort}.psam").IID
    found = {"genotypes": [], "design": [], "own GWAS": []}
    loose = "--pheno p --p-thresholds 0.05,0.005"
    for seed in range(3):
        pd.DataFrame({"IID": people, "y": np.random.default_rng(seed).normal(size=len(people))}).to_csv(
            "p", sep=" ", index=False
        )
        peer(f"plink2 --pfile {cohort} --pheno p --glm allow-no-covars --out own")
        run("lanc-design", cohort.inputs, "--pheno p --p-max 0.05 --out d")
        ways = {
            "genotypes": cohort.inputs,
            "design": "--design d.design",
            "own GWAS": f"{cohort.inputs} --sumstats own.y.glm.linear",
        }
        for way, inputs in ways.items():
            run("gaudi-fit", inputs, loose, "--out g")
            found[way].append(sidecar("g.model")["cv_r2"])
        assert "includes these people" in sidecar("g.model")["warnings"][0]
    assert max(np.mean(values) for values in found.values()) < 0.005

    gwas = read("own.y.glm.linear")
    run("lanc-design", cohort.inputs, f"--extract {write('hits', *gwas.ID[gwas.P < 0.05])} --out d")
    run("gaudi-fit --design d.design", loose, "--out g")
    assert sidecar("g.model")["cv_r2"] is None
    assert "lanc-design --pheno" in sidecar("g.model")["warnings"][0]


def test_a_variant_fixed_for_opposite_alleles_stays(cohort):
    people, sites, _ = plain_haplotypes(f"{cohort}.vcf.gz")
    duffy = (plain_msp_ancestry(f"{cohort}.msp.tsv.gz", people, sites[700:701])[0] == "AFR").reshape(-1, 2) * 1
    edit_vcf(
        f"{cohort}.vcf.gz", "g.vcf", lambda f: f[:9] + [f"{a}|{b}" for a, b in duffy] if f[2] == sites.id[700] else f
    )
    y = np.random.default_rng(0).normal(size=len(people)) - duffy.sum(axis=1)
    write("p", "IID y", *(f"{person} {value}" for person, value in zip(people, y, strict=True)))
    run(f"gaudi-fit --vcf g.vcf --lanc {cohort}.msp.tsv.gz --pheno p --out g")
    row = read("g.model").set_index("rsID").loc[sites.id[700]]
    assert row.effect_weight_AFR == row.effect_weight_EUR > 0.5
    assert (row.effect_allele, row.allelefrequency_effect_AFR, row.allelefrequency_effect_EUR) == (sites.ref[700], 0, 1)


def test_binary_trait_with_three_ancestries_and_dosages():
    run(
        "simulate --out c --people 1500 --variants 500 --chromosomes 2 --genome-mb 30",
        "--causal 5 --h2 0.7 --prevalence 0.3",
        "--ancestries AFR=1 AMR=1 EUR=1 --dosages --gwas 0 --panel 0",
    )
    for kind, inputs in (("p", "--pfile c"), ("v", "--vcf c.vcf.gz")):
        run(
            "gaudi-fit",
            inputs,
            f"--lanc c.msp.tsv.gz --pheno c.pheno --pheno-name D1 --gamma 0.3,1 --outer-folds 2 --out {kind}",
        )
    facts = sidecar("p.model")
    assert facts["trait_type"] == "binary"
    assert facts["cv_r2"] > 0.1
    assert facts["nested_r2"] == pytest.approx(facts["cv_r2"], abs=0.08)
    assert sidecar("v.model")["cv_r2"] == pytest.approx(facts["cv_r2"], abs=1e-3)
    assert "#ancestries=AFR,AMR,EUR" in lines_of("p.model")


def test_an_unconverged_fit_is_never_returned(cohort):
    with pytest.raises(InputError, match="--max-iterations"):
        run("gaudi-fit", cohort.inputs, cohort.trait(), "--max-iterations 2 --p-thresholds 5e-3 --lambda 5 --out g")
