"""Feeds damaged records to the VCF kernels. test_vcf_kernels.py runs it with numba's bounds checks on."""

from pathlib import Path

import numba
import numpy as np
import pytest

from admixprs.formats.genotypes import vcf_calls
from admixprs.formats.genotypes.vcf_calls import FIELDS, FT, GT, ROLES, list_lines, parse_calls, read_records
from tests.formats.generated_vcf import write_random_vcf

_BYTES = np.frombuffer(b"0123456789\t\t\t\n\r::,,||//..--+eEPAS \0\xff", np.uint8)


def damaged(rng, text):
    """With a few stretches replaced. It ends with a newline, as the reader makes sure."""
    for _ in range(rng.integers(4)):
        start = rng.integers(len(text) + 1)
        stop = start + rng.choice([0, 1, 2, 30, len(text)])
        text = np.concatenate([text[:start], rng.choice(_BYTES, rng.integers(4)), text[stop:]])
    return np.append(text, np.uint8(10))


def main():
    assert numba.config.BOUNDSCHECK
    vcf_calls._pointer = numba.njit(lambda values: values)  # a pointer has no bounds to check
    rng, least, people = np.random.default_rng(0), np.array([20.0, 8.0]), 3
    calls = np.empty((FIELDS, people), np.float32)
    with pytest.raises(IndexError):  # the checks do reach the parser
        parse_calls(_BYTES[:3].copy(), 0, np.array([GT], np.int8), np.ones(4, np.int16), least, calls)

    lines = Path(write_random_vcf("g.vcf", 0, 300, people)).read_bytes().splitlines()[-300:]
    parsed = 0
    for line in lines * 100:
        *site, own = line.split(b"\t", 9)
        text = damaged(rng, np.frombuffer(b"\n" + line + b"\n" + line, np.uint8))[: rng.choice([-1, None])]
        list_lines(text, rng.integers(len(text) + 1))
        roles = np.array([ROLES.get(key, 0) for key in site[8].decode().split(":")], np.int8)
        if rng.random() < 0.3:
            roles = rng.integers(FT + 1, size=len(roles), dtype=np.int8)
        alts = site[4].count(b",") + 1
        rules = np.array([[rng.integers(alts + 1), alts, rng.integers(2), rng.integers(3)]], np.int16)
        text, out = damaged(rng, np.frombuffer(own, np.uint8)), np.empty((1, people * rng.integers(1, 3)), np.float32)
        if read_records(text, np.array([[0, len(text)]]), roles[None], rules, least, people, out) < 0:
            assert ((out == -9) | ((out >= 0) & (out <= 2))).all(), text.tobytes()
            parsed += 1
    assert 0.2 < parsed / (100 * len(lines)) < 0.8


if __name__ == "__main__":
    main()
