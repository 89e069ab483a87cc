"""The pieces of y = S (A − c·11ᵀ) S x + D x, for a block of vectors x and diagonal S and D.

Dense kernels keep each vector contiguous. The sparse product wants all of a node's values in one
cache line instead, so the block is first interleaved, `PITCH` values to a node.
"""

from gpusbm_kernels.team import (
    BUNDLE,
    CHUNK,
    LANES,
    PACK,
    Array,
    Bundle,
    Number,
    Pack,
    chunk_rows,
    cut_bundle,
    exchange_pack,
    fold_bundle,
    gather,
    int32,
    int64,
    lane,
    load,
    load_bundle,
    prefetch,
    read_among,
    scatter,
    scatter_pairs,
    spread,
    spread_bundle,
    store,
    stream,
    total,
    uint64,
    zero_bundle,
)

PITCH = 2
SPAN = CHUNK  # rows in a work item of the product
TURN = 4  # entries that a lane takes at a time, so that their loads overlap
ENTRY_LANES = 1  # lanes that split a row's entries
VALUE_LANES = 1  # lanes that split a node's packs
COLUMNS_AHEAD = 0  # entries to stream in advance, so that columns leave the cache to the vector
VALUES_AHEAD = 0  # entries whose values to ask for in advance
PANEL = 0  # columns that a launch takes, so that their values stay in cache; 0 for all
LONG_ROW = 2048  # entries; see `long_rows`
SCALED = False
WEIGHTED = False
HAS_DIAGONAL = False


def interleave(
    graph: Number,
    chunk: Number,
    idle: Array,
    vectors: Array,
    first: Number,
    pitch: Number,
    scale: Array,
    nodewise: Array,
    partials: Array,
) -> None:
    """Kernel: S x for a chunk of the block at `first`, and with a scale, its share of 1ᵀ S x."""
    if idle[graph]:
        return
    start, stop = chunk_rows(chunk, vectors.shape[2])
    target = nodewise[graph]
    for member in range(0, partials.shape[2], 2):
        source0 = vectors[graph, first + member]
        source1 = vectors[graph, first + member + 1]
        sum0 = spread(0)
        sum1 = spread(0)
        for row in range(start, stop, LANES * PACK):
            values0 = load(source0, row)
            values1 = load(source1, row)
            if SCALED:
                values0 = values0 * load(scale[graph], row)
                values1 = values1 * load(scale[graph], row)
                sum0 = sum0 + values0
                sum1 = sum1 + values1
            scatter_pairs(target, row * pitch + member, pitch, values0, values1)
        if SCALED:
            share0 = total(sum0)
            share1 = total(sum1)
            if lane() == 0:
                partials[graph, chunk, member] = share0
                partials[graph, chunk, member + 1] = share1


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


def sum_rows(
    offsets: Array, columns: Array, weights: Array, source: Array, low: Number,
    first: Number, nodes: Number, start: Number, stop: Number, next_start: Number,
    target: Array, origin: Number, row_step: Number, step: Number,
) -> None:  # fmt: skip
    """Sum a team's rows, each into ``origin + row * row_step``. Padding and long rows give zero.

    Towards their end, the columns to stream are those of the rows from `next_start`.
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
        while row < inner:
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


def multiply(
    graph: Number,
    part: Number,
    idle: Array,
    spans: Array,
    offsets: Array,
    columns: Array,
    weights: Array,
    nodewise: Array,
    low: Number,
    stride: Number,
    out: Array,
) -> None:
    """Kernel: `SPAN` rows of A x. The order of the sums is fixed, so a rerun has the same bits.

    A row of `spans` is a graph's (first node, nodes). Padding and long rows come out as zero. With
    a `PANEL`, only the columns from `low` count, and each panel but the first adds to `out`.
    """
    if idle[graph]:
        return
    start = part * SPAN
    stop = min(start + SPAN, stride)
    sum_rows(
        offsets, columns, weights, nodewise[graph], low,
        spans[graph, 0], spans[graph, 1], start, stop, stop,
        out[graph], 0, 1, stride,
    )  # fmt: skip


def finish(
    graph: Number,
    chunk: Number,
    idle: Array,
    vectors: Array,
    first: Number,
    scale: Array,
    diagonal: Array,
    centring: Array,
    sign: Number,
    sums: Array,
    out: Array,
) -> None:
    """Kernel: turn a chunk of A S x into y. The scale is zero on padding rows."""
    if idle[graph]:
        return
    start, stop = chunk_rows(chunk, vectors.shape[2])
    for member in range(sums.shape[1]):
        target = out[graph, member]
        level = spread(centring[graph] * sums[graph, member])
        for row in range(start, stop, LANES * PACK):
            values = (load(target, row) - level) * load(scale[graph], row)
            if HAS_DIAGONAL:
                own = load(vectors[graph, first + member], row)
                values = values * spread(sign) + own * load(diagonal[graph], row)
            store(target, row, values)


def recur(
    graph: Number, chunk: Number, idle: Array, latest: Array, first: Number,
    scale: Array, diagonal: Array, centring: Array, sign: Number, sums: Array, out: Array,
    factors: Array, memory: Number, earlier: Array, before: Number, later: Array, after: Number,
    pitch: Number, nodewise: Array, partials: Array,
) -> None:  # fmt: skip
    """Kernel: `finish` a chunk of y, make it (1 + memory)(a y − b x) − memory·w, `interleave` it.

    The blocks x and w are `latest` and `earlier`, from `first` and `before`. The result goes to
    `out` and to `later`. A row of `factors` is (a, b).
    """
    if idle[graph]:
        return
    if SCALED:
        finish(graph, chunk, idle, latest, first, scale, diagonal, centring, sign, sums, out)
    start, stop = chunk_rows(chunk, out.shape[2])
    gain = spread((1.0 + memory) * factors[graph, 0])
    shift = spread((1.0 + memory) * factors[graph, 1])
    for member in range(later.shape[1] // 2):
        image = out[graph, member]
        own = latest[graph, first + member]
        old = earlier[graph, before + member]
        kept = later[graph, after + member]
        for row in range(start, stop, LANES * PACK):
            values = gain * load(image, row) - shift * load(own, row)
            values = values - spread(memory) * load(old, row)
            store(image, row, values)
            store(kept, row, values)
    interleave(graph, chunk, idle, later, after, pitch, scale, nodewise, partials)
