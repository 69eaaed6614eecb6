import numpy as np
import pytest

from admixprs.errors import InputError
from admixprs.methods.fits import slaprs
from tests.helpers import peer, r2_in_new_people, read, run, scores, sidecar


def both(cohort):
    return f"--sumstats EUR={cohort.gwas('EUR')} --sumstats AFR={cohort.gwas('AFR')}"


@pytest.mark.parametrize(("model", "trait"), [(1, "Y1"), (2, "Y1"), (3, "Y1"), (3, "D1")])
def test_the_saved_model_reproduces_the_stacked_predictions(cohort, monkeypatch, model, trait):
    seen = {}
    remove, tune = slaprs.TrainingSet.remove_covariates, slaprs.tune

    def remember_columns(people, x):
        seen.update(x=x.copy(), order=people.order)
        remove(people, x)

    monkeypatch.setattr(slaprs.TrainingSet, "remove_covariates", remember_columns)
    monkeypatch.setattr(slaprs, "tune", lambda *arguments: seen.setdefault("tuned", tune(*arguments)))
    inputs = cohort.inputs
    if model < 3:
        peer(f"plink2 --pfile {cohort} --make-bed --out unphased")
        inputs = "--bfile unphased"
    run(
        "slaprs-stack",
        inputs,
        cohort.trait(trait),
        cohort.train,
        both(cohort),
        f"--model {model} --alpha 0,0.5 --out m",
    )
    run("gps-score", inputs, cohort.train, "--weights m.model --max-lost 1 --out s")
    differences = scores("s.sscore").to_numpy()[seen["order"]] - seen["tuned"].coefficients @ seen["x"]
    np.testing.assert_allclose(differences, differences[0] * (model < 3), atol=2e-5)
    assert r2_in_new_people(cohort, "m.model") > (0.25 if model > 1 else 0.03)
    assert set(read("m.windows.tsv").LEANS_ON) <= {"EUR", "NONE", *["AFR"] * (model > 1)}


def test_window_terms_add_up_over_chromosomes_and_interactions_help(cohort):
    accuracy = {}
    for model in (2, 3):
        run("slaprs-stack", cohort.inputs, cohort.trait(), both(cohort), f"--model {model} --out m")
        accuracy[model] = sidecar("m.model")["cv_r2"]
    assert accuracy[3] > accuracy[2]
    assert len(read("m.cv.tsv")) == 4 * 11 * 20
    for name, chosen in (("a", "1"), ("b", "2,3"), ("all", "1-3")):
        run("gps-score", cohort.inputs, f"--weights m.model --chr {chosen} --max-lost 1 --out {name}")
    np.testing.assert_allclose(scores("a.sscore") + scores("b.sscore"), scores("all.sscore"), atol=1e-6)


def test_ready_made_weights_stand_in(cohort):
    for name in ("EUR", "AFR"):
        run(
            f"gps-tune --pfile {cohort}",
            cohort.trait(),
            cohort.train,
            f"--sumstats {cohort.gwas(name)} --candidates ct --out {name}",
        )
    run(
        "slaprs-stack",
        cohort.inputs,
        cohort.trait(),
        cohort.train,
        "--weights EUR=EUR.model AFR=AFR.pgs.txt --folds 3 --out m",
    )
    assert r2_in_new_people(cohort, "m.model") > 0.25


@pytest.mark.parametrize("command", ["slaprs-stack --model 2 --alpha 0.5 --folds 4", "gps-tune --candidates ct"])
def test_a_gwas_of_the_tuning_people_is_refused_or_redone(cohort, command):
    people = read(f"{cohort}.psam")[["IID"]]
    people.assign(y=np.random.default_rng(0).normal(size=len(people))).to_csv("p", sep="\t", index=False)
    run(f"gwas --pfile {cohort} --pheno p --out own")
    inputs = f"{command} --pfile {cohort} --pheno p --out m --sumstats EUR={cohort.gwas('EUR')}"
    with pytest.raises(InputError, match="OWN=self"):
        run(inputs, "OWN=own.y.glm.linear")
    run(inputs, "OWN=own.y.glm.linear --allow-overlap")
    assert sidecar("m.model")["cv_r2"] is None
    run(inputs, "OWN=self")
    assert sidecar("m.model")["cv_r2"] < 0.005
    run(
        command,
        f"--pfile {cohort}",
        cohort.trait(),
        cohort.train,
        f"--out m --sumstats EUR={cohort.gwas('EUR')} OWN=self",
    )
    assert r2_in_new_people(cohort, "m.model") > 0.2
