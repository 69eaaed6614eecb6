from pathlib import Path

import numpy as np
import pytest

from admixprs.errors import InputError
from tests.helpers import lines_of, peer, r2_in_new_people, read, run, scores, sidecar, write


def tune(cohort, *more, trait="Y1"):
    run(f"gps-tune --pfile {cohort}", cohort.trait(trait), cohort.train, *more, "--out m")
    run(f"gps-score --pfile {cohort} --weights m.model --max-lost 1 --out s")
    return scores("s.sscore")


def test_clumped_scores_are_plinks(cohort):
    ours = tune(cohort, f"--sumstats {cohort.gwas('AFR')} --candidates ct --p-thresholds 0.01")
    run(
        f"clump --pfile {cohort}",
        cohort.train,
        f"--sumstats {cohort.gwas('AFR')} --clump-p1 0.01 --clump-r2 0.2 --maf 0.001 --out c",
    )
    peer(f"plink2 --pfile {cohort}", cohort.train, "--freq --out training")
    plink = f"plink2 --pfile {cohort} --read-freq training.afreq --out p --score"
    peer(plink, f"{cohort.gwas('AFR')} 3 6 9 header cols=+scoresums --extract c.index.ids")
    np.testing.assert_allclose(ours, scores("p.sscore"), atol=1e-5)
    peer(plink, "m.pgs.txt 1 4 6 cols=+scoresums")
    np.testing.assert_allclose(ours, scores("p.sscore"), atol=1e-5)


def test_nineteen_candidates_and_a_gwas_that_runs_the_other_way(cohort):
    expected = tune(cohort, f"--sumstats {cohort.gwas('AFR')}", trait="D1")
    grid = read("m.cv.tsv")
    assert len(grid) == 19
    assert grid.AUC[grid.CHOSEN == 1].item() == grid.AUC.max() > 0.7
    assert grid.AUC[grid.CANDIDATE.str.startswith("LDpred")].max() > grid.AUC.max() - 0.02
    gwas = read(cohort.gwas("AFR"))
    gwas.assign(BETA=-gwas.BETA).to_csv("reversed", sep="\t", index=False)
    assert np.corrcoef(tune(cohort, "--sumstats reversed", trait="D1"), expected)[0, 1] > 0.99


def test_mixes_beat_their_parts(cohort):
    accuracy, gwas = {}, {name: f"--sumstats {name}={cohort.gwas(name)}" for name in ("EUR", "AFR")}
    both = " ".join(gwas.values())
    for name, more in (gwas | {"mix": both, "partial": f"{both} --lanc {cohort}.msp.tsv.gz"}).items():
        run(f"gps-tune --pfile {cohort}", cohort.trait(), more, "--candidates ct --out m")
        accuracy[name] = sidecar("m.model")["cv_r2"]
    assert min(accuracy["mix"], accuracy["partial"]) > max(accuracy["EUR"], accuracy["AFR"])
    assert r2_in_new_people(cohort, "m.model") == pytest.approx(accuracy["partial"], abs=0.12)


def test_a_reference_panel_and_a_region_left_out(cohort):
    panel = read(f"{cohort}.ref.psam")
    reference = f"--ref-pfile {cohort}.ref --ref-keep {write('afr', *panel.IID[panel.POP == 'AFR'])}"
    tune(cohort, f"--sumstats {cohort.gwas('AFR')} --candidates ldpred --exclude-region 2:1-3000000", reference)
    model = read("m.model")
    assert model[model.chr_name == 2].chr_position.min() > 3_000_000
    assert r2_in_new_people(cohort, "m.model") > 0.15


def test_real_height_gwas_whatever_its_alleles_strand_and_order(data):
    vcf, path = data / "hapmap3-phased/hm3.chr22.b37.vcf.gz", data / "sumstats/fastgwa.ukb_height_chr22.gz"
    run(f"gps-score --vcf {vcf} --weights {path} --out raw")
    raw = scores("raw.sscore")
    assert sidecar("raw.sscore")["scores"]["fastgwa.ukb_height_chr22"]["weight_matched"] > 0.9
    y = raw / raw.std() + np.random.default_rng(0).normal(size=len(raw))
    write("p", "IID y", *(f"{name} {value}" for name, value in y.items()))
    gwas = read(path)
    swapped = gwas.assign(A1=gwas.A2, A2=gwas.A1, BETA=-gwas.BETA, AF1=1 - gwas.AF1)
    flipped = gwas.assign(**{name: gwas[name].str.translate(str.maketrans("ACGT", "TGCA")) for name in ("A1", "A2")})
    results = []
    for table in (gwas, swapped.where(gwas.POS % 2 == 0, gwas).sample(frac=1, random_state=0), flipped):
        table.to_csv("gwas", sep="\t", index=False)
        run(f"gps-tune --vcf {vcf} --pheno p --sumstats gwas --exclude-region APOL1 --build GRCh37 --out m")
        results.append(lines_of("m.model"))
    assert results[0] == results[1] == results[2]
    assert sidecar("m.model")["cv_r2"] > 0.05
    assert not read("m.model").chr_position.between(36_149_000, 37_164_000).any()


def test_weights_fitted_here_bring_their_training_people_with_them(cohort):
    tune(cohort, "--sumstats AFR=self --candidates ct")
    Path("p=0.5.pgs.txt").write_text(Path("m.pgs.txt").read_text())
    again = f"gps-tune --pfile {cohort} {cohort.trait()} --candidates ct --out again"
    run(again, cohort.test, "--weights p=0.5.pgs.txt")
    assert "p=0.5.pgs.txt" in sidecar("again.model")["inputs"]
    for weights in ("m.model", "m.pgs.txt"):
        with pytest.raises(InputError, match="900 of these people"):
            run(again, f"--weights OLD={weights}")
    run(again, "--weights m.model --allow-overlap")
    assert sidecar("again.model")["cv_r2"] is None
    run(again, cohort.test, "--weights m.model")
    assert sidecar("again.model")["cv_r2"] > 0.05
    run(f"gps-score --pfile {cohort} --weights again.model {cohort.train} --max-lost 1 --out s")
    with pytest.raises(InputError, match="900 of these people"):
        run(f"evaluate --scores s.sscore {cohort.trait()} --no-report --out e")


def test_training_people_stay_known_after_a_move_a_link_and_a_refit(cohort):
    fit = f"gps-tune --pfile {cohort} {cohort.trait()} --sumstats {cohort.gwas('AFR')} --candidates ct"
    run(fit, cohort.train, "--out first/m")
    Path("first").rename("moved")
    Path("link.model").symlink_to("moved/m.model")
    for shard in (1, 2):
        run(f"gps-score --pfile {cohort} --weights link.model --shard {shard}/2 --max-lost 1 --out part{shard}")
    run("merge --parts part1 part2 --out s")
    run(fit, cohort.test, "--out moved/m")
    command = f"evaluate --scores s.sscore {cohort.trait()} --no-report --out e"
    with pytest.raises(InputError, match="900 of these people"):
        run(command)
    run(command, "--remove s.sscore.trainers.tsv")
    assert set(read("e.metrics.tsv").N) == {300}


def test_weights_only_chosen_on_these_people_may_be_mixed_but_give_no_accuracy(cohort):
    tune(cohort, f"--sumstats {cohort.gwas('AFR')} --candidates ct")
    run(f"gps-tune --pfile {cohort} {cohort.trait()} {cohort.train} --weights m.pgs.txt --out again")
    assert sidecar("again.model")["cv_r2"] is None
