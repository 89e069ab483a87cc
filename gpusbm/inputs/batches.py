"""Many graphs handed in as one, with PyG's `ptr` to say where each begins."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusbm import checks
from gpusbm.backends import Array
from gpusbm.backends.memory import SLIGHT_BYTES, in_batches
from gpusbm.graphs.batch import Batch, size_class
from gpusbm.graphs.rows import Rows, require_usable_scale
from gpusbm.graphs.weighting import heaviest, reweighted
from gpusbm.inputs.edges import first, run_totals
from gpusbm.inputs.placement import Place

# Device arrays of shape (graphs, stride) or (graphs, d, stride), and host arrays (graphs, ...).
type PaddedResults = tuple[Sequence[Array], Sequence[NDArray[Any]]]
type Work = Callable[[Batch], PaddedResults]


def checked_ptr(place: Place, ptr: Any) -> NDArray[np.int64]:
    """Each graph's first node and then the number of nodes, on the host, which plans the work."""
    cuts = place.backend.download(place.take(ptr, "ptr"))
    whole = cuts.dtype.kind in "iu" and cuts.ndim == 1 and len(cuts) > 1
    if not whole or cuts[0] != 0 or (cuts[1:] <= cuts[:-1]).any():
        raise ValueError(
            "ptr must be integers that start at 0 and rise strictly. Give each graph's first "
            "node, and then the number of nodes."
        )
    checks.whole("ptr[-1]", cuts[-1], 1, checks.MAX_NODES)
    return cuts.astype(np.int64)


def split(union: Batch, cuts: NDArray[np.int64]) -> Batch:
    """The diagonal blocks of one graph. They may differ in size class: see `for_each_graph`."""
    backend, n = union.backend, int(union.nodes[0])
    if cuts[-1] != n:
        raise ValueError(f"ptr ends at {cuts[-1]} but there are {n} nodes. End it at {n}.")
    starts = backend.upload(cuts)
    bounds = union.offsets[starts]
    owners = Rows(backend, bounds, union.columns, None).row_of_each_entry()
    columns = union.columns - starts[owners]
    if (at := first(columns < 0)) is not None:  # by symmetry, half of any crossing points back
        raise ValueError(
            f"An edge joins graph {int(owners[at])} to node {int(union.columns[at])} of an "
            "earlier one. Give a ptr that no edge crosses."
        )
    ends = backend.download(bounds)
    matrix = union.offsets, columns.astype(np.int32), union.weights
    return Batch(backend, *matrix, cuts[:-1], np.diff(cuts), np.diff(ends), weigh(union, ends))


def weigh(union: Batch, ends: NDArray[np.int64]) -> NDArray[np.float64]:
    """The sum of each graph's weights, whose scale must be usable as if the graph were alone."""
    backend, sums = union.backend, np.diff(ends).astype(np.float64)
    if union.weights is not None:
        graphs = np.flatnonzero(sums)
        found = run_totals(backend, backend.upload(np.unique(ends)), union.weights)
        sums[graphs], largest = map(backend.download, found)
        faintest = largest.argmin()
        require_usable_scale(largest[faintest], f"The largest weight of graph {graphs[faintest]}")
    return sums


def only_row(array: NDArray[Any]) -> Any:
    """A host result for a graph that came alone: an array, or a plain number."""
    return array[0] if array.ndim > 1 else array.item()


def which_graph(batch: Batch, graph: int) -> str:
    """How a message names one graph."""
    return "the graph" if len(batch) == 1 else f"graph {graph}"


def cluster_count(batch: Batch, k: object) -> int:
    """k as an int, if every graph has that many nodes."""
    smallest = int(batch.nodes.argmin())
    things = "nodes" if len(batch) == 1 else f"nodes of graph {smallest}"
    return checks.cluster_count(k, int(batch.nodes[smallest]), things)


def for_each_graph(
    batch: Batch, work: Work, bytes_for: Callable[[int], float], job: str
) -> PaddedResults:
    """Do the work on all the graphs, each of which takes ``bytes_for(nodes)``.

    The device arrays come back with a row for each node, (nodes,) or (nodes, d), and the host
    arrays with a row for each graph.
    """
    backend, total = batch.backend, int(batch.nodes.sum())
    by_node: list[Array] = []
    by_graph: list[NDArray[Any]] = []
    for chosen, (padded, rows) in in_groups(batch, work, bytes_for, job):
        if len(batch) == 1:
            return [array[0, ..., :total].T for array in padded], rows
        if not by_node:
            by_node = [backend.empty((total, *each.shape[1:-1]), each.dtype) for each in padded]
            by_graph = [np.empty((len(batch), *each.shape[1:]), each.dtype) for each in rows]
        spans, stride = batch.take(chosen).spans, padded[0].shape[-1]
        slots = backend.xp.flatnonzero(backend.xp.arange(stride) < spans[:, 1:])
        graphs, nodes = slots // stride, slots % stride
        for whole, array in zip(by_node, padded, strict=True):
            picked = array[graphs, nodes] if array.ndim == 2 else array[graphs, :, nodes]
            whole[spans[:, 0][graphs] + nodes] = picked
        for whole, array in zip(by_graph, rows, strict=True):
            whole[chosen] = array
    return by_node, by_graph


def in_groups(
    batch: Batch, work: Work, bytes_for: Callable[[int], float], job: str
) -> Iterator[tuple[NDArray[np.int64], PaddedResults]]:
    """The work on groups of like graphs, which shrink if memory runs out.

    They have one size class. Those whose weights are all 1 go without, as each would alone.
    """
    backend, bare = batch.backend, np.zeros(len(batch), bool)
    if batch.weights is not None and (bare := batch.volumes == batch.entries).any():
        bare[bare] = heaviest(batch.take(bare)) <= 1
    kinds = np.array([size_class(nodes) for nodes in batch.nodes.tolist()]) * np.where(bare, -1, 1)
    # Each group makes a pass over all the weights, so none should be much smaller than those.
    fastest = max(backend.batch_bytes(), 16 * len(batch.columns))

    def work_on(chosen: NDArray[np.int64]) -> PaddedResults:
        return work(reweighted(batch.take(chosen), "none" if bare[chosen[0]] else None))

    for kind in sorted(set(kinds.tolist())):
        pending = np.flatnonzero(kinds == kind)
        needed = bytes_for(int(batch.nodes[pending].max()))
        size = len(pending)
        if size * needed > SLIGHT_BYTES:
            size = max(int(min(0.9 * backend.require_memory(needed, job), fastest) / needed), 1)
        yield from in_batches(work_on, pending, size, backend, needed, job)
