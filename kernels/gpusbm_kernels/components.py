"""Connected components as a forest, in which every node points to a lower one or to itself."""

from gpusbm_kernels.team import CHUNK, LANES, Array, Number, int32, int64, lane, lower, prefetch

ROWS_AHEAD = 16
HOPS = 32  # in one launch: a path's nodes start as one chain, which every launch then shortens


def hang_trees(
    graph: Number,
    chunk: Number,
    spans: Array,
    offsets: Array,
    columns: Array,
    reach: Number,
    roots: Array,
    parents: Array,
    hung: Array,
) -> None:
    """Kernel: hang each node's root on the lowest of its first `reach` neighbours', if lower.

    `parents` begins as a copy of `roots`, and `hung` as 0, which this lowers if it hangs any. No
    root is below 0, so once node 0's tree has spread, most rows are not read at all.
    """
    first = spans[graph, 0]
    own = roots[graph]
    hangs = False
    for row in range(chunk * CHUNK + lane(), min(chunk * CHUNK + CHUNK, spans[graph, 1]), LANES):
        root = int64(own[row])
        if root > 0:
            start = offsets[first + row]
            prefetch(columns, offsets[first + min(row + ROWS_AHEAD, spans[graph, 1])])
            best = root
            for entry in range(start, min(start + reach, offsets[first + row + 1])):
                best = min(best, int64(own[columns[entry]]))
                if best == 0:
                    break
            lower(parents[graph], root, int32(best))
            hangs = hangs or best < root
    if hangs:
        lower(hung, 0, int32(-1))


def climb(graph: Number, chunk: Number, parents: Array, ancestors: Array) -> None:
    """Kernel: for each node of a chunk, its root, or its ancestor `HOPS` above if that is none."""
    own = parents[graph]
    for row in range(chunk * CHUNK + lane(), min(chunk * CHUNK + CHUNK, own.shape[0]), LANES):
        node = int64(own[row])
        for _ in range(HOPS):
            if own[node] == node:
                break
            node = int64(own[node])
        ancestors[graph, row] = int32(node)
