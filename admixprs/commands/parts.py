"""Array tasks: the record that each leaves, and the checks that together they make one whole."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from admixprs.cohort.genotypes import Genotypes
from admixprs.errors import InputError
from admixprs.formats.chromosomes import (
    AUTOSOMES,
    OTHER,
    chromosome_code,
    chromosome_name,
    parse_chromosomes,
    paths_by_chromosome,
)
from admixprs.formats.parts import Part, fingerprint
from admixprs.options.declare import flag_of
from admixprs.options.shared import GenotypeOptions, PartOptions
from admixprs.runtime.journal import journal
from admixprs.runtime.run import Run
from admixprs.runtime.staging import staging

_FREE_TO_DIFFER = {"out", "threads", "memory", "chr", "shard", "plot"}


def _available(options: GenotypeOptions, genotypes: Genotypes) -> set[int]:
    """The chromosomes in the files that were opened, and in those that --chr left closed."""
    found = {int(code) for source in genotypes.sources for code in np.unique(source.file.variants.chrom)} - {OTHER}
    for pattern, suffix in options.genotype_paths:
        found |= {code for _, code in paths_by_chromosome(pattern, suffix)} if "{chr}" in pattern else set()
    return found


def record_part(run: Run, options: GenotypeOptions, genotypes: Genotypes, autosomal: bool = False) -> bool:
    """Whether the run can be a part. Call it once every output is written and described."""
    available = {code for code in _available(options, genotypes) if code in AUTOSOMES or not autosomal}
    shard = options.shard_of if isinstance(options, PartOptions) else (1, 1)
    if not options.chr and shard == (1, 1) and available >= AUTOSOMES:
        return False
    start = len(run.path(".").name) - 1
    record = {
        "chromosomes": sorted(parse_chromosomes(options.chr) or available),
        "available": sorted(available),
        "shard": shard,
        "folder": Path.cwd(),
        "inputs": {str(path): fingerprint(path) for path in journal.inputs if path.is_file()},
        "outputs": {final.name[start:]: fingerprint(staged) for final, staged in staging.files.items()},
        "mains": list(run.sidecars),
    }
    for suffix, facts in run.sidecars.items():
        facts["part"] = record | {"suffix": suffix}
    return True


def _listed(names: Iterable[object]) -> str:
    return ", ".join(map(str, names))


def _chromosome_list(codes: Collection[int]) -> str:
    return f"chromosome{'s' * (len(codes) > 1)} {_listed(map(chromosome_name, sorted(codes)))}"


def whole_of(parts: list[Part]) -> set[int]:
    """Parts that each saw one file of their own cannot say what else exists, so all autosomes are expected."""
    seen = [part.available for part in parts]
    return set().union(*seen, AUTOSOMES if not set.intersection(*seen) and len(parts) > 1 else ())


def missing_parts(parts: list[Part], whole: set[int]) -> list[str]:
    absent = whole.difference(*(part.chromosomes for part in parts))
    missing = [_chromosome_list(absent)] if absent else []
    by_cut = defaultdict(set)
    for part in parts:
        by_cut[frozenset(part.chromosomes), part.shards].add(part.shard)
    for (chromosomes, count), shards in by_cut.items():
        if lacking := [f"{number}/{count}" for number in range(1, count + 1) if number not in shards]:
            missing.append(f"shard {_listed(lacking)}" + f" of {_chromosome_list(chromosomes)}" * (chromosomes < whole))
    return missing


def _doubled(one: Part, other: Part) -> str | None:
    shared = one.chromosomes & other.chromosomes
    if not shared or ((one.chromosomes, one.shards) == (other.chromosomes, other.shards) and one.shard != other.shard):
        return None
    what = _chromosome_list(shared) if one.shards == other.shards == 1 else f"shard {one.shard}/{one.shards}"
    if (one.shard, one.shards) != (other.shard, other.shards):
        what = f"some variants (shards {one.shard}/{one.shards} and {other.shard}/{other.shards})"
    return f"{one.prefix} and {other.prefix} both hold {what}. Give each part once."


def _same_value(name: str, first: Any, second: Any, one: Part, other: Part) -> bool:
    """Paths also agree if they name copies of one file, or differ only in the parts' own chromosomes."""
    if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        return all(_same_value(name, *pair, one, other) for pair in zip(first, second, strict=True))
    if first == second or not (isinstance(first, str) and isinstance(second, str)):
        return bool(first == second)
    for suffix in ("", ".pgen", ".bed"):
        if one.inputs.get(f"{Path(first)}{suffix}", 0) == other.inputs.get(f"{Path(second)}{suffix}"):
            return True
    if name == "weights":  # each part must see the whole score, to know what no part has
        return False
    pieces = [re.split(r"(\d+|XY|X)", text) for text in (first, second)]
    return len(pieces[0]) == len(pieces[1]) and all(
        ours == theirs or (chromosome_code(ours) in one.chromosomes and chromosome_code(theirs) in other.chromosomes)
        for ours, theirs in zip(*pieces, strict=True)
    )


def _other_setting(one: Part, other: Part) -> str | None:
    if (versions := [part.facts["admixprs_version"] for part in (one, other)])[0] != versions[1]:
        return f"admixprs {versions[1]}, not {versions[0]}"
    for name, value in one.options.items():
        if name not in _FREE_TO_DIFFER and not _same_value(name, value, other.options.get(name), one, other):
            shown = [_listed(own) if isinstance(own, list) else own for own in (other.options.get(name), value)]
            return f"{flag_of(name)} {shown[0] or 'unset'}, not {shown[1] or 'unset'}"
    for path in one.inputs.keys() & other.inputs.keys():
        if one.inputs[path] != other.inputs[path]:
            return f"another version of {path}"
    return "other phenotypes" if list(one.sidecars) != list(other.sidecars) else None


def require_one_whole(parts: list[Part], whole: set[int], unfinished: list[str]) -> None:
    """Names every fault at once, so that one resubmission mends them all."""
    if len(commands := {part.command for part in parts}) > 1:
        raise InputError(f"The parts are of {_listed(sorted(commands))}. Name the files of one command.")
    # Most parts will be right, so the odd ones are named against one that agrees with the most.
    usual = min(parts[:3], key=lambda one: sum(bool(_other_setting(one, other)) for other in parts))
    problems = [
        f"{part.prefix} was made with other settings than {usual.prefix}: {why}. Run it again."
        for part in parts
        if (why := _other_setting(usual, part))
    ]
    problems += [why for place, one in enumerate(parts) for other in parts[:place] if (why := _doubled(other, one))]
    problems += [
        f"{part.prefix} holds {_chromosome_list(extra)}, which --chr leaves out."
        for part in parts
        if (extra := (part.chromosomes & part.available) - whole)
    ]
    if missing := missing_parts(parts, whole):
        problems.append(
            f"Parts are missing or unfinished: {'; '.join(missing)}. Run them, or name the chromosomes of the whole "
            "with --chr."
        )
    if unfinished:
        problems.append(f"No finished part is called {_listed(unfinished[:30])}.")
    if problems:
        raise InputError("\n".join(problems[:30]))
