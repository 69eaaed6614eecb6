"""Genetic maps: SHAPEIT's and Eagle's, with a header, or PLINK's .map."""

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.core.chromosomes import chromosome_codes
from admixprs.errors import InputError
from admixprs.formats.paths import expand_paths
from admixprs.formats.tables.reader import open_table

_POSITIONS = ("pos", "position", "bp", "position(bp)")
_DISTANCES = ("cm", "geneticmap(cm)", "map(cm)")


def _read_points(path: str) -> pd.DataFrame:
    expected = "a header with chr, pos and cM"
    table = open_table(path, lambda names: set(names) & set(_DISTANCES), expected, lambda row: len(row) == 4)
    if not table.has_header:
        table.columns = ["chr", "id", "cM", "pos"]
    chrom, pos, cm = (
        table.find("chr", "chrom", "chromosome"),
        table.find(*_POSITIONS),
        table.find(*_DISTANCES),
    )
    if not (chrom and pos and cm):
        raise InputError(f"{path} lacks {expected}.")
    rows = table.read([chrom], [pos, cm]).dropna()
    if np.isinf(rows[[pos, cm]].to_numpy(float)).any():
        raise InputError(f"{path} holds an infinite position. Correct it, or write NA.")
    return pd.DataFrame({"chrom": chromosome_codes(rows[chrom]), "pos": rows[pos], "cm": rows[cm]})


def read_genetic_map(pattern: str, variants: pd.DataFrame) -> Array:
    """Each variant's position in cM."""
    points = pd.concat(map(_read_points, expand_paths(pattern, set(variants.chrom)))).sort_values("pos")
    cm = np.empty(len(variants))
    for chrom, rows in variants.groupby("chrom").indices.items():
        own = points[points.chrom == chrom]
        if own.empty:
            raise InputError(f"{pattern} has no map of chromosome {chrom}.")
        cm[rows] = np.interp(variants.pos.to_numpy()[rows], own.pos, own.cm.cummax())
    return cm
