"""Paths in which {chr} stands for each chromosome."""

import re
from collections.abc import Collection
from pathlib import Path

from admixprs.core.chromosomes import CHROMOSOME_CODES, chromosome_name
from admixprs.errors import InputError


def paths_by_chromosome(pattern: str, suffix: str = "") -> list[tuple[str, int]]:
    """The pattern with each chromosome for which the file `pattern + suffix` exists in place of {chr}."""
    paths = [(pattern.replace("{chr}", name), code) for name, code in CHROMOSOME_CODES.items()]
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
