"""Genotype files as one cohort: their people joined by ID, and their variants by position."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.genotypes import Genotypes, Source
from admixprs.cohort.people import full_ids, mark_shared_iids, rows_of
from admixprs.core.chromosomes import OTHER, X, chromosome_name, sort_keys
from admixprs.errors import InputError
from admixprs.formats.genotypes.protocol import GenotypeFile
from admixprs.runtime.journal import journal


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


def require_whole_autosomes(genotypes: Genotypes) -> None:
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
