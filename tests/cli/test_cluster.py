"""What a batch job meets: signals, full disks, read-only folders, cold caches and memory limits."""

import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from admixprs.runtime.resources import allowed_memory
from tests.helpers import ROOT, lines_of, write

EXAMPLE = ROOT / "example_data/cohort"
SCAN = f"gwas --pfile {EXAMPLE} --pheno {EXAMPLE}.pheno --pheno-name Y1 --out o"
LABS = ["IID date creatinine age sex", "a 2020-01-01 2.5 60 F", "a 2021-01-01 2.6 61 F"]
# Root may write anywhere unless it gives that up.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []


def start(words, before=(), env=None, **settings):
    command = [*before, sys.executable, "-m", "admixprs", *words.split()]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | (env or {}), **settings)


def finish(process):
    message = process.communicate()[1]
    assert "Traceback" not in message
    return process.returncode, message


def results():
    return {path.name: path.read_bytes() for path in Path().glob("o.*") if path.suffix != ".log"}


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_killed_run_leaves_the_earlier_result(number):
    small = "simulate --people 50 --variants 200 --gwas 0 --causal 3 --out o"
    assert finish(start(small))[0] == 0
    earlier, process = results(), start("simulate --people 20000 --variants 50000 --out o")
    while not list(Path().glob(".o.*.partial")):
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(number)
    assert finish(process)[0] == (-9 if number == signal.SIGKILL else 128 + number)
    assert results() == earlier
    if number == signal.SIGKILL:
        finish(start(small))
    assert not list(Path().glob(".o.*"))


@pytest.mark.parametrize("command", [SCAN, "simulate --people 500 --variants 2000 --formats pgen --gwas 0 --out o"])
def test_a_full_disk_leaves_the_earlier_result(command):
    assert finish(start(command))[0] == 0
    earlier = results()
    code, message = finish(start(command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99_000,) * 2)))
    assert (code, "no room to write" in message) == (1, True)
    assert results() == earlier
    assert not list(Path().glob(".o.*"))


def test_an_unwritable_folder_is_named_before_the_work():
    Path("locked").mkdir(0o555)
    code, message = finish(start(SCAN.replace("--out o", "--out locked/o"), UNPRIVILEGED))
    assert (code, message.strip()) == (
        1,
        "Error: Cannot write locked/o.gwas.log: Permission denied. Choose another --out.",
    )


def test_even_the_log_never_replaces_an_input():
    code, message = finish(start(f"ckd-pheno --labs {write('o.ckd-pheno.log', *LABS)} --out o"))
    assert (code, "would overwrite an input" in message) == (1, True)
    assert lines_of("o.ckd-pheno.log") == LABS


def test_many_tasks_on_a_cold_cache_with_a_read_only_install_and_home():
    """The variable ADMIXPRS_TEST_TASKS raises their number."""
    shutil.copytree(ROOT / "admixprs", "install/admixprs", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in ("home", "temporary"):
        Path(folder).mkdir()
    subprocess.run(["chmod", "-R", "a-w", "install", "home"], check=True)
    env = {"HOME": "home", "XDG_CACHE_HOME": "home/cache", "TMPDIR": "temporary", "PYTHONPATH": "install"}
    env = {name: os.path.abspath(path) for name, path in env.items()} | {"ADMIXPRS_CACHE_DIR": ""}
    command, count = f"ckd-pheno --labs {write('labs', *LABS)} --out o", int(os.environ.get("ADMIXPRS_TEST_TASKS", 3))
    tasks = [start(f"{command}{task}", UNPRIVILEGED, env) for task in range(count)]
    assert [finish(task)[0] for task in tasks] == [0] * count
    assert list(Path("temporary").rglob("*.nbi"))
    assert finish(start(f"{command}{count}", UNPRIVILEGED, env))[0] == 0
    assert len({tuple(lines_of(f"o{task}.pheno")) for task in range(count + 1)}) == 1
    subprocess.run(["chmod", "-R", "u+w", "install", "home"], check=True)


def test_a_job_is_stopped_only_by_memory_that_it_really_needs():
    code, message = finish(start(SCAN, env={"SLURM_MEM_PER_NODE": "50"}))
    assert (code, "Genotypes" in message, "outgrew its 50 MiB" in message) == (1, False, True)
    assert finish(start(SCAN))[0] == 0
    peak = int(re.search(r"at most (\d+) MiB", Path("o.gwas.log").read_text())[1])
    assert finish(start(f"{SCAN} --memory {peak + 30}"))[0] == 0


@pytest.mark.parametrize(
    ("slurm", "mib"),
    [
        ({"MEM_PER_CPU": "1000", "CPUS_ON_NODE": "4"}, 4000),
        ({"MEM_PER_CPU": "1000", "CPUS_ON_NODE": "4", "CPUS_PER_TASK": "4"}, 4000),
        ({"MEM_PER_NODE": "3000", "CPUS_ON_NODE": "4"}, 3000),
    ],
)
def test_slurm_memory_is_that_of_the_whole_allocation(monkeypatch, slurm, mib):
    for name, value in slurm.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert allowed_memory(None) == mib << 20


@pytest.mark.parametrize(("typed", "offered"), [("gps-s", "gps-score"), ("gwas --pfile a --pheno-n", "--pheno-name")])
def test_bash_completes_commands_and_flags(typed, offered):
    script = f"""
        eval "$(_ADMIXPRS_COMPLETE=source_bash admixprs)"
        COMP_WORDS=(admixprs {typed}) COMP_CWORD={len(typed.split())}
        _admixprs_completion admixprs; echo "${{COMPREPLY[@]}}"
    """
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, env=os.environ | path)
    assert done.stdout.split() == [offered]
