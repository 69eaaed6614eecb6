"""A cohort as a .design file, or as GAUDI's table of dosages by ancestry."""

from collections import Counter

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.ancestry import LocalAncestry
from admixprs.cohort.designs import DesignContents
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.phase import count_unphased, report_unphased
from admixprs.cohort.variant_filters import QualityFilter, report_survivors
from admixprs.formats import bgzf
from admixprs.formats.genotypes.packed_haplotypes import pack
from admixprs.formats.stored.design import DesignWriter
from admixprs.formats.tables.writer import header_bytes, number_text
from admixprs.methods.ancestry.dosages import AncestryCounts, count_by_ancestry, split_dosages
from admixprs.outputs.run import Run


def write_design(run: Run, contents: DesignContents, quality: QualityFilter) -> Genotypes:
    """Store the variants that pass the `quality` filter, and return their genotypes."""
    genotypes = contents.genotypes
    ancestry = contents.ancestry

    def work(block: slice, calls: Array) -> tuple[Array, dict[str, int], int, Array, Array]:
        passing = quality.apply(genotypes, block, calls)
        return passing.rows, passing.dropped, count_unphased(calls), *pack(passing.calls)

    stored = [np.empty(0, int)]
    all_dropped = Counter[str]()
    all_unphased = 0
    with run.output(".design").open("wb") as file:
        writer = DesignWriter(file)
        for rows, dropped, unphased, records, kinds in genotypes.scan(work, "Storing dosages", phased=True):
            writer.add(records, kinds)
            stored.append(rows)
            all_dropped.update(dropped)
            all_unphased += unphased
        rows = np.concatenate(stored)
        report_unphased(all_unphased)
        report_survivors("Quality", len(rows), all_dropped, genotypes.is_part)
        kept = genotypes.take_variants(rows)
        tracts = {
            chrom: own if chrom in kept.chrom else own.lengths_only() for chrom, own in ancestry.chromosomes.items()
        }
        writer.finish(
            kept.people[["iid", "fid", "sex"]].assign(**contents.person_columns),
            kept.variants.assign(**{name: values[rows] for name, values in contents.variant_columns.items()}),
            tracts,
            contents.facts | {"ancestries": ancestry.names},
        )
    run.describe(".design", people=len(kept.people), variants=len(rows), ancestries=ancestry.names)
    return kept


def export_gaudi(run: Run, genotypes: Genotypes, ancestry: LocalAncestry) -> None:
    """Write GAUDI's table: a row for each variant and ancestry, except those that are all zero."""
    variants = genotypes.variants
    sites = variants.chrom.astype(str) + ":" + variants.pos.astype(str) + ":" + variants.ref + ":" + variants.alt
    ids: pd.Series = variants["id"].mask((variants["id"] == ".") | variants["id"].duplicated(keep=False), sites)

    def work(block: slice, calls: Array) -> bytes:
        codes = ancestry.at(genotypes, block)
        counts = count_by_ancestry(calls, codes, len(ancestry.names))
        dosages = split_dosages(calls, codes, AncestryCounts(counts[:, 0], counts[:, 1]).frequencies)
        lines = []
        for row, code in np.argwhere(dosages.any(axis=2)):
            label = f"{ids[block.start + row]}_{ancestry.names[code]}"
            lines.append("\t".join([label, *number_text(dosages[row, code]).to_pylist()]) + "\n")
        return bgzf.compress("".join(lines).encode())

    with run.output(".la_dosage.tsv.gz").open("wb") as file:
        file.write(bgzf.compress(header_bytes(["SNP", *genotypes.people.iid])))
        file.writelines(genotypes.scan(work, "Exporting", phased=True))
        file.write(bgzf.END_OF_FILE)
