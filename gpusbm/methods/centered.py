"""Roch's method for two blocks: the sign of the leading eigenvector of A − c·11ᵀ."""

from dataclasses import dataclass

import numpy as np

from gpusbm import checks
from gpusbm.backends import Array
from gpusbm.graphs.batch import Batch
from gpusbm.methods.base import Embedding, Method
from gpusbm.spectral.lanczos import Solver, lanczos
from gpusbm.spectral.operator import Operator


@dataclass(frozen=True)
class Centered(Method):
    name = "centered"

    c: float | None = None  # by default the mean entry of A

    def check(self, k: int) -> None:
        if k != 2:
            raise ValueError(f"method 'centered' finds 2 clusters, not {k}. Use method 'trimmed'.")
        if self.c is not None:
            checks.between("c", self.c, 0, 1)

    def embed(self, batch: Batch, k: int, solver: Solver) -> Embedding:
        graphs = len(batch)
        c = batch.volumes / batch.nodes**2 if self.c is None else np.full(graphs, float(self.c))
        found = lanczos(Operator(batch, centring=c), 1, solver, rough=True)
        return Embedding.untrimmed(found.vectors, found.values, found)

    def round(self, batch: Batch, embedding: Embedding, k: int, seed: int) -> Array:
        return (embedding.coordinates[:, 0] < 0).astype(np.int32)
