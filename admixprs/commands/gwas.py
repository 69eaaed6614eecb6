"""admixprs gwas"""

import contextlib
from collections import Counter
from collections.abc import Callable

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
from admixprs.commands.gwas_scans import Chunk, ancestry_scan, plain_scan
from admixprs.commands.gwas_tables import ancestry_header, glm_header, glm_suffix
from admixprs.commands.inputs import with_ancestry
from admixprs.errors import InputError
from admixprs.formats.table_writer import header_bytes, safe_file_name
from admixprs.methods.gwas import genomic_inflation, inverse_normal, logp_histograms
from admixprs.options.gwas import GwasOptions
from admixprs.runtime.journal import journal
from admixprs.runtime.parallel import ordered_map
from admixprs.runtime.run import Run, running

_TESTS_PER_CHUNK, _LARGEST_CHUNK, _MIN_CHUNKS = 1 << 17, 1 << 14, 64


def gwas(options: GwasOptions) -> None:
    with running("gwas", options) as run:
        genotypes, ancestry = open_genotypes(options), None
        if options.lanc:
            genotypes, ancestry = with_ancestry(options, genotypes)
        people, traits, covariates = _people_and_phenotypes(options, genotypes)
        genotypes, labels = genotypes.take_people(people), _file_labels(traits)
        mains = [f".{label}{glm_suffix(trait.binary)}" for label, trait in zip(labels, traits, strict=True)]
        headers = {}
        for main, label, trait in zip(mains, labels, traits, strict=True):
            headers[main] = ancestry_header(ancestry.names) if ancestry else glm_header(trait.binary)
            for name in map(safe_file_name, ancestry.names if ancestry else []):
                headers[f".{label}.{name}{glm_suffix(trait.binary)}"] = glm_header(trait.binary, of_ancestry=True)
        if ancestry:
            test = ancestry_scan(options, genotypes, ancestry.take_people(people), traits, covariates)
        else:
            test = plain_scan(options, genotypes, traits, covariates)
        rows, histograms, logps = _write_results(run, headers, test, _chunks(genotypes, len(headers)), options.plot)
        for place, (main, trait) in enumerate(zip(mains, traits, strict=True)):
            inflation, count = genomic_inflation(histograms[place]), np.count_nonzero(~np.isnan(trait.values))
            journal.note(trait.name, f"{histograms[place].sum():,} tests, genomic inflation {inflation:.3f}")
            run.describe(main, phenotype=trait.name, people=count, variants=len(rows), genomic_inflation=inflation)
            if options.plot:
                from admixprs.report.gwas_plots import draw_gwas

                figure = draw_gwas(trait.name, genotypes.chrom[rows], genotypes.pos[rows], logps[place], inflation)
                figure.savefig(run.output(f".{labels[place]}.png"), format="png")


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


def _write_results(
    run: Run, headers: dict[str, list[str]], test: Callable[[slice], Chunk], chunks: list[slice], keep_logp: bool
) -> tuple[Array, Array, Array]:
    """Returns the variants written, each phenotype's histogram of log p and, if kept, log p itself."""
    rows, logps, histograms = [], [], np.zeros(1, int)
    dropped: Counter[str] = Counter()
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(run.output(suffix).open("wb")) for suffix in headers]
        for file, header in zip(files, headers.values(), strict=True):
            file.write(header_bytes(header))
        for chunk in ordered_map(test, chunks, "Testing"):
            dropped.update(chunk.dropped)
            if len(chunk.rows):
                for file, text in zip(files, chunk.texts, strict=True):
                    file.write(text.data)
                rows.append(chunk.rows)
                histograms = histograms + logp_histograms(chunk.logp)
                logps.append(np.array(chunk.logp if keep_logp else [], np.float32))
    report_survivors("Quality", sum(map(len, rows)), dropped)
    return np.concatenate(rows), histograms, np.hstack(logps)
