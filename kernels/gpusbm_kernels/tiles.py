"""The sparse product on a CPU, where the vector is far larger than the cache.

A *tile* holds the entries of one run of rows that lie in one panel of columns, each as
``column << ROW_BITS | row``, both counted within the tile. A run's tiles take the place of its
rows, and a row of `bounds` has where each begins and the last ends. All runs of a stage read one
panel before any reads the next, so that it stays in the cache.

A row's entries keep their order, so its sum has the bits of one taken entry by entry.
"""

from gpusbm_kernels.edges import ends_of, take
from gpusbm_kernels.product import PITCH
from gpusbm_kernels.relaxation import run_of
from gpusbm_kernels.team import (
    PACK,
    Array,
    Number,
    int32,
    int64,
    load,
    prefetch,
    scatter,
    spread,
    store,
    stream,
    uint32,
)

ROW_BITS = 12
COLUMN_BITS = 32 - ROW_BITS
AHEAD = 48  # entries whose values to ask for in advance
TURN = 4  # entries that are read before any is added: a load may wait for all earlier stores


def rows_of(run: Number, span: Number, offsets: Array) -> tuple[Number, Number]:
    nodes = offsets.shape[0] - 1
    return min(run * span, nodes), min(run * span + span, nodes)


def cut_tiles(
    graph: Number, team: Number, offsets: Array, span: Number, bits: Number,
    bounds: Array, spares: Array, columns: Array, tiles: Array,
) -> None:  # fmt: skip
    """CPU kernel: a team's runs as tiles of 2**bits columns. `tiles` may be `columns` itself."""
    spare = spares[team]
    for run in range(team, bounds.shape[0], spares.shape[0]):
        start, stop = rows_of(run, span, offsets)
        begin, ends = offsets[start], bounds[run]
        length = offsets[stop] - begin
        for place in range(length):
            spare[place] = columns[begin + place]
        ends[0] = begin
        for panel in range(ends.shape[0] - 1):  # each end begins where its tile does
            before = int32(0)
            for place in range(length):
                before = int32(before + int32(spare[place] < int32(panel << bits)))
            ends[panel + 1] = begin + before
        for row in range(start, stop):
            for place in range(offsets[row] - begin, offsets[row + 1] - begin):
                column = int64(spare[place])
                entry = ends[(column >> bits) + 1]
                ends[(column >> bits) + 1] = entry + 1
                tiles[entry] = uint32((column & ((1 << bits) - 1)) << ROW_BITS | (row - start))


def join_tiles(
    graph: Number, team: Number, offsets: Array, span: Number, bits: Number,
    bounds: Array, spares: Array, cursors: Array, tiles: Array,
) -> None:  # fmt: skip
    """CPU kernel: turn a team's tiles back into rows, in their place."""
    spare, cursor = spares[team], cursors[team]
    for run in range(team, bounds.shape[0], spares.shape[0]):
        start, stop = rows_of(run, span, offsets)
        begin = offsets[start]
        for row in range(start, stop):
            cursor[row - start] = int32(offsets[row] - begin)
        for panel in range(bounds.shape[1] - 1):
            low, high = bounds[run, panel], bounds[run, panel + 1]
            take(tiles, low, high, ROW_BITS, True, cursor, 0, spare, 0, panel << bits, True)
        for place in range(offsets[stop] - begin):
            tiles[begin + place] = spare[place]


def add_entry(entry: Number, source: Array, left: Number, sums: Array) -> None:
    row, column = ends_of(entry, ROW_BITS, True)
    for member in range(0, PITCH, PACK):
        place = row * PITCH + member
        store(sums, place, load(sums, place) + load(source, left + column * PITCH + member))


def add_tile(
    graph: Number, part: Number, stage: Number, stages: Number, panel: Number, bits: Number,
    bounds: Array, tiles: Array, nodewise: Array, pending: Array,
) -> None:  # fmt: skip
    """CPU kernel: add a tile's share of A x to its run's sums. The first panel's begins them."""
    run, sums, source = run_of(part, stage, stages), pending[0, part], nodewise[0]
    if panel == 0:
        for place in range(0, sums.shape[0], PACK):
            store(sums, place, spread(0))
    entry, end = bounds[run, panel], bounds[run, panel + 1]
    later = bounds[min(run_of(part + 1, stage, stages), bounds.shape[0] - 1), panel] - entry
    left, last = (panel << bits) * PITCH, min(end - TURN, tiles.shape[0] - TURN - AHEAD)
    while entry <= last:
        stream(tiles, entry + later)
        for step in range(AHEAD, AHEAD + TURN):
            prefetch(source, left + (int64(tiles[entry + step]) >> ROW_BITS) * PITCH)
        turn = tiles[entry], tiles[entry + 1], tiles[entry + 2], tiles[entry + 3]
        for step in range(TURN):
            add_entry(turn[step], source, left, sums)
        entry += TURN
    for rest in range(entry, end):
        add_entry(tiles[rest], source, left, sums)


def deal_run(
    graph: Number, part: Number, stage: Number, stages: Number,
    pending: Array, stride: Number, out: Array,
) -> None:  # fmt: skip
    """CPU kernel: write a run's sums to the vectors, which lie `stride` apart."""
    span = pending.shape[2] // PITCH
    start = run_of(part, stage, stages) * span
    for row in range(start, min(start + span, stride)):
        for member in range(0, PITCH, PACK):
            sums = load(pending[0, part], (row - start) * PITCH + member)
            scatter(out[0], member * stride + row, stride, sums)
