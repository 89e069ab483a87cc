"""Degrees, and whether an eigenvector sits on nodes of high degree."""

from gpusbm_kernels.team import (
    CHUNK,
    LANES,
    REAL,
    Array,
    Number,
    float64,
    int64,
    lane,
    team_argmax,
    team_sum,
)


def mark_kept(
    graph: Number, chunk: Number, spans: Array, offsets: Array, tau: Array, kept: Array
) -> None:
    """Kernel: 1 for each node of a chunk with degree at most τ; 0 for the rest and for padding."""
    first = spans[graph, 0]
    for row in range(chunk * CHUNK + lane(), min(chunk * CHUNK + CHUNK, kept.shape[1]), LANES):
        kept[graph, row] = REAL(0)
        if row < spans[graph, 1] and offsets[first + row + 1] - offsets[first + row] <= tau[graph]:
            kept[graph, row] = REAL(1)


def weigh_hubs(
    graph: Number,
    part: Number,
    spans: Array,
    offsets: Array,
    vectors: Array,
    least_mass: Array,
    busy_degree: Array,
    hub_degree: Array,
    found: Array,
) -> None:
    """Kernel: over some nodes, each vector's (mass on busy nodes, mass on hubs, top busy degree).

    Only nodes above `least_mass` count. `hub_degree` is by vector, and at least `busy_degree`.
    """
    first = spans[graph, 0]
    nodes = spans[graph, 1]
    length = nodes // found.shape[1] + 1
    for member in range(found.shape[2]):
        vector = vectors[graph, member]
        least = least_mass[graph]
        busy = 0.0
        hubs = 0.0
        highest = int64(0)
        for row in range(part * length + lane(), min(part * length + length, nodes), LANES):
            share = float64(vector[row] * vector[row])
            if share > least:
                degree = offsets[first + row + 1] - offsets[first + row]
                if degree > busy_degree[graph]:
                    busy += share
                    highest = max(highest, degree)
                if degree > hub_degree[graph, member]:
                    hubs += share
        busy = team_sum(busy)
        hubs = team_sum(hubs)
        highest, _ = team_argmax(highest, lane())
        if lane() == 0:
            found[graph, part, member, 0] = busy
            found[graph, part, member, 1] = hubs
            found[graph, part, member, 2] = float64(highest)
