"""Where APOL1 lies in each genome build."""

APOL1_CHROMOSOME = 22
_APOL1_GENE = {"GRCh37": (36_649_000, 36_664_000), "GRCh38": (36_253_000, 36_268_000)}
_FLANK = 500_000


def apol1_region(build: str | None) -> list[int]:
    """Chromosome, first and last position of the gene with 500 kb each side. With no build, it spans both builds'."""
    spans = [span for name, span in _APOL1_GENE.items() if build in (None, name)]
    return [APOL1_CHROMOSOME, min(spans)[0] - _FLANK, max(spans)[1] + _FLANK]
