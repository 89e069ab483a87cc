"""Where the time of a Monte Carlo run goes. The algorithms do not know that they are timed."""

import collections
import math
import statistics
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

from gpusbm import checks
from gpusbm.backends import Array, Backend, Kernel, backend_for
from gpusbm.methods import make_method
from gpusbm.models.sbm import SBM
from gpusbm.montecarlo.estimation import estimate
from gpusbm.montecarlo.result import Estimate
from gpusbm.montecarlo.trials import Experiment, LocalRunner
from gpusbm.spectral.lanczos import DEFAULT_TOL, Solver

__all__ = ["Profile", "profile"]


# By a kernel's module. Any other, such as a sum over chunks, belongs to the stage that it follows.
STAGES = {
    "edges": "sample",
    "sorting": "sample",
    "degrees": "trim",
    "survey": "product",
    "relaxation": "product",
    "product": "product",
    "tiles": "product",
    "basis": "orthogonalise",
    "orthogonalise": "orthogonalise",
    "ritz": "ritz",
    "coreset": "kmeans",
    "starts": "kmeans",
    "lloyd": "kmeans",
    "counts": "score",
}
MAX_GROWTH = 30  # of the trials from one run to the next: a tiny run says little of a large one
MAX_REPEATS = 9


@dataclass(frozen=True)
class Profile:
    """Timings of one model on one device. Times are wall seconds."""

    device: str
    hardware: str
    trials: int
    trials_per_second: float  # of a warm `estimate`, with nothing instrumented
    latency: float  # of a warm `estimate` of one trial
    compile_seconds: float  # what the first trial took beyond that, to compile or load kernels
    stages: dict[str, float]  # for each trial, from a run that waits for every kernel
    kernels: dict[str, float]  # the same, for each kernel
    launches: dict[str, int]  # of each kernel, in the whole of that run
    products: float  # in the mean trial
    rate: float
    low: float
    high: float
    seed: int


def profile(
    model: SBM,
    device: str = "auto",
    *,
    trials: int | None = None,
    seconds: float = 1.0,
    seed: int = 0,
    threads: int | None = None,
) -> Profile:
    """Time `estimate` with its default method.

    Parameters
    ----------
    model : SBM
    device : "auto", "cpu", "gpu" or "cuda:N"
    trials : int, optional
        Graphs in each timed run; by default as many as take about `seconds`.
    seconds : float
    seed : int
    threads : int, optional

    Examples
    --------
    >>> found = profile(SBM.planted([100, 100], 0.5, 0.1), trials=2)
    >>> list(found.stages)[:3]
    ['sample', 'trim', 'product']
    """
    seconds = checks.between("seconds", seconds, 0, 3600)
    trials = None if trials is None else checks.whole("trials", trials)

    def run(count: int) -> Estimate:
        return estimate(model, "trimmed", "plain", count, seed=seed, device=device, threads=threads)

    first = time_run(run, 1).seconds
    latency = time_alone(run, seconds)
    warm = time_warm(run, trials or 2, 0 if trials else seconds)
    result, backend = warm.result, backend_for(device, threads)
    solver = Solver.checked(DEFAULT_TOL, None, seed=0)
    experiment = Experiment(model, make_method(result.method, model.k), solver, result.seed)
    watch = Stopwatch(backend)
    runner = LocalRunner(experiment, cast(Backend, watch))
    wall = time_run(lambda count: list(runner.run(range(count))), warm.trials).seconds
    spent = watch.spent("stage", warm.trials)
    stages = {stage: spent[stage] for stage in (*STAGES.values(), "transfer")}
    stages["other"] = wall / warm.trials - sum(stages.values())  # Python, array operations, idling
    return Profile(
        device=backend.name,
        hardware=backend.hardware(),
        trials=warm.trials,
        trials_per_second=warm.trials / warm.seconds,
        latency=latency,
        compile_seconds=max(first - latency, 0.0),
        stages=stages,
        kernels={name: each for name, each in watch.spent("kernel", warm.trials).items() if name},
        launches=dict(collections.Counter(lap.kernel for lap in watch.laps if lap.kernel)),
        products=result.products,
        rate=result.rate,
        low=result.low,
        high=result.high,
        seed=result.seed,
    )


@dataclass(frozen=True)
class Timing[T]:
    trials: int
    seconds: float
    result: T


def time_run[T](run: Callable[[int], T], trials: int) -> Timing[T]:
    started = time.perf_counter()
    result = run(trials)
    return Timing(trials, time.perf_counter() - started, result)


def time_alone(run: Callable[[int], object], seconds: float) -> float:
    """The median time of one trial, over as many repeats as fit in `seconds`."""
    times = [time_run(run, 1).seconds]
    while sum(times) < seconds and len(times) < MAX_REPEATS:
        times.append(time_run(run, 1).seconds)
    return statistics.median_low(times)


def time_warm[T](
    run: Callable[[int], T], least: int, seconds: float, *, rehearse: bool = True
) -> Timing[T]:
    """A run of a multiple of `least` trials that takes about `seconds`.

    A new batch size may compile or allocate, so the run that counts repeats a rehearsal.
    """
    trials, warm = least, not rehearse
    while True:
        timing = time_run(run, trials)
        if timing.seconds < seconds / 2:
            trials *= math.ceil(min(seconds / timing.seconds, MAX_GROWTH))
            warm = not rehearse
        elif warm:
            return timing
        else:
            warm = True


class Lap(NamedTuple):
    thread: int
    stage: str
    kernel: str | None  # None for a transfer
    seconds: float


@dataclass
class Stopwatch:
    """Stands for a backend, and times each of its launches and transfers."""

    backend: Backend
    laps: list[Lap] = field(default_factory=list)
    latest: dict[int, str] = field(default_factory=dict)  # each thread's stage

    def __getattr__(self, name: str) -> Any:
        return getattr(self.backend, name)

    def for_like_batches(self) -> "Stopwatch":
        return replace(self, backend=self.backend.for_like_batches())

    def for_one_worker(self) -> "Stopwatch":
        return replace(self, backend=self.backend.for_one_worker())

    def launch(self, kernel: Kernel, *arguments: Any, **constants: Any) -> None:
        self.lap(lambda: self.backend.launch(kernel, *arguments, **constants), kernel)

    def launch_turns(self, kernel: Kernel, *arguments: Any, **constants: Any) -> None:
        self.lap(lambda: self.backend.launch_turns(kernel, *arguments, **constants), kernel)

    def upload(self, values: Any, dtype: Any = None) -> Array:
        return self.lap(lambda: self.backend.upload(values, dtype))

    def download(self, array: Array) -> Any:
        return self.lap(lambda: self.backend.download(array))

    def lap[T](self, work: Callable[[], T], kernel: Kernel | None = None) -> T:
        thread, stage, name = threading.get_ident(), "transfer", None
        if kernel:
            module, name = kernel.__module__.rpartition(".")[2], kernel.__name__
            stage = self.latest[thread] = STAGES.get(module) or self.latest.get(thread, "other")
        self.backend.synchronize()
        started, result = time.perf_counter(), work()
        self.backend.synchronize()
        self.laps.append(Lap(thread, stage, name, time.perf_counter() - started))
        return result

    def spent(self, by: str, trials: int) -> dict[str, float]:
        """A trial's seconds by a field of the laps. Batches side by side share the wall's time."""
        spent: dict[str, float] = collections.defaultdict(float)
        threads = len({lap.thread for lap in self.laps})
        for lap in self.laps:
            spent[getattr(lap, by)] += lap.seconds / threads / trials
        return spent
