"""The two scans of `gwas`, plain and by ancestry, each as a function of a run of variants."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.allele_counts import allele_counts, call_sums
from admixprs.cohort.ancestry import LocalAncestry
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.phenotypes import (
    Trait,
    covariate_basis,
)
from admixprs.cohort.variant_filters import QualityFilter, first_reasons
from admixprs.commands.gwas_tables import Sites
from admixprs.formats.chromosomes import X
from admixprs.methods.ancestry_association import AncestryAssociations, AncestryTests
from admixprs.methods.gwas import PhenotypeTests, for_chromosome_x
from admixprs.methods.linear_association import Associations
from admixprs.options.gwas import GwasOptions


@dataclass
class Chunk:
    """The results for a run of variants, formatted by the thread that made them."""

    rows: Array  # the variants that pass the filters
    dropped: dict[str, int]
    texts: list[Array]  # for each output file
    logp: list[Array]  # for each phenotype


def plain_scan(
    options: GwasOptions, genotypes: Genotypes, traits: list[Trait], covariates: pd.DataFrame
) -> Callable[[slice], Chunk]:
    quality, imputation = QualityFilter.of(options), genotypes.variants.quality.to_numpy()
    tests = {False: PhenotypeTests(covariate_basis(covariates), traits)}
    if X in genotypes.chrom:
        tests[True] = PhenotypeTests(*for_chromosome_x(covariates, traits, genotypes.people.sex.to_numpy()))

    def test(chunk: slice) -> Chunk:
        males, on_x = genotypes.haploid_people(chunk), bool(genotypes.chrom[chunk.start] == X)
        dropped: Counter[str] = Counter()
        parts = []
        for block in genotypes.blocks(span=chunk):
            calls = genotypes.dosages(block)
            sums = call_sums(calls)
            copies, alleles = allele_counts(calls, sums, males)
            kept, reasons = first_reasons(
                len(calls), quality.reasons(imputation[block], sums[:, 0] / calls.shape[1], copies, alleles)
            )
            dropped.update(reasons)
            if kept.any():
                calls = calls if kept.all() else calls[kept]
                parts.append(
                    (block.start + np.flatnonzero(kept), (2 * copies > alleles)[kept], tests[on_x](calls, sums[kept]))
                )
        if not parts:
            return Chunk(np.empty(0), dropped, [], [])
        rows, alt_is_major, fields = (np.concatenate(values, axis=-1) for values in zip(*parts, strict=True))
        variants = genotypes.variants.iloc[rows]
        sites = Sites(variants, alt_is_major & ~np.array(variants.multiallelic) & (not options.omit_ref))
        each = [Associations(*fields[:, place]) for place in range(len(traits))]
        logp = [results.logp() for results in each]
        return Chunk(rows, dropped, list(map(sites.glm_rows, each, logp, [trait.binary for trait in traits])), logp)

    return test


def ancestry_scan(
    options: GwasOptions, genotypes: Genotypes, ancestry: LocalAncestry, traits: list[Trait], covariates: pd.DataFrame
) -> Callable[[slice], Chunk]:
    quality, imputation = QualityFilter.of(options), genotypes.variants.quality.to_numpy()
    basis = covariate_basis(covariates)
    tests = [AncestryTests(basis, trait, len(ancestry.names), options.min_copies) for trait in traits]

    def test(chunk: slice) -> Chunk:
        dropped: Counter[str] = Counter()
        rows, parts = [], []
        for block in genotypes.blocks(phased=True, span=chunk):
            calls = genotypes.haplotypes(block)
            called, copies, _ = call_sums(calls).T
            kept, reasons = first_reasons(
                len(calls), quality.reasons(imputation[block], called / calls.shape[1], copies, called)
            )
            dropped.update(reasons)
            if kept.any():
                calls, codes = calls[kept], ancestry.at(genotypes, block)[kept]
                rows.append(block.start + np.flatnonzero(kept))
                parts.append([one(calls, codes) for one in tests])
        done = Chunk(np.concatenate([np.empty(0, int), *rows]), dropped, [], [])
        sites = Sites(genotypes.variants.iloc[done.rows], np.zeros(len(done.rows), bool))
        for trait, pieces in zip(traits, zip(*parts, strict=True), strict=bool(parts)):
            results = AncestryAssociations.joined(pieces)
            effects, logp = results.effects, results.effects.logp()
            done.logp.append(results.joint_logp)
            done.texts.append(sites.ancestry_rows(results, logp))
            for code, own in enumerate(zip(*vars(effects).values(), strict=True)):
                done.texts.append(sites.glm_rows(Associations(*own), logp[code], trait.binary, results.people))
        return done

    return test
