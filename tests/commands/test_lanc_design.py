from pathlib import Path

import cyvcf2
import numpy as np
import pandas as pd
import pytest

from admixprs.errors import InputError
from admixprs.formats.stored.design import DesignFile
from tests.helpers import edit_vcf, lines_of, peer, plain_haplotypes, plain_msp_ancestry, run, sidecar, write


def assert_design_is(people, sites, haplotypes, ancestry):
    design = DesignFile("d.design")
    assert list(design.people.iid) == people
    assert list(design.variants.pos) == list(sites.pos)
    everything = np.arange(len(sites))
    np.testing.assert_array_equal(design.haplotypes(everything, everything * 0 + 1, np.arange(len(people))), haplotypes)
    (tracts,) = design.ancestry.chromosomes.values()
    np.testing.assert_array_equal(np.array(design.ancestry.names)[tracts.at(sites.pos.to_numpy())], ancestry)


@pytest.mark.parametrize(("calls", "agreement"), [("rfmix.msp.tsv.gz", 0.79), ("gnomix.msp.gz", 0.72)])
def test_rfmix_and_gnomix(data, calls, agreement):
    vcf, msp = data / "kg-chr22-3way/query_PEL.vcf.gz", data / "kg-chr22-3way" / calls
    run(f"lanc-design --vcf {vcf} --lanc {msp} --out d")
    people, sites, haplotypes = plain_haplotypes(vcf)
    assert_design_is(people, sites, haplotypes, plain_msp_ancestry(msp, people, sites))
    (measured,) = [step["phase_agreement"] for step in sidecar("d.design")["steps"] if "phase_agreement" in step]
    assert measured == pytest.approx(agreement, abs=0.12)


@pytest.mark.parametrize("name", ["amr10", "S3_sim"])
def test_flare(data, name):
    vcf, flare = (data / f"flare-3way/{name}.{kind}.vcf.gz" for kind in ("input", "anc"))
    run(f"lanc-design --vcf {vcf} --lanc {flare} --out d")
    reader = cyvcf2.VCF(str(flare))
    names = [pair.split("=")[0] for pair in reader.raw_header.split("##ANCESTRY=<")[1].split(">")[0].split(",")]
    markers = [(record.POS, np.hstack([record.format("AN1"), record.format("AN2")]).ravel()) for record in reader]
    people, sites, haplotypes = plain_haplotypes(vcf)
    distances = np.abs(sites.pos.to_numpy()[:, None] - [pos for pos, _ in markers])
    near = distances.min(axis=1) <= 2_000_000
    ancestry = np.array(names)[np.array([codes for _, codes in markers])[distances.argmin(axis=1)]]
    assert_design_is(people, sites[near], haplotypes[near], ancestry[near])


def test_admix_kit(data):
    prefix = data / "admixkit-toy/toy-admix"
    with pytest.raises(InputError, match="--lanc-names"):
        run(f"lanc-design --pfile {prefix} --lanc {prefix}.lanc --out d")
    run(f"lanc-design --pfile {prefix} --lanc {prefix}.lanc --lanc-names EUR,AFR --out d")
    peer(f"plink2 --pfile {prefix} --export vcf --out toy")
    people, sites, haplotypes = plain_haplotypes("toy.vcf")
    ancestry = np.empty(haplotypes.shape, "U3")
    for person, line in enumerate(lines_of(f"{prefix}.lanc")[1:]):
        for stop, codes in (segment.split(":") for segment in line.split()[::-1]):
            ancestry[: int(stop), 2 * person : 2 * person + 2] = [["EUR", "AFR"][int(code)] for code in codes]
    assert_design_is(people, sites, haplotypes, ancestry)


def test_gaudis_own_rows_are_reproduced(data):
    folder = data / "gaudi-example"
    inputs = f"--vcf {folder}/test_chr22.vcf.gz --lanc {folder}/local_anc_chr22.msp.tsv.gz --lanc-names AFR,EUR"
    with pytest.raises(InputError, match="do not share the genotypes' phase"):
        run("lanc-design", inputs, "--out d")
    run(
        "lanc-design",
        inputs,
        f"--no-phase-check --extract {folder}/chr22_minMAF0.001_Rsq0.9_GWASp0.05.txt --export gaudi --out d",
    )
    theirs, ours = (
        pd.read_csv(path, sep="\t", index_col=0)
        for path in (folder / "test_out_chr22_chunk1.la_dosage.tsv.gz", "d.la_dosage.tsv.gz")
    )
    misread = {}  # calls without a pair of haplotype dosages that have a DS, or no GT either
    for fields in (line.split("\t") for line in lines_of(folder / "test_chr22.vcf.gz") if line[0] != "#"):
        calls = [dict(zip(fields[8].split(":"), call.split(":"), strict=False)) for call in fields[9:]]
        misread[fields[2]] = [
            "," not in call.get("HDS", "") and (call.get("DS", ".") != "." or "." in call["GT"]) for call in calls
        ]
    union = ours.index.union(theirs.index)
    differs = (ours.reindex(union, fill_value=0) - theirs.reindex(union, fill_value=0)).abs() > 1e-4
    explained = np.array([misread[name[:-4]] for name in union])
    assert len(theirs) == 747
    assert theirs.index.isin(ours.index).all()
    assert not (differs & ~explained).loc[theirs.index].any(axis=None)
    assert all(any(misread[name[:-4]]) for name in ours.index.difference(theirs.index))

    run(f"gaudi-fit --design d.design --pheno {folder}/test.pheno --sumstats {folder}/GWAS_chr22_sim.regenie --out g")
    run("gps-score", inputs, "--no-phase-check --weights g.model --out s")
    assert len(lines_of("s.sscore")) == 51


def test_rephased_or_unphased_genotypes_are_refused(cohort, gaudi_model):
    rng = np.random.default_rng(0)
    switched = np.zeros(1200, bool)

    def rephase(fields):
        switched[:] ^= rng.random(1200) < 0.02
        return (
            fields
            if fields[0][0] == "#"
            else fields[:9] + [c[::-1] if s else c for c, s in zip(fields[9:], switched, strict=True)]
        )

    calls = f"--lanc {cohort}.msp.tsv.gz --out d"
    for where, edit in (("phase:", rephase), ("phase on chromosome 3", lambda f: rephase(f) if f[0] == "3" else f)):
        edit_vcf(f"{cohort}.vcf.gz", "g.vcf", edit)
        for command in ("lanc-design", f"gps-score --weights {gaudi_model}"):
            with pytest.raises(InputError, match=f"do not share the genotypes' {where}"):
                run(command, "--vcf g.vcf", calls)
    write("g.vcf", *(line.replace("|", "/") for line in lines_of(f"{cohort}.vcf.gz")))
    with pytest.raises(InputError, match="unphased"):
        run("lanc-design --vcf g.vcf --no-phase-check", calls)
    assert not Path("d.design").exists()


def test_an_autosome_without_calls_is_refused(cohort):
    write("m", *(line for line in lines_of(f"{cohort}.msp.tsv.gz") if not line.startswith("2\t")))
    with pytest.raises(InputError, match="Chromosome 2 has genotypes but no ancestry calls"):
        run(f"lanc-design --pfile {cohort} --lanc m --out d")


def test_a_damaged_design_is_refused(cohort):
    run("lanc-design", cohort.inputs, "--chr 3 --out d")
    whole = Path("d.design").read_bytes()
    for damaged in (
        whole[:-1],
        whole[:30],
        whole[:99] + bytes([whole[99] ^ 1]) + whole[100:],
        whole[:-900] + b"x" + whole[-899:],
    ):
        Path("d.design").write_bytes(damaged)
        with pytest.raises(InputError, match="truncated or damaged"):
            DesignFile("d.design")
