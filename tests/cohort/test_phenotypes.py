import numpy as np
import pandas as pd
import pytest
from scipy import stats

from admixprs.cohort.outliers import outliers
from admixprs.cohort.phenotypes import Trait, covariate_basis, inverse_normal
from admixprs.errors import InputError
from tests.helpers import lines_of, r2_in_new_people, read, run, sidecar, write


def with_one_999(cohort):
    """Its flags, and the ID of the training sample that has it."""
    table, person = read(f"{cohort}.pheno"), lines_of(f"{cohort}.train.ids")[7].split()[-1]
    table.loc[person == table.IID, "Y1"] = 999
    table.to_csv("p", sep="\t", index=False)
    return f"--pheno p --pheno-name Y1 --covar {cohort}.covar", person


def test_one_phenotype_of_999_is_refused_by_id_and_value(cohort):
    trait, person = with_one_999(cohort)
    gwas = f"--sumstats EUR={cohort.gwas('EUR')} AFR={cohort.gwas('AFR')}"
    for command in ("gaudi-fit", "lanc-design", "gwas", f"gps-tune {gwas}", f"slaprs-stack {gwas}", "joint-fit"):
        with pytest.raises(InputError, match=f"{person} has 999, where the rest.*--inverse-normal"):
            run(command, cohort.inputs, trait, "--out m")
    evaluate = f"evaluate --scores {cohort}.pheno --score-name Y2 {trait} --no-report --out e"
    with pytest.raises(InputError, match=f"{person} has 999"):
        run(evaluate)
    run(evaluate, "--inverse-normal")
    run(evaluate, "--remove", write("r", person))


def test_inverse_normal_fits_it_unharmed_from_genotypes_or_a_design(cohort, gaudi_model):
    settings = with_one_999(cohort)[0], cohort.train, "--inverse-normal"
    run("gaudi-fit", cohort.inputs, *settings, "--out m")
    assert r2_in_new_people(cohort, "m.model") > 0.9 * r2_in_new_people(cohort, gaudi_model)
    run("lanc-design", cohort.inputs, *settings, "--out d")
    run("gaudi-fit --design d.design", *settings, "--out n")
    assert sidecar("n.model")["cv_r2"] == pytest.approx(sidecar("m.model")["cv_r2"])


def test_an_outlier_does_not_disturb_the_ranks_of_the_rest():
    values, age = np.random.default_rng(0).normal(size=(2, 500))
    found = inverse_normal(Trait("y", np.append(1e9, values[1:]), False), covariate_basis(pd.DataFrame({"age": age})))
    assert stats.spearmanr(found.values[1:], values[1:]).statistic > 0.99


@pytest.mark.parametrize("people", [30, 300, 30_000])
def test_skewed_traits_have_no_outliers(people):
    rng = np.random.default_rng(people)
    for _ in range(20):
        skewed = rng.lognormal(0, 1, people)
        for values in (skewed, -skewed, skewed * (rng.random(people) < 0.3), rng.poisson(0.3, people) * 1.0):
            assert not len(outliers(values))


@pytest.mark.parametrize("wrong", [[-999], [17_000, 18_300, 16_500], [999] * 100, [9999, -9999]])
def test_codes_for_missing_and_slips_of_the_unit_are_outliers(wrong):
    heights = np.random.default_rng(0).normal(170, 10, 1000)
    assert sorted(outliers(np.append(wrong, heights))) == list(range(len(wrong)))


def test_too_many_covariates_are_refused_before_they_are_read(cohort):
    ids = read(f"{cohort}.psam").IID[:60]
    write(
        "c", " ".join(["IID", *(f"c{number}" for number in range(5000))]), *(one + " 1" * 4999 + " oops" for one in ids)
    )
    command = f"gwas --pfile {cohort} --keep {write('k', *ids)} --pheno {cohort}.pheno --covar c --out g"
    with pytest.raises(InputError, match="60 people are too few for 5,000 covariate columns"):
        run(command)
    with pytest.raises(InputError, match="5,000 covariate columns are too many"):
        run(command, f"--lanc {cohort}.msp.tsv.gz")
