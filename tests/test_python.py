"""The functions of docs/python.md: the values that their options take, and what they return."""

import importlib
import re
from pathlib import Path

import numpy as np
import pytest

from admixprs.cli.main import COMMANDS
from admixprs.errors import UsageError
from admixprs.formats.weights import read_weights
from tests.helpers import ROOT, read, sidecar, write


def function_of(command):
    name = command.replace("-", "_")
    return getattr(importlib.import_module(f"admixprs.commands.{name}"), name)


def call(command, **values):
    return function_of(command)(COMMANDS[command](**{"out": Path("o")} | values))


def trait_of(cohort):
    return {"pheno": Path(f"{cohort}.pheno"), "pheno_name": "Y1", "covar": f"{cohort}.covar", "covar_name": "age,sex"}


def assert_holds_file(table, path, *columns):
    written = read(path)
    assert len(table) == len(written) > 0
    for column in columns:
        np.testing.assert_allclose(table[column].astype(float), written[column], rtol=1e-5)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_is_documented(command):
    assert function_of(command).__doc__
    page = (ROOT / "docs/python.md").read_text()
    assert f"`{function_of(command).__name__}`" in page
    assert f"`{COMMANDS[command].__name__}`" in page


@pytest.mark.parametrize(
    ("command", "name", "given", "expected"),
    [
        ("gwas", "chr", 1, ["1"]),
        ("gwas", "chr", "1-22,X", ["1-22", "X"]),
        ("gwas", "chr", range(1, 3), ["1", "2"]),
        ("gwas", "chr", None, []),
        ("gwas", "covar_name", ("age,sex", "PC1-PC3"), ["age", "sex", "PC1-PC3"]),
        ("gwas", "keep", Path("a,b c.ids"), ["a,b c.ids"]),
        ("gwas", "maf", "0.01", 0.01),
        ("gwas", "threads", np.int64(2), 2),
        ("gwas", "plot", np.True_, True),
        ("gps-tune", "p_thresholds", "0.1,0.01", [0.1, 0.01]),
        ("gps-tune", "p_thresholds", np.array([0.1, 0.01]), [0.1, 0.01]),
        ("gps-tune", "sumstats", ["EUR=a,b"], ["EUR=a,b"]),
        ("gps-tune", "sumstats", {"EUR": Path("f"), "AFR": "self"}, ["EUR=f", "AFR=self"]),
        ("ckd-pheno", "equation", 2021, "2021"),
    ],
)
def test_options_take_values_as_the_command_line_does(command, name, given, expected):
    value = getattr(COMMANDS[command](**{name: given}), name)
    assert value == expected
    assert type(value) is type(expected)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"p_thresholds": "0.1,low"}, "--p-thresholds takes numbers"),
        ({"p_thresholds": "0.1,2"}, "--p-thresholds must be from"),
        ({"folds": 2.5}, "--folds takes whole numbers"),
        ({"pfile": ["a", "b"]}, "--pfile takes one value"),
        ({"plot": "no"}, "--plot is True or False"),
        ({"candidates": "ct,other"}, "--candidates must be one of"),
    ],
)
def test_wrong_values_are_refused(values, message):
    with pytest.raises(UsageError, match=message):
        COMMANDS["gps-tune"](**values)


def test_the_example_runs_and_returns_the_scores(cohort):
    for ending in ("pgen", "pvar", "psam"):
        Path(f"cohort.{ending}").symlink_to(f"{cohort}.{ending}")
    Path("PGS000001.txt.gz").symlink_to(cohort.gwas("EUR"))
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[1], names)
    assert_holds_file(names["table"], "scores.sscore", "PGS000001_SUM")


@pytest.mark.parametrize(
    ("command", "values"),
    [
        ("joint-fit", {}),
        ("gaudi-fit", {"p_thresholds": "1e-3,1e-4", "gamma": 1}),
        ("slaprs-stack", {"p_thresholds": (1e-3,), "alpha": "0.5"}),
        ("gps-tune", {"p_thresholds": "0.1,0.01", "candidates": "ct"}),
    ],
)
def test_fits_return_what_they_write(cohort, command, values):
    values = values | {"pfile": cohort.prefix, "lanc": f"{cohort}.msp.tsv.gz", "chr": "1,2", "folds": 3}
    if command != "gaudi-fit":
        values["sumstats"] = [f"{name}={cohort.gwas(name)}" for name in ("EUR", "AFR")]
    fit = call(command, **trait_of(cohort), **values)
    stored = read_weights("o.model")
    assert list(fit.model.variants["id"]) == list(stored.variants["id"])
    assert set(stored.variants.chrom) <= {1, 2}
    np.testing.assert_allclose(fit.model.weights, stored.weights, rtol=1e-5, atol=1e-8)
    assert fit.model.ancestry.names == stored.ancestry.names == ["AFR", "EUR"]
    assert fit.facts["cv_r2"] == sidecar("o.model")["cv_r2"] > 0
    assert list(fit.grid) == list(read("o.cv.tsv"))


def test_evaluate_returns_the_metrics_with_log10_p(cohort):
    table = call("evaluate", **trait_of(cohort), scores=f"{cohort}.truth.tsv", score_name="Y1_GENETIC", no_report=True)
    assert table.P.min() < -10
    assert_holds_file(table.assign(P=10**table.P), "o.metrics.tsv", "ESTIMATE", "P")


def test_ancestry_adjust_returns_the_adjusted_scores():
    rows = [f"p{n} {a} {b} {a + c}" for n, (a, b, c) in enumerate(np.random.default_rng(1).normal(size=(400, 3)))]
    write("pcs", "IID PC1 PC2", *(row.rpartition(" ")[0] for row in rows))
    write("scores", "IID A B S_SUM", *rows)
    table = call("ancestry-adjust", scores="scores", pcs="pcs", ref_scores="scores", ref_pcs="pcs", pc_count="2")
    assert_holds_file(table, "o.adjusted.tsv", "S_Z")


def test_clump_returns_the_clumps_with_log10_p(cohort):
    table = call("clump", pfile=cohort.prefix, sumstats=Path(cohort.gwas("EUR")), chr=1)
    assert list(table.ID) == list(read("o.clumps").ID)
    assert_holds_file(table.assign(P=10**table.LOG10_P), "o.clumps", "P", "TOTAL")


def test_ckd_pheno_returns_the_phenotypes():
    rows = ["a 2020-01-01 3 60 M", "a 2021-01-01 3 61 M", "b 2020-01-01 0.6 45 F"]
    table = call("ckd-pheno", labs=write("labs", "IID date creatinine age sex", *rows), equation=2021)
    assert list(table.CKD) == [2, 1]
    assert_holds_file(table, "o.pheno", "CKD", "EGFR")


def test_streaming_commands_return_nothing():
    assert call("simulate", people=200, variants=200, chromosomes=2, genome_mb=9, causal=3, gwas=0, out="c") is None
    for chrom in (1, 2):
        assert call("gwas", pfile="c", **trait_of("c"), chr=chrom, out=f"part{chrom}") is None
    assert call("merge", parts=("part1", "part2")) is None
    assert len(read("o.Y1.glm.linear")) == 200
    assert call("lanc-design", pfile="c", lanc="c.msp.tsv.gz") is None
    assert sidecar("o.design")["variants"] == 200


def test_read_weights_returns_a_model():
    assert read_weights.__doc__
    model = read_weights(Path(write("w.txt", "rsID effect_allele effect_weight", "rs1 A 0.5", "rs2 G -1")))
    assert list(model.variants["id"]) == ["rs1", "rs2"]
    assert model.weights.tolist() == [[0.5], [-1]]
    assert model.ancestry is None
