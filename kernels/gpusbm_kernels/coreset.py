"""A small weighted sample that stands in for all the points while k-means looks for a start.

Half of a point's chance is uniform and half follows its squared length, so that a small cluster
far out is not missed (Bachem, Lucic and Krause, 2018). Slot j takes the point at which the running
sum of chances passes a random place between j and j + 1.
"""

from gpusbm_kernels.draws import subkey, uniform
from gpusbm_kernels.lloyd import distance_to
from gpusbm_kernels.team import (
    LANES,
    PACK,
    REAL,
    Array,
    Number,
    float64,
    int64,
    lane,
    load,
    spread,
    team_sum,
    total,
)


def weigh_segment(
    graph: Number,
    segment: Number,
    points: Array,
    weights: Array,
    origin: Array,
    length: Number,
    moments: Array,
) -> None:
    """Kernel: the weight of a segment's points, and their inertia about the origin."""
    mass = spread(0)
    inertia = spread(0)
    stop = min(segment * length + length, points.shape[2])
    for row in range(segment * length + lane() * PACK, stop, LANES * PACK):
        weight = load(weights[graph], row)
        mass = mass + weight
        inertia = inertia + weight * distance_to(points[graph], row, origin)
    summed_mass = total(mass)
    summed_inertia = total(inertia)
    if lane() == 0:
        moments[graph, 0, segment] = summed_mass
        moments[graph, 1, segment] = summed_inertia


def sum_before(values: Array, stop: Number) -> Number:
    summed = 0.0
    for i in range(lane(), stop, LANES):
        summed += values[i]
    return team_sum(summed)


def draw_segment(
    graph: Number,
    segment: Number,
    points: Array,
    weights: Array,
    origin: Array,
    length: Number,
    moments: Array,
    seed: Number,
    sample: Array,
    sample_weights: Array,
) -> None:
    """Kernel: fill the slots that fall in one segment. One that rounding skips has no weight."""
    slots = sample.shape[2]
    masses = moments[graph, 0]
    inertias = moments[graph, 1]
    flat = 0.5 * slots / sum_before(masses, masses.shape[0])
    steep = 0.5 * slots / max(sum_before(inertias, masses.shape[0]), 1e-30)
    passed = flat * sum_before(masses, segment) + steep * sum_before(inertias, segment)
    end = flat * sum_before(masses, segment + 1) + steep * sum_before(inertias, segment + 1)
    slot = int64(passed)
    if slot + uniform(subkey(seed, slot)) < passed:
        slot += 1
    target = slot + uniform(subkey(seed, slot))
    own = points[graph]
    for first in range(
        segment * length, min(segment * length + length, own.shape[1]), LANES * PACK
    ):
        row = first + lane() * PACK
        chances = spread(flat) + spread(steep) * distance_to(own, row, origin)
        after = passed + total(load(weights[graph], row) * chances)
        if target < after:  # most groups of rows hold no target, and are passed in one step
            for row in range(first, first + LANES * PACK):
                chance = flat
                for axis in range(origin.shape[0]):
                    chance += steep * float64(own[axis, row] * own[axis, row])
                passed += chance * weights[graph, row]
                while target < min(passed, end) and slot < slots and weights[graph, row] > 0:
                    for axis in range(lane(), origin.shape[0], LANES):
                        sample[graph, axis, slot] = own[axis, row]
                    if lane() == 0:
                        sample_weights[graph, slot] = REAL(1.0 / chance)
                    slot += 1
                    target = slot + uniform(subkey(seed, slot))
        passed = after
