"""BGEN, against PLINK 2's import of the same file and against the probabilities that were written."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from bgen import BgenWriter

from admixprs.errors import InputError
from admixprs.inputs.genotypes import open_genotypes
from admixprs.options.shared import GenotypeOptions
from tests.helpers import genotypes_in_form, peer, read, run, scores, write

EVERYTHING = slice(None)
PEOPLE = [f"p{number}" for number in range(30)]
PGEN_STEP = 2**-14  # of its dosages


def load(**options):
    return open_genotypes(GenotypeOptions(**options))


def write_bgen(
    path="g.bgen", phased=False, bits=8, alleles="AG", ploidy=2, first=100, varid="", ids=PEOPLE, **settings
):
    """Uncertain calls, with an index. Returns the (variants, people, 2, alleles) shares of each allele."""
    rng, count = np.random.default_rng(0), len(alleles)
    ploidies = np.broadcast_to(ploidy, len(PEOPLE)).astype(np.uint8)
    genotypes = [(low, high) for high in range(count) for low in range(high + 1)]
    shares = rng.dirichlet(np.full(count, 0.2), (12, len(PEOPLE), 2))
    shares[:, ploidies == 1, 1] = shares[:, ploidies == 1, 0]
    shares[rng.random(shares.shape[:2]) < 0.1] = np.nan
    with BgenWriter(path, len(PEOPLE), ids, **settings) as writer:
        for number, own in enumerate(shares):
            joint = own[:, 0, :, None] * own[:, 1, None, :]
            unphased = np.column_stack([joint[:, a, b] + joint[:, b, a] * (a != b) for a, b in genotypes])
            stored = own.reshape(len(PEOPLE), -1).copy() if phased else unphased
            stored[ploidies == 1] = np.nan
            stored[ploidies == 1, :count] = own[ploidies == 1, 0]
            site = varid, f"rs{number}", str(1 + number // 6), first + number, list(alleles)
            writer.add_variant(*site, stored[:, : count if ploidies.max() == 1 else None], ploidies, phased, bits)
    return shares if phased else shares.mean(axis=2, keepdims=True).repeat(2, axis=2)


def write_sample(path="g.sample", people=PEOPLE):
    return write(
        path, "ID_1 ID_2 missing sex", "0 0 0 D", *(f"f {one} 0 {1 + at % 2}" for at, one in enumerate(people))
    )


@pytest.mark.parametrize("order", ["ref-first", "ref-last"])
@pytest.mark.parametrize("phased", [False, True])
@pytest.mark.parametrize(("bits", "compression"), [(8, "zlib"), (16, "zstd"), (8, None), (11, "zlib")])
def test_calls_are_those_of_plinks_import(bits, compression, phased, order):
    write_bgen(phased=phased, bits=bits, compression=compression)
    peer(f"plink2 --bgen g.bgen {order} --sample {write_sample()} --make-pgen --out p")
    plinks = load(pfile="p")
    for _ in ("with the index", "without"):
        ours = load(bgen=["g.bgen", order], sample="g.sample")
        assert ours.people.equals(plinks.people)
        assert ours.variants.equals(plinks.variants)
        np.testing.assert_allclose(ours.dosages(EVERYTHING), plinks.dosages(EVERYTHING), atol=PGEN_STEP)
        # Given ref-first, PLINK swaps the two haplotypes of a phased call that is nearly certain.
        if not (phased and order == "ref-first"):
            np.testing.assert_allclose(ours.haplotypes(EVERYTHING), plinks.haplotypes(EVERYTHING), atol=PGEN_STEP)
        Path("g.bgen.bgi").unlink(missing_ok=True)


@pytest.mark.parametrize("ref_is_first", [True, False])
@pytest.mark.parametrize("phased", [False, True])
@pytest.mark.parametrize("ploidy", [2, 1, [1, 2] * 15], ids=["diploid", "haploid", "mixed"])
@pytest.mark.parametrize("alleles", ["AG", "ACGT"])
def test_each_allele_is_counted_at_any_ploidy(alleles, ploidy, phased, ref_is_first):
    shares = np.nan_to_num(write_bgen(phased=phased, bits=16, alleles=alleles, ploidy=ploidy), nan=-9)
    if not ref_is_first:
        shares, alleles = np.roll(shares, 1, axis=3), alleles[-1] + alleles[:-1]
    alts = np.moveaxis(shares[..., 1:], 3, 1).reshape(-1, len(PEOPLE), 2)
    for _ in ("with the index", "without"):
        found = load(bgen=["g.bgen", "ref-first" if ref_is_first else "ref-last"])
        assert set(found.variants.ref) == {alleles[0]}
        assert "".join(found.variants.alt) == alleles[1:] * 12
        np.testing.assert_allclose(found.haplotypes(EVERYTHING), alts.reshape(len(alts), -1), atol=1e-4)
        np.testing.assert_allclose(found.dosages(EVERYTHING), alts.sum(axis=2).clip(-9), atol=1e-4)
        ref = found.take_people(np.array([4, 1])).take_variants(np.array([0]), np.array([True]))
        np.testing.assert_allclose(ref.haplotypes(EVERYTHING).ravel(), shares[0, [4, 1], :, 0].ravel(), atol=1e-4)
        Path("g.bgen.bgi").unlink(missing_ok=True)


@pytest.mark.parametrize(("version", "form"), [("1.1", "pgen"), ("1.2", "x"), ("1.3 bits=8", "x")])
def test_plinks_exports_with_males_on_x(cohort, version, form):
    source = genotypes_in_form(cohort, form, "")[1]
    peer(f"plink2 {source} --thin-count 200 --seed 1 --export bgen-{version} --out b")
    peer("plink2 --bgen b.bgen ref-last --sample b.sample --make-pgen --out p")
    ours, plinks = load(bgen=["b.bgen", "ref-last"], sample="b.sample"), load(pfile="p")
    assert ours.variants.equals(plinks.variants)
    assert ours.people.equals(plinks.people)
    np.testing.assert_allclose(ours.dosages(EVERYTHING), plinks.dosages(EVERYTHING), atol=PGEN_STEP)


@pytest.mark.parametrize(("varid", "ref"), [("1:100_A_G", "A"), ("chr1:100:G:A", "G"), ("", "A")])
def test_ref_is_found_from_the_ids(varid, ref):
    write_bgen(varid=varid)
    assert set(load(bgen=["g.bgen"]).variants.ref) == {ref}


def test_people_come_from_the_sample_file_or_else_the_bgen():
    write_bgen()
    assert list(load(bgen=["g.bgen"]).people.iid) == PEOPLE
    renamed = [f"0{number}" for number in range(len(PEOPLE))]
    crlf = Path(write_sample("crlf.sample", renamed))
    crlf.write_bytes(crlf.read_bytes().replace(b"\n", b"\r\n"))
    people = load(bgen=["g.bgen"], sample=str(crlf)).people
    assert (list(people.iid), list(people.sex)) == (renamed, [1, 2] * 15)
    for header in (["ID", "0"], ["ID sex", "0 D"]):
        write("short.sample", *header, *(one + " NA" * ("sex" in header[0]) for one in renamed))
        assert list(load(bgen=["g.bgen"], sample="short.sample").people.iid) == renamed

    write_bgen("bare.bgen", ids=None)
    with pytest.raises(InputError, match="no IDs"):
        load(bgen=["bare.bgen"])
    write_sample("bare.sample")
    assert list(load(bgen=["bare.bgen"]).people.iid) == PEOPLE


@pytest.mark.parametrize("prefix", ["", "f_"])
@pytest.mark.parametrize(("people", "message"), [(PEOPLE[1:], "lists 29 people"), (PEOPLE[::-1], "another order")])
def test_another_files_sample_is_refused(people, message, prefix):
    write_bgen(ids=[prefix + one for one in PEOPLE])
    with pytest.raises(InputError, match=message):
        load(bgen=["g.bgen"], sample=write_sample(people=people))


@pytest.mark.parametrize("indexed", [False, True])
def test_a_file_cut_anywhere_is_refused(indexed):
    write_bgen()
    if not indexed:
        Path("g.bgen.bgi").unlink()
    whole = Path("g.bgen").read_bytes()
    for size in [*range(0, len(whole), 23), len(whole) - 1]:
        Path("g.bgen").write_bytes(whole[:size])
        with pytest.raises(InputError, match="truncated"):
            load(bgen=["g.bgen"])


@pytest.mark.parametrize("compression", ["zlib", "zstd", None])
def test_a_damaged_file_gives_dosages_in_range_or_a_message(compression):
    write_bgen(compression=compression)
    whole, refused = Path("g.bgen").read_bytes(), 0
    for at in np.random.default_rng(0).integers(len(whole) // 2, len(whole), 25):
        Path("g.bgen").write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        try:
            calls = load(bgen=["g.bgen"]).dosages(EVERYTHING)
        except InputError as error:
            assert "g.bgen" in str(error)
            refused += 1
        else:
            assert ((calls == -9) | ((calls >= 0) & (calls <= 2))).all()
    assert refused


@pytest.mark.parametrize("other", [{"first": 101}, {"alleles": "GA"}, {"bits": 16}, None])
def test_a_stale_or_damaged_index_is_refused(other):
    """The first two files have the same size as the right one."""
    write_bgen()
    if other:
        write_bgen("other.bgen", **other)
        shutil.copy("other.bgen.bgi", "g.bgen.bgi")
    else:
        write("g.bgen.bgi", "junk" * 100)
    with pytest.raises(InputError, match=r"g\.bgen\.bgi is damaged or is another file's"):
        load(bgen=["g.bgen"])


def test_an_index_gives_only_the_wanted_records():
    shares = write_bgen(bits=16, alleles="ACG")
    found = load(bgen=["g.bgen"], chr=["2"])
    assert set(found.sources[0].file.variants.chrom) == {2}
    np.testing.assert_array_equal(found.dosages(EVERYTHING), load(bgen=["g.bgen"]).dosages(slice(12, None)))
    header = "chr_name chr_position effect_allele other_allele effect_weight allelefrequency_effect"
    run("gps-score --bgen g.bgen --weights", write("w.txt", header, "1 102 G A 1 0.3", "2 109 C A 2 0.3"), "--out s")
    assert "4 variants" in Path("s.gps-score.log").read_text()
    expected = (shares[2, :, :, 2] + 2 * shares[9, :, :, 1]).sum(axis=1)
    called = np.isfinite(expected)
    np.testing.assert_allclose(scores("s.sscore")[PEOPLE][called], expected[called], atol=1e-3)


@pytest.fixture(scope="module")
def by_chromosome(cohort, tmp_path_factory):
    """The flags for the cohort as a phased BGEN for each chromosome, with {0} for the flags' prefix."""
    folder = tmp_path_factory.mktemp("bgen")
    for chrom in "123":
        peer(f"plink2 --pfile {cohort} --chr {chrom} --export bgen-1.3 bits=8 --out {folder}/c{chrom}")
    return f"--{{0}}bgen {folder}/c{{{{chr}}}}.bgen ref-last --{{0}}sample {folder}/c{{{{chr}}}}.sample"


def test_gwas_in_parts_equals_that_of_the_pgen(cohort, by_chromosome):
    run(f"gwas --pfile {cohort}", cohort.trait(), "--out whole")
    for chrom in "123":
        flags = by_chromosome.format("")
        run("gwas", flags.replace("{chr}", chrom), cohort.trait(), f"--chr {chrom} --out part{chrom}")
    run("merge --chr 1-3 --parts part1 part2 part3 --out merged")
    ours, expected = read("merged.Y1.glm.linear"), read("whole.Y1.glm.linear")
    assert ours[["ID", "REF", "A1", "OBS_CT"]].equals(expected[["ID", "REF", "A1", "OBS_CT"]])
    np.testing.assert_allclose(ours.BETA, expected.BETA, atol=1e-4)


def test_a_fit_and_its_scores_equal_those_of_the_pgen(cohort, gaudi_model, by_chromosome):
    inputs = f"{by_chromosome.format('')} --lanc {cohort}.msp.tsv.gz"
    run("gaudi-fit", inputs, cohort.trait(), cohort.train, "--out fit")
    run("gps-score", inputs, "--weights fit.model --out ours")
    run("gps-score", cohort.inputs, f"--weights {gaudi_model} --out expected")
    np.testing.assert_allclose(scores("ours.sscore"), scores("expected.sscore"), atol=1e-4)


def test_a_panel_serves_as_its_pgen_does(cohort):
    peer(f"plink2 --pfile {cohort}.ref --export bgen-1.2 bits=8 --out r")
    command = f"ancestry-adjust --pfile {cohort} --weights {cohort.gwas('EUR')} --pc-count 1"
    run(command, "--ref-bgen r.bgen ref-last --ref-sample r.sample --out ours")
    run(command, f"--ref-pfile {cohort}.ref --out expected")
    ours, expected = (read(f"{name}.adjusted.tsv").filter(like="_Z") for name in ("ours", "expected"))
    assert ours.size
    np.testing.assert_allclose(ours, expected, atol=1e-3)


def test_apol1_is_read_as_from_the_vcf(data):
    vcf = data / "apol1/apol1.kg3202.b38.vcf.gz"
    peer(f"plink2 --vcf {vcf} --export bgen-1.2 bits=8 --out a")
    run(f"gps-score --vcf {vcf} --apol1 --out expected")
    run(f"gps-score --vcf {vcf} --apol1 --apol1-bgen a.bgen ref-last --apol1-sample a.sample --out ours")
    assert read("ours.sscore").APOL1_RISK.sum() == 161
    assert read("ours.sscore").equals(read("expected.sscore"))


def test_a_sample_file_by_chromosome_needs_bgens_by_chromosome():
    write_bgen()
    write_sample("g1.sample")
    with pytest.raises(InputError, match="only one of"):
        load(bgen=["g.bgen"], sample="g{chr}.sample")
