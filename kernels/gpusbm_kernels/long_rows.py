"""The product's long rows, cut into pieces.

Left whole, a hub's row would keep the device waiting on one team, and lose digits in its sum. A
graph has a slot for every `LONG_ROW` of its entries. A long row's pieces take consecutive slots
from the one in which it begins, and the last piece takes what is left over.
"""

from gpusbm_kernels.row_sums import COLUMNS_AHEAD, LONG_ROW, sum_row
from gpusbm_kernels.team import (
    CHUNK,
    LANES,
    REAL,
    Array,
    Number,
    int32,
    int64,
    lane,
    team_sum,
    uint64,
)


def slots_of(offsets: Array, first: Number, row: Number) -> tuple[Number, Number]:
    """A row's first slot and the one after its last."""
    begin = offsets[first + row]
    start = (begin - offsets[first]) // LONG_ROW
    return start, start + (offsets[first + row + 1] - begin) // LONG_ROW


def find_long_rows(
    graph: Number, chunk: Number, spans: Array, offsets: Array, owners: Array
) -> None:
    """Kernel: write 1 + row into the slots of a chunk's long rows."""
    first = spans[graph, 0]
    for row in range(chunk * CHUNK + lane(), min(chunk * CHUNK + CHUNK, spans[graph, 1]), LANES):
        if offsets[uint64(first + row + 1)] - offsets[uint64(first + row)] >= LONG_ROW:
            start, stop = slots_of(offsets, first, row)
            for slot in range(start, stop):
                owners[graph, slot] = int32(row + 1)


def multiply_piece(
    graph: Number,
    slot: Number,
    idle: Array,
    spans: Array,
    offsets: Array,
    columns: Array,
    weights: Array,
    nodewise: Array,
    owners: Array,
    pieces: Array,
) -> None:
    """Kernel: one piece's share of A x. All the team's lanes work on it."""
    row = int64(owners[graph, slot]) - 1
    if idle[graph] or row < 0:
        return
    first = spans[graph, 0]
    start, stop = slots_of(offsets, first, row)
    begin = offsets[first + row] + (slot - start) * LONG_ROW
    end = begin + LONG_ROW if slot + 1 < stop else offsets[first + row + 1]
    sum_row(
        columns,
        weights,
        nodewise[graph],
        0,
        begin,
        end,
        False,
        COLUMNS_AHEAD,
        pieces[graph],
        slot,
        owners.shape[1],
    )


def join_pieces(
    graph: Number,
    slot: Number,
    idle: Array,
    spans: Array,
    offsets: Array,
    owners: Array,
    pieces: Array,
    pitch: Number,
    out: Array,
) -> None:
    """Kernel: add up the row that begins in a slot, if one does."""
    row = int64(owners[graph, slot]) - 1
    if idle[graph] or row < 0:
        return
    start, stop = slots_of(offsets, spans[graph, 0], row)
    if slot == start:
        for member in range(pitch):
            summed = 0.0
            for piece in range(start + lane(), stop, LANES):
                summed += pieces[graph, member * owners.shape[1] + piece]
            summed = team_sum(summed)
            if lane() == 0:
                out[graph, member, row] = REAL(summed)
