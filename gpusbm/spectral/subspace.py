"""The leading eigenpairs of a walk M⁻¹A, by Chebyshev-filtered subspace iteration.

It suits eigenvalues that are closely packed, where Lanczos spends its time on orthogonalising. A
polynomial needs only products. The Ritz rotations between them keep the vectors independent, and
since the block before the last is rotated too, they do not restart the polynomial.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpusbm.aliases import Flags, Floats, Ints
from gpusbm.backends import Array, Kernel
from gpusbm.graphs.batch import Batch, chunk_count, padded, size_class, sum_over_chunks
from gpusbm.spectral.lanczos import SINGLE_TOL, Solver
from gpusbm_kernels import subspace as kernels
from gpusbm_kernels.eigh import LINES
from gpusbm_kernels.team import WIDEST_PACK

NARROW = WIDEST_PACK // 2
FIRST_STEPS = 6
MOST_GROWTH = 15  # the logarithm of what a round may lift the top by: single precision's range
LEAST_PIVOT = 1e-6  # a block that was nearer to dependent is not yet orthonormal
NEAR_FLOOR = 4  # times the residual that single precision can be trusted to reach
CACHED_BYTES = 3 << 20
INTERRUPTIBLE = 32  # steps in one launch on several chunks, for which Ctrl-C must wait


class Walk(NamedTuple):
    """With no `masses` they are the degrees, so the first pair is known and the next k are wanted.

    Otherwise the first k are. No mass may be below its degree. Loops are left out.
    """

    batch: Batch
    masses: Array | None = None  # (graphs, stride) float64

    def take(self, chosen: Ints) -> "Walk":
        batch, rows = self.batch.take(chosen), self.batch.backend.upload(chosen)
        masses = None if self.masses is None else self.masses[rows, : batch.stride]
        return Walk(batch, masses)


@dataclass(frozen=True, eq=False)
class Filtered:
    values: Floats  # (graphs, k), falling
    vectors: Array  # (graphs, k, stride): those of M^−½ A M^−½
    residuals: Floats  # this and the rest are (graphs,): the joint one of the wanted pairs
    converged: Flags
    products: Ints


def block_width(size_class: int, k: int) -> int:
    """Whole packs, with at least a third more vectors than are wanted: they widen the gap."""
    if 2 * (k + 1) <= NARROW:
        return NARROW
    return -(-min(4 * (k + 1) // 3, size_class) // WIDEST_PACK) * WIDEST_PACK


def subspace_bytes(nodes: int, k: int) -> int:
    """The memory that one graph takes, should it need double precision."""
    width, stride = block_width(size_class(nodes), k), padded(nodes)
    return 8 * (stride * (9 * width // 2 + 3 * k + 2) + (2 * chunk_count(stride) + 5) * width**2)


def filtered(
    walk: Walk,
    k: int,
    solver: Solver,
    goal: Callable[[Floats], Floats],  # for the residual, from each graph's last wanted value
    start: Array | None = None,  # (graphs, some, stride): rough vectors of M⁻¹A
    most: Ints | None = None,  # products in each precision, if not `max_iter`
) -> Filtered:
    """A graph whose goal is beyond single precision, as a mesh's may be, goes on in double."""
    batch, graphs = walk.batch, len(walk.batch)
    precisions = (np.float32, np.float64) if solver.tol >= SINGLE_TOL else (np.float64,)
    vectors = batch.backend.zeros((graphs, k, batch.stride), precisions[0])
    blank = np.zeros(graphs), np.zeros(graphs, bool), np.zeros(graphs, np.int64)
    found = Filtered(np.full((graphs, k), np.nan), vectors, *blank)
    most = np.full(graphs, solver.max_iter) if most is None else most
    pending, upload = np.arange(graphs), batch.backend.upload
    for real in precisions:
        space = Subspace(walk.take(pending), k, real, solver.seed, start)
        unfinished, blocks, start = [], [], None
        for ended in iterate(space, goal, most[pending], found, pending):
            if real is not precisions[-1] and len(ended := ended[~found.converged[pending[ended]]]):
                unfinished.append(pending[ended])
                blocks.append(space.rows[upload(ended)])
        if not unfinished:
            break
        del space
        pending = np.concatenate(unfinished)
        start = batch.backend.xp.concatenate(blocks).transpose(0, 2, 1)
        del blocks
    return found


def iterate(
    space: "Subspace", goal: Callable[[Floats], Floats], most: Ints, found: Filtered, places: Ints
) -> Iterator[Ints]:
    """Filter and rotate. As graphs stop, write their pairs at their places and yield them."""
    batch, graphs, upload = space.batch, np.arange(len(places)), space.batch.backend.upload
    first, stop = space.wanted.start, space.wanted.stop
    last = np.minimum(stop, batch.nodes) - 1
    spanned = batch.nodes <= space.width  # the first rotation is then exact
    products, bounds = found.products[places], np.zeros(len(batch))
    steps, most = np.where(spanned | (products > 0), 0, FIRST_STEPS), most + products
    floor = space.rounding() if space.real is np.float32 else 0.0
    while (running := steps >= 0).any():
        products += steps + 1
        space.filter(steps, bounds)
        values, residuals, pivots = space.rotate(steps)
        goals = goal(values[graphs, last])
        converged = (residuals <= goals) & (pivots >= LEAST_PIVOT)
        beyond = (goals < floor) & (residuals < NEAR_FLOOR * floor)
        hopeless = beyond | ~np.isfinite(residuals) | (products >= most)
        converged &= goals >= floor
        if len(ended := np.flatnonzero(running & (converged | hopeless))):
            at = places[ended]
            found.values[at, : stop - first] = values[ended, first:stop]
            found.vectors[upload(at), : stop - first, : batch.stride] = space.vectors(upload(ended))
            found.residuals[at], found.products[at] = residuals[ended], products[ended]
            found.converged[at], running[ended] = converged[ended], False
            yield ended
        on = running & ~spanned
        steps = np.where(running, 0, -1)
        steps[on], bounds[on] = next_filter(
            values[on, stop - 1],
            values[on, -1],
            residuals[on],
            np.maximum(goals, floor)[on],
            products[on],
        )
        steps[on] = np.minimum(steps, (most - products + 1) & -2)[on]


def next_filter(
    wanted: Floats, spare: Floats, residuals: Floats, goals: Floats, products: Ints
) -> tuple[Ints, Floats]:
    """An even number of steps, and the bound below which they damp the walk's eigenvalues.

    That is the last spare Ritz value, unless it is so near the last wanted one that they may be
    copies. Then it lies lower, by less and less, so that any gap is found in the end.
    """
    wanted, spare = np.clip(wanted, -1, 1), np.clip(spare, -1, 1)
    least_rate = np.minimum(np.where(wanted - spare < residuals, 12, 3) / products, 0.3)
    bounds = np.minimum(spare, wanted - np.maximum(wanted + 1, 0.1) * least_rate**2 / 4)
    centres, radii = interval(bounds)
    rate, top_rate = (np.arccosh((each - centres) / radii) for each in (wanted, 1))
    needed = np.log(np.maximum(2 * residuals / goals, 2)) / rate
    steps = np.minimum(np.minimum(needed, 2 * products) + 2, MOST_GROWTH / top_rate)
    return 2 * np.maximum(steps // 2, 1).astype(np.int64), bounds


def interval(bounds: Floats) -> tuple[Floats, Floats]:
    """The centre and radius of the spectrum below a bound."""
    radii = np.maximum(bounds + 1, 0.1) / 2
    return bounds - radii, radii


class Subspace:
    """A block of vectors for each graph, as `gpusbm_kernels.subspace` describes it."""

    def __init__(self, walk: Walk, k: int, real: type, seed: int, start: Array | None) -> None:
        self.batch, self.real = (batch := walk.batch), real
        backend, graphs, known = batch.backend, len(batch), int(walk.masses is None)
        self.width = width = block_width(batch.size_class, k)
        self.wanted = range(known, min(known + k, width))
        self.chunks = chunk_count(batch.stride)
        self.layout = {"PITCH": width, **backend.layouts.team(width * batch.size_class)}
        weighted = batch.weights is not None
        self.types = {"REAL": real, "WEIGHTED": weighted}
        weights = backend.upload(batch.weights if weighted else [], np.float64)
        self.matrix = batch.spans, batch.offsets, batch.columns, weights
        self.masses = backend.zeros((graphs, batch.stride), np.float64)
        if walk.masses is not None:
            self.masses[:] = walk.masses
        blocks = backend.empty((4, graphs, batch.stride * width), real)  # aligned, unlike `zeros`
        blocks.fill(0)
        self.block, self.earlier, self.image, self.spare = (blocks[each] for each in range(4))
        self.rotations = backend.zeros((graphs, width * width), np.float64)
        self.values = backend.zeros((graphs, width), np.float64)
        self.is_wanted = backend.upload(np.isin(np.arange(width), self.wanted), np.float64)
        noise = *self.matrix, np.uint64(seed), self.masses, self.block
        self.over_chunks(kernels.start_block, *noise, **self.types)
        if start is not None:
            given = start[:, known:, : batch.stride].transpose(0, 2, 1)
            rows = self.rows[:, :, known : start.shape[1]]
            rows[:] = backend.xp.where(backend.xp.isfinite(given), given, rows)

    @property
    def rows(self) -> Array:
        """The block, as (graphs, stride, width)."""
        return self.block.reshape(len(self.batch), -1, self.width)

    def over_chunks(self, kernel: Kernel, *arguments: Any, **constants: Any) -> None:
        launch, graphs = self.batch.backend.launch, len(self.batch)
        launch(kernel, graphs, self.chunks, *arguments, **self.layout, **constants)

    def rounding(self) -> Floats:
        """The residual that single precision can be trusted to reach. Long sums raise it."""
        batch, xp = self.batch, self.batch.backend.xp
        first, nodes = batch.spans[:, :1], batch.spans[:, 1:]
        ends = batch.offsets[first + xp.minimum(xp.arange(batch.stride + 1), nodes)]
        longest = batch.backend.download((ends[:, 1:] - ends[:, :-1]).max(axis=1))
        return np.asarray(np.finfo(np.float32).eps * len(self.wanted) ** 0.5 * (16 + longest / 16))

    def recur(self, steps: Ints, recurrence: Floats, other: Array) -> None:
        upload, most = self.batch.backend.upload, int(steps.max())
        operands = *self.matrix, self.masses, upload(steps), upload(recurrence)
        far = self.batch.stride * self.width * np.dtype(self.real).itemsize > CACHED_BYTES
        together = max(most, 1) if self.chunks == 1 else 1
        for first in range(0, most, max(together, INTERRUPTIBLE)):
            turns = range(first, min(first + INTERRUPTIBLE, most), together)
            self.batch.backend.launch_turns(
                kernels.filter_block, len(steps), self.chunks, turns, *operands, self.block, other,
                AHEAD=24 * far, **self.types, **self.layout,
            )  # fmt: skip

    def filter(self, steps: Ints, bounds: Floats) -> None:
        centres, radii = interval(bounds)
        recurrence = np.stack([2 / radii, 2 * centres / radii, np.ones(len(steps))], axis=1)
        self.recur(steps, recurrence, self.earlier)

    def rotate(self, steps: Ints) -> tuple[Floats, Floats, Floats]:
        """Turn to the Ritz vectors. Gives their values, joint residual and least pivot."""
        backend, graphs, width = self.batch.backend, len(self.batch), self.width
        self.recur(np.where(steps < 0, 0, 1), np.tile([1.0, 0, 0], (graphs, 1)), self.image)
        spans, plan = self.batch.spans, backend.upload(steps)
        partials = backend.zeros((graphs, self.chunks, 2 * width * width), np.float64)
        self.over_chunks(
            kernels.measure_block, spans, self.masses, plan, self.block, self.image, partials,
            REAL=np.float64,
        )  # fmt: skip
        overlaps = sum_over_chunks(backend, partials).reshape(graphs, 2, width, width)
        pivots, lines = backend.zeros(graphs, np.float64), (graphs, LINES, width)
        backend.launch(
            kernels.solve_block, graphs, 1,
            spans, plan, self.wanted.start, overlaps, backend.empty(overlaps.shape, np.float64),
            backend.empty(lines, np.float64), self.rotations, self.values, pivots,
            **backend.layouts.team(width),
        )  # fmt: skip
        squares = backend.zeros((graphs, self.chunks, 1), np.float64)
        self.over_chunks(
            kernels.rotate_block, spans, self.masses, plan, self.rotations, self.values,
            self.is_wanted, self.block, self.earlier, self.image, self.spare, squares,
            REAL=np.float64,
        )  # fmt: skip
        self.block, self.spare = self.spare, self.block
        self.earlier, self.image = self.image, self.earlier
        residuals = np.sqrt(backend.download(sum_over_chunks(backend, squares))[:, 0])
        return backend.download(self.values), residuals, backend.download(pivots)

    def vectors(self, chosen: Array) -> Array:
        """The wanted ones of M^−½ A M^−½, (chosen, k, stride)."""
        rows = self.rows[chosen, :, self.wanted.start : self.wanted.stop]
        roots = self.batch.backend.xp.sqrt(self.masses[chosen]).astype(self.real)
        return rows.transpose(0, 2, 1) * roots[:, None]
