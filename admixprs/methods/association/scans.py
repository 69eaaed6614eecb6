"""A GWAS over a run of neighbouring variants: read, filter by quality, and test, plainly or by local ancestry."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.ancestry import LocalAncestry
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.phenotypes import Trait, covariate_basis
from admixprs.cohort.variant_filters import FilteredBlock, QualityFilter
from admixprs.core.chromosomes import X
from admixprs.methods.association.by_ancestry import AncestryAssociations, AncestryTests
from admixprs.methods.association.linear import Associations
from admixprs.methods.association.phenotypes import PhenotypeTests, for_chromosome_x


@dataclass
class ScannedRun:
    """The results for the variants of a run that pass the quality filter."""

    rows: Array  # among the genotypes' variants
    dropped: dict[str, int]  # the other variants, by reason
    alt_is_major: Array
    plain: list[Associations] = field(default_factory=list)  # for each phenotype; empty with local ancestry
    by_ancestry: list[AncestryAssociations] = field(default_factory=list)  # for each phenotype; empty without it


class Scan:
    def __init__(
        self,
        genotypes: Genotypes,
        ancestry: LocalAncestry | None,
        traits: list[Trait],
        covariates: pd.DataFrame,
        quality: QualityFilter,
        min_copies: float,
    ) -> None:
        """With `ancestry`, an ancestry is tested where it has `min_copies` of each allele."""
        self.genotypes = genotypes
        self.ancestry = ancestry
        self.traits = traits
        self._quality = quality
        basis = covariate_basis(covariates)
        if ancestry:
            self._ancestry_tests = [AncestryTests(basis, trait, len(ancestry.names), min_copies) for trait in traits]
            return
        self._autosomal_tests = PhenotypeTests(basis, traits)
        if X in genotypes.chrom:
            self._x_tests = PhenotypeTests(*for_chromosome_x(covariates, traits, genotypes.people.sex.to_numpy()))

    def _test(self, block: slice, passing: FilteredBlock) -> Any:
        if self.ancestry:
            codes = self.ancestry.at(self.genotypes, passing.rows)
            return [test(passing.calls, codes) for test in self._ancestry_tests]
        tests = self._x_tests if self.genotypes.chrom[block.start] == X else self._autosomal_tests
        return tests(passing.calls, passing.sums)

    def __call__(self, span: slice) -> ScannedRun:
        """Test the variants of `span`, which lies on one chromosome."""
        read = self.genotypes.haplotypes if self.ancestry else self.genotypes.dosages
        rows = [np.empty(0, int)]
        alt_is_major = [np.empty(0, bool)]
        results = []
        dropped = Counter[str]()
        for block in self.genotypes.blocks(phased=bool(self.ancestry), span=span):
            passing = self._quality.apply(self.genotypes, block, read(block))
            dropped.update(passing.dropped)
            if len(passing.rows):
                rows.append(passing.rows)
                alt_is_major.append(2 * passing.counts.copies > passing.counts.alleles)
                results.append(self._test(block, passing))
        scanned = ScannedRun(np.concatenate(rows), dropped, np.concatenate(alt_is_major))
        if self.ancestry:
            scanned.by_ancestry = [AncestryAssociations.joined(pieces) for pieces in zip(*results, strict=True)]
        elif results:
            fields = np.concatenate(results, axis=-1)
            scanned.plain = [Associations(*fields[:, place]) for place in range(len(self.traits))]
        return scanned
