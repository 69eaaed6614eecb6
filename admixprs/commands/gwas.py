"""admixprs gwas"""

import contextlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.assembly import open_genotypes
from admixprs.cohort.folds import unrelated_people
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.phenotypes import (
    Trait,
    complete_people,
    covariate_basis,
    load_covariates,
    load_traits,
    require_variation,
)
from admixprs.cohort.study import psam_path
from admixprs.cohort.variant_filters import report_survivors
from admixprs.commands.gwas_outputs import describe_scan, draw_scan
from admixprs.commands.gwas_scans import Chunk, ancestry_scan, plain_scan
from admixprs.commands.gwas_tables import ancestry_header, glm_header, glm_suffix
from admixprs.commands.inputs import check_small_inputs, with_ancestry
from admixprs.commands.launch import launch
from admixprs.commands.parts import record_part
from admixprs.errors import InputError
from admixprs.formats.table_writer import header_bytes, safe_file_name
from admixprs.methods.gwas import inverse_normal, logp_histograms
from admixprs.options.gwas import GwasOptions
from admixprs.runtime.parallel import ordered_map
from admixprs.runtime.run import Run

_TESTS_PER_CHUNK, _LARGEST_CHUNK, _MIN_CHUNKS = 1 << 17, 1 << 14, 64


def gwas(options: GwasOptions) -> None:
    with launch("gwas", options, in_parts=True) as run:
        check_small_inputs(options)
        genotypes, ancestry = open_genotypes(options), None
        if options.lanc:
            genotypes, ancestry = with_ancestry(options, genotypes)
        people, traits, covariates = _people_and_phenotypes(options, genotypes)
        genotypes, labels = genotypes.take_people(people), _file_labels(traits)
        files = [
            _headers(label, trait, ancestry.names if ancestry else [])
            for label, trait in zip(labels, traits, strict=True)
        ]
        headers = {suffix: header for own in files for suffix, header in own.items()}
        if ancestry:
            test = ancestry_scan(options, genotypes, ancestry.take_people(people), traits, covariates)
        else:
            test = plain_scan(options, genotypes, traits, covariates)
        written = _write_results(run, headers, test, genotypes, len(traits), options.plot)
        rows = written.rows
        for place, (own, trait) in enumerate(zip(files, traits, strict=True)):
            main, count = next(iter(own)), int(np.count_nonzero(~np.isnan(trait.values)))
            inflation = describe_scan(run, main, trait.name, count, len(rows), written.histograms[place])
            if options.plot and written.histograms[place].any():
                draw_scan(run, trait.name, genotypes.chrom[rows], genotypes.pos[rows], written.logp[place], inflation)
        if record_part(run, options, genotypes, autosomal=bool(ancestry)):
            for own, histogram in zip(files, written.histograms, strict=True):
                ranges = {suffix: written.byte_ranges[suffix] for suffix in own}
                run.describe(next(iter(own)), byte_ranges=ranges, logp_histogram=" ".join(map(str, histogram)))


def _headers(label: str, trait: Trait, ancestries: list[str]) -> dict[str, list[str]]:
    """By the suffix of each of a phenotype's files, the main one first."""
    ending = glm_suffix(trait.binary)
    return {f".{label}{ending}": ancestry_header(ancestries) if ancestries else glm_header(trait.binary)} | {
        f".{label}.{safe_file_name(name)}{ending}": glm_header(trait.binary, of_ancestry=True) for name in ancestries
    }


def _file_labels(traits: list[Trait]) -> list[str]:
    labels = [safe_file_name(trait.name) for trait in traits]
    if len(set(labels)) < len(labels):
        raise InputError(
            f"Two phenotypes would share the file name {Counter(labels).most_common(1)[0][0]}. Rename one."
        )
    return labels


def _people_and_phenotypes(options: GwasOptions, genotypes: Genotypes) -> tuple[Array, list[Trait], pd.DataFrame]:
    traits, covariates = (
        load_traits(options, genotypes.people, psam_path(genotypes)),
        load_covariates(options, genotypes.people),
    )
    phenotypes = np.zeros(len(genotypes.people))
    for trait in traits:
        own = complete_people(trait, covariates)
        phenotypes[own] += 1 + 0.5 * trait.binary * trait.values[own]
    people = np.flatnonzero(phenotypes)
    if options.king:
        cohort = genotypes.people.iloc[people].reset_index(drop=True)
        people = people[unrelated_people(cohort, options.king, options.king_cutoff, phenotypes[people])]
    traits, covariates = [trait.take(people) for trait in traits], covariates.iloc[people]
    bases: dict[bytes, Array] = {}
    for trait in traits:
        own = ~np.isnan(trait.values)
        if own.tobytes() not in bases:
            bases = {own.tobytes(): covariate_basis(covariates[own])}
        require_variation(trait.take(own), bases[own.tobytes()])
    if options.inverse_normal:
        basis = covariate_basis(covariates)
        traits = [trait if trait.binary else inverse_normal(trait, basis) for trait in traits]
    return people, traits, covariates


def _chunks(genotypes: Genotypes, files: int) -> list[slice]:
    size = max(min(_TESTS_PER_CHUNK // files, _LARGEST_CHUNK, len(genotypes.pos) // _MIN_CHUNKS), 256)
    return [
        slice(start, min(start + size, span.stop))
        for span in genotypes.chromosome_spans()
        for start in range(span.start, span.stop, size)
    ]


@dataclass
class _Written:
    rows: Array  # the variants that passed the filters
    histograms: Array  # of each phenotype's log p
    logp: Array  # (phenotypes, rows), if kept
    byte_ranges: dict[str, dict[int, list[int]]]  # by file and chromosome


def _write_results(
    run: Run,
    headers: dict[str, list[str]],
    test: Callable[[slice], Chunk],
    genotypes: Genotypes,
    phenotypes: int,
    keep_logp: bool,
) -> _Written:
    rows, logps = [np.empty(0, int)], [np.empty((phenotypes, 0), np.float32)]
    histograms, dropped = logp_histograms(list(logps[0])), Counter[str]()
    ranges: dict[str, dict[int, list[int]]] = {suffix: {} for suffix in headers}
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(run.output(suffix).open("wb")) for suffix in headers]
        for file, header in zip(files, headers.values(), strict=True):
            file.write(header_bytes(header))
        for chunk in ordered_map(test, _chunks(genotypes, len(headers)), "Testing"):
            dropped.update(chunk.dropped)
            if len(chunk.rows):
                for file, text, own in zip(files, chunk.texts, ranges.values(), strict=True):
                    own.setdefault(int(genotypes.chrom[chunk.rows[0]]), [file.tell()] * 2)[1] += file.write(text.data)
                rows.append(chunk.rows)
                histograms += logp_histograms(chunk.logp)
                logps += [np.array(chunk.logp, np.float32)] if keep_logp else []
    report_survivors("Quality", sum(map(len, rows)), dropped)
    return _Written(np.concatenate(rows), histograms, np.hstack(logps), ranges)
