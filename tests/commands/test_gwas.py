from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from admixprs.errors import InputError
from admixprs.numerics.p_values import logp_of_chi2, logp_of_f, logp_of_t
from tests.helpers import (
    genotypes_in_form,
    lines_of,
    peer,
    plain_dosages,
    plain_haplotypes,
    plain_msp_ancestry,
    read,
    run,
    run_r,
    sidecar,
    write,
)


@pytest.fixture
def tables(cohort):
    """Phenotypes that each miss their own people, and numeric and categorical covariates."""
    rng, pheno, covar = np.random.default_rng(1), read(f"{cohort}.pheno"), read(f"{cohort}.covar")
    for name, share in (("Y1", 0.03), ("Y2", 0.6), ("D1", 0.1)):
        pheno[name] = pheno[name].mask(rng.random(len(pheno)) < share)
    covar = covar.drop(columns="sex").assign(
        site=rng.choice(["north", "south", "west"], len(covar)), pc=rng.normal(size=len(covar))
    )
    covar.loc[5, "pc"] = np.nan
    for name, table in (("pheno", pheno), ("covar", covar)):
        table.to_csv(name, sep="\t", index=False, na_rep="NA")
    return "--pheno pheno --covar covar"


def assert_agrees_with_plink(ours, theirs):
    ours, theirs = read(ours), read(theirs)
    assert list(ours.ID) == list(theirs.ID)
    assert list(ours.OBS_CT) == list(theirs.OBS_CT)
    assert list(ours.P.isna()) == list(theirs.P.isna())
    assert (ours.A1 == theirs.A1).mean() > 0.98
    sign = np.where(ours.A1 == theirs.A1, 1, -1)
    if "BETA" in ours:
        np.testing.assert_allclose(sign * ours.BETA, theirs.BETA, rtol=1e-4)
        np.testing.assert_allclose(ours.SE, theirs.SE, rtol=1e-4)
        np.testing.assert_allclose(np.log(ours.P), np.log(theirs.P), rtol=1e-4, atol=2e-6)
        return
    # PLINK's logistic fit is in single precision and stops early; statsmodels is the strict check.
    assert list(ours["FIRTH?"]) == list(theirs["FIRTH?"])
    beta, expected, se = sign * np.log(ours.OR), np.log(theirs.OR), theirs["LOG(OR)_SE"]
    exact = (theirs.P <= 0.01) & (theirs["FIRTH?"] == "N")
    np.testing.assert_allclose(beta[exact], expected[exact], rtol=1e-4)
    assert not ((beta - expected).abs() > 0.01 * se).any()
    np.testing.assert_allclose(ours["LOG(OR)_SE"], se, rtol=1e-2)


@pytest.mark.parametrize("form", ["pgen", "bed", "vcf", "dosages", "x"])
def test_results_are_plinks(cohort, tables, form):
    ours, theirs = genotypes_in_form(cohort, form, "--people 1200 --chromosomes 1")
    run("gwas", ours, tables, "--out ours")
    peer("plink2", theirs, tables, "--covar-variance-standardize --glm hide-covar cols=+a1freq --out plink")
    for suffix in ("Y1.glm.linear", "Y2.glm.linear", "D1.glm.logistic.hybrid", "D2.glm.logistic.hybrid"):
        assert_agrees_with_plink(f"ours.{suffix}", f"plink.{suffix}")
    frequencies = [(read(f"{name}.Y1.glm.linear").A1_FREQ - 0.5).abs() for name in ("ours", "plink")]
    np.testing.assert_allclose(*frequencies, atol=1e-4)


def test_regenies_example(data):
    folder = data / "regenie-example"
    inputs = (
        f"--bfile {folder}/example --covar {folder}/covariates.txt --remove {folder}/fid_iid_to_remove.txt --maf 0.05"
    )
    for name, coding, suffix in (("phenotype", "", "linear"), ("phenotype_bin", "--1", "logistic.hybrid")):
        run("gwas", inputs, f"--pheno {folder}/{name}.txt --out ours")
        peer("plink2", inputs, f"--pheno {folder}/{name}.txt {coding} --glm hide-covar --out plink")
        assert_agrees_with_plink(f"ours.Y1.glm.{suffix}", f"plink.Y1.glm.{suffix}")
    assert "0 = control, 1 = case" in Path("ours.gwas.log").read_text()


def design_and_trait(name):
    covar, y = read("covar"), read("pheno")[name]
    return sm.add_constant(pd.get_dummies(covar.drop(columns="IID"), drop_first=True, dtype=float)), y - (
        name[0] == "D"
    )


def test_logistic_results_are_the_exact_fits(cohort, tables):
    run(f"gwas --pfile {cohort} --pheno-name D1 --omit-ref --out ours", tables)
    ours, (fixed, y), dosages = (
        read("ours.D1.glm.logistic.hybrid"),
        design_and_trait("D1"),
        plain_dosages(f"{cohort}.vcf.gz")[2],
    )
    ours = ours[(ours["FIRTH?"] == "N") & ours.P.notna()]
    for row in {*ours.nsmallest(25, "P").index, *ours.nlargest(25, "LOG(OR)_SE").index, *ours.index[::25]}:
        fit = sm.Logit(y, fixed.assign(g=dosages[row]), missing="drop").fit(disp=False, tol=1e-12)
        assert np.log(ours.OR[row]) == pytest.approx(fit.params.g, rel=1e-4, abs=1e-5)
        assert ours["LOG(OR)_SE"][row] == pytest.approx(fit.bse.g, rel=1e-4)
        assert np.log(ours.P[row]) == pytest.approx(np.log(fit.pvalues.g), rel=1e-4, abs=1e-5)


@pytest.mark.parametrize(("name", "suffix"), [("Y1", "linear"), ("D1", "logistic.hybrid")])
def test_ancestry_specific_tests_are_statsmodels(cohort, tables, name, suffix):
    run("gwas", cohort.inputs, tables, f"--pheno-name {name} --chr 1 --out t")
    ours, (fixed, y) = read(f"t.{name}.glm.{suffix}"), design_and_trait(name)
    people, sites, haplotypes = plain_haplotypes(f"{cohort}.vcf.gz")
    is_firth = read(f"t.{name}.AFR.glm.{suffix}").get("FIRTH?", ours.ID) == "Y"
    rows = ours.index[ours.P.notna() & ~is_firth][::12]
    assert ours.BETA_EUR[rows].isna().any()
    for row, sides in zip(rows, plain_msp_ancestry(f"{cohort}.msp.tsv.gz", people, sites.iloc[rows]), strict=True):
        tested = [ancestry for ancestry in ("AFR", "EUR") if pd.notna(ours[f"BETA_{ancestry}"][row])]
        x = fixed.assign(local=(sides == "EUR").reshape(-1, 2).sum(axis=1))
        x = x.assign(
            **{ancestry: (haplotypes[row] * (sides == ancestry)).reshape(-1, 2).sum(axis=1) for ancestry in tested}
        )
        fit = sm.OLS(y, x, missing="drop").fit() if name == "Y1" else sm.Logit(y, x, missing="drop").fit(disp=False)
        for column, expected in (("BETA", fit.params), ("SE", fit.bse), ("P", fit.pvalues)):
            np.testing.assert_allclose(
                [ours[f"{column}_{ancestry}"][row] for ancestry in tested], expected[tested], rtol=1e-4
            )
        assert ours.P[row] == pytest.approx(fit.wald_test(",".join(tested), scalar=True).pvalue, rel=1e-4)
        if len(tested) == 2:
            assert ours.P_HET[row] == pytest.approx(fit.wald_test("AFR = EUR", scalar=True).pvalue, rel=1e-4)
    run(f"clump --pfile {cohort} --sumstats t.{name}.AFR.glm.{suffix} --clump-p1 0.01 --out c")
    assert read("c.clumps").P[0] == ours.P_AFR.min()


def test_null_traits_give_uniform_p_values(cohort):
    rng, people = np.random.default_rng(2), read(f"{cohort}.psam")[["IID"]]
    traits = {f"y{n}": rng.exponential(size=1200) for n in range(10)} | {
        f"d{n}": rng.integers(2, size=1200) for n in range(10)
    }
    people.assign(**traits).to_csv("p", sep="\t", index=False)
    run(f"gwas --pfile {cohort} --pheno p --inverse-normal --maf 0.05 --out plain")
    run("gwas", cohort.inputs, "--pheno p --pheno-name y0-y9 --inverse-normal --maf 0.05 --out lanc")
    for pattern, column in (
        ("plain.y?.glm.linear", "P"),
        ("plain.d?.glm*hybrid", "P"),
        ("lanc.y?.glm.linear", "P"),
        ("lanc.y?.glm.linear", "P_HET"),
    ):
        p = pd.concat([read(path)[column][::10] for path in Path().glob(pattern)]).dropna()
        assert len(p) > 400
        assert stats.kstest(p, "uniform").pvalue > 0.001
    assert sidecar("plain.y0.glm.linear")["genomic_inflation"] == pytest.approx(
        np.median(read("plain.y0.glm.linear").T_STAT ** 2) / 0.4549, rel=0.02
    )


def test_plink_takes_the_output_and_the_plot_is_drawn(cohort):
    run(f"gwas --pfile {cohort}", cohort.trait(), "--maf 0.01 --plot --out g")
    peer(f"plink2 --pfile {cohort} --score g.Y1.glm.linear 3 6 11 header --make-bed --out p")
    peer("plink1.9 --bfile p --clump g.Y1.glm.linear --clump-snp-field ID --out p")
    assert len(lines_of("p.sscore")) == 1201
    assert len(lines_of("p.clumped")) > 3
    assert Path("g.Y1.png").read_bytes().startswith(b"\x89PNG")


def test_one_of_each_related_pair_is_dropped(cohort):
    write(
        "k",
        "#IID1 IID2 KINSHIP",
        "sim0001 sim0002 0.25",
        "sim0001 sim0003 0.25",
        "sim0004 sim0005 0.5",
        "sim0006 sim0007 0.01",
    )
    run(f"gwas --pfile {cohort}", cohort.trait(), "--king k --chr 3 --out g")
    assert sidecar("g.Y1.glm.linear")["people"] == 1198


@pytest.mark.parametrize(
    ("rows", "message"),
    [(["x 1", "y 2"], "none of the people"), ([f"sim{n:04} 3.5" for n in range(1, 99)], "phenotype y is constant")],
)
def test_hopeless_phenotypes_are_refused(cohort, rows, message):
    with pytest.raises(InputError, match=message):
        run(f"gwas --pfile {cohort} --pheno {write('p', 'IID y', *rows)} --out g")


def test_log_p_values_are_rs():
    t, df = np.array([0.01, 1, 3, 9, 45, 300, 5, 2]), np.array([60, 5000, 51, 70, 8000, 8000, 4, 10.0])
    vectors = f"t <- c({', '.join(map(str, t))}); df <- c({', '.join(map(str, df))});"
    code = (
        "cat(-c(log(2) + pt(-t, df, log=T), pchisq(t^2, 3, lower=F, log=T), pf(t^2, 2, df, lower=F, log=T)) / log(10))"
    )
    ours = [logp_of_t(t, df), logp_of_chi2(t**2, df * 0 + 3), logp_of_f(t**2, df * 0 + 2, df)]
    np.testing.assert_allclose(np.concatenate(ours), run_r("stats", vectors + code), rtol=1e-6)
