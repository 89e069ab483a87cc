"""Block Lanczos with thick restarts, for every graph of a batch in step.

A block finds as many copies of a repeated eigenvalue as it is wide. So k vectors miss none of the
top k, and k − 1 miss none unless the top k − 1 are equal. A graph that has converged is frozen
while the others go on.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpusbm import checks
from gpusbm.aliases import Flags, Floats
from gpusbm.backends import Array, Backend
from gpusbm.graphs.batch import padded, size_class
from gpusbm.spectral.basis import Basis, BasisShape
from gpusbm.spectral.operator import Operator, Product, pitch_of
from gpusbm.spectral.polynomial import Damped, Polynomial
from gpusbm.spectral.relaxation import relaxation_for
from gpusbm.spectral.ritz import RitzPairs, first_solves
from gpusbm_kernels.progress import CONVERGED, SLOW, TOO_NARROW
from gpusbm_kernels.ritz import (
    CLUSTER,
    EXCESS,
    FOUND_ROWS,
    LEAST_STEPS,
    LOWEST,
    NEXT,
    RESIDUAL,
    SMALLEST,
    VALUE,
)

DEFAULT_TOL = 1e-3
SINGLE_TOL = 1e-4  # the tightest tolerance that single precision is trusted with
HALF_NODES = 1 << 17  # from this size class, vectors outgrow the caches and half precision pays
PATIENCE = 12  # steps, after which the Ritz values tell how many more are to come
SLOW_STEPS = 8  # so many, by a count that is hopeful
ROOMY_WIDTH = 12  # with a wider block, a longer basis costs a slow solve as much as it saves
# Any start that is better than noise leans towards the truth, so what is left of its error would
# flatter the rate. That is held to so many times the tolerance.
LEANING = 5
# Sweeps centre the matrix by the degrees. Where blocks differ in degree, that errs the same way at
# every node, and such an error moves the rate far more than a random one of its size.
BY_DEGREE, LEANING_BY_DEGREE = 0.075, 1.5
LEAST_SWEPT = 4  # steps after sweeps, which have lifted a rare piece's eigenvalue too
LEAST_HASTENED = 3  # steps on a polynomial
LEAST_WARM = 2  # steps from the vectors of a like operator, whose solve has looked further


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
    runner_up: NDArray[np.float64]  # (graphs,): the next Ritz value, so at most the next eigenvalue
    crowded: NDArray[np.bool_]  # (graphs,): the solve stopped short for that reason


def choose_shape(
    backend: Backend, size_class: int, k: int, tol: float, rough: bool,
    narrow: bool = False, slow: bool = False,
) -> BasisShape:  # fmt: skip
    """The basis for k eigenpairs. A `narrow` block has k − 1 vectors, for an odd k."""
    pairs = k + k % 2  # the kernels take vectors two at a time
    width = pairs - 2 if narrow else pairs
    # A third more than the wanted pairs survive a restart, which widens the gap that counts.
    keep = max(pairs + 2 * -(-pairs // 6), pitch_of(width))
    # Each vector more saves products, but is read at every later step.
    steps = (max(3, 12 // pairs) + 1) * pairs // width - 1  # a narrow block has the same room
    if slow and 2 < width <= ROOMY_WIDTH:  # restarts at every third step would double its products
        keep, steps = keep + 4, 6
    capacity = keep + width * steps
    if size_class // 2 < capacity + width:  # never restart a basis that may span the whole graph
        capacity = max(-(-size_class // width) * width, keep)
    real = np.float32 if tol >= SINGLE_TOL else np.float64
    half = rough and tol >= DEFAULT_TOL and size_class >= HALF_NODES and backend.half
    return BasisShape(width, keep, capacity, real, half or real)


def solver_bytes(backend: Backend, nodes: int, k: int, tol: float, rough: bool = True) -> int:
    """The memory that one graph's solve takes."""
    shape = choose_shape(backend, size_class(nodes), k, tol, rough, slow=True)
    vectors, stride = shape.capacity + shape.width, padded(nodes)
    chunks = backend.layouts.dense(size_class(nodes), shape.width, shape.stored).chunks(stride)
    stored = (vectors + pitch_of(shape.width)) * np.dtype(shape.stored).itemsize
    # What the sweeps take is less than the two blocks of a polynomial, and the degrees.
    swept = 2 * shape.width * np.dtype(shape.stored).itemsize + 4
    real = (shape.keep + shape.width) * np.dtype(shape.real).itemsize
    small = vectors * (4 * vectors + 2 + chunks * shape.width)
    return stride * (stored + swept + real + 4) + 8 * small


def lanczos(
    operator: Operator,
    k: int,
    solver: Solver,
    *,
    by_magnitude: bool = False,
    rough: bool = False,
    crowd: float = 0.0,
    start: Array | None = None,
) -> Spectrum:
    """The k largest eigenpairs. If `rough`, vectors may be orthonormal only to the tolerance.

    It gives up on a slow graph whose next eigenvalue too is within a share `crowd` of the largest.
    A `start` is (graphs, k, stride): the wanted vectors of a like operator, of about length 1.
    """
    solve, batch = Solve(operator, k, solver, by_magnitude, rough), operator.batch
    thrifty = rough and k % 2 == 1 and k > 1 and batch.size_class >= HALF_NODES and start is None
    for narrow in (True, False) if thrifty else (False,):
        solve.begin(solve.states == TOO_NARROW, narrow, start)
    states, found = solve.states, solve.found
    if (crowded := states == SLOW).any():
        crowded &= abs(found[VALUE, :, 0] - solve.runner_up) < crowd * found[VALUE, :, 0]
        solve.hasten((states == SLOW) & ~crowded)
    values, residuals = found[VALUE], found[RESIDUAL]
    converged = (states == CONVERGED) & np.isfinite(values + residuals).all(axis=1)
    return Spectrum(
        values, solve.vectors, residuals, converged, solve.products, solve.runner_up, crowded
    )


class Solve:
    """Each graph's pairs so far. A stage takes the graphs that it is for, and may get none."""

    def __init__(
        self, operator: Operator, k: int, solver: Solver, by_magnitude: bool, rough: bool
    ) -> None:
        self.operator, self.batch, graphs = operator, operator.batch, len(operator.batch)
        self.k, self.solver, self.by_magnitude, self.rough = k, solver, by_magnitude, rough
        self.found, self.vectors = np.empty((FOUND_ROWS, graphs, k)), None
        self.states, self.products = np.full(graphs, TOO_NARROW), np.zeros(graphs, np.int64)
        self.runner_up, self.angles = np.zeros((2, graphs))

    def rank(self, values: Floats) -> Floats:
        return abs(values) if self.by_magnitude else values

    def begin(self, wanted: Flags, narrow: bool, start: Array | None) -> None:
        """From noise or a start, until a graph converges or is seen to be slow."""
        if not wanted.any():
            return
        least, most = LEAST_STEPS if start is None else LEAST_WARM, self.solver.max_iter
        steps = range(least, PATIENCE if most >= 8 * PATIENCE else most)
        product, basis, pairs = self.prepare(wanted, self.solver.tol, steps, narrow=narrow)
        # Sweeps lift one end of the spectrum, and hide the other.
        may_sweep = start is None and self.rough and not self.by_magnitude
        relaxation = relaxation_for(product, wanted) if may_sweep else None
        with product.adjacency.tiled():
            if start is not None:
                basis.start_from(start)
                self.angles[:] = LEANING * self.solver.tol
            elif relaxation:
                swept = relaxation.lift_outliers(basis, narrow)
                self.products += swept.sweeps
                leaning = np.where(swept.by_degree > BY_DEGREE, LEANING_BY_DEGREE, LEANING)
                np.copyto(self.angles, leaning * self.solver.tol, where=swept.sweeps > 0)
                pairs.allow_from(LEAST_SWEPT, np.isfinite(swept.growth))
            else:
                basis.start(noise=True)
            pairs.limit_angles(self.angles)
            iterate(product, basis, pairs, steps.stop)
            if basis.step < most and basis.progress.any_running:
                self.set_slow_aside(basis, pairs)
                iterate(product, basis, pairs, most)
        del product, relaxation
        self.record(wanted, basis, pairs)
        self.runner_up[wanted] = self.found[NEXT, wanted, 0]

    def set_slow_aside(self, basis: Basis, pairs: RitzPairs) -> None:
        """Stop the graphs on which a polynomial repays its start."""
        if basis.shape.capacity >= self.batch.size_class:  # it will soon span them
            return
        found = pairs.results()
        values, unwanted = self.rank(found[VALUE]), self.rank(found[NEXT, :, 0])
        width = unwanted - (-unwanted if self.by_magnitude else found[LOWEST, :, 0])
        with np.errstate(all="ignore"):  # a step gains twice the root of the gap
            steps = np.log(found[EXCESS, :, 0]) / (2 * np.sqrt((values[:, -1] - unwanted) / width))
            slow = basis.progress.running & (steps > SLOW_STEPS) & (self.damped(found).degrees > 1)
        if slow.any():
            basis.mark(slow, SLOW)
            pairs.blend(slow)
        if basis.shape.width < self.k:  # a copy that this block lacks, the next would lack too
            basis.mark(slow & (values[:, -2] > (1 - 2 * CLUSTER) * values[:, 0]), TOO_NARROW)

    def damped(self, found: Floats) -> Damped:
        top, unwanted = self.rank(found[VALUE, :, 0]), self.rank(found[NEXT, :, 0])
        return Damped.below(top, unwanted, None if self.by_magnitude else found[LOWEST, :, 0])

    def hasten(self, slow: Flags) -> None:
        """Go on with a polynomial, and then with the operator itself, which has the last word."""
        with np.errstate(all="ignore"):
            damped = self.damped(self.found)
            # Near its interval, the polynomial widens gaps and residuals alike by about this much.
            share = np.clip(abs(self.found[VALUE, :, -1]) / damped.radii, SMALLEST, 1)
        margins = np.where(self.angles > 0, 2, 3)  # a limit on the angle asks for more already
        tol, widened = self.solver.tol, share * damped.degrees**2 / margins
        left = self.solver.max_iter - PATIENCE
        ends = self.products + left
        for degree in set(damped.degrees[slow].tolist()):
            steps = range(LEAST_HASTENED, 3 * left // 4 // degree)
            self.resume(slow & (damped.degrees == degree), widened * tol, steps, damped, degree)
        self.resume(slow, tol, range(1, left // 4), damped, 1)
        # The few that need more get what is left of their own steps.
        unused = (ends - self.products) * (slow & (self.states != CONVERGED))
        for count in set(unused.tolist()) - {0}:
            self.resume(unused == count, tol, range(1, count), damped, 1)

    def resume(
        self, wanted: Flags, tol: Floats | float, steps: range, damped: Damped, degree: int
    ) -> None:
        if not wanted.any():
            return
        product, basis, pairs = self.prepare(wanted, tol, steps, slow=degree > 1)
        basis.start_from(self.vectors)
        pairs.limit_angles(self.angles * (degree > 1))
        with product.adjacency.tiled():
            applied = product if degree == 1 else Polynomial(product, damped, degree)
            iterate(applied, basis, pairs, steps.stop)
        del product, applied
        self.record(wanted, basis, pairs, degree)
        # A new start may see less of the next eigenvalue, and each Ritz value is a bound on it.
        bounds = self.found[NEXT, :, 0] if degree == 1 else damped.value_of(self.found[NEXT, :, 0])
        better = wanted & (self.rank(bounds) > self.rank(self.runner_up))
        better &= basis.progress.steps > 1  # one block has no value to spare
        self.runner_up[better] = bounds[better]

    def prepare(
        self, wanted: Flags, tol: Floats | float, steps: range, **kind: bool
    ) -> tuple[Product, Basis, RitzPairs]:
        batch, k, solver = self.batch, self.k, self.solver
        shape = choose_shape(batch.backend, batch.size_class, k, solver.tol, self.rough, **kind)
        basis = Basis(batch, shape, wanted, first_solves(batch, shape, steps), solver.seed)
        pairs = RitzPairs(basis, k, tol, steps, self.by_magnitude)
        return Product(self.operator, shape.width, shape.stored, shape.real), basis, pairs

    def record(self, wanted: Flags, basis: Basis, pairs: RitzPairs, degree: int = 1) -> None:
        basis.close()
        self.states[wanted] = basis.progress.states[wanted]
        self.products += degree * basis.progress.steps
        self.vectors = pairs.vectors(self.vectors)
        self.found[:, wanted] = pairs.results()[:, wanted]


def iterate(product: Product | Polynomial, basis: Basis, pairs: RitzPairs, last: int) -> None:
    """Add a block to every running graph's basis, until none is running or the last step."""
    pairs.stop_at(last)
    while basis.step < last and basis.progress.any_running:
        if basis.full:
            basis.restart(pairs.rotation)
        basis.advance(product, after_pass=pairs.solve)
