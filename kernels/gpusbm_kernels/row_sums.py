"""The inner loops of the sparse product: for each row, the sum of its neighbours' values.

The `source` has `PITCH` values to a node, side by side.
"""

from gpusbm_kernels.team import (
    BUNDLE,
    LANES,
    PACK,
    Array,
    Bundle,
    Number,
    Pack,
    cut_bundle,
    exchange_pack,
    fold_bundle,
    gather,
    int32,
    int64,
    lane,
    load,
    load_adjacent,
    load_bundle,
    prefetch,
    read_among,
    scatter,
    spread,
    spread_bundle,
    stack_room,
    store_bundle,
    stream,
    uint64,
    zero_bundle,
)

PITCH = 2
TURN = 4  # entries that a lane takes at a time, so that their loads overlap
ENTRY_LANES = 1  # lanes that split a row's entries
VALUE_LANES = 1  # lanes that split a node's packs
COLUMNS_AHEAD = 0  # entries to stream in advance, so that columns leave the cache to the vector
VALUES_AHEAD = 0  # entries whose values to ask for in advance
PANEL = 0  # columns that a launch takes, so that their values stay in cache; 0 for all
LONG_ROW = 2048  # entries; see `long_rows`
WINDOW = 0  # entries that one running sum spans, on a CPU; 0 to sum each row by itself
WEIGHTED = False


def terms(
    columns: Array, weights: Array, source: Array, low: Number, member: Number,
    entry: Number, skip: Number, count: Number,
) -> Bundle:  # fmt: skip
    """Some entries' shares of a row's sums: nothing, if they are outside the panel from `low`."""
    if VALUES_AHEAD > 0:
        for later in range(VALUES_AHEAD, VALUES_AHEAD + BUNDLE):
            prefetch(
                source, int64(read_among(columns, entry, skip + later, count)) * PITCH + member
            )
    if PANEL > 0:
        column = int64(read_among(columns, entry, skip, count))
        inside = uint64(column - low) < uint64(PANEL)
        # Redirected, not skipped: a branch would keep the loads of a row from overlapping.
        values = load(source, (column if inside else int64(0)) * PITCH + member)
        values = values if inside else spread(0)
    else:
        values = load_bundle(source, member, PITCH, columns, entry, skip, count)
    if WEIGHTED:
        values = values * spread_bundle(weights, entry, skip, count)
    return values


def sum_lanes(pack: Pack, distance: Number, lanes: Number) -> Pack:
    """The sum over the lanes that lie `distance` apart in a group of so many."""
    if LANES > 1:
        reach = int64(distance)
        while reach < lanes:
            pack = pack + exchange_pack(pack, reach)
            reach *= 2
    return pack


def sum_row(
    columns: Array, weights: Array, source: Array, low: Number,
    begin: Number, end: Number, reads_on: Number, ahead: Number,
    target: Array, place: Number, step: Number,
) -> None:  # fmt: skip
    """Sum some entries among the lanes that share them. The sums go `step` apart from `place`.

    A row's length is as good as random to a branch predictor, so its last turn is read whole and
    then masked. No column past the `end` is read, unless it `reads_on`.
    """
    entry_lane = (lane() // VALUE_LANES) & (ENTRY_LANES - 1)
    for member in range((lane() & (VALUE_LANES - 1)) * PACK, PITCH, VALUE_LANES * PACK):
        bundle = zero_bundle()
        entry = begin + entry_lane
        stop = max(end, begin + 1) if reads_on else end  # so an empty row takes no other branch
        while entry < stop:  # a range would first divide, to count the turns
            if COLUMNS_AHEAD > 0:
                stream(columns, entry + ahead)
            left = int32(end - entry)
            count = int32(TURN + VALUES_AHEAD) if reads_on else left
            for skip in range(0, TURN * ENTRY_LANES, BUNDLE * ENTRY_LANES):
                values = terms(columns, weights, source, low, member, entry, int32(skip), count)
                bundle = bundle + cut_bundle(values, int32(skip), left)
            entry += TURN * ENTRY_LANES
        summed = sum_lanes(fold_bundle(bundle), VALUE_LANES, VALUE_LANES * ENTRY_LANES)
        if entry_lane == 0:
            if PANEL > 0:  # noqa: SIM102  (a test of constants alone leaves no code behind)
                if low > 0:
                    summed = summed + gather(target, member * step + place, step)
            scatter(target, member * step + place, step, summed)


def sum_by_differences(
    offsets: Array, columns: Array, source: Array,
    start: Number, stop: Number, near: Number, far: Number,
    target: Array, origin: Number, row_step: Number, step: Number,
) -> None:  # fmt: skip
    """Keep a running sum over the entries, and take a row's as the difference between its ends.

    That has no mask, and no branch on a row's length. Each of a bundle's packs sums every so many
    entries, so the packs just before any entry add up to all that came before it. The sum starts
    again with each `WINDOW`, a multiple of `TURN`, so it rounds as a row of that length would.
    A node's values must be one pack. A long row is cut short, and its sum means nothing.
    """
    running = stack_room()
    store_bundle(running, 0, zero_bundle())
    readable = TURN + VALUES_AHEAD
    finish = offsets[stop]
    row = start
    begin = offsets[min(start, stop)]
    before = spread(0)
    while row < stop:
        end = min(begin + WINDOW, finish)
        bundle = zero_bundle()
        entry = begin
        while entry < end:
            if COLUMNS_AHEAD > 0:
                stream(columns, entry + (near if entry + near < finish else far))
            for skip in range(0, TURN, BUNDLE):
                bundle = bundle + terms(columns, columns, source, 0, 0, entry, skip, readable)
                store_bundle(running, (entry - begin + skip + BUNDLE) * PITCH, bundle)
            entry += TURN
        while row < stop and offsets[row + 1] <= end:
            after = fold_bundle(load_adjacent(running, (offsets[row + 1] - begin) * PITCH))
            scatter(target, origin + row * row_step, step, after - before)
            before = after
            row += 1
        before = before - fold_bundle(bundle)
        begin = end
        if row < stop and offsets[row + 1] - begin >= LONG_ROW:
            begin = offsets[row + 1]


def sum_rows(
    offsets: Array, columns: Array, weights: Array, source: Array, low: Number,
    first: Number, nodes: Number, start: Number, stop: Number, next_start: Number,
    target: Array, origin: Number, row_step: Number, step: Number,
) -> None:  # fmt: skip
    """Sum a team's rows, each into ``origin + row * row_step``. Padding gives zero.

    Long rows are left to `long_rows`. Towards their end, the columns to stream are those of the
    rows from `next_start`.
    """
    row = start + lane() // (VALUE_LANES * ENTRY_LANES)
    if LANES == 1:
        # A lone lane reads on into the next row, which costs no test and fetches what it needs
        # next. Only the graph's last rows cannot.
        inner = min(stop, nodes)
        finish = offsets[first + inner]
        while (
            inner > start and offsets[first + inner] + TURN + VALUES_AHEAD > offsets[first + nodes]
        ):
            inner -= 1
        end = offsets[first + min(start, nodes)]
        near = min(COLUMNS_AHEAD, finish - end)
        far = near + offsets[first + min(next_start, nodes)] - finish
        if WINDOW > 0:
            sum_by_differences(
                offsets, columns, source, first + start, first + inner, near, far,
                target, origin - first * row_step, row_step, step,
            )  # fmt: skip
            row = max(inner, start)
        while WINDOW == 0 and row < inner:
            begin = end
            end = offsets[first + row + 1]
            begin = begin if end - begin < LONG_ROW else end
            ahead = near if end + near < finish else far
            place = origin + row * row_step
            sum_row(columns, weights, source, low, begin, end, True, ahead, target, place, step)
            row += 1
    while row < stop:
        begin = offsets[first + min(row, nodes)]
        end = offsets[first + min(row + 1, nodes)]
        begin = begin if end - begin < LONG_ROW else end
        place = origin + row * row_step
        sum_row(columns, weights, source, low, begin, end, False, 0, target, place, step)
        row += LANES // (VALUE_LANES * ENTRY_LANES)
