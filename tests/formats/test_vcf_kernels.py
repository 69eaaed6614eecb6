"""The kernels for text VCF, against cyvcf2 and on damaged text."""

import os
import subprocess
import sys

import numpy as np
import pytest

from admixprs.formats.genotypes import bcf
from admixprs.formats.genotypes.protocol import ReadSettings
from admixprs.formats.genotypes.registry import open_vcf_or_bcf
from admixprs.runtime.resources import limits
from tests.formats.generated_vcf import plain_calls, write_random_vcf
from tests.helpers import ROOT, peer

SETTINGS = ReadSettings(min_gq=20, min_depth=8)


def calls_of(path, count_ref=False):
    """Dosages and haplotypes, with a row per ALT allele."""
    file = open_vcf_or_bcf(path, SETTINGS)
    wanted = file.variants.record.to_numpy(), file.variants.allele.to_numpy() * (not count_ref)
    people = np.arange(len(file.people))
    return file.dosages(*wanted, people), file.haplotypes(*wanted, people).reshape(len(file.variants), -1, 2)


@pytest.mark.parametrize("seed", range(12))
def test_text_and_bcf_give_what_cyvcf2_reads(seed):
    path = write_random_vcf("g.vcf", seed, people=[1, 2, 7][seed % 3])
    expected, sides = plain_calls(path)
    dosages, haplotypes = calls_of(path)
    np.testing.assert_allclose(dosages, np.nan_to_num(expected, nan=-9), atol=1e-5)
    np.testing.assert_allclose(haplotypes[np.isfinite(sides)], sides[np.isfinite(sides)], atol=1e-5)
    np.testing.assert_allclose(haplotypes.sum(axis=2).clip(-9), dosages, atol=1e-5)
    peer("bcftools view -Ob -o g.bcf g.vcf")
    for count_ref in (False, True):
        for from_bcf, from_text in zip(calls_of("g.bcf", count_ref), calls_of(path, count_ref), strict=True):
            np.testing.assert_allclose(from_bcf, from_text, atol=1e-4)


@pytest.mark.parametrize("processes", [2, 3])
def test_a_bcf_shared_among_processes_keeps_its_order(processes, monkeypatch):
    write_random_vcf("g.vcf", 0)
    peer("bcftools view -Ob -o g.bcf g.vcf")
    alone = calls_of("g.bcf")[1]
    monkeypatch.setattr(bcf, "_BYTES_PER_PROCESS", 100)
    monkeypatch.setattr(bcf, "_LARGEST_BATCH", 7)
    monkeypatch.setattr(limits, "threads", processes)
    forks = []
    monkeypatch.setattr(os, "fork", lambda fork=os.fork: forks.append(1) or fork())
    np.testing.assert_array_equal(calls_of("g.bcf")[1], alone)
    assert len(forks) == processes - 1


def test_damaged_text_is_never_read_out_of_bounds(tmp_path):
    settings = {
        "NUMBA_BOUNDSCHECK": "1",
        "NUMBA_OPT": "0",
        "ADMIXPRS_CACHE_DIR": str(tmp_path),
        "PYTHONPATH": str(ROOT),
    }
    command = [sys.executable, "-m", "tests.formats.fuzz_kernels"]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
