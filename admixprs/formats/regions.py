"""Regions given on the command line: APOL1 by name, or CHR:START-END."""

import re
from collections.abc import Sequence

import numpy as np

from admixprs.arrays import Array
from admixprs.errors import UsageError
from admixprs.formats.chromosomes import OTHER, chromosome_code

APOL1_CHROMOSOME = 22
_APOL1_GENE = {"GRCh37": (36_649_000, 36_664_000), "GRCh38": (36_253_000, 36_268_000)}
_FLANK = 500_000


def apol1_region(build: str | None) -> list[int]:
    """The gene and 500 kb each side. With the build unknown, the region of both."""
    spans = [span for name, span in _APOL1_GENE.items() if build in (None, name)]
    return [APOL1_CHROMOSOME, min(spans)[0] - _FLANK, max(spans)[1] + _FLANK]


def parse_regions(words: Sequence[str], build: str | None) -> Array:
    """Rows of chromosome, first and last position."""
    regions = []
    for word in words:
        found = re.fullmatch(r"(\w+):(\d{1,10})-(\d{1,10})", word)
        if word.upper() == "APOL1":
            regions.append(apol1_region(build))
        elif found and chromosome_code(found[1]) != OTHER and int(found[2]) <= int(found[3]) < 1 << 32:
            regions.append([chromosome_code(found[1]), int(found[2]), int(found[3])])
        else:
            raise UsageError(f"--exclude-region takes APOL1 or CHR:START-END, not '{word}'.")
    return np.array(regions, np.int64).reshape(-1, 3)
