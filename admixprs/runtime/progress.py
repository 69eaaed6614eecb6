"""Progress: a bar on a terminal, a plain line now and then in a batch log."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from admixprs.runtime.journal import log

Item = TypeVar("Item")

SECONDS_BETWEEN_LINES = 30


def track(items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
    if sys.stderr.isatty():
        from rich import console, progress

        yield from progress.track(items, label, total, console=console.Console(stderr=True), transient=True)
        return
    last_line = time.monotonic()
    for done, item in enumerate(items):
        if done and time.monotonic() - last_line > SECONDS_BETWEEN_LINES:
            log.info(f"{label}: {done / total:.0%}")
            last_line = time.monotonic()
        yield item
