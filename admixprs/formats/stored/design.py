"""The .design file: packed haplotype dosages, then a zip of Arrow tables and facts, then where the zip starts."""

import mmap
import struct
from pathlib import Path
from typing import Any, BinaryIO

import deflate
import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.core.tracts import AncestryCalls, Tracts
from admixprs.errors import InputError
from admixprs.formats.genotypes.packed_haplotypes import FRACTIONAL, PackedHaplotypes, record_sizes
from admixprs.formats.genotypes.protocol import PASSED, GenotypeFile, of_people
from admixprs.formats.stored.archive import archive_bytes, damage_named, read_archive
from admixprs.formats.streams import input_path

VERSION = 1
_COPY_BYTES = 1 << 22
_MAGIC = b"ADMIXPRS DESIGN\n"
_START = struct.Struct("<16sQ")  # magic, version
_END = struct.Struct("<QI16s")  # where the zip starts, the records' CRC-32, magic


class DesignWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._checksum = 0
        self._kinds = [np.empty(0, np.uint8)]
        file.write(_START.pack(_MAGIC, VERSION))

    def add(self, records: Array, kinds: Array) -> None:
        self._file.write(records.data)
        self._checksum = deflate.crc32(records.data, self._checksum)
        self._kinds.append(kinds)

    def finish(
        self, people: pd.DataFrame, variants: pd.DataFrame, tracts: dict[int, Tracts], facts: dict[str, Any]
    ) -> None:
        """`facts` must name the ancestries. The records count ALT."""
        tables = {"people": people, "variants": variants.assign(kind=np.concatenate(self._kinds))}
        for chrom, found in tracts.items():
            changes = {"position": found.positions, "haplotype": found.haplotypes, "code": found.codes}
            tables[f"tracts{chrom}"] = pd.DataFrame(changes)
            tables[f"lengths{chrom}"] = pd.DataFrame(found.lengths, columns=facts["ancestries"])
        start = self._file.tell()
        archive = archive_bytes(facts | {"chromosomes": list(map(int, tracts))}, tables)
        self._file.write(archive + _END.pack(start, self._checksum, _MAGIC))


class DesignFile(GenotypeFile):
    """A genotype file that brings its own local ancestry."""

    def __init__(self, path: str | Path) -> None:
        self.path = input_path(path)
        with self.path.open("rb") as file:
            start = file.read(_START.size)
            if len(start) < _START.size or not start.startswith(_MAGIC):
                raise InputError(f"{path} is not a design. Give the .design file that lanc-design wrote.")
            if (version := _START.unpack(start)[1]) != VERSION:
                raise InputError(f"{path} has design format {version}. Upgrade admixprs to read it.")
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            with damage_named(self.path, "lanc-design"):
                self._load(file, mapping)

    def _load(self, file: BinaryIO, mapping: mmap.mmap) -> None:
        zip_start, checksum, magic = _END.unpack(mapping[-_END.size :])
        if magic != _MAGIC or zip_start > len(mapping):
            raise ValueError
        actual = 0
        while piece := file.read(min(_COPY_BYTES, max(0, zip_start - file.tell()))):
            actual = deflate.crc32(piece, actual)
        if actual != checksum:
            raise ValueError
        self.facts, tables = read_archive(mapping[zip_start : -_END.size])
        self.people, variants = tables["people"], tables["variants"]
        kinds = np.array(variants.pop("kind"))
        records = np.arange(len(variants), dtype=np.int32)
        self.variants = variants.assign(record=records, allele=np.int16(1), status=np.int8(PASSED), end=np.int32(0))
        self.has_dosages = bool((kinds == FRACTIONAL).any())
        starts = _START.size + np.append(0, np.cumsum(record_sizes(kinds, 2 * len(self.people))))
        self._packed = PackedHaplotypes(mapping, starts, kinds, 2 * len(self.people))
        tracts = {}
        for chrom in self.facts["chromosomes"]:
            positions, haplotypes, codes = (np.array(column) for _, column in tables[f"tracts{chrom}"].items())
            tracts[chrom] = Tracts(positions, haplotypes, codes, np.array(tables[f"lengths{chrom}"]))
        self.ancestry = AncestryCalls(self.path, self.people, self.facts["ancestries"], tracts)

    def copy_records(self, rows: Array, writer: DesignWriter) -> None:
        """`rows` are consecutive."""
        starts = self._packed.starts
        for run in np.array_split(rows, (starts[rows[-1] + 1] - starts[rows[0]]) // _COPY_BYTES + 1):
            if len(run):
                size, offset = starts[run[-1] + 1] - starts[run[0]], starts[run[0]]
                writer.add(np.fromfile(self.path, np.uint8, size, offset=offset), self._packed.kinds[run])

    def haplotypes(self, records: Array, alleles: Array, people: Array) -> Array:
        out = self._packed.read(records, alleles == 0)
        return of_people(out, people, len(self.people))

    def dosages(self, records: Array, alleles: Array, people: Array) -> Array:
        return self._packed.dosages(records, alleles == 0, people, self.has_dosages)
