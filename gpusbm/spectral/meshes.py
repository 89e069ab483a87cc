"""Eigenvalues that crowd below the largest, as those of a mesh do.

Each step of Lanczos then gains little, and is mostly orthogonalising. So polynomials take over.
"""

from collections.abc import Callable

import numpy as np

from gpusbm.aliases import Floats, Ints
from gpusbm.backends import Array
from gpusbm.backends.memory import in_batches
from gpusbm.graphs.batch import Batch
from gpusbm.graphs.components import Components
from gpusbm.spectral.lanczos import Solver, Spectrum
from gpusbm.spectral.subspace import Walk, filtered, subspace_bytes


def go_on(
    found: Spectrum,
    graphs: Ints,
    walk: Walk,
    solver: Solver,
    goal: Callable[[Floats], Floats],
    most: Ints,
) -> None:
    """Replace some graphs' rough pairs by those of M^−½ A M^−½ that `filtered` makes of them."""
    backend, k = walk.batch.backend, found.values.shape[1]

    def work(some: Ints) -> None:
        part, rows = walk.take(some), backend.upload(some)
        own = slice(part.batch.stride)
        start = found.vectors[rows, :k, own] / backend.xp.sqrt(part.masses)[:, None]
        pairs = filtered(part, k, solver, goal, start, most[some])
        found.vectors[rows, :k, own] = pairs.vectors
        found.values[some] = pairs.values
        found.residuals[some] = pairs.residuals[:, None]
        found.converged[some] = pairs.residuals <= solver.tol  # even if it fell short of its goal
        found.products[some] += pairs.products

    needed = subspace_bytes(walk.batch.stride, k)
    size = max(backend.batch_bytes() // needed, 1)
    for _ in in_batches(work, graphs, size, backend, needed, "Resolving this graph's eigenvalues"):
        pass


def by_components(found: Spectrum, graphs: Ints, batch: Batch, degrees: Array, seed: int) -> Ints:
    """Give exact pairs of D^−½ A D^−½ to graphs with k components or more. Returns the others.

    Their k eigenvalues are all 1, and any vectors will do that are level on each component. The
    `degrees` are whole numbers, whose sums have the same bits in any order.
    """
    backend, xp, k, others = batch.backend, batch.backend.xp, found.values.shape[1], []
    for graph, roots in zip(graphs.tolist(), Components.of(batch.take(graphs)).roots, strict=True):
        own = degrees[graph, : len(roots)]
        volumes = xp.bincount(roots, own, len(roots))
        if len(parts := xp.flatnonzero(volumes)) < k:
            others.append(graph)
            continue
        axes = np.linalg.qr(np.random.default_rng(seed).normal(size=(len(parts), k)))[0]
        levels = backend.zeros((k, len(roots)), np.float64)
        levels[:, parts] = backend.upload(axes.T) / xp.sqrt(volumes[parts])
        found.vectors[graph, :k, : len(roots)] = levels[:, roots] * xp.sqrt(own)
        found.values[graph], found.residuals[graph], found.converged[graph] = 1, 0, True
    return np.array(others, np.int64)
