"""Text VCF. One pass lists the sites; records are then read in any order, by any thread."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from admixprs.arrays import Array
from admixprs.errors import InputError
from admixprs.formats.genotypes.protocol import people_table, variant_table
from admixprs.formats.genotypes.record_file import PIECE_BYTES, SKIP_BYTES, RecordFile
from admixprs.formats.genotypes.vcf_calls import ROLES, read_records
from admixprs.runtime.parallel import ordered_map

_SITE_COLUMNS = ["chrom", "pos", "id", "ref", "alt", "qual", "filter", "info", "format", "rest"]
_SITE = re.compile(rb"(?:[^\t\n]*+\t){9}")
_MAX_HEADER_BYTES = 1 << 27


class VcfFile(RecordFile):
    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        self.header, body = self._read_header()
        self.people = people_table(self.path, self.header[-1].rstrip().split("\t")[9:])
        sites = self._read_sites(body)
        self.variants = variant_table(self.path, sites)
        self.format_of, formats = pd.factorize(sites["format"])
        self._formats = [name.split(":") for name in formats]
        self._roles = self.roles(ROLES)
        self.has_dosages = bool(self._roles.max() > ROLES["GT"])
        if not self._roles.any(axis=1).all():
            raise InputError(f"{self.path} has records with none of GT, DS, HDS or AP1. Export one of them.")

    def _read_header(self) -> tuple[list[str], int]:
        size = 1 << 16
        while size <= _MAX_HEADER_BYTES and (top := self._text.read(0, size)).startswith(b"#"):
            if found := re.search(rb"^#CHROM.*\n", top, re.MULTILINE):
                return top[: found.end()].decode(errors="replace").rstrip().split("\n"), found.end()
            size *= 4
        raise InputError(f"{self.path} is not a VCF, or is cut short: it has no #CHROM line.")

    def _scan(self, start: int) -> tuple[bytes, list[int], list[int]]:
        """The site columns of the lines that follow a newline in one stretch, and where their calls lie."""
        text = self._text.read(start, start + PIECE_BYTES + 1)
        sites, newlines, call_starts = [], [], []
        newline = text.find(b"\n")
        while 0 <= newline < PIECE_BYTES:
            newlines.append(start + newline)
            while not (site := _SITE.match(text, newline + 1)) and text.find(b"\n", newline + 1) < 0:
                if not (more := self._text.read(start + len(text), start + len(text) + SKIP_BYTES)):
                    break
                text += more
            if site:
                sites.append(site[0] + b"\n")
                call_starts.append(start + site.end())
            elif line := text[newline + 1 : newline + 60].partition(b"\n")[0].strip():
                raise InputError(f"{self.path} is cut short or damaged at the line that starts {line!r}.")
            newline = text.find(b"\n", newline + 1)
        return b"".join(sites), newlines, call_starts

    def _read_sites(self, body: int) -> pd.DataFrame:
        stretches = range(body - 1, self._text.size, PIECE_BYTES)
        sites, newlines, call_starts = zip(*ordered_map(self._scan, stretches, "Listing variants"), strict=True)
        if not any(sites):
            raise InputError(f"{self.path} holds no variants.")
        starts = np.concatenate(call_starts).astype(np.int64)
        ends = np.concatenate([*newlines, [self._text.size]]).astype(np.int64)
        self._spans = np.column_stack([starts, ends[np.searchsorted(ends, starts)] + 1])
        kinds = dict.fromkeys(["chrom", "id", "ref", "alt", "info", "format"], pa.large_string())
        try:
            table = pyarrow.csv.read_csv(
                io.BytesIO(b"".join(sites)),
                pyarrow.csv.ReadOptions(column_names=_SITE_COLUMNS),
                pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False),
                pyarrow.csv.ConvertOptions(column_types=kinds | {"pos": "int64"}, include_columns=[*kinds, "pos"]),
            ).to_pandas()
        except pa.ArrowInvalid as error:
            raise InputError(f"{self.path} has a damaged record ({error}). Check it with bcftools.") from None
        if self._spans[-1, 1] > self._text.size:
            raise InputError(f"{self.path} is truncated: its last line has no end. Copy it again.")
        return table

    def roles(self, meanings: dict[str, int]) -> Array:
        """(FORMAT strings, fields): what each field means to the parser, 0 for nothing."""
        roles = np.zeros((len(self._formats), max(map(len, self._formats))), np.int8)
        for row, keys in zip(roles, self._formats, strict=True):
            row[: len(keys)] = [meanings.get(key, 0) for key in keys]
        return roles

    def _parse(self, text: Array, spans: Array, records: Array, alleles: Array, out: Array) -> int:
        roles = self._roles[self.format_of[records]]
        roles[(roles == ROLES["HDS"]) & self._is_multiallelic[records, None]] = 0
        return read_records(text, spans, roles, alleles, len(self.people), out)
