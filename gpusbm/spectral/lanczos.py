"""Block Lanczos with thick restarts, for every graph of a batch in step.

A block finds as many copies of a repeated eigenvalue as it is wide. So k vectors miss none of the
top k, and k − 1 miss none unless the top k − 1 are equal. A graph that has converged is frozen
while the others go on.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpusbm import checks
from gpusbm.backends import Array, Backend, Kernel
from gpusbm.graphs.batch import chunk_count, padded, size_class, sum_over_chunks
from gpusbm.spectral.operator import Operator, Product, pitch_of
from gpusbm_kernels import basis
from gpusbm_kernels.orthogonalise import plan_pass
from gpusbm_kernels.ritz import solve_ritz

DEFAULT_TOL = 1e-3
SINGLE_TOL = 1e-4  # the tightest tolerance that single precision is trusted with
HALF_NODES = 1 << 17  # from this size class, vectors outgrow the caches and half precision pays
CHEAP_RITZ_NODES = 1 << 14  # from this one, a Ritz solve costs nothing beside a product
MAX_PASSES = 8


@dataclass(frozen=True)
class Solver:
    """The options of an eigensolve."""

    tol: float = DEFAULT_TOL
    max_iter: int = 1000
    seed: int = 0  # of the start vectors

    @classmethod
    def checked(cls, tol: float, max_iter: int | None, seed: int | None) -> "Solver":
        tol = checks.between("tol", tol, 1e-12, 0.1)
        # Where the spectrum has no gap, the residual falls about as the square of the steps.
        enough = min(math.ceil(32 / math.sqrt(tol)), 10**5)
        steps = enough if max_iter is None else checks.whole("max_iter", max_iter)
        return cls(tol, steps, checks.seed_or_fresh(seed))


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The leading eigenpairs of each graph of a batch."""

    values: NDArray[np.float64]  # (graphs, k)
    vectors: Array  # (graphs, k or k + 1, stride)
    residuals: NDArray[np.float64]  # (graphs, k), relative to the operator's norm
    converged: NDArray[np.bool_]  # (graphs,)
    products: NDArray[np.int64]  # (graphs,)


@dataclass(frozen=True)
class Layout:
    """The shape and precision of a solve."""

    width: int  # vectors in a block
    keep: int  # Ritz vectors that survive a restart
    capacity: int  # vectors in a full basis, not counting the block that comes next
    real: type
    stored: type

    @classmethod
    def choose(
        cls, backend: Backend, nodes: int, k: int, tol: float, rough: bool, narrow: bool = False
    ) -> "Layout":
        pairs = k + k % 2  # the kernels take vectors two at a time
        width = pairs - 2 if narrow else pairs
        keep = max(pairs + 2 * -(-pairs // 6), pitch_of(width))
        capacity = keep + width * max(3, 12 // width)
        if nodes // 2 < capacity + width:  # never restart a basis that may span the whole graph
            capacity = max(-(-nodes // width) * width, keep)
        real = np.float32 if tol >= SINGLE_TOL else np.float64
        half = rough and tol >= DEFAULT_TOL and nodes >= HALF_NODES and backend.half
        return cls(width, keep, capacity, real, half or real)


def solver_bytes(backend: Backend, nodes: int, k: int, tol: float, rough: bool = True) -> int:
    """The memory that one graph's solve takes."""
    layout = Layout.choose(backend, size_class(nodes), k, tol, rough)
    vectors, stride = layout.capacity + layout.width, padded(nodes)
    stored = (vectors + pitch_of(layout.width)) * np.dtype(layout.stored).itemsize
    real = (layout.keep + layout.width) * np.dtype(layout.real).itemsize
    small = vectors * (4 * vectors + 2 * backend.lanes + chunk_count(stride) * layout.width)
    return stride * (stored + real + 4) + 8 * small


def lanczos(
    operator: Operator, k: int, solver: Solver, *, by_magnitude: bool = False, rough: bool = False
) -> Spectrum:
    """The k largest eigenpairs. If `rough`, vectors may be orthonormal only to the tolerance."""
    batch, graphs = operator.batch, len(operator.batch)
    backend = batch.backend
    values, residuals = np.empty((2, graphs, k))
    state, products = np.full(graphs, basis.TOO_NARROW), np.zeros(graphs, np.int64)
    vectors = None
    thrifty = rough and k % 2 == 1 and k > 1 and batch.size_class >= HALF_NODES
    for narrow in (True, False) if thrifty else (False,):
        wanted = state == basis.TOO_NARROW
        if not wanted.any():
            break
        layout = Layout.choose(backend, batch.size_class, k, solver.tol, rough, narrow)
        run = _Lanczos(operator, k, solver, by_magnitude, layout)
        state[wanted] = run.iterate(wanted)[wanted]
        vectors = run.extract(vectors)
        values[wanted], residuals[wanted] = backend.download(run.found)[wanted].swapaxes(0, 1)
        products += backend.download(run.progress)[:, 1]
        del run  # its basis makes room for the next
    converged = (state == basis.CONVERGED) & np.isfinite(values + residuals).all(axis=1)
    return Spectrum(values, vectors, residuals, converged, products)


class _Lanczos:
    """The arrays of one solve. The kernels' modules say what each holds."""

    def __init__(
        self, operator: Operator, k: int, solver: Solver, by_magnitude: bool, layout: Layout
    ) -> None:
        self.batch = batch = operator.batch
        self.backend = backend = batch.backend
        self.k, self.solver, self.by_magnitude, self.layout = k, solver, by_magnitude, layout
        self.graphs, self.chunks = graphs, _ = len(batch), chunk_count(batch.stride)
        width, capacity = layout.width, layout.capacity
        self.step = self.used = 0

        self.product = Product(operator, width, layout.stored, layout.real)
        self.basis = backend.empty((graphs, capacity + width, batch.stride), layout.stored)
        self.work = backend.empty((graphs, layout.keep, batch.stride), layout.real)
        self.partials = backend.empty(graphs * self.chunks * (capacity + width) * width, np.float64)
        self.projected = backend.empty((graphs, capacity, capacity + width), np.float64)
        self.triangle = backend.empty((graphs, width, width), np.float64)
        self.scratch = backend.empty((graphs, 2, capacity, capacity), np.float64)
        self.diagonals = backend.empty((graphs, backend.lanes, 2, capacity), np.float64)
        self.rotation = backend.empty((graphs, capacity, layout.keep), layout.real)
        self.progress = backend.zeros((graphs, 3), np.int64)
        self.found = backend.zeros((graphs, 2, k), np.float64)

        # The first pass finds every vector marked for redrawing, and so draws the start.
        self.state = backend.empty(graphs, np.int32)
        self.redraw = backend.empty((graphs, width), np.int64)
        self.redraw[:] = backend.upload(np.arange(1, width + 1))
        self.factors = backend.empty((graphs, capacity + width, width), layout.real)
        self.factors[:] = backend.upload(np.eye(capacity + width, width), layout.real)

    @property
    def full(self) -> bool:
        return self.used + self.layout.width > self.layout.capacity

    def iterate(self, wanted: NDArray[np.bool_]) -> NDArray[np.int32]:
        """Solve the wanted graphs. Returns each graph's last state."""
        upload = self.backend.upload
        self.state[:] = upload(np.where(wanted, basis.ORTHOGONALISING, basis.CONVERGED), np.int32)
        state = self.orthogonalise()
        self.state[:] = upload(np.where(wanted, basis.RUNNING, basis.CONVERGED), np.int32)
        while self.step < self.solver.max_iter and (state < basis.CONVERGED).any():
            state = self.advance()
        return state

    def advance(self) -> NDArray[np.int32]:
        """Add one block to every running graph's basis. Returns each graph's state."""
        layout = self.layout
        if self.full:
            self.over_chunks(basis.restart, layout.width, self.rotation)
            self.used = layout.keep
        self.product.apply(self.state, self.basis, self.used, self.work)
        self.used += layout.width
        self.step += 1
        self.over_chunks(basis.measure, self.overlaps())
        self.plan(attempt=0)
        return self.orthogonalise()

    def orthogonalise(self) -> NDArray[np.int32]:
        """Make passes, usually one, until every new block is orthonormal; then solve for Ritz."""
        seed = np.uint64(self.solver.seed)
        for attempt in itertools.count(1):
            noise = self.batch.spans, seed, self.redraw
            self.over_chunks(basis.extend, self.overlaps(), self.factors, *noise)
            self.plan(attempt)
            if self.used:
                self.solve_ritz()
            state = self.backend.download(self.state)
            if (state != basis.ORTHOGONALISING).all():
                return state
        raise AssertionError

    def over_chunks(self, kernel: Kernel, *more: object) -> None:
        common = self.state, self.basis, self.used, self.work
        self.backend.launch(kernel, self.graphs, self.chunks, *common, *more, REAL=self.layout.real)

    def overlaps(self) -> Array:
        shape = self.graphs, self.chunks, self.used + self.layout.width, self.layout.width
        return self.partials[: math.prod(shape)].reshape(shape)

    def plan(self, attempt: int) -> None:
        layout = self.layout
        slack, noise = (1e-5, 1e-5) if layout.real is np.float32 else (1e-13, 1e-13)
        if layout.stored is not layout.real:
            slack = 5e-4
        slack *= 4.0 ** max(attempt - 3, 0) if attempt < MAX_PASSES else math.inf
        mark = 1 + layout.width * (1 + self.step * (MAX_PASSES + 1) + attempt)
        self.backend.launch(
            plan_pass, self.graphs, 1,
            self.state, self.batch.spans, sum_over_chunks(self.backend, self.overlaps()),
            self.used, attempt == 0, slack, noise, mark,
            self.triangle, self.projected, self.factors, self.redraw,
            REAL=layout.real,
        )  # fmt: skip

    def solve_ritz(self) -> None:
        layout = self.layout
        last = self.step == self.solver.max_iter
        best_gain = math.inf if self.batch.size_class >= CHEAP_RITZ_NODES else math.log(4)
        self.backend.launch(
            solve_ritz, self.graphs, 1,
            self.state, self.batch.spans, self.projected, self.used, layout.width, self.step,
            self.full, last, self.by_magnitude, self.solver.tol, best_gain,
            self.scratch, self.diagonals, self.progress, self.rotation, self.found,
            REAL=layout.real,
        )  # fmt: skip

    def extract(self, vectors: Array | None) -> Array:
        """The eigenvectors, written over those of an earlier solve if there was one."""
        backend, layout = self.backend, self.layout
        del self.work, self.product
        if vectors is None:
            shape = self.graphs, self.k + self.k % 2, self.batch.stride
            vectors = backend.empty(shape, layout.real)
        backend.launch(
            basis.extract, self.graphs, self.chunks,
            self.basis, self.progress, self.rotation, vectors,
            REAL=layout.real,
        )  # fmt: skip
        return vectors
