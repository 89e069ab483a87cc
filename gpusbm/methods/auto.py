"""The default for users' graphs: refine a few regularised embeddings, and keep the likeliest."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gpusbm.backends import Array
from gpusbm.graphs.batch import Batch
from gpusbm.graphs.degrees import Degrees
from gpusbm.methods.base import Embedding, Method
from gpusbm.methods.refined import SUFFIX
from gpusbm.methods.regularized import Regularized
from gpusbm.rounding.engines import DEFAULT_ENGINE
from gpusbm.rounding.refinement import refine, refinement_bytes
from gpusbm.spectral.lanczos import Solver
from gpusbm.spectral.regularization import outliers, stands_out

LIGHT = 0.25  # a regulariser that suits meshes, and blocks of unlike density
SPARSE, MODERATE = 5, 0.5  # below this mean degree, this regulariser is worth a try at any size
THOROUGH_NODES = 1 << 16  # up to this size class every candidate is tried, even on a clear graph
CLEARLY = 1e-3  # more log-likelihood than rounding gives the same clusters under other labels


@dataclass(frozen=True, eq=False)
class Decision(Embedding):
    """Each graph's best candidate so far, with the first k axes of its embedding."""

    labels: Array  # (graphs, stride)
    likelihoods: NDArray[np.float64]  # this and the rest are (graphs,)
    options: NDArray[np.object_]  # of `Regularized`, as a dict
    signals: NDArray[np.int64]  # of the k eigenvalues, those that stand out of the noise

    @classmethod
    def of(cls, method: Regularized, batch: Batch, k: int, solver: Solver) -> Self:
        found, degrees, graphs = method.embed(batch, k, solver), Degrees.of(batch), len(batch)
        labels, blocks = refine(batch, method.round(batch, found, k, solver.seed), k, degrees.unit)
        found = replace(found, eigenvalues=found.eigenvalues[:, :k])
        signals = stands_out(batch, found.eigenvalues, method.regularizer * degrees.mean)
        options = {"regularizer": method.regularizer, "dimensions": method.width(k)}
        return cls(
            **vars(found),
            labels=labels,
            likelihoods=blocks.likelihood(corrected=np.ones(graphs, bool)),
            options=np.full(graphs, options | {"which": method.which}, object),
            signals=signals.sum(axis=1),
        )

    def challenge(
        self, method: Regularized, batch: Batch, graphs: NDArray[np.int64], solver: Solver
    ) -> None:
        """Try another candidate on some of the graphs, and keep it where it is likelier."""
        if not len(graphs):
            return
        k, upload = self.eigenvalues.shape[1], batch.backend.upload
        rival = Decision.of(method, batch.take(graphs), k, solver)
        self.products[graphs] += rival.products
        won = np.flatnonzero(rival.likelihoods > self.likelihoods[graphs] + CLEARLY)
        if len(won):
            source, target, stride = upload(won), upload(graphs[won]), rival.labels.shape[1]
            self.labels[target, :stride] = rival.labels[source]
            self.coordinates[target, :k, :stride] = rival.coordinates[source, :k]
        for name in "eigenvalues", "converged", "likelihoods", "options":
            getattr(self, name)[graphs[won]] = getattr(rival, name)[won]


@dataclass(frozen=True)
class Auto(Method):
    name = "auto"
    chooses = Regularized.name + SUFFIX  # with one set of options or another
    two_sided = True

    kmeans_engine: str = DEFAULT_ENGINE

    def width(self, k: int) -> int:
        return k + 1

    def spare_bytes(self, nodes: int, k: int) -> int:
        return refinement_bytes(nodes, k)

    def embed(self, batch: Batch, k: int, solver: Solver) -> Decision:
        usual = Regularized(kmeans_engine=self.kmeans_engine)
        best = Decision.of(usual, batch, k, solver)
        if k == 1:
            return best

        # Negative eigenvalues count only where positive ones do not suffice: the two sides of a
        # bipartite graph always fit best, but its communities are what is wanted.
        if len(faint := np.flatnonzero(best.signals < k)):
            found = outliers(batch.take(faint), k, solver)
            best.signals[faint] = np.maximum(best.signals[faint], found.count)
            best.products[faint] += found.products
            two_sided = faint[found.disassortative > 0]
            best.challenge(replace(usual, which="magnitude"), batch, two_sided, solver)

        sparse = np.flatnonzero(batch.mean_degrees < SPARSE)
        best.challenge(replace(usual, regularizer=MODERATE), batch, sparse, solver)
        unsure = np.flatnonzero((best.signals < k) | (batch.size_class <= THOROUGH_NODES))
        rivals = [replace(usual, regularizer=LIGHT)]
        if k < batch.size_class // 2:  # so every graph of the class has k + 1 nodes
            rivals += [replace(each, dimensions=k + 1) for each in (usual, *rivals)]
        for rival in rivals:
            best.challenge(rival, batch, unsure, solver)
        return best

    def round(self, batch: Batch, embedding: Embedding, k: int, seed: int) -> Array:
        assert isinstance(embedding, Decision)
        return embedding.labels


def explained(options: NDArray[np.object_], signals: NDArray[np.int64], k: int) -> list[str]:
    """What was chosen for one graph, and a warning if any has fewer clusters than were asked."""
    notes, doubt = [], "so some clusters may be arbitrary"
    if len(options) == 1:
        listed = ", ".join(f"{name}={value}" for name, value in options[0].items())
        notes.append(f"auto chose {Auto.chooses} with {listed}.")
    if k > 1 and (faint := int((signals < k).sum())):
        notes.append(
            f"Only {signals[0]} of the {k} eigenvalues stand out of the noise, {doubt}."
            if len(options) == 1
            else f"In {faint} graphs fewer than {k} eigenvalues stand out of the noise, {doubt}."
        )
    return notes
