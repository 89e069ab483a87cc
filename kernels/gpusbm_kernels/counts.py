"""Counting labels against known blocks."""

from gpusbm_kernels.team import (
    LANES,
    Array,
    Number,
    int32,
    lane,
    team_sum,
    uint64,
)


def count_labels(
    graph: Number, segment: Number, labels: Array, bounds: Array, counts: Array
) -> None:
    """Kernel: how many nodes between two bounds have each label."""
    own = labels[graph]
    for label in range(counts.shape[2]):
        count = int32(0)
        for row in range(bounds[segment] + lane(), bounds[segment + 1], LANES):
            count += int32(own[uint64(row)] == int32(label))
        count = team_sum(count)
        if lane() == 0:
            counts[graph, segment, label] = count
