"""The reference genome, through pyfaidx."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from admixprs.core.chromosomes import OTHER, chromosome_code
from admixprs.errors import InputError
from admixprs.formats.streams import input_path

_MOST_MISMATCHES = 0.1


def read_bases(path: str, chrom: Iterable[int], pos: Iterable[int], lengths: Iterable[int]) -> list[str]:
    """The sequence from each position on; '' where the genome has none."""
    import pyfaidx

    try:
        with pyfaidx.Fasta(str(input_path(path)), as_raw=True, sequence_always_upper=True, rebuild=False) as genome:
            contigs = {chromosome_code(contig.name): contig for contig in genome}
            return [
                contigs[code][first - 1 : first - 1 + length] if code in contigs and first <= len(contigs[code]) else ""
                for code, first, length in zip(chrom, pos, lengths, strict=True)
            ]
    except (pyfaidx.FastaIndexingError, pyfaidx.UnsupportedCompressionFormat, ImportError, ValueError) as error:
        raise InputError(f"{path} cannot be read ({error}). Give an uncompressed FASTA file, with its .fai.") from None


def require_same_build(path: str, variants: pd.DataFrame) -> None:
    variants = variants[(variants.chrom != OTHER) & (variants.pos > 0)]
    differs = np.array(read_bases(path, variants.chrom, variants.pos, variants.ref.str.len())) != variants.ref
    if differs.sum() > _MOST_MISMATCHES * len(variants):
        raise InputError(
            f"{path} has other bases than the genotypes' REF at {differs.mean():.0%} of their sites. Give the genome "
            "that the reads were aligned to."
        )
