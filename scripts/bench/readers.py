"""The genotype readers, beside PLINK 2 and beside the admixprs in the folder that ADMIXPRS_BEFORE names."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np

from admixprs.formats import bgzf
from scripts.bench.inputs import cohort, converted, plink_score, trait, weights
from scripts.bench.timing import FOLDER, OUT, THREADS, Timing, plink, report, timed

_REPEATS = 3
_INDEXED_PEOPLE, _RECORDS_PER_CHROMOSOME, _SPACING, _WEIGHTS = 2500, 20_000, 1000, 100


def _quickest(*commands: str | None) -> list[Timing | None]:
    """Of a few runs of each, taken in turn. The first may compile."""
    runs = [[timed(command) if command else None for command in commands] for _ in range(_REPEATS)]
    return [min(filter(None, own), key=lambda one: one.seconds, default=None) for own in zip(*runs, strict=True)]


def _command(words: str, before: bool = False) -> str | None:
    if before and "ADMIXPRS_BEFORE" not in os.environ:
        return None
    command = f"{sys.executable} -m admixprs {words} --threads {THREADS} --out {OUT}"
    return f'cd "$ADMIXPRS_BEFORE" && {command}' if before else command


def _write_indexed(path: Path, positions: range) -> None:
    """A few records' calls are packed once, and repeated after each new site."""
    rng = np.random.default_rng(0)
    calls = rng.choice(["0|0", "0|1", "1|0", "1|1"], (6, _INDEXED_PEOPLE), p=[0.81, 0.09, 0.09, 0.01])
    packed = [bgzf.compress(("\t".join(row) + "\n").encode()) for row in calls]
    header = ["##fileformat=VCFv4.2", '##FORMAT=<ID=GT,Number=1,Type=String,Description="">']
    header.append("\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *map(str, range(len(calls[0])))]))
    with path.open("wb") as file:
        file.write(bgzf.compress("\n".join([*header, ""]).encode()))
        for chrom in range(1, 23):
            for number, pos in enumerate(positions):
                file.write(bgzf.compress(f"{chrom}\t{pos}\t.\tA\tG\t.\t.\t.\tGT\t".encode()) + packed[number % 6])
        file.write(bgzf.END_OF_FILE)
    timed(f"tabix -f -p vcf {path}")


def indexed() -> None:
    if not shutil.which("tabix"):
        return
    everywhere = range(_SPACING, _SPACING * (_RECORDS_PER_CHROMOSOME + 1), _SPACING)
    scored = everywhere[:: _RECORDS_PER_CHROMOSOME * 22 // _WEIGHTS]
    files = {FOLDER / "indexed.vcf.gz": everywhere, FOLDER / "indexed.tiny.vcf.gz": scored}
    for path, positions in files.items():
        if not Path(f"{path}.tbi").exists():
            _write_indexed(path, positions)
    rows = [f"{chrom} {pos} G A 0.1\n" for chrom in range(1, 23) for pos in scored]
    table = FOLDER / "indexed.weights.txt"
    table.write_text("".join(["chr_name chr_position effect_allele other_allele effect_weight\n", *rows]))
    large, tiny = _quickest(*(_command(f"gps-score --vcf {path} --weights {table}") for path in files))
    assert large
    report(f"gps-score, {len(rows)} weights, indexed VCF of 4.4 GB", large, "Only those records", tiny, "0.67x")


def readers() -> None:
    prefix = cohort("medium")
    forms = {"VCF.gz": (".vcf.gz", "--vcf {}"), "BCF": (".bcf", "--vcf {}")}
    forms["BGEN"] = ".bgen", f"--bgen {{}} ref-last --sample {prefix}.sample"
    path = weights(prefix)
    work = {
        "gwas": (trait(prefix), f"{trait(prefix)} --glm hide-covar"),
        "gps-score": (f"--weights {path}", plink_score(path)),
    }
    for form, (suffix, flags) in forms.items():
        genotypes = flags.format(f"{prefix}{suffix}")
        for name, (ours, theirs) in work.items() if converted(prefix, suffix) else ():
            peer = plink(f"{genotypes.replace('--vcf', '--bcf') if form == 'BCF' else genotypes} {theirs}")
            now, plinks = _quickest(_command(f"{name} {genotypes} {ours}"), peer)
            assert now
            report(f"{name}, {form}, 9,000 x 20,000", now, "plink2", plinks, "1x")


def before() -> None:
    prefix, lacking = cohort("medium"), cohort("medium.missing")
    converted(prefix, ".vcf.gz")
    clumping = f"--sumstats {prefix}.Y1.EUR.gwas.tsv --clump-p1 1 --clump-p2 1"
    work = {
        "gwas, VCF.gz": f"gwas --vcf {prefix}.vcf.gz {trait(prefix)}",
        "gps-score, VCF.gz": f"gps-score --vcf {prefix}.vcf.gz --weights {weights(prefix)}",
        "gwas, PGEN": f"gwas --pfile {prefix} {trait(prefix)}",
        "clump, PGEN": f"clump --pfile {prefix} {clumping}",
    }
    for calls, own in (("PGEN", prefix), ("PGEN with 1% missing", lacking)):
        for count in (1, 100):
            work[f"gps-score x {count}, {calls}"] = f"gps-score --pfile {own} --weights {weights(own, count)}"
    for name, words in work.items():
        now, then = _quickest(_command(words), _command(words, before=True))
        assert now
        report(f"{name}, 9,000 x 20,000", now, "The earlier version", then, "1x")
