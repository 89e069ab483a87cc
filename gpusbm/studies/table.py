"""A sweep's results in memory."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusbm.reports.layout import Printable, Sheet
from gpusbm.studies.columns import COLUMNS, Row, cell

PARAMETERS = list(COLUMNS)[: list(COLUMNS).index("rate")]
RESULTS = "rate", "low", "high", "exact_recovery", "trials"
PAIRED = "difference", "difference_low", "difference_high"
SHOWN_ROWS = 40


class Table(Printable):
    """One row for each model and method. `sweep`, `merge_tables` and `read_table` make them.

    ``table["rate"]`` is a column as a NumPy array, ``table[mask]`` a table of some of the rows,
    and ``len(table)`` the number of rows. A missing number is NaN, and missing text is "".
    The column "tau" is text if any row has a word such as "auto" in it.

    Attributes
    ----------
    rows : list of dict
        Each row by column name, with None where there is no value.
    columns : tuple of str
    skipped : tuple of str
        Why `sweep` left out each impossible point of its grid.
    """

    columns = tuple(COLUMNS)

    def __init__(self, rows: Iterable[Row], skipped: Iterable[str] = ()) -> None:
        self.rows, self.skipped = list(rows), tuple(skipped)

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: object) -> bool:
        return name in COLUMNS

    def __getitem__(self, which: Any) -> Any:
        if isinstance(which, str):
            return self.column(which)
        return Table(self.rows[at] for at in np.atleast_1d(np.arange(len(self))[which]))

    def column(self, name: str) -> NDArray[Any]:
        if name not in COLUMNS:
            raise KeyError(f"{name!r} is no column. Choose from {', '.join(COLUMNS)}.")
        values = [row[name] for row in self.rows]
        if COLUMNS[name] is str or any(isinstance(value, str) for value in values):
            return np.array([cell(value) for value in values], str)
        return np.array([np.nan if value is None else value for value in values])

    def to_pandas(self) -> Any:
        """The table as a ``pandas.DataFrame``."""
        import pandas

        return pandas.DataFrame({name: self.column(name) for name in COLUMNS})

    def varying(self) -> list[str]:
        """The parameters that differ between rows, less those that follow from others."""
        names = [name for name in PARAMETERS if len({row[name] for row in self.rows} - {None}) > 1]
        implied = {"p", "q"} if all(row["scale"] for row in self.rows) else set()
        if len({(row["n"], row["k"]) for row in self.rows}) == len(set(self.column("sizes"))):
            implied.add("sizes")
        return [name for name in names if name not in implied]

    def notes(self) -> list[str]:
        """What a reader must know before quoting these rows."""
        doubts = {
            "have trials that did not converge; raise max_iter": self["unconverged"] > 0,
            "have trials that collapsed, which count toward the rate": self["collapsed"] > 0,
            "take the largest eigenvalues of a disassortative model; see which": self["blind"],
            "saw no error; that bounds the rate by high, and does not make it 0": self["rate"] == 0,
            "are plain though probes were wanted; fallback says why": self["fallback"] != "",
        }
        notes = [f"Rows that {what}: {hit.sum():,}." for what, hit in doubts.items() if hit.any()]
        return notes + [f"Impossible points skipped: {len(self.skipped):,}."] * bool(self.skipped)

    def _sheet(self) -> Sheet:
        """The first rows, in the columns that tell them apart."""
        paired = PAIRED if any(row["baseline"] for row in self.rows) else ()
        names = [*self.varying(), *RESULTS, *paired]
        shown = [[row[name] for name in names] for row in self.rows[:SHOWN_ROWS]]
        body = [[f"{v:.4g}" if isinstance(v, float) else cell(v) for v in row] for row in shown]
        more = [f"These are {len(body)} of {len(self):,} rows."] * (len(body) < len(self))
        return Sheet(body, more + self.notes(), names)

    def __repr__(self) -> str:
        return str(self)
