"""What an ancestry adjustment did."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from admixprs.arrays import Array
from admixprs.report.style import GREY, draw_densities, look, new_figure, styled

MAX_SCORES = 20
_MAX_POINTS = 5000


@styled()
def draw_pcs(target: Array, reference: tuple[Array, pd.Series | None] | None) -> Figure:
    pairs = [(first, first + 1) for first in (0, 2) if first + 1 < target.shape[1]] or [(0, 0)]
    figure, axes = new_figure(5.2 * len(pairs), 4.4, columns=len(pairs))
    for axis, pair in zip(axes, pairs, strict=True):
        if reference:
            pcs, labels = reference
            groups = {"reference": np.arange(len(pcs))} if labels is None else labels.groupby(labels).indices
            for place, (name, rows) in enumerate(groups.items()):
                axis.scatter(*pcs[rows][:, pair].T, 14, label=name, alpha=0.6, linewidths=0, **look(place))
        shown = target[:: len(target) // _MAX_POINTS + 1]
        axis.scatter(*shown[:, pair].T, 3 if len(shown) > 50 else 40, "black", label="target", alpha=0.6, linewidths=0)
        axis.set(xlabel=f"PC{pair[0] + 1}", ylabel=f"PC{pair[1] + 1}")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right upper", markerscale=1.5)
    return figure


@styled()
def draw_adjustment(title: str, before: Array, after: Array, labels: Array, risk_frequencies: Array | None) -> Figure:
    """`risk_frequencies` is (variants, groups), with the groups sorted by name."""
    figure, axes = new_figure(
        12 if risk_frequencies is not None else 8.4, 3.8, columns=2 + (risk_frequencies is not None)
    )
    names = sorted(set(labels) - {"NA"})
    for axis, values, heading, unit in zip(axes, (before, after), ("Before", "After"), ("Score", "Z"), strict=False):
        draw_densities(axis, {name: values[labels == name] for name in names})
        axis.set(title=heading, xlabel=unit)
    axes[1].legend()
    if risk_frequencies is not None:
        differences = risk_frequencies - risk_frequencies.mean(axis=1, keepdims=True)
        draw_densities(
            axes[2], {f"{name} (mean {own.mean():+.3f})": own for name, own in zip(names, differences.T, strict=True)}
        )
        axes[2].axvline(0, color=GREY, linewidth=0.8)
        axes[2].set(title="The cause", xlabel="Risk-allele frequency minus the groups' average")
        axes[2].legend(fontsize=8)
    figure.suptitle(title, x=0.01, horizontalalignment="left")
    return figure
