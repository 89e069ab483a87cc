"""One graph, as users hold it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpusbm.backends import Array
from gpusbm.graphs.batch import Batch


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """An undirected graph on one device. `sample` and `trim` make them."""

    batch: Batch  # of one
    seed: int | None = None  # if it was sampled

    @property
    def n_nodes(self) -> int:
        return int(self.batch.nodes[0])

    @property
    def degrees(self) -> Array:
        """Each node's number of neighbours, (n,). A loop counts once."""
        return self.batch.offsets[1:] - self.batch.offsets[:-1]

    def to_scipy(self) -> Any:
        from scipy.sparse import csr_array

        download = self.batch.backend.download
        columns = download(self.batch.columns)
        parts = np.ones(len(columns), np.float32), columns, download(self.batch.offsets)
        return csr_array(parts, shape=(self.n_nodes,) * 2, copy=True)
