"""The figures of an evaluation."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from admixprs.arrays import Array
from admixprs.cohort.phenotypes import Trait
from admixprs.methods.evaluation.continuous import quantile_bins
from admixprs.methods.evaluation.estimates import Z95, proportion
from admixprs.methods.evaluation.table import Sample
from admixprs.numerics.projection import residuals
from admixprs.report.style import COLOURS, GREY, draw_densities, look, new_figure, short, styled
from admixprs.report.summary import TITLES, Summary, null_of

_SCORES_DRAWN = 6
_ROWS_DRAWN = 25
_GROUPS_DRAWN = 8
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
        rows = rows.reindex(list(labels))
        heights = np.arange(len(labels)) + (place - (len(series) - 1) / 2) * 0.7 / len(series)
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


@styled()
def draw_evaluation(summary: Summary, sample: Sample | None, cohorts: pd.DataFrame | None) -> list[Drawn]:
    return [*_table_figures(summary, cohorts), *(_sample_figures(summary, sample) if sample else ())]


def _table_figures(summary: Summary, cohorts: pd.DataFrame | None) -> Iterator[Drawn]:
    """Those that need the metrics alone."""
    metric = summary.headline
    title = TITLES.get(metric, metric)
    scores = summary.scores[:_SCORES_DRAWN]

    def forest_of(series: dict[str, pd.DataFrame], names: Iterable[str], shown: str = metric) -> Figure:
        return _forest(series, {name: name for name in names}, TITLES.get(shown, shown), null_of(shown))

    rows = {"": summary.rows(metric, summary.main_group).set_index("SCORE")}
    yield "comparison", f"{title} of each score, with 95% intervals.", forest_of(rows, summary.scores[:_ROWS_DRAWN])
    if len(summary.groups) > 1:
        rows = {score: summary.rows(metric, score=score).set_index("GROUP") for score in scores}
        yield "groups", f"{title} by group.", forest_of(rows, summary.groups[:_ROWS_DRAWN])

    main = summary.table[summary.main_group == summary.table.GROUP]
    tails = {name: f"Top {name[3:-3]}%" for name in main.METRIC if name.startswith("TOP") and name.endswith("_OR")}
    if main.ESTIMATE[main.METRIC.isin(list(tails))].notna().any():
        rows = {score: main[score == main.SCORE].set_index("METRIC") for score in scores}
        caption = "Adjusted odds ratios of each top tail against everyone else."
        yield "tails", caption, _forest(rows, tails, "Odds ratio", 1)
    own = main[scores[0] == main.SCORE].set_index("METRIC")
    if own.ESTIMATE.filter(like="_APOL1_").notna().any():
        yield "apol1", f"Quintiles of {scores[0]} by APOL1 status, against the middle low-risk quintile.", _apol1(own)
    if cohorts is not None:
        shown = "TOP2_OR" if "TOP2_OR" in tails else metric
        each = cohorts[(scores[0] == cohorts.SCORE) & (summary.main_group == cohorts.GROUP) & (shown == cohorts.METRIC)]
        pooled = pd.concat([each.set_index("COHORT"), own.loc[[shown]].set_axis(["Pooled"])])
        yield "cohorts", f"{scores[0]} in each cohort, and pooled.", forest_of({"": pooled}, pooled.index, shown)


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


def _sample_figures(summary: Summary, sample: Sample) -> Iterator[Drawn]:
    """Those that need the people."""
    names = [name for name in summary.scores[:_SCORES_DRAWN] if np.ptp(sample.scores[name])]
    if not names:
        return
    scores = {name: sample.scores[name].to_numpy() for name in names}
    if quintiles := sample.ancestry_quintiles():
        caption = "Accuracy in each quintile of global ancestry."
        yield "ancestry", caption, _along_ancestry(summary, sample, quintiles, names)
    caption = f"The distribution of {names[0]}. A shift between groups moves any common cut-off."
    yield "distributions", caption, _distributions(sample, names[0])
    caption = "The trait in each decile of the score, after the covariates are removed from the score."
    yield "quantiles", caption, _deciles(sample, scores)
    if sample.trait.binary:
        yield "roc", "ROC curves of the scores alone, unadjusted.", _roc(scores, sample.trait.values)
        predictions = {name: sample.fitted_risks[name] for name in names if name in sample.fitted_risks}
    else:
        predictions = {name: _fitted(sample, score) for name, score in scores.items()}
    if predictions:
        caption = "Observed against fitted values, by decile. The score and the covariates are fitted in these people."
        yield "calibration", caption, _calibration(predictions, sample.trait)


def _distributions(sample: Sample, name: str) -> Figure:
    y = sample.trait.values
    statuses = {"controls": np.flatnonzero(y == 0), "cases": np.flatnonzero(y == 1)} if sample.trait.binary else {}
    splits = [split for split in (sample.named_groups() or sample.ancestry_quintiles(), statuses) if split]
    splits = splits or [{"everyone": np.arange(len(y))}]
    score = sample.scores[name].to_numpy()
    figure, axes = new_figure(7, 3.6, columns=len(splits))
    for axis, split in zip(axes, splits, strict=True):
        draw_densities(axis, {short(label): score[rows] for label, rows in list(split.items())[:_GROUPS_DRAWN]})
        axis.set(xlabel=short(name))
        axis.legend(fontsize=8)
    return figure


def _deciles(sample: Sample, scores: dict[str, Array]) -> Figure:
    trait = sample.trait
    outcome = trait.values if trait.binary else residuals(trait.values, sample.basis)
    figure, (axis,) = new_figure()
    for place, (name, score) in enumerate(scores.items()):
        rows = _by_decile(residuals(score, sample.basis).round(12), outcome, trait.binary)
        x = rows.index + 1 + 0.06 * (place - len(scores) / 2)
        axis.errorbar(x, rows.ESTIMATE, _intervals(rows), markersize=4, linewidth=1, label=short(name), **look(place))
    unit = "Share of cases" if trait.binary else f"{short(trait.name)}, covariates removed"
    axis.set(xlabel="Decile of the score", ylabel=unit, xticks=range(1, 11))
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def _fitted(sample: Sample, score: Array) -> Array:
    residual_score = residuals(score, sample.basis)
    residual_y = residuals(sample.trait.values, sample.basis)
    slope = residual_score @ residual_y / max(residual_score @ residual_score, 1e-300)
    return sample.trait.values - residual_y + slope * residual_score


def _by_decile(x: Array, y: Array, binary: bool) -> pd.DataFrame:
    """A row for each decile of x, from 0: its mean X, and the mean of y with a 95% interval."""
    deciles = pd.DataFrame({"x": x, "y": y}).groupby(quantile_bins(x, 10))
    rows = pd.DataFrame({"X": deciles.x.mean(), "ESTIMATE": deciles.y.mean()})
    if binary:
        shares = [proportion("", own.sum(), len(own)) for _, own in deciles.y]
        return rows.assign(CI_LOW=[share.low for share in shares], CI_HIGH=[share.high for share in shares])
    margins = Z95 * deciles.y.sem()
    return rows.assign(CI_LOW=rows.ESTIMATE - margins, CI_HIGH=rows.ESTIMATE + margins)


def _along_ancestry(summary: Summary, sample: Sample, quintiles: dict[str, Array], scores: list[str]) -> Figure:
    assert sample.ancestry is not None
    figure, (axis,) = new_figure()
    x = np.array([sample.ancestry.iloc[rows].mean() for rows in quintiles.values()])
    for place, score in enumerate(scores):
        rows = summary.rows(summary.headline, score=score).set_index("GROUP").reindex(list(quintiles))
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


def _calibration(predictions: dict[str, Array], trait: Trait) -> Figure:
    figure, (axis,) = new_figure()
    for place, (name, fitted) in enumerate(predictions.items()):
        rows = _by_decile(fitted, trait.values, trait.binary)
        axis.errorbar(
            rows.X, rows.ESTIMATE, _intervals(rows), linestyle="", markersize=4, label=short(name), **look(place)
        )
    mean = trait.values.mean()
    axis.axline((mean, mean), slope=1, color=COLOURS[-1], linewidth=0.8)
    unit = "share of cases" if trait.binary else short(trait.name)
    axis.set(xlabel=f"Fitted {unit}", ylabel=f"Observed {unit}")
    axis.legend()
    return figure
