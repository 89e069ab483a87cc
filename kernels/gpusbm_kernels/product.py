"""The pieces of y = S (A − c·11ᵀ) S x + D x, for a block of vectors x and diagonal S and D.

Dense kernels keep each vector contiguous. The sparse product wants all of a node's values in one
cache line instead, so the block is first interleaved, `PITCH` values to a node.
"""

from gpusbm_kernels.row_sums import sum_rows
from gpusbm_kernels.team import (
    CHUNK,
    LANES,
    PACK,
    Array,
    Number,
    chunk_rows,
    lane,
    load,
    scatter_pairs,
    spread,
    store,
    total,
)

SPAN = CHUNK  # rows in a work item of the product
SCALED = False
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

    A row of `spans` is a graph's (first node, nodes). Padding comes out as zero. With a `PANEL`,
    only the columns from `low` count, and each panel but the first adds to `out`.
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
