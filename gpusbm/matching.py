"""The best one-to-one matching of the rows and columns of a sparse table of counts."""

import numpy as np
from numpy.typing import NDArray

DENSE_CELLS = 1 << 20


def matched_count(
    rows: NDArray[np.int64], columns: NDArray[np.int64], counts: NDArray[np.int64]
) -> int:
    """The largest sum of cells of which no two share a row or a column."""
    # A cell above the rest of its row and column together is in every best matching.
    row_sums, column_sums = np.bincount(rows, counts), np.bincount(columns, counts)
    sure = 3 * counts > row_sums[rows] + column_sums[columns]
    left = ~(np.isin(rows, rows[sure]) | np.isin(columns, columns[sure]))
    settled = int(counts[sure].sum())
    if not left.any():
        return settled
    rows, columns = (np.unique(each[left], return_inverse=True)[1] for each in (rows, columns))
    return settled + assigned_count(rows, columns, counts[left])


def assigned_count(
    rows: NDArray[np.int64], columns: NDArray[np.int64], counts: NDArray[np.int64]
) -> int:
    from scipy.optimize import linear_sum_assignment
    from scipy.sparse import csr_array, eye_array, hstack
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    if rows.max() > columns.max():
        rows, columns = columns, rows
    table = csr_array((counts.astype(np.float64), (rows, columns)))
    height, width = table.shape
    if height * width <= DENSE_CELLS:
        dense = table.toarray()
        return int(dense[linear_sum_assignment(dense, maximize=True)].sum())
    # The sparse solver matches every row, so each gets a spare column, and every cell one more.
    table.data += 1
    padded = csr_array(hstack([table, eye_array(height)]))
    return int(padded[min_weight_full_bipartite_matching(padded, maximize=True)].sum()) - height
