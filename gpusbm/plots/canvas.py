"""The axes to draw on, and the colours. Nothing here changes matplotlib's settings."""

import importlib
import textwrap
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under colour blindness, less a yellow too pale for a
# line. Each has its own marker as well, for print in grey.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "D", "P", "X", "p", "*")  # no triangles: they are bounds
GREY = "#555555"
SIZE = (6.4, 4.4)  # inches
MOST_INSIDE = 7  # entries of a legend; a longer one would cover the data


def matplotlib_module(name: str) -> Any:
    try:
        return importlib.import_module(f"matplotlib.{name}")
    except ImportError as error:
        raise ImportError("Plots need matplotlib. Install gpusbm with its plot extra.") from error


def axes_or_new(ax: "Axes | None") -> "Axes":
    """New axes come from pyplot, so that a notebook or `plt.show` displays them."""
    return ax or matplotlib_module("pyplot").subplots(figsize=SIZE, layout="constrained")[1]


def new_figure(rows: int = 1, columns: int = 1) -> "Figure":
    """One to save, with room for a grid of axes. It needs no display, and pyplot never sees it."""
    size = SIZE[0] * columns, SIZE[1] * rows
    figure: Figure = matplotlib_module("figure").Figure(size, layout="constrained")
    return figure


def colours(count: int) -> list[Any]:
    """One for each of `count` groups, never repeated."""
    if count <= len(COLOURS):
        return list(COLOURS[:count])
    viridis = matplotlib_module("cm").viridis
    return [viridis(0.9 * i / (count - 1)) for i in range(count)]


def marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]


def finish(ax: "Axes", x: str, y: str, title: str = "", **legend: Any) -> "Axes":
    """Label the axes, and give a legend to whatever has a label."""
    ax.set(xlabel=x, ylabel=y)
    entries = len(ax.get_legend_handles_labels()[0])
    if beside := entries > MOST_INSIDE:
        legend = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    if entries:
        ax.legend(fontsize="small", **legend)
    unbroken = title.replace(" = ", "\0").split("\n")  # a name stays on the line of its value
    lines = [textwrap.fill(line, 38 if beside else 61) for line in unbroken]
    ax.set_title("\n".join(lines).replace("\0", " = "), size="medium")
    return ax
