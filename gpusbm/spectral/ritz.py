"""The Ritz pairs of a Lanczos basis: its best estimates of the eigenpairs."""

import math

import numpy as np
from numpy.typing import NDArray

from gpusbm.backends import Array
from gpusbm.graphs.batch import Batch
from gpusbm.spectral.basis import Basis, BasisShape
from gpusbm_kernels import ritz as kernels
from gpusbm_kernels.basis import extract
from gpusbm_kernels.eigh import LINES, VALUES
from gpusbm_kernels.progress import NEXT_SOLVE, RUNNING

# On a small graph a Ritz solve costs as much as a product, so it is put off for as long as even
# this gain a step would leave the residual too large. About 2.2 is usual.
FASTEST_GAIN = 4
CHEAP_RITZ_NODES = 1 << 14  # from this size class, a solve is made at every step
MOST_STEPS = 2**31 - 1
SPARE_SHARE = 0.5  # enough that a spare vector's eigenvalue shows again within a step


def first_solves(batch: Batch, shape: BasisShape, steps: range) -> NDArray[np.int64]:
    """The step of each graph's first solve: sooner than usual if the basis can grow no further."""
    latest = min(steps.start, steps.stop, shape.capacity // shape.width)
    return np.minimum(latest, -(-batch.nodes // shape.width))


class RitzPairs:
    """Each graph's latest Ritz pairs, and the room to work them out."""

    def __init__(
        self,
        basis: Basis,
        k: int,
        tol: NDArray[np.float64] | float,
        steps: range,
        by_magnitude: bool,
    ) -> None:
        self.basis, self.k, self.least_steps = basis, k, steps.start
        backend, shape, graphs = basis.backend, basis.shape, len(basis.batch)
        cheap = basis.batch.size_class >= CHEAP_RITZ_NODES
        rule = {
            kernels.TOL: tol,
            kernels.ANGLE: 0,
            kernels.BY_MAGNITUDE: by_magnitude,
            kernels.MIN_STEPS: steps.start,
            kernels.MAX_STEPS: 0,
            kernels.BEST_GAIN: math.inf if cheap else math.log(FASTEST_GAIN),
        }
        table = np.empty((graphs, len(rule)))
        for field, value in rule.items():
            table[:, field] = value
        self.rule = backend.upload(table)
        # Row j holds the j-th best Ritz vector, as a combination of the basis.
        self.rotation = backend.empty((graphs, shape.keep, shape.capacity), shape.real)
        self.found = backend.zeros((graphs, kernels.FOUND_ROWS, k), np.float64)
        # A copy of the projected matrix to reduce, and its eigenvectors.
        self.matrices = backend.empty((graphs, 2, shape.capacity, shape.capacity), np.float64)
        # The two diagonals that it is reduced to.
        self.lines = backend.empty((graphs, LINES, shape.capacity), np.float64)

    def stop_at(self, step: int) -> None:
        """Have the pairs worked out at that step, if not before."""
        self.rule[:, kernels.MAX_STEPS] = min(step, MOST_STEPS)

    def allow_from(self, step: int, chosen: NDArray[np.bool_]) -> None:
        """Let some graphs converge from a step before the least, if none has been taken yet."""
        basis, upload = self.basis, self.basis.backend.upload
        self.rule[:, kernels.MIN_STEPS] = upload(np.where(chosen, step, self.least_steps))
        solves = basis.progress.next_solves
        basis.table[NEXT_SOLVE] = upload(np.minimum(solves, step, out=solves, where=chosen))

    def limit_angles(self, angles: NDArray[np.float64]) -> None:
        if angles.any():
            self.rule[:, kernels.ANGLE] = self.basis.backend.upload(angles)

    def blend(self, chosen: NDArray[np.bool_]) -> None:
        """Add some of the spare Ritz vectors to the wanted ones, so that a new start loses none."""
        rows, width = self.basis.backend.upload(np.flatnonzero(chosen)), self.k + self.k % 2
        spares = min(self.basis.shape.keep - width, width)
        spare = self.rotation[rows, width : width + spares]
        self.rotation[rows, width - spares : width] += SPARE_SHARE * spare

    def solve(self) -> None:
        """Work out the pairs of the graphs that are due and whose new block is orthonormal."""
        basis, backend = self.basis, self.basis.backend
        if not basis.progress.due(basis.step).any():
            return
        by_library = basis.used > backend.layouts.widest_ritz(basis.batch.size_class)
        if by_library:
            self.presolve()
        backend.launch(
            kernels.solve_ritz, len(basis.batch), 1,
            basis.table, basis.projected, basis.used, basis.step, self.rule, by_library,
            self.matrices, self.lines, self.rotation, self.found,
            REAL=basis.shape.real, **backend.layouts.ritz(basis.shape.capacity),
        )  # fmt: skip

    def presolve(self) -> None:
        """Diagonalise with the device's library: a call for each graph, whatever its batch."""
        basis, progress = self.basis, self.basis.refresh()
        for graph in np.flatnonzero(progress.due(basis.step) & (progress.states == RUNNING)):
            size = min(basis.used, int(basis.batch.nodes[graph]))
            values, vectors = basis.backend.eigh(basis.projected[graph, :size, :size])
            self.lines[graph, VALUES, :size] = values
            self.matrices[graph, 1, :size, :size] = vectors.T

    def results(self) -> NDArray[np.float64]:
        """The rows of `found`: (rows, graphs, k), on the host."""
        return self.basis.backend.download(self.found).swapaxes(0, 1)

    def vectors(self, earlier: Array | None) -> Array:
        """(graphs, k or k + 1, stride). Graphs that were not solved keep their `earlier` ones."""
        basis, batch, real = self.basis, self.basis.batch, self.basis.shape.real
        shape = len(batch), self.k + self.k % 2, batch.stride
        out = basis.backend.empty(shape, real) if earlier is None else earlier
        basis.backend.launch(
            extract, len(batch), basis.chunks, basis.table, basis.vectors, self.rotation, out,
            REAL=real, **basis.layout,
        )  # fmt: skip
        return out
