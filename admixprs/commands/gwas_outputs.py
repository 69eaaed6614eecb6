"""What follows a scan, in one run or after its parts are merged."""

from admixprs.arrays import Array
from admixprs.formats.table_writer import safe_file_name
from admixprs.methods.gwas import genomic_inflation
from admixprs.runtime.journal import journal
from admixprs.runtime.run import Run


def describe_scan(run: Run, suffix: str, phenotype: str, people: int, variants: int, histogram: Array) -> float:
    """Returns the genomic inflation."""
    inflation = genomic_inflation(histogram)
    journal.note(phenotype, f"{histogram.sum():,} tests, genomic inflation {inflation:.3f}")
    run.describe(suffix, phenotype=phenotype, people=people, variants=variants, genomic_inflation=inflation)
    return inflation


def draw_scan(run: Run, phenotype: str, chrom: Array, pos: Array, logp: Array, inflation: float) -> None:
    from admixprs.report.gwas_plots import draw_gwas

    figure = draw_gwas(phenotype, chrom, pos, logp, inflation)
    figure.savefig(run.output(f".{safe_file_name(phenotype)}.png"), format="png")
