"""BGEN 1.1 to 1.3, phased or not, through the `bgen` package, with its .sample file and .bgi index."""

import contextlib
import itertools
import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from bgen import BgenReader, BgenVar

from admixprs.arrays import Array
from admixprs.core.calls import MISSING_CALL
from admixprs.core.chromosomes import chromosome_code
from admixprs.errors import InputError
from admixprs.formats.genotypes.bgen_calls import UsualRecords
from admixprs.formats.genotypes.plink import read_people
from admixprs.formats.genotypes.protocol import (
    GenotypeFile,
    ReadSettings,
    missing_as_ref,
    of_people,
    people_table,
    variant_table,
)
from admixprs.formats.streams import input_path
from admixprs.formats.tables.people import PersonTable
from admixprs.formats.tables.reader import open_table
from admixprs.runtime.journal import journal

_ALLELES_IN_ID = r"[:_]\d+[:_](?P<ref>[ACGT]+)[:_/](?P<alt>[ACGT]+)"
_RECORDS_PROBED = 200
_LEAST_AGREEMENT = 0.95  # of the IDs, on which allele is REF
_SITE_TYPES = {"chrom": "str", "pos": "int64", "id": "str", "alleles": "str", "start": "int64", "stop": "int64"}
_INDEXED_CONTIGS = "SELECT chromosome, COUNT(*), MAX(file_start_position + size_in_bytes) FROM Variant GROUP BY 1"
_INDEXED_SITES = """SELECT chromosome, position, rsid, allele1 || ',' || allele2, file_start_position,
    file_start_position + size_in_bytes, number_of_alleles FROM Variant WHERE chromosome = ?"""
_AT_POSITIONS = " AND position IN (SELECT value FROM json_each(?))"


def _read_sample_file(path: str) -> pd.DataFrame:
    table = open_table(path, lambda names: names[0] in ("id1", "id"), "a header that starts with ID_1 or ID")
    second = table.find("ID_2")
    table.preamble.append("")  # the header's second line gives the columns' types
    return read_people(PersonTable(table, second or table.columns[0], second and table.columns[0]))


def _ref_is_first(records: list[BgenVar]) -> bool | None:
    """By IDs such as 1:123:A:G, which name REF first. None if they do not tell."""
    named = pd.Series([f"{record.rsid} {record.varid}" for record in records]).str.extract(_ALLELES_IN_ID)
    first, last = ([record.alleles[end] for record in records] for end in (0, -1))
    as_first = ((named.ref == first) & (named.alt == last)).sum()
    as_last = ((named.ref == last) & (named.alt == first)).sum()
    return bool(as_first > as_last) if max(as_first, as_last) > _LEAST_AGREEMENT * (as_first + as_last) else None


def _site(record: BgenVar) -> tuple[str, int, str, str, int, int]:
    name, alleles = record.rsid or record.varid, ",".join(record.alleles)
    return record.chrom, record.pos, name, alleles, record.fileoffset, record.next_variant_offset


def _site_table(sites: Iterable[tuple[object, ...]]) -> pd.DataFrame:
    return pd.DataFrame(sites, columns=list(_SITE_TYPES)).astype(_SITE_TYPES)


class BgenFile(GenotypeFile):
    has_dosages = True

    def __init__(self, path: str, settings: ReadSettings) -> None:
        self.path, self._missing_is_ref = input_path(path), settings.missing_is_ref
        self._index_path = Path(f"{path}.bgi")
        self._is_indexed = self._index_path.exists()
        self._lock = threading.Lock()  # the package's reader has one file position
        self._per_thread = threading.local()
        with self._damage_named():
            self._reader = BgenReader(path)
            self.people = self._read_people(settings.sample_path)
            top = list(itertools.islice(self._reader, _RECORDS_PROBED))
            if not top:
                raise InputError(f"{path} holds no variants.")
            sites = self._indexed_sites(settings, top) if self._is_indexed else self._listed_sites(top)
        ref_is_first = settings.ref_is_first
        if ref_is_first is None:
            ref_is_first = _ref_is_first(top)
            told = "is not known, so the first stands in for it" if ref_is_first is None else "is told from the IDs"
            journal.note(str(self.path), f"which allele is REF {told} (ref-first or ref-last after the path says it)")
        self._ref_is_first = ref_is_first is not False
        without_alt, without_ref = (",.*", "^[^,]*,?") if self._ref_is_first else (".*,", ",?[^,]*$")
        ref, alt = (sites.alleles.str.replace(part, "", n=1, regex=True) for part in (without_alt, without_ref))
        named = sites.assign(id=sites["id"].replace("", "."), ref=ref, alt=alt.replace("", "."))
        self.variants = variant_table(self.path, named)
        self._sites, self._spans = sites[["chrom", "pos"]], sites[["start", "stop"]].to_numpy()
        self._usual = UsualRecords(self.path, self._reader.header.layout, self._reader.header.compression)

    @contextlib.contextmanager
    def _damage_named(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error:
            raise self._unfit_index() from None
        except (ValueError, IndexError, RuntimeError, OverflowError) as error:
            raise InputError(f"{self.path} is truncated, damaged or not a BGEN ({error}). Copy it again.") from None

    def _unfit_index(self) -> InputError:
        return InputError(
            f"{self._index_path} is damaged or is another file's, or else {self.path} is truncated. Index it again "
            "with bgenix, or delete the index."
        )

    def _read_people(self, sample_path: str | None) -> pd.DataFrame:
        header, beside = self._reader.header, self.path.with_suffix(".sample")
        if not sample_path and header.has_sample_ids:
            return people_table(self.path, self._reader.samples)
        if not (sample_path or beside.exists()):
            raise InputError(f"{self.path} holds no IDs of people. Give its .sample file, or put it at {beside}.")
        people = _read_sample_file(sample_path or str(beside))
        if len(people) != header.nsamples:
            raise InputError(
                f"{sample_path or beside} lists {len(people):,} people, but {self.path} holds {header.nsamples:,}. "
                "Give the .sample file that came with it."
            )
        own = self._reader.samples if header.has_sample_ids else []
        for names in (people.iid, people.fid + "_" + people.iid):
            if set(own) == set(names) and own != names.tolist():
                raise InputError(f"{sample_path} lists the people of {self.path} in another order. Give its own file.")
        return people

    def _listed_sites(self, top: list[BgenVar]) -> pd.DataFrame:
        sites = _site_table(map(_site, itertools.chain(top, self._reader)))
        if sites.stop.max() > self.path.stat().st_size:
            raise ValueError("its last variant is cut short")
        return sites

    def _indexed_sites(self, settings: ReadSettings, top: list[BgenVar]) -> pd.DataFrame:
        """The wanted ones. Listing them from the file itself would seek to every variant."""
        uri = self._index_path.resolve().as_uri() + "?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as index:
            contigs = pd.DataFrame(index.execute(_INDEXED_CONTIGS), columns=["name", "records", "stop"])
            if (contigs.records.sum(), contigs.stop.max()) != (self._reader.header.nvariants, self.path.stat().st_size):
                raise self._unfit_index()
            for record in top:
                indexed = index.execute(_INDEXED_SITES + " AND position = ?", (record.chrom, record.pos))
                if (",".join(record.alleles[:2]), record.fileoffset) not in [row[3:5] for row in indexed]:
                    raise self._unfit_index()
            rows: list[tuple[Any, ...]] = []
            for name in contigs.name:
                if settings.sites is not None:
                    positions = settings.sites[settings.sites >> 32 == chromosome_code(name)] & 0xFFFFFFFF
                    rows += index.execute(_INDEXED_SITES + _AT_POSITIONS, (name, json.dumps(positions.tolist())))
                elif not settings.chromosomes or chromosome_code(name) in settings.chromosomes:
                    rows += index.execute(_INDEXED_SITES, (name,))
        if len(rows) < contigs.records.sum():
            self.unlisted_chromosomes = set(map(chromosome_code, contigs.name))
        # The index has only two of a record's alleles, and only one of its two IDs.
        whole = (row[:6] if row[6] == 2 and row[2] else _site(self._fetch(row[0], row[1], row[4])) for row in rows)
        return _site_table(whole).sort_values("start", ignore_index=True)

    def _fetch(self, chrom: str, pos: int, start: int) -> BgenVar:
        if not hasattr(self._per_thread, "reader"):  # SQLite ties the index to the thread that opened it
            self._per_thread.reader = BgenReader(self.path)
        for record in self._per_thread.reader.fetch(chrom, pos, pos):
            if record.fileoffset == start:
                return record
        raise self._unfit_index()

    def _haplotype_pairs(self, place: int, allele: int) -> Array:
        """(people, 2), of any kind of record."""
        with self._lock:
            if self._is_indexed:
                record = self._fetch(self._sites.chrom.iat[place], self._sites.pos.iat[place], self._spans[place, 0])
            else:
                record = self._reader[place]
            probabilities, ploidy, is_phased = record.probabilities, record.ploidy, record.is_phased
        if ploidy.max() > 2:
            raise InputError(f"{self.path}: a call of {record.rsid} is neither haploid nor diploid.")
        alleles = len(record.alleles)
        column = allele if self._ref_is_first else (allele - 1) % alleles
        pairs = probabilities[:, [column, column]]
        if ploidy.max() == 2 and is_phased:
            pairs[ploidy == 2, 1] = probabilities[ploidy == 2, alleles + column]
        elif ploidy.max() == 2:
            copies = np.sum(np.equal(np.tril_indices(alleles), column), axis=0, dtype=np.float32)
            pairs[ploidy == 2] = (probabilities @ (copies / 2))[ploidy == 2, None]
        return np.nan_to_num(pairs.clip(0, 1), nan=MISSING_CALL)

    def _read(self, records: Array, alleles: Array, people: Array, width: int) -> Array:
        calls = np.empty((len(records), width * len(self.people)), np.float32)
        counts_first = (alleles == 0) == self._ref_is_first
        with self._damage_named():
            for row in self._usual.read(self._spans[records], counts_first, len(self.people), calls):
                pairs = self._haplotype_pairs(int(records[row]), int(alleles[row]))
                calls[row] = pairs.ravel() if width == 2 else np.maximum(pairs[:, 0] + pairs[:, 1], MISSING_CALL)
        calls = of_people(calls, people, len(self.people))
        return missing_as_ref(calls, alleles, len(people)) if self._missing_is_ref else calls

    def dosages(self, records: Array, alleles: Array, people: Array) -> Array:
        return self._read(records, alleles, people, 1)

    def haplotypes(self, records: Array, alleles: Array, people: Array) -> Array:
        return self._read(records, alleles, people, 2)
