"""k-means on one set of points."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpusbm import checks
from gpusbm.backends import Array, backend_for
from gpusbm.graphs.batch import padded, size_class
from gpusbm.rounding.lloyd import Points, group


@dataclass(frozen=True, eq=False)
class KMeans:
    """The best k-means solution found."""

    labels: Array  # (n,) int32
    centers: Array  # (k, dimensions)
    inertia: float  # the sum of squared distances to the centres


def kmeans(
    points: Any, k: int, *, seed: int | None = 0, device: str = "auto", threads: int | None = None
) -> KMeans:
    """Group points by k-means, keeping the best of several kinds of start.

    Parameters
    ----------
    points : (n, dimensions) or (n,) array
        float32 points are grouped in single precision, and all others in double.
    k : int
    seed : int
        Of the starts.
    device : "auto", "cpu", "gpu" or "cuda:N"
    threads : int, optional

    Examples
    --------
    >>> kmeans([[0.0], [1.0], [10.0], [11.0]], 2).inertia
    1.0
    """
    backend = backend_for("cpu" if device == "auto" else device, threads)
    seed = checks.seed_or_fresh(seed)
    with backend.current():
        given = backend.upload(points)
        n = len(given)
        k = checks.cluster_count(k, n, "points")
        real = np.float32 if given.dtype == np.float32 else np.float64
        coordinates = backend.zeros((1, given.size // n, padded(n)), real)
        axes = coordinates[0, :, :n]
        axes[:] = given.reshape(n, -1).T
        # Centred and scaled by a power of two, no offset or unit can cost precision or overflow.
        middle = axes.mean(axis=1, dtype=np.float64).astype(real)
        axes -= middle[:, None]
        unit = 2.0 ** np.frexp(float(abs(axes).max()))[1]
        axes /= unit
        weights = backend.zeros((1, padded(n)), np.float32)
        weights[:, :n] = 1
        found = group(Points(backend, coordinates, weights, len(axes), size_class(n)), k, seed)
        best = int(found.inertias[0].argmin())
        centers = found.centres[0, best] * unit + middle
    return KMeans(found.labels[0, :n], centers, float(found.inertias[0, best] * unit**2))
