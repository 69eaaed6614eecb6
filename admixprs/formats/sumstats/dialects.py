"""The names that GWAS files give their columns: the usual ones, and each tool's own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from admixprs.formats.sumstats import packed_columns
from admixprs.formats.sumstats.packed_columns import Columns

# A name that says what the column is wins over any dialect.
STATED_EFFECT_ALLELE = ("effect_allele", "tested_allele", "coded_allele", "coded_all")
STATED_FREQUENCY = ("effect_allele_frequency", "allelefrequency_effect", "effect_allele_freq", "EAF")

# Each role's names, in order of preference. Case and punctuation do not matter.
USUAL_NAMES = {
    "chrom": ("CHROM", "CHR", "chromosome", "chr_name", "hm_chr"),
    "pos": (
        *("BP", "POS", "position", "base_pair_location", "chr_position"),
        *("POS_b37", "POS_b38", "POS_GRCh37", "POS_GRCh38", "BEG", "BEGIN", "hm_pos"),
    ),
    "id": ("rsID", "SNP", "ID", "MarkerID", "SNPID", "MarkerName", "variant_id", "marker", "variant", "rsids"),
    "effect": (*STATED_EFFECT_ALLELE, "A1", "ALLELE1", "EA", "risk_allele", "allele", "ALT"),
    "other": (
        *("other_allele", "non_effect_allele", "noncoded_allele", "noncoded_all"),
        *("OMITTED", "ALLELE0", "Allele2", "A2", "A0", "NEA", "OA"),
    ),
    "ref": ("REF", "ref_allele"),
    "alt": ("ALT",),
    "beta": ("BETA", "Effect", "EFFECT_SIZE", "effect_weight", "logOR", "EFFSIZE", "b"),
    "or": ("OR", "odds_ratio", "hazard_ratio"),
    "se": ("SE", "standard_error", "StdErr", "SEBETA", "beta_se", "LOG(OR)_SE"),
    "z": ("Z", "Zscore", "Z_STAT"),
    "neglog10p": ("LOG10P", "NEG_LOG10_P", "neg_log_10_p_value", "pvalue_neg_log10", "neglog10_pval", "mlogp", "LP"),
    "log10p": ("log(P)",),
    "p": ("P_BOLT_LMM", "P_BOLT_LMM_INF", "P", "p_value", "pval", "P_LINREG"),
    "n": ("N_eff", "N", "OBS_CT", "NMISS", "n_total_sum", "NS", "sample_size", "N_total", "TotalSampleSize"),
    "half_n": ("Neff_half", "NEFFDIV2"),
    "cases": ("N_case", "N_cases", "NCAS", "Nca"),
    "controls": ("N_ctrl", "N_controls", "NCON", "Nco"),
    "freq": (*STATED_FREQUENCY, "A1_FREQ", "Freq1", "AF1", "AF", "FRQ", "freq"),
    "info": ("INFO", "imputationInfo", "MACH_R2", "IMPINFO"),
    "test": ("TEST",),
    "failure": ("EXTRA",),
    "harmonisation": ("hm_code",),
}


@dataclass(frozen=True)
class Dialect:
    marks: Sequence[str]  # patterns that must each match a column's `plain_name`
    columns: Mapping[str, str] = field(default_factory=dict)  # role to a pattern of names, tried before the usual ones
    never_usual: Sequence[str] = ()  # the roles whose usual names mean something else here
    unpack: Callable[[Columns], Columns] | None = None  # gives the roles that are packed within other columns


_SSF_COLUMNS = {
    "chrom": "chromosome",
    "pos": "base_pair_location",
    "beta": "beta",
    "or": "odds_ratio|hazard_ratio",
    "se": "standard_error",
    "p": "p_value",
    "neglog10p": "neg_log_10_p_value",
}
_HARMONISED_COLUMNS = {
    "chrom": "hm_chrom",
    "pos": "hm_pos",
    "id": "hm_rsid",
    "effect": "hm_effect_allele",
    "other": "hm_other_allele",
    "beta": "hm_beta",
    "or": "hm_odds_ratio",
    "freq": "hm_effect_allele_frequency",
}
_HTP_COLUMNS = {
    "id": "Name",
    "estimate": "Effect",
    "model": "Model",
    "trait": "Trait",
    "details": "Info",
    "freq": "AAF",
    "cases": "Num_Cases",
    "controls": "Num_Controls",
}
_META_COLUMNS = {
    "beta": "(all_)?inv_var_meta_beta",
    "freq": "all_meta_AF",
    "n": "all_meta_sample_N",
    "cases": "N_case|all_inv_var_meta_cases",
    "controls": "N_ctrl|all_inv_var_meta_controls",
}

# The first whose marks all match is the file's. Those that keep other tools' columns beside their own come first.
DIALECTS = {
    "GWAS Catalog (harmonised)": Dialect(["hmeffectallele"], _HARMONISED_COLUMNS, [*_HARMONISED_COLUMNS, "z"]),
    "GWAS-SSF": Dialect(["basepairlocation", "effectallele"], _SSF_COLUMNS, unpack=packed_columns.gwas_ssf),
    "GWAS-VCF": Dialect(
        ["qual", "filter", "info", "format"],
        {"format": "FORMAT", "details": "INFO"},
        ["info"],
        packed_columns.gwas_vcf,
    ),
    "REGENIE (HTP)": Dialect(["lcieffect", "model"], _HTP_COLUMNS, ["beta", "info"], packed_columns.regenie_htp),
    "BOLT-LMM": Dialect(["genpos", "bp", "allele0"]),
    "REGENIE": Dialect(["genpos", "allele0"], {"pos": "GENPOS"}),
    "PLINK 2": Dialect(["a1", "obsct"]),
    "CKDGen": Dialect(["posb37", "allele1", "ntotalsum"]),
    "METAL": Dialect(["allele1", "allele2", "freq1|stderr|zscore|direction"], {"n": "N|TotalSampleSize|Weight"}),
    "SAIGE": Dialect(["allele1", "allele2", "a[cf]allele2|tstat|markerid|pvaluena"], {"effect": "Allele2"}),
    "GBMI or FinnGen meta-analysis": Dialect(["(all)?invvarmetabeta"], _META_COLUMNS, ["n"]),
    "GLGC": Dialect(["pooledaltaf"], {"freq": "POOLED_ALT_AF"}),
    "RVTESTS": Dialect(
        ["ninformative"],
        {"n": "N_INFORMATIVE", "se": "ALT_EFFSIZE_SE", "frequencies": "AF|ALL_AF", "term": "Test"},
        ["freq", "test"],
        packed_columns.rvtests,
    ),
    "EPACTS": Dialect(["markerid", "callrate"], {"count": "AC"}, unpack=packed_columns.epacts),
    "Neale lab": Dialect(
        ["variant", "minorallele|ytx|ncompletesamples"],
        {"site": "variant", "n": "n_?complete_?samples"},
        unpack=packed_columns.neale,
    ),
    "PGC daner": Dialect(
        [r"frqu\d+|fcon"], {"freq": r"FRQ_U_\d+|FCON", "case_freq": r"FRQ_A_\d+"}, unpack=packed_columns.daner
    ),
    "Tractor": Dialect(["betaanc0"]),
    "PLINK 1.9 meta-analysis": Dialect([r"p\(r\)", "n"], never_usual=["n"]),  # N counts studies
    "fastGWA": Dialect(["a1", "a2", "af1"]),
    "PLINK 1.9": Dialect(["snp", "bp", "a1", "nmiss|fa"]),
    "generic": Dialect([]),
}

# MungeSumstats writes these first, with A2 as the effect allele. Other such files mean A1, so the values decide.
MUNGED_START = ["SNP", "CHR", "BP", "A1", "A2"]
MUNGED_ONLY = r"LP|FLIPPED|IMPUTATION_\w+"
