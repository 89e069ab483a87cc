"""Each node's edges, summed by the label at their other end."""

from gpusbm_kernels.team import CHUNK, LANES, REAL, Array, Number, int64, lane, uint64

WEIGHTED = False


def sum_by_label(
    graph: Number,
    chunk: Number,
    spans: Array,
    offsets: Array,
    columns: Array,
    weights: Array,
    labels: Array,
    start: Number,
    loops: Number,
    sums: Array,
) -> None:
    """Kernel: add a chunk of the rows from `start` on to `sums`, which must hold zeros.

    A lane has a row to itself and adds in stored order, so weights need no atomics.
    """
    first = spans[graph, 0]
    own = labels[min(graph, labels.shape[0] - 1)]
    target = sums[graph]
    stop = min(min(chunk * CHUNK + CHUNK, sums.shape[2]), spans[graph, 1] - start)
    for place in range(chunk * CHUNK + lane(), stop, LANES):
        row = start + place
        for entry in range(offsets[first + row], offsets[first + row + 1]):
            column = int64(columns[uint64(entry)])
            label = int64(own[uint64(column)])
            if label >= 0 and label < sums.shape[1] and (loops or column != row):
                if WEIGHTED:
                    target[uint64(label), uint64(place)] += REAL(weights[uint64(entry)])
                else:
                    target[uint64(label), uint64(place)] += REAL(1)
