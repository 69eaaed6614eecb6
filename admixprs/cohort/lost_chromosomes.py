"""A chromosome that one input has and another has lost, as when one task of an earlier array failed."""

from collections.abc import Collection, Iterable

from admixprs.arrays import Array
from admixprs.cohort.genotypes import Genotypes
from admixprs.core.chromosomes import AUTOSOMES, OTHER, chromosome_list
from admixprs.errors import InputError
from admixprs.formats.paths import paths_by_chromosome
from admixprs.formats.stored.sidecars import sidecar_of

# Genotypes that hold only some chosen variants may lack a chromosome by chance. Where this many are expected on it,
# the chance of none on some one of 22 is about 1 in 7,000.
_EXPECTED_VARIANTS = 12


def lost_autosomes(sizes: Array, absent: Collection[int], genotyped: int, has_file_per_chromosome: bool) -> list[int]:
    """Those of the `absent` chromosomes that cannot be absent by chance.

    `sizes` has the other input's amount on each chromosome, by its code, and `genotyped` the genotypes' variants.
    """
    candidates = [chrom for chrom in sorted(absent) if chrom < len(sizes) and sizes[chrom]]
    elsewhere = sizes[1:].sum() - sizes[candidates].sum()
    if has_file_per_chromosome or genotyped * sizes[candidates].sum() >= _EXPECTED_VARIANTS * elsewhere:
        return candidates
    return []


def require_chromosomes_of(source: str, sizes: Array, genotypes: Genotypes) -> None:
    genotyped = sum(len(own.file.variants) for own in genotypes.sources)
    if lost := lost_autosomes(sizes, genotypes.absent_autosomes, genotyped, genotypes.has_file_per_chromosome):
        raise InputError(
            f"{source} has {chromosome_list(lost)}, but the genotypes ({genotypes.sources[0].file.path}) have no "
            "variant there. Add what is missing, or name the chromosomes to use with --chr."
        )


def require_every_file(pattern: str, chromosomes: Iterable[int]) -> None:
    """Results or weights that come by chromosome, or from array tasks, must cover the genotypes' autosomes."""
    covered: set[int] = set()
    for path, chrom in paths_by_chromosome(pattern) if "{chr}" in pattern else [(pattern, OTHER)]:
        part = sidecar_of(path).get("part")
        if part and part["shard"][1] > 1:
            raise InputError(f"{path} is only one array task's share of the variants. Join the parts with merge.")
        covered |= set(part["chromosomes"]) if part else {chrom} if chrom != OTHER else AUTOSOMES
    if lost := AUTOSOMES.intersection(chromosomes) - covered:
        raise InputError(
            f"The genotypes have {chromosome_list(lost)}, which {pattern} does not cover. Add the missing files or "
            "merge the parts; or name the chromosomes to use with --chr."
        )
