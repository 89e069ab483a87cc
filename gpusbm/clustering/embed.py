"""Coordinates for the nodes of a graph, with no clustering."""

from dataclasses import dataclass
from typing import Any

from gpusbm import checks
from gpusbm.backends import Array
from gpusbm.graphs.batch import Batch
from gpusbm.graphs.weighting import WEIGHTINGS, reweighted
from gpusbm.inputs.arrays import as_batch, nodes_of, ptr_of
from gpusbm.inputs.batches import PaddedResults, for_each_graph, which_graph
from gpusbm.methods.catalogue import (
    SOLVER_OPTIONS,
    ClusterOptions,
    make_method,
    make_solver,
)
from gpusbm.options import Option, declared, given, taking
from gpusbm.spectral.eigenpairs import NotConverged, with_fixed_signs
from gpusbm.spectral.encodings import laplacian_encodings
from gpusbm.spectral.subspace import subspace_bytes

EMBEDDINGS = "laplacian", "regularized", "score", "bethe-hessian", "non-backtracking", "trimmed"
LAPLACIAN_SOLVER = {"tol": 1e-4, "max_iter": 100_000}  # a path needs about a step for each node
EMBED_OPTIONS = {
    name: declared(ClusterOptions)[name]
    for name in ("which", "weighting", "regularizer", "tau", "scaling")
} | {
    "tol": Option("the relative residual (default: 1e-4 for laplacian, else 1e-3)", types=(float,)),
    "max_iter": Option("the most products (default: 100000, or 32/√tol)", types=(int,)),
}


@dataclass(frozen=True, eq=False)
class NodeEmbedding:
    """What `embed` gives. For a batch, `eigenvalues` has a leading axis over the graphs."""

    embedding: Array  # (n, dimensions); each column's entry of largest magnitude is positive
    eigenvalues: Array  # (dimensions,)
    nodes: Array  # (n,) the node that each row belongs to


@taking(EMBED_OPTIONS)
def embed(
    graph: Any,
    dimensions: int,
    method: str = "laplacian",
    seed: int | None = 0,
    *,
    n_nodes: int | None = None,
    weights: Any = None,
    ptr: Any = None,
    device: str = "auto",
    threads: int | None = None,
    **options: Any,
) -> NodeEmbedding:
    """A row of spectral coordinates for each node of a graph, or of each graph of a batch.

    Parameters
    ----------
    graph : Graph, GraphBatch, a sparse or dense adjacency, or an edge list
    dimensions : int
    method : "laplacian", "regularized", "score", "bethe-hessian", "non-backtracking" or "trimmed"
        "laplacian" gives PyG's positional encodings: the unit eigenvectors of I − D^−½ A D^−½ for
        its lowest eigenvalues, after the first. A graph of n nodes has only n − 1, so further
        columns are 0 and their eigenvalues NaN. The other methods give the embedding that
        `cluster` does for k = `dimensions`.
    seed, n_nodes, weights, ptr, device, threads
        As in `cluster`. Results go back to where the graph is, in its library.
    **options

    Raises
    ------
    NotConverged

    Examples
    --------
    >>> path = ([0, 1, 2], [1, 2, 3])
    >>> embed(path, 4).eigenvalues.round(3)
    array([0.5, 1.5, 2. , nan])
    """
    k, ptr = checks.whole("dimensions", dimensions), ptr_of(graph, ptr)
    checks.one_of("method", method, EMBEDDINGS)
    if method == "laplacian":
        if foreign := given(options).keys() - {"weighting", *SOLVER_OPTIONS}:
            raise ValueError(f"{min(foreign)} is no option of the Laplacian's encodings. Drop it.")
        chosen, options = None, LAPLACIAN_SOLVER | given(options)
        checks.one_of("weighting", options.setdefault("weighting", "given"), WEIGHTINGS)
    else:
        chosen = make_method(method, k, **options)
    solver = make_solver(options, seed)

    def solve(batch: Batch) -> PaddedResults:
        if chosen is None:
            pairs = laplacian_encodings(reweighted(batch, options["weighting"]), k, solver)
            return [with_fixed_signs(backend, pairs.vectors)], [pairs.values, pairs.converged]
        found = chosen.embed(batch, k, solver)
        rows = found.coordinates[:, : found.eigenvalues.shape[1]]
        return [with_fixed_signs(backend, rows)], [found.eigenvalues, found.converged]

    def bytes_for(n: int) -> int:
        return chosen.bytes_for(backend, n, k, solver.tol) if chosen else subspace_bytes(n, k)

    edges = {"n_nodes": n_nodes, "weights": weights, "ptr": ptr}
    with as_batch(graph, device, threads, **edges) as (place, batch):
        backend = place.backend
        if chosen:
            require_room(batch, k)
        (rows,), (values, converged) = for_each_graph(batch, solve, bytes_for, "This embedding")
        values = values[0] if ptr is None else values
        result = NodeEmbedding(place.give(rows), place.give(values), nodes_of(place, len(rows)))
    if not converged.all():
        raise NotConverged.after(solver, result)
    return result


def require_room(batch: Batch, k: int) -> None:
    if (lacking := (batch.nodes < k) | (batch.entries == 0)).any():
        raise ValueError(
            f"dimensions={k} needs that many nodes and some edge, which "
            f"{which_graph(batch, int(lacking.argmax()))} lacks. Method 'laplacian' takes any."
        )
