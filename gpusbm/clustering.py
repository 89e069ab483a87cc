"""Clustering one graph."""

from dataclasses import dataclass
from typing import Any

from gpusbm import checks
from gpusbm.backends import Array
from gpusbm.graphs.inputs import as_graph
from gpusbm.graphs.tau import Tau
from gpusbm.methods import make_method
from gpusbm.spectral.eigenpairs import NotConverged, with_fixed_signs
from gpusbm.spectral.lanczos import DEFAULT_TOL, Solver, solver_bytes


@dataclass(frozen=True, eq=False)
class Clustering:
    """The clusters found in a graph, and the embedding that they came from."""

    labels: Array  # (n,) int32, from 0 to k − 1
    nodes: Array  # (n,) the node that each label belongs to
    k: int
    embedding: Array  # (n, dimensions)
    eigenvalues: Array  # (dimensions,)
    method: str
    tau: float  # infinite if no limit was set
    trimmed_nodes: int
    products: int


def cluster(
    graph: Any,
    k: int,
    method: str = "trimmed",
    seed: int | None = 0,
    *,
    tau: Tau | None = None,
    c: float | None = None,
    tol: float = DEFAULT_TOL,
    max_iter: int | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Clustering:
    """Split a graph's nodes into k clusters.

    Parameters
    ----------
    graph : Graph, or a sparse or dense adjacency
    k : int
    method : "trimmed" or "centered"
        "trimmed" drops the edges of nodes with degree above τ and runs k-means on the rows of UΛ.
        "centered" takes the sign of the leading eigenvector of A − c·11ᵀ, for k = 2.
    seed : int
        Of the solver's start vectors and of k-means. `estimate` uses 0.
    tau : optional, for "trimmed"
        By default "auto": nothing is trimmed unless hubs capture an eigenvector, and then τ is
        lowered until none does. Otherwise a degree, a multiple of the mean degree such as "3x",
        or "theorem" for 20 times the mean degree.
    c : float, optional, for "centered"
        By default the mean entry of A.
    tol, max_iter
        As in `top_eigenpairs`.
    device : "auto", "cpu", "gpu" or "cuda:N"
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
    chosen = make_method(method, checks.whole("k", k), tau=tau, c=c)
    batch = as_graph(graph, device, threads).batch
    backend, n = batch.backend, int(batch.nodes[0])
    k = checks.cluster_count(k, n)
    if k > 1 and batch.entries[0] == 0:
        raise ValueError("The graph has no edges, so there is nothing to cluster. Add some.")
    backend.require_memory(solver_bytes(backend, n, k, solver.tol), "Clustering this graph")
    with backend.current():
        found = chosen.embed(batch, k, solver)
        if k > 1 and found.trimmed[0] == n:
            raise ValueError(
                f"tau={found.tau[0]:g} trims every node, so there is nothing to cluster. Raise it."
            )
        labels = chosen.round(batch, found, k, solver.seed)
        dimensions = found.eigenvalues.shape[1]
        result = Clustering(
            labels=labels[0, :n],
            nodes=backend.xp.arange(n),
            k=k,
            embedding=with_fixed_signs(backend, found.coordinates[0, :dimensions, :n]).T,
            eigenvalues=backend.upload(found.eigenvalues[0]),
            method=chosen.name,
            tau=float(found.tau[0]),
            trimmed_nodes=int(found.trimmed[0]),
            products=int(found.products[0]),
        )
    if not found.converged[0]:
        raise NotConverged.after(solver, result)
    return result
