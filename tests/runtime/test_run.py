from pathlib import Path

import pytest

from admixprs.errors import InputError
from admixprs.formats.streams import input_path
from admixprs.options.shared import RunOptions
from admixprs.outputs.run import running
from tests.helpers import write


def test_a_failed_run_leaves_the_earlier_result_and_nothing_new():
    write("o.first", "earlier")
    with pytest.raises(InputError), running("job", RunOptions(out="o")) as run:
        run.output(".first").write_text("later")
        run.output(".second").write_text("half")
        raise InputError("the cause")
    assert sorted(path.name for path in Path().iterdir()) == ["o.first", "o.job.log"]
    assert Path("o.first").read_text() == "earlier\n"
    assert "Error: the cause" in Path("o.job.log").read_text()


def test_an_output_never_replaces_an_input():
    with pytest.raises(InputError, match="would overwrite an input"), running("job", RunOptions(out="o")) as run:
        run.output(".pheno").write_text("new")
        input_path(write("o.pheno", "the user's"))
    assert Path("o.pheno").read_text() == "the user's\n"
