"""Thinning a sampled graph to a degree-corrected model's probabilities."""

from gpusbm_kernels.draws import subkey, uniform
from gpusbm_kernels.edges import record
from gpusbm_kernels.team import LANES, Array, Number, int64, lane, uint64

STREAM = uint64(0xD1B54A32D192ED03)  # an index that no cell of the sampler has


def thin_rows(
    graph: Number,
    part: Number,
    seed: Number,
    first_trial: Number,
    rows: Number,
    places: Array,
    nodes: Array,
    classes: Array,
    weights: Array,
    rates: Array,
    bounds: Array,
    drawn_offsets: Array,
    drawn_columns: Array,
    counts: Array,
    offsets: Array,
    columns: Array,
) -> None:
    """Kernel: enter each of so many `rows` in the rows of those neighbours that it keeps.

    The graph was drawn with node i at ``places[i]``, which `nodes` undoes; `classes` and `weights`
    go by place. A pair's draw is keyed by the pair, so both its ends agree. One lane alone leaves
    every row sorted.
    """
    n = places.shape[0]
    key = subkey(subkey(seed, first_trial + uint64(graph)), STREAM)
    for node in range(part * rows, min(part * rows + rows, n)):
        own = int64(places[node])
        start = drawn_offsets[graph * n + own]
        for entry in range(start + lane(), drawn_offsets[graph * n + own + 1], LANES):
            other = int64(drawn_columns[entry])
            chance = weights[own] * weights[other] * rates[classes[own], classes[other]]
            draw = uniform(subkey(subkey(key, min(own, other)), max(own, other)))
            if draw * bounds[classes[own], classes[other]] < chance:
                record(graph * n + int64(nodes[other]), node, counts, offsets, columns)
