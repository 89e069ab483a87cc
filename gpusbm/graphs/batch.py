"""Many graphs in one sparse matrix: what every stage of the engine works on."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusbm.backends import Array, Backend
from gpusbm_kernels.team import ALIGN, CHUNK, sum_chunks


@dataclass(frozen=True, eq=False)
class Batch:
    """Symmetric graphs as sorted sparse rows, each with columns counted from its own first node.

    The graphs must be of one `size_class`. Every choice that the engine makes by size goes by that
    class, so a graph's result does not depend on what shares its batch.
    """

    backend: Backend
    offsets: Array  # int64, one more than the rows of all graphs
    columns: Array  # int32
    weights: Array | None  # one for each column, or None for a 0/1 matrix
    firsts: NDArray[np.int64]  # each graph's first row
    nodes: NDArray[np.int64]  # and its number of rows
    entries: NDArray[np.int64]  # and of stored entries
    volumes: NDArray[np.float64]  # and their sum
    fitted: int | None = None  # nodes from here on are probes, which k-means only labels
    private: bool = False  # no user or other thread has the columns, so a solve may reorder them

    def __len__(self) -> int:
        return len(self.nodes)

    @functools.cached_property
    def spans(self) -> Array:
        """Each graph's (first row, rows), on the device."""
        return self.backend.upload(np.array([self.firsts, self.nodes]).T, np.int64)

    @functools.cached_property
    def stride(self) -> int:
        """The length of a vector, with its padding."""
        return self.backend.layouts.stride(int(self.nodes.max()))

    @functools.cached_property
    def size_class(self) -> int:
        return size_class(int(self.nodes[0]))

    @property
    def mean_degrees(self) -> NDArray[np.float64]:
        return self.entries / self.nodes

    def take(self, chosen: NDArray[Any]) -> "Batch":
        """Some of the graphs, sharing the same matrix."""
        names = "firsts", "nodes", "entries", "volumes"
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})


def size_class(nodes: int) -> int:
    """The power of two at or above a number of nodes."""
    return 1 << (nodes - 1).bit_length()


def padded(nodes: int) -> int:
    """A length of vector that suits every device: at least a batch's stride on any."""
    length = -(-nodes // ALIGN) * ALIGN
    return length if length % 512 else length + ALIGN


def chunk_count(stride: int) -> int:
    return -(-stride // CHUNK)


def sum_over_chunks(backend: Backend, partials: Array) -> Array:
    """``partials.sum(axis=1)`` in a fixed order, so that a rerun gives the same bits.

    It reads those of idle graphs too, so partials that a kernel may skip must begin as zeros.
    """
    graphs, chunks, *shape = partials.shape
    if chunks == 1:
        return partials.reshape(graphs, *shape)
    sums = backend.empty((graphs, partials.size // (graphs * chunks)), np.float64)
    team = backend.layouts.team(-(-chunks // 8))  # a lane adds a few before the team does
    backend.launch(sum_chunks, *sums.shape, partials.reshape(graphs, chunks, -1), sums, **team)
    return sums.reshape(graphs, *shape)
