"""The .design file: packed haplotype dosages, then a zip of Arrow tables and facts, then where the zip starts."""

import io
import json
import mmap
import struct
import zipfile
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from admixprs.arrays import Array
from admixprs.errors import InputError
from admixprs.formats.packed_haplotypes import FRACTIONAL, PackedHaplotypes
from admixprs.formats.streams import input_path
from admixprs.formats.tracts import AncestryCalls, Tracts
from admixprs.formats.vcf_calls import sum_haplotypes

VERSION = 1
_MAGIC = b"ADMIXPRS DESIGN\n"
_START = struct.Struct("<16sQ")  # magic, version
_END = struct.Struct("<QI16s")  # where the zip starts, the records' CRC-32, magic


class DesignWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._checksum = file, 0
        self._kinds: list[Array] = []
        file.write(_START.pack(_MAGIC, VERSION))

    def add(self, records: Array, kinds: Array) -> None:
        self._file.write(records.data)
        self._checksum = zlib.crc32(records.data, self._checksum)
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
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as members:
            members.writestr(zipfile.ZipInfo("facts.json"), json.dumps(facts | {"chromosomes": list(map(int, tracts))}))
            for name, frame in tables.items():
                table, sink = pa.Table.from_pandas(frame, preserve_index=False), io.BytesIO()
                table = table.replace_schema_metadata()
                with pa.ipc.new_file(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as out:
                    out.write_table(table)
                members.writestr(zipfile.ZipInfo(name + ".arrow"), sink.getvalue())
        start = self._file.tell()
        self._file.write(archive.getvalue() + _END.pack(start, self._checksum, _MAGIC))


class DesignFile:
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
            try:
                self._load(file, mapping)
            except (
                ValueError,
                KeyError,
                struct.error,
                zipfile.BadZipFile,
                NotImplementedError,
                RuntimeError,
            ):
                raise InputError(f"{path} is truncated or damaged. Copy it again, or rerun lanc-design.") from None

    def _load(self, file: BinaryIO, mapping: mmap.mmap) -> None:
        zip_start, checksum, magic = _END.unpack(mapping[-_END.size :])
        if magic != _MAGIC or zip_start > len(mapping):
            raise ValueError
        actual = 0
        while piece := file.read(min(1 << 22, max(0, zip_start - file.tell()))):
            actual = zlib.crc32(piece, actual)
        if actual != checksum:
            raise ValueError
        members = zipfile.ZipFile(io.BytesIO(mapping[zip_start : -_END.size]))

        def table(name: str) -> pd.DataFrame:
            return pa.ipc.open_file(members.read(name + ".arrow")).read_pandas()

        self.facts = json.loads(members.read("facts.json"))
        self.people, variants = table("people"), table("variants")
        kinds = np.array(variants.pop("kind"))
        self.variants = variants.assign(record=np.arange(len(variants), dtype=np.int32), allele=np.int16(1))
        self.has_dosages = bool((kinds == FRACTIONAL).any())
        self._packed = PackedHaplotypes(mapping, _START.size, kinds, 2 * len(self.people))
        tracts = {}
        for chrom in self.facts["chromosomes"]:
            positions, haplotypes, codes = (np.array(column) for _, column in table(f"tracts{chrom}").items())
            tracts[chrom] = Tracts(positions, haplotypes, codes, np.array(table(f"lengths{chrom}")))
        self.ancestry = AncestryCalls(self.path, self.people, self.facts["ancestries"], tracts)

    def haplotypes(self, records: Array, alleles: Array, people: Array) -> Array:
        out = self._packed.read(records, alleles == 0)
        return out if len(people) == len(self.people) else out.view(np.int64).take(people, axis=1).view(out.dtype)

    def dosages(self, records: Array, alleles: Array, people: Array) -> Array:
        out = np.empty((len(records), len(people)), "float32" if self.has_dosages else "int8")
        sum_haplotypes(self.haplotypes(records, alleles, people).ravel(), out.ravel())
        return out
