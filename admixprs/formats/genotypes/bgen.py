"""BGEN 1.1 to 1.3, phased or not, through the `bgen` package, with its .sample file and .bgi index."""

import contextlib
import sqlite3
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from bgen import BgenReader

from admixprs.arrays import Array
from admixprs.core.calls import MISSING_CALL
from admixprs.core.chromosomes import X, chromosome_codes
from admixprs.errors import InputError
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
_IDS_SAMPLED = 1000


def _read_sample_file(path: str) -> pd.DataFrame:
    table = open_table(path, lambda names: names[0] in ("id1", "id"), "a header that starts with ID_1 or ID")
    second = table.find("ID_2")
    table.preamble.append("")  # the header's second line gives the columns' types
    return read_people(PersonTable(table, second or table.columns[0], second and table.columns[0]))


def _ref_is_first(ids: pd.Series, first: pd.Series, last: pd.Series) -> bool | None:
    """By IDs such as 1:123:A:G, which name REF first."""
    named = ids.str.extract(_ALLELES_IN_ID)
    as_first = ((named.ref == first) & (named.alt == last)).sum()
    as_last = ((named.ref == last) & (named.alt == first)).sum()
    return bool(as_first > as_last) if as_first + as_last else None


class BgenFile(GenotypeFile):
    has_dosages = True

    def __init__(self, path: str, settings: ReadSettings) -> None:
        self.path, self._missing_is_ref = input_path(path), settings.missing_is_ref
        self._lock = threading.Lock()  # the reader has one file position
        with self._damage_named():
            self._reader = BgenReader(path)
            self.people = self._read_people(settings.sample_path)
            sites = self._indexed_sites() if Path(f"{path}.bgi").exists() else self._listed_sites()
            if sites.empty:
                raise InputError(f"{path} holds no variants.")
            if self._reader[len(sites) - 1].next_variant_offset > self.path.stat().st_size:
                raise ValueError("its last variant is cut short")
        first, _, rest = (sites.alleles.str.partition(",")[column] for column in range(3))
        others, _, last = (sites.alleles.str.rpartition(",")[column] for column in range(3))
        ref_is_first = settings.ref_is_first
        if ref_is_first is None:
            ref_is_first = _ref_is_first(*(column[:_IDS_SAMPLED] for column in (sites["id"], first, last)))
            told = "is not known, so the first stands in for it" if ref_is_first is None else "is told from the IDs"
            journal.note(str(self.path), f"which allele is REF {told} (ref-first or ref-last after the path says it)")
        self._ref_is_first = ref_is_first is not False
        ref, alt = (first, rest) if self._ref_is_first else (last, others)
        self.variants = variant_table(self.path, sites.assign(ref=ref, alt=alt.mask(alt == "", ".")))
        self._alts = np.bincount(self.variants.record)
        self._on_x = chromosome_codes(sites["chrom"]) == X

    @contextlib.contextmanager
    def _damage_named(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, IndexError, RuntimeError, OverflowError, sqlite3.Error) as error:
            raise InputError(f"{self.path} or its .bgi is truncated or damaged ({error}). Copy it again.") from None

    def _read_people(self, sample_path: str | None) -> pd.DataFrame:
        header, beside = self._reader.header, self.path.with_suffix(".sample")
        if not sample_path and header.has_sample_ids:
            return people_table(self.path, self._reader.samples)
        if not (sample_path or beside.exists()):
            raise InputError(f"{self.path} holds no IDs of people. Give its .sample file with --sample.")
        people = _read_sample_file(sample_path or str(beside))
        if len(people) != header.nsamples:
            raise InputError(
                f"{sample_path or beside} lists {len(people):,} people, but {self.path} holds {header.nsamples:,}. "
                "Give the .sample file that came with it."
            )
        own = self._reader.samples if header.has_sample_ids else []
        if set(own) == set(people.iid) and own != people.iid.tolist():
            raise InputError(f"{sample_path} lists the people of {self.path} in another order. Give its own file.")
        return people

    def _listed_sites(self) -> pd.DataFrame:
        rows = [(one.chrom, one.pos, one.rsid or one.varid or ".", ",".join(one.alleles)) for one in self._reader]
        return pd.DataFrame(rows, columns=["chrom", "pos", "id", "alleles"])

    def _indexed_sites(self) -> pd.DataFrame:
        """Listing them from the file itself would seek to every variant."""
        query = """SELECT CAST(chromosome AS TEXT) AS chrom, position AS pos, rsid AS id,
            allele1 || ',' || allele2 AS alleles, number_of_alleles AS count,
            file_start_position + size_in_bytes AS stop
            FROM Variant ORDER BY file_start_position"""
        uri = Path(f"{self.path}.bgi").resolve().as_uri() + "?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as index:
            cursor = index.execute(query)
            sites = pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])
        if len(sites) != self._reader.header.nvariants or sites.stop.max() != self.path.stat().st_size:
            raise InputError(
                f"{self.path} is truncated, or its .bgi is another file's. Index it again, or delete that."
            )
        for record in np.flatnonzero(sites["count"] != 2).tolist():
            sites.loc[record, "alleles"] = ",".join(self._reader[record].alleles)
        return sites.assign(id=sites["id"].mask(sites["id"] == "", "."))

    def _haplotype_pairs(self, record: int, allele: int) -> Array:
        """(people, 2), NaN where missing."""
        variant, alleles = self._reader[record], self._alts[record] + 1
        place = allele if self._ref_is_first else (allele - 1) % alleles
        probabilities, ploidy = variant.probabilities, variant.ploidy
        if ploidy.max() > 2:
            raise InputError(f"{self.path}: a call of {variant.rsid} is neither haploid nor diploid.")
        haploid = probabilities[:, [place, place]]
        if ploidy.max() == 1:
            return haploid
        if variant.is_phased:
            diploid = probabilities[:, [place, alleles + place]]
        else:
            copies = np.sum(np.equal(np.tril_indices(alleles), place), axis=0, dtype=np.float32)
            diploid = (probabilities @ (copies / 2))[:, None]
        return np.where((ploidy == 1)[:, None], haploid, diploid)

    def _dosage(self, record: int, allele: int) -> Array:
        if self._alts[record] > 1 or self._on_x[record]:
            return self._haplotype_pairs(record, allele).sum(axis=1)
        second = self._reader[record].alt_dosage
        return second if bool(allele) == self._ref_is_first else 2 - second

    def _read(self, read_one: Callable[[int, int], Array], records: Array, alleles: Array, people: Array) -> Array:
        with self._lock, self._damage_named():
            rows = list(map(read_one, records.tolist(), alleles.tolist()))
        calls = of_people(np.array(rows).reshape(len(rows), -1), people, len(self.people))
        np.fmax(calls, np.float32(MISSING_CALL), out=calls)
        return missing_as_ref(calls, alleles, len(people)) if self._missing_is_ref else calls

    def dosages(self, records: Array, alleles: Array, people: Array) -> Array:
        return self._read(self._dosage, records, alleles, people)

    def haplotypes(self, records: Array, alleles: Array, people: Array) -> Array:
        return self._read(self._haplotype_pairs, records, alleles, people)
