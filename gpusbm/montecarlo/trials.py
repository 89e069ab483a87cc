"""Running trials: sample, cluster and score, a batch at a time."""

import collections
import dataclasses
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusbm.backends import Backend
from gpusbm.backends.base import size_in_words
from gpusbm.graphs.sampling import graph_bytes, sample_batch
from gpusbm.methods import Method
from gpusbm.model import SBM
from gpusbm.montecarlo.scoring import block_errors, contingency
from gpusbm.rounding.lloyd import kmeans_bytes
from gpusbm.spectral.lanczos import Solver, solver_bytes

# A trial has collapsed when some block is found hardly better than by guessing.
COLLAPSE = 0.75  # of the share that guessing gets wrong
SHARED_GRAPH_BYTES = 64 << 20  # larger graphs are run one at a time, by all the threads


@dataclass(frozen=True, eq=False)
class Tally:
    """What consecutive trials gave. Tallies add, so batches and rounds merge alike."""

    errors: NDArray[np.int64]  # for each trial; the rest are sums over the trials
    block_errors: NDArray[np.int64]
    collapsed: int
    unconverged: int
    products: int
    trimmed_trials: int
    trimmed_nodes: int
    tau: float  # the lowest

    @classmethod
    def merge(cls, tallies: Sequence["Tally"]) -> "Tally":
        names = [field.name for field in dataclasses.fields(cls)]
        columns: dict[str, Any] = {
            name: [getattr(each, name) for each in tallies] for name in names
        }
        errors, tau = np.concatenate(columns.pop("errors")), min(columns.pop("tau"))
        sums: dict[str, Any] = {name: sum(each) for name, each in columns.items()}
        return cls(errors=errors, tau=tau, **sums)


@dataclass(frozen=True)
class Experiment:
    """Everything that decides the outcome of each trial."""

    model: SBM
    method: Method
    solver: Solver
    seed: int

    def trial_bytes(self, backend: Backend) -> float:
        n, k = self.model.n, self.model.k
        work = max(solver_bytes(backend, n, k, self.solver.tol), kmeans_bytes(n, k))
        return graph_bytes(self.model) + work

    def run_batch(self, backend: Backend, trials: range) -> Tally:
        model, k = self.model, self.model.k
        with backend.current():
            batch = sample_batch(backend, model, self.seed, trials)
            embedding = self.method.embed(batch, k, self.solver)
            labels = self.method.round(batch, embedding, k, self.solver.seed)
            errors = block_errors(
                contingency(backend, labels, model.sizes, k), self.method.relabelled
            )
        return Tally(
            errors=errors.sum(axis=1),
            block_errors=errors.sum(axis=0),
            collapsed=int((errors > COLLAPSE * (1 - 1 / k) * model.sizes).any(axis=1).sum()),
            unconverged=int((~embedding.converged).sum()),
            products=int(embedding.products.sum()),
            trimmed_trials=int((embedding.trimmed > 0).sum()),
            trimmed_nodes=int(embedding.trimmed.sum()),
            tau=float(embedding.tau.min()),
        )


class Runner:
    """Runs an experiment's trials in batches that suit the device. Their size changes no result."""

    def __init__(
        self,
        experiment: Experiment,
        backend: Backend,
        batch_size: int | None = None,
        max_memory: float | None = None,
    ) -> None:
        self.experiment, self.backend = experiment, backend
        each = experiment.trial_bytes(backend)
        room = max(int(0.9 * backend.require_memory(each, "One trial", max_memory) / each), 1)
        self.workers = min(backend.workers, room) if each < SHARED_GRAPH_BYTES else 1
        fastest = max(int(backend.batch_bytes() / each), 1)
        self.batch_size = min(batch_size or fastest, room // self.workers)

    def run(self, trials: range) -> Iterator[Tally]:
        """The tallies of consecutive batches, in order."""
        if self.workers > 1 and len(trials) >= self.workers:
            return self.side_by_side(trials)
        return self.one_by_one(trials)

    def one_by_one(self, trials: range) -> Iterator[Tally]:
        while trials:
            batch = trials[: self.batch_size]
            try:
                tally = self.experiment.run_batch(self.backend, batch)
            except MemoryError as error:  # others may have taken memory since it was counted
                if len(batch) == 1:
                    needed = size_in_words(self.experiment.trial_bytes(self.backend))
                    raise MemoryError(
                        f"One trial needs about {needed}, and {self.backend.name} ran out of "
                        "memory. Free some, or use fewer nodes or edges."
                    ) from error
                self.batch_size = len(batch) // 2
                continue
            yield tally
            trials = trials[len(batch) :]

    def side_by_side(self, trials: range) -> Iterator[Tally]:
        size = min(self.batch_size, len(trials) // self.workers)
        backend = self.backend.for_one_worker()
        queue: collections.deque[Future[Tally]] = collections.deque()
        pool = ThreadPoolExecutor(self.workers, "gpusbm")
        try:
            for start in range(0, len(trials), size):
                batch = trials[start : start + size]
                queue.append(pool.submit(self.experiment.run_batch, backend, batch))
                if len(queue) > 2 * self.workers:
                    yield queue.popleft().result()
            while queue:
                yield queue.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
