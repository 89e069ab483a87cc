"""Sweeps of over-relaxation, which update z = S x in place, with each node's values together.

The rows are cut into runs, and the runs dealt into stages. A stage's new values are first worked
out and then copied in. So later stages read what earlier ones wrote, and no value is read while
it is written.

In half precision, the neighbours' values are read from a `coarse` copy with a byte to each, of
which the caches hold twice as many. That adds noise of about 2%, so a `LAST` sweep does without.
"""

from numpy import sqrt

from gpusbm_kernels.draws import GOLDEN, mix
from gpusbm_kernels.product import HAS_DIAGONAL, SCALED
from gpusbm_kernels.row_sums import PITCH, VALUE_LANES, WEIGHTED, sum_lanes, sum_rows
from gpusbm_kernels.steering import (
    DENSITY,
    ECHO,
    ECHO_RISE,
    LAST,
    LEVEL,
    MIDDLE,
    RUNNING,
    SHIFT,
    STEP,
    WEAKEST,
    steer,
)
from gpusbm_kernels.team import (
    CHUNK,
    LANES,
    PACK,
    REAL,
    Array,
    Number,
    float64,
    int32,
    int64,
    lane,
    load,
    prefetch,
    scatter,
    spread,
    store,
    sync,
    team_sum,
    uint8,
    uint64,
)

OFFSETS_IN_A_LINE = 8  # of a CPU's cache
COARSE = False  # whether that copy is an array of its own
TILED = False  # whether `tiles` has left each stage's A z in `pending` already


def run_of(part: Number, stage: Number, stages: Number) -> Number:
    """A stage's run among the part-th few. It is drawn, so that no period in the nodes fits it."""
    turn = int64(mix(uint64(part) * GOLDEN) >> uint64(32))
    return part * stages + ((stage + turn) & (stages - 1))


def degree_of(degrees: Array, graph: Number, row: Number, entries: Number) -> Number:
    degree = REAL(entries)
    if WEIGHTED:
        degree = degrees[graph, row]
    return degree


def step_of(scale: Array, diagonal: Array, rule: Array, graph: Number, row: Number) -> Number:
    """What a row's sum is multiplied by. No diagonal may make that over four times the usual."""
    step = rule[graph, STEP]
    if HAS_DIAGONAL:
        below = (rule[graph, MIDDLE] - diagonal[graph, row]) / rule[graph, SHIFT]
        step /= max(REAL(1) + below, REAL(0.25))
    if SCALED:
        step *= scale[graph, row] * scale[graph, row]
    return step


def add_up(partials: Array, density: Number, team: Number, teams: Number, sums: Array) -> None:
    """Add a stage's partials to the sums. A long list would be slow, so each lane has a share."""
    for item in range(team, LANES * 2 * PITCH, teams):
        share = item // (2 * PITCH)
        entry = item - share * 2 * PITCH
        summed = 0.0
        for part in range(share * LANES + lane(), partials.shape[0], LANES * LANES):
            summed += partials[part, entry]
        summed = team_sum(summed) * (density if entry < PITCH else REAL(1))
        if lane() == 0:
            sums[share, entry] += REAL(summed)


def take_squares(sums: Array, rule: Array) -> Number:
    """The sum of the block's squares, which then starts again from 0.

    The rule gets the `WEAKEST` vector and the `LEVEL`.
    """
    squares = 0.0
    levels = 0.0
    least = REAL(0)
    weakest = int64(0)
    for member in range(PITCH):
        own = team_sum(sums[lane(), PITCH + member])
        if member == 0 or (own > 0 and own <= least):  # those beyond the width are zero
            least = own
            weakest = member
        squares += own
        level = float64(team_sum(sums[lane(), member]))
        levels += level * level
        sums[lane(), PITCH + member] = REAL(0)
    if lane() == 0:
        rule[WEAKEST] = REAL(weakest)
        rule[LEVEL] = REAL(sqrt(levels))
    return squares


def relax(
    graph: Number, stage: Number, first: Number, start: Number, stop: Number,
    offsets: Array, scale: Array, diagonal: Array, degrees: Array, rule: Array,
    sums: Array, source: Array, run: Array, fresh: Array, partials: Array,
) -> None:  # fmt: skip
    """Turn a run of A z into the `fresh` z, and give its share of the change in the sums."""
    echo = spread(rule[graph, ECHO] + REAL(stage) * rule[graph, ECHO_RISE])
    for member in range((lane() & (VALUE_LANES - 1)) * PACK, PITCH, VALUE_LANES * PACK):
        level = spread(0)
        for share in range(lane() // VALUE_LANES, LANES, LANES // VALUE_LANES):
            level = level + load(sums[share], member)
        level = sum_lanes(level, VALUE_LANES, LANES)
        change = spread(0)
        square = spread(0)
        for row in range(start + lane() // VALUE_LANES, stop, LANES // VALUE_LANES):
            entries = offsets[first + row + 1] - offsets[first + row]
            degree = spread(degree_of(degrees, graph, row, entries))
            step = spread(step_of(scale, diagonal, rule, graph, row))
            place = (row - start) * PITCH + member
            old = load(source, row * PITCH + member)
            updated = step * (load(run, place) - degree * level) - echo * old
            store(fresh, place, updated)
            change = change + degree * (updated - old)
            square = square + updated * updated
        change = sum_lanes(change, VALUE_LANES, LANES)
        square = sum_lanes(square, VALUE_LANES, LANES)
        if lane() < VALUE_LANES:
            store(partials, member, change)
            store(partials, PITCH + member, square)


def round_off(bits: Array, begin: Number, end: Number, coarse: Array, shift: Number) -> None:
    """Keep the upper byte of some numbers in half precision."""
    for place in range(begin + lane(), end, LANES):
        coarse[shift + place] = uint8((int32(bits[place]) + int32(128)) >> int32(8))


def coarsen(graph: Number, chunk: Number, length: Number, bits: Array, coarse: Array) -> None:
    """Kernel: a chunk of the coarse copy, of so many values."""
    end = min(chunk * length + length, bits.shape[1])
    round_off(bits[graph], chunk * length, end, coarse[graph], 0)


def sweep(
    graph: Number,
    team: Number,
    first_turn: Number,
    last_turn: Number,
    teams: Number,
    spans: Array,
    offsets: Array,
    columns: Array,
    weights: Array,
    scale: Array,
    diagonal: Array,
    degrees: Array,
    rule: Array,
    span: Number,
    stages: Number,
    nodewise: Array,
    coarse: Array,
    pending: Array,
    fresh: Array,
    fresh_bits: Array,
    partials: Array,
    sums: Array,
) -> None:
    """Kernel: a team's share of some turns. Only a lone team may take more than one.

    A sweep's first turn steers. Then each stage has two: one writes its runs to `fresh`, and the
    next copies them. A graph's `sums` are dᵀz over the volume, for the degrees d, and then zᵀz of
    the stages so far, in a share for each lane.
    """
    first = spans[graph, 0]
    nodes = spans[graph, 1]
    source = nodewise[graph]
    lowest = team * pending.shape[1] // teams
    highest = (team + 1) * pending.shape[1] // teams
    for taken in range(first_turn, last_turn):
        turn = taken % (2 * stages + 1)
        if (turn == 0 and team > 0) or rule[graph, RUNNING] == 0:  # the first team steers
            return
        stage = (turn - 1) >> 1
        if turn == 0:
            sync()
            squares = take_squares(sums[graph], rule[graph])
            if lane() == 0:
                steer(rule[graph], squares, stages)
        elif turn & 1:
            for part in range(lowest, highest):
                start = run_of(part, stage, stages) * span
                if not TILED:
                    later = run_of(part + 1, stage, stages) * span
                    for row in range(later, later + span + 1, OFFSETS_IN_A_LINE):
                        prefetch(offsets, first + row)
                    if COARSE and rule[graph, LAST] == 0:
                        sum_rows(
                            offsets, columns, weights, coarse[graph], 0,
                            first, nodes, start, start + span, later,
                            pending[graph, part], -start * PITCH, PITCH, 1,
                        )  # fmt: skip
                    else:
                        sum_rows(
                            offsets, columns, weights, source, 0,
                            first, nodes, start, start + span, later,
                            pending[graph, part], -start * PITCH, PITCH, 1,
                        )  # fmt: skip
                sync()
                relax(
                    graph, stage, first, start, min(start + span, nodes),
                    offsets, scale, diagonal, degrees, rule, sums[graph], source,
                    pending[graph, part], fresh[graph, part], partials[graph, part],
                )  # fmt: skip
        else:
            for part in range(lowest, highest):
                start = run_of(part, stage, stages) * span
                count = min(span, nodes - start) * PITCH
                for place in range(lane(), count, LANES):
                    source[start * PITCH + place] = fresh[graph, part, place]
                if COARSE:
                    round_off(fresh_bits[graph, part], 0, count, coarse[graph], start * PITCH)
            add_up(partials[graph], rule[graph, DENSITY], team, teams, sums[graph])
        sync()


def hand_over(
    graph: Number,
    chunk: Number,
    spans: Array,
    offsets: Array,
    scale: Array,
    degrees: Array,
    factors: Array,
    nodewise: Array,
    stride: Number,
    work: Array,
) -> None:
    """Kernel: a chunk of x and of S d, each times one of a graph's `factors`.

    S d is added to the vector that the third numbers. A graph whose first factor is 0 keeps its
    `work`. So does a row that S leaves out.
    """
    if factors[graph, 0] == 0:
        return
    first = spans[graph, 0]
    for row in range(chunk * CHUNK + lane(), min(chunk * CHUNK + CHUNK, spans[graph, 1]), LANES):
        factor = REAL(1)
        if SCALED:
            factor = REAL(scale[graph, row])
        if factor > 0:
            for member in range(0, PITCH, PACK):
                values = load(nodewise[graph], row * PITCH + member)
                values = values * spread(factors[graph, 0] / factor)
                scatter(work[graph], member * stride + row, stride, values)
            entries = offsets[first + row + 1] - offsets[first + row]
            smooth = factor * degree_of(degrees, graph, row, entries)
            work[graph, int64(factors[graph, 2]) * stride + row] += factors[graph, 1] * smooth
