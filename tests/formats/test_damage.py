"""Damaged files give a message that names them, or a result that is right."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from admixprs.errors import InputError
from admixprs.formats import bgzf
from admixprs.formats.stored.adjustment import read_adjustment
from admixprs.formats.stored.design import DesignFile
from admixprs.formats.weights import read_weights
from admixprs.inputs.genotypes import open_genotypes
from admixprs.options.shared import GenotypeOptions
from tests.helpers import ROOT, lines_of, peer, run, write, write_vcf

STORED = ROOT / "tests/stored/format1"
READERS = {
    "cohort.design": lambda path: DesignFile(path).haplotypes(np.arange(5), np.ones(5), np.arange(60)),
    "gaudi.model": lambda path: read_weights(path).ancestry.weights,
    "slaprs.model": lambda path: read_weights(path).weights,
    "plain.adjust": lambda path: read_adjustment(path).calibration.means,
}
SHARES = st.floats(0, 1, exclude_max=True)


@pytest.mark.parametrize("name", READERS)
@given(SHARES)
def test_a_truncated_stored_file_is_refused(name, share):
    whole = (STORED / name).read_bytes()
    Path(name).write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError, match=name):
        READERS[name](name)


@pytest.mark.parametrize("name", ["cohort.design", "plain.adjust"])
@given(SHARES, st.integers(1, 255))
def test_a_changed_byte_is_refused_or_harmless(name, share, change):
    content = bytearray((STORED / name).read_bytes())
    content[int(share**0.3 * (len(content) - 1))] ^= change
    Path(name).write_bytes(content)
    try:
        found = READERS[name](name)
    except InputError as error:
        assert name in str(error)
    else:
        np.testing.assert_array_equal(found, READERS[name](str(STORED / name)))


@pytest.fixture
def bcf():
    records = [f"1 {pos} v{pos} A G,T 0|1:0.9,0 2|1:1,1 ./.:." for pos in (5, 6, 7)]
    peer(f"bcftools view -Ob -o whole.bcf {write_vcf('g.vcf', 'abc', records, 'GT:DS')}")
    return gzip.decompress(Path("whole.bcf").read_bytes())


@given(st.lists(st.tuples(st.integers(1, 230), st.integers(0, 255)), max_size=3), st.sampled_from([0, 0, 1, 9, 40]))
def test_a_damaged_bcf_gives_dosages_in_range_or_a_message(bcf, changes, cut):
    content = bytearray(bcf)
    for place, byte in changes:
        content[-place] = byte
    Path("g.bcf").write_bytes(content[: len(content) - cut])
    try:
        calls = open_genotypes(GenotypeOptions(vcf="g.bcf")).dosages(slice(None))
    except InputError as error:
        assert "g.bcf" in str(error)
        assert changes or cut
    else:
        assert ((calls == -9) | ((calls >= 0) & (calls <= 2))).all()
        assert not cut


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.9999])
@pytest.mark.parametrize("suffix", ["pgen", "pvar", "psam", "bed", "bim", "fam", "vcf.gz", "bcf", "msp.tsv.gz", "msp"])
def test_a_truncated_input_is_named(cohort, suffix, share):
    for own in ("pgen", "pvar", "psam", "vcf.gz", "msp.tsv.gz"):
        Path(f"g.{own}").write_bytes(Path(f"{cohort}.{own}").read_bytes())
    inputs = {"vcf.gz": "--vcf g.vcf.gz", "bcf": "--vcf g.bcf"}.get(suffix, "--pfile g")
    if suffix in ("bed", "bim", "fam", "bcf"):
        peer(f"plink2 --pfile g --make-bed {'--export bcf' * (suffix == 'bcf')} --out g")
        inputs = inputs.replace("--pfile", "--bfile")
    elif "msp" in suffix:
        write("g.msp", *lines_of("g.msp.tsv.gz"))
        inputs += f" --lanc g.{suffix}"
    whole = (path := Path(f"g.{suffix}")).read_bytes()
    path.write_bytes(whole[: min(int(share * len(whole)), len(whole) - 30)])
    with pytest.raises(InputError, match=rf"g\.{suffix}"):
        run(f"gwas {inputs} --pheno {cohort}.pheno --pheno-name Y1 --out o")
    assert not list(Path().glob("o.Y1*"))


def test_ancestry_calls_cut_at_the_end_of_a_line(cohort):
    lines = lines_of(f"{cohort}.msp.tsv.gz")
    Path("cut.gz").write_bytes(bgzf.compress("".join(f"{line}\n" for line in lines[:-5]).encode()))
    with pytest.raises(InputError, match="truncated"):
        run(f"lanc-design --pfile {cohort} --lanc cut.gz")
    with pytest.raises(InputError, match="chromosome 3 end early"):
        run(f"lanc-design --pfile {cohort} --lanc {write('cut', *lines[:-7])} --out d")
