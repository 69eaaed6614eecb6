"""BCF 2. htslib's readers go through one record at a time on one thread, which is several times slower."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from admixprs.arrays import Array
from admixprs.errors import InputError
from admixprs.formats.genotypes import bcf_records
from admixprs.formats.genotypes.protocol import people_table, variant_table
from admixprs.formats.genotypes.record_file import PIECE_BYTES, RecordFile
from admixprs.formats.genotypes.vcf_calls import ROLES
from admixprs.formats.tables.writer import number_text
from admixprs.runtime.parallel import ordered_map

_MAGIC, _HEADER_START = b"BCF\x02", 9
_QUALITY_KEYS, _MAX_KEYS = ("R2", "DR2", "INFO"), 1 << 20


def _dictionary(header: str, kinds: str, first: tuple[str, ...] = ()) -> dict[str, int]:
    """Records name things by their place in the header, unless IDX says otherwise."""
    numbers = {name: place for place, name in enumerate(first)}
    for line in re.findall(rf"^##(?:{kinds})=(<.*>)", header, re.MULTILINE):
        bare = re.sub(r'"(\\.|[^"\\])*"', "", line)
        name, stated = re.search(r"[<,]ID=([^,>]*)", bare), re.search(r"[<,]IDX=(\d{1,6})[,>]", bare)
        if name:
            numbers.setdefault(name[1], int(stated[1]) if stated else len(numbers))
    return numbers


class BcfFile(RecordFile):
    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        start = self._text.read(0, _HEADER_START)
        body = _HEADER_START + int.from_bytes(start[5:], "little")
        header = self._text.read(_HEADER_START, body).decode(errors="replace").rstrip("\0\n")
        if not start.startswith(_MAGIC) or body > self._text.size or "\n#CHROM" not in header:
            raise InputError(f"{self.path} is not BCF version 2, or is cut short in its header.")
        self.people = people_table(self.path, header.rpartition("\n")[2].split("\t")[9:])
        keys, contigs = _dictionary(header, "FILTER|INFO|FORMAT", ("PASS",)), _dictionary(header, "contig")
        formats = keys.keys() & _dictionary(header, "FORMAT").keys() & ROLES.keys()
        self._roles, is_quality = np.zeros((2, min(max(keys.values()) + 1, _MAX_KEYS)), np.int8)
        self._roles[[keys[name] for name in formats]] = [ROLES[name] for name in formats]
        is_quality[[keys[name] for name in _QUALITY_KEYS if name in keys]] = 1
        self.has_dosages = bool(self._roles.max() > ROLES["GT"])
        if not (pieces := list(self._site_pieces(body, is_quality))):
            raise InputError(f"{self.path} holds no variants.")
        numbers, text, qualities = map(np.concatenate, zip(*pieces, strict=True))
        self._spans = numbers[:, bcf_records.START : bcf_records.STOP + 1].copy()
        self.variants = variant_table(self.path, self._sites(numbers, text, qualities, contigs))

    def _damaged(self) -> InputError:
        return InputError(f"{self.path} is truncated or has a damaged record. Check it with bcftools.")

    def _site_pieces(self, at: int, is_quality: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Each record says where the next starts, so only the unpacking can be shared among threads."""
        starts = range(at, self._text.size, PIECE_BYTES)
        pieces = ordered_map(lambda start: self._text.read(start, start + PIECE_BYTES), starts, "Listing variants")
        for start, piece in zip(starts, pieces, strict=True):
            while at < start + len(piece):
                data = np.frombuffer(piece, np.uint8)[at - start :]
                if len(data) < 8 or len(data) < 8 + int.from_bytes(data[:4].data, "little"):  # it straddles two pieces
                    size = int.from_bytes(self._text.read(at, at + 4), "little")
                    data = np.frombuffer(self._text.read(at, at + 8 + min(size, 8 * PIECE_BYTES)), np.uint8)
                numbers, text, qualities = bcf_records.list_sites(data, at, len(self.people), is_quality)
                if not len(numbers):
                    raise self._damaged()
                yield numbers, text, qualities
                at = int(numbers[-1, bcf_records.STOP])
        if at != self._text.size:
            raise self._damaged()

    def _sites(self, numbers: Array, text: Array, qualities: Array, contigs: dict[str, int]) -> pd.DataFrame:
        def strings(lengths: Array, content: pa.Buffer) -> pa.Array:
            return pa.LargeStringArray.from_buffers(
                len(lengths), pa.py_buffer(np.append(0, np.cumsum(lengths))), content
            )

        places = pd.Index(contigs.values()).drop_duplicates().get_indexer(numbers[:, bcf_records.CONTIG])
        if (places < 0).any() or len(set(contigs.values())) < len(contigs):
            raise self._damaged()
        words = strings(numbers[:, bcf_records.LENGTHS :].ravel(), pa.py_buffer(np.minimum(text, 127)))
        *alleles, as_text = (words.take(np.arange(place, len(words), 4)) for place in range(4))
        sites = dict(zip(("id", "ref", "alt"), alleles, strict=True))
        if len(qualities) or numbers[:, -1].any():
            offsets = np.append(0, np.cumsum(numbers[:, bcf_records.QUALITIES]))
            comma, key, nothing = (pa.scalar(word, pa.large_string()) for word in (",", "R2=", ""))
            values = pc.binary_join(pa.LargeListArray.from_arrays(offsets, number_text(qualities)), comma)
            sites["info"] = pc.binary_join_element_wise(key, values, as_text, nothing)
        chrom = pd.array(list(contigs), "str").take(places)
        return pa.table(sites).to_pandas().assign(chrom=chrom, pos=numbers[:, bcf_records.POSITION])

    def _parse(self, text: Array, spans: Array, records: Array, alleles: Array, out: Array) -> int:
        return bcf_records.read_records(
            text, spans, self._roles, self._is_multiallelic[records], alleles, len(self.people), out
        )
