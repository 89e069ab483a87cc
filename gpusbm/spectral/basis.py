"""The orthonormal basis that block Lanczos grows, for every graph of a batch."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpusbm.backends import Array, Kernel
from gpusbm.graphs.batch import Batch, sum_over_chunks
from gpusbm.spectral.operator import Product
from gpusbm.spectral.polynomial import Polynomial
from gpusbm_kernels import basis as kernels
from gpusbm_kernels import progress as fields
from gpusbm_kernels.orthogonalise import plan_pass

# The rounding in an overlap of unit vectors: about 100 roundings in single precision and 1,000 in
# double, since it is a long sum. Half precision rounds each stored value by up to 2⁻¹¹.
NOISE: dict[type, float] = {np.float32: 1e-5, np.float64: 1e-13}
HALF_NOISE = 5e-4
# One pass is usual and two suffice, or three after a redraw. A block that needs more is at the
# limit of its precision, so each further pass asks for a quarter as much, and the last for nothing.
STRICT_PASSES = 3
MAX_PASSES = 8


@dataclass(frozen=True)
class BasisShape:
    """The size and precision of a basis."""

    width: int  # vectors in a block
    keep: int  # Ritz vectors that survive a restart
    capacity: int  # vectors in a full basis, not counting the block that comes next
    real: type  # of arithmetic
    stored: type  # of the vectors

    def slack(self, passes: int) -> float:
        """The largest overlap that counts as zero after so many passes."""
        if passes >= MAX_PASSES:
            return math.inf
        noise = NOISE[self.real] if self.stored is self.real else HALF_NOISE
        return noise * 4.0 ** max(passes - STRICT_PASSES, 0)


class Progress:
    """The host's copy of the table that `gpusbm_kernels.progress` describes."""

    def __init__(self, table: NDArray[np.int32]) -> None:
        self.states: NDArray[np.int32] = table[fields.STATE]
        self.steps: NDArray[np.int32] = table[fields.STEPS]
        self.next_solves: NDArray[np.int32] = table[fields.NEXT_SOLVE]

    @property
    def running(self) -> NDArray[np.bool_]:
        return self.states < fields.CONVERGED

    @property
    def any_running(self) -> bool:
        return bool(min(self.states.tolist()) < fields.CONVERGED)

    def due(self, step: int) -> NDArray[np.bool_]:
        """The graphs whose Ritz pairs are to be worked out at a step."""
        return self.running & (self.next_solves <= step)


class Basis:
    """Each graph's vectors V, and the small matrix VᵀAV. All graphs hold equally many vectors."""

    def __init__(
        self,
        batch: Batch,
        shape: BasisShape,
        wanted: NDArray[np.bool_],
        first_solves: NDArray[np.int64],
        seed: int,
    ) -> None:
        self.batch, self.shape, self.seed = batch, shape, np.uint64(seed)
        self.backend = backend = batch.backend
        graphs, width, length = len(batch), shape.width, shape.capacity + shape.width
        self.layout = backend.layouts.dense(batch.size_class, width, shape.stored)
        self.chunks = self.layout.chunks(batch.stride)
        self.step = 0  # products so far
        self.used = 0  # vectors that have been multiplied; the newest block comes after them

        table = np.zeros((fields.FIELDS, graphs), np.int32)
        table[fields.STATE] = np.where(wanted, fields.ORTHOGONALISING, fields.CONVERGED)
        table[fields.NODES], table[fields.NEXT_SOLVE] = batch.nodes, first_solves
        self.progress, self.table = Progress(table), backend.upload(table)

        self.vectors = backend.empty((graphs, length, batch.stride), shape.stored)
        # The block being orthogonalised, in full precision; in a restart, the Ritz vectors.
        self.work = backend.empty((graphs, shape.keep, batch.stride), shape.real)
        # Row j holds the coordinates of A vⱼ in the basis and the newest block.
        self.projected = backend.empty((graphs, shape.capacity, length), np.float64)
        # Room for each chunk's share of the work block's overlaps with the basis and itself.
        self.partials = backend.zeros(graphs * self.chunks * length * width, np.float64)
        # The Cholesky factor of one pass.
        self.triangle = backend.empty((graphs, width, width), np.float64)
        # The next pass replaces the work block by these combinations of the basis and itself,
        self.factors = backend.empty((graphs, width, length), shape.real)
        # once each vector with a number above 0 here has become the noise of that number.
        self.redraw = backend.empty((graphs, width), np.int64)

    @property
    def full(self) -> bool:
        return self.used + self.shape.width > self.shape.capacity

    def draw(self) -> None:
        """Fill the first block, and `work`, with noise of about unit length."""
        self.keep_work(redraw=np.arange(1, self.shape.width + 1))
        self.extend(self.overlaps())

    def start_from(self, vectors: Array) -> None:
        """Make the first block from vectors of about unit length, and from noise if too few."""
        block = self.work[:, : self.shape.width]
        block[:, : vectors.shape[1]], block[:, vectors.shape[1] :] = vectors, 0
        block *= kernels.UNIT
        self.start()

    def start(self, noise: bool = False) -> None:
        """Make it from noise or else from `work`, where a vector that is zero becomes noise."""
        self.keep_work(redraw=np.arange(1, self.shape.width + 1) * noise)
        self.orthogonalise(after_pass=lambda: None)

    def keep_work(self, redraw: NDArray[np.int64]) -> None:
        """Plan a pass that changes nothing, but for the vectors that it redraws."""
        upload, (_, width, length) = self.backend.upload, self.factors.shape
        self.redraw[:] = upload(redraw)
        self.factors[:] = upload(np.eye(width, length), self.shape.real)

    def mark(self, chosen: NDArray[np.bool_], state: int) -> None:
        self.progress.states[chosen] = state
        self.table[fields.STATE] = self.backend.upload(self.progress.states)

    def advance(self, product: Product | Polynomial, after_pass: Callable[[], None]) -> None:
        """Multiply the newest block, and make the result the next one."""
        product.apply(self.table[fields.STATE], self.vectors, self.used, self.work)
        self.used += self.shape.width
        self.step += 1
        overlaps = self.overlaps()
        self.over_chunks(kernels.measure, overlaps)
        self.plan(overlaps, passes=0)
        self.orthogonalise(after_pass)

    def restart(self, rotation: Array) -> None:
        """Keep only some combinations of the basis, and the newest block."""
        self.over_chunks(kernels.restart, self.shape.width, rotation)
        self.used = self.shape.keep

    def close(self) -> None:
        """Free what only further steps would need."""
        del self.work, self.partials

    def orthogonalise(self, after_pass: Callable[[], None]) -> None:
        """Make passes until every graph's new block is orthonormal.

        Only the device knows whether a pass was the last. `after_pass` can launch more work before
        the host asks, so that a step waits for the device once.
        """
        overlaps = self.overlaps()
        for passes in itertools.count(1):
            self.extend(overlaps)
            self.plan(overlaps, passes)
            after_pass()
            if fields.ORTHOGONALISING not in self.refresh().states.tolist():
                return

    def extend(self, overlaps: Array) -> None:
        self.over_chunks(kernels.extend, overlaps, self.factors, self.seed, self.redraw)

    def refresh(self) -> Progress:
        """Wait for the device, and read where each graph stands."""
        self.progress = Progress(self.backend.download(self.table))
        return self.progress

    def overlaps(self) -> Array:
        shape = len(self.batch), self.chunks, self.used + self.shape.width, self.shape.width
        return self.partials[: math.prod(shape)].reshape(shape)

    def over_chunks(self, kernel: Kernel, *more: object) -> None:
        self.backend.launch(
            kernel, len(self.batch), self.chunks,
            self.table, self.vectors, self.used, self.work, *more,
            REAL=self.shape.real, **self.layout,
        )  # fmt: skip

    def plan(self, overlaps: Array, passes: int) -> None:
        backend, shape = self.backend, self.shape
        # No two redraws of a solve, its start included, may get the same noise.
        mark = 1 + shape.width * (1 + self.step * (MAX_PASSES + 1) + passes)
        backend.launch(
            plan_pass, len(self.batch), 1,
            self.table, sum_over_chunks(backend, overlaps), self.used, passes == 0,
            shape.slack(passes), mark, self.triangle, self.projected, self.factors, self.redraw,
            REAL=shape.real, NOISE=NOISE[shape.real], **backend.layouts.team(shape.capacity),
        )  # fmt: skip
