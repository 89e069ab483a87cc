"""Monte Carlo estimates of a method's error rate, and when to stop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from gpusbm import checks
from gpusbm.backends import backend_for
from gpusbm.graphs.tau import Tau, with_model
from gpusbm.methods import make_method
from gpusbm.model import SBM, require_model
from gpusbm.montecarlo.result import Estimate, Interrupted
from gpusbm.montecarlo.trials import Experiment, Runner, Tally
from gpusbm.spectral.lanczos import DEFAULT_TOL, Solver

DEFAULT_PRECISION = 0.05
MAX_TRIALS = 10**9  # each keeps its count of errors
PATIENCE = 2e9  # nodes and entries that a run may go through when no limit was given


def estimate(
    model: SBM,
    method: str = "trimmed",
    estimator: str = "auto",
    trials: int | None = None,
    precision: float | None = None,
    seed: int | None = None,
    device: str = "auto",
    *,
    tau: Tau | None = None,
    c: float | None = None,
    ties: str | None = None,
    kmeans_engine: str | None = None,
    tol: float = DEFAULT_TOL,
    max_iter: int | None = None,
    threads: int | None = None,
    batch_size: int | None = None,
    max_memory: float | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Estimate:
    """Estimate the share of nodes that a method misclusters on a model.

    Parameters
    ----------
    model : SBM
    method, tau, c, kmeans_engine, tol, max_iter
        As in `cluster`, except that ``tau="theorem"`` is 20np from the model's largest p.
        There are also three yardsticks that are told the truth: "oracle" (the centre nearest to a
        row of AU*), "oracle-likelihood" (the most likely block, given all other labels) and
        "oracle-kmeans" ("trimmed", started from the true blocks' centres).
    ties : "error", "half" or "correct", optional
        How a tie counts: by default "error" for "oracle" and "half" for "oracle-likelihood".
    estimator : "auto" or "plain"
    trials : int, optional
        Stop after this many graphs.
    precision : float, optional
        Stop once half the interval's width is this share of the rate. With neither limit the run
        aims for 0.05, within a fixed amount of work.
    seed : int, optional
        Trial t clusters ``sample(model, seed, t)``. Without a seed a fresh one is drawn.
    device : "auto", "cpu", "gpu" or "cuda:N"
    threads, batch_size, max_memory : optional
        CPU threads, graphs at a time, and a cap in bytes. They change no result.
    progress : callable, optional
        Called with the trials done and the trials planned so far.

    Raises
    ------
    Interrupted
        On Ctrl-C, with the estimate so far.

    Examples
    --------
    >>> from gpusbm import SBM
    >>> result = estimate(SBM.planted([500, 500], 0.03, 0.01), trials=200, seed=1)
    >>> round(result.rate, 2)
    0.02
    """
    started = time.perf_counter()
    require_model(model)
    checks.one_of("estimator", estimator, ("auto", "plain"))
    tau = None if tau is None else with_model(tau, model)
    experiment = Experiment(
        model,
        make_method(method, model.k, model, tau=tau, c=c, ties=ties, kmeans_engine=kmeans_engine),
        Solver.checked(tol, max_iter, seed=0),
        checks.seed_or_fresh(seed),
    )
    goal = Goal.checked(model, trials, precision)
    if batch_size is not None:
        batch_size = checks.whole("batch_size", batch_size)
    if max_memory is not None:
        max_memory = checks.between("max_memory", max_memory, 0, math.inf)
    backend = backend_for(device, threads)
    runner = Runner(experiment, backend, batch_size, max_memory)
    tallies: list[Tally] = []

    def so_far(stopped: str) -> Estimate:
        seconds = time.perf_counter() - started
        return Estimate.from_tally(
            experiment, Tally.merge(tallies), stopped=stopped, device=backend.name, seconds=seconds
        )

    done, planned = 0, goal.first_round()
    try:
        while True:
            for tally in runner.run(range(done, planned)):
                tallies.append(tally)
                done += len(tally.errors)
                if progress:
                    progress(done, planned)
            result = so_far("")
            if stopped := goal.reason_to_stop(result):
                return so_far(stopped)
            planned = goal.next_round(result)
    except KeyboardInterrupt:
        raise Interrupted(so_far("interrupt") if tallies else None) from None


@dataclass(frozen=True)
class Goal:
    """When to stop. The rounds follow from the counts alone, so one seed stops at one place."""

    trials: int | None
    precision: float | None
    least: int  # trials before a precision is believed
    patience: int  # trials after which a run that was given no limit, or sees no error, ends
    open_ended: bool  # a precision was given, and no limit on the trials

    @classmethod
    def checked(cls, model: SBM, trials: int | None, precision: float | None) -> "Goal":
        open_ended = trials is None and precision is not None
        if trials is not None:
            trials = checks.whole("trials", trials, 1, MAX_TRIALS)
        if precision is not None:
            precision = checks.between("precision", precision, 1e-6, 1)
        elif trials is None:
            precision = DEFAULT_PRECISION
        least = 32 if model.n < 100_000 else 10
        work = float(model.sizes @ (1 + model.expected_degrees)) + 10_000
        return cls(trials, precision, least, max(int(PATIENCE / work), least), open_ended)

    def limit(self, seen_errors: bool) -> int:
        return self.trials or (MAX_TRIALS if self.open_ended and seen_errors else self.patience)

    def first_round(self) -> int:
        limit = self.limit(seen_errors=False)
        return limit if self.precision is None else min(self.least, limit)

    def shortfall(self, result: Estimate) -> float:
        """Half the interval's width, as a multiple of what is wanted."""
        if self.precision is None or result.rate == 0:
            return math.inf
        return (result.high - result.low) / (2 * result.rate * self.precision)

    def reason_to_stop(self, result: Estimate) -> str | None:
        if self.shortfall(result) <= 1 and result.trials >= self.least:
            return "precision"
        if result.trials >= self.limit(result.rate > 0):
            return "trials" if self.trials else "limit"
        return None

    def next_round(self, result: Estimate) -> int:
        growth = min(max(1.05 * self.shortfall(result) ** 2, 1.1), 4)
        return min(math.ceil(growth * result.trials), self.limit(result.rate > 0))
