"""SciPy and scikit-learn, tuned: float32, a loose tolerance, and one process for each core."""

import contextlib
import multiprocessing
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing.synchronize import Barrier
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import eigsh
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from benchmarks.peers.every_method import EveryMethod
from benchmarks.peers.pipeline import Trial, summarise
from benchmarks.processes import peak_memory
from gpusbm import SBM
from gpusbm.backends import Array, backend_for
from gpusbm.profiling import time_alone, time_run, time_warm

BYTES_PER_ENTRY = 28  # at a process's peak
WARM_UP = SBM.planted([50, 50], 0.5, 0.1)


def adjacency(rows: Array, columns: Array, n: int) -> Any:
    upper = csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=(n, n))
    return upper + upper.T


def kmeans(points: Array, k: int) -> Array:
    return KMeans(k, n_init=1, random_state=0).fit_predict(points)


PIPELINE = EveryMethod(np, adjacency, eigsh, kmeans)


def trial(model: SBM, seed: int, method: str = "trimmed") -> Trial:
    return replace(PIPELINE, method=method).trial(model, np.random.default_rng(seed))


def labels(graph: Any, k: int, method: str) -> Array:
    pipeline = replace(PIPELINE, method=method)
    return pipeline.group(graph, pipeline.embed(graph, k, np.random.default_rng(0)), k)


def start_worker(everyone: Barrier) -> None:
    threadpool_limits(1)
    trial(WARM_UP, 0)
    everyone.wait()  # so that no worker is still importing when the clock starts


@contextlib.contextmanager
def warm_pool(workers: int) -> Iterator[ProcessPoolExecutor]:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, context, start_worker, (context.Barrier(workers),)) as pool:
        list(pool.map(partial(trial, WARM_UP), range(4 * workers)))
        yield pool


def trial_in_worker(model: SBM, method: str, seed: int) -> tuple[Trial, int, int]:
    return trial(model, seed, method), os.getpid(), peak_memory()


def throughput(model: SBM, seconds: float, method: str = "trimmed") -> dict[str, Any]:
    cpu = backend_for("cpu")
    each = BYTES_PER_ENTRY * float(model.sizes @ model.expected_degrees)
    workers = min(cpu.workers, int(cpu.require_memory(each, "One SciPy trial") / each))
    peaks: dict[int, int] = {}
    with warm_pool(workers) as pool:

        def run(trials: int) -> Sequence[Trial]:
            work, chunk = partial(trial_in_worker, model, method), max(1, trials // (8 * workers))
            done = list(pool.map(work, range(trials), chunksize=chunk))
            peaks.update({process: peak for _, process, peak in done})
            return [outcome for outcome, _, _ in done]

        timing = time_warm(run, workers, seconds, rehearse=False)
    usage = {"workers": workers, "peak_memory": sum(peaks.values())}
    return summarise(model, timing, workers) | usage


def time_with_threads(model: SBM, threads: int, seconds: float) -> float:
    with threadpool_limits(threads):
        trial(WARM_UP, 0)
        return time_alone(lambda _: trial(model, 0), seconds)


def measure(model: SBM, seconds: float) -> dict[str, Any]:
    found = throughput(model, seconds)
    # A lone trial may use every core, but on small graphs the libraries' threads only slow it.
    threads = {1, backend_for("cpu").workers}
    times = (time_with_threads(model, count, seconds / 2) for count in threads)
    return found | {"latency": min(times)}


def error_rate(trials: int, model: SBM) -> float:
    return sum(trial(model, seed).errors for seed in range(trials)) / (trials * model.n)


def grid(models: Sequence[SBM], trials: int) -> tuple[float, list[float]]:
    """The seconds that so many trials of every model take, and each model's error rate."""
    with warm_pool(backend_for("cpu").workers) as pool:
        timing = time_run(lambda count: list(pool.map(partial(error_rate, count), models)), trials)
    return timing.seconds, timing.result
