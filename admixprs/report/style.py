"""The look that all figures share. It holds only while one of ours is drawn or saved."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d

from admixprs.arrays import Array

# Okabe and Ito's palette, which colour-blind readers can tell apart. Markers differ too.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999999")
MARKERS = "os^Dv<>PX*"
GREY = "#777777"

_SETTINGS: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "font.size": 10,
    "legend.frameon": False,
    "savefig.dpi": 130,
    "text.parse_math": False,  # a name that holds $ stays text
}


@contextlib.contextmanager
def styled() -> Iterator[None]:
    """Decorates each function that draws."""
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


class _StyledFigure(Figure):
    """Ticks and glyphs are made only when a figure is saved."""

    @styled()
    def savefig(self, *arguments: Any, **settings: Any) -> None:
        super().savefig(*arguments, **settings)


def short(name: str) -> str:
    """For a label. Matplotlib hides one that starts with an underscore."""
    name = name if len(name) <= 32 else name[:20] + "\N{HORIZONTAL ELLIPSIS}" + name[-11:]
    return " " * name.startswith("_") + name


def look(place: int) -> dict[str, Any]:
    return {"color": COLOURS[place % len(COLOURS)], "marker": MARKERS[place % len(MARKERS)]}


def new_figure(
    width: float = 6.4, height: float = 4.0, rows: int = 1, columns: int = 1, **layout: Any
) -> tuple[Figure, Any]:
    """The figure and a flat array of its axes."""
    figure = _StyledFigure((width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **layout).ravel()


def draw_densities(axis: Any, samples: Mapping[str, Array]) -> None:
    """Smoothed histograms on one range."""
    samples = {name: values[np.isfinite(values)] for name, values in samples.items()}
    everything = np.concatenate([np.zeros(0), *samples.values()])
    low, high = np.quantile(everything, [0.001, 0.999]) if len(everything) else (0, 1)
    margin = 0.1 * (high - low) or 1
    edges = np.linspace(low - margin, high + margin, 241)
    for place, (name, values) in enumerate(samples.items()):
        if len(values):
            step = edges[1] - edges[0]
            width = np.clip(values.std() * len(values) ** -0.2 / step, 1.5, 30)
            density = gaussian_filter1d(np.histogram(values, edges)[0] / len(values) / step, width, mode="constant")
            axis.plot(
                edges[:-1] + step / 2, density, label=name, markevery=[density.argmax()], markersize=5, **look(place)
            )
    axis.set(ylabel="Density", yticks=[], ylim=(0, None))
