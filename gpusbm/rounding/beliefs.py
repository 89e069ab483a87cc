"""The messages and beliefs of a batch, and one sweep of belief propagation over them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gpusbm.aliases import Flags, Floats
from gpusbm.backends import Array
from gpusbm.graphs.batch import Batch, chunk_count, size_class, sum_over_chunks
from gpusbm.rounding.likelihood import TINY, Fit
from gpusbm_kernels import messages as kernels
from gpusbm_kernels.messages import FIRST, LINE, LONGEST_RUN, RANGES, STAGES, TOTALS
from gpusbm_kernels.team import WIDEST_PACK

# Single precision must hold the ratio of any two chances, and what each lacks of 1.
LEAST_RATIO, HIGHEST_CHANCE = 1e-9, 1 - 1e-4
HIGHEST_RATE = 0.9  # with degree correction, where rates have no bound
PRIOR_NODES = 50  # in each range of θ, that are taken to have the blocks' overall shares
ENOUGH_NODES = 1 << 17  # to tell each range's shares


@dataclass(frozen=True, eq=False)
class Parameters:
    """A model for each graph: nodes i and j of blocks a and b are joined at θᵢ·θⱼ·rates[a, b]."""

    rates: Floats  # (graphs, k, k)
    sizes: Floats  # (graphs, k)
    slopes: Floats  # (graphs,): θ over a node's weight, or 0 where every θ is 1
    priors: Floats | None = None  # (graphs, RANGES + 1, k): the sizes in each range of θ

    @classmethod
    def of(cls, fit: Fit) -> Self:
        """For nodes that are weighted by their degrees."""
        blocks = fit.blocks
        mean = np.where(fit.corrected, blocks.volume / blocks.sizes.sum(axis=1) + TINY, 1)
        rates = fit.affinity * fit.rate * mean[:, None, None] ** 2
        return cls(rates, blocks.sizes, fit.corrected / mean)

    @cached_property
    def tables(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The chances, their ratios to the highest, the rates over them, and the log priors."""
        highest = np.maximum(self.rates.max(axis=(1, 2)), TINY**2)
        exposure = np.where(self.slopes > 0, np.maximum(highest / HIGHEST_RATE, 1), 1)
        ratios = np.maximum(self.rates / highest[:, None, None], LEAST_RATIO)
        chances = np.minimum(ratios * (highest / exposure)[:, None, None], HIGHEST_CHANCE)
        priors = self.sizes[:, None] if self.priors is None else self.priors
        return chances, ratios, exposure, np.log(np.maximum(priors, TINY))


class Beliefs:
    """The messages and beliefs of a batch. Nodes past `batch.fitted` inform no other."""

    def __init__(
        self, batch: Batch, start: Array, labels: Array, weights: Array, chosen: Flags
    ) -> None:
        """From (graphs, stride, k) beliefs, which it takes over. Only the chosen can be swept."""
        backend, (graphs, _, k) = batch.backend, start.shape
        self.batch, self.weights, self.labels = batch, weights, labels.copy()
        self.seen, self.fresh = start, start.copy()  # between stages, `fresh` has the ones before
        # The schedule goes by the nodes that inform others, so that probes cannot change it.
        informing = np.minimum(batch.nodes, batch.fitted or batch.nodes)
        self.size_class = nodes = size_class(int(informing[0]))
        # Several runs go to a stage.
        self.run = min(max(nodes // (8 * STAGES), 1), backend.layouts.stage_run())
        self.parts = backend.layouts.stage_teams(nodes)
        room = (batch.entries + (batch.nodes // self.run + 1) * WIDEST_PACK) * chosen
        self.ranges = np.array([0 * room, informing, informing, room.cumsum() - room]).T
        self.messages = backend.empty(int(room.sum()) * (k - 1), np.float32)
        self.tiles = backend.empty((graphs, self.parts, (FIRST + 3 * k) * LINE), np.float32)
        self.scratch = backend.empty((graphs, self.parts, self.run + 1, 2, k), np.float64)
        self.totals = backend.zeros((graphs, STAGES * self.parts, TOTALS, k), np.float64)
        self.sweeps = 0
        self.model: Parameters | None = None  # that of the field in `totals`

    def with_priors(self, model: Parameters) -> Parameters:
        """Degree correction takes a degree to say nothing of the block. This lets it have a say."""
        if not model.slopes.any():
            return model
        backend, (graphs, _, k) = self.batch.backend, self.seen.shape
        step = max(self.size_class // ENOUGH_NODES, 1)
        chunks = chunk_count(-(-self.weights.shape[1] // step))
        partials = backend.zeros((graphs, chunks, RANGES + 1, k), np.float64)
        backend.launch(
            kernels.tally_ranges, graphs, chunks,
            step, backend.upload(model.slopes), self.weights, self.seen, partials,
        )  # fmt: skip
        counts = backend.download(sum_over_chunks(backend, partials))
        shares = model.sizes / model.sizes.sum(axis=1, keepdims=True)
        corrected, sizes = model.slopes[:, None, None] > 0, model.sizes[:, None]
        priors = np.where(corrected, counts + PRIOR_NODES * shares[:, None], sizes)
        return Parameters(model.rates, model.sizes, model.slopes, priors)

    def sweep(
        self, model: Parameters, idle: Flags, damping: Floats, probes: bool = False
    ) -> tuple[Floats, Floats]:
        """Update each node once, or each probe. Returns the edges by label, and the `totals`."""
        batch, backend, (graphs, _, k) = self.batch, self.batch.backend, self.seen.shape
        upload, ranges = backend.upload, self.ranges
        if probes:
            ranges = np.column_stack([ranges[:, 1], batch.nodes, ranges[:, 2:]])
        known = self.sweeps > 0 and not probes  # or no belief holds a message to take out
        chances, ratios, exposure, priors = model.tables
        tables = upload(np.array([chances, ratios]).swapaxes(0, 1), np.float32)
        settings = upload(np.array([model.slopes == 0, model.slopes, exposure, damping]).T)
        resting, ranges, priors = upload(idle), upload(ranges), upload(priors)
        pairs = backend.zeros((graphs, self.parts, k, k), np.float64)
        constants = {"LABELS": 2} if k == 2 else {}
        first = 0 if model is self.model else -STAGES
        if probes:  # they are never published
            launches = [range(turn, turn + 1) for turn in range(0, 2 * STAGES, 2)]
        else:
            launches = [range(2 * STAGES)]
        launches = [range(-STAGES, 0, STAGES)] * (first < 0) + launches
        if self.parts == 1 and not probes:
            launches = [range(first, 2 * STAGES, 2 * STAGES - first)]
        for turns in launches:
            backend.launch_turns(
                kernels.take_turns, graphs, self.parts, turns,
                resting, batch.spans, batch.offsets, batch.columns, self.run, ranges,
                known, tables, priors, settings, self.weights, self.totals, self.seen,
                self.messages, self.tiles, self.scratch, pairs, self.fresh, self.labels,
                **constants,
            )  # fmt: skip
        self.model = model
        self.sweeps += 1
        edges = chances * backend.download(sum_over_chunks(backend, pairs))
        totals = backend.download(sum_over_chunks(backend, self.totals))
        return (edges + edges.swapaxes(1, 2)) / 2, totals


def beliefs_bytes(nodes: int, k: int) -> int:
    """The memory that one graph takes on any device, but for 4(k − 1) bytes an entry."""
    team = 4 * (FIRST + 3 * k) * LINE + 8 * k * (2 * LONGEST_RUN + 2 + STAGES * TOTALS + k)
    ranges = 8 * k * (RANGES + 1) * (chunk_count(min(nodes, 2 * ENOUGH_NODES)) + 1)
    return nodes * (12 * k + 12) + ranges + (size_class(nodes) // 1024 + 1) * team
