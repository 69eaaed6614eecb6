"""A chromosome, a part or a list of training samples that has gone missing between two commands."""

import shutil
from pathlib import Path

import pytest

from admixprs.errors import InputError
from tests.helpers import edit_vcf, peer, read, run, write, write_vcf


def split(cohort, chromosomes):
    for chrom in chromosomes:
        edit_vcf(
            f"{cohort}.vcf.gz",
            f"g{chrom}.vcf",
            lambda fields, own=chrom: fields if fields[0] in (own, "#CHROM") else None,
        )
    return "--vcf g{chr}.vcf"


def without_chromosome_3(cohort):
    return "--vcf " + edit_vcf(f"{cohort}.vcf.gz", "g.vcf", lambda fields: None if fields[0] == "3" else fields)


@pytest.mark.parametrize("genotypes", [lambda cohort: split(cohort, "12"), without_chromosome_3])
@pytest.mark.parametrize(
    "command",
    [
        "gps-tune {trait} --sumstats {gwas} --candidates ct",
        "lanc-design --lanc {cohort}.msp.tsv.gz",
        "clump --sumstats {gwas}",
        "gps-score --weights {gwas} --min-overlap 0.5",
        "ancestry-adjust --weights {gwas} --ref-pfile {cohort}.ref --pc-count 1 --min-overlap 0.5",
    ],
)
def test_genotypes_that_lost_a_chromosome_are_refused_unless_chr_leaves_it_out(cohort, genotypes, command):
    command = f"{command.format(trait=cohort.trait(), gwas=cohort.gwas('EUR'), cohort=cohort)} {genotypes(cohort)}"
    with pytest.raises(InputError, match=r"has chromosome 3, but the genotypes .* --chr"):
        run(command)
    run(command, "--chr 1-2")


def test_a_panel_that_lost_a_chromosome(cohort):
    peer(f"plink2 --pfile {cohort}.ref --chr 1-2 --make-pgen --out ref")
    command = f"ancestry-adjust --pfile {cohort} --ref-pfile ref --weights {cohort.gwas('EUR')} --pc-count 1"
    with pytest.raises(InputError, match=r"has chromosome 3, but the genotypes \(ref.pgen\)"):
        run(command)
    run(command, "--chr 1-2")


def test_one_chromosome_is_meant_alone_and_a_few_variants_may_lack_one(cohort):
    split(cohort, "1")
    run(f"clump --vcf g1.vcf --sumstats {cohort.gwas('EUR')}")
    records = [f"{chrom} 5 v{chrom} A G 0/0 0/1" for chrom in range(1, 10)]
    write(
        "w.txt",
        "chr_name chr_position effect_allele other_allele effect_weight",
        *(f"{chrom} 5 G A 1" for chrom in range(1, 11)),
    )
    run("gps-score --weights w.txt --out o --vcf", write_vcf("few.vcf", "ab", records))
    assert read("o.sscore")[["w_SUM", "w_CALLED"]].to_numpy().tolist() == [[0, 0.9], [9, 0.9]]


def test_results_that_lost_a_chromosome_or_were_not_merged(cohort):
    scan = f"gwas --pfile {cohort} {cohort.trait()}"
    for chrom in "12":
        run(scan, f"--chr {chrom} --out part{chrom}")
    run(scan, "--shard 1/2 --out shard")
    for use in ("clump --sumstats", "gps-score --weights"):
        for results, message in (
            ("part{chr}", "chromosome 3, which"),
            ("part1", "chromosomes 2, 3"),
            ("shard", "merge"),
        ):
            with pytest.raises(InputError, match=message):
                run(f"{use} {results}.Y1.glm.linear --pfile {cohort}")
        run(use, f"part{{chr}}.Y1.glm.linear --pfile {cohort} --chr 1-2")


def test_a_model_without_its_sidecars_still_says_that_it_was_trained(cohort, gaudi_model):
    shutil.copy(gaudi_model, "alone.model")
    run("gps-score", cohort.inputs, "--weights alone.model --out scores")
    run("evaluate --scores scores.sscore", cohort.trait(), "--out report")
    page = Path("report.report.html").read_text()
    assert page.index("was trained on people whose list") < page.index("Key figures")

    shutil.copy(f"{cohort}.gaudi.folds.tsv", "alone.folds.tsv")
    run("gps-score", cohort.inputs, "--weights alone.model --out scores")
    with pytest.raises(InputError, match="trained the model"):
        run("evaluate --scores scores.sscore", cohort.trait())
