"""The figures of an evaluation."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from admixprs.arrays import Array
from admixprs.methods.evaluation.continuous import quantile_bins
from admixprs.methods.evaluation.estimates import LOG, Z95, scale_of
from admixprs.methods.evaluation.table import Sample
from admixprs.numerics.projection import residuals
from admixprs.report.style import COLOURS, GREY, draw_densities, look, new_figure, short
from admixprs.report.summary import TITLES, Summary

_SCORES_DRAWN, _ROWS_DRAWN, _GROUPS_DRAWN = 6, 25, 8
Drawn = tuple[str, str, Figure]  # the file's name, the caption, the figure


def _intervals(rows: pd.DataFrame) -> Array:
    return np.nan_to_num([rows.ESTIMATE - rows.CI_LOW, rows.CI_HIGH - rows.ESTIMATE]).clip(0)


def _ratio_axis(axis: Any) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def _forest(series: dict[str, pd.DataFrame], labels: dict[str, str], unit: str, null: float) -> Figure:
    """Each series is indexed by the keys of `labels`, a row of the plot each."""
    figure, (axis,) = new_figure(7, 1.1 + len(labels) * (0.16 + 0.11 * len(series)))
    for place, (name, rows) in enumerate(series.items()):
        rows, heights = (
            rows.reindex(list(labels)),
            np.arange(len(labels)) + (place - (len(series) - 1) / 2) * 0.7 / len(series),
        )
        axis.errorbar(
            rows.ESTIMATE, heights, xerr=_intervals(rows), linestyle="", markersize=5, label=short(name), **look(place)
        )
    axis.axvline(null, color=GREY, linewidth=0.8)
    axis.set_yticks(range(len(labels)), map(short, labels.values()))
    axis.set(xlabel=unit, ylim=(len(labels) - 0.5, -0.5), xscale="log" if null == 1 else "linear")
    if null == 1:
        _ratio_axis(axis.xaxis)
    if len(series) > 1:
        figure.legend(loc="outside upper center", ncols=3)
    return figure


def _null_of(metric: str) -> float:
    return 0.5 if metric == "AUC" else 1 if scale_of(metric) is LOG else 0


def table_figures(summary: Summary, cohorts: pd.DataFrame | None) -> Iterator[Drawn]:
    """Those that need the metrics alone."""
    metric, scores = summary.headline, summary.scores[:_SCORES_DRAWN]
    title, null = TITLES.get(metric, metric), _null_of(metric)
    rows = {"": summary.rows(metric, summary.main_group).set_index("SCORE")}
    yield (
        "comparison",
        f"{title} of each score, with 95% intervals.",
        _forest(rows, {name: name for name in summary.scores[:_ROWS_DRAWN]}, title, null),
    )
    if len(summary.groups) > 1:
        rows = {score: summary.rows(metric, score=score).set_index("GROUP") for score in scores}
        yield (
            "groups",
            f"{title} by group.",
            _forest(rows, {name: name for name in summary.groups[:_ROWS_DRAWN]}, title, null),
        )
    main = summary.table[summary.main_group == summary.table.GROUP]
    tails = {name: f"Top {name[3:-3]}%" for name in main.METRIC if name.startswith("TOP") and name.endswith("_OR")}
    if main.ESTIMATE[main.METRIC.isin(list(tails))].notna().any():
        rows = {score: main[score == main.SCORE].set_index("METRIC") for score in scores}
        yield (
            "tails",
            "Adjusted odds ratios of each top tail against everyone else.",
            _forest(rows, tails, "Odds ratio", 1),
        )
    own = main[scores[0] == main.SCORE].set_index("METRIC")
    if own.ESTIMATE.filter(like="_APOL1_").notna().any():
        yield "apol1", f"Quintiles of {scores[0]} by APOL1 status, against the middle low-risk quintile.", _apol1(own)
    if cohorts is not None:
        metric = "TOP2_OR" if "TOP2_OR" in tails else metric
        each = cohorts[
            (scores[0] == cohorts.SCORE) & (summary.main_group == cohorts.GROUP) & (metric == cohorts.METRIC)
        ]
        pooled = pd.concat([each.set_index("COHORT"), own.loc[[metric]].set_axis(["Pooled"])])
        figure = _forest(
            {"": pooled}, {name: name for name in pooled.index}, TITLES.get(metric, metric), _null_of(metric)
        )
        yield "cohorts", f"{scores[0]} in each cohort, and pooled.", figure


def _apol1(rows: pd.DataFrame) -> Figure:
    figure, (axis,) = new_figure()
    for place, status in enumerate(("LOW", "HIGH")):
        own = rows.reindex([f"QUINTILE{number}_APOL1_{status}_OR" for number in range(1, 6)])
        axis.errorbar(
            np.arange(1, 6) + 0.1 * place - 0.05,
            own.ESTIMATE,
            _intervals(own),
            label=f"APOL1 {status.lower()} risk",
            **look(place),
        )
    axis.axhline(1, color=GREY, linewidth=0.8)
    axis.set(xlabel="Quintile of the score", ylabel="Odds ratio", yscale="log", xticks=range(1, 6))
    _ratio_axis(axis.yaxis)
    axis.legend()
    return figure


def sample_figures(summary: Summary, sample: Sample) -> Iterator[Drawn]:
    """Those that need the people."""
    scores = {
        name: sample.scores[name].to_numpy() for name in summary.scores[:_SCORES_DRAWN] if np.ptp(sample.scores[name])
    }
    if not scores:
        return
    best, y = next(iter(scores)), sample.trait.values
    if fifths := sample.fifths():
        yield (
            "ancestry",
            "Accuracy in each fifth of global ancestry.",
            _along_ancestry(summary, sample, fifths, list(scores)),
        )
    statuses = {"controls": np.flatnonzero(y == 0), "cases": np.flatnonzero(y == 1)} if sample.trait.binary else {}
    splits = [split for split in (sample.named_groups() or fifths, statuses) if split] or [
        {"everyone": np.arange(len(y))}
    ]
    figure, axes = new_figure(7, 3.6, columns=len(splits))
    for axis, split in zip(axes, splits, strict=True):
        draw_densities(axis, {short(name): scores[best][rows] for name, rows in list(split.items())[:_GROUPS_DRAWN]})
        axis.set(xlabel=short(best))
        axis.legend(fontsize=8)
    yield "distributions", f"The distribution of {best}. A shift between groups moves any common cut-off.", figure
    name = short(sample.trait.name)
    outcome, unit = (
        (y, "Share of cases") if sample.trait.binary else (residuals(y, sample.basis), f"{name}, covariates removed")
    )
    figure, (axis,) = new_figure()
    for place, (label, score) in enumerate(scores.items()):
        bins, means, errors = _binned(score, outcome, outcome)[1:]
        axis.errorbar(
            bins + 1 + 0.06 * (place - len(scores) / 2),
            means,
            errors,
            markersize=4,
            linewidth=1,
            label=short(label),
            **look(place),
        )
    axis.set(xlabel="Tenth of the score", ylabel=unit, xticks=range(1, 11))
    axis.legend()
    yield "quantiles", "The trait in each tenth of the score.", figure
    if sample.trait.binary:
        yield "roc", "ROC curves of the scores alone.", _roc(scores, y)
    predictions = (
        sample.fitted_risks
        if sample.trait.binary
        else {label: _fitted(sample, score) for label, score in scores.items()}
    )
    if shown := {label: predictions[label] for label in scores if label in predictions}:
        caption = (
            "Observed against fitted values, by tenths. The score and the covariates are fitted in these same people."
        )
        yield "calibration", caption, _calibration(shown, y, "share of cases" if sample.trait.binary else name)


def _fitted(sample: Sample, score: Array) -> Array:
    left, left_y = residuals(score, sample.basis), residuals(sample.trait.values, sample.basis)
    return sample.trait.values - left_y + left * (left @ left_y) / max(left @ left, 1e-300)


def _binned(by: Array, x: Array, y: Array) -> tuple[Array, Array, Array, Array]:
    """In each tenth of `by`: the mean of x, the tenth, and the mean of y with its 95% margin."""
    tenths = pd.DataFrame({"x": x, "y": y}).groupby(quantile_bins(by, 10))
    return (
        np.array(tenths.x.mean()),
        np.array(list(tenths.groups)),
        np.array(tenths.y.mean()),
        Z95 * np.array(tenths.y.sem().fillna(0)),
    )


def _along_ancestry(summary: Summary, sample: Sample, fifths: dict[str, Array], scores: list[str]) -> Figure:
    assert sample.ancestry is not None
    figure, (axis,) = new_figure()
    x = np.array([sample.ancestry.iloc[rows].mean() for rows in fifths.values()])
    for place, score in enumerate(scores):
        rows = summary.rows(summary.headline, score=score).set_index("GROUP").reindex(list(fifths))
        shift = 0.01 * np.ptp(x) * (place - len(scores) / 2)
        axis.errorbar(
            x + shift, rows.ESTIMATE, _intervals(rows), markersize=4, linewidth=1, label=short(score), **look(place)
        )
    axis.set(xlabel=f"Fraction of {short(str(sample.ancestry.name))}", ylabel=TITLES[summary.headline])
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def _roc(scores: dict[str, Array], y: Array) -> Figure:
    figure, (axis,) = new_figure()
    for place, (name, score) in enumerate(scores.items()):
        cuts = np.quantile(score, np.linspace(0, 1, 400))
        rates = [
            np.append(1, 1 - np.searchsorted(np.sort(own), cuts, "right") / len(own))
            for own in (score[y == 0], score[y == 1])
        ]
        axis.plot(*rates, markevery=(20 + 9 * place, 80), markersize=4, linewidth=1.2, label=short(name), **look(place))
    axis.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    axis.set(xlabel="1 - specificity", ylabel="Sensitivity", aspect="equal", xlim=(0, 1), ylim=(0, 1))
    figure.legend(loc="outside right upper")
    return figure


def _calibration(predictions: dict[str, Array], y: Array, unit: str) -> Figure:
    figure, (axis,) = new_figure()
    for place, (name, fitted) in enumerate(predictions.items()):
        expected, _, observed, errors = _binned(fitted, fitted, y)
        axis.errorbar(
            expected, observed, errors, linestyle="", markersize=4, linewidth=1, label=short(name), **look(place)
        )
    axis.axline((y.mean(), y.mean()), slope=1, color=COLOURS[-1], linewidth=0.8)
    axis.set(xlabel=f"Fitted {unit}", ylabel=f"Observed {unit}")
    axis.legend()
    return figure
