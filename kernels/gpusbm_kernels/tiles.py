"""The sparse product where the vector is far larger than the cache.

A *tile* holds the entries of one run of rows that lie in one panel of columns, each as
``column << ROW_BITS | row``, both counted within the tile. A run's tiles take the place of its
rows, and a row of `bounds` has where each begins and the last ends. The runs of a stage read the
panels in the same order and at about the same time, so that each stays in the cache.

A row's entries keep their order, so its sum has the bits of one taken entry by entry. Where
several lanes have entries of one row, they take turns.
"""

from gpusbm_kernels.edges import ends_of, scan_counts, take
from gpusbm_kernels.relaxation import run_of
from gpusbm_kernels.row_sums import PITCH
from gpusbm_kernels.team import (
    LANES,
    PACK,
    Array,
    Number,
    Pack,
    claim,
    in_any_lane,
    int32,
    int64,
    lane,
    load,
    near_vectors,
    prefetch,
    read_once,
    scatter,
    spread,
    store,
    streak,
    stream,
    sync,
    uint32,
)

ROW_BITS = 12
AHEAD = 48  # entries whose values to ask for in advance
TURN = 4  # entries that are read before any is added: a load may wait for all earlier stores


def rows_of(run: Number, span: Number, offsets: Array) -> tuple[Number, Number]:
    nodes = int64(offsets.shape[0]) - 1
    return min(run * span, nodes), min(run * span + span, nodes)


def claim_in_order(cursors: Array, key: Number, wanted: Number) -> Number:
    """`claim` for all the lanes that want to, first to last. Equal keys must be side by side."""
    if LANES == 1:
        return int64(claim(cursors, key))
    place = int64(streak(int32(key) if wanted else int32(-1)))
    if wanted:
        place += cursors[key]
    sync()
    if wanted:
        claim(cursors, key)
    sync()
    return place


def cut_tiles(
    graph: Number, team: Number, offsets: Array, span: Number, bits: Number,
    bounds: Array, spares: Array, cursors: Array, columns: Array, tiles: Array,
) -> None:  # fmt: skip
    """Kernel: a team's runs as tiles of 2**bits columns. `tiles` may be `columns` itself."""
    spare = spares[team]
    cursor = near_vectors(cursors[team])
    panels = int64(bounds.shape[1]) - 1
    for run in range(team, bounds.shape[0], spares.shape[0]):
        start, stop = rows_of(run, span, offsets)
        begin = offsets[start]
        for panel in range(lane(), panels, LANES):
            cursor[panel] = int32(0)
        sync()
        for place in range(lane(), offsets[stop] - begin, LANES):
            column = read_once(columns, begin + place)
            spare[place] = column
            claim(cursor, int64(column) >> bits)
        sync()
        if lane() == 0:
            bounds[run, 0] = begin
        scan_counts(cursor, 0, panels, begin, bounds[run])
        sync()
        for row in range(start, stop):
            end = offsets[row + 1] - begin
            for first in range(offsets[row] - begin, end, LANES):
                wanted = first + lane() < end
                node = int64(spare[first + lane() if wanted else first])
                entry = begin + claim_in_order(cursor, node >> bits, wanted)
                if wanted:
                    tiles[entry] = uint32((node & ((1 << bits) - 1)) << ROW_BITS | (row - start))
        sync()


def join_tiles(
    graph: Number, team: Number, offsets: Array, span: Number, bits: Number,
    bounds: Array, spares: Array, cursors: Array, columns: Array, tiles: Array,
) -> None:  # fmt: skip
    """Kernel: turn a team's tiles back into rows. `columns` may be `tiles` itself."""
    spare = spares[team]
    cursor = near_vectors(cursors[team])
    for run in range(team, bounds.shape[0], spares.shape[0]):
        start, stop = rows_of(run, span, offsets)
        begin = offsets[start]
        for row in range(start + lane(), stop, LANES):
            cursor[row - start] = int32(offsets[row] - begin)
        sync()
        for panel in range(bounds.shape[1] - 1):
            first, end = bounds[run, panel], bounds[run, panel + 1]
            if LANES == 1:  # which is in order anyway, and faster so
                take(tiles, first, end, ROW_BITS, True, cursor, 0, spare, 0, panel << bits, True)
                continue
            while first < end:
                wanted = first + lane() < end
                own, column = ends_of(entry_at(tiles, first + lane(), end), ROW_BITS, True)
                place = claim_in_order(cursor, own, wanted)
                if wanted:
                    spare[place] = int32((panel << bits) + column)
                first += LANES
        sync()
        for place in range(lane(), offsets[stop] - begin, LANES):
            columns[begin + place] = spare[place]
        sync()


def entry_at(tiles: Array, place: Number, end: Number) -> Number:
    """A lane that has come to the `end` gets the last entry again."""
    if LANES > 1:
        place = min(place, end - 1)
    return read_once(tiles, place)


def values_of(entry: Number, source: Array, left: Number) -> Pack:
    return load(source, left + (int64(entry) >> ROW_BITS) * PITCH)


def add_entry(entry: Number, values: Pack, wanted: Number, sums: Array, member: Number) -> None:
    row, _ = ends_of(entry, ROW_BITS, True)
    place = row * PITCH + member
    if LANES == 1:
        store(sums, place, load(sums, place) + values)
        return
    waits = streak(int32(row) if wanted else int32(-1))
    while in_any_lane(wanted and waits >= 0):
        if wanted and waits == 0:
            store(sums, place, load(sums, place) + values)
        sync()
        waits -= int32(1)


def add_tile(
    tiles: Array, begin: Number, end: Number, later: Number,
    source: Array, left: Number, sums: Array, member: Number,
) -> None:  # fmt: skip
    """Add one pack of each entry's values to its row's sums. The next tile is so much `later`."""
    entry = begin
    last = end - 1
    if LANES == 1:  # it tests nothing, and so leaves the last few entries for later
        last = min(end - TURN, tiles.shape[0] - TURN - AHEAD)
    while entry <= last:
        if LANES == 1:
            stream(tiles, entry + later)
            for step in range(AHEAD, AHEAD + TURN):
                prefetch(source, left + (int64(tiles[entry + step]) >> ROW_BITS) * PITCH)
        own = entry + lane()
        entry0 = entry_at(tiles, own, end)
        entry1 = entry_at(tiles, own + LANES, end)
        entry2 = entry_at(tiles, own + 2 * LANES, end)
        entry3 = entry_at(tiles, own + 3 * LANES, end)
        values0 = values_of(entry0, source, left)
        values1 = values_of(entry1, source, left)
        values2 = values_of(entry2, source, left)
        values3 = values_of(entry3, source, left)
        add_entry(entry0, values0, own < end, sums, member)
        add_entry(entry1, values1, own + LANES < end, sums, member)
        add_entry(entry2, values2, own + 2 * LANES < end, sums, member)
        add_entry(entry3, values3, own + 3 * LANES < end, sums, member)
        entry += TURN * LANES
    if LANES == 1:
        for rest in range(entry, end):
            add_entry(tiles[rest], values_of(tiles[rest], source, left), True, sums, member)


def add_tiles(
    graph: Number, part: Number, panel: Number, stage: Number, stages: Number,
    idle: Array, bits: Number, bounds: Array, tiles: Array, nodewise: Array, pending: Array,
) -> None:  # fmt: skip
    """Kernel: add a panel's share of A x to a run's sums. The first panel's begins them."""
    if idle[0]:
        return
    run = run_of(part, stage, stages)
    next_run = min(run_of(part + 1, stage, stages), bounds.shape[0] - 1)
    kept = pending[part]
    sums = near_vectors(kept)
    if panel == 0 or LANES > 1:
        for place in range(lane() * PACK, sums.shape[0], LANES * PACK):
            store(sums, place, load(kept, place) if panel > 0 else spread(0))
    sync()
    begin = bounds[run, panel]
    for member in range(0, PITCH, PACK):
        add_tile(
            tiles, begin, bounds[run, panel + 1], bounds[next_run, panel] - begin,
            nodewise, (panel << bits) * PITCH + member, sums, member,
        )  # fmt: skip
    if LANES > 1:
        for place in range(lane() * PACK, sums.shape[0], LANES * PACK):
            store(kept, place, load(sums, place))


def deal_run(
    graph: Number, part: Number, stage: Number, stages: Number,
    idle: Array, pending: Array, stride: Number, out: Array,
) -> None:  # fmt: skip
    """Kernel: write a run's sums to the vectors, which lie `stride` apart."""
    if idle[0]:
        return
    span = int64(pending.shape[1]) // PITCH
    start = run_of(part, stage, stages) * span
    for row in range(start + lane(), min(start + span, stride), LANES):
        for member in range(0, PITCH, PACK):
            sums = load(pending[part], (row - start) * PITCH + member)
            scatter(out, member * stride + row, stride, sums)
