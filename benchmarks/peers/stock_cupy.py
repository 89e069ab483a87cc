"""CuPy's own generator, CSR matrix and `eigsh`, with k-means in array operations or from cuML."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.cluster import kmeans_plusplus

from benchmarks.peers.pipeline import Pipeline, Trial, summarise
from benchmarks.sides import LARGEST_STOCK_CUPY
from gpusbm import SBM
from gpusbm.backends import Array
from gpusbm.profiling import time_alone, time_run, time_warm

SEEDING_POINTS = 2048
MAX_STEPS, SETTLED = 300, 1e-4  # scikit-learn's defaults


def adjacency(xp: Any, csr_matrix: Any, rows: Array, columns: Array, n: int) -> Any:
    """By one radix sort, where a COO matrix would sort twice and look for duplicates.

    Entries are 1 over the mean degree, which puts λ₁ near 1. The tolerance of `eigsh` is absolute
    up to CuPy 14.2 and relative after it, and this way both mean about what ours does.
    """
    keys = xp.concatenate([rows, columns]).astype(np.int64)
    keys <<= 32
    keys |= xp.concatenate([columns, rows])
    keys.sort()
    offsets = xp.searchsorted(keys, xp.arange(n + 1, dtype=np.int64) << 32).astype(np.int32)
    keys &= 2**31 - 1
    values = xp.full(len(keys), n / len(keys), np.float32)
    return csr_matrix((values, keys.astype(np.int32), offsets), shape=(n, n))


def kmeans(xp: Any, points: Array, k: int) -> Array:
    """Lloyd's iteration from k-means++ on a sample. CuPy is fast only at sums of whole arrays."""
    sample = np.array(points[:: -(-len(points) // SEEDING_POINTS)].tolist(), np.float32)
    centres = kmeans_plusplus(sample, k, random_state=0)[0]
    coordinates = xp.ascontiguousarray(points.T)
    for _ in range(MAX_STEPS):
        scores = xp.asarray(centres) @ coordinates
        scores -= xp.asarray((centres**2).sum(axis=1, keepdims=True) / 2)
        labels = scores.argmax(axis=0)
        totals = []
        for cluster in range(k):
            members = (labels == cluster).astype(np.float32)
            totals += [members.sum(), *((row * members).sum() for row in coordinates)]
        sums = np.array(xp.stack(totals).tolist(), np.float32).reshape(k, -1)
        before, centres = centres, sums[:, 1:] / np.maximum(sums[:, :1], 1)
        if ((centres - before) ** 2).sum() <= SETTLED * sample.var(axis=0).mean():
            break
    return labels


def cuml_kmeans() -> Callable[[Array, int], Array]:
    import cupy

    allocator = cupy.cuda.get_allocator()
    from cuml.cluster import KMeans

    cupy.cuda.set_allocator(allocator)  # the import swaps CuPy's pool for RMM

    def labels(points: Array, k: int) -> Array:
        # Its tolerance is absolute, and it runs on a stream of its own.
        scaled = cupy.ascontiguousarray(points * np.float32(math.sqrt(len(points))))
        cupy.cuda.get_current_stream().synchronize()
        return KMeans(n_clusters=k, n_init=1, random_state=0, output_type="cupy").fit_predict(
            scaled
        )

    return labels


def on_gpu(with_cuml: bool) -> Pipeline:
    import cupy
    from cupyx.scipy.sparse import csr_matrix
    from cupyx.scipy.sparse.linalg import eigsh

    rounding = cuml_kmeans() if with_cuml else partial(kmeans, cupy)
    wait = cupy.cuda.runtime.deviceSynchronize
    return Pipeline(cupy, partial(adjacency, cupy, csr_matrix), eigsh, rounding, wait)


def runner(pipeline: Pipeline, model: SBM) -> Callable[[int], Sequence[Trial]]:
    if model.n > LARGEST_STOCK_CUPY:
        raise ValueError(f"CuPy's eigsh is unsafe at n={model.n}. Keep to {LARGEST_STOCK_CUPY}.")
    rng = pipeline.xp.random.default_rng(0)  # slow to make on a GPU, so the trials share one
    return lambda trials: [pipeline.trial(model, rng) for _ in range(trials)]


def measure(run: Callable[[int], Sequence[Trial]], model: SBM, seconds: float) -> dict[str, Any]:
    first = time_run(run, 1).seconds
    latency = time_alone(run, seconds)
    timing = time_warm(run, 2, seconds, rehearse=False)  # each trial is like the ones just run
    starting = {"latency": latency, "compile_seconds": max(first - latency, 0.0)}
    return summarise(model, timing) | starting
