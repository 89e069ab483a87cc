"""SciPy and scikit-learn, tuned: float32, a loose tolerance, and one process for each core."""

import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing.synchronize import Barrier
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import eigsh
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from benchmarks.peers.pipeline import Pipeline, Trial, summarise
from benchmarks.processes import peak_memory
from gpusbm import SBM
from gpusbm.backends import Array, backend_for
from gpusbm.profiling import time_alone, time_warm

BYTES_PER_ENTRY = 28  # at a process's peak
WARM_UP = SBM.planted([50, 50], 0.5, 0.1)


def adjacency(rows: Array, columns: Array, n: int) -> Any:
    upper = csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=(n, n))
    return upper + upper.T


def kmeans(points: Array, k: int) -> Array:
    return KMeans(k, n_init=1, random_state=0).fit_predict(points)


PIPELINE = Pipeline(np, adjacency, eigsh, kmeans)


def trial(model: SBM, seed: int) -> Trial:
    return PIPELINE.trial(model, np.random.default_rng(seed))


def start_worker(everyone: Barrier) -> None:
    threadpool_limits(1)
    trial(WARM_UP, 0)
    everyone.wait()  # so that no worker is still importing when the clock starts


def trial_in_worker(model: SBM, seed: int) -> tuple[Trial, int, int]:
    return trial(model, seed), os.getpid(), peak_memory()


def time_with_threads(model: SBM, threads: int, seconds: float) -> float:
    with threadpool_limits(threads):
        trial(WARM_UP, 0)
        return time_alone(lambda _: trial(model, 0), seconds)


def measure(model: SBM, seconds: float) -> dict[str, Any]:
    cpu = backend_for("cpu")
    each = BYTES_PER_ENTRY * float(model.sizes @ model.expected_degrees)
    workers = min(cpu.workers, int(cpu.require_memory(each, "One SciPy trial") / each))
    context = multiprocessing.get_context("spawn")
    peaks: dict[int, int] = {}
    with ProcessPoolExecutor(workers, context, start_worker, (context.Barrier(workers),)) as pool:

        def run(trials: int, model: SBM = model) -> Sequence[Trial]:
            chunk = max(1, trials // (8 * workers))
            done = list(pool.map(partial(trial_in_worker, model), range(trials), chunksize=chunk))
            peaks.update({process: peak for _, process, peak in done})
            return [outcome for outcome, _, _ in done]

        run(4 * workers, WARM_UP)
        timing = time_warm(run, workers, seconds, rehearse=False)
    # A lone trial may use every core, but on small graphs the libraries' threads only slow it.
    latency = min(time_with_threads(model, count, seconds / 2) for count in {1, cpu.workers})
    usage = {"latency": latency, "workers": workers, "peak_memory": sum(peaks.values())}
    return summarise(model, timing, workers) | usage
