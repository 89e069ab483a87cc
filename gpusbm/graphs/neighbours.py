"""For each node of a batch, the sum of its edges to each label."""

import numpy as np

from gpusbm.backends import Array
from gpusbm.graphs.batch import Batch, chunk_count
from gpusbm_kernels.neighbours import sum_by_label


def neighbour_sums(
    batch: Batch, labels: Array, k: int, rows: range | None = None, *, loops: bool = True
) -> Array:
    """The weight that joins each node to each label: A times the labels' indicator vectors.

    Parameters
    ----------
    batch : Batch
    labels : (graphs, at least the nodes) int32, on the batch's device
        A single row serves every graph. Neighbours labelled outside 0 to k − 1 are left out.
    k : int
    rows : range, optional
        The consecutive nodes to sum for; by default the whole stride. Padding gives zeros.
    loops : bool
        Whether a node with a loop is its own neighbour.

    Returns
    -------
    (graphs, k, len(rows)) array
        Exact int32 counts for a 0/1 matrix, and otherwise float64.
    """
    backend, weighted = batch.backend, batch.weights is not None
    rows = range(batch.stride) if rows is None else rows
    kind = np.float64 if weighted else np.int32
    weights = backend.upload(batch.weights if weighted else [], np.float64)
    sums = backend.zeros((len(batch), k, len(rows)), kind)
    backend.launch(
        sum_by_label, len(batch), max(chunk_count(len(rows)), 1),
        batch.spans, batch.offsets, batch.columns, weights, labels, rows.start, loops, sums,
        REAL=kind, WEIGHTED=weighted,
    )  # fmt: skip
    return sums
