"""Inputs that several commands open in the same way."""

from admixprs.cohort.ancestry import LocalAncestry, join_calls, read_calls
from admixprs.cohort.assembly import open_genotypes
from admixprs.cohort.designs import Selection, open_designs
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.gwas_results import GwasResults, align_gwas
from admixprs.cohort.phase import check_phase
from admixprs.cohort.phenotypes import check_phenotype_files
from admixprs.cohort.study import with_known_ancestry
from admixprs.commands.part_checks import missing_parts, whole_of
from admixprs.errors import InputError, UsageError
from admixprs.formats.chromosomes import AUTOSOMES, expand_paths, parse_chromosomes
from admixprs.formats.parts import find_parts
from admixprs.formats.streams import input_path
from admixprs.formats.sumstats import read_sumstats
from admixprs.formats.sumstats_dialects import parse_columns_by_hand
from admixprs.options.declare import given_paths
from admixprs.options.shared import CohortOptions, LancOptions, PhenotypeOptions, SumstatsOptions


def check_small_inputs(options: LancOptions) -> None:
    """Listing a VCF or reading calls can take an hour, and a slip in a small table should not wait for that."""
    if options.lanc or getattr(options, "vcf", None):
        for path in given_paths(options, "keep", "remove", "king", "lanc", "sumstats", "weights"):
            if path != "self":
                input_path(expand_paths(path)[0])
        if isinstance(options, PhenotypeOptions):
            check_phenotype_files(options)


def with_ancestry(
    options: LancOptions, genotypes: Genotypes, needs_phase: bool = True
) -> tuple[Genotypes, LocalAncestry]:
    """The people with ancestry calls and the variants under them, checked for phase where that matters."""
    genotypes, ancestry = join_calls(read_calls(options.lanc, options.lanc_names, genotypes), genotypes)
    genotypes = with_known_ancestry(genotypes, ancestry)
    if needs_phase:
        check_phase(genotypes, ancestry, test_agreement=not options.no_phase_check)
    return genotypes, ancestry


def _require_every_design(options: CohortOptions) -> None:
    """One design, named in full, is taken to be meant alone."""
    if parts := find_parts(options.design)[0]:
        is_alone = len(options.design) == 1 and "{chr}" not in options.design[0]
        whole = parse_chromosomes(options.chr) or (parts[0].chromosomes if is_alone else whole_of(parts))
        if missing := missing_parts(parts, whole & AUTOSOMES):
            raise InputError(f"Designs are missing or unfinished: {'; '.join(missing)}. Make them, or give --chr.")


def open_cohort(
    options: CohortOptions, needs_ancestry: bool = True, needs_phase: bool = True
) -> tuple[Genotypes, LocalAncestry | None, Selection]:
    """A fit's genotypes and any local ancestry, from their own files or from designs."""
    check_small_inputs(options)
    if options.design:
        if options.pfile or options.bfile or options.vcf or options.lanc:
            raise UsageError("--design holds the genotypes and the ancestry. Give it without them.")
        _require_every_design(options)
        return open_designs(options)
    if options.lanc or needs_ancestry:
        return *with_ancestry(options, open_genotypes(options), needs_phase), Selection()
    return open_genotypes(options), None, Selection()


def screening_gwas(options: SumstatsOptions, genotypes: Genotypes, min_info: float = 0) -> GwasResults | None:
    """The p-values of --sumstats, which need no alleles."""
    if not options.sumstats:
        return None
    sumstats = read_sumstats(options.sumstats, parse_columns_by_hand(options.sumstats_cols, "--sumstats-cols"), False)
    sumstats.require("logp", "p-values")
    return align_gwas(sumstats, genotypes, options, min_info)
