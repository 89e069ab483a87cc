"""Error rates and their exponents, with intervals, bounds and the theory beside them."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from gpusbm import checks
from gpusbm.plots import series
from gpusbm.plots.canvas import GREY, axes_or_new, colours, finish, marker
from gpusbm.plots.curves import CURVES, draw_curves
from gpusbm.studies.columns import COLUMNS, cell
from gpusbm.studies.table import Table
from gpusbm.theory.chernoff import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Height: TypeAlias = Callable[[Floats, Table], Floats]  # of some rows' rates on the y axis

MOST_SERIES = 14


def plot_rate(
    table: Table,
    x: str | None = None,
    *,
    theory: Sequence[str] = ("prediction", "exponential"),
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the error rate against a column, on a log scale, with its 95% interval.

    Rows that differ in another parameter form series of their own, and the title gives what all
    share. A row with no error is a triangle at the top of its interval. A row with no number for
    `x`, such as tau = "auto" among degrees, is a band across the axes.

    Parameters
    ----------
    table : Table
    x : str, optional
        Any column; by default the parameter with the most values.
    theory : sequence of "prediction", "exponential" and "polynomial"
        `theory.predict`, exp(−J_min) and `theory.polynomial_rate`, where they have a value.
    ax : matplotlib Axes, optional
        By default those of a new figure. They are returned.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from gpusbm import sweep
    >>> table = sweep(n=200, k=2, a=[20, 30], b=10, scale="sparse", trials=5, seed=1)
    >>> plot_rate(table, ax=Figure().subplots()).get_xlabel()
    'a, in units of 1/n'
    """
    series.require_rows(table)
    x = checks.one_of("x", x or [*series.axes_of(table), "method"][0], COLUMNS)
    ax = draw(ax, table, x, theory, lambda rates, _: rates, "v", "upper")
    ax.set_yscale("log")
    return ax


def plot_exponent(
    table: Table,
    *,
    ratio: bool = False,
    theory: Sequence[str] = ("prediction", "exponential"),
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw −log(rate) against J_min, which the main theorem says it approaches.

    Series and intervals are as in `plot_rate`. A row with no error gives a lower bound.

    Parameters
    ----------
    table, theory, ax
        As in `plot_rate`.
    ratio : bool
        Draw −log(rate)/J_min, whose limit is 1.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from gpusbm import sweep
    >>> table = sweep(n=200, k=2, a=[20, 30], b=10, scale="sparse", trials=5, seed=1)
    >>> plot_exponent(table, ax=Figure().subplots()).get_ylabel()
    '−log(rate)'
    """
    series.require_rows(table)
    usable = series.numbers(table, "j_min") > 0
    if not usable.any():
        raise ValueError("No row has a finite J_min above 0. Draw the rate instead.")

    def exponent(rates: Floats, rows: Table) -> Floats:
        return -np.log(rates) / (series.numbers(rows, "j_min") if ratio else 1.0)

    y = "−log(rate)" + f" / {series.axis_label(table, 'j_min')}" * ratio
    left_out = np.count_nonzero(~usable)
    note = f"\nleft out: {left_out:,} with no finite J_min above 0" if left_out else ""
    return draw(ax, table[usable], "j_min", theory, exponent, "^", "lower", y, note)


def draw(
    ax: "Axes | None",
    table: Table,
    x: str,
    theory: Sequence[str],
    height: Height,
    pointer: str,
    side: str,
    y: str = "misclustering rate",
    note: str = "",
) -> "Axes":
    theory = [theory] if isinstance(theory, str) else theory
    theory = [checks.one_of("theory", name, CURVES) for name in theory]
    if all(row[x] is None for row in table.rows):
        raise ValueError(f"No row has a value of {x}. Choose another x.")
    path = series.path_for(table, x)
    apart = series.others(table, path)
    parts = series.split(table, apart)
    if len(parts) > MOST_SERIES:
        raise ValueError(
            f"The rows differ in {', '.join(apart)} as well as {x}, which makes {len(parts):,} "
            f"series. Select rows for at most {MOST_SERIES}."
        )
    ax, lines = axes_or_new(ax), []
    words = np.isnan(series.numbers(table, x)).all()
    names = list(dict.fromkeys(cell(row[x]) or "none" for row in table.rows))
    for index, (part, colour) in enumerate(zip(parts, colours(len(parts)), strict=True)):
        label = series.in_words(part, apart) or "measured"
        at = series.numbers(part, x)
        if words:
            at = np.array([names.index(cell(row[x]) or "none") for row in part.rows], float)
            at += 0.4 * ((index + 0.5) / len(parts) - 0.5)  # side by side
        order = np.argsort(at)[: np.count_nonzero(np.isfinite(at))]
        if len(order):
            style = {"color": colour, "marker": marker(index), "label": label}
            draw_points(ax, part[order], at[order], height, pointer, style)
            lines.append((part[order], at[order], colour))
        for dashes, rows in enumerate(series.split(part[np.isnan(at)], [x]), 1):
            name = series.in_words(rows, [*apart, x]) or f"no {x}"
            style = {"color": colour, "label": name, "ls": (0, (6, 2, *(1, 2) * dashes))}
            draw_level(ax, rows, height, side, style)
    if words:
        ax.set(xticks=range(len(names)), xticklabels=names, xlim=(-0.5, len(names) - 0.5))
    elif series.is_geometric(series.numbers(table, x)):
        ax.set_xscale("log")
    draw_curves(ax, lines, theory, height, joined=not words)
    draw_key(ax, table, pointer, side)
    return finish(ax, series.axis_label(table, x), y, series.title_for(table, path) + note)


def draw_points(
    ax: "Axes", rows: Table, at: Floats, height: Height, pointer: str, style: dict[str, Any]
) -> None:
    """No line joins them: the lines of a figure are its theory."""
    colour, seen = style["color"], rows["rate"] > 0
    ax.plot(at[seen], height(rows["rate"][seen], rows[seen]), ls="", ms=5, **style)
    if (tilted := seen & (rows["estimator"] == "tilted")).any():
        middles = height(rows["rate"][tilted], rows[tilted])
        ax.plot(at[tilted], middles, style["marker"], color="white", ms=3, mew=0, gid="tilted")
    if (barred := rows["low"] > 0).any():
        low, high = (height(rows[end][barred], rows[barred]) for end in ("low", "high"))
        ax.vlines(at[barred], low, high, colors=colour, lw=1.2)
    if not seen.all():
        bounds = height(rows["high"][~seen], rows[~seen])
        ax.plot(at[~seen], bounds, pointer, color=colour, mfc="none", ms=7, gid="bound")


def draw_level(ax: "Axes", row: Table, height: Height, side: str, style: dict[str, Any]) -> None:
    """One row that has no place along the axis."""
    if not row["rate"][0]:
        style = style | {"label": f"{style['label']} ({side} bound)"}
    ax.axhline(height(row["rate" if row["rate"][0] else "high"], row)[0], lw=1, **style)
    if row["low"][0] > 0:
        low, high = (height(row[end], row)[0] for end in ("low", "high"))
        ax.axhspan(low, high, color=style["color"], alpha=0.15, lw=0)


def draw_key(ax: "Axes", table: Table, pointer: str, side: str) -> None:
    if (table["estimator"] == "tilted").any():
        ax.plot([], [], "o", color=GREY, mfc="none", ms=5, label="hollow: tilted estimator")
    if (table["rate"] == 0).any():
        ax.plot([], [], pointer, color=GREY, mfc="none", label=f"no error seen: {side} bound")
