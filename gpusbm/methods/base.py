"""What a method is: a choice of operator, embedding and rounding."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from gpusbm.backends import Array
from gpusbm.graphs.batch import Batch
from gpusbm.rounding.engines import DEFAULT_ENGINE, group_with
from gpusbm.rounding.lloyd import Points
from gpusbm.spectral.lanczos import Solver
from gpusbm.spectral.operator import kept_nodes


@dataclass(frozen=True, eq=False)
class Embedding:
    """Coordinates for the nodes of each graph of a batch, and how they came about."""

    coordinates: Array  # (graphs, at least as many as the eigenvalues, stride)
    eigenvalues: NDArray[np.float64]  # (graphs, dimensions)
    converged: NDArray[np.bool_]  # this and the rest are (graphs,)
    products: NDArray[np.int64]
    tau: NDArray[np.float64]  # infinite where no limit was set
    trimmed: NDArray[np.int64]  # nodes


class Method(ABC):
    """A frozen dataclass whose fields are the method's options. It never sees the truth."""

    name: ClassVar[str]
    relabelled: ClassVar[bool] = True  # whether errors are counted under the best relabelling
    kmeans_engine: str = DEFAULT_ENGINE  # an option of the methods that make it a field

    def check(self, k: int) -> None:  # noqa: B027
        """Raise ValueError if the method cannot find k clusters."""

    @abstractmethod
    def embed(self, batch: Batch, k: int, solver: Solver) -> Embedding: ...

    def round(self, batch: Batch, embedding: Embedding, k: int, seed: int) -> Array:
        """Labels, (graphs, stride) int32: by default from k-means."""
        dimensions = embedding.eigenvalues.shape[1]
        points = Points(
            batch.backend, embedding.coordinates, kept_nodes(batch), dimensions, batch.size_class
        )
        return group_with(self.kmeans_engine, points, k, seed).labels
