from pathlib import Path

import numpy as np
import pytest

from admixprs.errors import InputError
from tests.helpers import Cohort, edit_vcf, r2_in_new_people, read, run, scores, sidecar, write


def both(cohort, **other):
    paths = {name: cohort.gwas(name) for name in ("EUR", "AFR")} | other
    return "--sumstats " + " ".join(f"{name}={path}" for name, path in paths.items())


def fit(cohort, *more, trait="Y1", inputs=None):
    run("joint-fit", inputs or cohort.inputs, cohort.trait(trait), cohort.train, *more, "--out m")
    return sidecar("m.model")


def everyones_scores(cohort, model="m.model"):
    run("gps-score", cohort.inputs, f"--weights {model} --out s")
    return scores("s.sscore")


@pytest.fixture(scope="module")
def joint(cohort):
    run("joint-fit", cohort.inputs, cohort.trait(), cohort.train, both(cohort), f"--plot --out {cohort}.joint")
    return f"{cohort}.joint"


def test_it_beats_gaudi_and_its_estimates_are_near_the_truth(cohort, joint, gaudi_model):
    facts, accuracy = sidecar(f"{joint}.model"), r2_in_new_people(cohort, f"{joint}.model")
    assert accuracy > r2_in_new_people(cohort, gaudi_model)
    assert facts["cv_r2"] == pytest.approx(accuracy, abs=0.1)
    assert facts["heritability"] == pytest.approx(0.5, abs=0.12)
    assert facts["chains_agree"]
    assert min(facts["weight_EUR"], facts["weight_AFR"]) > 0.5
    variants, causal = read(f"{joint}.variants.tsv"), read(f"{cohort}.effects.tsv").query("TRAIT == 'Y1'")
    is_causal = variants.ID.isin(causal.ID)
    assert variants.P_EFFECT[is_causal].mean() > max(0.5, 3 * variants.P_EFFECT[~is_causal].mean())
    assert (variants.P_DIFFERENCE <= variants.P_EFFECT + 1e-5).all()
    assert Path(f"{joint}.effects.png").stat().st_size > 1000


def test_without_a_gwas_and_on_noise(cohort):
    assert fit(cohort)["cv_r2"] > 0.25
    people = read(f"{cohort}.pheno").IID
    write("p", "IID y", *map("{} {}".format, people, np.random.default_rng(0).normal(size=len(people))))
    run("joint-fit", cohort.inputs, "--pheno p", both(cohort), "--out m")
    assert sidecar("m.model")["cv_r2"] < 0.005


def test_a_binary_trait(cohort):
    assert fit(cohort, both(cohort), trait="D1")["trait_type"] == "binary"
    assert r2_in_new_people(cohort, "m.model") > 0.3


def test_threads_designs_and_the_choice_of_alt_change_nothing(cohort, joint):
    expected = everyones_scores(cohort, f"{joint}.model")
    for chrom in (1, 2, 3):
        run("lanc-design", cohort.inputs, cohort.train, f"--chr {chrom} --out d{chrom}")
    fit(cohort, both(cohort), "--threads 1", inputs="--design d{chr}.design")
    np.testing.assert_allclose(everyones_scores(cohort), expected, atol=1e-3)
    Path("d2.design").unlink()
    Path("d2.design.json").unlink()
    with pytest.raises(InputError, match="missing or unfinished: chromosome 2"):
        fit(cohort, inputs="--design d{chr}.design")

    def swap(fields):
        calls = [call.translate(str.maketrans("01", "10")) for call in fields[9:]]
        return fields if fields[0] == "#CHROM" else [*fields[:3], fields[4], fields[3], *fields[5:9], *calls]

    fit(cohort, both(cohort), inputs=f"--vcf {edit_vcf(f'{cohort}.vcf.gz', 'v', swap)} --lanc {cohort}.msp.tsv.gz")
    assert np.corrcoef(everyones_scores(cohort), expected)[0, 1] > 0.99


def test_a_gwas_in_other_units_with_flipped_alleles(cohort, joint):
    gwas = read(cohort.gwas("EUR"))
    z = (gwas.BETA / gwas.SE).abs()
    has_proxy = (z > 4) & (np.abs(z / z.shift() - 1) < 0.1)
    flipped = gwas.ID.isin(gwas.ID[has_proxy].iloc[::2])
    assert flipped.any()
    gwas.assign(BETA=-40 * gwas.BETA * np.where(flipped, -1, 1), SE=40 * gwas.SE).to_csv("g", sep="\t", index=False)
    facts = fit(cohort, both(cohort, EUR="g"))
    assert -40 * facts["scale_EUR"] == pytest.approx(sidecar(f"{joint}.model")["scale_EUR"], rel=0.2)
    variants = read("m.variants.tsv")
    assert variants.CONTRADICTS_EUR[variants.ID.isin(gwas.ID[flipped])].mean() > 0.5
    assert r2_in_new_people(cohort, "m.model") > 0.95 * r2_in_new_people(cohort, f"{joint}.model")


def test_a_gwas_of_another_trait_is_set_aside(cohort):
    facts = fit(cohort, both(cohort, EUR=f"{cohort}.Y2.EUR.gwas.tsv"))
    assert facts["weight_EUR"] < 0.2 < facts["weight_AFR"]


def test_thinning_and_a_panel(cohort):
    panel = read(f"{cohort}.ref.psam")
    reference = f"--ref-pfile {cohort}.ref --ref-keep {write('eur', *panel.IID[panel.POP == 'EUR'])}"
    assert fit(cohort, both(cohort), reference, "--ref-ancestry EUR --max-variants 400")["cv_r2"] > 0.3
    assert 390 <= len(read("m.variants.tsv")) <= 400


def test_three_ancestries_with_dosages():
    run(
        "simulate --out c --people 1200 --variants 600 --chromosomes 2 --genome-mb 30 --causal 8 --h2 0.5 --dosages",
        "--ancestries AFR=0.4 AMR=0.3 EUR=0.3 --gwas EUR=5000 --formats pgen --panel 0",
    )
    cohort = Cohort("c")
    facts = fit(cohort, f"--sumstats {cohort.gwas('EUR')}")
    assert {"correlation_AFR_AMR", "correlation_AMR_EUR"} < facts.keys()
    assert r2_in_new_people(cohort, "m.model") > 0.3


@pytest.mark.parametrize(
    "edit",
    [
        lambda gwas: gwas.assign(OR=np.exp(gwas.BETA).round(2)).drop(columns="BETA"),
        lambda gwas: gwas.assign(OR=np.exp(gwas.BETA).round(2)).drop(columns=["BETA", "SE"]),
        lambda gwas: gwas.assign(N=gwas.N.where(gwas.index % 5 < 2, 0)),
    ],
    ids=["rounded", "rounded without SE", "sizes of 0"],
)
def test_a_gwas_saved_carelessly_gives_the_same_findings(cohort, joint, edit):
    edit(read(cohort.gwas("EUR"))).to_csv("g", sep="\t", index=False)
    facts, clean = fit(cohort, both(cohort, EUR="g")), sidecar(f"{joint}.model")
    for name in ("heritability", "scale_EUR", "cv_r2"):
        assert facts[name] == pytest.approx(clean[name], rel=0.1)


def test_a_gwas_cut_at_a_p_value_gives_a_score_but_no_heritability(cohort, joint):
    read(cohort.gwas("EUR")).query("P < 0.05").to_csv("g", sep="\t", index=False)
    facts = fit(cohort, both(cohort, EUR="g"))
    assert facts["heritability"] is None
    assert read("m.variants.tsv").P_EFFECT.isna().all()
    assert facts["cv_r2"] > 0.8 * sidecar(f"{joint}.model")["cv_r2"]
