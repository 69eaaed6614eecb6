from pathlib import Path

import pandas as pd
import pytest

from admixprs.cohort.matching import MatchRules, Status, match_variants
from admixprs.formats.genotypes.protocol import variant_table
from admixprs.formats.sumstats.variant_columns import identify_variants
from tests.helpers import write

PLAIN = ["1 rs1 A G", "2 rs2 C T", "3 rs3 A C"]
SAME_STRAND, OTHER_STRAND = ["1 rs1 G A", "2 rs2 C T", "3 rs3 C A"], ["1 rs1 C T", "2 rs2 G A", "3 rs3 G T"]


def frame(rows, alleles):
    table = pd.DataFrame([row.split() for row in rows], columns=["pos", "id", *alleles][: len(rows[0].split())])
    return table.assign(chrom="1", pos=table.pos.astype(int))


def counted(table, target, **options):
    """The allele of the genotypes that each row counts, as REF>ALT:allele, or why it counts none."""
    variants = variant_table(Path(), frame(target, ["ref", "alt"]))
    rows = identify_variants(dict(frame(table, ["effect", "other", "ref"]).items()))
    match = match_variants(rows, variants, MatchRules(**options))
    return [
        Status(status)
        if row < 0
        else f"{variants.ref[row]}>{variants.alt[row]}:{(variants.ref if is_ref else variants.alt)[row]}"
        for row, is_ref, status in zip(match.variants, match.effect_is_ref, match.status, strict=True)
    ]


def test_swaps_flips_and_mismatches():
    found = counted(["1 x g a", "2 x G A", "3 x A G", "4 x A G"], PLAIN)
    assert found == ["A>G:G", "C>T:C", Status.OTHER_ALLELES, Status.ABSENT]


@pytest.mark.parametrize(
    ("others", "options", "expected"),
    [
        (SAME_STRAND, {}, "A>T:T"),
        (OTHER_STRAND, {}, "A>T:A"),
        (SAME_STRAND[:2] + OTHER_STRAND[2:], {}, Status.STRAND_UNKNOWN),
        (SAME_STRAND[:2] + OTHER_STRAND[2:], {"ambiguous": "keep"}, "A>T:T"),
        (SAME_STRAND, {"ambiguous": "drop"}, Status.STRAND_UNKNOWN),
    ],
)
def test_the_other_snps_decide_an_ambiguous_one(others, options, expected):
    assert counted([*others, "9 rs9 T A"], [*PLAIN, "9 rs9 A T"], **options)[-1] == expected


def test_multiallelic_sites():
    assert counted(["5 x C A", "5 x A G", "7 x A AT"], ["5 v A G,C", "7 w ATT A,AT"]) == ["A>C:C", "A>G:A", "ATT>AT:AT"]


def test_an_insertion_is_never_a_deletion():
    assert counted(["5 x AT A A"], ["5 v AT A"]) == [Status.INDEL_UNCLEAR]
    assert counted(["5 x AT A A"], ["5 v AT A", "5 w A AT"]) == ["A>AT:AT"]
    assert counted(["5 x AT A"], ["5 v AT A", "5 w A AT"]) == [Status.SEVERAL_CANDIDATES]
    assert counted(["5 rs7 AT A"], ["5 rs8 AT A"]) == [Status.INDEL_UNCLEAR]
    assert counted(["5 x D I"], ["5 v AT A"]) == ["AT>A:A"]


def test_an_indel_follows_a_file_whose_ref_is_swapped_throughout():
    table = ["1 x A G G", "2 x C T T", "3 x A C C", "5 x AT A A"]
    assert counted(table, [*PLAIN, "5 v AT A"])[-1] == "AT>A:AT"


def test_another_build_joins_by_id_or_by_chain():
    assert counted(["101 rs1 G A", "102 rs2 T C"], PLAIN) == ["A>G:G", "C>T:T"]
    chain = write(
        "c", "chain 9 chr1 999 + 100 102 chr1 50 + 0 2 1", "2", "", "chain 9 chr1 999 + 200 201 chr1 50 - 47 48 2", "1"
    )
    assert counted(["101 x G A", "102 x T C", "201 x G T", "300 x G A"], PLAIN, chain=chain) == [
        "A>G:G",
        "C>T:T",
        "A>C:C",
        Status.ABSENT,
    ]
