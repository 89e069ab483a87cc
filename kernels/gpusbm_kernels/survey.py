"""What sweeps need to know of a matrix: where its noise ends, and what lies inside one run."""

from numpy import sqrt

from gpusbm_kernels.product import HAS_DIAGONAL, SCALED
from gpusbm_kernels.row_sums import LONG_ROW, WEIGHTED
from gpusbm_kernels.team import (
    LANES,
    REAL,
    Array,
    Number,
    float64,
    int32,
    lane,
    team_argmax,
    team_sum,
    uint32,
    uint64,
)

# What `survey` adds up over the nodes.
VARIANCE = 0  # of the row of A
BRANCHING = 1  # the square of the scaled row's variance, less the walks that turn back
SMOOTH = 2  # the square of the scaled degree
SCALE = 3  # squared
DIAGONAL = 4
SURVEYED = 5


def squared_scale(scale: Array, graph: Number, row: Number) -> Number:
    factor = 1.0
    if SCALED:
        factor = float64(scale[graph, row]) * float64(scale[graph, row])
    return factor


def sum_inside(
    columns: Array, weights: Array, begin: Number, end: Number, start: Number, span: Number
) -> Number:
    """The weight of some entries that end in the run from `start`."""
    summed = 0.0
    for entry in range(begin, end):
        weight = 1.0
        if WEIGHTED:
            weight = float64(weights[entry])
        summed += weight if uint64(columns[entry] - start) < uint64(span) else 0.0
    return summed


def survey(
    graph: Number,
    run: Number,
    spans: Array,
    offsets: Array,
    columns: Array,
    weights: Array,
    scale: Array,
    diagonal: Array,
    span: Number,
    degrees: Array,
    partials: Array,
    crowding: Array,
) -> None:
    """Kernel: a run's share of the sums, its degrees if weighted, and the norm of S A S inside it.

    The Frobenius norm bounds that. So does the 4-norm of the row sums of S² A, which is dearer, but
    lower for the few scattered edges of a sparse graph. The heaviest edge counts wherever it leads,
    since its ends may share a stage, and a long row counts without end.
    """
    first = spans[graph, 0]
    start = min(run * span, spans[graph, 1])
    stop = min(start + span, spans[graph, 1])
    variance = 0.0
    branching = 0.0
    smooth = 0.0
    scales = 0.0
    middle = 0.0
    largest = 0.0
    heaviest = float64(not WEIGHTED)
    inside = 0.0
    for row in range(start + lane(), stop, LANES):
        begin = offsets[first + row]
        end = offsets[first + row + 1]
        degree = float64(end - begin)
        squares = degree
        back = degree
        if WEIGHTED:
            degree = 0.0
            squares = 0.0
            back = 0.0
            for entry in range(begin, end):
                weight = float64(weights[entry])
                square = weight * weight
                degree += weight
                squares += square
                back += square * square
                heaviest = max(heaviest, square)
                inside += square if uint64(columns[entry] - start) < uint64(span) else 0.0
            degrees[graph, row] = REAL(degree)
        factor = squared_scale(scale, graph, row)
        if HAS_DIAGONAL:
            middle += diagonal[graph, row]
        variance += squares
        branching += factor * factor * (squares * squares - back)
        smooth += factor * degree * degree
        scales += factor
        largest = max(largest, factor if end > begin else 0.0)
        if end - begin >= LONG_ROW and factor > 0.0:
            heaviest = 1e200
    if not WEIGHTED:
        count = int32(0)
        for entry in range(offsets[first + start] + lane(), offsets[first + stop], LANES):
            count = int32(count + int32(uint32(columns[entry] - start) < uint32(span)))
        inside = float64(count)
    largest, _ = team_argmax(largest, lane())
    heaviest, _ = team_argmax(heaviest, lane())
    variance = team_sum(variance)
    branching = team_sum(branching)
    bound = largest * sqrt(team_sum(inside) + heaviest)
    if bound * bound * variance > branching:  # over half the noise's edge, by this run
        powers = 0.0
        for row in range(start + lane(), stop, LANES):
            summed = sum_inside(
                columns, weights, offsets[first + row], offsets[first + row + 1], start, span
            )
            summed *= squared_scale(scale, graph, row)
            powers += summed * summed * summed * summed
        across = largest * largest * heaviest
        bound = min(bound, sqrt(sqrt(team_sum(powers) + across * across)))
    put(crowding[graph], run, bound)
    put(partials[graph, run], VARIANCE, variance)
    put(partials[graph, run], BRANCHING, branching)
    put(partials[graph, run], SMOOTH, team_sum(smooth))
    put(partials[graph, run], SCALE, team_sum(scales))
    put(partials[graph, run], DIAGONAL, team_sum(middle))


def put(vector: Array, index: Number, value: Number) -> None:
    if lane() == 0:
        vector[index] = value
