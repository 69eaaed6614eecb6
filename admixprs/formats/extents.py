"""Roughly how much an input holds, from its first megabytes. A file that cannot tell counts as empty."""

import contextlib
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from admixprs.formats.chromosomes import paths_by_chromosome
from admixprs.formats.sidecars import sidecar_of
from admixprs.formats.streams import decompressed

_STEP, _ENOUGH_READ, _MOST_UNPACKED = 1 << 18, 1 << 19, 1 << 25
_ENOUGH_ROWS = 12
_SITE_BYTES = 150  # of a VCF record's first columns


@dataclass
class Extent:
    rows: float = 0
    text_bytes: float = 0
    people: float = 0  # of genotypes, whose rows are variants
    files: int = 0
    batch: int = 0  # equal for VCFs of the same people


def _files(pattern: str, suffixes: Iterable[str] = ("",), chromosomes: Collection[int] = ()) -> list[Path]:
    for suffix in suffixes:
        found = paths_by_chromosome(pattern, suffix) if "{chr}" in pattern else [(pattern, 0)]
        paths = [path + suffix for path, code in found if not (code and chromosomes) or code in chromosomes]
        if paths := list(filter(os.path.isfile, paths)):
            return list(map(Path, paths))
    return []


def _sample(paths: list[Path]) -> tuple[bytes, float]:
    """The start of the largest file, and the size of them all once unpacked."""
    pieces: list[bytes] = []
    rows = 0
    with contextlib.suppress(OSError, ValueError), pa.OSFile(str(max(paths, key=os.path.getsize))) as raw:
        stream = decompressed(raw)
        while _STEP * len(pieces) < _MOST_UNPACKED and (piece := stream.read(_STEP)):
            pieces.append(piece)
            rows += piece.count(b"\n") - piece.count(b"\n#")
            if raw.tell() >= _ENOUGH_READ and rows >= _ENOUGH_ROWS:
                break
        text = b"".join(pieces)
        return text, len(text) / max(raw.tell(), 1) * sum(map(os.path.getsize, paths))
    return b"", 0


def _lines(text: bytes, size: float) -> float:
    body = text[text.rfind(b"\n#") + 1 :].partition(b"\n")[2]
    return size * body.count(b"\n") / max(len(body), 1)


def table_extent(pattern: str, suffixes: Iterable[str] = ("",), chromosomes: Collection[int] = ()) -> Extent:
    text, size = _sample(paths := _files(pattern, suffixes, chromosomes))
    return Extent(_lines(text, size), size, files=len(paths))


def joined(extents: list[Extent]) -> Extent:
    """Files that hold different variants of the same people."""
    rows, text_bytes, files = (sum(getattr(one, name) for one in extents) for name in ("rows", "text_bytes", "files"))
    return Extent(rows, text_bytes, max((one.people for one in extents), default=0), files)


def genotype_extent(pattern: str, suffix: str, chromosomes: Collection[int] = ()) -> Extent:
    """`suffix` is .pgen, .bed, or nothing for VCF and BCF."""
    if suffix:
        sites, listing = ((".pvar", ".pvar.zst"), ".psam") if suffix == ".pgen" else ((".bim",), ".fam")
        extent = table_extent(pattern, sites, chromosomes)
        extent.people = table_extent(pattern, [listing], chromosomes).rows / max(extent.files, 1)
        return extent
    text, size = _sample(paths := _files(pattern, chromosomes=chromosomes))
    header = text.partition(b"\n#CHROM")[2].partition(b"\n")[0]
    rows, people = _lines(text, size), header.count(b"\t")
    if text.startswith(b"BCF"):
        first = text[9 + int.from_bytes(text[5:9], "little") :][:8]
        rows = size / max(int.from_bytes(first[:4], "little") + int.from_bytes(first[4:], "little"), 32 + people)
    return Extent(rows, _SITE_BYTES * rows, people, len(paths), hash(header))


def design_extent(pattern: str) -> Extent:
    known = map(sidecar_of, _files(pattern))
    return joined([Extent(facts.get("variants", 0), 0, facts.get("people", 0), 1) for facts in known if facts])
