"""Local ancestry calls, from their options."""

import re
from collections.abc import Collection, Sequence

from admixprs.cohort.ancestry import LocalAncestry, join_calls
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.phase import check_phase
from admixprs.cohort.study import with_known_ancestry
from admixprs.core.chromosomes import chromosome_name
from admixprs.core.tracts import MAX_ANCESTRIES, AncestryCalls
from admixprs.errors import InputError, UsageError
from admixprs.formats.genotypes.protocol import GenotypeFile
from admixprs.formats.paths import expand_paths
from admixprs.options.shared import LancOptions
from admixprs.runtime.journal import journal

NEEDS_CALLS = "This needs local ancestry. Give RFMix, Gnomix, FLARE, .lanc or .bp calls with --lanc."


def read_calls(
    patterns: Sequence[str], names: Sequence[str], genotypes: Genotypes | None = None, chromosomes: Collection[int] = ()
) -> list[AncestryCalls]:
    from admixprs.formats.ancestry.local_ancestry import read_ancestry_calls

    if not patterns:
        raise UsageError(NEEDS_CALLS)
    files = []
    for pattern in patterns:
        for path in expand_paths(pattern, chromosomes):
            calls = read_ancestry_calls(path, _own_genotypes(pattern, path, genotypes) if genotypes else None)
            calls.names = _ancestry_names(calls, names)
            files.append(calls)
    return files


def _own_genotypes(pattern: str, path: str, genotypes: Genotypes) -> GenotypeFile | None:
    """The genotype file that a .lanc file describes: the only one, or that of its chromosome."""
    files = [source.file for source in genotypes.sources]
    if len(files) > 1 and "{chr}" in pattern:
        files = [
            file for file in files if pattern.replace("{chr}", chromosome_name(file.variants.chrom.iloc[0])) == path
        ]
    return files[0] if len(files) == 1 else None


def _ancestry_names(calls: AncestryCalls, given: Sequence[str]) -> list[str]:
    names = calls.names or list(given)
    needed = max(tracts.lengths.shape[1] for tracts in calls.chromosomes.values())
    if len(names) < needed:
        raise InputError(
            f"{calls.path} has {needed} ancestry codes and does not name them. "
            "Give a name for each, from code 0 on, as in --lanc-names AFR,EUR."
        )
    if given and names != list(given):
        journal.warn(f"{calls.path} names its ancestries ({', '.join(names)}), so --lanc-names does not apply to it.")
    if len(set(names)) < len(names) or len(names) > MAX_ANCESTRIES or any(re.search("[,\t]", name) for name in names):
        raise InputError(f"{calls.path}: ancestries need up to {MAX_ANCESTRIES} different names, without commas.")
    return names


def with_ancestry(
    options: LancOptions, genotypes: Genotypes, needs_phase: bool = True
) -> tuple[Genotypes, LocalAncestry]:
    """The people with ancestry calls and the variants under them, checked for phase where that matters."""
    genotypes, ancestry = join_calls(read_calls(options.lanc, options.lanc_names, genotypes), genotypes)
    genotypes = with_known_ancestry(genotypes, ancestry)
    if needs_phase:
        check_phase(genotypes, ancestry, test_agreement=not options.no_phase_check)
    return genotypes, ancestry
