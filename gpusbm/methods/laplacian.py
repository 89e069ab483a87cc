"""Shi and Malik's normalised cut: k-means on the leading eigenvectors of D⁻¹A."""

from typing import Annotated

import numpy as np

from gpusbm.aliases import Floats
from gpusbm.backends import Array
from gpusbm.graphs.batch import Batch
from gpusbm.graphs.components import Components
from gpusbm.graphs.degrees import Degrees
from gpusbm.graphs.rows import WEIGHT_RANGE
from gpusbm.graphs.weighting import Weighting, is_affinity, reweighted
from gpusbm.methods.base import Embedding, Engine, Equations, Method, Which
from gpusbm.options import Option
from gpusbm.spectral.lanczos import Solver, Spectrum
from gpusbm.spectral.meshes import by_components, go_on
from gpusbm.spectral.noise import Noise
from gpusbm.spectral.operator import Operator, Product, kept_nodes
from gpusbm.spectral.regularization import normalised_spectrum
from gpusbm.spectral.subspace import Walk, subspace_bytes

# Of the mean degree, since an isolated node has none to divide by. Below this the solver's error
# swamps a node's row. The far groups of an affinity are lighter still, so their rows get mended.
LEAST_DEGREE = 1e-4
FAINTEST = LEAST_DEGREE * WEIGHT_RANGE[0]  # single precision holds no lighter node
RESOLVED = 0.02  # a residual, as a share of the last wanted eigenvalue's distance from 1
CROWDED = 0.12  # after a few steps, a mesh's spare Ritz value is this near to 1
LEAST_RESIDUAL = 1e-9
MOST_PRODUCTS = 50_000
LEFT_OUT = 1e12  # times a node's degree: as a mass it is as good as infinite


class Laplacian(Method):
    name = "laplacian"
    revision = 2

    class Options[Many](Which[Many], Weighting[Many], Engine[Many], total=False):
        skip_fragments: Annotated[
            bool | Many, Option("leave out the components that are too small to be clusters")
        ]

    def spare_bytes(self, nodes: int, k: int) -> int:
        return subspace_bytes(nodes, k)  # to resolve a mesh

    def embed(self, batch: Batch, k: int, solver: Solver) -> Embedding:
        batch = reweighted(batch, self.options["weighting"])
        return self.embed_with(batch, Degrees.of(batch), k, solver)[0]

    def embed_with(
        self, batch: Batch, degrees: Degrees, k: int, solver: Solver
    ) -> tuple[Embedding, Floats]:
        """For a batch that has the method's weighting. Also gives `Spectrum.runner_up`."""
        upload, xp = batch.backend.upload, batch.backend.xp
        loops = Noise.of(batch, degrees).loops  # no cut crosses one, but it would isolate its node
        light, affinity = LEAST_DEGREE * degrees.mean * degrees.unit, is_affinity(batch, degrees)
        least = np.where(affinity, np.maximum(LEAST_DEGREE**2 * light, FAINTEST), light)
        masses = xp.maximum(degrees.of_nodes - loops, upload(least[:, None]))
        if self.options["skip_fragments"]:
            masses = xp.where(Components.of(batch).solid(k), masses, np.inf)
        diagonal = -loops if loops.any() else None
        crowd = 0 if self.two_sided else CROWDED
        # A loop that is a node's only entry would cancel, but leave its rounding, much magnified.
        linked = xp.where((loops > 0) & (degrees.of_nodes == loops), np.inf, masses)
        found = normalised_spectrum(
            batch, linked, least, k, solver, self.two_sided, diagonal, crowd=crowd
        )
        resolve(found, batch, degrees, masses, loops, solver)
        rows = found.vectors
        rows[:, :k] /= xp.sqrt(masses / upload(degrees.unit[:, None])).astype(rows.dtype)[:, None]
        for graph in np.flatnonzero(affinity).tolist():
            alone = batch.take(np.array([graph]))
            own = slice(alone.stride)
            weights = masses[graph, own]
            means = averaged(alone, weights, loops[graph, own], rows[graph, :k, own])
            rows[graph, :k, own] = xp.where(weights < light[graph], means, rows[graph, :k, own])
        return Embedding.untrimmed(rows, found.values, found), found.runner_up

    def equations(self, batch: Batch, embedding: Embedding) -> Equations:
        return Equations.of_regularized(embedding.eigenvalues, np.full(len(batch), LEAST_DEGREE))

    def node_weights(self, batch: Batch, embedding: Embedding) -> Array:
        """None for the nodes that were left out, whose rows are 0."""
        rows = embedding.coordinates[:, : embedding.eigenvalues.shape[1]]
        return kept_nodes(batch) * (rows != 0).any(axis=1)


def resolve(
    found: Spectrum, batch: Batch, degrees: Degrees, masses: Array, loops: Array, solver: Solver
) -> None:
    """Go on where eigenvalues crowd below 1: a residual that is small beside 1 says nothing."""
    upload, xp, k = batch.backend.upload, batch.backend.xp, found.values.shape[1]
    unresolved = found.residuals.max(axis=1) > RESOLVED * (1 - found.values.min(axis=1))
    unresolved &= found.values.min(axis=1) > 0  # the filter would lose a negative one
    crowded = found.crowded | unresolved & found.converged & (1 < k < batch.size_class // 4)
    if not crowded.any():
        return
    graphs, left_out = np.flatnonzero(crowded & ~degrees.unweighted), masses == np.inf
    if len(plain := np.flatnonzero(crowded & degrees.unweighted)):
        counts = (degrees.of_nodes - loops) / upload(degrees.unit[:, None]) + 0.5
        counts = xp.where(left_out, 0, counts.astype(np.int64))
        graphs = np.append(graphs, by_components(found, plain, batch, counts, solver.seed))
    heavy = LEFT_OUT * (degrees.of_nodes + upload(degrees.unit[:, None]))
    # A few walks across the graph are enough for any mesh, and its diameter is below 3n/degree.
    most = np.clip(16 * batch.nodes**2 // np.maximum(batch.entries, 1), 1000, MOST_PRODUCTS)

    def goal(last: Floats) -> Floats:
        return np.minimum(np.maximum(RESOLVED * (1 - last), LEAST_RESIDUAL), solver.tol)

    go_on(found, graphs, Walk(batch, xp.where(left_out, heavy, masses)), solver, goal, most)


def averaged(batch: Batch, degrees: Array, loops: Array, vectors: Array) -> Array:
    """For each of one graph's vectors, its mean over each node's neighbours."""
    backend, k = batch.backend, len(vectors)
    product = Product(Operator(batch), k + k % 2, np.float64, np.float64)
    block, image = backend.zeros((2, 1, product.pitch, batch.stride), np.float64)
    block[0, :k] = vectors
    product.apply(backend.zeros(1, np.int32), block, 0, image)
    return (image[0, :k] - loops * block[0, :k]) / degrees
