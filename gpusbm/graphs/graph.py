"""One graph, as users hold it."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gpusbm.backends import Array, Backend, backend_for
from gpusbm.backends.memory import moved
from gpusbm.graphs.batch import Batch
from gpusbm.graphs.rows import Rows


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """An undirected graph on one device. `sample`, `read_graph` and `trim` make them.

    It never changes. Every array that it hands out is a copy, but for the indices of `to_cupy`.
    A pickled graph comes back on the device that it was on.

    Attributes
    ----------
    seed : int or None
        The seed that it was sampled from.
    notes : tuple of str
        What `read_graph` merged, skipped or left unused.

    Examples
    --------
    >>> from gpusbm import SBM, sample
    >>> graph = sample(SBM.planted([3, 2], 1, 0), seed=1, device="cpu")
    >>> graph
    Graph(n_nodes=5, n_edges=4, seed=1, device='cpu')
    >>> graph.degrees
    array([2, 2, 2, 1, 1])
    """

    batch: Batch  # of one; the engine's own arrays, and no part of the interface
    seed: int | None = None
    ids: NDArray[Any] | None = None  # on the host; None if the nodes have only their positions
    notes: tuple[str, ...] = ()
    sizes: NDArray[np.int64] | None = None  # of the model's blocks, if it was sampled
    order: Array | None = None  # `permutation`, if it was shuffled; on any device

    def __post_init__(self) -> None:
        if self.batch.private:
            vars(self)["batch"] = dataclasses.replace(self.batch, private=False)

    @property
    def nodes(self) -> NDArray[Any]:
        """Each node's id, (n,) on the host: as it was read, or else its position."""
        return np.arange(self.n_nodes) if self.ids is None else self.ids.copy()

    @property
    def n_nodes(self) -> int:
        return int(self.batch.nodes[0])

    @functools.cached_property
    def n_edges(self) -> int:
        """The number of undirected edges. A loop counts once."""
        with self.batch.backend.current():
            loops = dataclasses.replace(Rows.of(self.batch), weights=None).survey().loops
        return (int(self.batch.entries[0]) + loops) // 2

    @property
    def device(self) -> str:
        """Where it lives: "cpu" or "cuda:N"."""
        return self.batch.backend.name

    @property
    def degrees(self) -> Array:
        """Each node's number of neighbours, (n,) int64. A loop counts once."""
        with self.batch.backend.current():
            return self.batch.offsets[1:] - self.batch.offsets[:-1]

    @property
    def weights(self) -> Array | None:
        """The weight of each column of `to_edge_index`, or None if all are 1."""
        with self.batch.backend.current():
            return None if self.batch.weights is None else self.batch.weights.copy()

    @property
    def permutation(self) -> Array:
        """Each node's number before any shuffle, within its own graph: (n,) int64."""
        backend = self.batch.backend
        with backend.current():
            if self.order is not None:
                return moved(self.order, backend).astype(np.int64)
            each = self.n_nodes if self.sizes is None else int(self.sizes.sum())
            return backend.xp.arange(self.n_nodes) % each

    @property
    def labels(self) -> Array | None:
        """Each node's true block, (n,) int64, or None unless it was sampled."""
        if self.sizes is None:
            return None
        backend = self.batch.backend
        with backend.current():
            ends = backend.upload(self.sizes.cumsum())
            return backend.xp.searchsorted(ends, self.permutation, side="right")

    def to(self, device: str) -> Self:
        """The same graph on "cpu", "gpu" or "cuda:N"."""
        stays = device == "auto" or (device == "gpu" and self.device != "cpu")
        if stays:
            return self
        backend = backend_for(device)
        with backend.current():
            order = None if self.order is None else moved(self.order, backend)
        return dataclasses.replace(self, batch=on_backend(self.batch, backend), order=order)

    def to_scipy(self) -> Any:
        """The adjacency as a ``scipy.sparse.csr_array``; float32 ones if there are no weights."""
        batch = self.to("cpu").batch
        values, columns, offsets = csr_parts(batch)
        return batch.backend.sparse((values, columns.copy(), offsets), self.n_nodes)

    def to_cupy(self) -> Any:
        """The adjacency as a ``cupyx.scipy.sparse.csr_matrix``, moved to a GPU if need be.

        Below 2³¹ entries its ``indices`` are the graph's own memory. Do not write to them, as
        ``eliminate_zeros`` or a change of pattern in place might: take a ``copy()`` first.
        """
        batch = self.to("gpu").batch
        with batch.backend.current():
            return batch.backend.sparse(csr_parts(batch), self.n_nodes)

    def to_edge_index(self) -> Array:
        """The edges in both directions, sorted, as PyG wants them: (2, entries) int64.

        It is a NumPy or CuPy array on the graph's device, which ``torch.from_dlpack`` takes
        without a copy.

        Examples
        --------
        >>> from gpusbm import SBM, sample
        >>> sample(SBM.planted([2, 1], 1, 0), device="cpu").to_edge_index()
        array([[0, 1],
               [1, 0]])
        """
        backend = self.batch.backend
        with backend.current():
            edge_index = backend.empty((2, len(self.batch.columns)), np.int64)
            Rows.of(self.batch).row_of_each_entry(out=edge_index[0])
            edge_index[1] = self.batch.columns
        return edge_index

    def __repr__(self) -> str:
        weighted = "" if self.batch.weights is None else ", weighted=True"
        seed = "" if self.seed is None else f", seed={self.seed}"
        counts = f"n_nodes={self.n_nodes}, n_edges={self.n_edges}"
        return f"Graph({counts}{weighted}{seed}, device={self.device!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        host = self.to("cpu")
        batch, *rest = (getattr(host, field.name) for field in dataclasses.fields(self))
        arrays = batch.offsets, batch.columns, batch.weights
        return functools.partial(restore, kind=type(self)), (*arrays, self.device, *rest)


@dataclass(frozen=True, eq=False, repr=False)
class GraphBatch(Graph):
    """The graphs of several trials, numbered one after another as in a PyG batch.

    What it has of a `Graph` describes them all together. `cluster`, `embed` and `top_eigenpairs`
    treat each as if it were alone.
    """

    n_graphs: int = 1

    def __len__(self) -> int:
        return self.n_graphs

    @property
    def ptr(self) -> Array:
        """Each graph's first node and then the number of nodes, (graphs + 1,) int64."""
        with self.batch.backend.current():
            return self.batch.backend.xp.arange(len(self) + 1) * (self.n_nodes // len(self))

    def __repr__(self) -> str:
        return super().__repr__().replace("Graph(", f"GraphBatch(n_graphs={len(self)}, ")


def restore(
    offsets: Array,
    columns: Array,
    weights: Array | None,
    device: str,
    *rest: Any,
    kind: type[Graph] = Graph,
) -> Graph:
    """A graph from its pickle. Stored pickles name this function, and may lack the later fields."""
    batch = Rows(backend_for("cpu"), offsets, columns, weights).as_batch()
    return kind(batch, *rest).to(device)


def on_backend(batch: Batch, backend: Backend) -> Batch:
    """The batch with another backend. Its arrays are copied only to another device."""
    with backend.current():
        offsets, columns = moved(batch.offsets, backend), moved(batch.columns, backend)
        weights = None if batch.weights is None else moved(batch.weights, backend)
    return dataclasses.replace(
        batch, backend=backend, offsets=offsets, columns=columns, weights=weights
    )


def csr_parts(batch: Batch) -> tuple[Array, Array, Array]:
    """Fresh values, the columns, and fresh offsets of the same type, as sparse libraries want."""
    backend, entries = batch.backend, len(batch.columns)
    index = np.int32 if entries < 2**31 else np.int64
    weights = batch.weights
    values = backend.xp.ones(entries, np.float32) if weights is None else weights.copy()
    return values, backend.upload(batch.columns, index), batch.offsets.astype(index)
