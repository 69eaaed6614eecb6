"""BCF, through cyvcf2. It needs no index: each thread reads forwards from its own place."""

import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cyvcf2
import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.errors import InputError
from admixprs.formats import vcf_calls
from admixprs.formats.bgzf import is_bgzf, require_whole
from admixprs.formats.genotype_file import people_table, variant_table
from admixprs.formats.streams import input_path


class BcfFile:
    def __init__(self, path: str | Path) -> None:
        self.path = input_path(path)
        if is_bgzf(self.path):
            require_whole(self.path)
        sites = pd.DataFrame(
            map(_site, self._records(sites_only=True)), columns=["chrom", "pos", "id", "ref", "alt", "info"]
        )
        if sites.empty:
            raise InputError(f"{self.path} holds no variants.")
        header = cyvcf2.VCF(self.path)
        self.people = people_table(self.path, header.samples)
        self.has_dosages = any(f"##FORMAT=<ID={key}," in header.raw_header for key in ("DS", "HDS", "AP1"))
        self.variants = variant_table(self.path, sites)
        self._per_thread = threading.local()

    def _records(self, sites_only: bool = False) -> Iterator[Any]:
        try:
            yield from cyvcf2.VCF(self.path, lazy=sites_only)
        except Exception as error:  # cyvcf2 raises nothing narrower
            raise InputError(f"{self.path} is damaged ({error}). Check it with bcftools.") from None

    def _record(self, wanted: int) -> Any:
        state = self._per_thread
        if getattr(state, "place", wanted + 1) > wanted:
            state.records, state.place = self._records(), -1
        while state.place < wanted:
            state.record, state.place = next(state.records), state.place + 1
        return state.record

    def haplotypes(self, records: Array, alleles: Array, people: Array) -> Array:
        out = np.empty((len(records), 2 * len(people)), np.float32)
        for row in np.argsort(records, kind="stable"):
            record = self._record(records[row])
            calls = _parsed_calls(record, alleles[row], len(self.people))
            calls = calls if len(people) == len(self.people) else calls.take(people, axis=1)
            if not vcf_calls.resolve(calls, alleles[row], out[row]):
                raise InputError(f"{self.path} has a dosage out of range at position {record.POS}.")
        return out

    def dosages(self, records: Array, alleles: Array, people: Array) -> Array:
        out = np.empty((len(records), len(people)), "float32" if self.has_dosages else "int8")
        vcf_calls.sum_haplotypes(self.haplotypes(records, alleles, people).ravel(), out.ravel())
        return out


def _site(record: Any) -> tuple[str, int, str, str, str, str]:
    quality = next((value for key in ("R2", "DR2", "INFO") if (value := record.INFO.get(key)) is not None), None)
    info = "" if quality is None else "R2=" + ",".join(f"{value:g}" for value in np.atleast_1d(quality))
    return record.CHROM, record.POS, record.ID or ".", record.REF, ",".join(record.ALT) or ".", info


def _parsed_calls(record: Any, allele: int, people: int) -> Array:
    calls = np.full((vcf_calls.FIELDS, people), np.nan, np.float32)
    calls[: vcf_calls.PHASED] = -1
    if "GT" in record.FORMAT:
        genotypes = record.genotype.array()
        calls[vcf_calls.LEFT], calls[vcf_calls.PHASED] = genotypes[:, 0], genotypes[:, -1]
        calls[vcf_calls.RIGHT] = genotypes[:, 1] if genotypes.shape[1] > 2 else -2
        calls[vcf_calls.RIGHT, genotypes[:, 0] < 0] = -1
    rows = {"DS": vcf_calls.DOSAGE, "AP1": vcf_calls.LEFT_DOSAGE, "AP2": vcf_calls.RIGHT_DOSAGE}
    for key in record.FORMAT:
        if key == "HDS":
            values = record.format(key)[:, :2]
            calls[vcf_calls.LEFT_DOSAGE :][: values.shape[1]] = values.T
        elif key in rows and (values := record.format(key)).shape[1] >= allele:
            calls[rows[key]] = values[:, allele - 1] if allele else values.sum(axis=1)
    return calls
