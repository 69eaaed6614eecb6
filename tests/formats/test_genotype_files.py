import gzip
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from admixprs.errors import InputError
from admixprs.formats import bgzf
from admixprs.formats.genotypes import bcf, vcf
from admixprs.formats.genotypes.packed_haplotypes import _unpack, pack, record_sizes
from admixprs.inputs.genotypes import open_genotypes
from admixprs.options.shared import GenotypeOptions
from tests.helpers import edit_vcf, lines_of, peer, plain_haplotypes, vcf_lines, write, write_vcf

EVERYTHING = slice(None)


def load(**options):
    return open_genotypes(GenotypeOptions(**options))


@pytest.fixture
def real_vcf(data):
    return data / "kg-chr22-3way/kg200.chr22.b37.vcf.gz"


@pytest.mark.parametrize("form", ["bgzip", "text", "gzip", "crlf", "bcf", "pgen", "zst"])
def test_every_format_gives_htslibs_haplotypes(real_vcf, form, monkeypatch):
    monkeypatch.setattr(vcf, "PIECE_BYTES", 10_007)
    monkeypatch.setattr(bcf, "_BYTES_PER_PROCESS", 10_007)
    text = gzip.decompress(real_vcf.read_bytes())
    options = {"vcf": "g"}
    if form == "bcf":
        peer(f"bcftools view -Ob -o g {real_vcf}")
    elif form in ("pgen", "zst"):
        peer(f"plink2 --vcf {real_vcf} --make-pgen {'vzs' * (form == 'zst')} --out g")
        options = {"pfile": "g"}
    else:
        saved = {"bgzip": real_vcf.read_bytes(), "gzip": gzip.compress(text, 1), "crlf": text.replace(b"\n", b"\r\n")}
        Path("g").write_bytes(saved.get(form, text))
    people, sites, expected = plain_haplotypes(real_vcf)
    genotypes = load(**options)
    assert list(genotypes.people.iid) == people
    assert list(genotypes.variants.alt) == list(sites.alt)
    assert genotypes.variants.multiallelic.sum() >= 2 * 67
    np.testing.assert_array_equal(genotypes.haplotypes(EVERYTHING), expected)
    some = genotypes.take_people(np.array([7, 3, 150])).take_variants(np.arange(0, len(sites), 7))
    np.testing.assert_array_equal(some.dosages(EVERYTHING), (expected[:, ::2] + expected[:, 1::2])[::7, [7, 3, 150]])


def test_bed_and_pgen_agree(data):
    bed, pgen = (load(**{kind: data / "regenie-example/example"}) for kind in ("bfile", "pfile"))
    np.testing.assert_array_equal(bed.dosages(EVERYTHING), pgen.dosages(EVERYTHING))
    assert bed.variants.alt.equals(pgen.variants.alt)


CALLS = {
    "0|1:0.9:0.2,0.7": (0.2, 0.7),
    "1|0:0.97:.": (0.97, 0),
    "0|1:1.2": (0.2, 1),
    "0/1:0.8:.": (0.4, 0.4),
    "0|1:.:.": (0, 1),
    "0/1": (0.5, 0.5),
    "./.:.:0.6,1e-1": (0.6, 0.1),
    "./.:.:.": (-9, -9),
    ".|1": (-9, -9),
    "1": (1, 1),
    "1:0.9:.": (0.9, 0.9),
    "0:.:0.25": (0.25, 0.25),
}


@pytest.mark.parametrize("binary", [False, True])
def test_each_call_takes_hds_then_ds_then_gt(binary):
    path = write_vcf("g.vcf", map(str, range(len(CALLS))), ["1 5 v A G " + " ".join(CALLS)], "GT:DS:HDS")
    if binary:
        peer("bcftools view -Ob -o g.bcf g.vcf")
    found = load(vcf="g.bcf" if binary else path).haplotypes(EVERYTHING)
    half_a_step = 2**-16  # of the 16 bits in which a BCF's dosages are kept
    np.testing.assert_allclose(found.reshape(-1, 2), list(CALLS.values()), atol=half_a_step if binary else 1e-6)


def test_beagle_gives_a_dosage_per_alt():
    genotypes = load(vcf=write_vcf("g.vcf", "a", ["1 5 v A G,T 1|2:0.9,0.8:0.7,0.1:0.2,0.7"], "GT:DS:AP1:AP2"))
    np.testing.assert_allclose(genotypes.haplotypes(EVERYTHING), [[0.7, 0.2], [0.1, 0.7]], atol=1e-6)
    ref = genotypes.take_variants(np.array([0]), np.array([True]))
    np.testing.assert_allclose(ref.haplotypes(EVERYTHING), [[0.2, 0.1]], atol=1e-6)


def test_imputed_vcf_and_plinks_import_of_it_agree(data):
    path = data / "gaudi-example/test_chr22.vcf.gz"
    peer(f"plink2 --vcf {path} dosage=HDS --make-pgen --out g")
    ours, plinks = load(vcf=path), load(pfile="g")
    np.testing.assert_allclose(ours.dosages(EVERYTHING), plinks.dosages(EVERYTHING), atol=2e-3)
    np.testing.assert_array_equal(ours.variants.quality, plinks.variants.quality)
    assert ours.variants.quality[0] == pytest.approx(0.3614)


def test_chromosome_files_and_batches_join_into_the_whole(cohort):
    def part(chrom, columns, swap):
        def edit(fields):
            if fields[0] not in (chrom, "#CHROM"):
                return None
            calls = fields[9:][columns]
            if swap and fields[0] == chrom:
                fields[0], fields[3], fields[4] = f"chr{chrom}", fields[4], fields[3]
                calls = [call.translate(str.maketrans("01", "10")) for call in calls]
            return fields[:9] + calls

        return edit

    for chrom in "123":
        edit_vcf(
            f"{cohort}.vcf.gz",
            f"a{chrom}.vcf",
            part(chrom, slice(500) if chrom == "1" else slice(499, None, -1), False),
        )
        edit_vcf(f"{cohort}.vcf.gz", f"b{chrom}.vcf", part(chrom, slice(500, None), True))
    joined = load(vcf=["a{chr}.vcf", "b{chr}.vcf"])
    np.testing.assert_array_equal(joined.haplotypes(EVERYTHING), load(pfile=str(cohort)).haplotypes(EVERYTHING))
    with pytest.raises(InputError, match="same variants"):
        load(vcf=["a1.vcf", "a{chr}.vcf"])
    Path("b2.vcf").unlink()
    with pytest.raises(InputError, match="no genotype file of chromosome 2"):
        load(vcf=["a{chr}.vcf", "b{chr}.vcf"])


def test_damaged_filesets_are_named(cohort):
    for suffix in ("pvar", "psam"):
        write(f"g.{suffix}", *lines_of(f"{cohort}.{suffix}"))
    whole = Path(f"{cohort}.pgen").read_bytes()
    Path("g.pgen").write_bytes(whole[:-10])
    with pytest.raises(InputError, match="truncated"):
        load(pfile="g")
    Path("g.pgen").write_bytes(whole)
    people = lines_of("g.psam")
    write("g.psam", *people[:-1])
    with pytest.raises(InputError, match="one fileset"):
        load(pfile="g")
    write("g.psam", *people[:-1], people[1])
    with pytest.raises(InputError, match="twice"):
        load(pfile="g")


def test_a_vcf_cut_between_blocks_is_refused(cohort):
    Path("g.vcf.gz").write_bytes(bgzf.compress("\n".join([*lines_of(f"{cohort}.vcf.gz")[:50], ""]).encode()))
    with pytest.raises(InputError, match="truncated"):
        load(vcf="g.vcf.gz")


WHOLE = "\n".join([*vcf_lines("abc", [f"1 {pos} v A G 0|1:0.9 1|1:2 ./.:." for pos in (5, 6)], "GT:DS"), ""]).encode()


@given(st.integers(WHOLE.index(b"#CHROM"), len(WHOLE)), st.integers(0, 30), st.binary(max_size=3))
def test_a_damaged_vcf_gives_dosages_in_range_or_a_message(start, length, junk):
    Path("g.vcf").write_bytes(WHOLE[:start] + junk + WHOLE[start + length :])
    try:
        calls = load(vcf="g.vcf").dosages(EVERYTHING)
    except InputError as error:
        assert "g.vcf" in str(error)
    else:
        assert ((calls == -9) | ((calls >= 0) & (calls <= 2))).all()


@given(
    st.lists(
        st.sampled_from([(0, 0), (0, 1), (1, 0), (1, 1), (0.5, 0.5), (-9, -9), (0.25, 1)]), min_size=1, max_size=40
    )
)
def test_packed_haplotypes_come_back(calls):
    rows = np.array([calls, [(1, 0)] * len(calls), calls], np.float32).reshape(3, -1)
    packed, kinds = pack(rows)
    starts = np.cumsum([0, *record_sizes(kinds, rows.shape[1])])
    found = _unpack(packed, starts[:3], kinds, np.array([False, False, True]), rows.shape[1])
    np.testing.assert_array_equal(found, [rows[0], rows[1], np.where(rows[2] < 0, -9, 1 - rows[2])])


@pytest.mark.parametrize("kind", ["Float", "String"])
def test_quality_and_hds_at_a_multiallelic_site(kind):
    lines = vcf_lines("ab", ["1 5 v A C,G 0|1:0,1 2|2:1,1"], "GT:HDS")
    info = f'##INFO=<ID=R2,Number=.,Type={kind},Description="IDX=9, or so">'
    write("g.vcf", lines[0], info, *lines[1:-1], lines[-1].replace(".\tGT", "R2=0.25,0.5\tGT"))
    peer("bcftools view -Ob -o g.bcf g.vcf")
    for genotypes in (load(vcf="g.vcf"), load(vcf="g.bcf")):
        assert genotypes.dosages(EVERYTHING).tolist() == [[1, 0], [0, 2]]
        assert list(genotypes.variants.quality) == [0.25, 0.5]
