"""APOL1 risk genotypes. Nothing here is imputed: what the calls leave open stays open."""

import itertools

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.genotypes import Genotypes
from admixprs.core.apol1 import APOL1_CHROMOSOME
from admixprs.errors import InputError
from admixprs.runtime.journal import journal

# Name: rsIDs, position by build, REF, risk allele.
_SNPS = {
    "G1_S342G": (["rs73885319"], {"GRCh37": 36661906, "GRCh38": 36265860}, "A", "G"),
    "G1_I384M": (["rs60910145"], {"GRCh37": 36662034, "GRCh38": 36265988}, "T", "G"),
    "N264K": (["rs73885316"], {"GRCh37": 36661674, "GRCh38": 36265628}, "C", "A"),
}
_G2_IDS, _G2_START = ["rs71785313", "rs143830837", "rs1317778148"], {"GRCh37": 36662041, "GRCh38": 36265995}
_G2_CONTEXT, _G2_LENGTH = "AATAATTATAA", 6  # the deletion can be written anywhere along these bases
_COMPLEMENTS = str.maketrans("ACGT", "TGCA")
_NEAR_WHOLE = 0.1 + 1e-4


def _g2_allele(ref: str, alt: str, offset: int | None) -> str | None:
    """The deletion allele, if this is G2 at `offset` bases from its leftmost spelling."""
    if {ref, alt} == {"I", "D"}:
        return "D"
    short, long = sorted((ref, alt), key=lambda allele: len(allele.strip("-*.")))
    if len(long) - len(short.strip("-*.")) != _G2_LENGTH or not long.startswith(short.strip("-*.")):
        return None
    starts = range(len(_G2_CONTEXT)) if offset is None or short in "-*." else [offset]
    fits = any(
        long[: len(_G2_CONTEXT) - start] == _G2_CONTEXT[start : start + len(long)] for start in starts if start <= 5
    )
    return short if fits else None


def find_sites(variants: pd.DataFrame, build: str | None) -> dict[str, list[tuple[int, bool, str | None]]]:
    """For each site, its records: the row, whether the risk allele is REF, and the build that its position shows."""
    ids = [name for names, *_ in _SNPS.values() for name in names] + _G2_IDS
    rows = np.flatnonzero(variants.chrom == APOL1_CHROMOSOME)
    near = variants.iloc[rows].set_axis(rows)
    near = near[near["id"].isin(ids) | np.any([abs(near.pos - start) < 500 for start in _G2_START.values()], axis=0)]
    sites: dict[str, list[tuple[int, bool, str | None]]] = {name: [] for name in [*_SNPS, "G2"]}
    for row, variant in near.iterrows():
        for name, (names, positions, ref, risk) in _SNPS.items():
            own = next((key for key, pos in positions.items() if pos == variant.pos and build in (None, key)), None)
            for alleles in (ref + risk, (ref + risk).translate(_COMPLEMENTS)):
                if (own or variant["id"] in names) and {variant.ref, variant.alt} == set(alleles):
                    sites[name].append((row, variant.ref == alleles[1], own))
        own = next(
            (key for key, pos in _G2_START.items() if 0 <= variant.pos - pos <= 5 and build in (None, key)), None
        )
        if own or variant["id"] in _G2_IDS:
            deletion = _g2_allele(variant.ref, variant.alt, variant.pos - _G2_START[own] if own else None)
            if deletion is not None and not (deletion == variant.ref and variant.multiallelic):
                sites["G2"].append((row, deletion == variant.ref, own))
    if any(not is_ref for _, is_ref, _ in sites["G2"]):  # beside a plain G2, the reverse spelling is an insertion
        sites["G2"] = [record for record in sites["G2"] if not record[1]]
    return sites


def find_build(variants: pd.DataFrame) -> str | None:
    """The genome build, where the positions of APOL1's sites show it."""
    sites = find_sites(variants, None)
    votes = {build: sum(any(record[2] == build for record in found) for found in sites.values()) for build in _G2_START}
    return max(votes, key=votes.__getitem__) if len(set(votes.values())) > 1 else None


def _whole(values: Array) -> Array:
    return np.where((values >= 0) & (np.abs(values - values.round()) <= _NEAR_WHOLE), values.round(), np.nan)


def _site_calls(genotypes: Genotypes, records: list[tuple[int, bool, str | None]]) -> tuple[Array, Array]:
    """Copies (people,) and each haplotype's allele (people, 2), NaN where unknown. Several records count once."""
    copies, sides = np.full(len(genotypes.people), np.nan), np.full((len(genotypes.people), 2), np.nan)
    for row, is_ref, _ in records:
        site = genotypes.take_variants(np.array([row]), np.array([is_ref]))
        own = _whole(site.dosages(slice(1))[0].astype(float))
        better = (own > copies) | np.isnan(copies)
        copies[better], sides[better] = own[better], _whole(site.haplotypes(slice(1)).reshape(-1, 2))[better]
    return copies, np.where((copies % 2 == 0)[:, None], copies[:, None] / 2, sides)


def _active_g2(g2: Array, g2_sides: Array, n264k: Array, n264k_sides: Array) -> tuple[Array, Array]:
    """The fewest and the most copies of G2 without N264K, over all haplotypes that fit the calls."""
    fewest, most = np.full(len(g2), 2), np.zeros(len(g2), int)
    for pair, modifiers in itertools.product(itertools.product((0, 1), repeat=2), repeat=2):
        fits = np.ones(len(g2), bool)
        for total, sides, alleles in ((g2, g2_sides, pair), (n264k, n264k_sides, modifiers)):
            fits &= ~(np.abs(total - sum(alleles)) > 0) & ~(np.abs(sides - alleles) > 0).any(axis=1)
        active = sum(allele and not modifier for allele, modifier in zip(pair, modifiers, strict=True))
        fewest[fits], most[fits] = np.minimum(fewest[fits], active), np.maximum(most[fits], active)
    return fewest, most


def apol1_genotypes(genotypes: Genotypes, build: str | None, use_n264k: bool) -> pd.DataFrame:
    """APOL1_GENOTYPE, and APOL1_RISK: 1, 0, or NaN where the calls leave it open."""
    sites = find_sites(genotypes.variants, build or find_build(genotypes.variants))
    absent = [name for name, records in sites.items() if not records and (name != "N264K" or use_n264k)]
    if {"G1_S342G", "G1_I384M", "G2"} <= set(absent):
        raise InputError(
            "The genotypes have none of APOL1's G1 and G2 sites. Give the file that has them as --apol1-vcf."
        )
    if absent:
        journal.warn(f"The genotypes lack APOL1's {', '.join(absent)}, so the status is NA wherever that could matter.")
    calls = {name: _site_calls(genotypes, records) for name, records in sites.items()}
    g1_sites = np.array([calls["G1_S342G"][0], calls["G1_I384M"][0]])
    g1_fewest, g1_most = np.nan_to_num(g1_sites).max(axis=0), np.nan_to_num(g1_sites, nan=2).max(axis=0)
    g2 = calls["G2"][0]
    no_modifier = np.zeros(len(g2)), np.zeros((len(g2), 2))
    g2_fewest, g2_most = _active_g2(*calls["G2"], *(calls["N264K"] if use_n264k else no_modifier))
    risk = np.where(g1_fewest + g2_fewest >= 2, 1, np.where(g1_most + g2_most < 2, 0, np.nan))
    g2_seen = np.nan_to_num(g2)
    settled = ((g1_fewest == g1_most) & ~np.isnan(g2)) | (g1_fewest + g2_seen == 2)
    names = np.array([["G0/G0", "G0/G2", "G2/G2"], ["G0/G1", "G1/G2", "NA"], ["G1/G1", "NA", "NA"]])
    genotype = np.where(settled, names[g1_fewest.astype(int), g2_seen.astype(int)], "NA")
    counts = {
        "high_risk": int((risk == 1).sum()),
        "low_risk": int((risk == 0).sum()),
        "open": int(np.isnan(risk).sum()),
    }
    journal.note("APOL1", ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items()), **counts)
    return pd.DataFrame({"APOL1_GENOTYPE": genotype, "APOL1_RISK": risk})
