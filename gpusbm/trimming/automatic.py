"""`tau="auto"`: of no trimming and a ladder of τ, the one that errs least by the `Judge`."""

import functools
import math
from collections.abc import Callable

import numpy as np

from gpusbm.aliases import Flags, Floats, Ints
from gpusbm.backends import Array
from gpusbm.graphs.batch import Batch
from gpusbm.graphs.neighbours import neighbour_sums
from gpusbm.rounding.likelihood import Blocks
from gpusbm.spectral.lanczos import Solver
from gpusbm.trimming.judge import Judge, Signals
from gpusbm.trimming.solution import Solution
from gpusbm.trimming.stored import trimmed
from gpusbm.trimming.tails import Tail, shares_above

ORDINARY = 3  # standard deviations above the mean degree
STEP = 1.3  # by which τ's excess over the mean degree grows at each step
LOWEST_STEP = -int(math.log(ORDINARY, STEP))  # about one deviation above the mean
SLIGHT = 0.05  # a share or a chance that is too small to act on
TIE = 0.01  # of the errors: between two τ that are so close, the higher wins

# These two spare solves where the judge's verdict is known.
SPARSE = 3.5  # up to this mean degree d, the stars at 2√d or more rival any block's eigenvalue
BEST_CUT = 1.53  # √d times the correlation along edges in a random graph's best bisection


def choose(
    batch: Batch,
    k: int,
    solver: Solver,
    by_magnitude: bool,
    group: Callable[[Batch, Solution], Array],
) -> tuple[Solution, Array | None]:
    """Each graph's solution at its own τ, and the labels from `group` if the choice needed them.

    Each test is dearer than the last, and is put only to the graphs that are still in doubt.
    """
    solve = functools.partial(Solution.of, k=k, solver=solver, by_magnitude=by_magnitude)
    limits, upload = degree_at(batch.mean_degrees, 0), batch.backend.upload
    best = solve(batch, np.where(drowned_in_stars(batch, limits), limits, np.inf))
    strengths = np.abs(best.eigenvalues)
    held = shares_above(batch, limits, best.coordinates, strengths).max(axis=1) > SLIGHT
    hubs = has_hubs(batch, limits)
    graphs = np.flatnonzero(np.isinf(best.tau) & (held | hubs | may_spare_one(strengths, limits)))
    if k == 1 or not len(graphs):
        return best, None
    labels = group(batch, best)
    graphs = graphs[~are_blocks(batch.take(graphs), labels[upload(graphs)], k, by_magnitude)]
    if not len(graphs):
        return best, labels
    signals = signals_of(batch.take(graphs), limits[graphs], k, solver, by_magnitude)
    best.products[graphs] += signals.products
    may_gain = (signals.counts > 1) & ((held | hubs)[graphs] | (signals.counts < k))
    if not len(split := np.flatnonzero(may_gain)):
        return best, labels
    graphs, rows, counts = graphs[split], signals.rows[upload(split)], signals.counts[split]
    # Hubs raise the mean degree, so the ladder goes by that of the other nodes.
    means = Tail.above(batch.take(graphs), limits[graphs]).mean_below
    judge = Judge.of(batch.take(graphs), rows, counts, degree_at(means, 0), solver.seed)
    del signals, rows

    def rival(some: Batch, tau: Floats) -> tuple[Solution, Array]:
        return (solution := solve(some, tau)), group(some, solution)

    # A cluster to spare would split a block, unless enough nodes are trimmed to make it theirs.
    climb(best, labels, graphs, judge, rival, means, np.where(counts < k, LOWEST_STEP, 0), hubs)
    return best, labels


def climb(
    best: Solution, labels: Array, graphs: Ints, judge: Judge,
    solve: Callable[[Batch, Floats], tuple[Solution, Array]],
    means: Floats, steps: Ints, hubs: Flags,
) -> None:  # fmt: skip
    """Take some graphs up their ladders from those steps, and keep what the judge prefers."""
    backend, upload, tau = judge.batch.backend, judge.batch.backend.upload, degree_at(means, steps)
    to_beat, peak = judge.agreement(labels[upload(graphs)]), np.zeros(len(graphs))
    climbing = tau < Tail.above(judge.batch, tau).highest
    while climbing.any():
        judge = judge.take(np.flatnonzero(climbing))
        graphs, means, steps = graphs[climbing], means[climbing], steps[climbing]
        tau, to_beat, peak = tau[climbing], to_beat[climbing], peak[climbing]
        rival, rival_labels = solve(judge.batch, tau)
        scores = np.where(rival.eigenvalues.any(axis=1), judge.agreement(rival_labels), 0)
        best.products[graphs] += rival.products
        leeway = TIE * (1 - to_beat) * np.isfinite(best.tau[graphs])
        if len(won := np.flatnonzero(scores > to_beat - leeway)):
            best.adopt(backend, graphs[won], rival, won)
            labels[upload(graphs[won]), : rival_labels.shape[1]] = rival_labels[upload(won)]
        to_beat, peak = np.maximum(to_beat, scores), np.maximum(peak, scores) * (steps >= 0)
        # A step may pass no further node. Those beyond such a gap are let in from the lowest up.
        tail, steps = Tail.above(judge.batch, tau), steps + 1
        gap = degree_at(means, steps) < tail.lowest
        tau = np.where(gap, np.floor((tail.lowest + tail.mean) / 2), degree_at(means, steps))
        # Hubs come in by lots, each of which may help or harm. Stars of chance only add noise.
        dip = np.where(hubs[graphs], SLIGHT, TIE * (1 - peak))
        hopeless = (scores < peak - dip) | (gap & (to_beat > 1 - SLIGHT))
        climbing = ~hopeless & (tau < tail.highest)


def signals_of(batch: Batch, limits: Floats, k: int, solver: Solver, by_magnitude: bool) -> Signals:
    """Those of each graph or, where hubs hide some of the others' splits, of the graph without."""
    whole = Signals.of(batch, limits, k, solver, by_magnitude)
    if len(graphs := np.flatnonzero((whole.spread < k) & has_hubs(batch, limits))):
        rest = trimmed(batch.take(graphs), limits[graphs])
        inner = Signals.of(rest, limits[graphs], k, solver, by_magnitude)
        whole.products[graphs] += inner.products
        more = np.flatnonzero(inner.counts > whole.spread[graphs])
        source, target = batch.backend.upload(more), batch.backend.upload(graphs[more])
        whole.rows[target, :, : rest.stride] = inner.rows[source]
        whole.counts[graphs[more]] = inner.counts[more]
    return whole


def choice_bytes(nodes: int, k: int) -> int:
    """What one graph's best solution, its labels and its judge take while a rival is solved."""
    return 4 * nodes * (2 * k + 2)


def degree_at(means: Floats, steps: Ints | int) -> Floats:
    """The ladder of τ. Step 0 is the highest ordinary degree."""
    return np.asarray(np.floor(means + ORDINARY * STEP**steps * np.sqrt(means)))


def is_chance(batch: Batch, top: Ints, means: Floats, least: Floats | float = SLIGHT) -> Flags:
    """Whether a graph whose nodes have at most that mean degree may well have that top degree."""
    means = np.maximum(means, 1e-9)
    highest = np.maximum(top, means)
    surprise = highest * np.log(highest / means) - highest + means  # Chernoff's bound
    return np.asarray(surprise < np.log(batch.nodes / least))


def drowned_in_stars(batch: Batch, limits: Floats) -> Flags:
    """Whether a graph is to be trimmed at its limit unseen, which saves a solve that would fail.

    It must be sparse, with few edges to lose and no block of high degree.
    """
    if not (sparse := batch.mean_degrees <= SPARSE).any():
        return sparse
    tail = Tail.above(batch, limits)
    few = (tail.entries > 0) & (tail.entries < SLIGHT * batch.entries)
    return np.asarray(sparse & few & is_chance(batch, tail.highest, batch.mean_degrees))


def may_spare_one(strengths: Floats, limits: Floats) -> Flags:
    """Whether the weakest split is faint, and some split is clearly stronger than the next.

    With no such step the splits are all noise, or all those of like blocks near the threshold.
    """
    splits = np.sort(strengths)[:, :-1]
    stepped = (splits[:, :-1] < (1 - SLIGHT) * splits[:, 1:]).any(axis=1)
    return np.asarray(stepped & (strengths.min(axis=1) < 2 * np.sqrt(limits)))


def has_hubs(batch: Batch, limits: Floats) -> Flags:
    """Whether the nodes below the limit would give that top degree to under one graph in n."""
    tail = Tail.above(batch, limits)
    return ~is_chance(batch, tail.highest, tail.mean_below, least=1 / batch.nodes)


def are_blocks(batch: Batch, labels: Array, k: int, by_magnitude: bool) -> Flags:
    """Whether the clusters explain the top degree, and no two are the halves of one block.

    So each pair is taken as a graph by itself, whose split no random graph may match. `BEST_CUT`
    is twice Parisi's constant (Dembo, Montanari and Sen).
    """
    sums = neighbour_sums(batch, labels, k, loops=False)
    blocks = Blocks.tally(batch, labels, sums, np.ones(len(batch)))
    per_weight = batch.entries / np.maximum(blocks.volume, 1e-300)  # of edges
    densest = (blocks.volumes / np.maximum(blocks.sizes, 1)).max(axis=1) * per_weight
    explained = is_chance(batch, Tail.above(batch, densest).highest, densest)

    inside, (ones, others) = blocks.edges.diagonal(axis1=1, axis2=2), np.triu_indices(k, 1)
    ends = np.array([inside[:, ones], inside[:, others]])
    volumes = ends + blocks.edges[:, ones, others]
    correlations = (ends / np.maximum(volumes, 1e-300)).sum(axis=0) - 1
    sizes = blocks.sizes[:, ones], blocks.sizes[:, others]
    degrees = volumes.sum(axis=0) * per_weight[:, None] / np.maximum(np.add(*sizes), 1)
    sharpness = (np.abs(correlations) if by_magnitude else correlations) * np.sqrt(degrees)
    return np.asarray(explained & (sharpness.min(axis=1) > BEST_CUT))
