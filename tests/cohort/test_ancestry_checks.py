"""Local ancestry against the other inputs: its phase, its names, and how far it reaches."""

import re

import numpy as np
import pytest

from admixprs.errors import InputError, UsageError
from tests.helpers import edit_vcf, lines_of, read, run, scores, sidecar, write, write_small_cohort

SWAP = "--lanc-names AFR=EUR EUR=AFR"


def edited_msp(cohort, edit=lambda line: line, path="m"):
    return write(path, *filter(None, map(edit, lines_of(f"{cohort}.msp.tsv.gz"))))


def unnamed_msp(cohort):
    return edited_msp(cohort, lambda line: None if line.startswith("#Sub") else line, "unnamed")


def first_people(cohort, count):
    return "--keep " + write("few", *read(f"{cohort}.psam").IID[-count:])


@pytest.mark.parametrize("seed", range(8))
def test_few_people_with_few_variants_in_perfect_phase_are_scored(seed):
    dosages = write_small_cohort(27, seed)
    header = "chr_name chr_position effect_allele other_allele effect_weight_AFR effect_weight_EUR effect_weight_MID"
    sites = [line.split("\t")[:2] for line in lines_of("g.vcf") if line[0] != "#"]
    run(
        "gps-score --vcf g.vcf --lanc a.msp --out s --weights",
        write("w", header, *(f"{c} {p} G A 1 1 1" for c, p in sites)),
    )
    np.testing.assert_allclose(read("s.sscore").w_SUM, dosages.sum(axis=0))


def test_the_calls_of_other_people_are_refused(cohort):
    def with_shifted_ids(line):
        fields = line.split("\t")
        return "\t".join(fields[:6] + fields[8:] + fields[6:8]) if line.startswith("#chm") else line

    with pytest.raises(InputError, match="are of other people"):
        run(f"lanc-design --pfile {cohort} --out d --lanc", edited_msp(cohort, with_shifted_ids))


def test_one_rephased_batch_is_refused(cohort):
    rng = np.random.default_rng(0)

    def second_batch(fields):
        return fields[:9] + [
            call[::-1] if fields[0][0] != "#" and rng.random() < 0.5 else call for call in fields[-30:]
        ]

    edit_vcf(f"{cohort}.vcf.gz", "a.vcf", lambda fields: fields[:-30])
    edit_vcf(f"{cohort}.vcf.gz", "b.vcf", second_batch)
    with pytest.raises(InputError, match="phase in batch 2"):
        run(f"lanc-design --vcf a.vcf b.vcf --lanc {cohort}.msp.tsv.gz --out d")


@pytest.mark.parametrize(("fault", "kept"), [("end early", range(8)), ("start late", range(12, 99))])
def test_calls_that_miss_an_end_of_a_chromosome_are_refused(cohort, gaudi_model, fault, kept):
    calls = edited_msp(cohort, lambda line: line * (line[0] != "1" or int(line.split("\t")[1]) // 10**6 in kept))
    with pytest.raises(InputError, match=f"chromosome 1 {fault}") as refusal:
        run(f"lanc-design --pfile {cohort} --lanc {calls} --out d")
    first, last = (word.replace(",", "") for word in re.search(r"from (\S+) to (\S+),", str(refusal.value)).groups())
    without = "--exclude bed1 " + write("b", f"1 {first} {last}")
    run(f"lanc-design --pfile {cohort} --lanc {calls} --out d", without)
    scoring = f"gps-score --pfile {cohort} --lanc {calls} --weights {gaudi_model} --out s"
    with pytest.raises(InputError, match=fault):
        run(scoring)
    run(scoring, without, "--min-overlap 0")


def test_real_calls_pass_beside_denser_genotypes(data):
    """The calls were made on 13,629 sites from 16.5 Mb on. Sequencing also finds variants on the short arm."""
    folder = data / "kg-chr22-3way"
    lines = lines_of(folder / "query_PEL.vcf.gz")
    header, records = ([line for line in lines if (line[0] == "#") == wanted] for wanted in (True, False))

    def moved(line, position):
        return "\t".join([line.split("\t")[0], str(position), ".", *line.split("\t")[3:]])

    short_arm = [moved(line, 10_500_000 + 5000 * place) for place, line in enumerate(records[:700])]
    telomere = [moved(line, 51_220_000 + 100 * place) for place, line in enumerate(records[-700:])]
    write("g.vcf", *header, *short_arm, *records, *telomere)
    run(f"lanc-design --vcf g.vcf --lanc {folder}/rfmix.msp.tsv.gz --out d")
    assert sidecar("d.design")["variants"] > 14_000


@pytest.mark.parametrize("people", [8, 1200])
def test_names_in_the_wrong_order_are_refused_when_scoring(cohort, gaudi_model, people):
    command = f"gps-score --pfile {cohort} {first_people(cohort, people)} --weights {gaudi_model} --out s"
    with pytest.raises(InputError, match=r"wrong order.*named AFR look like EUR"):
        run(command, "--lanc-names EUR,AFR --lanc", unnamed_msp(cohort))
    run(command, "--lanc-names AFR,EUR --lanc unnamed")
    right = scores("s.sscore")
    swapped = edited_msp(cohort, lambda line: line.replace("AFR=0\tEUR=1", "EUR=0\tAFR=1"))
    with pytest.raises(InputError, match=SWAP):
        run(command, "--lanc", swapped)
    run(command, "--lanc", swapped, SWAP)
    assert scores("s.sscore").equals(right)
    run(command, "--lanc", swapped, "--no-name-check --no-phase-check")
    assert not scores("s.sscore").equals(right)


def test_names_in_the_wrong_order_are_refused_on_every_route_of_ancestry_adjust(cohort, gaudi_model):
    right = f"{cohort}.msp.tsv.gz"
    wrong = edited_msp(cohort, lambda line: line.replace("AFR=0\tEUR=1", "EUR=0\tAFR=1"))
    build = (
        f"ancestry-adjust --pfile {cohort} --weights {gaudi_model} --ref-keep {cohort}.test.ids --pc-count 2 --out a"
    )
    run(build, "--lanc", right)
    for command in (
        f"{build} --lanc {wrong}",
        f"{build} --lanc {wrong} --ref-pfile {cohort} --ref-lanc {right}",
        f"{build} --lanc {right} --ref-pfile {cohort} --ref-lanc {wrong}",
        f"ancestry-adjust --pfile {cohort} {first_people(cohort, 8)} --apply a.adjust --lanc {wrong} --out b",
    ):
        with pytest.raises(InputError, match="wrong order"):
            run(command)


def test_a_named_gwas_shows_names_in_the_wrong_order(cohort):
    fit = f"gps-tune --pfile {cohort} {cohort.trait()} --candidates ct --out m --lanc {unnamed_msp(cohort)}"
    fit += f" --sumstats EUR={cohort.gwas('EUR')} AFR={cohort.gwas('AFR')}"
    with pytest.raises(InputError, match="GWAS EUR has the allele frequencies of the haplotypes named AFR"):
        run(fit, "--lanc-names EUR,AFR")
    run(fit, "--lanc-names AFR,EUR")


def test_ancestries_can_be_renamed_and_joined(cohort, gaudi_model):
    def in_three_populations(line):
        fields = line.split("\t")
        if line.startswith("#Sub"):
            return "#Subpopulation order/codes: YRI=0\tCEU=1\tLWK=2"
        return line if line[0] == "#" else "\t".join(fields[:600] + [code.replace("0", "2") for code in fields[600:]])

    command = f"gps-score --pfile {cohort} --weights {gaudi_model} --out s --lanc"
    run(command, f"{cohort}.msp.tsv.gz")
    expected = scores("s.sscore")
    with pytest.raises(InputError, match="rename it with --lanc-names CEU=NAME"):
        run(command, edited_msp(cohort, in_three_populations))
    renames = "--lanc-names YRI=AFR CEU=EUR LWK=AFR"
    for calls in (f"m {renames}", f"{unnamed_msp(cohort)} --lanc-names 1=EUR,0=AFR"):
        run(command, calls)
        assert scores("s.sscore").equals(expected)
    run(
        f"evaluate --scores s.sscore {cohort.trait()} {cohort.test} --lanc m {renames} --ancestry EUR",
        "--no-report --out e",
    )
    run(f"lanc-design --pfile {cohort} --lanc m --out d")
    run("gaudi-fit --design d.design", renames, cohort.trait(), cohort.train, "--out g")
    assert read("g.model").equals(read(gaudi_model))
    with pytest.raises(InputError, match="renames YIR, but the calls have CEU, LWK, YRI"):
        run(command, "m --lanc-names YIR=AFR")
    with pytest.raises(UsageError, match="each OLD=NEW once"):
        run(command, "m --lanc-names YRI=AFR YRI=EUR")
