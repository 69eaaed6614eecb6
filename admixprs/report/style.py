"""The look that all figures share."""

from typing import Any

import matplotlib
from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart. Markers differ too.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999999")
MARKERS = "os^Dv<>PX*"
GREY = "#777777"

matplotlib.rcParams.update(
    {
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "axes.titlesize": 11,
        "font.size": 10,
        "legend.frameon": False,
        "savefig.dpi": 130,
        "text.parse_math": False,  # a name that holds $ stays text
    }
)


def look(place: int) -> dict[str, Any]:
    return {"color": COLOURS[place % len(COLOURS)], "marker": MARKERS[place % len(MARKERS)]}


def new_figure(
    width: float = 6.4, height: float = 4.0, rows: int = 1, columns: int = 1, **layout: Any
) -> tuple[Figure, Any]:
    """The figure and a flat array of its axes."""
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **layout).ravel()
