"""How every command starts."""

import contextlib
from collections.abc import Iterator

from admixprs.commands.sizing import needed_bytes
from admixprs.formats.chromosomes import AUTOSOMES, parse_chromosomes
from admixprs.options.shared import GenotypeOptions, PartOptions, RunOptions
from admixprs.runtime.journal import journal, log
from admixprs.runtime.resources import MIB, limits
from admixprs.runtime.run import Run, running


@contextlib.contextmanager
def launch(command: str, options: RunOptions, in_parts: bool = False) -> Iterator[Run]:
    """`in_parts` marks the commands whose runs with --chr or --shard are parts for `merge`."""
    with running(command, options) as run:
        needed = needed_bytes(options)
        limits.require_total(
            needed,
            f"This {command} run",
            "split it with --chr and a genotype file per chromosome" if in_parts else "give it less data",
        )
        log.info(f"Expected to need up to {needed // MIB} MiB")
        if in_parts and isinstance(options, GenotypeOptions):
            is_shard = isinstance(options, PartOptions) and options.shard_of[1] > 1
            journal.is_part = is_shard or not (parse_chromosomes(options.chr) or AUTOSOMES) >= AUTOSOMES
        yield run
