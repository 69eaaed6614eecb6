"""admixprs ancestry-adjust"""

import numpy as np
import pandas as pd
from scipy import special

from admixprs.arrays import Array
from admixprs.cohort.assembly import require_whole_autosomes
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.matching import match_variants
from admixprs.cohort.people import id_columns
from admixprs.core.adjustment import Adjustment
from admixprs.errors import InputError, UsageError
from admixprs.formats.stored.adjustment import read_adjustment, write_adjustment
from admixprs.formats.tables.writer import safe_file_name, write_table
from admixprs.inputs.adjustment import Reference, Scored, fit_from_genotypes, fit_from_tables, read_scored
from admixprs.inputs.genotypes import open_people
from admixprs.inputs.scoring import ancestry_for, apol1_for
from admixprs.inputs.training_samples import training_samples_of
from admixprs.inputs.variants import match_rules
from admixprs.methods.ancestry.calibration import is_far, most_similar, z_scores
from admixprs.methods.ancestry.pca import project
from admixprs.methods.scoring.matched_weights import MatchedWeights, match_weights
from admixprs.methods.scoring.scores import score
from admixprs.options.ancestry_adjust import AncestryAdjustOptions
from admixprs.outputs.run import Run, running
from admixprs.outputs.training_samples import copy_training_samples, refer_to_training_samples
from admixprs.runtime.journal import journal

_MIN_PCA_SHARE = 0.5
_UNLIKE = 1.1  # times the largest spread of genotypes in the reference


def ancestry_adjust(options: AncestryAdjustOptions) -> pd.DataFrame:
    with running("ancestry-adjust", options) as run:
        if options.apply and (options.weights or options.has_panel or options.ref_pcs):
            raise UsageError("--apply holds the weights and the reference. Give it without them.")
        if bool(options.scores) != bool(options.pcs) or (options.scores and options.wants_apol1):
            raise UsageError("--scores and --pcs go together, and APOL1 needs genotypes.")
        target = None if options.scores else open_people(options)
        if target:
            require_whole_autosomes(target)
        reference = None
        trainers = training_samples_of([*options.weights, options.scores, options.ref_scores, options.apply])
        if options.apply:
            adjustment = read_adjustment(options.apply)
        else:
            adjustment, reference = fit_from_genotypes(options, target) if target else fit_from_tables(options)
            write_adjustment(run.output(".adjust"), adjustment)
            run.describe(".adjust", scores=adjustment.calibration.names, reference_people=len(reference.scored.people))
            refer_to_training_samples(run, ".adjust", training_samples_of(options.weights))
        if (target is None) != (adjustment.projection is None):
            raise UsageError(
                f"{options.apply} needs {'genotypes' if target is None else '--scores and --pcs'}, as when it was made."
            )
        if options.wants_apol1 and not adjustment.apol1:
            raise UsageError(
                f"{options.apply} was made without --apol1, so its scores still hold that region. Remake it."
            )
        path = run.output(".adjusted.tsv")
        scored, unlike, apol1 = (
            _score_genotypes(options, adjustment, target) if target else _read_tables(options, adjustment)
        )
        z = z_scores(adjustment.calibration, scored.scores.to_numpy(), scored.pcs)
        pcs = id_columns(scored.people) | {f"PC{number}": values for number, values in enumerate(scored.pcs.T, 1)}
        table = pd.DataFrame(pcs | _result_columns(options, adjustment, scored, z, unlike, apol1))
        write_table(path, table)
        write_table(run.output(".eigenvec"), pcs)
        run.describe(".adjusted.tsv", people=len(table))
        copy_training_samples(run, ".adjusted.tsv", scored.people, trainers)
        if options.plot:
            _plot(run, adjustment, reference, scored, z)
        return table


def _read_tables(options: AncestryAdjustOptions, adjustment: Adjustment) -> tuple[Scored, Array, pd.DataFrame]:
    scored = read_scored(str(options.scores), str(options.pcs), len(adjustment.calibration.centre), options)
    if absent := [name for name in adjustment.calibration.names if name not in scored.scores]:
        raise InputError(f"{options.scores} lacks the reference's score {absent[0]}.")
    scored.scores = scored.scores[adjustment.calibration.names]
    return scored, np.zeros(len(scored.pcs), bool), pd.DataFrame()


def _require_same_variants(matched: MatchedWeights, target: Genotypes, max_lost: float) -> None:
    """An absent variant takes its expected value, which keeps the mean right but narrows the spread."""
    model = matched.model
    spread = np.nan_to_num(model.frequencies * (1 - model.frequencies), nan=0.25)[:, None]
    held = matched.overlap(target, lambda rows: np.square(model.weight_sizes(rows)) * spread[rows])
    lost = 1 - held.shares.min(axis=0)
    if lost.max() > max_lost + 1e-9:
        raise InputError(
            f"A batch lacks variants of {model.names[lost.argmax()]}, which carry "
            f"{lost.max():.0%} of its variance, so its percentiles would be wrong. Run ancestry-adjust on this batch "
            f"with the reference. {matched.match.likely_cause()}"
        )


def _score_genotypes(
    options: AncestryAdjustOptions, adjustment: Adjustment, target: Genotypes
) -> tuple[Scored, Array, pd.DataFrame]:
    """Also who is genetically unlike everyone in the reference, and APOL1's columns."""
    projection = adjustment.projection
    assert projection is not None
    matched_models = [match_weights(model, target, match_rules(options)) for model in adjustment.models]
    for matched in matched_models:
        _require_same_variants(matched, target, options.max_lost)
    match = match_variants(projection.variants, target.variants, match_rules(options))
    match.report("the PCA's variants")
    if match.matched.mean() < _MIN_PCA_SHARE:
        raise InputError(
            f"This batch has only {match.matched.mean():.0%} of the variants of the PCs. Run ancestry-adjust on "
            "it with the reference."
        )
    target, ancestry = ancestry_for(matched_models, target, options)
    apol1 = apol1_for(options, target, adjustment.n264k or options.n264k) if adjustment.apol1 else pd.DataFrame()
    rows, sites = match.in_genotypes(target, match.matched)
    pcs, spread = project(projection, sites, rows)
    for matched, drift in zip(matched_models, adjustment.drifts, strict=True):
        matched.drift = drift, np.nan_to_num(pcs)
    totals = np.hstack([one.totals for one in score(matched_models, target, ancestry)])
    scored = Scored(target.people, pcs, pd.DataFrame(totals, columns=adjustment.calibration.names))
    return scored, spread > _UNLIKE * projection.largest_spread, apol1


def _result_columns(
    options: AncestryAdjustOptions, adjustment: Adjustment, scored: Scored, z: Array, unlike: Array, apol1: pd.DataFrame
) -> dict[str, Array]:
    columns: dict[str, Array] = {}
    for name, polygenic in zip(adjustment.calibration.names, z.T, strict=True):
        total = polygenic + np.array(apol1.get("APOL1_RISK", 0))
        columns |= {f"{name}_Z": total, f"{name}_PERCENTILE": 100 * special.ndtr(total)}
        columns[f"{name}_TOP"] = np.where(np.isnan(total), np.nan, total > -special.ndtri(options.top / 100))
        columns |= {f"{name}_POLYGENIC_Z": polygenic} if adjustment.apol1 else {}
    if negative := np.count_nonzero(
        np.isnan(z).any(axis=1) & np.isfinite(scored.pcs[:, 0]) & scored.scores.notna().all(axis=1)
    ):
        journal.warn(f"The linear variance is negative for {negative:,} people, whose Z is NA. Use --variance log.")
    outliers = unlike | is_far(adjustment.calibration, scored.pcs)
    if outliers.any():
        journal.warn(
            f"{outliers.sum():,} people lie far outside the reference (OUTLIER), so their Z is an extrapolation."
        )
    columns |= dict(apol1.items()) | (
        {"REF_GROUP": most_similar(adjustment.groups, scored.pcs)} if adjustment.groups else {}
    )
    return columns | {"OUTLIER": outliers.astype(int)}


def _plot(run: Run, adjustment: Adjustment, reference: Reference | None, scored: Scored, z: Array) -> None:
    from admixprs.report.adjustment_plots import MAX_SCORES, draw_adjustment, draw_pcs

    groups = most_similar(adjustment.groups, scored.pcs) if adjustment.groups else np.full(len(z), "target")
    background = (reference.scored.pcs, reference.labels) if reference else None
    draw_pcs(scored.pcs, background).savefig(run.output(".pcs.png"), format="png")
    for place, name in enumerate(adjustment.calibration.names[:MAX_SCORES]):
        raw, after, labels, whose = scored.scores[name].to_numpy(), z[:, place], groups, "target"
        if reference and reference.labels is not None:
            panel, labels, whose = reference.scored, np.array(reference.labels.fillna("NA")), "reference"
            raw, after = (
                panel.scores[name].to_numpy(),
                z_scores(adjustment.calibration, panel.scores.to_numpy(), panel.pcs)[:, place],
            )
        frequencies = reference.risk_frequencies.get(name) if reference else None
        figure = draw_adjustment(f"{name} in the {whose}", raw, after, labels, frequencies)
        figure.savefig(run.output(f".{safe_file_name(name)}.png"), format="png")
