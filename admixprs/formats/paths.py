"""Paths in which {chr} stands for each chromosome."""

import re
from collections.abc import Collection
from pathlib import Path

from admixprs.core.chromosomes import CHROMOSOME_CODES, chromosome_name
from admixprs.errors import InputError


def paths_by_chromosome(pattern: str) -> list[tuple[str, int]]:
    """The files that exist with some chromosome in place of {chr}, and those chromosomes."""
    paths = [(pattern.replace("{chr}", name), code) for name, code in CHROMOSOME_CODES.items()]
    return [(path, code) for path, code in paths if Path(path).exists()]


def expand_paths(pattern: str, chromosomes: Collection[int] = ()) -> list[str]:
    if "{chr}" not in pattern:
        return [pattern]
    if found := [path for path, code in paths_by_chromosome(pattern) if code in (chromosomes or [code])]:
        return found
    example = pattern.replace("{chr}", chromosome_name(min(chromosomes, default=1)))
    raise InputError(f"No file matches {pattern}: for example, {example} does not exist.")


def without_placeholder(name: str) -> str:
    return re.sub(r"[._-]?(chr)?\{chr\}", "", name)
