"""Running trials: sample, cluster and score, a batch at a time."""

import collections
import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gpusbm.backends import Array, Backend, stopwatch
from gpusbm.backends.memory import in_batches
from gpusbm.graphs.batch import Batch
from gpusbm.methods import Method
from gpusbm.methods.base import Embedding, Equations
from gpusbm.methods.custom import ONE_AT_A_TIME
from gpusbm.models.sampling import graph_bytes, sample_batch, sampling_bytes
from gpusbm.models.sbm import SBM, describe
from gpusbm.montecarlo.intervals import Sums, pooled
from gpusbm.montecarlo.margins import evidence_of, is_measured, margins, share_of_collapse
from gpusbm.montecarlo.scores import PER_TRIAL
from gpusbm.montecarlo.tilted.weights import ProbeSums
from gpusbm.scores.agreement import agreement
from gpusbm.scores.errors import block_errors, block_moments, contingency, right_labels
from gpusbm.spectral.lanczos import Solver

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
    evidence: Sums  # of collapses: the errors of those that showed, and the others' margins
    scores: dict[str, NDArray[Any]]  # for each trial
    seconds: float  # in the method
    light: Sequence[ProbeSums] = ()  # of the graphs with few probes, if the trials had any
    heavy: Sequence[ProbeSums] = ()

    @property
    def per_trial(self) -> dict[str, NDArray[Any]]:
        return {name: self.scores[name] for name in PER_TRIAL}

    @classmethod
    def merge(cls, tallies: Sequence["Tally"]) -> "Tally":
        names = [field.name for field in dataclasses.fields(cls)]
        columns: dict[str, Any] = {
            name: [getattr(each, name) for each in tallies] for name in names
        }
        errors, tau = np.concatenate(columns.pop("errors")), min(columns.pop("tau"))
        evidence = pooled(*columns.pop("evidence"))
        parts = columns.pop("scores")
        scores = {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}
        light, heavy = (list(itertools.chain(*columns.pop(name))) for name in ("light", "heavy"))
        sums: dict[str, Any] = {name: sum(each) for name, each in columns.items()}
        return cls(
            errors=errors,
            tau=tau,
            evidence=evidence,
            scores=scores,
            light=light,
            heavy=heavy,
            **sums,
        )


@dataclass(frozen=True, eq=False)
class Scored:
    """A clustered batch, scored on the model's own nodes."""

    embedding: Embedding
    labels: Array
    right: NDArray[np.int64]  # (graphs, k): each block's label
    errors: NDArray[np.int64]  # (graphs, k)
    collapsed: NDArray[np.bool_]
    tables: NDArray[np.int64]  # (graphs, k, clusters)
    seconds: float


@dataclass(frozen=True)
class Experiment:
    """Everything that decides the outcome of each trial."""

    model: SBM
    method: Method
    solver: Solver
    seed: int
    point: str = ""  # a sweep's axes there, for messages
    # Only for a graph that the model did not give, and whose blocks merely have its sizes.
    by_block: Array | None = None  # the nodes, block by block

    @property
    def collapsible(self) -> bool:
        return self.method.collapsible and (self.model.k > 1 or not self.method.at_most_k)

    def trial_bytes(self, backend: Backend) -> float:
        return self.bytes_for(backend, self.model)

    def bytes_for(self, backend: Backend, source: SBM) -> float:
        """The memory that it takes to sample one graph from `source` and cluster it."""
        work = self.method.bytes_for(backend, source.n, self.model.k, self.solver.tol)
        if each := self.method.entry_bytes(self.model.k):
            work += int(each * source.sizes @ source.expected_degrees)
        return max(graph_bytes(source) + work, sampling_bytes(backend, source))

    def cluster(self, batch: Batch) -> Scored:
        sizes, k = self.model.sizes, self.model.k
        # A function's wait for its turn is no part of its time.
        with ONE_AT_A_TIME if self.method.users_own else contextlib.nullcontext():
            started = stopwatch.now()
            embedding = self.method.embed(batch, k, self.solver)
            labels = self.method.round(batch, embedding, k, self.solver.seed)
            batch.backend.synchronize()
            seconds = stopwatch.now() - started
        if self.by_block is not None:
            labels = labels[:, self.by_block]
        clusters = k if self.method.at_most_k else max(int(labels.max()) + 1, k)
        tables = contingency(batch.backend, labels, sizes, clusters)
        right = right_labels(tables, self.method.relabelled)
        errors = block_errors(tables, right)
        collapsed = share_of_collapse(errors, sizes) > 1
        return Scored(embedding, labels, right, errors, collapsed, tables, seconds)

    def measure(
        self, batch: Batch, found: Scored, graphs: NDArray[np.int64]
    ) -> NDArray[np.int64] | None:
        """How far some graphs of a batch were from collapse. None if the method cannot say."""
        embedding, shape = found.embedding, found.embedding.eigenvalues.shape
        if (equations := self.method.equations(batch, embedding)) is None:
            return None
        own = Equations(*(np.broadcast_to(each, shape)[graphs] for each in equations))
        sizes, errors = self.model.sizes, found.errors[graphs]
        rows = block_moments(batch.backend, embedding.coordinates, graphs, shape[1], sizes)
        return margins(self.model, self.solver.tol, own, *rows, errors)

    def run_batch(self, backend: Backend, trials: range) -> Tally:
        with backend.current():
            return self.tally(sample_batch(backend, self.model, self.seed, trials), trials)

    @contextlib.contextmanager
    def naming(self, trials: range, what: str = "trial") -> Iterator[None]:
        """Add to a function's exception what it takes to meet it again."""
        try:
            yield
        except Exception as error:
            if (at := vars(error).pop("graph_at", None)) is not None:
                error.add_note(
                    f"In method {self.method.name!r} at {self.point or describe(self.model)}: "
                    f"seed={self.seed}, {what}={trials[at]}."
                )
            raise

    def tally(self, batch: Batch, trials: range) -> Tally:
        with self.naming(trials):
            found = self.cluster(batch)
        embedding, errors = found.embedding, found.errors.sum(axis=1)
        graphs, measured = np.flatnonzero(is_measured(trials, self.model.n)), None
        if self.collapsible and len(graphs) and self.by_block is None:
            measured = self.measure(batch, found, graphs)
        evidence = evidence_of(errors, found.collapsed, ~embedding.converged, measured)
        if not self.collapsible:
            evidence["uncollapsible"] = len(trials)
        return Tally(
            errors=errors,
            block_errors=found.errors.sum(axis=0),
            collapsed=int(found.collapsed.sum()),
            unconverged=int((~embedding.converged).sum()),
            products=int(embedding.products.sum()),
            trimmed_trials=int((embedding.trimmed > 0).sum()),
            trimmed_nodes=int(embedding.trimmed.sum()),
            tau=float(embedding.tau.min()),
            evidence=evidence,
            scores=agreement(found.tables, errors),
            seconds=found.seconds,
        )


class Job[BatchResult](Protocol):
    """Numbered trials that can run in batches."""

    def trial_bytes(self, backend: Backend) -> float: ...

    def run_batch(self, backend: Backend, trials: range) -> BatchResult: ...


class Runner[BatchResult](Protocol):
    """Runs a job's trials, here or elsewhere. How it divides them changes no result."""

    @property
    def device(self) -> str: ...

    def run(self, trials: range) -> Iterator[BatchResult]:
        """The outcomes of consecutive batches, in order."""


class LocalRunner[BatchResult]:
    """Runs a job's trials in this process, in batches that suit the device."""

    def __init__(
        self,
        experiment: Job[BatchResult],
        backend: Backend,
        batch_size: int | None = None,
        max_memory: float | None = None,
        granted: float | None = None,  # bytes known to be free; asking is slow beside a small job
    ) -> None:
        self.experiment, self.backend, self.device = experiment, backend, backend.name
        self.needed = each = experiment.trial_bytes(backend)
        self.memory = granted or backend.require_memory(each, "One trial", max_memory)
        room = max(int(0.9 * self.memory / each), 1)
        self.workers = min(backend.workers, room) if each < SHARED_GRAPH_BYTES else 1
        fastest = max(int(backend.batch_bytes() / each), 1)
        self.has_spare = room >= 4 * self.workers
        self.batch_size = min(batch_size or fastest, room // self.workers)

    def run(self, trials: range) -> Iterator[BatchResult]:
        if self.workers > 1 and len(trials) >= self.workers:
            return self.side_by_side(trials)
        return self.one_by_one(trials)

    def one_by_one(self, trials: range) -> Iterator[BatchResult]:
        backend = self.backend.for_like_batches() if self.has_spare else self.backend
        work = functools.partial(self.experiment.run_batch, backend)
        done = in_batches(work, trials, self.batch_size, self.backend, self.needed, "One trial")
        return (outcome for _, outcome in done)

    def side_by_side(self, trials: range) -> Iterator[BatchResult]:
        rounds = -(-len(trials) // (self.batch_size * self.workers))
        size = -(-len(trials) // (rounds * self.workers))  # so that all the workers end together
        backend = self.backend.for_one_worker()
        queue: collections.deque[Future[BatchResult]] = collections.deque()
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
