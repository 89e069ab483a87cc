"""The block model that a labelling implies, and how likely it makes the graph."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gpusbm.aliases import Flags, Floats
from gpusbm.backends import Array
from gpusbm.graphs.batch import Batch, chunk_count, sum_over_chunks
from gpusbm.graphs.degrees import Degrees
from gpusbm_kernels.blocks import tally_clusters

PRIOR_EDGES = 10  # a pair of clusters with far fewer edges takes the rate that all pairs share
UNEVEN = 0.02  # the divergence of the clusters' shares from even ones: that of 60 and 40%
TINY = 1e-9


@dataclass(frozen=True, eq=False)
class Blocks:
    """Each graph's totals by cluster, in `Degrees.unit`s and without loops."""

    edges: Floats  # (graphs, k, k); the diagonal counts both ends
    sizes: Floats  # (graphs, k)
    squares: Floats  # (graphs, k) sums of squared degrees

    @classmethod
    def tally(cls, batch: Batch, labels: Array, sums: Array, unit: Floats) -> Self:
        """From the labels' `neighbour_sums`."""
        backend, (graphs, k, _), chunks = batch.backend, sums.shape, chunk_count(batch.stride)
        partials = backend.zeros((graphs, chunks, k, k + 2), np.float64)
        backend.launch(tally_clusters, graphs, chunks, batch.spans, labels, sums, partials)
        table, unit = backend.download(sum_over_chunks(backend, partials)), unit[:, None]
        return cls(table[..., :k] / unit[..., None], table[..., k], table[..., -1] / unit**2)

    @cached_property
    def volumes(self) -> Floats:
        return np.asarray(self.edges.sum(axis=2))

    @cached_property
    def volume(self) -> Floats:
        return np.asarray(self.volumes.sum(axis=1))

    @cached_property
    def pairs(self) -> Floats:
        """(graphs, k, k): the ordered pairs of distinct nodes."""
        return pair_products(self.sizes, self.sizes)

    @property
    def filled(self) -> Floats:
        """The entries' squares add up to the volume. Their means explain this much of it."""
        return total(self.edges**2 / np.maximum(self.pairs, 1))

    @cached_property
    def entropy(self) -> Floats:
        """What it takes to name every node's label."""
        return -total(log_ratios(self.sizes, total(self.sizes)[:, None]))

    @property
    def uneven(self) -> Flags:
        """Whether the sizes differ by more than a first stage's errors could make them."""
        k, nodes = self.sizes.shape[1], self.sizes.sum(axis=1)
        return np.asarray(log_ratios(self.sizes, nodes[:, None] / k).sum(axis=1) > UNEVEN * nodes)

    def overdispersion(self, degrees: Degrees) -> Floats:
        """The variance of degrees within the clusters, over that of a plain model."""
        scatter = (self.squares - self.volumes**2 / np.maximum(self.sizes, 1)).sum(axis=1)
        volume = self.volume
        plain = np.where(degrees.unweighted, volume - self.filled, volume * degrees.dispersion)
        return np.asarray(scatter / (plain + TINY * (volume + 1)))

    def updated(self, other: "Blocks", chosen: Flags) -> "Blocks":
        """These totals, with the other's for the chosen graphs."""
        if chosen.all():
            return other
        edges = np.where(chosen[:, None, None], other.edges, self.edges)
        sizes = np.where(chosen[:, None], other.sizes, self.sizes)
        return Blocks(edges, sizes, np.where(chosen[:, None], other.squares, self.squares))


class Fit:
    """A block model for each graph, fitted to its totals.

    Where `corrected`, (graphs,), each node has a degree of its own (Karrer and Newman's model).
    Otherwise the nodes of a cluster are alike, and without weights each pair is a Bernoulli trial.
    All else is a Poisson count, with the log-likelihood divided by the graph's dispersion.
    """

    def __init__(self, blocks: Blocks, degrees: Degrees, corrected: Flags) -> None:
        self.blocks, self.corrected = blocks, corrected
        self.bernoulli = degrees.unweighted & ~corrected
        self.dispersion = np.where(self.bernoulli, 1, degrees.dispersion)
        exposure = blocks.pairs
        if corrected.any():
            by_degree = pair_products(blocks.volumes, blocks.squares)
            exposure = np.where(corrected[:, None, None], by_degree, exposure)
        exposure = exposure + TINY
        self.rate = ((blocks.volume + TINY) / total(exposure))[:, None, None]
        self.chance = exposure * self.rate  # the edges that clusters would share by chance

    def evidence(self) -> Floats:
        """The log-likelihood of the edges given the labels, less that under a single cluster."""
        return self._evidence

    @cached_property
    def _evidence(self) -> Floats:
        edges, pairs = self.blocks.edges, self.blocks.pairs
        table = log_ratios(edges, self.chance)
        if self.bernoulli.any():
            table += log_ratios(pairs - edges, pairs - self.chance) * self.bernoulli[:, None, None]
        return np.asarray(total(table) / 2 / self.dispersion)

    @cached_property
    def likelihood(self) -> Floats:
        """That of edges and labels together, less what no labelling changes."""
        sizes = self.blocks.sizes
        return np.asarray(self.evidence() + (sizes * np.log(np.maximum(sizes, 1))).sum(axis=1))

    @cached_property
    def shared(self) -> tuple[Floats, Floats]:
        """Edges over chance, within all clusters and across all, as (graphs, 1, 1)."""
        edges, chance = self.blocks.edges.trace(0, 1, 2), self.chance.trace(0, 1, 2)
        half, volume = self.dispersion / 2, self.blocks.volume
        within = (edges + half) / (chance + half)
        across = (volume - edges + half) / (volume - chance + half)
        return within[:, None, None], across[:, None, None]

    @cached_property
    def affinity(self) -> Floats:
        """(graphs, k, k): edges over chance, drawn toward the `shared` ratios."""
        shared = np.where(same_cluster(self.blocks.sizes.shape[1]), *self.shared)
        prior = PRIOR_EDGES * self.dispersion[:, None, None]
        return np.asarray((self.blocks.edges + prior) / (self.chance + prior / shared))

    def scores(self, priors: bool = True) -> tuple[Floats, Floats]:
        """What turns a node's edges to each cluster into the log-likelihood of each label.

        The slopes are (graphs, label, cluster). The intercepts are (graphs, present label, label),
        because a node is not its own neighbour. Without `priors`, sizes count for nothing.
        """
        blocks, dispersion = self.blocks, self.dispersion[:, None, None]
        corrected, bernoulli = self.corrected[:, None, None], self.bernoulli[:, None, None]
        affinity, sizes = self.affinity, np.maximum(blocks.sizes, 1)[:, None]
        rates = affinity * self.rate
        # What a pair of nodes costs if it has no edge; with degrees, what a pair of ends does.
        costs = np.where(bernoulli, -np.log1p(-np.minimum(rates, 1 - TINY)), rates)
        masses = np.where(corrected, blocks.volumes[:, None], blocks.sizes[:, None])
        empty = (costs * masses).sum(axis=2, keepdims=True)
        slopes = np.log(affinity) + np.where(corrected, -empty, bernoulli * costs)
        intercepts = np.where(corrected, 0, costs - empty).swapaxes(1, 2) / dispersion
        # With degree correction, clusters of like size are equally likely, as in Gao et al.
        sized = ~self.corrected | (self.corrected.any() and blocks.uneven)
        intercepts += np.log(sizes) * sized[:, None, None] * priors
        return slopes / dispersion, np.where(blocks.sizes[:, None] > 0, intercepts, -np.inf)


@lru_cache(maxsize=8)
def same_cluster(k: int) -> Flags:
    return np.eye(k, dtype=bool)


def pair_products(sums: Floats, squares: Floats) -> Floats:
    """For each two clusters, Σ xᵢxⱼ over their distinct nodes, from each one's Σx and Σx²."""
    products = sums[:, :, None] * sums[:, None] - squares[:, None] * same_cluster(sums.shape[1])
    return np.asarray(np.maximum(products, 0))


def log_ratios(counts: Floats, expected: Floats | float) -> Floats:
    """count · log(count/expected), and 0 for a count of 0."""
    return np.asarray(counts * np.log(np.maximum(counts, TINY) / np.maximum(expected, TINY)))


def total(tables: NDArray[Any]) -> Floats:
    return np.asarray(np.add.reduce(tables.reshape(len(tables), -1), 1))
