"""Which column of a GWAS file plays which role, told from its header."""

from collections.abc import Collection, Mapping, Sequence

from admixprs.errors import InputError, UsageError
from admixprs.formats.tables.reader import Table, plain_name

# In order of preference. "A1" and "Allele1" are the effect allele everywhere but in SAIGE.
USUAL_NAMES = {
    "chrom": ("CHROM", "CHR", "chromosome", "chr_name"),
    "pos": (
        "BP",
        "POS",
        "position",
        "base_pair_location",
        "chr_position",
        "POS_b37",
        "POS_b38",
        "BEG",
        "BEGIN",
    ),
    "id": ("rsID", "SNP", "ID", "MarkerID", "SNPID", "MarkerName", "variant_id", "marker", "variant"),
    "effect": ("effect_allele", "A1", "ALLELE1", "EA", "tested_allele", "risk_allele", "allele", "ALT"),
    "other": ("other_allele", "OMITTED", "ALLELE0", "Allele2", "A2", "A0", "NEA", "OA", "non_effect_allele"),
    "ref": ("REF", "ref_allele"),
    "alt": ("ALT",),
    "beta": ("BETA", "Effect", "EFFECT_SIZE", "effect_weight", "logOR", "b"),
    "or": ("OR", "odds_ratio", "hazard_ratio"),
    "se": ("SE", "standard_error", "StdErr", "SEBETA", "LOG(OR)_SE"),
    "z": ("Z", "Zscore", "Z_STAT"),
    "neglog10p": ("LOG10P", "NEG_LOG10_P", "neg_log_10_p_value", "pvalue_neg_log10", "mlogp"),
    "log10p": ("log(P)",),
    "p": ("P_BOLT_LMM", "P_BOLT_LMM_INF", "P", "p_value", "pval", "P_LINREG"),
    "n": ("N_eff", "N", "OBS_CT", "NMISS", "n_total_sum", "NS", "sample_size", "N_total"),
    "cases": ("N_case", "N_cases"),
    "controls": ("N_ctrl", "N_controls"),
    "freq": ("effect_allele_frequency", "A1_FREQ", "Freq1", "AF1", "EAF", "POOLED_ALT_AF", "AF"),
    "info": ("INFO", "imputationInfo", "MACH_R2"),
    "test": ("TEST",),
    "failure": ("EXTRA",),
    "harmonisation": ("hm_code",),
}

# A dialect is known by a set of columns, and overrides the usual names of some roles.
_DIALECTS: dict[str, tuple[Sequence[str], dict[str, Sequence[str]]]] = {
    "SAIGE": (["AF_Allele2"], {"effect": ["Allele2"], "other": ["Allele1"], "freq": ["AF_Allele2"]}),
    "BOLT-LMM": (["GENPOS", "BP", "ALLELE0"], {}),
    "REGENIE": (["GENPOS", "ALLELE0"], {"pos": ["GENPOS"]}),
    "GWAS Catalog (harmonised)": (
        ["hm_effect_allele"],
        {
            **{role: ["hm_" + name] for role, name in [("chrom", "chrom"), ("pos", "pos"), ("id", "rsid")]},
            **{role: ["hm_" + USUAL_NAMES[role][0]] for role in ("effect", "other", "beta", "freq")},
            "or": ["hm_odds_ratio"],
            "z": [],
        },
    ),
    "GWAS-SSF": (["base_pair_location", "effect_allele"], {}),
    "METAL": (["MarkerName", "Allele1", "Allele2"], {"n": ["N", "TotalSampleSize", "Weight"]}),
    "CKDGen": (["Pos_b37", "Allele1", "n_total_sum"], {}),
    "GLGC": (["POOLED_ALT_AF"], {}),
    "EPACTS": (["MARKER_ID", "CALLRATE"], {"count": ["AC"]}),
    "Tractor": (["beta_anc0"], {}),
    "PLINK 2": (["A1", "OBS_CT"], {}),
    "PLINK 1.9": (["SNP", "BP", "A1"], {}),
    "fastGWA": (["A1", "A2", "AF1"], {}),
}


def looks_like_header(names: list[str], by_hand: Mapping[str, str]) -> bool:
    known = {plain_name(name) for group in [*USUAL_NAMES.values(), by_hand.values()] for name in group}
    return len(known.intersection(names)) >= 2


def parse_columns_by_hand(
    words: Sequence[str], flag: str, roles: Collection[str] = tuple(USUAL_NAMES)
) -> dict[str, str]:
    pairs = [word.partition("=") for word in words]
    for role, _, column in pairs:
        if role not in roles or not column:
            raise UsageError(f"{flag} takes ROLE=COLUMN, not '{role}'. Roles: {', '.join(roles)}.")
    return {role: column for role, _, column in pairs}


def assign_roles(
    table: Table, by_hand: Mapping[str, str], need_effects: bool, only: Collection[str] = ()
) -> tuple[str, dict[str, str]]:
    """The dialect's name, and the column of each role that the file has, or `only` of those."""
    dialect = next((name for name, (marks, _) in _DIALECTS.items() if all(map(table.find, marks))), "generic")
    names = {**USUAL_NAMES, **_DIALECTS.get(dialect, ((), {}))[1]}
    chosen = {role: table.require(column) for role, column in by_hand.items()}
    for alternatives in ({"beta", "or"}, {"p", "neglog10p", "log10p"}):
        if alternatives & chosen.keys():
            names = {role: usual for role, usual in names.items() if role not in alternatives}
    enough = ("beta", "or") if need_effects else ("beta", "or", "p")
    suffix = "" if only else _result_suffix(table, chosen, any(table.find(*names.get(role, ())) for role in enough))
    roles = {}
    for role, usual in names.items():
        column = table.find(*(name + suffix for name in usual)) or table.find(*usual)
        if column and (column not in chosen.values() or role in ("ref", "alt")):
            roles[role] = column
    return dialect, {role: column for role, column in (roles | chosen).items() if role in (only or [role])}


def _result_suffix(table: Table, chosen: Mapping[str, str], has_one_result: bool) -> str:
    """Tractor and REGENIE's --no-split give several results side by side, as beta_anc0 or BETA.Y1."""
    betas = [column for column in table.columns if column.lower().startswith("beta")]
    if "beta" in chosen:
        return chosen["beta"][4:] if chosen["beta"] in betas else ""
    if has_one_result or "or" in chosen or not betas:
        return ""
    if len(betas) > 1:
        raise InputError(
            f"{table.path} holds several results ({', '.join(betas)}). "
            f"Choose one, as in --sumstats-cols beta={betas[0]}."
        )
    return betas[0][4:]
