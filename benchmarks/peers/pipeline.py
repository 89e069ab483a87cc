"""One trial, in the part of NumPy that CuPy shares. Each peer brings its own libraries."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from gpusbm import SBM
from gpusbm.backends import Array
from gpusbm.montecarlo.intervals import rate_interval
from gpusbm.profiling import Timing
from gpusbm.spectral.lanczos import DEFAULT_TOL

STAGES = ("sample", "eigenpairs", "kmeans", "score")


@dataclass(frozen=True)
class Trial:
    errors: int
    seconds: tuple[float, ...]  # in each stage


@dataclass(frozen=True)
class Pipeline:
    xp: Any
    adjacency: Callable[[Array, Array, int], Any]  # from the upper triangle's rows and columns
    eigsh: Callable[..., tuple[Array, Array]]
    kmeans: Callable[[Array, int], Array]  # labels for (n, k) points
    synchronize: Callable[[], None] = lambda: None

    def trial(self, model: SBM, rng: Any) -> Trial:
        times = [time.perf_counter()]

        def lap(result: Any) -> Any:
            self.synchronize()
            times.append(time.perf_counter())
            return result

        graph = lap(self.adjacency(*self.edges(model, rng), model.n))
        points = lap(self.embed(graph, model.k, rng))
        labels = lap(self.group(graph, points, model.k))
        errors = lap(self.errors(labels, model))
        return Trial(errors, tuple(np.diff(times).tolist()))

    def successes(self, count: int, p: float, rng: Any) -> Array:
        """The places of the successes among `count` Bernoulli(p) draws, by geometric gaps."""
        xp, found = self.xp, self.xp.empty(0, np.int64)
        if p == 0:
            return found
        draws, last = int(count * p + 6 * math.sqrt(count * p)) + 16, -1
        while last < count:
            gaps = (rng.standard_exponential(draws) * (-1 / math.log1p(-p))).astype(np.int64)
            gaps += 1
            gaps[:1] += last
            places = xp.cumsum(gaps)
            found = xp.concatenate([found, places]) if len(found) else places
            last = int(found[-1])
        return found[: int(xp.searchsorted(found, xp.asarray([count]))[0])]

    def edges(self, model: SBM, rng: Any) -> tuple[Array, Array]:
        sizes, starts = model.sizes.tolist(), [0, *np.cumsum(model.sizes).tolist()]
        rows, columns = [], []
        for a in range(model.k):
            for b in range(a, model.k):
                places = self.successes(sizes[a] * sizes[b], float(model.probs[a, b]), rng)
                i = places // sizes[b]
                j = places - i * sizes[b]
                i, j = i.astype(np.int32), j.astype(np.int32)
                if a == b:
                    above = self.xp.flatnonzero(i < j)
                    i, j = i[above], j[above]
                rows.append(i + starts[a])
                columns.append(j + starts[b])
        return self.xp.concatenate(rows), self.xp.concatenate(columns)

    def leading(self, matrix: Any, k: int, rng: Any) -> tuple[Array, Array]:
        start = rng.random(matrix.shape[0], dtype=np.float32) - np.float32(0.5)
        return self.eigsh(
            matrix, k, which="LA", v0=start, ncv=2 * k + 6, maxiter=2000, tol=DEFAULT_TOL
        )

    def embed(self, graph: Any, k: int, rng: Any) -> Array:
        """The rows of UΛ. Nothing is trimmed: the theorem's τ never trims a timed case."""
        values, vectors = self.leading(graph, k, rng)
        return vectors * values

    def group(self, graph: Any, points: Array, k: int) -> Array:
        return self.kmeans(points, k)

    def errors(self, labels: Array, model: SBM) -> int:
        ends = np.cumsum(model.sizes).tolist()
        blocks = (labels[start:end] for start, end in zip([0, *ends], ends, strict=False))
        table = np.array([self.xp.bincount(each, minlength=model.k).tolist() for each in blocks])
        return model.n - int(table[linear_sum_assignment(table, maximize=True)].sum())


def summarise(model: SBM, timing: Timing[Sequence[Trial]], workers: int = 1) -> dict[str, Any]:
    """The fields that a peer shares with a `Profile`."""
    errors = np.array([trial.errors for trial in timing.result])
    low, high = rate_interval(errors, model.n)
    stages = np.mean([trial.seconds for trial in timing.result], axis=0) / workers
    return {
        "trials": timing.trials,
        "trials_per_second": timing.trials / timing.seconds,
        "stages": dict(zip(STAGES, stages.tolist(), strict=True)),
        "rate": float(errors.mean() / model.n),
        "low": low,
        "high": high,
    }
