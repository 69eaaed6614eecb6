import gzip
import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from admixprs.errors import InputError
from admixprs.formats.tables.numbers import parse_log10, parse_numbers
from admixprs.formats.tables.people import open_person_table, read_id_list
from admixprs.formats.tables.variant_lists import read_intervals
from admixprs.formats.tables.writer import number_text, write_table
from admixprs.inputs.phenotypes import load_covariates, load_labels
from admixprs.options.shared import PhenotypeOptions
from tests.helpers import lines_of, read, run, write, write_vcf


def workbook(rows):
    """With a cover sheet."""
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Exported in March"])
    sheet = book.create_sheet()
    for row in rows:
        sheet.append(row)
    book.save(saved)
    return saved.getvalue()


CLEAN = "IID\tage\tbmi\n007\t41\t22.5\nNA\t52\tNA\na.b_c\t63\t-0.125\n"
SAVED = {
    "clean": CLEAN.encode(),
    "commas": CLEAN.replace("\t", ",").encode(),
    "commas and spaces": CLEAN.replace("\t", ", ").encode(),
    "spaces": CLEAN.replace("\t", " ").encode(),
    "padded": ("  " + CLEAN.replace("\t", "    ").replace("\n", " \n ")).encode(),
    "decimal commas": CLEAN.replace("\t", ";").replace("22.5", "22,5").replace("0.125", "0,125").encode(),
    "crlf and bom": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "quotes": ('"' + CLEAN.replace("\t", '","').replace("\n", '"\n"')[:-1]).encode(),
    "case": CLEAN.replace("IID\tage", "#iid\tAGE").encode(),
    "empty rows": CLEAN.replace("\n", "\n\n\t\t\n").encode(),
    "title": ("Cohort export, spring\n\n" + CLEAN).encode(),
    "trailing separators": CLEAN.replace("\n", "\t\n").encode(),
    "other missing": CLEAN.replace("52\tNA", "52\t#N/A").encode(),
    "no last newline": CLEAN[:-1].encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": ("Export März \N{EN DASH} Kohorte\n" + CLEAN).encode("cp1252"),
    "xlsx": workbook(
        [["Export"], [], ["IID", "age", "bmi"], ["007", 41, 22.5], ["NA", 52, None], ["a.b_c", 63, -0.125]]
    ),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
}


def read_people(content):
    Path("t").write_bytes(content)
    table = open_person_table("t")
    return table.read(numbers=table.choose(["age-bmi"]))


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(form):
    ids, values = read_people(SAVED[form])
    assert list(ids.iid) == ["007", "NA", "a.b_c"]
    np.testing.assert_array_equal(values, [[41, 22.5], [52, np.nan], [63, -0.125]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("\t22.5", "").encode(), "line 2: 2 fields where 3"),
        (CLEAN.replace("52", "5x").encode(), "line 3: '5x' in column age"),
        (b"IID\tage\tbmi\na\t1\t1,234\n", "decimals or thousands"),
        (CLEAN.encode("utf-32"), "UTF-8"),
        (SAVED["xlsx"][:-40], "no Excel workbook"),
        (gzip.compress(CLEAN.encode() * 99)[:-30], "truncated"),
        (b"IID;age;bmi\na;1.234;22,5\n", "point in '1.234' .column age. could mark thousands"),
        (b"", "is empty"),
        (b"IID\tage\tage\tbmi\n", "two columns named"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        read_people(content)


@given(st.integers(0, len(CLEAN)), st.integers(0, 6), st.binary(max_size=4))
def test_damage_gives_a_table_or_a_message(start, length, junk):
    try:
        ids, values = read_people(CLEAN.encode()[:start] + junk + CLEAN.encode()[start + length :])
    except InputError as error:
        assert str(error).startswith("t")
    else:
        assert len(ids) == len(values) <= 4


def test_id_lists_take_a_lone_iid_or_fid_and_iid():
    assert read_id_list(write("ids", "007", "", "f1 a", "f2\tb\tmore")).to_numpy().tolist() == [
        ["007", "0"],
        ["a", "f1"],
        ["b", "f2"],
    ]


def test_tiny_p_values_keep_their_size():
    logs, unreadable = parse_log10(pd.Series(["1e-400", "2.5E-1000", "0.01", "0", "NA"]), "p")
    np.testing.assert_allclose(logs, [-400, np.log10(2.5) - 1000, -2, -np.inf, np.nan])
    assert not unreadable.any()
    assert number_text(logs, 3, is_log10=True).to_pylist() == ["1e-400", "2.5e-1000", "0.01", "0", "NA"]


def test_thousands_are_read_only_where_the_column_shows_them():
    assert list(parse_numbers(pd.Series(["1,234", "1,234,567"]), "n")[0]) == [1234, 1234567]
    assert list(parse_numbers(pd.Series(["1 234", "1\N{NO-BREAK SPACE}031,25"]), "n")[0]) == [1234, 1031.25]


def test_numbers_print_as_in_c():
    rng = np.random.default_rng(0)
    values = np.concatenate(
        [rng.normal(size=9999) * 10.0 ** rng.integers(-30, 30, 9999), 10.0 ** np.arange(-9, 9), [0, 999999.7]]
    )
    assert number_text(values).to_pylist() == [f"{value:g}" for value in values]


def test_written_text_reads_back():
    names = ['"quoted', "tab\tinside", "<b>&"]
    write_table(Path("t"), {"IID": names, "x": [1.5, np.nan, 2.0]})
    assert list(open_person_table("t").read()[0].iid) == names


@pytest.mark.parametrize("text", ["chr1\t100\t3e+06\tgene\n", 'Regions\r\nchr;from;to\r\n"1";100,0;3000000\r\n;;\r\n'])
def test_intervals_as_r_and_spreadsheets_write_them(text):
    Path("t").write_text(text)
    assert read_intervals("t", first_is_zero=True).tolist() == [[1, 101, 3_000_000]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@given(st.lists(st.text("aZ09éÜñøß", min_size=1, max_size=5), min_size=1, max_size=4))
def test_accented_names_survive_each_of_excels_encodings(encoding, names):
    names = [f"{name}.€" for name in names]
    Path("t").write_bytes("".join(f"{name},1\r\n" for name in ["IID", *names]).encode(encoding))
    assert list(open_person_table("t").read()[0].iid) == names


def test_a_workbooks_numbers_are_ids_without_a_decimal_point():
    Path("t.xlsx").write_bytes(workbook([["IID"], [1000001], [123456789012.0]]))
    assert list(read_id_list("t.xlsx").iid) == ["1000001", "123456789012"]


def test_labels_that_differ_in_case_or_spaces_are_one_category():
    labels = ["Site A", "site a", "Site A", "SITE  A", "SiteB", "Site\N{NO-BREAK SPACE}B", "SiteB", "n/a"]
    path = write("t", "IID,site", *(f"{number},{label}" for number, label in enumerate(labels)))
    people = pd.DataFrame({"iid": [*"01234567"], "fid": "0"})
    expected = ["Site A"] * 4 + ["SiteB"] * 3 + ["missing"]
    assert list(load_covariates(PhenotypeOptions(covar=[path]), people).site.fillna("missing")) == expected
    assert list(load_labels(open_person_table(path), None, people, "--group").fillna("missing")) == expected


ORDINARY = ["HG00096", "1000001", "-1", "0", "a-b", "O'Neil", "'t_Hooft", "'007", "1001.1"]
FORMULAS = ["=1+1", "@SUM(A1)", "+A1", "-2+3"]
NUMBER_LIKE = ["007", "1e5", "NA", "1.10", "1234567890123456"]


def test_only_formulas_are_marked_as_text():
    write_table(Path("t.tsv"), {"IID": ORDINARY + FORMULAS + NUMBER_LIKE})
    assert lines_of("t.tsv")[1:] == ORDINARY + [f"'{name}" for name in FORMULAS] + NUMBER_LIKE
    assert list(read_id_list("t.tsv").iid) == ORDINARY + FORMULAS + NUMBER_LIKE


@given(st.lists(st.text("'=+-@0e1.NA\"", min_size=1, max_size=4).filter(lambda name: name.strip('"')), min_size=1))
def test_any_name_reads_back_unchanged(names):
    write_table(Path("t.tsv"), {"IID": names, "=x": np.ones(len(names))})
    table = open_person_table("t.tsv")
    assert list(table.read()[0].iid) == names
    assert table.value_columns == ["=x"]


def test_odd_ids_pass_from_one_command_to_the_next():
    names = FORMULAS + NUMBER_LIKE + ORDINARY
    write_vcf("g.vcf", names, ["1 1 rs1 A G " + " ".join(["0/0", "0/1", "1/1"][n % 3] for n in range(len(names)))])
    run("gps-score --vcf g.vcf --out s --weights", write("=w", "rs1 G 1"))
    assert not any(cell[0] in "=@+" for line in lines_of("s.sscore") for cell in line.split("\t"))
    run("gps-score --vcf g.vcf --out kept --keep s.sscore --weights =w")
    assert len(read("kept.sscore")) == len(names)
