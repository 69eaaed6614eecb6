"""The `admixprs` program: its commands, and the one place where errors become messages."""

import gc
import importlib
import logging
import os
import signal
import sys
from typing import Annotated, Any

import typer

from admixprs import __version__
from admixprs.cli.flags import GroupedHelp, build_options, repeat_list_flags, signature_of
from admixprs.errors import InputError, UsageError
from admixprs.options.ancestry_adjust import AncestryAdjustOptions
from admixprs.options.ckd_pheno import CkdPhenoOptions
from admixprs.options.clump import ClumpCommandOptions
from admixprs.options.evaluate import EvaluateOptions
from admixprs.options.gaudi_fit import GaudiFitOptions
from admixprs.options.gps_score import GpsScoreOptions
from admixprs.options.gps_tune import GpsTuneOptions
from admixprs.options.gwas import GwasOptions
from admixprs.options.joint_fit import JointFitOptions
from admixprs.options.lanc_design import LancDesignOptions
from admixprs.options.shared import RunOptions
from admixprs.options.simulate import SimulateOptions
from admixprs.options.slaprs_stack import SlaprsStackOptions
from admixprs.runtime.journal import log
from admixprs.runtime.resources import allowed_threads

# The command `gaudi-fit` runs the function admixprs.commands.gaudi_fit.gaudi_fit.
COMMANDS: dict[str, type[RunOptions]] = {
    "gwas": GwasOptions,
    "clump": ClumpCommandOptions,
    "lanc-design": LancDesignOptions,
    "joint-fit": JointFitOptions,
    "gaudi-fit": GaudiFitOptions,
    "slaprs-stack": SlaprsStackOptions,
    "gps-tune": GpsTuneOptions,
    "gps-score": GpsScoreOptions,
    "ancestry-adjust": AncestryAdjustOptions,
    "evaluate": EvaluateOptions,
    "ckd-pheno": CkdPhenoOptions,
    "simulate": SimulateOptions,
}


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if not hasattr(record, "log_file_only"):
            # sys.stderr is looked up each time, since a progress bar replaces it while it runs.
            print(record.getMessage() if sys.stderr.isatty() else self.format(record), file=sys.stderr)


def _add_command(app: typer.Typer, name: str, options: type[RunOptions]) -> None:
    def command(**given: Any) -> None:
        chosen = build_options(options, given)
        # Libraries size their thread pools when they load, from the whole node unless told.
        for variable in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
            os.environ[f"{variable}_NUM_THREADS"] = str(allowed_threads(given["threads"]))
        function = name.replace("-", "_")
        gc.disable()  # collecting while half a million objects are imported costs a fifth of the start-up
        module = importlib.import_module(f"admixprs.commands.{function}")
        gc.freeze()
        gc.enable()
        getattr(module, function)(chosen)

    command.__signature__ = signature_of(options)  # type: ignore[attr-defined]
    app.command(name, help=options.__doc__, no_args_is_help=True, cls=GroupedHelp)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"admixprs {__version__}")
        raise typer.Exit


def build_app() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )

    @app.callback()
    def program(
        version: Annotated[
            bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
        ] = False,
    ) -> None:
        """Polygenic scores for admixed people."""

    for name, options in COMMANDS.items():
        _add_command(app, name, options)
    return app


def dispatch(words: list[str], **settings: Any) -> None:
    if words and words[0] in COMMANDS:
        words = repeat_list_flags(COMMANDS[words[0]], words)
    build_app()(words, prog_name="admixprs", **settings)


def main() -> None:
    console = _Console()
    console.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.addHandler(console)
    # Slurm ends a job with SIGTERM; exiting through Python removes the partial outputs.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        dispatch(sys.argv[1:])
    except (InputError, OSError, MemoryError) as error:
        if os.environ.get("ADMIXPRS_DEBUG"):
            raise
        lack_of_memory = "Out of memory. Ask for more, or split the job with --chr."
        print(f"Error: {lack_of_memory if isinstance(error, MemoryError) else error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
