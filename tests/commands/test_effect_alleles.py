"""An effect's allele and scale are known, or the file is refused with advice that works."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from admixprs.errors import InputError
from admixprs.formats.weights import read_weights
from tests.helpers import peer, read, run, sidecar, write, write_vcf

COUNT, PEOPLE = 14, 70
_rng = np.random.default_rng(5)
AF = _rng.permutation(np.r_[np.linspace(0.08, 0.3, 9), np.linspace(0.7, 0.92, 5)]).round(3)
BETA = _rng.normal(0, 0.12, COUNT).round(3)
CALLS = _rng.binomial(2, AF[:, None], (COUNT, PEOPLE))
REF, ALT = np.array([*"ACGTAGCACGTAGC"]), np.array([*"GTACCTAGTACCTA"])
POS = 150_000 * np.arange(1, COUNT + 1)
VALUES = {
    "chr": "3",
    "pos": POS,
    "old_pos": POS + 777,
    "id": [f"rs{number}" for number in range(COUNT)],
    "site": [f"3:{pos}:{ref}:{alt}" for pos, ref, alt in zip(POS, REF, ALT, strict=True)],
    "ref": REF,
    "alt": ALT,
    "minor": np.where(AF < 0.5, ALT, REF),
    "af": AF,
    "rf": 1 - AF,
    "maf": np.minimum(AF, 1 - AF),
    "beta": BETA,
    "minus": -BETA,
    "or": np.exp(BETA),
    "crude": np.exp(1.3 * BETA),
    "se": 0.03,
    "z": BETA / 0.03,
    "p": 2 * norm.sf(np.abs(BETA) / 0.03),
    "n": 24_000,
}
VALUES["lp"] = -np.log10(VALUES["p"])


def table(columns, *preamble):
    """`columns` are NAME=TEMPLATE, where a template is a key of VALUES or text with keys in braces."""
    names, templates = zip(*(column.split("=", 1) for column in columns.split()), strict=True)
    templates = [f"{{{template}}}" if template in VALUES else template for template in templates]
    rows = ["\t".join(one.format(**row) for one in templates) for row in pd.DataFrame(VALUES).to_dict("records")]
    return write("w.txt", *preamble, "\t".join(names), *rows)


def score(weights, more="", people=PEOPLE):
    text = np.array(["0/0", "0/1", "1/1"])[CALLS[:, :people]]
    records = [f"3 {POS[row]} rs{row} {REF[row]} {ALT[row]} {' '.join(text[row])}" for row in range(COUNT)]
    write_vcf("g.vcf", [f"p{number:02}" for number in range(people)], records)
    run(f"gps-score --vcf g.vcf --out s --weights {weights}", more)
    return read("s.sscore").filter(regex="_SUM$")


def assert_right(found, people=PEOPLE):
    np.testing.assert_allclose(found, (BETA @ CALLS[:, :people])[:, None], atol=1e-6)


SSF = "chromosome=chr base_pair_location=pos effect_allele=alt other_allele=ref"
HTP = "Name=id Chr=chr Pos=pos Ref=ref Alt=alt Trait=Y Cohort=C LCI_Effect=0 Pval=p AAF=af Num_Cases=n"
VCF = "#CHROM=chr POS=pos ID=id REF=ref ALT=alt QUAL=. FILTER=PASS INFO=."
META = "#CHR=chr POS=pos REF=ref ALT=alt"
MUNGED = "SNP=id CHR=chr BP=pos A1=ref A2=alt"
READ_AS_THEY_ARE = {
    "an effect named for A2": "SNP=id A1=ref A2=alt Freq_A2=af Effect_A2=beta StdErr=se Pvalue=p OR=or",
    "an odds ratio named for A2": "SNP=id A1=ref A2=alt OR(A2)=or P=p",
    "harmonised, with the old position": f"{SSF} beta=beta p_value=p BP=old_pos CHR=9",
    "harmonised, with SAIGE's alleles": f"{SSF} beta=beta p_value=p Allele1=alt Allele2=ref AF_Allele2=rf",
    "harmonised, with SAIGE's frequency": f"{SSF} beta=beta effect_allele_frequency=af AF_Allele2=rf",
    "harmonised, with the author's effects": f"{SSF} odds_ratio=or p_value=p BETA=minus A1=ref A2=alt",
    "a named allele beside SAIGE's": "SNP=id Allele1=alt Allele2=ref AF_Allele2=rf effect_allele=alt BETA=beta",
    "METAL with a stray column": "MarkerName=id Allele1=alt Allele2=ref Freq1=af Effect=beta StdErr=se AF_Allele2=rf",
    "SAIGE, trimmed": "MarkerID=id Allele1=ref Allele2=alt BETA=beta SE=se p.value=p",
    "HTP, Firth": f"{HTP} Model=ADD-WGR-FIRTH Effect=or Num_Controls=n Info=MAC=9",
    "HTP, SPA": HTP + " Model=ADD-WGR-SPA Effect=crude Info=REGENIE_BETA={beta};REGENIE_SE={se};SE=1;LOG10P={lp}",
    "HTP, quantitative": HTP + " Model=ADD-LR Effect=beta Num_Controls=NA Info=REGENIE_SE={se};INFO=0.9",
    "GBMI": f"{META} all_meta_AF=af inv_var_meta_beta=beta inv_var_meta_sebeta=se inv_var_meta_p=p n_bbk=7",
    "FinnGen's meta-analysis": f"{META} FINNGEN_beta=minus all_meta_N=3 all_inv_var_meta_beta=beta "
    "all_inv_var_meta_sebeta=se all_inv_var_meta_p=p leave_UKBB_inv_var_meta_beta=minus",
    "FinnGen": "#chrom=chr pos=pos ref=ref alt=alt rsids=id pval=p mlogp=lp beta=beta sebeta=se af_alt=af",
    "suffixes of no known tool": f"{META} ldl_N=n ldl_beta=beta ldl_sebeta=se ldl_p=p",
    "Neale lab": "variant=site minor_allele=minor minor_AF=maf n_complete_samples=n beta=beta se=se tstat=z pval=p",
    "GWAS-VCF": VCF + " FORMAT=SE:LP:ES:ID ukb-1={se}:{lp}:{beta}:{id}",
    "daner": "CHR=chr SNP=id BP=pos A1=alt A2=ref FRQ_A_900=af FRQ_U_1200=af INFO=1 OR=or SE=se P=p",
    "RVTESTS": "CHROM=chr POS=pos REF=ref ALT=alt N_INFORMATIVE=n AF={af}:0.5:0.5 U_STAT=3 ALT_EFFSIZE=beta PVALUE=p",
    "MungeSumstats": f"{MUNGED} FRQ=af BETA=beta SE=se P=p N=n",
    "MungeSumstats, from a GWAS-VCF": f"{MUNGED} BETA=beta SE=se LP=lp P=p",
    "MungeSumstats' header, with effects of A1": "SNP=id CHR=chr BP=pos A1=alt A2=ref BETA=beta SE=se P=p",
    "a named allele and the other's frequency": "rsID=id effect_allele=alt other_allele=ref AF=rf beta=beta",
    "weights beside counts": "SNP=id A1=alt ldl=beta NrSamples=n alt_freq=af",
}


@pytest.mark.parametrize("kind", READ_AS_THEY_ARE)
def test_each_kind_of_file_gives_one_right_score(kind):
    assert_right(score(table(READ_AS_THEY_ARE[kind])))


@pytest.mark.parametrize(
    "columns", ["ID=id REF=ref ALT=alt beta_ref=minus af_alt=af", f"{MUNGED} FRQ=rf BETA=minus P=p"]
)
def test_effects_of_ref_count_ref(columns):
    assert_right(score(table(columns)) + 2 * BETA.sum())


# Each with the cause that its message names, and the place of the right remedy among those that it offers.
REFUSED = {
    "betas called OR": ("SNP=id A1=alt A2=ref OR=beta SE=se P=p", "look like betas", 0),
    "odds ratios called BETA": ("SNP=id A1=alt A2=ref BETA=or SE=se P=p", "look like odds ratios", 0),
    "odds ratios as weights": ("rsID=id effect_allele=alt effect_weight=or", "look like odds ratios", 0),
    "A1 is not the effect allele": ("SNP=id A1=ref A2=alt freq=af b=beta se=se p=p", "mirror", 0),
    "alleles under each other's name": ("SNP=id EA=ref NEA=alt EAF=af BETA=beta", "mirror", 0),
    "the same in a Catalog file": (
        "rsID=id effect_allele=ref other_allele=alt effect_weight=beta allelefrequency_effect=af",
        "mirror",
        0,
    ),
    "only the frequency is wrong": ("SNP=id EA=alt NEA=ref EAF=rf BETA=beta", "mirror", 1),
    "only A2 has a frequency": ("SNP=id A1=ref A2=alt Freq_A2=af BETA=beta", "does not say whether", 0),
    "MungeSumstats without FRQ": (f"{MUNGED} BETA=beta SE=se P=p", "MungeSumstats", 0),
    "a log p called P": ("SNP=id A1=alt A2=ref BETA=beta P=lp", "not a p-value", 0),
    "two results": (f"{META} beta_EUR=beta se_EUR=se beta_AFR=minus se_AFR=se", "several results", 0),
    "two studies": (VCF + " FORMAT=ES:SE one={beta}:{se} two={minus}:{se}", "several studies", 0),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_file_in_doubt_is_refused_and_the_advice_works(kind):
    columns, cause, place = REFUSED[kind]
    with pytest.raises(InputError, match=cause) as refusal:
        score(table(columns))
    assert_right(score("w.txt", re.findall(r"--weights-cols \w+=\w+", str(refusal.value))[place]))


@pytest.mark.parametrize(
    ("columns", "by_hand"),
    [
        ("SNP=id Assessed=alt OtherAllele=ref Beta=beta Pvalue=p NrSamples=n", "effect=Assessed"),
        ("SNP=id A1=alt size=beta std_err=se frequentist_pvalue=p", "beta=size"),
        ("name=id raising=alt amount=beta pv=p", "beta=amount id=name effect=raising"),
        ("SNP=id A1=alt risk=or P=p", "or=risk"),
        ("raising=alt name=id amount=beta", "id=name effect=raising beta=amount"),
    ],
)
def test_unknown_columns_are_named_by_hand(columns, by_hand):
    with pytest.raises(InputError, match=f"--weights-cols .*{by_hand.split('=')[0]}=COLUMN"):
        score(table(columns))
    assert_right(score("w.txt", f"--weights-cols {by_hand}"))


def test_a_word_can_be_for_one_file_alone():
    Path(table("SNP=id Assessed=alt BETA=beta")).rename("odd.txt")
    found = score(f"odd.txt {table('SNP=id A1=alt BETA=beta')}", "--weights-cols odd:effect=Assessed")
    assert_right(found[["odd_SUM"]])
    assert_right(found[["w_SUM"]])


@pytest.mark.parametrize("column", ["P", "SE", "N", "meta_pvalue", "people"])
def test_a_statistic_never_becomes_a_score(column):
    weights = table("SNP=id A1=alt BETA=beta P=p SE=se N=n meta_pvalue=p people=n")
    with pytest.raises(InputError, match="not weights"):
        score(weights, f"--weights-cols {column}")


def test_scores_named_after_p_thresholds_are_scores():
    assert list(score(table("SNP=id A1=alt p_0.05=beta p_1e-8=minus"))) == ["w_p_0.05_SUM", "w_p_1e-8_SUM"]


def test_one_person_does_not_make_a_munged_file_pass_for_another():
    try:
        found = score(table(READ_AS_THEY_ARE["MungeSumstats"]), people=1)
    except InputError as refusal:
        assert "effect=A2" in str(refusal)
    else:
        assert_right(found, people=1)


def test_pgsc_calcs_columns_are_several_scores_unless_they_name_ancestries():
    site = "chr_name=chr chr_position=pos effect_allele=alt other_allele=ref"
    found = score(table(f"{site} effect_weight_ldl=beta effect_weight_hdl=minus", "#pgs_name=two"))
    assert_right(found[["w_effect_weight_ldl_SUM"]])
    assert_right(-found[["w_effect_weight_hdl_SUM"]])
    with pytest.raises(InputError, match="--lanc"):
        score(table(f"{site} effect_weight_AFR=beta effect_weight_EUR=minus"))


def test_a_harmonised_position_is_lifted():
    write("c.chain", "chain 1 chr3 9000000 + 777 5000777 chr3 9000000 + 0 5000000 1", "5000000")
    weights = table("chr_name=chr effect_allele=alt other_allele=ref effect_weight=beta hm_chr=chr hm_pos=old_pos")
    assert_right(score(weights, "--chain c.chain"))


def test_a_catalog_subset_is_scored_and_a_broken_download_is_not():
    weights = table("rsID=id effect_allele=alt effect_weight=beta", "#variants_number=900")
    assert_right(score(weights))
    assert "subset" in sidecar("s.sscore")["warnings"][0]
    Path(weights).write_bytes(Path(weights).read_bytes()[:-2])
    with pytest.raises(InputError, match="truncated"):
        score(weights)


@pytest.mark.parametrize("weight", ["or", "beta"])
def test_a_catalog_file_of_the_type_or_is_summed_as_logarithms(weight):
    assert_right(score(table(f"rsID=id effect_allele=alt effect_weight={weight}", "#weight_type=OR")))


def test_read_weights_returns_the_model():
    model = read_weights(Path(table("SNP=id CHR=chr BP=pos X=alt A2=ref EAF=af a=beta c=minus")), "effect=X,c,a")
    assert model.names == ["w_c", "w_a"]
    assert model.ancestry is None
    np.testing.assert_array_equal(model.weights, np.column_stack([-BETA, BETA]))
    np.testing.assert_array_equal(model.frequencies, AF)
    assert model.variants.iloc[0].to_dict() == {
        "chrom": 3,
        "pos": POS[0],
        "id": "rs0",
        "effect": "G",
        "other": "A",
        "ref": "",
    }


def tuned(cohort, gwas, more=""):
    """The facts and the weights of LDpred on this GWAS."""
    gwas.to_csv("gwas.tsv", sep="\t", index=False)
    flags = f"--pfile {cohort} --sumstats gwas.tsv --candidates ldpred --causal-fractions 0.03 --out t"
    run("gps-tune", cohort.trait(), cohort.train, flags, more)
    return sidecar("t.model"), read("t.model").set_index("rsID").effect_weight


@pytest.mark.parametrize(("column", "values"), [("BETA", [1000, -50, 20]), ("SE", [250, 250, 250])])
def test_absurd_rows_are_dropped_and_counted(cohort, column, values):
    gwas = read(cohort.gwas("EUR"))
    rows = gwas.index[gwas.A1_FREQ.between(0.2, 0.8)][[5, 50, 150]]
    _, expected = tuned(cohort, gwas.drop(rows))
    gwas.loc[rows, column] = values
    facts, weights = tuned(cohort, gwas)
    pd.testing.assert_series_equal(weights, expected)
    (step,) = (step for step in facts["steps"] if step["step"].startswith("Read gwas.tsv"))
    assert sum(count for reason, count in step["dropped"].items() if "impossible" in reason) == 3


def test_z_and_n_are_fitted_on_the_cohorts_frequencies(cohort):
    gwas = read(cohort.gwas("AFR"))
    gwas = gwas.assign(Z=gwas.BETA / gwas.SE).drop(columns=["BETA", "SE", "P", "A1_FREQ"])
    peer(f"plink2 --pfile {cohort} {cohort.train} --freq --out f")
    alt = gwas.ID.map(read("f.afreq").set_index("ID").ALT_FREQS)
    _, expected = tuned(cohort, gwas.assign(A1_FREQ=alt.where(gwas.A1 == gwas.ALT, 1 - alt)))
    facts, weights = tuned(cohort, gwas)
    np.testing.assert_allclose(weights, expected, rtol=1e-3, atol=1e-6)
    assert facts["cv_r2"] > 0.05


def test_a_fit_takes_a_munged_gwas_and_names_the_columns_of_weights(cohort):
    gwas = read(cohort.gwas("EUR"))
    _, expected = tuned(cohort, gwas)
    sign = np.where(gwas.A1 == gwas.ALT, 1, -1)
    sites = gwas[["ID", "CHROM", "POS", "REF", "ALT"]].set_axis(["SNP", "CHR", "BP", "A1", "A2"], axis=1)
    munged = sites.assign(FRQ=0.5 + sign * (gwas.A1_FREQ - 0.5), BETA=sign * gwas.BETA, SE=gwas.SE, P=gwas.P, N=6000)
    np.testing.assert_allclose(tuned(cohort, munged)[1], expected, atol=1e-6)

    gwas[["ID", "A1", "BETA"]].set_axis(["ID", "raising", "BETA"], axis=1).to_csv("w.txt", index=False)
    command = f"gps-tune --pfile {cohort} {cohort.trait()} --weights EUR=w.txt --out w"
    with pytest.raises(InputError, match="--weights-cols effect="):
        run(command)
    run(command, "--weights-cols EUR:effect=raising")
    assert sidecar("w.model")["cv_r2"] > 0.02


def test_plinks_meta_analysis_gives_the_fit_that_it_gives_without_n(cohort):
    for name in ("EUR", "AFR"):
        gwas = read(cohort.gwas(name)).rename(columns={"CHROM": "CHR", "POS": "BP", "ID": "SNP"})
        gwas.assign(A2=gwas.REF.mask(gwas.A1 == gwas.REF, gwas.ALT)).to_csv(name, sep="\t", index=False)
    peer("plink1.9 --meta-analysis EUR AFR + qt --out m")
    pd.read_csv("m.meta", sep=r"\s+").drop(columns="N").to_csv("without", sep="\t", index=False)
    for name in ("m.meta", "without"):
        run(f"joint-fit {cohort.inputs} {cohort.trait()} --chr 1 --effort 0.2 --sumstats M={name} --out {name}")
    pd.testing.assert_frame_equal(read("m.meta.model"), read("without.model"))
