"""The genotypes of the cohort or the reference panel, from their options."""

import dataclasses
from collections.abc import Collection, Sequence

import numpy as np

from admixprs.cohort.assembly import join_files, require_whole_autosomes
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.variant_filters import filtered
from admixprs.core.chromosomes import AUTOSOMES
from admixprs.errors import InputError, UsageError
from admixprs.formats.genotypes.plink import PlinkFile
from admixprs.formats.genotypes.protocol import GenotypeFile
from admixprs.formats.paths import expand_paths
from admixprs.formats.streams import TextFile
from admixprs.inputs.people import chosen_people
from admixprs.inputs.variants import parse_chromosomes, variant_choice
from admixprs.options.shared import GenotypeOptions, PartOptions, ReferenceOptions
from admixprs.runtime.parallel import ordered_map


def _open_vcf(path: str) -> GenotypeFile:
    from admixprs.formats.genotypes.vcf import VcfFile

    file = TextFile(path)
    if not file.path.is_file():
        raise InputError(f"{path} is a pipe, but genotypes are read more than once. Save them to a file.")
    with file.stream() as stream:
        if stream.read(3) != b"BCF":
            return VcfFile(path)
    from admixprs.formats.genotypes.bcf import BcfFile

    return BcfFile(path)


def open_files(paths: list[tuple[str, str]], chromosomes: Collection[int] = (), flag: str = "--") -> list[GenotypeFile]:
    """`paths` has each pattern with its suffix, as the options give them."""
    if len({suffix for _, suffix in paths}) != 1:
        raise UsageError(f"Give the genotypes with one of {flag}pfile, {flag}bfile and {flag}vcf.")
    suffix = paths[0][1]
    names = [name for pattern, _ in paths for name in expand_paths(pattern, chromosomes, suffix)]
    return list(ordered_map(lambda prefix: PlinkFile(prefix, suffix), names) if suffix else map(_open_vcf, names))


def is_part(options: GenotypeOptions) -> bool:
    """Whether --chr or --shard makes this run one array task of many."""
    is_shard = isinstance(options, PartOptions) and options.shard_of[1] > 1
    return is_shard or not (parse_chromosomes(options.chr) or AUTOSOMES) >= AUTOSOMES


def open_people(options: GenotypeOptions, files: Sequence[GenotypeFile] = (), in_parts: bool = False) -> Genotypes:
    """The people that the options choose, with every variant, from `files` or else from the options' files.

    `in_parts` marks the commands whose runs `merge` can join.
    """
    genotypes = join_files(files or open_files(options.genotype_paths, parse_chromosomes(options.chr)))
    chosen = chosen_people(genotypes.people, options)
    unfiltered = genotypes if len(chosen) < len(genotypes.people) else None
    genotypes = dataclasses.replace(genotypes.take_people(chosen), unfiltered=unfiltered)
    return dataclasses.replace(genotypes, is_part=in_parts and is_part(options))


def open_genotypes(options: GenotypeOptions, files: Sequence[GenotypeFile] = (), in_parts: bool = False) -> Genotypes:
    """As `open_people`, with only the variants that the options choose."""
    genotypes = open_people(options, files, in_parts)
    choice = variant_choice(options, genotypes.variants)
    if choice.chromosomes and not np.isin(genotypes.chrom, choice.chromosomes).any():
        raise InputError(f"The genotypes have no variant on --chr {','.join(options.chr)}.")
    genotypes = filtered(genotypes, "Variant lists", choice.reasons(genotypes.variants))
    require_whole_autosomes(genotypes)
    return genotypes


def open_reference(options: ReferenceOptions) -> Genotypes:
    files = open_files(options.panel_paths, flag="--ref-")
    return open_genotypes(GenotypeOptions(keep=options.ref_keep, remove=options.ref_remove), files)
