"""The leading eigenpairs of one graph's adjacency."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpusbm import checks
from gpusbm.backends import Array, Backend
from gpusbm.graphs.inputs import as_graph
from gpusbm.spectral.lanczos import DEFAULT_TOL, Solver, lanczos, solver_bytes
from gpusbm.spectral.operator import Operator


@dataclass(frozen=True, eq=False)
class Eigenpairs:
    """Leading eigenpairs, largest eigenvalue first."""

    values: Array  # (k,)
    vectors: Array  # (n, k), orthonormal columns; the entry of largest magnitude is positive
    residuals: Array  # (k,), |Av − λv| relative to the largest eigenvalue
    products: int


class NotConverged(RuntimeError):
    """The eigensolver ran out of steps. `partial` holds the result as it stood."""

    def __init__(self, message: str, partial: Any = None) -> None:
        super().__init__(message)
        self.partial = partial

    @classmethod
    def after(cls, solver: Solver, partial: Any) -> "NotConverged":
        return cls(
            f"Lanczos did not converge to tol={solver.tol:g} in {solver.max_iter} steps. "
            "Raise max_iter or tol.",
            partial,
        )


def top_eigenpairs(
    graph: Any,
    k: int,
    *,
    tol: float = DEFAULT_TOL,
    max_iter: int | None = None,
    which: str = "largest",
    seed: int | None = 0,
    device: str = "auto",
    threads: int | None = None,
) -> Eigenpairs:
    """The k leading eigenpairs of an adjacency, with every copy of a repeated eigenvalue.

    Parameters
    ----------
    graph : Graph, or a sparse or dense adjacency
    k : int
    tol : float
        The residual to reach, relative to the largest eigenvalue or, if that is less, to twice a
        pair's own. Below 1e-4 the solve and the vectors are float64; otherwise float32.
    max_iter : int, optional
        The most products with a block of vectors; by default 32/√tol.
    which : "largest" or "magnitude"
        Whether the eigenvalues are the largest algebraically or in absolute value.
    seed : int
        Of the start vectors.
    device : "auto", "cpu", "gpu" or "cuda:N"
    threads : int, optional

    Raises
    ------
    NotConverged

    Examples
    --------
    >>> top_eigenpairs(1 - np.eye(4), 2).values.round(3)
    array([ 3., -1.])
    """
    solver = Solver.checked(tol, max_iter, seed)
    by_magnitude = checks.one_of("which", which, ("largest", "magnitude")) == "magnitude"
    batch = as_graph(graph, device, threads).batch
    backend, n = batch.backend, int(batch.nodes[0])
    k = checks.cluster_count(k, n)
    backend.require_memory(solver_bytes(backend, n, k, solver.tol, rough=False), "This solve")
    with backend.current():
        found = lanczos(Operator(batch), k, solver, by_magnitude=by_magnitude)
        order = np.argsort(-found.values[0], kind="stable")
        vectors = with_fixed_signs(backend, found.vectors[0, backend.upload(order), :n])
        values, residuals = (backend.upload(v[0, order]) for v in (found.values, found.residuals))
    result = Eigenpairs(values, vectors.T, residuals, int(found.products[0]))
    if not found.converged[0]:
        raise NotConverged.after(solver, result)
    return result


def with_fixed_signs(backend: Backend, vectors: Array) -> Array:
    """The rows of `vectors`, each turned so that its entry of largest magnitude is positive."""
    turned = (vectors.max(axis=1) < -vectors.min(axis=1))[:, None]
    return backend.xp.where(turned, -vectors, vectors)
