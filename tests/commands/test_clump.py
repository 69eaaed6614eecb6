import numpy as np
import pandas as pd
import pytest

from admixprs.methods.ld import clumping
from tests.helpers import lines_of, peer, plain_dosages, read, run, write, write_vcf


def plain_clumps(sites, dosages, p, p1, r2, kb):
    """PLINK 2's rule for --clump --clump-unphased, as {index: members}."""
    free, clumps = p.notna().to_numpy().copy(), {}
    for lead in p[p <= p1].sort_values(kind="stable").index:
        if free[lead]:
            free[lead] = False
            near = np.flatnonzero(
                free & (sites.chrom == sites.chrom[lead]) & ((sites.pos - sites.pos[lead]).abs() < 1000 * kb)
            )
            linked = pd.DataFrame(dosages[[lead, *near]].T).corr().to_numpy()[0, 1:] ** 2 > r2
            clumps[sites.id[lead]], free[near[linked]] = list(sites.id[near[linked]]), False
    return clumps


@pytest.mark.parametrize(
    ("p1", "r2", "kb", "as_dosages"), [(1, 0.1, 250, False), (0.05, 0.5, 100, False), (1, 0.2, 400, True)]
)
def test_clumps_follow_plinks_rule(cohort, monkeypatch, p1, r2, kb, as_dosages):
    monkeypatch.setattr(clumping, "_BUFFER_BYTES", 1)
    monkeypatch.setattr("admixprs.cohort.genotypes.BLOCK_BYTES", 1)
    people, sites, dosages = plain_dosages(f"{cohort}.vcf.gz")
    gwas = read(cohort.gwas("AFR"))
    gwas["P"] = gwas.P.round(2).clip(0.001)  # many ties
    gwas[["ID", "P"]].sample(frac=1, random_state=0).to_csv("gwas", sep="\t", index=False)
    genotypes = f"--pfile {cohort}"
    if as_dosages:
        dosages = dosages * 0.75 + np.random.default_rng(0).integers(3, size=dosages.shape) / 4
        rows = (
            " ".join(map(str, [*site, *calls])).replace("nan", ".")
            for site, calls in zip(sites.to_numpy(), dosages, strict=True)
        )
        genotypes = f"--vcf {write_vcf('g.vcf', people, list(rows), 'DS')}"
    run("clump", genotypes, f"--sumstats gwas --clump-p1 {p1} --clump-p2 1 --clump-r2 {r2} --clump-kb {kb} --out c")
    expected, ours = plain_clumps(sites, dosages, gwas.P, p1, r2, kb), read("c.clumps")
    assert lines_of("c.index.ids") == list(ours.ID) == list(expected)
    assert list(ours.SP2) == [",".join(members) or "." for members in expected.values()]
    assert list(ours.TOTAL) == list(ours.loc[:, "NONSIG":"S0.0001"].sum(axis=1)) == list(map(len, expected.values()))


def test_the_window_is_open_and_tiny_p_values_keep_their_rank():
    write_vcf("g.vcf", "abcd", [f"1 {pos} v{pos} A G 0|0 0|1 1|1 0|0" for pos in (1, 2, 1001, 2000, 2001)])
    write("gwas", "ID P", "v1 1e-9", "v2 1e-9", "v1001 1e-500", "v2000 1e-400", "v2001 1e-9")
    run("clump --vcf g.vcf --sumstats gwas --clump-kb 1 --out c")
    assert [line.split("\t")[2:5] for line in lines_of("c.clumps")[1:]] == [
        ["v1001", "1e-500", "2"],
        ["v1", "1e-09", "0"],
        ["v2001", "1e-09", "0"],
    ]


def test_index_variants_are_nearly_plink_19s(cohort):
    """PLINK 1.9 uses haplotype r2, which differs a little near the threshold."""
    peer(f"plink2 --pfile {cohort} --make-bed --out g")
    read(cohort.gwas("AFR")).dropna().to_csv("gwas", sep="\t", index=False)
    peer("plink1.9 --bfile g --clump gwas --clump-snp-field ID --clump-p1 1 --clump-p2 1 --clump-r2 0.1 --out p")
    run("clump --bfile g --sumstats gwas --clump-p1 1 --out c")
    ours, theirs = set(lines_of("c.index.ids")), set(pd.read_csv("p.clumped", sep=r"\s+").SNP)
    assert len(ours & theirs) / len(ours | theirs) > 0.9


@pytest.mark.parametrize("name", [".", "rs1"])
def test_index_variants_without_an_id_of_their_own_can_be_extracted(name):
    calls = np.random.default_rng(0).choice(["0/0", "0/1", "1/1"], (5, 40))
    ids = [name] * 4 + ["rs9"]
    records = [f"chr1 {row + 1}000000 {ids[row]} A G {' '.join(calls[row])}" for row in range(5)]
    write_vcf("g.vcf", [f"s{number}" for number in range(40)], records)
    rows = [f"1 {row + 1}000000 G A {10**row} {p}" for row, p in enumerate([0.5, 1e-9, 0.5, 0.5, 1e-8])]
    write("gwas", "CHR POS A1 A2 effect_weight P", *rows)
    run("clump --vcf g.vcf --sumstats gwas --out c")
    assert lines_of("c.index.ids") == ["1:2000000:A:G", "rs9"]
    run("gps-score --vcf g.vcf --weights gwas --extract c.index.ids --out s")
    assert list(read("s.sscore").gwas_SUM) == list([10, 10_000] @ np.char.count(calls[[1, 4]], "1"))
