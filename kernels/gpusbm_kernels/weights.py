"""The weights of a row: how they scatter, and milder ones in their place."""

from numpy import log

from gpusbm_kernels.team import CHUNK, LANES, Array, Number, float64, lane, team_sum, uint64

WEIGHTED = False


def scatter_rows(
    graph: Number,
    chunk: Number,
    spans: Array,
    offsets: Array,
    columns: Array,
    weights: Array,
    least: Array,
    rows: Array,
    partials: Array,
) -> None:
    """Kernel: for each row of a chunk, its (loop, mean, variance), and the chunk's sums.

    The last two are over the row's places off the diagonal, zeros included, and the variance is
    that of their total, but at least `least` times the total. The sums are of (variances,
    variances², fourth powers of deviations).
    """
    first = spans[graph, 0]
    places = float64(max(spans[graph, 1] - 1, 1))
    variances = 0.0
    squares = 0.0
    fourths = 0.0
    for row in range(chunk * CHUNK + lane(), min(chunk * CHUNK + CHUNK, spans[graph, 1]), LANES):
        start = offsets[first + row]
        stop = offsets[first + row + 1]
        loop = 0.0
        degree = 0.0
        zeros = places - float64(stop - start)
        for entry in range(start, stop):
            weight = 1.0
            if WEIGHTED:
                weight = weights[uint64(entry)]
            if columns[uint64(entry)] == row:
                loop = weight
                zeros += 1.0
            else:
                degree += weight
        mean = degree / places
        variance = zeros * mean * mean
        fourths += variance * mean * mean
        if WEIGHTED:
            for entry in range(start, stop):
                if columns[uint64(entry)] != row:
                    square = (weights[entry] - mean) * (weights[entry] - mean)
                    variance += square
                    fourths += square * square
        else:
            square = (1.0 - mean) * (1.0 - mean)
            variance += degree * square
            fourths += degree * square * square
        variance = max(variance, least[graph] * degree)
        rows[0, graph, row] = loop
        rows[1, graph, row] = mean
        rows[2, graph, row] = variance
        variances += variance
        squares += variance * variance
    variances = team_sum(variances)
    squares = team_sum(squares)
    fourths = team_sum(fourths)
    if lane() == 0:
        partials[graph, chunk, 0] = variances
        partials[graph, chunk, 1] = squares
        partials[graph, chunk, 2] = fourths


def chunk_entries(
    graph: Number, chunk: Number, spans: Array, offsets: Array
) -> tuple[Number, Number]:
    """The first entry of a chunk of rows, and the end of its entries."""
    first = spans[graph, 0]
    start = offsets[first + min(chunk * CHUNK, spans[graph, 1])]
    return start, offsets[first + min(chunk * CHUNK + CHUNK, spans[graph, 1])]


def sum_logs(
    graph: Number, chunk: Number, spans: Array, offsets: Array, weights: Array, partials: Array
) -> None:
    """Kernel: the sum of the logarithms of a chunk's weights."""
    start, stop = chunk_entries(graph, chunk, spans, offsets)
    value = 0.0
    for entry in range(start + lane(), stop, LANES):
        value += log(weights[entry])
    value = team_sum(value)
    if lane() == 0:
        partials[graph, chunk, 0] = value


def take_logs(
    graph: Number,
    chunk: Number,
    spans: Array,
    offsets: Array,
    weights: Array,
    typical: Array,
    milder: Array,
    partials: Array,
) -> None:
    """Kernel: log(1 + weight/typical) for a chunk's weights, and their sum."""
    start, stop = chunk_entries(graph, chunk, spans, offsets)
    shift = log(typical[graph])
    value = 0.0
    for entry in range(start + lane(), stop, LANES):
        milder[entry] = log(typical[graph] + weights[entry]) - shift
        value += milder[entry]
    value = team_sum(value)
    if lane() == 0:
        partials[graph, chunk, 0] = value
