"""The finished parts of an array job, found by their sidecars, and what is missing from the whole."""

import glob
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import deflate

from admixprs.core.chromosomes import AUTOSOMES, chromosome_list
from admixprs.errors import InputError
from admixprs.formats.stored.sidecars import sidecar_of
from admixprs.formats.streams import input_path

_WHOLE_BYTES = 1 << 25  # a larger file is sampled
_SAMPLES = 16
_SAMPLE_BYTES = 1 << 16


def fingerprint(path: Path) -> str:
    """A file's size and checksum, which its copies share. The checksum of a large file covers samples of it."""
    size = path.stat().st_size
    with path.open("rb") as file:
        if size <= _WHOLE_BYTES:
            return f"{size}:{deflate.crc32(file.read()):x}"
        starts = ((size - _SAMPLE_BYTES) * place // _SAMPLES for place in range(_SAMPLES + 1))
        return f"{size}:{deflate.crc32(b''.join(os.pread(file.fileno(), _SAMPLE_BYTES, at) for at in starts)):x}"


@dataclass
class Part:
    """One array task's outputs, and the record that its sidecars hold."""

    prefix: str
    sidecars: dict[str, dict[str, Any]]  # by the suffix of each main output

    def __post_init__(self) -> None:
        self.facts = next(iter(self.sidecars.values()))
        self.command = self.facts["command"]
        self.options = self.facts["options"]
        record = self.facts["part"]
        self.chromosomes, self.available = set(record["chromosomes"]), set(record["available"])
        self.shard, self.shards = record["shard"]
        self.people = record["people"]
        self.inputs = record["inputs"]
        self.outputs = record["outputs"]
        self.folder = Path(record["folder"])
        self.strand_votes = record.get("strand_votes", {})

    def path(self, suffix: str) -> Path:
        """The output of this suffix, refused if it has changed since the task wrote it."""
        path = input_path(self.prefix + suffix)
        if fingerprint(path) != self.outputs[suffix]:
            raise InputError(f"{path} is truncated or was changed after its run. Run that part again.")
        return path


def parts_named(word: str) -> list[Part]:
    """The finished parts that have `word` as their prefix or as one of their files."""
    pattern = glob.escape(word).replace("{chr}", "*").replace("{shard}", "[0-9]*")
    found = []
    for path in sorted({*glob.glob(f"{pattern}.json"), *glob.glob(f"{pattern}.*.json")}):
        if "part" in (facts := sidecar_of(path.removesuffix(".json"))):
            prefix = path.removesuffix(f"{facts['part']['suffix']}.json")
            if "{" in word or word in (prefix, path.removesuffix(".json")):
                found.append((prefix, facts["command"]))
    return [_whole_part(prefix, command) for prefix, command in dict.fromkeys(found)]


def _whole_part(prefix: str, command: str) -> Part:
    """The latest run of `command` at this prefix, with all its main outputs, though the user named only one."""
    paths = sorted(glob.glob(f"{glob.escape(prefix)}.*.json"), key=os.path.getmtime, reverse=True)
    own = {
        facts["part"]["suffix"]: facts
        for path in paths
        if "part" in (facts := sidecar_of(path.removesuffix(".json")))
        and (facts["command"], path) == (command, f"{prefix}{facts['part']['suffix']}.json")
    }
    mains = next(iter(own.values()))["part"]["mains"]
    if absent := [suffix for suffix in mains if suffix not in own]:
        raise InputError(f"{prefix}{absent[0]} did not finish: it has no .json beside it. Run that part again.")
    return Part(prefix, {suffix: own[suffix] for suffix in mains})


def find_parts(words: Sequence[str]) -> tuple[list[Part], list[str]]:
    """The finished parts that the words name, and the words that name none."""
    found = {word: parts_named(word) for word in words}
    parts = list({(os.path.realpath(one.prefix), one.command): one for own in found.values() for one in own}.values())
    prefixes = tuple(f"{part.prefix}." for part in parts)
    return parts, [word for word, own in found.items() if not own and not word.startswith(prefixes)]


def whole_of(parts: list[Part]) -> set[int]:
    """The chromosomes that the parts should cover: those of their inputs.

    Where each part saw only its own chromosome's file, nothing says what else exists, so all autosomes are expected.
    """
    seen = [part.available for part in parts]
    is_lone = len(parts) == parts[0].shards == len(seen[0] & AUTOSOMES) == 1
    return set().union(*seen, AUTOSOMES if is_lone or not set.intersection(*seen) else ())


def missing_parts(parts: list[Part], whole: set[int]) -> list[str]:
    """The chromosomes and shards of `whole` that no part covers, in words for a message."""
    absent = whole.difference(*(part.chromosomes for part in parts))
    missing = [chromosome_list(absent)] if absent else []
    by_cut = defaultdict(set)
    for part in parts:
        by_cut[frozenset(part.chromosomes), part.shards].add(part.shard)
    for (chromosomes, count), shards in by_cut.items():
        if lacking := [f"{number}/{count}" for number in range(1, count + 1) if number not in shards]:
            where = f" of {chromosome_list(chromosomes)}" if chromosomes < whole else ""
            missing.append(f"shard {', '.join(lacking)}{where}")
    return missing
