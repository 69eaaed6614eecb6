"""Make an adjustment from a reference: its genotypes, or tables of its scores and PCs."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.allele_counts import allele_counts, call_sums
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.matching import match_variants
from admixprs.cohort.people import mark_shared_iids, require_rows
from admixprs.core.adjustment import Adjustment
from admixprs.core.model import Model
from admixprs.errors import UsageError
from admixprs.formats.genotypes.plink import open_psam_people
from admixprs.formats.tables.people import open_person_table
from admixprs.formats.tables.scores import read_pcs, read_score_table
from admixprs.inputs.genotypes import open_genotypes, open_reference
from admixprs.inputs.people import chosen_people
from admixprs.inputs.phenotypes import load_labels
from admixprs.inputs.scoring import ancestry_for, match_models, read_models
from admixprs.inputs.study import psam_path
from admixprs.inputs.training_samples import training_samples_of
from admixprs.inputs.variants import match_rules
from admixprs.methods.ancestry.calibration import fit_calibration, fit_groups
from admixprs.methods.ancestry.pca import fit_projection, pruned_variants
from admixprs.methods.scoring.by_ancestry import present_variants
from admixprs.methods.scoring.matched_weights import MatchedWeights, match_weights, require_overlap
from admixprs.methods.scoring.scores import score
from admixprs.numerics.products import Columns
from admixprs.options.ancestry_adjust import AncestryAdjustOptions
from admixprs.options.shared import GenotypeOptions, LancOptions, PeopleOptions
from admixprs.runtime.journal import journal

_TRAINERS_REMEDY = "Leave them out of the reference with --ref-remove."
_GROUP_COLUMNS = ("SuperPop", "POP", "Population")


@dataclass
class Scored:
    people: pd.DataFrame
    pcs: Array
    scores: pd.DataFrame


@dataclass
class Reference:
    """What the plots show of it."""

    scored: Scored
    labels: pd.Series | None
    risk_frequencies: dict[str, Array]  # by score: (variants, groups)


def read_scored(scores_path: str, pcs_path: str, count: int, choice: PeopleOptions) -> Scored:
    pcs, table = read_pcs(pcs_path, count), read_score_table(scores_path)
    people = mark_shared_iids(pcs.people)
    require_rows(people, pcs.people, pcs_path)
    rows, chosen = require_rows(people, table.people, scores_path), chosen_people(people, choice)
    kept = chosen[rows[chosen] >= 0]
    journal.count(f"PCs in {pcs_path}", "people", len(kept), {"without scores": len(chosen) - len(kept)})
    return Scored(
        people.iloc[kept].reset_index(drop=True),
        pcs.scores.to_numpy()[kept],
        table.scores.iloc[rows[kept]].reset_index(drop=True),
    )


def _labels(options: AncestryAdjustOptions, people: pd.DataFrame, psam: str | None) -> pd.Series | None:
    if options.ref_labels:
        table = open_person_table(options.ref_labels)
    elif psam:
        table = open_psam_people(psam)
    elif options.ref_group:
        raise UsageError("--ref-group needs --ref-labels.")
    else:
        return None
    column = options.ref_group or table.table.find(*_GROUP_COLUMNS)
    return load_labels(table, column, people, "--ref-group") if column or options.ref_labels else None


def _calibrate(options: AncestryAdjustOptions, reference: Reference) -> Adjustment:
    scored = reference.scored
    complete = np.array(scored.scores.notna().all(axis=1)) & np.isfinite(scored.pcs).all(axis=1)
    journal.count("Reference", "people", complete.sum(), {"without a score or PCs": (~complete).sum()})
    calibration = fit_calibration(
        scored.scores[complete], scored.pcs[complete], options.method, options.variance == "log"
    )
    groups = None if reference.labels is None else fit_groups(scored.pcs[complete], reference.labels[complete])
    return Adjustment(calibration, groups, None, [], [], options.wants_apol1, options.n264k)


def fit_from_tables(options: AncestryAdjustOptions) -> tuple[Adjustment, Reference]:
    if not options.ref_pcs:
        raise UsageError("--scores needs --pcs, and --ref-pcs or --apply.")
    choice = PeopleOptions(keep=options.ref_keep, remove=options.ref_remove)
    scored = read_scored(options.ref_scores or str(options.scores), options.ref_pcs, options.pc_count, choice)
    training_samples_of([options.ref_scores or options.scores]).refuse(scored.people, _TRAINERS_REMEDY)
    reference = Reference(scored, _labels(options, scored.people, None), {})
    return _calibrate(options, reference), reference


def _open_panel(options: AncestryAdjustOptions) -> tuple[Genotypes, LancOptions]:
    """The reference and its ancestry calls. Without files of its own it is the cohort's members in --ref-keep."""
    calls = LancOptions(
        lanc=options.ref_lanc,
        lanc_names=options.lanc_names,
        no_name_check=options.no_name_check,
        no_phase_check=options.no_phase_check,
    )
    if options.has_panel:
        return open_reference(options), calls
    if not (options.ref_keep or options.ref_remove):
        raise UsageError("Give a reference panel with --ref-pfile, cohort members with --ref-keep, or a saved --apply.")
    own = GenotypeOptions(
        pfile=options.pfile, bfile=options.bfile, vcf=options.vcf, keep=options.ref_keep, remove=options.ref_remove
    )
    return open_genotypes(own), dataclasses.replace(calls, lanc=options.ref_lanc or options.lanc)


def _shared_model(
    matched: MatchedWeights, target: Genotypes, panel: Genotypes, options: AncestryAdjustOptions
) -> Model:
    """The variants that both sides have, as the target spells them."""
    rows, sites = present_variants(matched, target)
    lacking = np.zeros(len(matched.used), bool)
    lacking[rows] = ~match_variants(sites.counted_alleles(), panel.variants, match_rules(options)).matched
    matched.unmatch("not in the reference", lacking)
    require_overlap(matched, target, options.min_overlap)
    rows, sites = present_variants(matched, target)
    model = matched.model.take(rows, sites.counted_alleles())
    if model.ancestry and model.ancestry.windows:
        model.ancestry.windows.bounds = matched.window_bounds(target)
    return model


def _frequencies_along(matched: MatchedWeights, panel: Genotypes, columns: Array) -> tuple[Array, Array]:
    """Each variant's frequency, and the products of its centred dosage with `columns` (count, people)."""
    (rows, sites), fixed = present_variants(matched, panel), Columns(columns)

    def work(block: slice, calls: Array) -> Array:
        sums = call_sums(calls)
        _, copies, alleles = allele_counts(sites, block, calls, sums)
        means = (sums[:, 1] / np.maximum(sums[:, 0], 1))[:, None]
        filled = calls if (sums[:, 0] == calls.shape[1]).all() else np.where(calls < 0, means.astype(np.float32), calls)
        return np.column_stack([copies / np.maximum(alleles, 1), fixed.times(filled) - means * columns.sum(axis=1)])

    found = np.zeros((len(matched.used), 1 + len(columns)))
    found[rows] = np.concatenate(list(sites.scan(work, "Reading the reference")))
    return found[:, 0].copy(), found[:, 1:]


def fit_from_genotypes(options: AncestryAdjustOptions, target: Genotypes) -> tuple[Adjustment, Reference]:
    if not options.weights:
        raise UsageError("Give the scores to adjust with --weights, or a saved adjustment with --apply.")
    (originals, training_samples), (panel, calls) = read_models(options), _open_panel(options)
    training_samples.refuse(panel.people, _TRAINERS_REMEDY)
    models = [
        _shared_model(one, target, panel, options)
        for one in match_models(originals, target, options, options.wants_apol1)
    ]
    matched_models = [match_weights(model, panel, match_rules(options)) for model in models]
    panel, ancestry = ancestry_for(
        matched_models, panel, calls, "--ref-lanc, or use cohort members as the reference (--ref-keep)"
    )
    labels = _labels(options, panel.people, psam_path(panel))
    match = match_variants(panel.counted_alleles(), target.variants, match_rules(options))
    match.report("the reference to the target")
    rows, frequencies = pruned_variants(panel, match.matched)
    projection, pcs = fit_projection(panel.take_variants(rows), frequencies, options.pc_count)
    order = np.argsort(match.variants[rows], kind="stable")
    spelled = target.take_variants(match.variants[rows][order], match.effect_is_ref[rows][order]).counted_alleles()
    projection.variants = spelled.iloc[np.argsort(order)].reset_index(drop=True)
    members = (
        np.array(pd.get_dummies(labels), float).T if labels is not None and options.plot else np.empty((0, len(pcs)))
    )
    columns = np.vstack([np.linalg.pinv(pcs - pcs.mean(axis=0)), members / members.sum(axis=1, keepdims=True) / 2])
    drifts, risk_frequencies = [], {}
    for model, matched in zip(models, matched_models, strict=True):
        frequencies, products = _frequencies_along(matched, panel, columns)
        drifts.append(products[:, : options.pc_count].astype(np.float32))
        if not model.ancestry:
            model.frequencies = matched.frequencies = frequencies
            matched.drift = drifts[-1], pcs
        if len(members):
            by_group = frequencies[:, None] + products[:, options.pc_count :]
            risk_frequencies[model.names[0]] = np.where(model.weights[:, :1] < 0, 1 - by_group, by_group)
    totals = np.hstack([one.totals for one in score(matched_models, panel, ancestry)])
    scores = pd.DataFrame(totals, columns=[name for model in models for name in model.names])
    reference = Reference(Scored(panel.people, pcs, scores), labels, risk_frequencies)
    return dataclasses.replace(
        _calibrate(options, reference), projection=projection, models=models, drifts=drifts
    ), reference
