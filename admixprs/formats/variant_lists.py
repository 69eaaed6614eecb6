"""The files of --extract and --exclude: variant IDs, or intervals."""

import re

import numpy as np

from admixprs.arrays import Array
from admixprs.errors import InputError
from admixprs.formats.chromosomes import chromosome_code
from admixprs.formats.streams import TextFile


def read_variant_ids(path: str) -> list[str]:
    with TextFile(path).lines() as lines:
        words = lines.read().replace('"', "").replace(",", " ").split()
    # A semicolon may part two IDs, or stand within one, as in VCF's rs1;rs2.
    return words + [name for word in words if ";" in word for name in word.split(";") if name]


def read_intervals(path: str, first_is_zero: bool) -> Array:
    """Rows of chromosome, first and last position, counted from 1."""
    intervals = []
    with TextFile(path).lines() as lines:
        for number, line in enumerate(lines, 1):
            if found := re.match(r"\s*(\S+?)[\s,;]+(\d{1,10})[\s,;]+(\d{1,10})(?![\w.])", line.replace('"', "")):
                intervals.append((chromosome_code(found[1]), int(found[2]) + first_is_zero, int(found[3])))
            elif intervals and line.strip(" \t,;\n") and not line.startswith("#"):
                raise InputError(f"{path}, line {number}: expected a chromosome, a start and an end.")
    if not intervals:
        raise InputError(f"{path} has no line with a chromosome, a start and an end.")
    return np.array(intervals, np.int64)
