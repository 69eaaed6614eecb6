"""The memory that a run will need, from the sizes of its inputs and before any is loaded.

The factors are bytes, fitted to measured peaks with a margin. `make bench ONLY=scaling` sets the two side by side.
"""

import os
from collections.abc import Collection, Iterable

from admixprs.formats.chromosomes import AUTOSOMES, parse_chromosomes
from admixprs.formats.extents import Extent, design_extent, genotype_extent, joined, table_extent
from admixprs.options.ancestry_adjust import AncestryAdjustOptions
from admixprs.options.clump import ClumpCommandOptions
from admixprs.options.declare import given_paths
from admixprs.options.evaluate import EvaluateOptions
from admixprs.options.gps_score import GpsScoreOptions
from admixprs.options.gwas import GwasOptions
from admixprs.options.joint_fit import JointFitOptions
from admixprs.options.shared import ClumpOptions, FitOptions, RunOptions
from admixprs.options.simulate import SimulateOptions
from admixprs.runtime.resources import MIB, limits

_BASE = 420 * MIB  # Python, the libraries, and compiling on a first run
_THREAD, _THREAD_PER_PERSON = 70 * MIB, 300
_VARIANT, _PERSON, _PERSON_PER_FILE = 150, 300, 80
_ROW_KEPT, _ROW_WHILE_MATCHED = 60, 270  # of summary statistics and weights
_TRACTS_PER_PERSON = 12_000  # about 200 switches of ancestry, with the copies made in choosing people or storing
_CLUMPING_BUFFER = 200 * MIB
_JOINT_VARIANT, _JOINT_VARIANT_PER_THREAD, _JOINT_PAIR, _GENOME_MB = 1300, 300, 5, 2900
_JOINT_GROWN_PAIRS = 300e6
_PCA_VARIANTS, _PCA_PEOPLE = 30_000, 5000


def _genotypes(patterns: Iterable[tuple[str, str]], chromosomes: Collection[int] = ()) -> list[Extent]:
    """By batch of people."""
    files = [genotype_extent(pattern, suffix, chromosomes) for pattern, suffix in patterns]
    return [joined([one for one in files if one.batch == batch]) for batch in {one.batch for one in files}]


def _listed(files: list[Extent]) -> float:
    """Tables of variants and people. Batches list their variants each, and are then joined."""
    per_variant = _VARIANT * (1 if len(files) < 2 else 2.5)
    return sum(
        per_variant * one.rows + 2 * one.text_bytes + (_PERSON + _PERSON_PER_FILE * one.files) * one.people
        for one in files
    )


def _tables(options: RunOptions, variants: float) -> float:
    weights = [table_extent(path) for path in given_paths(options, "weights")]
    by_variant = weights + [table_extent(path) for path in given_paths(options, "sumstats", "read_freq")]
    others = given_paths(
        options, "pheno", "covar", "scores", "pcs", "ref_scores", "ref_pcs", "labs", "extract", "exclude"
    )
    return (
        sum(_ROW_KEPT * (one.rows + variants) for one in by_variant)
        + max((_ROW_WHILE_MATCHED * one.rows + one.text_bytes / 2 for one in by_variant), default=0)
        + sum(one.text_bytes / 4 for one in weights)
        + sum(3 * one.text_bytes + 200 * one.rows for one in map(table_extent, dict.fromkeys(others)))
        + sum(6 * os.path.getsize(path) for path in given_paths(options, "apply") if os.path.isfile(path))
    )


def _own_work(options: RunOptions, people: float, variants: float, panel: list[Extent], share: float) -> float:
    """What only this command holds. The matrices of the fits are checked again once their size is known."""
    if isinstance(options, JointFitOptions):
        used = min(variants, options.max_variants)
        per_megabase = min(max(used / (_GENOME_MB * share), 100), 2000)
        per_thread = _JOINT_VARIANT_PER_THREAD * used + 10_000 * people + 40_000 * min(people, 5000)
        pairs = per_megabase * used + min(_JOINT_GROWN_PAIRS * share, 1000 * used)
        return _JOINT_VARIANT * used + _JOINT_PAIR * pairs + limits.threads * per_thread + 100 * variants
    if isinstance(options, ClumpOptions):
        per_variant = 300 if isinstance(options, FitOptions) else 150 if isinstance(options, ClumpCommandOptions) else 0
        return per_variant * variants + min(limits.threads * _CLUMPING_BUFFER, 3 * people * variants)
    if isinstance(options, AncestryAdjustOptions) and not options.apply:
        reference = min(sum(one.people for one in panel) or people, _PCA_PEOPLE)
        return 8 * min(variants, _PCA_VARIANTS) * reference + 20 * reference**2 + 1000 * people + 300 * variants
    if isinstance(options, GwasOptions):
        return limits.threads * (30 * MIB + 130 * MIB * bool(options.lanc)) + 40 * variants * options.plot
    if isinstance(options, EvaluateOptions):
        return 100 * MIB
    if isinstance(options, SimulateOptions):
        per_variant = 400 + 60 * options.traits * (options.gwas != ["0"])
        return per_variant * options.variants + (1200 + 800 * limits.threads + 100 * options.traits) * options.people
    return 0


def needed_bytes(options: RunOptions) -> int:
    chromosomes = parse_chromosomes(getattr(options, "chr", []))
    cohort = _genotypes(getattr(options, "genotype_paths", []), chromosomes)
    cohort = cohort or [joined([design_extent(pattern) for pattern in given_paths(options, "design")])]
    panel, calls = _genotypes(getattr(options, "panel_paths", [])), given_paths(options, "lanc", "design")
    people, variants = sum(one.people for one in cohort), max((one.rows for one in cohort), default=0)
    share = len(chromosomes & AUTOSOMES) / len(AUTOSOMES) or 1
    if all(one.files == 1 for one in cohort) and share < 1:  # chromosome 1 is twice the average
        variants *= min(2 * share, 1)
    # gps-score reads the calls of its own chromosomes only, where each has a file.
    is_split = isinstance(options, GpsScoreOptions) and all("{chr}" in path for path in calls)
    tracts = _TRACTS_PER_PERSON * people * (min(2 * share, 1) if is_split else 1) * bool(calls)
    streams = limits.threads * min(_THREAD + _THREAD_PER_PERSON * people, 20 * people * variants)
    work = _own_work(options, people, variants, panel, share)
    return int(_BASE + _listed(cohort) + _listed(panel) + _tables(options, variants) + tracts + streams + work)
