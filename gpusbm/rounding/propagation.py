"""Belief propagation (Decelle, Krzakala, Moore and Zdeborová, 2011), from given beliefs."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from gpusbm.aliases import Flags, Floats
from gpusbm.backends import Array
from gpusbm.graphs.batch import Batch
from gpusbm.graphs.degrees import Degrees
from gpusbm.rounding.beliefs import Beliefs, Parameters
from gpusbm.rounding.confidence import discount
from gpusbm.rounding.likelihood import TINY, Blocks, Fit, total
from gpusbm.rounding.refinement import PLAIN, Refinement
from gpusbm_kernels.messages import CHANGE, DOUBT, FAINTEST, SIZE, SQUARES, VOLUME

SLOWEST = 0.8  # beliefs that slow down by less than this in a sweep follow a drift of the model
PATIENCE, DAMPING = 8, 0.5  # sweeps without a smaller change, and the share of the old then kept
NEAR_PRIOR = 0.8  # of the prior's doubt
STRONG, FORESIGHT = 1e9, 50  # a signal that would be spent in so many sweeps has not settled
MOMENTUM = 0.5  # from 0.7 the lag of the beliefs makes the fits swing


class Limits(NamedTuple):
    tolerance: float  # what beliefs may have left to move, as a share of their doubt
    sweeps: int


class Known(NamedTuple):
    """A model that is not to be learnt, and its nodes' weights, (graphs, stride) float32."""

    model: Parameters
    weights: Array


@dataclass(frozen=True, eq=False)
class Marginals:
    labels: Array  # (graphs, stride)
    probabilities: Array  # (graphs, stride, k) float32
    blocks: Blocks  # what a learnt model was last fitted to
    settled: Flags  # this and the rest are (graphs,)
    faded: Flags  # it found nothing but noise


def propagate(
    batch: Batch,
    start: Refinement,
    probabilities: Array,
    chosen: Flags,
    limits: Limits,
    known: Known | None = None,
) -> Marginals:
    """Sweep the chosen graphs until they settle. The others keep their start.

    The `probabilities` to start from are overwritten. Unless the model is known, it is fitted
    anew to the beliefs while they move.
    """
    graphs, degrees, blocks = len(batch), start.degrees, start.blocks
    corrected = start.fit.corrected
    settled, faded = np.ones(graphs, bool), np.zeros(graphs, bool)
    if probabilities.shape[2] == 1 or not chosen.any():
        return Marginals(start.labels.copy(), probabilities, blocks, settled, faded)
    if batch.fitted is not None:
        probabilities[batch.backend.upload(np.flatnonzero(chosen)), batch.fitted :] = FAINTEST
    model, weights = known or (Parameters.of(start.fit), counted(start))
    beliefs, nodes = Beliefs(batch, probabilities, start.labels, weights, chosen), start.batch.nodes
    model = model if known else beliefs.with_priors(model)
    active, last, least = chosen.copy(), np.zeros(graphs), np.full(graphs, np.inf)
    (stalled, damping, signal), fits = np.zeros((3, graphs)), [blocks] * 3
    fading, drifting = np.zeros((2, graphs), bool)

    def model_of(fit: Blocks) -> Parameters:
        return beliefs.with_priors(Parameters.of(Fit(fit, degrees, corrected)))

    while active.any() and beliefs.sweeps < limits.sweeps:
        edges, totals = beliefs.sweep(model, ~active, damping)
        means = totals.sum(axis=2).T / nodes
        change, doubt = means[CHANGE] / (1 - damping), means[DOUBT]
        # After a change, those that fall geometrically add up to change · ratio/(1 − ratio).
        ratio = np.minimum(change / (last + TINY), SLOWEST)
        moving = change * ratio / (1 - ratio) > limits.tolerance * (doubt + 1e-6)
        # The first sweep knows no messages, so it tells neither the model nor the pace.
        if learnt := known is None and beliefs.sweeps > 1:
            faint = doubt > NEAR_PRIOR * (1 - total(totals[:, SIZE] ** 2) / nodes**2)
            if beliefs.sweeps > 2:  # it has had one fit, and settled beliefs need no other
                active &= moving | faint | fading
            if not active.any():
                break
            edges = fitting(edges, totals[:, VOLUME])
            blocks = blocks.updated(Blocks(edges, totals[:, SIZE], totals[:, SQUARES]), active)
            if corrected.any():
                corrected = corrected & (~active | (blocks.overdispersion(degrees) > PLAIN))
            if (by_degree := ~corrected).any():
                by_degree &= degrees_differ(blocks.sizes, blocks.volumes, degrees)
            ahead, drifting = carried_on(fits := [*fits[1:], blocks], by_degree)
            before, signal = signal, faint_signal(blocks, degrees, faint & ~by_degree)
            faded |= active & (signal < 0)
            fading = signal < FORESIGHT * (before - signal)
        active &= ~faded & (fading | moving)
        if not active.any():
            break
        if learnt:
            model = model_of(ahead)
        stalled = np.where(drifting | (change < least), 0, stalled + 1)
        damping[stalled >= PATIENCE] = DAMPING
        last, least = change * (beliefs.sweeps > 1), np.minimum(least, change)
    if batch.fitted is not None:
        model = model if known else model_of(blocks)
        beliefs.sweep(model, ~chosen, 0 * damping, probes=True)
    if known is None:
        discount(batch.backend, probabilities, blocks, np.where(chosen, doubt, 0), faded)
    return Marginals(beliefs.labels, probabilities, blocks, ~active, faded)


def carried_on(fits: Sequence[Blocks], wanted: Flags) -> tuple[Blocks, Flags]:
    """The last of three fits, taken further if they drift one way; and where they do.

    Beliefs that go by degrees nearly give back the model that made them, so a fit would crawl.
    """
    first, before, after = fits
    if not wanted.any():
        return after, wanted
    steps = (after.edges - before.edges) * (before.edges - first.edges)
    pairs = [(getattr(before, each.name), getattr(after, each.name)) for each in fields(Blocks)]
    steep = np.any([total(old > 2 * new) for old, new in pairs], axis=0)
    drifting = wanted & ~steep & (total(steps / (after.edges + TINY)) > 0)
    ahead = Blocks(*(new + MOMENTUM * (new - old) for old, new in pairs))
    return after.updated(ahead, drifting), drifting


def counted(start: Refinement) -> Array:
    """Each node's edges to the others that inform it, (graphs, stride) float32."""
    backend, stride = start.batch.backend, start.sums.shape[2]
    degrees = backend.zeros(start.labels.shape, np.float32)
    degrees[:, :stride] = start.sums.sum(axis=1) / backend.upload(start.degrees.unit[:, None])
    return degrees


def fitting(edges: Floats, volumes: Floats) -> Floats:
    """The edges between labels, rescaled to add up to these volumes.

    They were counted during the sweep and the volumes after it. On a dense graph the least
    mismatch would pass for a difference in degree, and grow.
    """
    for _ in range(2):
        scale = np.sqrt(volumes / (edges.sum(axis=2) + TINY))
        edges = edges * scale[:, :, None] * scale[:, None]
    shares = volumes / (total(volumes)[:, None] + TINY)
    lacking = (volumes - edges.sum(axis=2))[:, :, None] * shares[:, None]
    lacking -= total(lacking)[:, None, None] * shares[:, :, None] * shares[:, None] / 2
    return np.asarray(np.maximum(edges + lacking + lacking.swapaxes(1, 2), 0))


def noise_reach(blocks: Blocks) -> Floats:
    """The share by which noise in a finite graph can pass the threshold."""
    return np.asarray(2 / np.cbrt(total(blocks.sizes)))


def signals(blocks: Blocks, degrees: Degrees) -> Floats:
    """(graphs, k − 1), weakest first: by how much each split passes what noise would fit.

    On noise a learnt model creeps toward Kesten and Stigum's threshold and never passes it, so
    beliefs would take for ever to fade.
    """
    roots = np.sqrt(blocks.volumes + TINY)
    values = np.sort(abs(np.linalg.eigvalsh(blocks.edges / roots[:, :, None] / roots[:, None])))
    branching = (total(blocks.squares) / (blocks.volume + TINY) - 1) / degrees.dispersion
    noise = 1 + noise_reach(blocks)
    return np.asarray(values[:, :-1] ** 2 * branching[:, None] - noise[:, None])


def degrees_differ(sizes: Floats, volumes: Floats, degrees: Degrees) -> Flags:
    """Whether some clusters' mean degrees are further apart than a fit to noise would put them."""
    nodes, volume = total(sizes) + TINY, total(volumes)
    between = total(volumes**2 / (sizes + TINY)) - volume**2 / nodes
    return np.asarray(between > 3 * np.sqrt(2 / nodes) * volume * degrees.dispersion)


def faint_signal(blocks: Blocks, degrees: Degrees, faint: Flags) -> Floats:
    """The strongest of the `signals`, where beliefs are near the prior and degrees tell nothing."""
    if not faint.any():
        return np.full(len(faint), STRONG)
    return np.where(faint, signals(blocks, degrees)[:, -1], STRONG)
