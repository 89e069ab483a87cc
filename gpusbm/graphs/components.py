"""The connected components of a batch, and which of them are large enough to be clusters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gpusbm.aliases import Floats, Ints
from gpusbm.backends import Array
from gpusbm.graphs.batch import Batch, chunk_count
from gpusbm.graphs.rows import Rows
from gpusbm_kernels.components import climb, hang_trees

SAMPLED_NEIGHBOURS = 1, 2, 2  # a few cheap rounds join most of a random graph (Sutton et al.)


def real_size(batch: Batch, k: int) -> Floats:
    """The fewest nodes that count as one of k clusters, and not as a fragment.

    Chance cuts about log n nodes off a sparse graph, or more where trees of each further node are
    hardly rarer (Erdős and Rényi). A real network has fragments of up to a hundredth. The root of
    an even share is enough in any case: it keeps tiny graphs, huge ones and many clusters in reach.
    """
    nodes, degree = batch.nodes, np.maximum(batch.mean_degrees, 2)
    rarer = degree - 1 - np.log(degree)  # in logarithms. Twice log n of it leaves a chance of 1/n
    chance = np.log(nodes) * np.maximum(2 / rarer, 1)
    return np.asarray(np.minimum(np.maximum(chance, nodes / 100), np.sqrt(nodes / k)))


@dataclass(frozen=True, eq=False)
class Components:
    """Its arrays are (graphs, stride), on the device."""

    batch: Batch
    roots: Array  # int32: the lowest node of each node's component; padding is its own root

    @classmethod
    def of(cls, batch: Batch) -> Self:
        return cls(batch, lowest_connected(batch))

    @cached_property
    def sizes(self) -> Array:
        """At a root, the nodes of its component; 0 elsewhere and on padding."""
        batch, xp, roots = self.batch, self.batch.backend.xp, self.roots
        sizes = xp.bincount(places(batch, roots).ravel(), minlength=roots.size).reshape(roots.shape)
        return sizes * (xp.arange(batch.stride) < batch.spans[:, 1:])

    def of_real_size(self, k: int) -> Array:
        """Whether each node is the root of a component that could be one of k clusters."""
        return self.sizes >= self.batch.backend.upload(real_size(self.batch, k)[:, None])

    def count(self, k: int) -> Ints:
        """How many components of real size each graph has."""
        reached = int((self.roots == 0).sum())
        if reached == self.batch.nodes.sum():  # from node 0, so every graph is connected
            return np.ones(len(self.batch), np.int64)
        return self.batch.backend.download(self.of_real_size(k).sum(axis=1))

    def solid(self, k: int) -> Array:
        """Whether each node is in a component of real size."""
        return self.spread(self.of_real_size(k))

    def spread(self, at_roots: Array) -> Array:
        """For each node, the value at its root."""
        return at_roots.ravel()[places(self.batch, self.roots)]


def places(batch: Batch, nodes: Array) -> Array:
    """Where some nodes of each graph lie in a flattened (graphs, stride) array."""
    return nodes + batch.backend.xp.arange(len(batch))[:, None] * batch.stride


def lowest_connected(batch: Batch) -> Array:
    """Hang every tree that touches a lower one on that, until none does (Shiloach and Vishkin).

    A climb may stop short of the root. But no entry ever rises or leaves its component, so once
    all neighbours agree, they have its lowest node.
    """
    backend, xp, parts = batch.backend, batch.backend.xp, (len(batch), chunk_count(batch.stride))
    roots, parents = (backend.empty((len(batch), batch.stride), np.int32) for _ in range(2))
    roots[:] = xp.arange(batch.stride)
    matrix, sampled = (batch.spans, batch.offsets, batch.columns), list(SAMPLED_NEIGHBOURS)
    while True:
        reach = sampled.pop(0) if sampled else batch.size_class
        parents[:], hung = roots, backend.zeros(1, np.int32)
        # Of several nodes that write to one root any may win: the trees differ, but not the result.
        backend.launch(hang_trees, *parts, *matrix, reach, roots, parents, hung)
        if reach >= batch.size_class and not backend.download(hung)[0]:
            return roots
        backend.launch(climb, *parts, parents, roots)


def induced(batch: Batch, nodes: Array) -> Batch:
    """The graph among some nodes of a batch of one, which are given in rising order."""
    backend, xp, n, first = batch.backend, batch.backend.xp, len(nodes), int(batch.firsts[0])
    starts = batch.offsets[first + nodes]
    offsets = backend.zeros(n + 1, np.int64)
    offsets[1:] = xp.cumsum(batch.offsets[first + nodes + 1] - starts)
    entries = xp.arange(int(offsets[-1]))
    rows = Rows(backend, offsets, entries, None).row_of_each_entry()
    entries += (starts - offsets[:-1])[rows]
    names = backend.zeros(batch.stride, np.int32) - 1
    names[nodes] = xp.arange(n)
    columns = names[batch.columns[entries]]
    kept = xp.flatnonzero(columns >= 0)
    weights = None if batch.weights is None else batch.weights[entries[kept]]
    volume = float(len(kept) if weights is None else weights.sum(dtype=np.float64))
    firsts, sizes, counts = np.array([[0], [n], [len(kept)]], np.int64)
    matrix = xp.searchsorted(kept, offsets), columns[kept], weights
    return Batch(backend, *matrix, firsts, sizes, counts, np.array([volume]))
