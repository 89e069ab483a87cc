"""Shi and Malik's normalised cut: k-means on the leading eigenvectors of D⁻¹A."""

from dataclasses import dataclass

from gpusbm.graphs.batch import Batch
from gpusbm.graphs.degrees import Degrees
from gpusbm.methods.base import Embedding, Method
from gpusbm.rounding.engines import DEFAULT_ENGINE
from gpusbm.spectral.lanczos import Solver
from gpusbm.spectral.regularization import regularized_spectrum

LEAST_DEGREE = 1e-4  # of the mean, added to every node: an isolated one has none to divide by


@dataclass(frozen=True)
class Laplacian(Method):
    name = "laplacian"

    kmeans_engine: str = DEFAULT_ENGINE

    def embed(self, batch: Batch, k: int, solver: Solver) -> Embedding:
        backend, degrees = batch.backend, Degrees.of(batch)
        tau = LEAST_DEGREE * degrees.mean
        found = regularized_spectrum(batch, degrees, tau, k, solver, False)
        counts = degrees.of_nodes / backend.upload(degrees.unit[:, None])
        roots = backend.xp.sqrt(counts + backend.upload(tau[:, None]))
        rows = found.vectors
        rows[:, :k] /= roots.astype(rows.dtype)[:, None]
        return Embedding.untrimmed(rows, found.values, found)
