"""Inputs that several commands open in the same way."""

from admixprs.cohort.ancestry import LocalAncestry, join_calls, read_calls
from admixprs.cohort.assembly import open_genotypes
from admixprs.cohort.designs import Selection, open_designs
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.gwas_results import GwasResults, align_gwas
from admixprs.cohort.phase import check_phase
from admixprs.cohort.study import with_known_ancestry
from admixprs.commands.parts import missing_parts, whole_of
from admixprs.errors import InputError, UsageError
from admixprs.formats.chromosomes import parse_chromosomes
from admixprs.formats.parts import find_parts
from admixprs.formats.sumstats import read_sumstats
from admixprs.formats.sumstats_dialects import parse_columns_by_hand
from admixprs.options.shared import CohortOptions, LancOptions, SumstatsOptions


def with_ancestry(
    options: LancOptions, genotypes: Genotypes, needs_phase: bool = True
) -> tuple[Genotypes, LocalAncestry]:
    """The people with ancestry calls and the variants under them, checked for phase where that matters."""
    genotypes, ancestry = join_calls(read_calls(options.lanc, options.lanc_names, genotypes), genotypes)
    genotypes = with_known_ancestry(genotypes, ancestry)
    if needs_phase:
        check_phase(genotypes, ancestry, test_agreement=not options.no_phase_check)
    return genotypes, ancestry


def open_cohort(
    options: CohortOptions, needs_ancestry: bool = True, needs_phase: bool = True
) -> tuple[Genotypes, LocalAncestry | None, Selection]:
    """A fit's genotypes and any local ancestry, from their own files or from designs."""
    if options.design:
        if options.pfile or options.bfile or options.vcf or options.lanc:
            raise UsageError("--design holds the genotypes and the ancestry. Give it without them.")
        parts = find_parts(options.design)[0]
        if len(parts) > 1 and (missing := missing_parts(parts, parse_chromosomes(options.chr) or whole_of(parts))):
            raise InputError(f"Designs are missing or unfinished: {'; '.join(missing)}. Make them, or give --chr.")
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
