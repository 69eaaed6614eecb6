import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from admixprs.errors import InputError
from admixprs.formats.sumstats.reader import read_sumstats
from tests.helpers import write

# In each, allele G of 1:100 A/G has effect 0.2 and p 0.01.
DIALECTS = {
    "REGENIE": (
        "CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ N TEST BETA SE CHISQ LOG10P EXTRA",
        "1 100 rs1 A G .3 9 ADD .2 .1 4 2 NA",
    ),
    "REGENIE unsplit": ("CHROM GENPOS ID ALLELE0 ALLELE1 BETA.Y1 SE.Y1 LOG10P.Y1", "1 100 rs1 A G .2 .1 2"),
    "PLINK 2, A1 is REF": (
        "#CHROM POS ID REF ALT A1 TEST OBS_CT BETA SE P",
        "1 100 rs1 G A G ADD 9 .2 .1 .01",
        "1 100 rs1 G A G age 9 5 1 .5",
    ),
    "PLINK 2 logistic": (
        "#CHROM POS ID REF ALT A1 OBS_CT OR LOG(OR)_SE LOG10_P",
        f"1 100 rs1 A G G 9 {math.exp(0.2)} .1 2",
    ),
    "PLINK 1.9": (
        " CHR  SNP  BP  A1 F_A F_U A2 CHISQ  P  OR",
        f"   1  rs1 100   G  .3  .2  A   4  .01 {math.exp(0.2)}",
    ),
    "SAIGE": (
        "CHR POS MarkerID Allele1 Allele2 AF_Allele2 BETA SE Tstat p.value p.value.NA",
        "1 100 rs1 A G .3 .2 .1 77 .01 .5",
    ),
    "BOLT-LMM": ("SNP CHR BP GENPOS ALLELE1 ALLELE0 P_LINREG BETA SE P_BOLT_LMM_INF", "rs1 1 100 .07 G A .5 .2 .1 .01"),
    "METAL": ("MarkerName Allele1 Allele2 Effect StdErr log(P) Direction", "1:100 g a .2 .1 -2 +?"),
    "GWAS-SSF": (
        "chromosome base_pair_location effect_allele other_allele beta standard_error neg_log_10_p_value",
        "1 100 G A .2 #NA 2",
    ),
    "harmonised": (
        "hm_chrom hm_pos hm_effect_allele hm_other_allele hm_beta hm_code effect_allele other_allele beta p_value",
        "1 100 G A .2 11 A G -.2 .01",
        "1 9 G A .2 15 A G 1 .5",
    ),
    "GLGC": (
        "rsID CHROM POS_b37 REF ALT N POOLED_ALT_AF EFFECT_SIZE SE pvalue_neg_log10 pvalue",
        "NA 1 100 A G 9 .3 .2 .1 2 0",
    ),
    "CKDGen": ("Chr Pos_b37 RSID Allele1 Allele2 Freq1 Effect StdErr P-value n_total_sum", "1 100  g a .3 .2 .1 .01 9"),
    "EPACTS": (
        "#CHROM BEG END MARKER_ID NS AC CALLRATE MAF PVALUE BETA SEBETA",
        "1 100 100 1:100_A/G_rs1 9 5 1 .3 .01 .2 .1",
    ),
    "GWAS-VCF": (
        "##fileformat=VCFv4.2",
        "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT study",
        "1 100 . A G . PASS RSID=rs1 NS:NC:ES:SE:LP 900:300:.2:.1:2",
        "1 200 . A G,T . PASS . ES:SE 1,2:1,1",
    ),
    "REGENIE (HTP)": (
        "Name Chr Pos Ref Alt Trait Model Effect LCI_Effect Pval Info",
        "rs1 1 100 A G Y ADD-WGR-LOG 1.3 1 .01 REGENIE_BETA=.2;REGENIE_SE=.1;SE=.3",
        "rs1 1 100 A G Y DOM-WGR-LOG 1.5 1 .5 REGENIE_BETA=.4;REGENIE_SE=.1",
    ),
    "RVTESTS, Wald": (
        "CHROM POS REF ALT N_INFORMATIVE Test Beta SE Pvalue",
        "1 100 A G 900 1:100 .2 .1 .01",
        "1 100 A G 900 age 5 1 .5",
    ),
    "Neale lab, first round": ("variant rsid nCompleteSamples ytx beta se pval", "1:100:A:G rs1 900 5 .2 .1 .01"),
    "PRS-CS": ("1 rs1 100 G A .2",),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_gives_the_same_row(dialect):
    (row,) = read_sumstats(write("gwas", *DIALECTS[dialect])).rows.itertuples()
    assert (row.chrom, row.pos, row.effect, row.other) == (1, 100, "G", "A")
    assert row.beta == pytest.approx(0.2)
    assert dialect == "PRS-CS" or row.logp == pytest.approx(2)


@pytest.mark.parametrize(
    ("name", "effect", "other", "pos", "beta"),
    [
        ("bolt.example.stats.gz", "T", "A", 2748, 0.485396),
        ("fastgwa.ukb_height_chr22.gz", "A", "G", 16871137, -0.0027253),
        ("gwas-ssf.spec_example.tsv", "A", "G", 869388, -0.016619),
        ("gwascatalog.new_format_GCST90293086.h.tsv.gz", "G", "A", 1026830, 0.0337379),
        ("metal.CAD_vanderHarst2018.tsv.gz", "A", "T", 120148567, 0.0099),
        ("plink2.egfr_sim.glm.linear.gz", "T", "C", 932255, -0.192984),
        ("regenie.binary_firth.regenie.gz", "1", "2", 1, 0.0775674),
        ("saige.v1.binary.txt.gz", "C", "A", 4, -0.0665671),
    ],
)
def test_real_files(data, name, effect, other, pos, beta):
    rows = read_sumstats(str(data / "sumstats" / name)).rows
    assert tuple(rows.loc[0, ["effect", "other", "pos", "beta"]]) == (effect, other, pos, beta)
    assert np.isfinite(rows.logp).all()


def test_tractor_needs_an_ancestry_chosen():
    path = write("gwas", "CHR POS ID REF ALT beta_anc0 pval_anc0 beta_anc1 pval_anc1", "1 100 rs1 A G .1 .1 .2 .01")
    with pytest.raises(InputError, match="beta=beta_anc0"):
        read_sumstats(path)
    assert tuple(read_sumstats(path, {"beta": "beta_anc1"}).rows.loc[0, ["effect", "beta", "logp"]]) == ("G", 0.2, 2)


def test_columns_named_by_hand():
    path = write("gwas", "name risk rest size prob", "rs1 G A .2 1e-400")
    by_hand = {"id": "name", "effect": "risk", "other": "rest", "beta": "size", "p": "prob"}
    assert read_sumstats(path, by_hand).rows.logp[0] == 400


def test_a_log_p_called_p_is_refused():
    with pytest.raises(InputError, match="neglog10p"):
        read_sumstats(write("gwas", "SNP A1 A2 BETA P", "rs1 G A .2 7.3"))


@pytest.mark.parametrize(
    ("header", "row", "n", "freq"),
    [
        ("SNP A1 A2 FRQ_A_300 FRQ_U_600 OR SE P", "rs1 G A .4 .3 1.2 .1 .1", 800, 0.3),
        ("SNP A1 A2 FRQ_A_300 FRQ_U_600 OR SE P Nca Nco Neff_half", "rs1 G A .4 .3 1.2 .1 .1 300 600 350", 700, 0.3),
        ("CHR POS REF ALT all_meta_AF inv_var_meta_beta N_case N_ctrl n_bbk", "1 1 A G .3 .2 300 600 4", 800, 0.3),
        ("CHR POS REF ALT all_meta_N all_inv_var_meta_beta", "1 1 A G 4 .2", np.nan, np.nan),
        ("variant minor_allele minor_AF n_complete_samples beta", "1:1:A:G A .3 900 .2", 900, 0.7),
        ("CHROM POS REF ALT N_INFORMATIVE AF ALT_EFFSIZE", "1 1 A G 900 .3:.4:.2 .2", 900, 0.3),
        ("CHROM POS ID REF ALT QUAL FILTER INFO FORMAT s", "1 1 . A G . . . ES:AF:SS:NC .2:.3:900:300", 800, 0.3),
        ("CHR BP SNP A1 A2 N P P(R) OR OR(R) Q I", "1 1 rs1 G A 200 .1 .1 1.2 1.2 .5 0", np.nan, np.nan),
        ("SNP A1 A2 BETA SE N", "rs1 G A .2 .1 3", np.nan, np.nan),
    ],
)
def test_sample_sizes_and_frequencies(header, row, n, freq):
    rows = read_sumstats(write("gwas", header, row)).rows
    np.testing.assert_allclose(rows.loc[0, ["n", "freq"]].astype(float), [n, freq])


@pytest.mark.parametrize("lacking", [[], ["N"], ["EAF"], ["N", "EAF"], ["SE"], ["P"]])
@given(st.integers(0, 999), st.sampled_from([1e-3, 1, 1e3]))
@settings(max_examples=5)
def test_absurd_rows_go_and_major_genes_stay_in_any_units(lacking, seed, unit):
    rng = np.random.default_rng(seed)
    freq = np.r_[0.3, 0.3, 0.3, 0.2, 1e-4, 2e-5, rng.uniform(0.01, 0.99, 60)]
    se = (2 * freq * (1 - freq) * 50_000) ** -0.5
    beta = se * rng.normal(0, 1.3, len(freq))
    beta[3:6] = 1.5, 4, 6  # a gene that explains 72%, and two rare variants of large effect
    se[3] *= 0.53
    gwas = pd.DataFrame(
        {"SNP": range(len(freq)), "A1": "G", "EAF": freq, "N": 50_000, "P": 2 * norm.sf(abs(beta / se))}
    )
    gwas.loc[:2, "P"] = 0.3
    beta[:3] = 1000, -50, 20
    gwas.assign(BETA=beta * unit, SE=se * unit).drop(columns=lacking).to_csv("gwas", index=False)
    assert list(read_sumstats("gwas").rows["id"]) == [str(row) for row in range(3, len(freq))]


def test_the_betas_of_trait_raising_alleles_are_not_taken_for_odds_ratios():
    rows = [f"rs{row} G {beta} {beta / 6} 2e-9" for row, beta in enumerate(np.linspace(0.9, 1.3, 20))]
    assert read_sumstats(write("gwas", "SNP A1 BETA SE P", *rows)).rows.beta[0] == 0.9
    with pytest.raises(InputError, match="look like betas"):
        read_sumstats(write("gwas", "SNP A1 OR SE P", *rows))


def test_a_major_gene_among_shrunken_effects_and_their_posterior_sds_stays():
    rows = [f"rs{row} G .3 {1e-7 * (row - 20)} 2e-5" for row in range(40)]
    path = write("gwas", "SNP A1 A1Frq A1Effect SE", "major G .3 .2 .01", *rows)
    assert read_sumstats(path).rows.beta[0] == 0.2


def test_an_info_column_of_notes_is_no_imputation_quality():
    assert read_sumstats(write("gwas", "SNP A1 BETA P INFO", "rs1 G .2 .1 typed;MAC=9")).rows["info"].isna().all()
