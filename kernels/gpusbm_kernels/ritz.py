"""The Rayleigh-Ritz step of block Lanczos, and its test of convergence."""

from numpy import absolute, log, sqrt

from gpusbm_kernels.basis import CONVERGED, ORTHOGONAL, RUNNING, TOO_NARROW
from gpusbm_kernels.eigh import eigh
from gpusbm_kernels.team import LANES, REAL, Array, Number, int64, lane, sync, team_argmax

# On a graph of many equal pieces the first steps look converged before a rare piece shows.
LEAST_STEPS = 5
CLUSTER = 0.05  # of the norm: eigenvalues this close might be copies, as far as Lanczos can tell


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


def solve_ritz(
    graph: Number,
    part: Number,
    state: Array,
    spans: Array,
    projected: Array,
    used: Number,
    width: Number,
    step: Number,
    full: Number,
    last: Number,
    by_magnitude: Number,
    tol: Number,
    best_gain: Number,
    scratch: Array,
    diagonals: Array,
    progress: Array,
    rotation: Array,
    found: Array,
) -> None:
    """Kernel: one graph's Ritz pairs. `found` gets the wanted values and relative residuals.

    `progress` is (vectors used, steps taken, the step of the next solve). A solve is put off while
    even a gain of exp(`best_gain`) a step could not have reached `tol`. When the basis is `full`,
    `projected` is left as the restart needs it.
    """
    if state[graph] != ORTHOGONAL:
        return
    exhausted = used >= spans[graph, 1]
    due = full or last or exhausted or step >= max(LEAST_STEPS, progress[graph, 2])
    sync()
    if not due:
        if lane() == 0:
            state[graph] = RUNNING
        return
    size = min(used, spans[graph, 1])
    columns = projected[graph]
    matrix = scratch[graph, 0]
    vectors = scratch[graph, 1]
    for j in range(lane(), size, LANES):
        for i in range(size):
            matrix[i, j] = columns[max(i, j), min(i, j)]
    eigh(matrix, size, vectors, diagonals[graph])
    values = diagonals[graph, lane(), 0]
    norm = 1e-300
    for i in range(size):
        norm = max(norm, absolute(values[i]))
    keep = rotation.shape[2]
    for j in range(lane(), keep, LANES):
        for i in range(used):
            rotation[graph, i, j] = REAL(0)
    sync()
    excess = 0.0
    for i in range(lane(), size, LANES):
        place = rank(values, size, i, by_magnitude)
        if place < keep:
            matrix[0, place] = values[i]
            for j in range(size):
                rotation[graph, j, place] = REAL(vectors[i, j])
        if place < found.shape[2]:
            error = residual(columns, used, size, width, vectors[i])
            found[graph, 0, place] = values[i]
            found[graph, 1, place] = error / norm
            # A small eigenvalue is held to its own size, or a dense graph's would be all error.
            allowed = tol * min(norm, max(2.0 * absolute(values[i]), 1e-4 * norm))
            excess = max(excess, error / allowed)
    excess, _ = team_argmax(excess, lane())
    sync()
    if full and not exhausted:
        for j in range(lane(), keep, LANES):
            for i in range(keep):
                columns[j, i] = matrix[0, j] if i == j else 0.0
    if lane() == 0:
        done = exhausted or (excess <= 1.0 and step >= LEAST_STEPS)
        state[graph] = CONVERGED if done else RUNNING
        if width < found.shape[2] and found[graph, 1, 0] <= tol:
            # Only if the top pairs fill the whole block can a further copy belong among the wanted.
            spread = absolute(found[graph, 0, 0]) - absolute(found[graph, 0, width - 1])
            if absolute(spread) < CLUSTER * norm:
                state[graph] = TOO_NARROW
        progress[graph, 0] = used
        progress[graph, 1] = step
        progress[graph, 2] = step + 1 + int64(log(min(max(excess, 1.0), 1e30)) / best_gain)
