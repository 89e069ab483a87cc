"""Regularised spectral clustering (Qin and Rohe), with eigenvectors weighted by their values."""

from typing import Annotated

import numpy as np

from gpusbm import checks
from gpusbm.aliases import Floats
from gpusbm.backends import Array
from gpusbm.graphs.batch import Batch
from gpusbm.graphs.degrees import Degrees
from gpusbm.graphs.weighting import Weighting, reweighted
from gpusbm.methods.base import Embedding, Engine, Equations, Method, Which
from gpusbm.options import Option
from gpusbm.spectral.lanczos import Solver
from gpusbm.spectral.operator import kept_nodes
from gpusbm.spectral.regularization import regularized_spectrum

# Shorter rows, such as those of isolated nodes, point wherever the solver's error does. They are
# not stretched to length 1, and they weigh in k-means only where nothing else can be split.
SHORT_ROW = 1e-2  # of the root mean square length: about what a narrow gap leaves of that error
LEAST_WEIGHT = 1e-6


class Regularized(Method):
    name = "regularized"
    revision = 2

    class Options[Many](Which[Many], Weighting[Many], Engine[Many], total=False):
        regularizer: Annotated[
            float | Many, Option("τ as a multiple of the mean degree", 1.0, bounds=(1e-4, 1e4))
        ]
        dimensions: Annotated[int | Many, Option("the eigenvectors to use (default: k)")]

    def check(self, k: int) -> None:
        checks.whole("dimensions", self.width(k), k)

    def width(self, k: int) -> int:
        return k if self.options["dimensions"] is None else int(self.options["dimensions"])

    def embed(self, batch: Batch, k: int, solver: Solver) -> Embedding:
        batch = reweighted(batch, self.options["weighting"])
        return self.embed_with(batch, Degrees.of(batch), k, solver)[0]

    def embed_with(
        self, batch: Batch, degrees: Degrees, k: int, solver: Solver
    ) -> tuple[Embedding, Floats]:
        """For a batch that has the method's weighting. Also gives `Spectrum.runner_up`."""
        backend, width, magnitude = batch.backend, self.width(k), self.two_sided
        checks.whole("dimensions", width, k, int(batch.nodes.min()))
        regularizer = self.options["regularizer"]
        found = regularized_spectrum(batch, degrees, regularizer, width, solver, magnitude)
        weights = np.abs(found.values)
        if not magnitude:  # a spare vector from the other end would part neighbours
            weights[:, k:] = np.maximum(found.values[:, k:], 0)
        rows = found.vectors
        rows[:, :width] *= backend.upload(weights[:, :, None], rows.dtype)
        shortest = SHORT_ROW * np.sqrt((weights**2).sum(axis=1) / batch.nodes) + 1e-30
        lengths = backend.xp.sqrt(squared_lengths(rows, width))
        lengths = backend.xp.maximum(lengths, backend.upload(shortest[:, None], rows.dtype))
        rows[:, :width] /= lengths[:, None]
        return Embedding.untrimmed(rows, found.values, found), found.runner_up

    def equations(self, batch: Batch, embedding: Embedding) -> Equations:
        tau = self.options["regularizer"] * batch.mean_degrees
        return Equations.of_regularized(embedding.eigenvalues, tau)

    def node_weights(self, batch: Batch, embedding: Embedding) -> Array:
        squares = squared_lengths(embedding.coordinates, embedding.eigenvalues.shape[1])
        return (squares + LEAST_WEIGHT).astype(np.float32) * kept_nodes(batch)


def squared_lengths(rows: Array, width: int) -> Array:
    """Added one axis at a time, so that the bits do not depend on the batch's shape."""
    return sum(rows[:, axis] * rows[:, axis] for axis in range(width))
