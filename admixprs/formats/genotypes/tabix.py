"""Tabix and CSI indexes of a bgzipped VCF or a BCF, as the stretches of the file that hold some chromosomes or sites.

htslib offers records, not offsets, and the text kernel needs offsets. They are virtual: a block's place in the file,
times 65536, plus a place in its text.
"""

import contextlib
import gzip
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from admixprs.arrays import Array
from admixprs.core.chromosomes import chromosome_code
from admixprs.errors import InputError
from admixprs.formats.bgzf import SeekableText
from admixprs.formats.genotypes.protocol import ReadSettings
from admixprs.runtime.journal import journal

_TABIX_SHIFT, _TABIX_DEPTH = 14, 5


@dataclass
class _Contig:
    """Each array has a value per bin, in order of the bins' first positions."""

    first_positions: Array  # from 0
    overlap_offsets: Array  # no earlier record reaches the bin's first position
    record_offsets: Array  # of the bin's first record
    end: int

    def whole(self) -> list[tuple[int, int]]:
        return [(int(self.record_offsets.min()), self.end)]

    def around(self, positions: Array) -> list[tuple[int, int]]:
        """Ranges that hold every record that covers one of the `positions`."""
        later = np.searchsorted(self.first_positions, positions - 1, "right")
        begins = np.maximum.accumulate(np.append(self.record_offsets.min(), self.overlap_offsets))[later]
        ends = np.minimum.accumulate(np.append(self.record_offsets, self.end)[::-1])[::-1][later]
        return list(set(zip(begins.tolist(), ends.tolist(), strict=True)))


class VcfIndex:
    def __init__(self, content: bytes, bcf_contigs: Sequence[str]) -> None:
        """A BCF's index does not name its contigs, which are those of the header."""
        self._is_csi = content.startswith(b"CSI")
        self._shift, self._depth = (
            struct.unpack_from("<2i", content, 4) if self._is_csi else (_TABIX_SHIFT, _TABIX_DEPTH)
        )
        names_at, size_at = (44, 12) if self._is_csi else (36, 32)
        names_end = size_at + 4 + int.from_bytes(content[size_at : size_at + 4], "little")
        names = content[names_at:names_end].decode().split("\0")[:-1]
        if bcf_contigs:
            names = list(bcf_contigs[: struct.unpack_from("<i", content, names_end)[0]])
        self._words = np.frombuffer(content[names_end + 4 * self._is_csi :], "<u4")
        self._at = 0
        contigs = [(chromosome_code(name), self._read_contig()) for name in names]
        self._contigs = [(chrom, contig) for chrom, contig in contigs if contig]
        self.chromosomes = {chrom for chrom, _ in self._contigs}
        self.end = max(contig.end for _, contig in self._contigs)

    def _offsets_at(self, places: Array) -> Array:
        return self._words[places] + (self._words[places + 1].astype(np.int64) << 32)

    def _read_contig(self) -> _Contig | None:
        words, head = self._words.data, 4 if self._is_csi else 2  # a bin's words before its chunks
        starts, at = [], self._at + 1
        for _ in range(words[self._at]):
            starts.append(at)
            at += head + 4 * words[at + head - 1]
        self._at = at if self._is_csi else at + 1 + 2 * words[at]
        level_starts = (8 ** np.arange(self._depth + 2) - 1) // 7
        places = np.array(starts, np.int64)
        places = places[self._words[places] < level_starts[-1]]  # the bin after the last holds only counts
        if not len(places):
            return None
        levels = np.searchsorted(level_starts, self._words[places], "right") - 1
        firsts = (self._words[places] - level_starts[levels]) << self._shift + 3 * (self._depth - levels)
        overlaps = self._offsets_at(places + 1 if self._is_csi else at + 1 + 2 * (firsts >> self._shift))
        last_chunks = places + head + 4 * (self._words[places + head - 1].astype(np.int64) - 1)
        order = np.argsort(firsts, kind="stable")
        end = int(self._offsets_at(last_chunks + 2).max())
        return _Contig(firsts[order], overlaps[order], self._offsets_at(places + head)[order], end)

    def ranges(self, settings: ReadSettings) -> list[tuple[int, int]]:
        """Those of the header and of the wanted records, ascending and apart."""
        found = []
        for chrom, contig in self._contigs:
            if settings.sites is not None:
                found += contig.around(settings.sites[settings.sites >> 32 == chrom] & 0xFFFFFFFF)
            elif chrom in settings.chromosomes:
                found += contig.whole()
        joined = [(0, min(int(contig.record_offsets.min()) for _, contig in self._contigs))]
        for begin, end in sorted(found):
            if begin <= joined[-1][1]:
                joined[-1] = joined[-1][0], max(end, joined[-1][1])
            elif begin < end:
                joined.append((begin, end))
        return joined


def index_of(path: Path, bcf_contigs: Sequence[str] = ()) -> VcfIndex | None:
    """None if there is none that fits the file, which is then read whole. One that fits ends where the file does."""
    file_end = path.stat().st_size << 16
    kinds = ["csi"] if bcf_contigs else ["tbi", "csi"]
    for index_path in filter(Path.is_file, (Path(f"{path}.{kind}") for kind in kinds)):
        with contextlib.suppress(InputError, OSError, EOFError, ValueError, IndexError, struct.error, zlib.error):
            index = VcfIndex(gzip.decompress(index_path.read_bytes()), bcf_contigs)
            if index.end == file_end or not SeekableText(path, [(index.end, file_end)]).size:
                return index
        journal.note(str(index_path), "it is damaged, or is another file's, so it is not used")
    return None
