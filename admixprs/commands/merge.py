"""admixprs merge"""

from admixprs.errors import InputError, UsageError
from admixprs.formats.stored.parts import find_parts, whole_of
from admixprs.inputs.variants import parse_chromosomes
from admixprs.options.merge import MergeOptions
from admixprs.outputs.run import running
from admixprs.runtime.journal import journal, log
from admixprs.shards.checks import require_one_whole
from admixprs.shards.merging import MERGERS


def merge(options: MergeOptions) -> None:
    """Join the outputs of array tasks into the files of a single run. Nothing is returned."""
    with running("merge", options) as run:
        if not options.parts:
            raise UsageError("Give the parts' --out prefixes or files with --parts.")
        parts, unfinished = find_parts(options.parts)
        if not parts:
            raise InputError(
                f"No finished part is called {', '.join(unfinished[:30])}. Parts are runs with --chr or --shard, and "
                "need their .json files beside them."
            )
        parts.sort(key=lambda part: (min(part.chromosomes, default=0), part.shard))
        chromosomes = parse_chromosomes(options.chr)
        require_one_whole(parts, chromosomes or whole_of(parts), unfinished)
        journal.note("Parts", f"{len(parts)} of {parts[0].command}", parts=len(parts))
        for warning in dict.fromkeys(warning for part in parts for warning in part.facts["warnings"]):
            log.warning(f"Warning: In a part: {warning}")
        MERGERS[parts[0].command](run, parts, chromosomes)
