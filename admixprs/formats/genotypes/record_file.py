"""What VCF and BCF share: records whose calls lie at known places, read in any order by any thread."""

import functools
from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.errors import InputError
from admixprs.formats.bgzf import SeekableText
from admixprs.formats.genotypes.protocol import of_people

PIECE_BYTES = 1 << 21  # read at once, and still in the CPU's cache when parsed
SKIP_BYTES = 1 << 16  # a shorter gap between wanted records is cheaper to read than to skip


class RecordFile(ABC):
    people: pd.DataFrame
    variants: pd.DataFrame
    has_dosages: bool
    _spans: Array  # (records, 2): where each one's calls start and stop

    def __init__(self, path: str | Path) -> None:
        self._text = SeekableText(path)
        self.path = self._text.path

    @abstractmethod
    def _parse(self, text: Array, spans: Array, records: Array, alleles: Array, out: Array) -> int:
        """Fill `out`, (records, people) or (records, 2 * people). Returns the first bad row, or -1."""

    @functools.cached_property
    def _is_multiallelic(self) -> Array:
        """By record. HDS does not say which ALT it counts, so those records are read without it."""
        return np.bincount(self.variants.record) > 1

    def call_text(self, records: Array) -> tuple[Array, Array]:
        """The records' bytes, and the (start, stop) of each one's calls in them."""
        spans = self._spans[records]
        gaps = spans[1:, 0] - spans[:-1, 1]
        cuts = np.flatnonzero((gaps > SKIP_BYTES) | (spans[1:, 0] < spans[:-1, 0])) + 1
        pieces, size = [], 0
        for run in np.split(spans, cuts):
            pieces.append(self._text.read(int(run[0, 0]), int(run[-1, 1])))
            run += size - run[0, 0]
            size += len(pieces[-1])
        return np.frombuffer(b"".join(pieces), np.uint8), spans

    def unreadable(self, record: int) -> InputError:
        variant = self.variants[self.variants.record == record].iloc[0]
        return InputError(
            f"{self.path}: the record of {variant['id']} at position {variant.pos} does not hold one valid "
            f"haploid or diploid call for each of the {len(self.people):,} people. Check it with bcftools."
        )

    def _read(self, records: Array, alleles: Array, columns: int, kind: str) -> Array:
        out, (starts, stops) = np.empty((len(records), columns), kind), self._spans[records].T
        sizes = stops - starts + np.clip(starts - np.roll(stops, 1), 0, SKIP_BYTES)
        edges = np.unique(np.cumsum(sizes) // PIECE_BYTES, return_index=True)[1].tolist()
        for rows in map(slice, edges, [*edges[1:], len(records)]):
            if (bad := self._parse(*self.call_text(records[rows]), records[rows], alleles[rows], out[rows])) >= 0:
                raise self.unreadable(records[rows][bad])
        return out

    def dosages(self, records: Array, alleles: Array, people: Array) -> Array:
        out = self._read(records, alleles, len(self.people), "float32" if self.has_dosages else "int8")
        return of_people(out, people, len(self.people))

    def haplotypes(self, records: Array, alleles: Array, people: Array) -> Array:
        out = self._read(records, alleles, 2 * len(self.people), "float32")
        return of_people(out, people, len(self.people))
