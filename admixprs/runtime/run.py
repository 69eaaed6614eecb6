"""One run of a command: its limits, its log, and outputs that appear only when all are complete."""

import contextlib
import dataclasses
import json
import logging
import math
import os
import platform
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the thread limit is set)
from threadpoolctl import threadpool_limits

from admixprs import __version__
from admixprs.errors import InputError
from admixprs.options.declare import as_flags
from admixprs.options.shared import RunOptions
from admixprs.runtime.journal import journal, log
from admixprs.runtime.resources import MIB, allowed_memory, allowed_threads, limits


class Run:
    def __init__(self, command: str, options: RunOptions) -> None:
        self.command, self.options = command, options
        self.folder = Path(options.out + ".").absolute().parent
        self._staged: dict[Path, Path] = {}
        self._sidecars: dict[str, dict[str, Any]] = {}

    def path(self, suffix: str) -> Path:
        return Path(self.options.out + suffix)

    def output(self, suffix: str) -> Path:
        """The temporary file to write, which becomes OUT + `suffix` when the run succeeds.

        Call it once the inputs are open and before the long work, to refuse a clash early.
        """
        final = self.path(suffix)
        _refuse_input_as_output(final)
        if final not in self._staged:
            self._staged[final] = final.with_name(f".{final.name}.{uuid.uuid4().hex[:8]}.partial")
        return self._staged[final]

    def describe(self, suffix: str, **facts: Any) -> None:
        """Give a main output its JSON sidecar: the run's steps and these facts."""
        self._sidecars[suffix] = facts

    def _publish(self) -> None:
        written = [str(final) for final, staged in self._staged.items() if staged.exists()]
        for suffix, facts in self._sidecars.items():
            sidecar = {
                "admixprs_version": __version__,
                "command": self.command,
                **facts,
                "options": dataclasses.asdict(self.options),
                "inputs": list(journal.inputs),
                "steps": journal.steps,
                "warnings": journal.warnings,
            }
            self.output(suffix + ".json").write_text(json.dumps(_plain(sidecar), indent=1) + "\n")
        for final in self._staged:
            _refuse_input_as_output(final)
        # Sidecars go first and come last, so none ever describes another run's file.
        for suffix in self._sidecars:
            self.path(suffix + ".json").unlink(missing_ok=True)
        for final, staged in self._staged.items():
            if staged.exists():
                staged.replace(final)
        log.info(f"Wrote {', '.join(written)}")

    def _discard(self) -> None:
        for staged in self._staged.values():
            staged.unlink(missing_ok=True)


@contextlib.contextmanager
def running(command: str, options: RunOptions) -> Iterator[Run]:
    run, began = Run(command, options), time.monotonic()
    limits.threads, limits.memory = allowed_threads(options.threads), allowed_memory(options.memory)
    pa.set_cpu_count(limits.threads)
    journal.clear()
    with _logging_to(run.path(f".{command}.log")), threadpool_limits(limits.threads):
        log.info(f"admixprs {__version__} {command} {as_flags(options)}")
        log.info(
            f"Host {platform.node()}, folder {os.getcwd()}, {limits.threads} threads, "
            f"{limits.memory // MIB:,} MiB, seed {options.seed}"
        )
        try:
            yield run
            run._publish()
        except (InputError, OSError) as error:
            log.info(f"Error: {error}", extra={"log_file_only": True})
            raise
        finally:
            run._discard()
        log.info(f"Finished in {time.monotonic() - began:.1f} s")


@contextlib.contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        handler = logging.FileHandler(path, "w", encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from error
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        handler.close()


def _refuse_input_as_output(final: Path) -> None:
    if final.is_dir():
        raise InputError(f"The output {final} is a folder. Choose another --out.")
    if final.exists() and any(final.samefile(path) for path in journal.inputs):
        raise InputError(f"The output {final} would overwrite an input. Choose another --out.")


def _plain(value: Any) -> Any:
    """The value in strict JSON's types, where NaN is null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value
