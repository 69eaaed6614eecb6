"""Chromosomes as PLINK's numbers, whatever their spelling, and paths that hold {chr}."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.errors import InputError, UsageError

X, PSEUDOAUTOSOMAL = 23, 25
AUTOSOMES = frozenset(range(1, X))
OTHER = 0  # Y, MT and unplaced contigs, which no command uses
_CODES = {str(code): code for code in (*range(1, X + 1), PSEUDOAUTOSOMAL)} | {
    "X": X,
    "XY": PSEUDOAUTOSOMAL,
    "PAR1": PSEUDOAUTOSOMAL,
    "PAR2": PSEUDOAUTOSOMAL,
}


def chromosome_code(name: str) -> int:
    return _CODES.get(name.strip().upper().removeprefix("CHR").lstrip("0").removesuffix(".0"), OTHER)


def chromosome_codes(names: pd.Series) -> Array:
    indices, distinct = pd.factorize(names)
    return np.array([*map(chromosome_code, distinct), OTHER], np.int8)[indices]


def chromosome_name(code: int) -> str:
    return {X: "X", PSEUDOAUTOSOMAL: "XY"}.get(code, str(code))


def chromosome_names(codes: Array) -> pd.Series:
    names = pd.array([chromosome_name(code) for code in range(PSEUDOAUTOSOMAL + 1)], "str")
    return pd.Series(names.take(codes))


def chromosome_list(codes: Collection[int]) -> str:
    return f"chromosome{'s' * (len(codes) > 1)} {', '.join(map(chromosome_name, sorted(codes)))}"


def parse_chromosomes(words: Sequence[str]) -> set[int]:
    """The codes in words such as 1-22 and X."""
    chosen: set[int] = set()
    for word in words:
        ends = [chromosome_code(end) for end in word.split("-")]
        if OTHER in ends or len(ends) > 2 or ends[0] > ends[-1]:
            raise UsageError(f"--chr takes 1 to 22, X, XY and ranges such as 1-22, not '{word}'.")
        chosen.update(range(ends[0], ends[-1] + 1))
    return chosen


def paths_by_chromosome(pattern: str, suffix: str = "") -> list[tuple[str, int]]:
    """The pattern with each chromosome for which the file `pattern + suffix` exists in place of {chr}."""
    paths = [(pattern.replace("{chr}", name), code) for name, code in _CODES.items()]
    return [(path, code) for path, code in paths if Path(path + suffix).exists()]


def expand_paths(pattern: str, chromosomes: Collection[int] = (), suffix: str = "") -> list[str]:
    if "{chr}" not in pattern:
        return [pattern]
    if found := [path for path, code in paths_by_chromosome(pattern, suffix) if code in (chromosomes or [code])]:
        return found
    example = pattern.replace("{chr}", chromosome_name(min(chromosomes, default=1)))
    raise InputError(f"No file matches {pattern}{suffix}: for example, {example}{suffix} does not exist.")


def without_placeholder(name: str) -> str:
    return re.sub(r"[._-]?(chr)?\{chr\}", "", name)


def sort_keys(chrom: Array, pos: Array) -> Array:
    """One sortable integer per site."""
    return np.asarray(chrom, np.int64) << 32 | np.asarray(pos, np.int64)
