"""Sampling the edges of block models straight into sorted sparse rows.

The nodes are cut into stripes, none of which crosses a block, and so the adjacency into cells.
A cell and its mirror image share one random stream. So a stripe can draw all its cells itself and
write to no other stripe's rows, which needs no atomics and stays in cache. With `BOTH_ENDS`, a
cell is drawn only once and written to both its stripes.
"""

from gpusbm_kernels.draws import exponential, subkey
from gpusbm_kernels.team import LANES, Array, Number, claim, int32, int64, lane, sync, uint64

FILL = False  # count each row's entries, or write them
BOTH_ENDS = False
FARTHEST = 2.0**60  # beyond any cell, and still an int64
SORTED_ROWS = 8  # rows that one team sorts


def record(node: Number, other: Number, counts: Array, offsets: Array, columns: Array) -> None:
    place = claim(counts, uint64(node))
    if FILL:
        columns[uint64(offsets[uint64(node)] + int64(place))] = int32(other)


def next_edge(
    position: Number, state: Number, mean_gap: Number, widths: Array
) -> tuple[Number, Number]:
    """The position after a geometric gap, and the stream's next state."""
    gap, state = exponential(state, widths)
    return position + int64(min(gap * mean_gap, FARTHEST)) + 1, state


def draw_stripe(
    graph: Number,
    part: Number,
    seed: Number,
    first_trial: Number,
    stripes: Array,
    mean_gaps: Array,
    widths: Array,
    loops: Number,
    sharers: Number,
    counts: Array,
    offsets: Array,
    columns: Array,
) -> None:
    """Kernel: each lane draws one stripe's cells, or its share if `sharers` lanes split them.

    A row of `stripes` is (first node, nodes, bits in a column index, block). `mean_gaps` is
    −1/log(1 − p) for each pair of blocks, or negative where p = 0. One lane alone leaves every
    row sorted.
    """
    count = stripes.shape[0]
    own = (part * LANES + lane()) // sharers
    if own >= count:
        return
    key = subkey(seed, first_trial + uint64(graph))
    base = graph * (stripes[count - 1, 0] + stripes[count - 1, 1])
    for other in range(part * LANES + lane() - own * sharers, count, sharers):
        upper = min(own, other)
        lower = max(own, other)
        mean_gap = mean_gaps[stripes[upper, 3], stripes[lower, 3]]
        if mean_gap < 0.0 or (BOTH_ENDS and other < own):
            continue
        top = stripes[upper, 0]
        left = stripes[lower, 0]
        width = stripes[lower, 1]
        bits = stripes[lower, 2]  # rows of the cell are padded to a power of two: no division
        area = stripes[upper, 1] << bits
        state = subkey(key, upper * count + lower)
        # Drawing two ahead keeps a draw's loads from waiting on the stores of the one before.
        upcoming, state = next_edge(int64(-1), state, mean_gap, widths)
        beyond, state = next_edge(upcoming, state, mean_gap, widths)
        while upcoming < area:
            position = upcoming
            upcoming = beyond
            beyond, state = next_edge(beyond, state, mean_gap, widths)
            row = top + (position >> bits)
            column = position & ((1 << bits) - 1)
            if column >= width:
                continue
            column += left
            if row < column:
                if own <= other:
                    record(base + row, column, counts, offsets, columns)
                if BOTH_ENDS or own >= other:
                    record(base + column, row, counts, offsets, columns)
            elif row == column and loops:
                record(base + row, row, counts, offsets, columns)


def sort_rows(graph: Number, part: Number, nodes: Number, offsets: Array, columns: Array) -> None:
    """Kernel: sort a few rows that lanes filled in no fixed order."""
    first = graph * nodes + part * SORTED_ROWS
    for row in range(first, min(first + SORTED_ROWS, graph * nodes + nodes)):
        start = offsets[row]
        length = offsets[row + 1] - start
        if length <= LANES:
            rank_sort(columns, start, length)
        else:
            bitonic_sort(columns, start, length)


def rank_of(value: Number, columns: Array, start: Number, length: Number) -> Number:
    """How many of a row's entries are smaller."""
    rank = int32(0)
    for place in range(start, start + length):
        rank = int32(rank + int32(columns[uint64(place)] < value))
    return int64(rank)


def rank_sort(columns: Array, start: Number, length: Number) -> None:
    """Each lane moves one of the distinct entries to its rank."""
    mine = int32(0)
    rank = int64(0)
    if lane() < length:
        mine = columns[start + lane()]
        rank = rank_of(mine, columns, start, length)
    sync()
    if lane() < length:
        columns[start + rank] = mine


def bitonic_sort(columns: Array, start: Number, length: Number) -> None:
    """The network whose exchanges all ascend, so that any length works without padding."""
    half = int64(1)
    while half < length:
        distance = half
        while distance > 0:
            flip = 2 * half - 1 if distance == half else distance
            for pair in range(lane(), length, LANES):
                low = 2 * pair - (pair & (distance - 1))
                if low >= length:
                    break
                if low ^ flip < length:
                    first = columns[start + low]
                    second = columns[start + (low ^ flip)]
                    if second < first:
                        columns[start + low] = second
                        columns[start + (low ^ flip)] = first
            sync()
            distance >>= 1
        half *= 2
