"""The record that an array task leaves for `merge`."""

import zlib
from pathlib import Path

import numpy as np

from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.people import full_ids
from admixprs.formats.chromosomes import (
    AUTOSOMES,
    OTHER,
    parse_chromosomes,
    paths_by_chromosome,
)
from admixprs.formats.parts import fingerprint
from admixprs.options.shared import GenotypeOptions, PartOptions
from admixprs.runtime.journal import journal
from admixprs.runtime.run import Run
from admixprs.runtime.staging import staging


def _available(options: GenotypeOptions, genotypes: Genotypes) -> set[int]:
    """The chromosomes in the files that were opened, and in those that --chr left closed."""
    found = {int(code) for source in genotypes.sources for code in np.unique(source.file.variants.chrom)} - {OTHER}
    for pattern, suffix in options.genotype_paths:
        found |= {code for _, code in paths_by_chromosome(pattern, suffix)} if "{chr}" in pattern else set()
    return found


def record_part(run: Run, options: GenotypeOptions, genotypes: Genotypes, autosomal: bool = False) -> bool:
    """Whether the run can be a part. Call it once every output is written and described."""
    available = {code for code in _available(options, genotypes) if code in AUTOSOMES or not autosomal}
    shard = options.shard_of if isinstance(options, PartOptions) else (1, 1)
    if not options.chr and shard == (1, 1) and available >= AUTOSOMES:
        return False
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
    }
    for suffix, facts in run.sidecars.items():
        facts["part"] = record | {"suffix": suffix}
    return True
