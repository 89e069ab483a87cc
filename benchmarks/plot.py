"""The figure: throughput, latency and error rate against n, for every side.

python -m benchmarks.plot results/benchmarks.json    # draws it again, beside that file
"""

import json
import sys
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks.sides import SIDES

# Okabe and Ito's colours. Ours are solid and the peers dashed.
STYLES = {
    "gpu": ("#009E73", "o", "-"),
    "cupy": ("#E69F00", "s", "--"),
    "cuml": ("#CC79A7", "D", "--"),
    "cpu": ("#0072B2", "^", "-"),
    "scipy": ("#D55E00", "v", "--"),
}
PANELS = {
    "trials_per_second": ("Throughput", "trials a second"),
    "latency": ("One trial alone", "seconds"),
    "rate": ("Error rate, with its 95% interval", "share of nodes"),
}


def plot(report: dict[str, Any], path: Path) -> None:
    figure = Figure(figsize=(13, 5), layout="constrained")
    panels = dict(zip(PANELS, figure.subplots(1, len(PANELS), sharex=True), strict=True))
    measured = sorted((row for row in report["rows"] if "rate" in row), key=lambda row: row["n"])
    panels["rate"].set_xlim(measured[0]["n"] / 2, measured[-1]["n"] * 2)  # shared by all
    for field, axes in panels.items():
        for side, (colour, marker, dashes) in STYLES.items():
            for k in sorted({row["k"] for row in measured if row["side"] == side}):
                rows = [row for row in measured if (row["side"], row["k"]) == (side, k)]
                n = [row["n"] for row in rows]
                axes.plot(
                    n,
                    [row[field] for row in rows],
                    color=colour,
                    marker=marker,
                    linestyle=dashes if k == 2 else "none",
                    markerfacecolor=colour if k == 2 else "none",
                    label="{}; k = {k}, a = {a:g}, b = {b:g}".format(SIDES[side].label, **rows[0]),
                )
                if field == "rate":
                    low, high = ([row[end] for row in rows] for end in ("low", "high"))
                    axes.vlines(n, low, high, colors=colour)
        title, unit = PANELS[field]
        axes.set(xscale="log", yscale="log", xlabel="nodes", ylabel=unit, title=title)
        axes.grid(alpha=0.3)
    panels["rate"].set_yscale("linear")
    panels["rate"].set_ylim(0, 1.5 * max(row["rate"] for row in measured) or None)
    handles = panels["rate"].get_lines()
    figure.legend(handles=handles, loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    machine = report["machine"]
    hardware = "; ".join(device["hardware"] for device in machine["devices"])
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    figure.suptitle(f"{hardware}\n{versions}", fontsize=9)
    figure.savefig(path, dpi=130)


if __name__ == "__main__":
    source = Path(sys.argv[1])
    plot(json.loads(source.read_text()), source.with_suffix(".png"))
