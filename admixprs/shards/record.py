"""The record that an array task leaves for `merge`.

Every command that runs in parts calls `leave_part` last. The record, in the sidecar of each main output, says which
variants and people the task covered, fingerprints its inputs and outputs, and holds what that command's function in
`merging` needs.
"""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.matching import StrandVotes
from admixprs.cohort.people import full_ids
from admixprs.core.chromosomes import AUTOSOMES, OTHER
from admixprs.formats.stored.parts import fingerprint
from admixprs.inputs.genotypes import paths_of
from admixprs.inputs.variants import parse_chromosomes
from admixprs.options.shared import GenotypeOptions, PartOptions
from admixprs.outputs.run import Run
from admixprs.runtime.journal import journal
from admixprs.runtime.staging import staging


def _available(options: GenotypeOptions, genotypes: Genotypes) -> set[int]:
    """The chromosomes in the files that were opened, and in those that --chr left closed."""
    return (genotypes.file_chromosomes | {chrom for _, chrom in paths_of(options.genotype_files)}) - {OTHER}


def leave_part(
    run: Run,
    options: GenotypeOptions,
    genotypes: Genotypes,
    for_merge: Mapping[str, dict[str, Any]] | None = None,
    strand_votes: Mapping[str, StrandVotes] | None = None,
    autosomal: bool = False,
) -> None:
    """Call it once every output is written. `for_merge` is by main output, and `strand_votes` by matched table."""
    available = {code for code in _available(options, genotypes) if code in AUTOSOMES or not autosomal}
    shard = options.shard_of if isinstance(options, PartOptions) else (1, 1)
    if not options.chr and shard == (1, 1) and available >= AUTOSOMES:
        return
    start = len(run.path(".").name) - 1
    record = {
        "chromosomes": sorted(parse_chromosomes(options.chr) or available),
        "available": sorted(available),
        "shard": shard,
        "people": zlib.crc32("\n".join(full_ids(genotypes.people).sort_values()).encode()),
        "folder": Path.cwd(),
        "inputs": {str(path): fingerprint(path) for path in journal.inputs if path.is_file()},
        "outputs": {final.name[start:]: fingerprint(staged) for final, staged in staging.files.items()},
        "mains": list(run.sidecars),
        "strand_votes": strand_votes or {},
    }
    for suffix, facts in run.sidecars.items():
        facts["part"] = record | {"suffix": suffix} | (for_merge or {}).get(suffix, {})
