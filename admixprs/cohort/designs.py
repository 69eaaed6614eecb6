"""Design files as a cohort, and what they remember of how their variants were chosen."""

import dataclasses
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np
import pandas as pd

from admixprs.cohort.ancestry import LocalAncestry, join_calls
from admixprs.cohort.assembly import open_genotypes
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.gwas_results import GwasResults
from admixprs.cohort.people import rows_of
from admixprs.cohort.study import Study
from admixprs.errors import InputError
from admixprs.formats.chromosomes import expand_paths
from admixprs.formats.design import DesignFile, DesignWriter
from admixprs.formats.tracts import AncestryCalls
from admixprs.options.gaudi_fit import GaudiFitOptions
from admixprs.options.shared import CohortOptions
from admixprs.runtime.journal import journal


@dataclass
class Selection:
    p_max: float = 1
    gwas: GwasResults | None = None
    fingerprint: str | None = None
    folds: pd.DataFrame = field(default_factory=pd.DataFrame)

    def restore_folds(self, study: Study, options: GaudiFitOptions) -> tuple[Study, bool]:
        """The folds that the designs were screened in, if this is the study that they were screened for."""
        if self.fingerprint is None:
            return study, False
        if self.fingerprint != study.fingerprint():
            journal.warn("The design was screened with other people, phenotype values or covariates than this fit has.")
            return study, False
        count = int(self.folds.fold.max()) + 1
        if {options.folds, options.outer_folds} - {None, count}:
            raise InputError(f"The design was screened in {count} folds, so --folds and --outer-folds must be {count}.")
        folds = self.folds.fold.to_numpy()[rows_of(study.genotypes.people, self.folds, "The design")]
        if pd.Series(folds).groupby(study.family).nunique().max() > 1:
            raise InputError("The design's folds split relatives. Give lanc-design the same --king.")
        return dataclasses.replace(study, folds=folds), True


def open_designs(options: CohortOptions) -> tuple[Genotypes, LocalAncestry, Selection]:
    designs = [DesignFile(path) for pattern in options.design for path in expand_paths(pattern)]
    genotypes, ancestry = join_calls(_calls_once(designs), open_genotypes(options, designs))
    return genotypes, ancestry, _selection(designs, genotypes)


def join_designs(designs: list[DesignFile], file: BinaryIO) -> None:
    """Parts that hold different variants of the same people, in order, as one design."""
    _require_same_screening(designs)
    first, calls = designs[0], _calls_once(designs)
    if len(calls) > 1:
        raise InputError("The parts hold different people or ancestries. Give each the same --keep and --lanc.")
    if "fold" in first.people and len({tuple(design.facts["chromosomes"]) for design in designs}) > 1:
        raise InputError("The parts were screened with different global ancestry. Give each every chromosome's --lanc.")
    runs = [(design, own) for design in designs for own in design.variants.groupby("chrom").indices.items()]
    writer, tables = DesignWriter(file), []
    for design, (_, rows) in sorted(runs, key=lambda run: run[1][0]):
        design.copy_records(rows, writer)
        tables.append(design.variants.iloc[rows].drop(columns=["record", "allele"]))
    writer.finish(first.people, pd.concat(tables), calls[0].chromosomes, first.facts)


def _calls_once(designs: list[DesignFile]) -> list[AncestryCalls]:
    """Parts of one cohort each hold every chromosome's ancestry lengths, and the tracts of their own."""
    joined: dict[tuple[tuple[str, ...], ...], AncestryCalls] = {}
    for design in designs:
        key = tuple(design.people.iid), tuple(design.people.fid), tuple(design.facts["ancestries"])
        calls = joined.setdefault(key, design.ancestry)
        for chrom, tracts in design.ancestry.chromosomes.items():
            if len(tracts.codes) or chrom not in calls.chromosomes:
                calls.chromosomes[chrom] = tracts
    return list(joined.values())


def _require_same_screening(designs: list[DesignFile]) -> None:
    first = designs[0]
    for design in designs[1:]:
        same_facts = all(design.facts.get(key) == first.facts.get(key) for key in ("chosen_by", "fingerprint"))
        if not same_facts or ("fold" in first.people and not _folds_by_id(design).equals(_folds_by_id(first))):
            raise InputError(
                f"{first.path} and {design.path} were screened differently. "
                "Make every part with the same people, phenotype, covariates, GWAS and seed."
            )


def _selection(designs: list[DesignFile], genotypes: Genotypes) -> Selection:
    _require_same_screening(designs)
    first = designs[0]
    selection = Selection(
        min(design.facts["p_max"] for design in designs), None, first.facts.get("fingerprint"), first.people
    )
    if "gwas_logp" in genotypes.variants:
        logp, z = genotypes.variants.gwas_logp.to_numpy(), genotypes.variants.gwas_z.to_numpy()
        blank = np.full(len(z), np.nan)
        selection.gwas = GwasResults("the design's GWAS", blank, blank, z, logp, blank, blank)
    return selection


def _folds_by_id(design: DesignFile) -> pd.Series:
    return design.people.set_index(["fid", "iid"]).fold.sort_index()
