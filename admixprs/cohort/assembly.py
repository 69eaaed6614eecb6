"""Open the genotype files of a command, and join their people by ID and their variants by position."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.genotypes import Genotypes, Source
from admixprs.cohort.people import chosen_people, full_ids, mark_shared_iids, rows_of
from admixprs.cohort.variant_filters import chosen_variants
from admixprs.errors import InputError, UsageError
from admixprs.formats.chromosomes import OTHER, X, chromosome_name, expand_paths, parse_chromosomes, sort_keys
from admixprs.formats.genotype_file import GenotypeFile
from admixprs.formats.plink import PlinkFile
from admixprs.formats.streams import TextFile
from admixprs.options.shared import GenotypeOptions, ReferenceOptions
from admixprs.runtime.journal import journal
from admixprs.runtime.parallel import ordered_map


def _open_vcf(path: str) -> GenotypeFile:
    from admixprs.formats.vcf import VcfFile

    file = TextFile(path)
    if not file.path.is_file():
        raise InputError(f"{path} is a pipe, but genotypes are read more than once. Save them to a file.")
    with file.stream() as stream:
        if stream.read(3) != b"BCF":
            return VcfFile(path)
    from admixprs.formats.bcf import BcfFile

    return BcfFile(path)


def open_files(paths: list[tuple[str, str]], chromosomes: Collection[int] = (), flag: str = "--") -> list[GenotypeFile]:
    """`paths` has each pattern with its suffix, as the options give them."""
    if len({suffix for _, suffix in paths}) != 1:
        raise UsageError(f"Give the genotypes with one of {flag}pfile, {flag}bfile and {flag}vcf.")
    suffix = paths[0][1]
    names = [name for pattern, _ in paths for name in expand_paths(pattern, chromosomes, suffix)]
    return list(ordered_map(lambda prefix: PlinkFile(prefix, suffix), names) if suffix else map(_open_vcf, names))


def open_genotypes(
    options: GenotypeOptions, files: Sequence[GenotypeFile] = (), filter_variants: bool = True
) -> Genotypes:
    """The people and variants that the options choose, from `files` or else from the options' files."""
    chromosomes = parse_chromosomes(options.chr)
    genotypes = join_files(files or open_files(options.genotype_paths, chromosomes))
    genotypes = genotypes.take_people(chosen_people(genotypes.people, options))
    if filter_variants:
        genotypes = genotypes.take_variants(chosen_variants(genotypes.variants, options))
    _require_whole_autosomes(genotypes)
    return genotypes


def open_reference(options: ReferenceOptions) -> Genotypes:
    files = open_files(options.panel_paths, flag="--ref-")
    return open_genotypes(GenotypeOptions(keep=options.ref_keep, remove=options.ref_remove), files)


def join_files(files: Sequence[GenotypeFile]) -> Genotypes:
    people, columns = _join_people(files)
    variants, origins, swapped = _join_variants(files)
    sources = []
    for file, file_columns, file_origins, file_swapped in zip(files, columns, origins, swapped, strict=True):
        rows = np.flatnonzero(file_origins >= 0)
        if len(rows):
            first = int(file_origins[rows].min())
            places = file_origins[rows] - first
            records = np.full(places.max() + 1, -1, np.int32)
            alleles, refs = np.zeros((2, len(records)), np.int16)
            records[places] = file.variants.record.to_numpy()[rows]
            own_alleles = file.variants.allele.to_numpy()[rows]
            alleles[places], refs[places] = (
                own_alleles * ~file_swapped[rows],
                own_alleles * file_swapped[rows],
            )
            sources.append(Source(file, np.arange(len(file.people)), file_columns, first, records, alleles, refs))
    _refuse_doubled_calls(sources, people)
    elsewhere = sum(int((file.variants.chrom == OTHER).sum()) for file in files)
    step = f"Genotypes of {len(people):,} people in {len(files)} file{'s' * (len(files) > 1)}"
    journal.count(step, "variants", len(variants), {"not on chromosomes 1-22 or X": elsewhere})
    if variants.empty:
        raise InputError(f"{files[0].path} has no variant on chromosomes 1-22 or X. Check their names.")
    return Genotypes(people, variants, sources, np.arange(len(variants)), np.zeros(len(variants), bool))


def _join_people(files: Sequence[GenotypeFile]) -> tuple[pd.DataFrame, list[Array]]:
    people = files[0].people.assign(batch=0)
    columns = [np.arange(len(people))]
    for file in files[1:]:
        if full_ids(file.people).equals(full_ids(people)):
            columns.append(np.arange(len(people)))
            continue
        rows = rows_of(mark_shared_iids(file.people), people, file.path)
        new = rows < 0
        rows[new] = len(people) + np.arange(new.sum())
        people = pd.concat([people, file.people[new].assign(batch=people.batch.max() + 1)], ignore_index=True)
        columns.append(rows)
    return mark_shared_iids(people), columns


def _join_variants(files: Sequence[GenotypeFile]) -> tuple[pd.DataFrame, list[Array], list[Array]]:
    """The sorted union; each file's rows in it (-1 if left out); and where a file has REF and ALT swapped."""
    table = pd.concat([file.variants for file in files], ignore_index=True).drop(columns=["record", "allele"])
    edges = np.cumsum([len(file.variants) for file in files])[:-1]
    firsts, swapped = np.arange(len(table)), np.zeros(len(table), bool)
    chromosomes = [chrom for file in files for chrom in file.variants.chrom.unique() if chrom != OTHER]
    if len(set(chromosomes)) < len(chromosomes):
        # Batches may disagree on a SNP's REF. For indels that would be an insertion against a deletion.
        turn = (table.ref.str.len() == table.alt.str.len()) & (table.ref > table.alt)
        keys = table[["chrom", "pos"]].assign(a=table.ref.mask(turn, table.alt), b=table.alt.mask(turn, table.ref))
        keys["site"] = keys.groupby(list(keys)).ngroup()
        keys["file"] = np.searchsorted(edges, firsts, "right")
        keys["repeat"] = keys.groupby(["site", "file"]).cumcount()
        _, first_rows, groups = np.unique(sort_keys(keys.site, keys["repeat"]), return_index=True, return_inverse=True)
        firsts = first_rows[groups]
        swapped = np.array(turn) != np.array(turn)[firsts]
        table["quality"] = table.quality.groupby(groups).transform("min")
        table["multiallelic"] = table.multiallelic.groupby(groups).transform("any")
    rows = np.flatnonzero((firsts == np.arange(len(table))) & (table.chrom != OTHER))
    rows = rows[np.argsort(sort_keys(table.chrom, table.pos)[rows], kind="stable")]
    origins = np.full(len(table), -1)
    origins[rows] = np.arange(len(rows))
    if not np.array_equal(rows, np.arange(len(table))):
        table = table.iloc[rows].reset_index(drop=True)
    return table, np.split(origins[firsts], edges), np.split(swapped, edges)


def _refuse_doubled_calls(sources: list[Source], people: pd.DataFrame) -> None:
    for place, one in enumerate(sources):
        for other in sources[:place]:
            start = max(one.first, other.first)
            size = min(one.first + len(one.records), other.first + len(other.records)) - start
            if size > 0 and len(shared := np.intersect1d(one.columns, other.columns)):
                held = [source.records[start - source.first :][:size] >= 0 for source in (one, other)]
                if (held[0] & held[1]).any():
                    raise InputError(
                        f"{other.file.path} and {one.file.path} hold the same variants of "
                        f"{people.iid[shared[0]]}. Give each person's variants once."
                    )


def _require_whole_autosomes(genotypes: Genotypes) -> None:
    """A batch that lacks a chromosome's file would otherwise be scored as all missing."""
    for span in genotypes.chromosome_spans():
        covered, origins = np.zeros(len(genotypes.people), bool), genotypes.origins[span]
        for source in genotypes.sources:
            if source.first <= origins[-1] and origins[0] < source.first + len(source.records):
                covered[source.columns] = True
        if not covered.all():
            chrom = genotypes.chrom[span.start]
            problem = (
                f"{(~covered).sum():,} people, such as {genotypes.people.iid[covered.argmin()]}, "
                f"are in no genotype file of chromosome {chromosome_name(chrom)}."
            )
            if chrom < X:
                raise InputError(f"{problem} Add their file, or leave them out with --remove.")
            journal.warn(f"{problem} Their calls there count as missing.")
