"""admixprs merge"""

import numpy as np
import pandas as pd

from admixprs.cohort.designs import join_designs, open_designs
from admixprs.commands.clump import write_clumps
from admixprs.commands.gwas_outputs import describe_scan, draw_scan
from admixprs.commands.lanc_design import export_gaudi
from admixprs.commands.launch import launch
from admixprs.commands.merge_scores import merge_scores
from admixprs.commands.part_checks import require_one_whole, whole_of
from admixprs.errors import InputError, UsageError
from admixprs.formats.chromosomes import chromosome_codes, parse_chromosomes
from admixprs.formats.design import DesignFile
from admixprs.formats.numbers import parse_log10
from admixprs.formats.parts import Part, find_parts
from admixprs.formats.streams import copy_bytes
from admixprs.formats.tables import read_own_table
from admixprs.options.merge import MergeOptions
from admixprs.options.shared import CohortOptions
from admixprs.runtime.journal import journal
from admixprs.runtime.run import Run


def merge(options: MergeOptions) -> None:
    with launch("merge", options) as run:
        if not options.parts:
            raise UsageError("Give the parts' --out prefixes or files with --parts.")
        parts, unfinished = find_parts(options.parts)
        if not parts:
            raise InputError(
                f"No finished part is called {', '.join(unfinished[:30])}. Parts are runs with --chr or --shard, and "
                "need their .json files beside them."
            )
        parts.sort(key=lambda part: (min(part.chromosomes, default=0), part.shard))
        require_one_whole(parts, parse_chromosomes(options.chr) or whole_of(parts), unfinished)
        journal.note("Parts", f"{len(parts)} of {parts[0].command}", parts=len(parts))
        for warning in dict.fromkeys(warning for part in parts for warning in part.facts["warnings"]):
            journal.warn(f"In a part: {warning}")
        if parts[0].command == "gps-score":
            merge_scores(run, parts, parse_chromosomes(options.chr))
        else:
            {"gwas": _merge_scans, "clump": _merge_clumps, "lanc-design": _merge_designs}[parts[0].command](run, parts)


def _require_variants(count: int) -> None:
    if not count:
        raise InputError("No part has a variant left. Their logs say why.")


def _merge_scans(run: Run, parts: list[Part]) -> None:
    _require_variants(variants := sum(part.facts["variants"] for part in parts))
    for main, first in parts[0].sidecars.items():
        for suffix in first["byte_ranges"]:
            paths = [part.path(suffix) for part in parts]
            ranges = sorted(
                (int(chrom), place, *span)
                for place, part in enumerate(parts)
                for chrom, span in part.sidecars[main]["byte_ranges"][suffix].items()
            )
            with run.output(suffix).open("wb") as file:
                copy_bytes(paths[ranges[0][1]], 0, ranges[0][2], file)  # the header
                for _, place, start, stop in ranges:
                    copy_bytes(paths[place], start, stop, file)
        histogram = np.sum([np.array(part.sidecars[main]["logp_histogram"].split(), int) for part in parts], axis=0)
        inflation = describe_scan(run, main, first["phenotype"], first["people"], variants, histogram)
        if parts[0].options["plot"]:
            table = pd.concat([read_own_table(part.path(main), ["#CHROM", "P"], ["POS"]) for part in parts])
            table = table.assign(chrom=chromosome_codes(table["#CHROM"])).sort_values(["chrom", "POS"])
            logp = -parse_log10(table.P, main)[0]
            draw_scan(run, first["phenotype"], table.chrom.to_numpy(), table.POS.to_numpy(), logp, inflation)


def _merge_clumps(run: Run, parts: list[Part]) -> None:
    write_clumps(run, pd.concat([read_own_table(part.path(".clumps")) for part in parts], ignore_index=True))


def _merge_designs(run: Run, parts: list[Part]) -> None:
    paths = [str(part.path(".design")) for part in parts]
    designs = [DesignFile(path) for path in paths]
    _require_variants(variants := sum(len(design.variants) for design in designs))
    with run.output(".design").open("wb") as file:
        join_designs(designs, file)
    if parts[0].options["export"]:
        export_gaudi(run, *open_designs(CohortOptions(design=paths))[:2])
    run.describe(".design", people=len(designs[0].people), variants=variants, ancestries=parts[0].facts["ancestries"])
