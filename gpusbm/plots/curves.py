"""The theory's rates at a table's rows."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpusbm import theory
from gpusbm.model import SBM
from gpusbm.plots.canvas import GREY, matplotlib_module
from gpusbm.plots.series import is_planted, numbers, sizes_of
from gpusbm.studies.table import Table
from gpusbm.theory.chernoff import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

REACH = 100  # the axes follow a curve to this factor below a series' lowest point, and no further


class Curve(NamedTuple):
    label: str
    dashes: str
    rates: Callable[[Table], Floats]  # NaN where there is none


def polynomial_rates(table: Table) -> Floats:
    return np.array(
        [
            theory.polynomial_rate(SBM.planted(sizes_of(row), row["p"], row["q"]))
            if is_planted(row) and row["p"] > row["q"]
            else np.nan
            for row in table.rows
        ]
    )


CURVES = {
    "prediction": Curve("prediction", "-", lambda rows: numbers(rows, "prediction")),
    "exponential": Curve(
        r"$\exp(-J_\mathrm{min})$", "--", lambda rows: np.exp(-numbers(rows, "j_min"))
    ),
    "polynomial": Curve(r"$p\,/\,n(p-q)^2$", ":", polynomial_rates),
}


def draw_curves(
    ax: "Axes",
    lines: Sequence[tuple[Table, Floats, Any]],
    names: Sequence[str],
    height: Callable[[Floats, Table], Floats],
    joined: bool,
) -> None:
    """Each line is a series' rows, their places and its colour. A curve that they share is grey."""
    line2d = matplotlib_module("lines").Line2D
    for name in names:
        curve, drawn = CURVES[name], dict[bytes, Any]()
        for rows, at, colour in lines:
            rates = curve.rates(rows)
            if not (known := rates > 0).any():
                continue
            heights = height(np.where(known, rates, np.nan), rows)
            if (key := np.round([at, np.log(np.abs(heights) + 1e-300)], 9).tobytes()) in drawn:
                drawn[key].set_color(GREY)
                continue
            # A value between two gaps would make no line.
            alone = known & ~(joined & (np.append(known[1:], False) | np.append(False, known[:-1])))
            style = {"ls": curve.dashes if joined else "", "lw": 1.2, "zorder": 1.5, "gid": name}
            dash = {"marker": "_" if name == "prediction" else "x", "ms": 11, "markevery": alone}
            drawn[key] = ax.add_artist(line2d(at, heights, color=colour, **style, **dash))
            # `plot` would stretch the axes to 1e-100 for a curve, and flatten the measurements.
            reached = height(np.maximum(rates, rows["high"].min() / REACH), rows)
            ax.update_datalim(np.column_stack([at, reached])[known])
        if drawn:
            key_style = {"ls": curve.dashes} if joined else {"ls": "", "marker": dash["marker"]}
            ax.plot([], [], color=GREY, lw=1.2, label=curve.label, **key_style)
