"""Clustering one graph."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpusbm import checks
from gpusbm.backends import Array
from gpusbm.graphs.batch import Batch
from gpusbm.graphs.inputs import taken
from gpusbm.graphs.several import Outcome, cluster_count, for_each_graph, only_row, which_graph
from gpusbm.graphs.tau import Tau
from gpusbm.methods import make_method
from gpusbm.rounding.engines import require_engine
from gpusbm.rounding.lloyd import kmeans_bytes
from gpusbm.spectral.eigenpairs import NotConverged, with_fixed_signs
from gpusbm.spectral.lanczos import DEFAULT_TOL, Solver, solver_bytes


@dataclass(frozen=True, eq=False)
class Clustering:
    """The clusters found in a graph, and the embedding that they came from.

    With `ptr`, each graph has its own k clusters, and `eigenvalues`, `tau`, `trimmed_nodes` and
    `products` have a leading axis over the graphs.
    """

    labels: Array  # (n,) int32, from 0 to k − 1
    nodes: Array  # (n,) the node that each label belongs to
    k: int
    embedding: Array  # (n, dimensions)
    eigenvalues: Array  # (dimensions,)
    method: str
    tau: Any  # float, infinite if no limit was set
    trimmed_nodes: Any  # int
    products: Any  # int


def cluster(
    graph: Any,
    k: int,
    method: str = "trimmed",
    seed: int | None = 0,
    *,
    n_nodes: int | None = None,
    weights: Any = None,
    ptr: Any = None,
    tau: Tau | None = None,
    c: float | None = None,
    kmeans_engine: str | None = None,
    tol: float = DEFAULT_TOL,
    max_iter: int | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Clustering:
    """Split a graph's nodes into k clusters.

    Parameters
    ----------
    graph : Graph, a sparse or dense adjacency, or an edge list
        From NumPy, SciPy, CuPy, torch or JAX; it is never changed. An adjacency is symmetric, and
        its values are weights. An edge list is a (2, edges) array, which needs `n_nodes` or `ptr`,
        or a tuple of two columns. It may give an edge in either direction or both, and copies
        count once.
    k : int
    method : "trimmed" or "centered"
        "trimmed" drops the edges of nodes with degree above τ and runs k-means on the rows of UΛ.
        "centered" takes the sign of the leading eigenvector of A − c·11ᵀ, for k = 2.
    seed : int
        Of the solver's start vectors and of k-means. `estimate` uses 0.
    n_nodes : int, optional
        Of an edge list. Two columns have by default as many as their highest number needs.
    weights : (edges,) array, optional
        Of an edge list.
    ptr : (graphs + 1,) array, optional
        Graph g has the nodes from ``ptr[g]`` up to ``ptr[g + 1]``, as in a PyG batch. Each is
        clustered as if it were alone.
    tau : optional, for "trimmed"
        By default "auto": nothing is trimmed unless hubs capture an eigenvector, and then τ is
        lowered until none does. Otherwise a degree, a multiple of the mean degree such as "3x",
        or "theorem" for 20 times the mean degree.
    c : float, optional, for "centered"
        By default the mean entry of A.
    kmeans_engine : "gpusbm" or "cuml", optional, for "trimmed"
        As in `kmeans`.
    tol, max_iter
        As in `top_eigenpairs`.
    device : "auto", "cpu", "gpu" or "cuda:N"
        Where to work; by default where the graph is. Results go back to where the graph is, as
        torch tensors or JAX arrays if it was one.
    threads : int, optional

    Raises
    ------
    NotConverged

    Examples
    --------
    >>> from gpusbm import SBM, misclustering_rate, sample
    >>> model = SBM.planted([100, 100], 0.5, 0.05)
    >>> misclustering_rate(cluster(sample(model, seed=1), 2).labels, model.labels())
    0.0
    """
    solver = Solver.checked(tol, max_iter, seed)
    k = checks.whole("k", k)
    chosen = make_method(method, k, tau=tau, c=c, kmeans_engine=kmeans_engine)

    def solve(batch: Batch) -> Outcome:
        found = chosen.embed(batch, k, solver)
        labels = chosen.round(batch, found, k, solver.seed)
        coordinates = found.coordinates[:, : found.eigenvalues.shape[1]]
        rows = [found.eigenvalues, found.tau, found.trimmed, found.products, found.converged]
        return [labels, with_fixed_signs(batch.backend, coordinates)], rows

    with taken(graph, device, threads, n_nodes=n_nodes, weights=weights, ptr=ptr) as (place, batch):
        backend = place.backend
        cluster_count(batch, k)
        require_engine(chosen.kmeans_engine, backend)
        if k > 1 and not batch.entries.all():
            name = which_graph(batch, int(batch.entries.argmin())).capitalize()
            raise ValueError(f"{name} has no edges, so there is nothing to cluster. Add some.")

        def bytes_for(n: int) -> int:
            return max(solver_bytes(backend, n, k, solver.tol), kmeans_bytes(n, k))

        (labels, embedding), (*rows, converged) = for_each_graph(
            batch, solve, bytes_for, "Clustering this graph"
        )
        spectra, limits = rows[:2]
        emptied = ~spectra.any(axis=1) & np.isfinite(limits)
        if k > 1 and emptied.any():
            at = int(emptied.argmax())
            raise ValueError(
                f"tau={limits[at]:g} trims every node of {which_graph(batch, at)}, or every edge, "
                "so there is nothing to cluster. Raise it."
            )
        eigenvalues, limit, trimmed, products = rows if ptr is not None else map(only_row, rows)
        result = Clustering(
            labels=place.give(labels),
            nodes=place.give(backend.xp.arange(len(labels))),
            k=k,
            embedding=place.give(embedding),
            eigenvalues=place.give(eigenvalues),
            method=chosen.name,
            tau=limit,
            trimmed_nodes=trimmed,
            products=products,
        )
    if not converged.all():
        raise NotConverged.after(solver, result)
    return result
