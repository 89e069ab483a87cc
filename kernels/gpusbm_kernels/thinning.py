"""Thinning a sampled graph to a degree-corrected model's probabilities.

The graph was drawn with node ``nodes[i]`` at *place* i. A work item has a few adjacent places.
"""

from gpusbm_kernels.draws import mix, subkey, uniform
from gpusbm_kernels.edges import SORTED_ROWS, bitonic_sort, rank_of
from gpusbm_kernels.team import LANES, Array, Number, int32, int64, lane, team_sum, uint64

STREAM = uint64(0xD1B54A32D192ED03)  # an index that no cell of the sampler has
DROPPED = int32(2**31 - 1)  # after every node
RANKED = 1024  # over the lanes: up to this length, counting smaller entries beats sorting them


def thin_rows(
    graph: Number,
    part: Number,
    seed: Number,
    first_trial: Number,
    nodes: Array,
    classes: Array,
    weights: Array,
    rates: Array,
    bounds: Array,
    offsets: Array,
    columns: Array,
    counts: Array,
) -> None:
    """Kernel: turn each drawn entry into its node or `DROPPED`, and count those that each keeps.

    `classes` and `weights` go by place. A pair's draw is keyed by the pair, so both its ends agree.
    """
    n = nodes.shape[0]
    key = subkey(subkey(seed, first_trial + uint64(graph)), STREAM)
    for own in range(part * SORTED_ROWS, min(part * SORTED_ROWS + SORTED_ROWS, n)):
        weight = weights[own]
        rate = rates[classes[own]]
        bound = bounds[classes[own]]
        kept = int32(0)
        for entry in range(offsets[graph * n + own] + lane(), offsets[graph * n + own + 1], LANES):
            other = int64(columns[uint64(entry)])
            kind = uint64(classes[uint64(other)])
            draw = uniform(mix(subkey(key, min(own, other) << 32 | max(own, other))))
            keep = int32(draw * bound[kind] < weight * weights[uint64(other)] * rate[kind])
            columns[uint64(entry)] = max(nodes[uint64(other)], (keep - int32(1)) & DROPPED)
            kept += keep
        kept = team_sum(kept)
        if lane() == 0:
            counts[graph * n + int64(nodes[own])] = kept


def collect_rows(
    graph: Number,
    part: Number,
    nodes: Array,
    drawn_offsets: Array,
    drawn: Array,
    offsets: Array,
    columns: Array,
) -> None:
    """Kernel: move the entries that were kept to their node's row, in order."""
    n = nodes.shape[0]
    for own in range(part * SORTED_ROWS, min(part * SORTED_ROWS + SORTED_ROWS, n)):
        start = drawn_offsets[graph * n + own]
        length = drawn_offsets[graph * n + own + 1] - start
        target = offsets[graph * n + int64(nodes[own])]
        is_short = length * LANES <= RANKED
        if not is_short:
            bitonic_sort(drawn, start, length)
        for place in range(lane(), length, LANES):
            node = drawn[uint64(start + place)]
            if node != DROPPED:
                rank = rank_of(node, drawn, start, length) if is_short else place
                columns[uint64(target + rank)] = node
