"""k-means on the leading eigenvectors of the non-backtracking matrix (Krzakala et al.).

Summed over each node's incoming edges, an eigenvector of μ solves (μ² − 1 + D) x = μ A x (Ihara
and Bass). So the j-th real μ is the r at which 1/r is the j-th eigenvalue of the symmetric matrix
(D + r² − 1)^−½ A (D + r² − 1)^−½. A solve at any r gives μ to second order, and one more at μ
gives x. Eigenvalues that are near each other share that solve, which starts from the last.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gpusbm.aliases import Flags, Floats, Ints
from gpusbm.backends import Array, Backend
from gpusbm.graphs.batch import Batch, chunk_count, sum_over_chunks
from gpusbm.graphs.degrees import Degrees
from gpusbm.methods.base import Embedding, Engine, Equations, Method, Which
from gpusbm.spectral.lanczos import Solver, Spectrum
from gpusbm.spectral.noise import Noise
from gpusbm.spectral.regularization import normalised_spectrum
from gpusbm_kernels.moments import sum_squares

MAX_SOLVES = 12  # for one eigenvalue; the error is squared by each
SHARE = 0.25  # of the tolerance, for the error in r: unlike the solver's, it moves the rate
NEAR = 0.9  # an eigenvalue that is more than this share of another joins its solve


@dataclass(frozen=True, eq=False)
class Solved(Embedding):
    equations: Equations


def perron_first(found: Spectrum) -> Spectrum:
    """A bipartite graph's largest eigenvalue ties in magnitude with its negative."""
    for graph in np.flatnonzero(found.values[:, 0] < 0).tolist():
        other = int(found.values[graph].argmax())
        for table in found.values[graph], found.vectors[graph]:
            table[0], table[other] = table[other].copy(), table[0].copy()
    return found


class Candidates(NamedTuple):
    """The vectors of one solve, as eigenvectors. Arrays on the host are (graphs, vectors)."""

    vectors: Array  # x, of length 1
    values: Floats  # μ; for a complex pair its modulus, with the sign of its real part
    outside: Flags  # μ is real and beyond the bulk,
    solved: Flags  # and x solves its equation to the tolerance
    equations: Equations
    spectrum: Spectrum

    @classmethod
    def at(
        cls,
        batch: Batch,
        r: Floats,
        bulk: Floats,
        k: int,
        solver: Solver,
        by_magnitude: bool,
        rough: Array | None = None,
    ) -> Self:
        """With the `rough` vectors x of another solve, it starts from those."""
        backend, degrees, chunks = batch.backend, Degrees.of(batch), chunk_count(batch.stride)
        unit, tau = degrees.unit[:, None], r[:, None] ** 2 - 1
        masses = degrees.of_nodes + backend.upload(tau * unit)
        least, both = (tau * unit)[:, 0], by_magnitude and k > 1
        if rough is not None:
            usual = backend.upload((degrees.mean[:, None] + tau) * unit)
            rough = (
                rough[:, :, : batch.stride]
                * backend.xp.sqrt(masses / usual).astype(rough.dtype)[:, None]
            )
        found = perron_first(
            normalised_spectrum(batch, masses, least, k, solver, both, start=rough)
        )
        partials = backend.empty((len(batch), chunks, k, 3), np.float64)
        backend.launch(
            sum_squares, len(batch), chunks, batch.spans, found.vectors, masses, partials
        )
        sums = backend.download(sum_over_chunks(backend, partials)) + 1e-300
        # Over the squares of x: the mean and the variance of D + τ. Then xᵀ H(μ) x = 0 gives μ.
        mass = sums[..., 1] / sums[..., 0] / unit
        variance = np.maximum(sums[..., 2] / sums[..., 0] / unit**2 - mass**2, 0)
        half, branching = np.abs(found.values) * mass / 2, np.maximum(mass - tau - 1, 0)
        real = half**2 > branching
        size = np.where(real, half + np.sqrt(np.abs(half**2 - branching)), np.sqrt(branching))
        residual = np.abs(1 - size * np.abs(found.values)) * np.sqrt(variance)
        outside = real & (size > bulk[:, None])
        solved = outside & (residual <= SHARE * solver.tol * (size**2 + branching))

        vectors = found.vectors[:, :k]
        vectors /= backend.xp.sqrt(masses).astype(vectors.dtype)[:, None]
        vectors /= backend.upload(np.sqrt(sums[..., :1]).clip(1e-30), vectors.dtype)
        equations = Equations.of_regularized(found.values, tau[:, 0])
        return cls(
            found.vectors, np.copysign(size, found.values), outside, solved, equations, found
        )

    def adopt(self, backend: Backend, graphs: Ints, other: Self, place: int) -> None:
        """For some graphs, take another solve's vector at a place, and the next that it settles."""
        self.spectrum.products[graphs] += other.spectrum.products
        self.spectrum.converged[graphs] &= other.spectrum.converged
        rows = np.arange(len(graphs))
        for column in range(place, other.values.shape[1]):
            if column > place:
                rows = rows[other.solved[rows, column]]
            vectors = other.vectors[backend.upload(rows), column]
            self.vectors[backend.upload(graphs[rows]), column, : vectors.shape[1]] = vectors
            for old, new in zip(self._tables, other._tables, strict=True):
                old[graphs[rows], column] = new[rows, column]

    def widths(self, place: int) -> Ints:
        """The vectors that a place's next solve wants, or 0 if it needs none.

        Those far below are left out: at its r they may lie in the noise, and converge slowly.
        """
        sizes = np.abs(self.values[:, place:])
        near = self.outside[:, place:] & (sizes > NEAR * sizes[:, :1])
        return np.asarray((place + near.sum(axis=1)) * self.unsettled[:, place])

    @property
    def _tables(self) -> tuple[NDArray[Any], ...]:
        return self.values, self.outside, self.solved, *self.equations

    @property
    def unsettled(self) -> Flags:
        return self.outside & ~self.solved


class NonBacktracking(Method):
    """A place for which no real eigenvalue stands out keeps its vector from the bulk's edge."""

    name = "non-backtracking"
    revision = 2

    class Options[Many](Which[Many], Engine[Many], total=False): ...

    @property
    def two_sided(self) -> bool:
        return bool(self.options["which"] != "largest")

    def spare_bytes(self, nodes: int, k: int) -> int:
        return 8 * nodes * (k + 4)

    def embed(self, batch: Batch, k: int, solver: Solver) -> Embedding:
        bulk = Noise.of(batch, Degrees.of(batch)).radius
        best = Candidates.at(batch, bulk, bulk, k, solver, self.two_sided)
        for place in range(k):
            for _ in range(MAX_SOLVES):
                if not (widths := best.widths(place)).any():
                    break
                for width in set(widths.tolist()) - {0}:
                    graphs = np.flatnonzero(widths == width)
                    r = np.abs(best.values[graphs, place])
                    rough = best.vectors[batch.backend.upload(graphs), :width]
                    new = Candidates.at(
                        batch.take(graphs), r, bulk[graphs], width, solver, self.two_sided, rough
                    )
                    best.adopt(batch.backend, graphs, new, place)
        best.spectrum.converged[:] &= ~best.unsettled.any(axis=1)
        plain = Embedding.untrimmed(best.vectors, best.values, best.spectrum)
        return Solved(**vars(plain), equations=best.equations)

    def equations(self, batch: Batch, embedding: Embedding) -> Equations | None:
        return embedding.equations if isinstance(embedding, Solved) else None
