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
from gpusbm.backends import Array, Backend
from gpusbm.graphs.batch import padded, size_class
from gpusbm.spectral.basis import Basis, BasisShape, Progress
from gpusbm.spectral.operator import Operator, Product, pitch_of
from gpusbm.spectral.relaxation import relaxation_for
from gpusbm.spectral.ritz import RitzPairs, first_solves
from gpusbm_kernels.progress import CONVERGED, TOO_NARROW

DEFAULT_TOL = 1e-3
SINGLE_TOL = 1e-4  # the tightest tolerance that single precision is trusted with
HALF_NODES = 1 << 17  # from this size class, vectors outgrow the caches and half precision pays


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


def choose_shape(
    backend: Backend, size_class: int, k: int, tol: float, rough: bool, narrow: bool = False
) -> BasisShape:
    """The basis for k eigenpairs. A `narrow` block has k − 1 vectors, for an odd k."""
    pairs = k + k % 2  # the kernels take vectors two at a time
    width = pairs - 2 if narrow else pairs
    # A third more than the wanted pairs survive a restart, which widens the gap that counts.
    keep = max(pairs + 2 * -(-pairs // 6), pitch_of(width))
    # Each vector more saves products, but is read at every later step.
    capacity = keep + width * max(3, 12 // width)
    if size_class // 2 < capacity + width:  # never restart a basis that may span the whole graph
        capacity = max(-(-size_class // width) * width, keep)
    real = np.float32 if tol >= SINGLE_TOL else np.float64
    half = rough and tol >= DEFAULT_TOL and size_class >= HALF_NODES and backend.half
    return BasisShape(width, keep, capacity, real, half or real)


def solver_bytes(backend: Backend, nodes: int, k: int, tol: float, rough: bool = True) -> int:
    """The memory that one graph's solve takes."""
    shape = choose_shape(backend, size_class(nodes), k, tol, rough)
    vectors, stride = shape.capacity + shape.width, padded(nodes)
    chunks = backend.layouts.dense(size_class(nodes), shape.width, shape.stored).chunks(stride)
    stored = (vectors + pitch_of(shape.width)) * np.dtype(shape.stored).itemsize
    swept = 2 * pitch_of(shape.width) + 8  # a block of bytes, a stage, the degrees and the sums
    real = (shape.keep + shape.width) * np.dtype(shape.real).itemsize
    small = vectors * (4 * vectors + 2 + chunks * shape.width)
    return stride * (stored + swept + real + 4) + 8 * small


def lanczos(
    operator: Operator, k: int, solver: Solver, *, by_magnitude: bool = False, rough: bool = False
) -> Spectrum:
    """The k largest eigenpairs. If `rough`, vectors may be orthonormal only to the tolerance."""
    batch, graphs = operator.batch, len(operator.batch)
    values, residuals, beyond = np.empty((3, graphs, k))
    states, products = np.full(graphs, TOO_NARROW), np.zeros(graphs, np.int64)
    vectors = None
    thrifty = rough and k % 2 == 1 and k > 1 and batch.size_class >= HALF_NODES
    for narrow in (True, False) if thrifty else (False,):
        wanted = states == TOO_NARROW
        if not wanted.any():
            break
        shape = choose_shape(batch.backend, batch.size_class, k, solver.tol, rough, narrow)
        basis = Basis(
            batch, shape, wanted, first_solves(batch, shape, solver.max_iter), solver.seed
        )
        pairs = RitzPairs(basis, k, solver.tol, solver.max_iter, by_magnitude)
        product = Product(operator, shape.width, shape.stored, shape.real)
        basis.start()
        # Sweeps lift one end of the spectrum, and hide the other.
        relaxation = relaxation_for(product) if rough and not by_magnitude else None
        with product.adjacency.tiled():
            products += relaxation.lift_outliers(basis) if relaxation else 0
            progress = iterate(product, basis, pairs, solver.max_iter)
        del product, relaxation
        states[wanted] = progress.states[wanted]
        products += progress.steps
        vectors = pairs.vectors(vectors)
        values[wanted], residuals[wanted], beyond[wanted] = pairs.results()[:, wanted]
        del basis, pairs  # to make room for the next
    converged = (states == CONVERGED) & np.isfinite(values + residuals).all(axis=1)
    return Spectrum(values, vectors, residuals, converged, products, beyond[:, 0])


def iterate(product: Product, basis: Basis, pairs: RitzPairs, max_iter: int) -> Progress:
    """Add a block to every running graph's basis, until none is running."""
    while basis.step < max_iter and basis.progress.running.any():
        if basis.full:
            basis.restart(pairs.rotation)
        basis.advance(product, after_pass=pairs.solve)
    basis.close()
    return basis.progress
