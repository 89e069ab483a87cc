"""Taking a graph from the forms in which users have it."""

from typing import Any

import numpy as np

from gpusbm.backends import backend_for
from gpusbm.graphs.batch import Batch
from gpusbm.graphs.graph import Graph


def as_graph(graph: Any, device: str = "auto", threads: int | None = None) -> Graph:
    """The input as a Graph."""
    if isinstance(graph, Graph):
        return graph
    from scipy.sparse import csr_array

    backend = backend_for("cpu" if device == "auto" else device, threads)
    matrix = csr_array(graph, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    with backend.current():
        offsets = backend.upload(matrix.indptr, np.int64)
        columns = backend.upload(matrix.indices, np.int32)
        weights = None if (matrix.data == 1).all() else backend.upload(matrix.data, np.float64)
    counts = (np.array([count]) for count in (0, matrix.shape[0], matrix.nnz))
    return Graph(Batch(backend, offsets, columns, weights, *counts))
