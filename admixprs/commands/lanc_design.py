"""admixprs lanc-design"""

import math
from typing import Any

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.allele_counts import call_sums
from admixprs.cohort.ancestry import LocalAncestry
from admixprs.cohort.assembly import open_genotypes
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.phase import count_unphased, report_unphased
from admixprs.cohort.study import load_study
from admixprs.cohort.variant_filters import QualityFilter, survivors
from admixprs.commands.inputs import check_small_inputs, screening_gwas, with_ancestry
from admixprs.commands.launch import launch
from admixprs.commands.parts import record_part
from admixprs.formats import bgzf
from admixprs.formats.design import DesignWriter
from admixprs.formats.packed_haplotypes import pack
from admixprs.formats.table_writer import header_bytes, number_text
from admixprs.methods.ancestry_dosages import AncestryCounts, count_by_ancestry, split_dosages
from admixprs.methods.screening import including_cohort, screen_by_fold
from admixprs.options.lanc_design import LancDesignOptions
from admixprs.runtime.journal import journal
from admixprs.runtime.run import Run

DEFAULT_FOLDS = 5


def lanc_design(options: LancDesignOptions) -> None:
    with launch("lanc-design", options, in_parts=True) as run:
        check_small_inputs(options)
        genotypes, ancestry = with_ancestry(options, open_genotypes(options))
        path = run.output(".design")
        genotypes, ancestry, extra_people, extra_variants, facts = _select(options, genotypes, ancestry)
        with path.open("wb") as file:
            writer = DesignWriter(file)
            kept = _store(writer, genotypes, QualityFilter.of(options))
            genotypes = genotypes.take_variants(kept)
            writer.finish(
                genotypes.people[["iid", "fid", "sex"]].assign(**extra_people),
                genotypes.variants.assign(**{name: values[kept] for name, values in extra_variants.items()}),
                {
                    chrom: tracts if chrom in genotypes.chrom else tracts.lengths_only()
                    for chrom, tracts in ancestry.chromosomes.items()
                },
                facts | {"ancestries": ancestry.names},
            )
        if options.export:
            export_gaudi(run, genotypes, ancestry)
        run.describe(".design", people=len(genotypes.people), variants=len(genotypes.pos), ancestries=ancestry.names)
        record_part(run, options, genotypes, autosomal=True)


def _select(
    options: LancDesignOptions, genotypes: Genotypes, ancestry: LocalAncestry
) -> tuple[Genotypes, LocalAncestry, dict[str, Array], dict[str, Array], dict[str, Any]]:
    """Also the columns of people and of variants, and the facts, by which gaudi-fit learns how they were chosen."""
    gwas, min_logp = screening_gwas(options, genotypes), -math.log10(options.p_max)
    people: dict[str, Array] = {}
    variants: dict[str, Array] = {}
    facts: dict[str, Any] = {"chosen_by": "list", "p_max": 1}
    rows = np.arange(len(genotypes.pos))
    if options.pheno or options.pheno_name:
        study = load_study(options, genotypes, ancestry, DEFAULT_FOLDS)
        if gwas and len(rows) and including_cohort(study, gwas):
            journal.warn(f"{gwas.source} includes these people, so variants are screened inside each fold instead.")
            gwas = None
        if not gwas:
            genotypes, ancestry, rows = (
                study.genotypes,
                study.local_ancestry,
                screen_by_fold(study, min_logp).rows,
            )
            people, facts = {"fold": study.folds}, {"chosen_by": "folds", "fingerprint": study.fingerprint()}
    if gwas:
        rows = np.flatnonzero(gwas.logp >= min_logp)
        journal.count(f"p at most {options.p_max:g}", "variants", len(rows), {"others": len(gwas.logp) - len(rows)})
        variants, facts = {"gwas_logp": gwas.logp[rows], "gwas_z": gwas.z[rows]}, {"chosen_by": "gwas"}
    if not len(rows):
        journal.nothing_left(f"No variant has p under {options.p_max:g}", "Raise --p-max.")
    return genotypes.take_variants(rows), ancestry, people, variants, {"p_max": options.p_max} | facts


def _store(writer: DesignWriter, genotypes: Genotypes, quality: QualityFilter) -> Array:
    """Returns the mask of variants stored."""
    imputation = genotypes.variants.quality.to_numpy()

    def work(block: slice, calls: Array) -> tuple[dict[str, Array], int, Array, Array]:
        called, copies, _ = call_sums(calls).T
        reasons = quality.reasons(imputation[block], called / calls.shape[1], copies, called)
        return (
            reasons,
            count_unphased(calls),
            *pack(calls, np.flatnonzero(~np.any(list(reasons.values()), axis=0))),
        )

    parts, unphased = [], 0
    for reasons, count, records, kinds in genotypes.scan(work, "Storing dosages", phased=True):
        writer.add(records, kinds)
        parts.append(reasons)
        unphased += count
    report_unphased(unphased)
    return survivors(
        "Quality",
        len(imputation),
        {name: np.concatenate([part[name] for part in parts]) for name in (parts[0] if parts else ())},
    )


def export_gaudi(run: Run, genotypes: Genotypes, ancestry: LocalAncestry) -> None:
    """A row for each variant and ancestry, but for those that are all zero, as GAUDI writes them."""
    variants = genotypes.variants
    sites = variants.chrom.astype(str) + ":" + variants.pos.astype(str) + ":" + variants.ref + ":" + variants.alt
    ids: pd.Series = variants["id"].mask((variants["id"] == ".") | variants["id"].duplicated(keep=False), sites)

    def work(block: slice, calls: Array) -> bytes:
        codes = ancestry.at(genotypes, block)
        counts = count_by_ancestry(calls, codes, len(ancestry.names))
        dosages = split_dosages(calls, codes, AncestryCounts(counts[:, 0], counts[:, 1]).frequencies)
        kept = np.argwhere(dosages.any(axis=2))
        lines = (
            "\t".join(
                [
                    f"{ids[block.start + row]}_{ancestry.names[code]}",
                    *number_text(dosages[row, code]).to_pylist(),
                ]
            )
            for row, code in kept
        )
        return bgzf.compress("".join(line + "\n" for line in lines).encode())

    with run.output(".la_dosage.tsv.gz").open("wb") as file:
        file.write(bgzf.compress(header_bytes(["SNP", *genotypes.people.iid])))
        file.writelines(genotypes.scan(work, "Exporting", phased=True))
        file.write(bgzf.END_OF_FILE)
