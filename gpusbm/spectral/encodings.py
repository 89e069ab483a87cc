"""The lowest eigenpairs of the normalised Laplacian, most of which lie among the noise's."""

from dataclasses import dataclass, replace

import numpy as np

from gpusbm.aliases import Flags, Floats
from gpusbm.backends import Array
from gpusbm.graphs.batch import Batch
from gpusbm.spectral.lanczos import Solver
from gpusbm.spectral.subspace import Walk, filtered

LEAST_RESIDUAL = 1e-11  # what is asked where the wanted eigenvalues are all 0
DENSE_NODES = 2048  # up to this size class, a dense solve takes a second or two at most


@dataclass(frozen=True, eq=False)
class Encodings:
    """A graph of n nodes has n − 1. Beyond those, values are NaN and vectors 0."""

    values: Floats  # (graphs, k), rising
    vectors: Array  # (graphs, k, stride)
    converged: Flags  # (graphs,)


def laplacian_encodings(batch: Batch, k: int, solver: Solver) -> Encodings:
    """The k lowest eigenpairs of I − D^−½ A D^−½ after the first, with loops left out.

    Their residuals fall below `tol` times the k-th eigenvalue. A small graph that is slow to get
    there, as where weights span many orders of magnitude, is solved as a dense matrix.
    """
    if small := batch.size_class <= DENSE_NODES:  # a path takes about a step for each node
        solver = replace(solver, max_iter=min(solver.max_iter, 500 + 4 * batch.size_class))
    pairs = filtered(
        Walk(batch), k, solver, lambda last: np.maximum(solver.tol * (1 - last), LEAST_RESIDUAL)
    )
    found = Encodings(np.clip(1 - pairs.values, 0, 2), pairs.vectors, pairs.converged)
    for graph in np.flatnonzero(~found.converged & small).tolist():
        values, rows = dense_pairs(batch.take(np.array([graph])), k)
        found.vectors[graph, : len(rows), : rows.shape[1]] = rows
        found.values[graph, : len(values)] = values
        found.converged[graph] = np.isfinite(values).all()
    found.values[np.arange(1, k + 1) >= batch.nodes[:, None]] = np.nan
    return found


def dense_pairs(batch: Batch, k: int) -> tuple[Floats, Array]:
    """One graph's values, and its vectors as rows."""
    backend, xp, n, first = batch.backend, batch.backend.xp, int(batch.nodes[0]), batch.firsts[0]
    offsets, nodes = batch.offsets[first : first + n + 1], xp.arange(n)
    own = slice(int(offsets[0]), int(offsets[-1]))
    rows = xp.searchsorted(offsets, xp.arange(own.start, own.stop), side="right") - 1
    matrix = backend.zeros((n, n), np.float64)
    matrix[rows, batch.columns[own]] = 1 if batch.weights is None else batch.weights[own]
    matrix[nodes, nodes] = 0
    degrees = matrix.sum(axis=1)
    roots = xp.sqrt(xp.where(degrees > 0, degrees, 1.0))
    trivial = xp.sqrt(degrees / xp.maximum(degrees.sum(), 1e-300))
    # Less the identity, and with the trivial vector lifted above all others.
    values, vectors = backend.eigh(3 * trivial[:, None] * trivial - matrix / roots[:, None] / roots)
    count = min(k, n - 1)
    return np.clip(1 + backend.download(values[:count]), 0, 2), vectors[:, :count].T
