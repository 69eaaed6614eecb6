"""A fit's cohort: genotypes and local ancestry, from their own files or from designs."""

from admixprs.cohort.ancestry import LocalAncestry, join_calls
from admixprs.cohort.assembly import join_files, report_files, without_repeats
from admixprs.cohort.designs import Selection, ancestry_in_designs, selection_of
from admixprs.cohort.file_variants import FileVariants
from admixprs.cohort.genotypes import Genotypes
from admixprs.core.chromosomes import AUTOSOMES
from admixprs.errors import InputError, UsageError
from admixprs.formats.paths import expand_paths
from admixprs.formats.stored.design import DesignFile
from admixprs.formats.stored.parts import find_parts, missing_parts, whole_of
from admixprs.formats.streams import input_path
from admixprs.inputs.ancestry import name_ancestries, with_ancestry
from admixprs.inputs.genotypes import open_genotypes
from admixprs.inputs.phenotypes import check_phenotype_files
from admixprs.inputs.variants import parse_chromosomes
from admixprs.options.declare import given_paths
from admixprs.options.shared import CohortOptions, LancOptions, PhenotypeOptions


def check_small_inputs(options: LancOptions) -> None:
    """Listing a VCF or reading calls can take an hour, and a slip in a small table should not wait for that."""
    if options.lanc or getattr(options, "vcf", None):
        for path in given_paths(options, "keep", "remove", "king", "lanc", "sumstats", "weights"):
            if path != "self":
                input_path(expand_paths(path)[0])
        if isinstance(options, PhenotypeOptions):
            check_phenotype_files(options)


def _require_every_design(options: CohortOptions) -> None:
    """One design, named in full, is taken to be meant alone."""
    if parts := find_parts(options.design)[0]:
        is_alone = len(options.design) == 1 and "{chr}" not in options.design[0]
        whole = parse_chromosomes(options.chr) or (parts[0].chromosomes if is_alone else whole_of(parts))
        if missing := missing_parts(parts, whole & AUTOSOMES):
            raise InputError(f"Designs are missing or unfinished: {'; '.join(missing)}. Make them, or give --chr.")


def open_cohort(
    options: CohortOptions, needs_ancestry: bool = True, needs_phase: bool = True, with_x: bool = False
) -> tuple[Genotypes, LocalAncestry | None, Selection]:
    """A fit's genotypes and any local ancestry, from their own files or from designs."""
    check_small_inputs(options)
    if options.design:
        if options.genotype_files or options.lanc:
            raise UsageError("--design holds the genotypes and the ancestry. Give it without them.")
        _require_every_design(options)
        return open_designs(options)
    genotypes = without_repeats(open_genotypes(options))
    if options.lanc or needs_ancestry:
        return *with_ancestry(options, genotypes, needs_phase, with_x), Selection()
    return genotypes, None, Selection()


def open_designs(options: CohortOptions) -> tuple[Genotypes, LocalAncestry, Selection]:
    designs = [DesignFile(path) for pattern in options.design for path in expand_paths(pattern)]
    stored = join_files([FileVariants(design) for design in designs])
    report_files(stored)
    calls = name_ancestries(ancestry_in_designs(designs), options.lanc_names)
    genotypes, ancestry = join_calls(calls, without_repeats(open_genotypes(options, stored)))
    return genotypes, ancestry, selection_of(designs, genotypes)
