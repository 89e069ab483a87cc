"""Comparing two labellings of the same nodes."""

from typing import Any

import numpy as np


def misclustering_rate(labels: Any, truth: Any) -> float:
    """The share of nodes whose label is wrong under the best relabelling.

    Examples
    --------
    >>> misclustering_rate(["b", "b", "a", "b"], [0, 0, 1, 1])
    0.25
    """
    from scipy.optimize import linear_sum_assignment

    rows, columns = (np.unique(each, return_inverse=True)[1] for each in (labels, truth))
    table = np.zeros((rows.max() + 1, columns.max() + 1), np.int64)
    np.add.at(table, (rows, columns), 1)
    return float(len(rows) - table[linear_sum_assignment(table, maximize=True)].sum()) / len(rows)
