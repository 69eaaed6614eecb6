"""The values that some dialects pack within another column. Each function gives the roles that it finds there."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from admixprs.errors import InputError
from admixprs.formats.sumstats.variant_columns import sites_in_ids, whole_positions
from admixprs.formats.tables.numbers import require_numbers

Columns = dict[str, pd.Series]  # by role

_VCF_ROLES = {
    "ES": "beta",
    "SE": "se",
    "LP": "neglog10p",
    "EZ": "z",
    "AF": "freq",
    "SI": "info",
    "SS": "n",
    "NS": "n",
    "NC": "cases",
}


def _extract(text: pd.Series, pattern: str) -> pd.Series:
    """What the pattern's group `value` matches, or ''."""
    found = pc.struct_field(pc.extract_regex(pa.array(text, pa.large_string()), pattern), "value")
    return pd.Series(pd.array(found.fill_null(""), "str"))


def _numbers(text: pd.Series, what: str) -> pd.Series:
    return pd.Series(require_numbers(text, what))


def _alleles_in_ids(columns: Columns, ids: pd.Series) -> Columns:
    """ALT is the effect allele, unless the file has columns of alleles too."""
    if "effect" in columns:
        return {}
    sites = sites_in_ids(ids)
    return {"chrom": sites.chrom, "pos": whole_positions(sites.pos), "effect": sites.alt, "ref": sites.ref}


def epacts(columns: Columns) -> Columns:
    alleles = _alleles_in_ids(columns, columns["id"])
    has_counts = {"count", "n"} <= columns.keys()
    return alleles | ({"freq": columns["count"] / (2 * columns["n"])} if has_counts else {})


def neale(columns: Columns) -> Columns:
    return _alleles_in_ids(columns, columns["site"])


def gwas_ssf(columns: Columns) -> Columns:
    """ref_allele holds EA or OA, not a base."""
    if "ref" not in columns or "effect" not in columns:
        return {}
    says = columns["ref"]
    return {"ref": says.mask(says == "EA", columns["effect"]).mask(says == "OA", columns.get("other", ""))}


def daner(columns: Columns) -> Columns:
    """The names FRQ_A_<cases> and FRQ_U_<controls> hold the sample sizes, for files without their own columns."""
    if {"cases", "n", "half_n"} & columns.keys() or not {"case_freq", "freq"} <= columns.keys():
        return {}
    sizes = {"cases": columns["case_freq"], "controls": columns["freq"]}
    counts = {role: str(column.name).rpartition("_")[2] for role, column in sizes.items()}
    return {role: pd.Series(float(count), sizes[role].index) for role, count in counts.items() if count.isdecimal()}


def rvtests(columns: Columns) -> Columns:
    found = {}
    if "frequencies" in columns:  # for a binary trait, all:cases:controls
        found["freq"] = _numbers(_extract(columns["frequencies"], "^(?P<value>[^:]*)"), "RVTESTS' AF")
    if "term" in columns:  # the variant as CHROM:POS, or a covariate's name
        found["test"] = columns["term"].mask(columns["term"].str.contains(":", regex=False), "ADD")
    return found


def regenie_htp(columns: Columns) -> Columns:
    """Effect is a beta under the model LR and else a ratio, for score tests a crude one. Info has the fitted beta."""

    def detail(key: str) -> pd.Series:
        text = columns.get("details", columns["model"])
        return _numbers(_extract(text, f"(?:^|;){key}=(?P<value>[^;]*)"), f"REGENIE's {key}")

    if "trait" in columns and len(traits := columns["trait"].unique()) > 1:
        raise InputError(f"The REGENIE results are of several traits ({', '.join(traits[:5])}). Keep the rows of one.")
    found = {"se": detail("REGENIE_SE"), "neglog10p": detail("LOG10P"), "info": detail("INFO")}
    found["test"] = _extract(columns["model"], "^(?P<value>.*?)(?:-WGR)?(?:-(?:LR|LOG|SPA|FIRTH|POISSON|COX))*$")
    if "estimate" in columns:
        estimate = columns["estimate"]
        beta = estimate.where(columns["model"].str.endswith("-LR"), np.log(estimate.where(estimate > 0)))
        found["beta"] = detail("REGENIE_BETA").fillna(beta)
    if "cases" in columns:  # a quantitative trait's people are all counted as cases
        found["n"] = columns["cases"]
    return found


def gwas_vcf(columns: Columns) -> Columns:
    """Each row's FORMAT names the fields of the study's column. Effects are of ALT."""
    layouts, formats = pd.factorize(columns["format"])
    if "study" not in columns or not any({"ES", "EZ", "LP"}.intersection(keys.split(":")) for keys in formats):
        raise InputError(
            "The VCF is no GWAS-VCF: it has no study with the fields ES, EZ or LP. Does it hold genotypes?"
        )
    is_biallelic = np.array(~columns["alt"].str.contains(",", regex=False))  # as the specification demands
    fields = pc.split_pattern(pa.table({"study": columns["study"]})["study"].combine_chunks(), ":")
    lengths = np.array(pc.list_value_length(fields))
    found = {}
    for key, role in _VCF_ROLES.items():
        by_layout = [keys.split(":").index(key) if key in keys.split(":") else -1 for keys in formats]
        if max(by_layout) >= 0:
            places = np.array(by_layout)[layouts]
            absent = (places < 0) | (places >= lengths) | ~is_biallelic
            text = fields.values.take(pa.array(np.array(fields.offsets)[:-1] + places, mask=absent))
            found[role] = _numbers(pd.Series(pd.array(text, "str")), f"GWAS-VCF's {key}")
    if {"cases", "n"} <= found.keys():
        found["controls"] = found["n"] - found["cases"]
    if (unnamed := columns["id"] == ".").any():
        found["id"] = columns["id"].mask(unnamed, _extract(columns["details"], "(?:^|;)RSID=(?P<value>[^;]*)"))
    return found
