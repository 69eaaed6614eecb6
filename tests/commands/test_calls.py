"""A called genotype is never thrown away, and an uncalled one is never passed off as called."""

import numpy as np
import pandas as pd
import pytest

from admixprs.errors import InputError
from tests.helpers import edit_vcf, lines_of, peer, plain_dosages, read, run, scores, write

# Position, REF, ALT, effect allele, weight, and one person's copies of ALT.
SITES = [
    (100 * number, *row)
    for number, row in enumerate(
        [
            ("A", "G", "G", 0.2, 1),
            ("C", "T", "T", -0.1, 2),
            ("G", "A", "G", 0.3, 0),
            ("T", "C", "C", 0.15, 1),
            ("A", "C", "C", 0.4, 0),
            ("C", "A", "A", 0.25, 2),
            ("T", "G", "T", -0.2, 1),
            ("G", "T", "T", 0.35, 1),
            ("A", "G", "A", 0.1, 0),
            ("C", "T", "T", 0.05, 2),
        ],
        1,
    )
]
RIGHT = sum(weight * (copies if effect == alt else 2 - copies) for _, _, alt, effect, weight, copies in SITES)
CALLS = ["0/0", "0/1", "1/1"]
KINDS = {"GT": "1,Type=String", "FT": "1,Type=String", "GP": "G,Type=Float", "DS": "A,Type=Float"}


def vcf(records, people="p", header=(), name="g.vcf"):
    """`records` are 'chrom pos ref alt filter info format call ...'."""
    rows = [record.split() for record in records]
    keys = dict.fromkeys(key for row in rows for key in row[6].split(":"))
    return write(
        name,
        "##fileformat=VCFv4.2",
        *header,
        *(
            f"##contig=<ID={chrom}>"
            for chrom in dict.fromkeys(row[0] for row in rows)
            if f"contig=<ID={chrom}" not in "".join(header)
        ),
        *(f'##FILTER=<ID={word},Description="">' for word in ("LowQual", "RefCall", "GENOTYPED")),
        '##INFO=<ID=END,Number=1,Type=Integer,Description="">',
        *(f'##FORMAT=<ID={key},Number={KINDS.get(key, "1,Type=Integer")},Description="">' for key in keys),
        "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *people]),
        *("\t".join([*row[:2], ".", *row[2:4], ".", *row[4:]]) for row in rows),
    )


def weights(with_ref=False):
    header = (
        "chr_name chr_position effect_allele other_allele effect_weight allelefrequency_effect"
        + " ref_allele" * with_ref
    )
    rows = (
        f"1 {pos} {effect} {ref if effect == alt else alt} {weight} 0.5" + f" {ref}" * with_ref
        for pos, ref, alt, effect, weight, _ in SITES
    )
    return write("w.txt", header, *rows)


def one_weight(site, frequency=0.25):
    return write(
        "w.txt",
        "chr_name chr_position effect_allele other_allele effect_weight allelefrequency_effect",
        f"{site} 1 {frequency}",
    )


def genome():
    bases = ["N"] * 1200
    for pos, ref, *_ in SITES:
        bases[pos - 1] = ref.lower()
    return write("genome.fa", ">chr1 first", "".join(bases))


def variant_records(extra=""):
    return [f"1 {pos} {ref} {alt}{extra} . . GT {CALLS[copies]}" for pos, ref, alt, *_, copies in SITES if copies]


def by_position(records):
    return sorted(records, key=lambda record: int(record.split()[1]))


@pytest.fixture(params=["text", "indexed", "bcf"])
def score(request):
    """The .sscore from g.vcf, by each of the ways in which it can be read."""

    def table(*flags):
        path = {"text": "g.vcf", "indexed": "g.vcf.gz", "bcf": "g.bcf"}[request.param]
        if request.param != "text":
            peer(f"bcftools view -O{'b' if request.param == 'bcf' else 'z'} -o {path} g.vcf")
            peer(f"bcftools index -f {path}")
        run(f"gps-score --vcf {path} --out o", *flags)
        return read("o.sscore")

    return table


@pytest.mark.parametrize("no_alt", [".", "<NON_REF>", "<*>"])
def test_a_record_without_an_alt_is_a_call(score, no_alt):
    references = [f"1 {pos} {ref} {no_alt} . . GT 0/0" for pos, ref, *_, copies in SITES if not copies]
    vcf(by_position(variant_records("" if no_alt == "." else f",{no_alt}") + references))
    found = score(f"--weights {weights()}")
    assert (found.w_SUM[0], found.w_CALLED[0]) == pytest.approx((RIGHT, 1))


def gvcf(quality=50):
    blocks = [
        f"1 {pos - 20} N <NON_REF> . END={pos + 20} GT:GQ:MIN_DP 0/0:{quality if pos == 900 else 50}:30"
        for pos, *_, copies in SITES
        if not copies
    ]
    return vcf(by_position(variant_records(",<NON_REF>") + blocks))


def test_a_gvcf_block_is_a_call_once_its_ref_allele_is_known(score):
    gvcf()
    with pytest.raises(InputError, match=r"At 3 variants of w .* --fasta"):
        score(f"--weights {weights()}")
    assert score(f"--weights w.txt --fasta {genome()}").w_SUM[0] == pytest.approx(RIGHT)
    assert score(f"--weights {weights(with_ref=True)}").w_SUM[0] == pytest.approx(RIGHT)
    with pytest.raises(InputError, match="other bases"):
        score("--weights w.txt --fasta", write("other.fa", ">1", "A" * 1200))


def test_a_poor_block_is_not_a_call(score):
    gvcf(quality=3)
    found = score(f"--weights {weights(with_ref=True)} --absent-is-ref")
    assert found.w_SUM[0] == pytest.approx(RIGHT - 0.1)
    assert found.w_CALLED[0] == pytest.approx(1 - 0.1**2 / sum(site[4] ** 2 for site in SITES))


def test_a_gvcf_does_not_vouch_for_a_score_of_another_build(score):
    vcf(["1 1 N <NON_REF> . END=90000 GT 0/0", "1 90001 A G,<NON_REF> . . GT 0/1"])
    write(
        "w.txt",
        "chr_name chr_position effect_allele other_allele ref_allele effect_weight",
        *(f"1 {pos} A G G 1" for pos in range(500, 600)),
    )
    with pytest.raises(InputError, match="different genome builds"):
        score("--weights w.txt")


@pytest.mark.parametrize("more", [[], [f"1 {pos} N G RefCall . GT 0/0" for pos in (1110, 1120, 1130)]])
def test_a_variants_only_file_is_refused_unless_absent_is_said_to_be_ref(score, more):
    vcf(variant_records() + more)
    with pytest.raises(InputError, match=r"lists only the sites .* --absent-is-ref"):
        score(f"--weights {weights()} --min-overlap 0")
    assert score(f"--weights w.txt --absent-is-ref --fasta {genome()}").w_SUM[0] == pytest.approx(RIGHT)


def test_a_familys_variants_only_file_is_recognised(score):
    calls = np.random.default_rng(1).choice(CALLS, (600, 3), p=[0.5, 0.3, 0.2])
    records = [f"1 {pos} A G . . GT {' '.join(row)}" for pos, row in enumerate(calls, 1001)]
    vcf([record for record in records if record.count("0/0") < 3], "abc")
    with pytest.raises(InputError, match="lists only the sites"):
        score("--weights", one_weight("1 5 G A"))
    with pytest.raises(InputError, match="Only 0%"):
        score("--weights w.txt --absent-is-unknown")


def test_a_gvcf_stripped_of_its_blocks_is_variants_only(score):
    vcf(variant_records(",<NON_REF>"))
    with pytest.raises(InputError, match="lists only the sites"):
        score(f"--weights {weights(with_ref=True)} --min-overlap 0")
    assert score("--weights w.txt --absent-is-ref").w_SUM[0] == pytest.approx(RIGHT)


def test_merged_files_that_write_ref_as_missing(score):
    other = [
        f"1 {pos} {ref} {alt} . . GT {CALLS[copies].replace('0/0', './.')} 0/1" for pos, ref, alt, *_, copies in SITES
    ]
    vcf(other, "pq")
    with pytest.raises(InputError, match="no 0/0 call"):
        score(f"--weights {weights()}")
    assert score("--weights w.txt --absent-is-ref").w_SUM[0] == pytest.approx(RIGHT)


def test_allele_0_of_a_bim_is_a_call():
    vcf(["1 5 A . . . GT 0/0 0/0 ./.", "1 9 C T . . GT 0/1 1/1 0/0", "1 11 C T . . GT 0/1 1/1 0/0"], "abc")
    peer("plink1.9 --vcf g.vcf --make-bed --out g")
    bim = lines_of("g.bim")
    assert bim[0].endswith("0\tA")
    write("g.bim", *bim[:2], bim[2].replace("\t11\t", "\t-11\t"))
    run("gps-score --bfile g --weights", one_weight("1 5 A G"), "--out o")
    assert scores("o.sscore").fillna(-1).tolist() == [2, 2, -1]


@pytest.mark.parametrize(
    ("records", "site", "expected"),
    [
        (["1 5 A G . . GT ./. ./. 0/1", "1 5 A G . . GT 0/1 1/1 1/1"], "1 5 G A", [1, 2, None]),
        (["1 5 A G . . GT 0/0 0/0 1/0 0/0", "1 5 A T . . GT 0/0 0/1 0/1 1/1"], "1 5 A G", [2, 1, 0, 0]),
        (["1 5 A G . . GT 0/0 0/. 1/. ./.", "1 5 A T . . GT 0/0 0/1 ./1 1/1"], "1 5 A G", [2, 1, 0, 0]),
        (["1 5 A G . . GT 0/0 0/. 1/. ./.", "1 5 A T . . GT 0/0 0/1 ./1 1/1"], "1 5 G A", [0, 0, 1, 0]),
        (["1 5 A G . . GT 0/0 0/1", "1 5 A AT . . GT 1/1 0/1"], "1 5 A G", [2, 1]),
        (["1 5 A T,<NON_REF> . . GT 0/0 0/1 1/1"], "1 5 A G", [2, 1, 0]),
        (["X 5 A G . . GT:DS .:0.8 0/1 1:0.9 .:1.6"], "X 5 G A", [1.6, 1, 1.8, 1.6]),
        (["1 5 A G . . GT:DS .:0.8 0/1"], "1 5 G A", [0.8, 1]),
        (
            ["1 5 A G . . GT:GP ./.:0,0.2,0.8 0/1 0/1:50,0,40 ./.:0,0,0 ./.:0.333,0.333,0.333"],
            "1 5 G A",
            [1.8, 1, 1, None, None],
        ),
        (["1 5 A G,C . . GT:GP ./.:0,0.5,0,0,0.25,0.25 0/0"], "1 5 C A", [0.75, 0]),
        (["X 5 A G . . GT:GP .:0.1,0.9 0/1:0,1,0"], "X 5 A G", [0.2, 1]),
        (["1 5 A G . . GT:GQ:DP 1/1:19:30 1/1:50:7 1/1:20:8 1/1:.:. 0/0"], "1 5 G A", [None, None, 2, 2, 0]),
        (["1 5 A G . . GT:FT 1/1:LowGQ 1/1:PASS 0/1:."], "1 5 G A", [None, 2, 1]),
        (["1 5 A G LowQual . GT:DS:GQ 1/1:1.9:3 0/1:1:3"], "1 5 G A", [1.9, 1]),
        (["1 5 A G GENOTYPED . GT 1/1 0/1"], "1 5 G A", [2, 1]),
        (["1 5 A G LowQual . GT 1/1 1/1", "1 5 A G PASS . GT 0/0 0/1"], "1 5 G A", [0, 1]),
        (["1 5 A G . . GT 0/1 1/1", "1 9 N <CNV> . . CN 2 3", "1 11 A G . . GT 0/1/1 0/1"], "1 5 G A", [1, 2]),
        (["1 5 A G . . GT 0/1 1/1", f"1 9 {'ACGT' * 800_000} A . . GT 0/0 0/1"], "1 5 G A", [1, 2]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_records_are_read_rightly(score, records, site, expected):
    vcf(records, "abcde"[: len(expected)])
    np.testing.assert_allclose(score("--weights", one_weight(site)).w_SUM, np.array(expected, float), atol=1e-4)


def test_leading_phase_marks():
    vcf(["X 5 A G . . GT 1 |1 /0 |0|1 /1/1"], "abcde")
    run("gps-score --vcf g.vcf --weights", one_weight("X 5 G A"), "--out o")
    assert scores("o.sscore").tolist() == [2, 2, 0, 1, 2]


def test_the_rules_for_failed_calls_can_be_changed_and_spare_arrays(score):
    vcf(["1 5 A G LowQual . GT:GQ:DP 1/1:3:1 0/1:3:1"], "ab")
    with pytest.raises(InputError, match="Only 0%"):
        score("--weights", one_weight("1 5 G A"), "--absent-is-ref")
    assert score("--weights w.txt --ignore-filter --min-gq 0 --min-dp 0").w_SUM.tolist() == [2, 1]
    vcf(
        ["1 5 A G . . GT:GQ 1/1:7 0/1:5"],
        "ab",
        ['##FORMAT=<ID=IGC,Number=1,Type=Float,Description="Illumina GenCall Confidence Score">'],
    )
    assert score("--weights w.txt").w_SUM.tolist() == [2, 1]


G1 = ["22 36265860 A G", "22 36265988 T G"]
G2, N264K = "22 36265995 AATAATT A", "22 36265628 C A"


def test_failed_apol1_calls_leave_the_status_open(score):
    vcf([f"{site} . . GT:DP:GQ 1/1:1:3 1/1:30:90" for site in G1] + [f"{G2} . . GT:DP:GQ 0/0:0:0 0/0:30:90"], "ab")
    assert score("--apol1").APOL1_RISK.fillna(-1).tolist() == [-1, 1]
    vcf([f"{site} LowQual . GT 1/1" for site in G1] + [f"{G2} LowQual . GT 0/0"])
    assert score("--apol1").APOL1_RISK.isna().all()


def test_n264k_cancels_g2_only_within_one_phase_set(score):
    records = [f"{N264K} . . GT:PS 0|1:1 1|0:1 0|1:7 1|0:7"] + [f"{site} . . GT:PS {'1|0:7 ' * 4}" for site in G1]
    vcf([*records, f"{G2} . . GT:PS {'0|1:7 ' * 4}"], "abcd")
    assert score("--n264k").APOL1_RISK.fillna(-1).tolist() == [-1, -1, 0, 1]


def test_apol1_from_a_gvcf_needs_to_know_its_build(score):
    block = ["22 36000000 N <NON_REF> . END=37000000 GT:GQ 0/0:60"]
    vcf(block)
    with pytest.raises(InputError, match="--build"):
        score("--apol1")
    assert score("--apol1 --build GRCh38").APOL1_GENOTYPE[0] == "G0/G0"
    vcf(block, header=["##contig=<ID=22,length=50818468>"])
    assert score("--apol1").APOL1_GENOTYPE[0] == "G0/G0"
    vcf([f"{site} . . GT 0/1" for site in G1])
    assert score("--apol1").APOL1_RISK.isna().all()
    assert score("--apol1 --absent-is-ref").APOL1_GENOTYPE[0] == "G0/G1"


def test_samples_of_one_person_are_told_apart_by_sid():
    vcf(["1 5 A G . . GT 0/1 1/1 0/0"], "abc")
    peer("plink2 --vcf g.vcf --make-pgen --out g")
    write("g.psam", "#IID\tSID", "a\t1", "a\t2", "b\t1")
    run("gps-score --pfile g --weights", one_weight("1 5 G A"), "--out o")
    assert scores("o.sscore").to_dict() == {"a_1": 1, "a_2": 2, "b": 0}


def without_calls(cohort, chromosomes_of):
    """A VCF in which the first people have no calls on the chromosomes listed for them."""

    def edit(fields):
        for person, chromosomes in enumerate(chromosomes_of):
            fields[9 + person] = "./." if fields[0] in chromosomes else fields[9 + person]
        return fields

    return edit_vcf(f"{cohort}.vcf.gz", "g.vcf", edit)


@pytest.fixture(scope="module")
def slaprs_model(cohort):
    gwas = f"--sumstats EUR={cohort.gwas('EUR')} AFR={cohort.gwas('AFR')}"
    run(
        "slaprs-stack",
        cohort.inputs,
        cohort.trait(),
        cohort.train,
        gwas,
        f"--alpha 0 --folds 3 --p-thresholds 0.05 --out {cohort}.calls",
    )
    return f"{cohort}.calls.model"


def test_a_person_with_too_few_calls_has_no_score_of_any_kind(cohort, gaudi_model, slaprs_model):
    inputs = f"--vcf {without_calls(cohort, ['123', '12'])} --lanc {cohort}.msp.tsv.gz"
    inputs += f" --weights {cohort.gwas('EUR')} {gaudi_model} {slaprs_model} --list-variants"
    run("gps-score", inputs, "--out whole")
    whole = read("whole.sscore")
    sums, called = whole.filter(regex="_SUM$"), whole.filter(regex="_CALLED$")
    assert sums.iloc[:2].isna().all(axis=None)
    assert called.iloc[0].tolist() == pytest.approx([0, 0, 0], abs=1e-9)
    assert (whole.NA_REASON == "TOO_FEW_CALLS").equals(sums.isna().any(axis=1))
    assert np.array_equal(sums.isna(), called < 0.75)

    gwas = read(cohort.gwas("EUR"))
    variances = (gwas.BETA**2 * gwas.A1_FREQ * (1 - gwas.A1_FREQ)).fillna(0)
    dosages = plain_dosages("g.vcf")[2]
    np.testing.assert_allclose(called.iloc[:, 0], variances @ ~np.isnan(dosages) / variances.sum(), atol=1e-6)
    used = read("whole.used.tsv")
    assert used.ID[used.SCORE[0] == used.SCORE].tolist() == gwas.ID[gwas.BETA.notna()].tolist()

    for chrom in "123":
        run("gps-score", inputs, f"--chr {chrom} --out part{chrom}")
    run("merge --parts part{chr} --out merged")
    pd.testing.assert_frame_equal(read("merged.sscore"), whole, atol=1e-6)
    pd.testing.assert_frame_equal(read("merged.used.tsv"), used)
    with pytest.raises(InputError, match=r"run merge --parts part2.sscore --chr 2"):
        run("evaluate --scores part2.sscore", cohort.trait(), cohort.test)
    run("merge --parts part2.sscore --chr 2 --out second")
    run("evaluate --scores second.sscore --no-report", cohort.trait(), cohort.test)


def test_every_route_of_ancestry_adjust_withholds_a_score_with_too_few_calls(cohort):
    target, weights = without_calls(cohort, ["3", "123"]), cohort.gwas("EUR")
    run(f"ancestry-adjust --vcf {target} --ref-pfile {cohort}.ref --weights {weights} --pc-count 1 --out fit")
    run(f"ancestry-adjust --vcf {target} --apply fit.adjust --out applied")
    run(f"gps-score --vcf {target} --weights {weights} --out scores")
    run(f"ancestry-adjust --pfile {cohort} --apply fit.adjust --out clean")
    tables = "--scores scores.sscore --pcs clean.eigenvec"
    run("ancestry-adjust", tables, "--ref-pcs clean.eigenvec --pc-count 1 --out tables")
    run("ancestry-adjust", tables, "--apply tables.adjust --out later")
    for route in ("fit", "applied", "tables", "later"):
        table = read(f"{route}.adjusted.tsv")
        z, called = table.filter(regex="_Z$").iloc[:, 0], table.filter(regex="_CALLED$").iloc[:, 0]
        assert z[:2].isna().all()
        assert table.NA_REASON[:2].tolist() == ["TOO_FEW_CALLS"] * 2
        assert z[called > 0.95].notna().all()
        assert (called > 0.95).mean() > 0.9


def test_a_sequenced_patient_gets_the_z_of_their_array(cohort):
    def one_person(fields):
        return [*fields[:9], fields[9].replace(".", "0")]

    edit_vcf(f"{cohort}.vcf.gz", "all.vcf", one_person)
    edit_vcf("all.vcf", "variants.vcf", lambda fields: None if fields[9] == "0|0" else fields)
    fit = f"--ref-pfile {cohort}.ref --weights {cohort.gwas('EUR')} --pc-count 1"
    run("ancestry-adjust --vcf all.vcf", fit, "--out all")
    for route in (fit, "--apply all.adjust"):
        with pytest.raises(InputError, match="--absent-is-ref"):
            run("ancestry-adjust --vcf variants.vcf", route)
        run("ancestry-adjust --vcf variants.vcf --absent-is-ref", route, "--out variants")
        pd.testing.assert_frame_equal(read("variants.adjusted.tsv"), read("all.adjusted.tsv"), atol=1e-4)


def test_phase_that_holds_only_within_phase_sets_is_refused_where_phase_matters(cohort):
    def with_sets(width):
        def edit(fields):
            if fields[0] == "#CHROM":
                return fields
            return [*fields[:8], "GT:PS", *(f"{call}:{int(fields[1]) // width}" for call in fields[9:])]

        return f"lanc-design --vcf {edit_vcf(f'{cohort}.vcf.gz', 'g.vcf', edit)} --lanc {cohort}.msp.tsv.gz"

    run(with_sets(10**9))
    with pytest.raises(InputError, match="short phase sets"):
        run(with_sets(10**5))


def among_the_sites(records, site, *flags, people="p", score):
    """The table for a score whose one weight is at `site`, with the records of SITES around it."""
    calls = [f"1 {pos} {ref} {alt} . . GT" + f" {CALLS[copies]}" * len(people) for pos, ref, alt, *_, copies in SITES]
    vcf(by_position(calls + records), people)
    return score(f"--weights {one_weight(site)} --min-overlap 0 --max-lost 1", *flags)


def test_gatks_quality_of_a_reference_call_counts(score):
    found = among_the_sites(["1 150 A . . . GT:RGQ:DP 0/0:0:9 0/0:40:9"], "1 150 G A", people="pq", score=score)
    assert (found.w_SUM.tolist(), found.w_CALLED.tolist()) == ([0.5, 0], [0, 1])


def test_ref_is_not_counted_where_another_alt_of_a_split_site_is_not_called(score):
    records = ["1 150 A C . . GT:GQ 1/1:3 0/0:50", "1 150 A G . . GT:GQ 0/0:50 0/1:50"]
    found = among_the_sites(records, "1 150 A G", people="pq", score=score)
    assert (found.w_SUM.tolist(), found.w_CALLED.tolist()) == ([0.5, 1], [0, 1])


@pytest.mark.parametrize(
    ("record", "is_called"), [("300 GA TC", False), ("299 CG TC", False), ("299 CGA C", False), ("300 GA G", True)]
)
def test_a_site_inside_a_longer_variant_is_not_taken_for_ref(score, record, is_called):
    vcf(by_position([*variant_records(), f"1 {record} . . GT 1/1"]))
    found = score(f"--weights {weights(with_ref=True)} --absent-is-ref")
    assert (found.w_SUM[0], found.w_CALLED[0] == 1) == (pytest.approx(RIGHT if is_called else RIGHT - 0.3), is_called)


def test_a_merged_file_is_known_after_its_sites_are_split(score):
    shared = [f"{record} 0/1" for record in variant_records()]
    vcf(
        by_position([*shared, "1 150 A C . . GT 0/1 0/0", "1 150 A G . . GT 0/0 0/1", "1 300 G A . . GT ./. 0/1"]), "pq"
    )
    found = score(f"--weights {weights(with_ref=True)} --absent-is-ref")
    assert (found.w_SUM[0], found.w_CALLED[0]) == pytest.approx((RIGHT, 1))


def one_block():
    vcf(["1 1 N <NON_REF> . END=1200 GT:GQ:MIN_DP 0/0:50:30"])


def test_the_harmonised_position_is_used_where_no_record_decides(score):
    one_block()
    header = "chr_name chr_position effect_allele other_allele effect_weight hm_chr hm_pos"
    write("w.txt", header, "1 300 G A 1 1 100")  # the genome has G at 300, and A at 100
    found = score(f"--weights w.txt --fasta {genome()}")
    assert (found.w_SUM[0], found.w_CALLED[0]) == (0, 1)


def test_someone_who_carries_none_of_many_rare_alleles_is_scored(score):
    one_block()
    header = "chr_name chr_position effect_allele other_allele effect_weight allelefrequency_effect ref_allele"
    write("w.txt", header, *(f"1 {pos} G A 1 0.001 A" for pos in range(10, 1000, 10)))
    found = score("--weights w.txt")
    assert (found.w_SUM[0], found.w_CALLED[0]) == (0, 1)


def test_frequencies_without_positions_are_found_by_the_weights_ids(score):
    vcf([f"1 {pos} {ref} {alt} . . GT {'./.' if pos == 100 else CALLS[n]}" for pos, ref, alt, *_, n in SITES])
    write("w.txt", "rsID chr_name chr_position effect_allele other_allele effect_weight", "rs1 1 100 G A 1")
    write("f.afreq", "#CHROM ID REF ALT ALT_FREQS OBS_CT", "1 rs1 A G 0.1 1000")
    assert score("--weights w.txt --read-freq f.afreq --max-lost 1").w_SUM[0] == pytest.approx(0.2)
