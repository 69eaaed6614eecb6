"""Reading through a .tbi or .csi gives what reading the whole file gives."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from admixprs.core.chromosomes import sort_keys
from admixprs.formats.genotypes import vcf
from admixprs.formats.genotypes.protocol import ReadSettings
from admixprs.formats.genotypes.registry import open_vcf_or_bcf
from tests.helpers import peer, run, scores, write

HEADER = [
    "##fileformat=VCFv4.2",
    *(f"##contig=<ID={name},length=200000000>" for name in ("chr1", "chr2", "chr3", "chrUn", "chrX")),
    '##INFO=<ID=END,Number=1,Type=Integer,Description="">',
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
]
INDEXES = {
    "tbi": ("vcf.gz", "tabix -f -p vcf"),
    "csi": ("vcf.gz", "bcftools index -f"),
    "fine csi": ("vcf.gz", "tabix -f -p vcf -C -m 9"),
    "bcf": ("bcf", "bcftools index -f"),
}


def write_genome(prefix, seed, people=12, records=900, shift=0):
    """SNPs, some at one position, with deletions and reference blocks that cross the index's windows."""
    rng = np.random.default_rng(seed)
    lines = [*HEADER, "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *map(str, range(people))])]
    for chrom in ("chr1", "chr2", "chrUn", "chrX"):
        gaps = rng.choice([0, 1, 40, 900, 2**14, 600_000], records, p=[0.03, 0.2, 0.4, 0.3, 0.06, 0.01])
        for pos in (1 + shift + np.cumsum(gaps)).tolist():
            kinds = [("A", "G", "."), ("A" * 20_000, "A", "."), ("A", "<NON_REF>", f"END={pos + rng.integers(20)}")]
            kinds.append(("A", "<NON_REF>", f"END={pos + rng.integers(400_000)}"))
            ref, alt, info = kinds[rng.choice(4, p=[0.8, 0.005, 0.185, 0.01])]
            calls = rng.choice(["0|0", "0|1", "1|1"] if info == "." else ["0|0", "./."], people)
            lines.append("\t".join([chrom, str(pos), f"v{len(lines)}", ref, alt, ".", ".", info, "GT", *calls]))
    write(f"{prefix}.vcf", *lines)
    for suffix, kind in (("vcf.gz", "z"), ("bcf", "b")):
        peer(f"bcftools view --no-version -O{kind} -o {prefix}.{suffix} {prefix}.vcf")


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("genome") / "g"
    write_genome(prefix, 0)
    return prefix


def indexed_copy(prefix, kind):
    suffix, command = INDEXES[kind]
    peer(command, shutil.copy(f"{prefix}.{suffix}", f"copy.{suffix}"))
    return f"copy.{suffix}"


def wanted_records(file, settings):
    """The variants that cover what is wanted, each with its calls."""
    variants = file.variants
    last = np.maximum(variants.end, variants.pos + variants.ref.str.len() - 1)
    variants = variants[settings.wanted(variants.chrom.to_numpy(), variants.pos.to_numpy(), last.to_numpy())]
    if variants.empty:
        return []
    calls = file.dosages(variants.record.to_numpy(), variants.allele.to_numpy(), np.arange(len(file.people)))
    return list(zip(variants["id"], variants.pos, variants.end, calls.tolist(), strict=True))


@pytest.mark.parametrize("kind", INDEXES)
def test_random_sites_and_chromosomes(genome, kind):
    path, whole = indexed_copy(genome, kind), open_vcf_or_bcf(f"{genome}.vcf", ReadSettings())
    rng, variants = np.random.default_rng(1), whole.variants.query("chrom > 0")
    requests = [ReadSettings(chromosomes) for chromosomes in ({1}, {2}, {23}, {3}, {1, 23})]
    requests.append(ReadSettings(sites=sort_keys([1, 2, 3, 23], [1, 190_000_000, 5, 1])))
    for count in [1, 2, 5, 30] * 6:
        near = variants.sample(count, random_state=rng)
        pos = rng.choice([near.pos, near.end.clip(1), near.pos + 19_999, near.pos + 150_000, (near.pos | 16383) + 1])
        requests.append(ReadSettings(sites=np.unique(sort_keys(near.chrom, pos))))
    for settings in requests:
        narrowed = open_vcf_or_bcf(path, settings)
        assert wanted_records(narrowed, settings) == wanted_records(whole, settings)
        assert narrowed.chromosomes == whole.chromosomes
        assert len(narrowed.variants) < len(whole.variants)


@pytest.mark.parametrize("fault", ["shorter", "longer", "shifted", "cut", "junk"])
@pytest.mark.parametrize("kind", ["tbi", "csi", "bcf"])
def test_a_stale_or_damaged_index_is_not_used(genome, kind, fault, caplog):
    source = genome
    if other := {"shorter": {"records": 200}, "longer": {"records": 1000}, "shifted": {"shift": 50_000}}.get(fault):
        write_genome(source := "other", 0, **other)
    path = indexed_copy(source, kind)
    shutil.copy(f"{genome}.{INDEXES[kind][0]}", path)
    index = next(Path().glob(f"{path}.*"))
    index.write_bytes({"cut": index.read_bytes()[:200], "junk": b"junk"}.get(fault, index.read_bytes()))
    whole = open_vcf_or_bcf(f"{genome}.vcf", ReadSettings())
    some = whole.variants.query("chrom > 0")[::40]
    for settings in (ReadSettings({23}), ReadSettings(sites=np.unique(sort_keys(some.chrom, some.pos)))):
        assert wanted_records(open_vcf_or_bcf(path, settings), settings) == wanted_records(whole, settings)
    assert "it is not used" in caplog.text


@pytest.mark.parametrize("piece_bytes", [150_000, 1 << 21])
def test_a_long_gvcf_keeps_the_blocks_that_hold_a_weight(piece_bytes, monkeypatch):
    monkeypatch.setattr(vcf, "PIECE_BYTES", piece_bytes)
    rng = np.random.default_rng(0)
    sites = pd.DataFrame({"pos": np.arange(1, 120_000, 10), "copies": rng.choice(3, 12_000, p=[0.98, 0.01, 0.01])})
    block, variant = "chr1\t{}\t.\tA\t<NON_REF>\t.\t.\tEND={}\tGT\t0/0", "chr1\t{}\t.\tA\tG\t.\t.\t.\tGT\t{}"
    records = [
        variant.format(pos, ["0/1", "1/1"][copies - 1]) if copies else block.format(pos, pos + 9)
        for pos, copies in sites.itertuples(index=False)
    ]
    write("g.vcf", *HEADER, "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tp", *records)
    chosen = sites[(rng.random(len(sites)) < np.where(sites.copies, 0.5, 0.01)) | sites.index.isin([0, len(sites) - 1])]
    chosen = chosen.assign(pos=chosen.pos + (chosen.copies == 0) * rng.integers(10, size=len(chosen)))
    chosen = chosen.assign(weight=rng.normal(size=len(chosen)).round(3))
    listed = open_vcf_or_bcf("g.vcf", ReadSettings(sites=sort_keys(1, chosen.pos))).variants
    assert len(listed) < len(sites) / 4
    rows = (f"1 {pos} A G A {weight}" for pos, _, weight in chosen.itertuples(index=False))
    write("w.txt", "chr_name chr_position effect_allele other_allele ref_allele effect_weight", *rows)
    run("gps-score --vcf g.vcf --weights w.txt --out s")
    assert scores("s.sscore").item() == pytest.approx(chosen.weight @ (2 - chosen.copies), abs=1e-4)
