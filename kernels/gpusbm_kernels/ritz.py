"""The Rayleigh-Ritz step of block Lanczos, and its test of convergence."""

from numpy import absolute, log, sqrt

from gpusbm_kernels.eigh import VALUES, eigh
from gpusbm_kernels.progress import (
    CONVERGED,
    NEXT_SOLVE,
    NODES,
    RUNNING,
    STATE,
    STEPS,
    TOO_NARROW,
    USED,
)
from gpusbm_kernels.team import (
    LANES,
    REAL,
    Array,
    Number,
    int64,
    lane,
    near_matrices,
    near_vectors,
    sync,
    team_argmax,
)

# On a graph of many equal pieces the first steps look converged before a rare piece shows.
LEAST_STEPS = 5
CLUSTER = 0.05  # of the norm: eigenvalues this close might be copies, as far as Lanczos can tell
NARROWEST = 6.0  # the most that a narrow gap divides the allowed residual by
SMALLEST = 1e-4  # of the norm: an eigenvalue below this is held to the residual of one this large

# The fields of a graph's `rule`.
TOL = 0
BY_MAGNITUDE = 1
MIN_STEPS = 2
MAX_STEPS = 3
BEST_GAIN = 4  # the logarithm of the most that one step is thought to divide a residual by
ANGLE = 5  # by which a vector may be off, or 0 for any

# The rows of `found`. The first two have a column for each wanted pair.
VALUE, RESIDUAL, NEXT, LOWEST, EXCESS, FOUND_ROWS = range(6)


def rank(values: Array, size: Number, i: Number, by_magnitude: Number) -> Number:
    """How many Ritz values come before the i-th."""
    mine = absolute(values[i]) if by_magnitude else values[i]
    place = int64(0)
    for j in range(size):
        other = absolute(values[j]) if by_magnitude else values[j]
        if other > mine or (other == mine and j < i):
            place += 1
    return place


def residual(projected: Array, used: Number, size: Number, width: Number, vector: Array) -> Number:
    """‖Au − θu‖: the Ritz vector's share of the block that comes next."""
    squared = 0.0
    for i in range(width):
        value = 0.0
        for j in range(used - width, size):
            value += projected[j, used + i] * vector[j]
        squared += value * value
    return sqrt(squared)


def allowance(value: Number, unwanted: Number, norm: Number, rule: Array) -> Number:
    """The residual that a pair may have.

    A small eigenvalue is held to its own size, or a dense graph's would be all error. A vector is
    off by its residual over its gap, so a narrow gap asks for less, as far as that is affordable.
    """
    usual = rule[TOL] * min(norm, max(2.0 * absolute(value), SMALLEST * norm))
    if rule[ANGLE] == 0.0:
        return usual
    gap = value - unwanted if rule[BY_MAGNITUDE] == 0.0 else absolute(value) - absolute(unwanted)
    return max(min(usual, rule[ANGLE] * gap), usual / NARROWEST)


def choose_pairs(
    values: Array,
    vectors: Array,
    size: Number,
    projected: Array,
    used: Number,
    rule: Array,
    rotation: Array,
    ranked: Array,
    found: Array,
) -> tuple[Number, Number]:
    """Put the best pairs in order into `ranked` and `rotation`, and the wanted ones into `found`.

    That also gets the next value, the lowest so far, and the *excess*: the largest ratio of a
    wanted pair's residual to what it is allowed. Returns the norm and the excess.
    """
    norm = 1e-300
    lowest = found[LOWEST, 0]
    for i in range(size):
        norm = max(norm, absolute(values[i]))
        lowest = min(lowest, values[i])
    keep = rotation.shape[0]
    for j in range(lane(), keep, LANES):
        for i in range(used):
            rotation[j, i] = REAL(0)
    sync()
    for i in range(lane(), size, LANES):
        place = rank(values, size, i, rule[BY_MAGNITUDE] != 0.0)
        if place < keep:
            ranked[place] = values[i]
            for j in range(size):
                rotation[place, j] = REAL(vectors[i, j])
        if place == found.shape[1]:
            found[NEXT, 0] = values[i]
        if place < found.shape[1]:
            error = residual(projected, used, size, width_of(projected), vectors[i])
            found[VALUE, place] = values[i]
            found[RESIDUAL, place] = error / norm
    sync()
    excess = 0.0
    for place in range(lane(), min(found.shape[1], size), LANES):
        allowed = allowance(found[VALUE, place], found[NEXT, 0], norm, rule)
        excess = max(excess, found[RESIDUAL, place] * norm / allowed)
    excess, _ = team_argmax(excess, lane())
    if lane() == 0:
        found[LOWEST, 0] = lowest
        found[EXCESS, 0] = excess
    sync()
    return norm, excess


def width_of(projected: Array) -> Number:
    return int64(projected.shape[1] - projected.shape[0])


def may_hide_a_copy(found: Array, width: Number, norm: Number, tol: Number) -> Number:
    """Only if the top pairs fill the whole block can a further copy belong among the wanted."""
    gap = absolute(found[VALUE, 0]) - absolute(found[VALUE, min(width, found.shape[1]) - 1])
    return width < found.shape[1] and found[RESIDUAL, 0] <= tol and absolute(gap) < CLUSTER * norm


def next_solve(step: Number, excess: Number, room: Number, rule: Array) -> Number:
    """The first step that could reach the tolerance, but no later than `room` steps from now."""
    hopeful = step + 1 + int64(log(min(max(excess, 1.0), 1e30)) / rule[BEST_GAIN])
    latest = min(step + room, int64(rule[MAX_STEPS]))
    return max(min(max(hopeful, int64(rule[MIN_STEPS])), latest), step + 1)


def solve_ritz(
    graph: Number,
    part: Number,
    progress: Array,
    all_projected: Array,
    used: Number,
    step: Number,
    rules: Array,
    presolved: Number,
    all_matrices: Array,
    all_lines: Array,
    rotation: Array,
    found: Array,
) -> None:
    """Kernel: one graph's Ritz pairs, if they are due, and whether they have converged.

    If `presolved`, a library has left the eigenvalues in `all_lines`, and the eigenvectors in the
    rows of the second matrix. A full basis has its `projected` left as the restart needs it.
    """
    due = progress[STATE, graph] == RUNNING and step >= progress[NEXT_SOLVE, graph]
    sync()
    if not due:
        return
    rule = rules[graph]
    projected = all_projected[graph]
    matrices = near_matrices(all_matrices[graph])
    lines = near_vectors(all_lines[graph])
    nodes = int64(progress[NODES, graph])
    size = min(used, nodes)
    if presolved:
        for i in range(lane(), size, LANES):
            lines[VALUES, i] = all_lines[graph, VALUES, i]
        sync()
    else:
        for j in range(lane(), size, LANES):
            for i in range(size):
                matrices[0, i, j] = projected[max(i, j), min(i, j)]
        eigh(matrices[0], size, matrices[1], lines)
    ranked = matrices[0, 0]
    norm, excess = choose_pairs(
        lines[VALUES],
        matrices[1],
        size,
        projected,
        used,
        rule,
        rotation[graph],
        ranked,
        found[graph],
    )
    width = width_of(projected)
    keep = int64(rotation.shape[1])
    exhausted = used >= nodes
    kept = used
    if used + width > projected.shape[0] and not exhausted:
        kept = keep
        for j in range(lane(), keep, LANES):
            for i in range(keep):
                projected[j, i] = ranked[j] if i == j else 0.0
    if lane() == 0:
        if may_hide_a_copy(found[graph], width, norm, rule[TOL]):
            progress[STATE, graph] = TOO_NARROW
        elif exhausted or (excess <= 1.0 and step >= rule[MIN_STEPS]):
            progress[STATE, graph] = CONVERGED
        room = min(projected.shape[0] - kept, nodes - kept + width - 1) // width
        progress[NEXT_SOLVE, graph] = next_solve(step, excess, room, rule)
        progress[STEPS, graph] = step
        progress[USED, graph] = used
