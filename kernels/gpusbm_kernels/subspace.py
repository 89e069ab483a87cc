"""Subspace iteration on the walk M⁻¹A, without its loops.

A *block* has PITCH vectors, with each node's values together, so an entry of the matrix costs one
load of a pack. Its vectors are orthonormal in the inner product of the `masses` M. Unless they are
given, those are the degrees, or 1 for a node with none, and vector 0 is *known* to be
constant. A graph is done once its `steps` are negative.
"""

from numpy import sqrt

from gpusbm_kernels.draws import subkey, uniform
from gpusbm_kernels.eigh import VALUES, add_multiple, eigh
from gpusbm_kernels.ritz import rank
from gpusbm_kernels.team import (
    CHUNK,
    LANES,
    PACK,
    REAL,
    Array,
    Number,
    float64,
    int64,
    lane,
    load,
    prefetch,
    spread,
    store,
    sync,
    total,
)

PITCH = 16
WEIGHTED = False
AHEAD = 0  # entries by which a block that outgrows the cache is fetched before it is read
SHIFT = 1e-14  # keeps Cholesky's pivots positive where vectors have become dependent


def rows_of(spans: Array, graph: Number, chunk: Number) -> tuple[Number, Number]:
    return chunk * CHUNK, min(chunk * CHUNK + CHUNK, spans[graph, 1])


def start_block(
    graph: Number,
    chunk: Number,
    spans: Array,
    offsets: Array,
    columns: Array,
    weights: Array,
    seed: Number,
    masses: Array,
    block: Array,
) -> None:
    """Kernel: a chunk's masses, unless given, and its rows of a constant vector and of noise."""
    top, bottom = rows_of(spans, graph, chunk)
    for row in range(top + lane(), bottom, LANES):
        degree = 0.0
        for entry in range(offsets[spans[graph, 0] + row], offsets[spans[graph, 0] + row + 1]):
            if int64(columns[entry]) != row:
                if WEIGHTED:
                    degree += float64(weights[entry])
                else:
                    degree += 1.0
        if masses[graph, row] == 0.0:
            masses[graph, row] = degree if degree > 0.0 else 1.0
        block[graph, row * PITCH] = REAL(1.0 if degree > 0.0 else 0.0)
        size = 1.0 / sqrt(masses[graph, row])
        for at in range(row * PITCH + 1, row * PITCH + min(int64(PITCH), spans[graph, 1])):
            block[graph, at] = REAL((uniform(subkey(seed, at)) - 0.5) * size)


def filter_block(
    graph: Number,
    chunk: Number,
    first: Number,
    stop: Number,
    spans: Array,
    offsets: Array,
    columns: Array,
    weights: Array,
    masses: Array,
    steps: Array,
    recurrence: Array,
    even: Array,
    odd: Array,
) -> None:
    """Kernel: some steps of y ← a M⁻¹A x − b x − c y, where x and y swap after each.

    A row of `recurrence` is (a, b, c). Only a graph of one chunk may take several steps at once.
    """
    top, bottom = rows_of(spans, graph, chunk)
    base = spans[graph, 0]
    last = int64(columns.shape[0]) - 1
    shift = spread(REAL(recurrence[graph, 1]))
    memory = spread(REAL(recurrence[graph, 2]))
    for step in range(first, min(stop, steps[graph])):
        source = even[graph] if step % 2 == 0 else odd[graph]
        target = odd[graph] if step % 2 == 0 else even[graph]
        for at in range(top * PITCH + lane() * PACK, bottom * PITCH, LANES * PACK):
            row = at // PITCH
            vector = at - row * PITCH
            summed = spread(REAL(0))
            for entry in range(offsets[base + row], offsets[base + row + 1]):
                column = int64(columns[entry])
                if AHEAD > 0:
                    prefetch(source, int64(columns[min(entry + AHEAD, last)]) * PITCH + vector)
                if column != row:
                    if WEIGHTED:
                        weight = spread(REAL(weights[entry]))
                        summed = summed + weight * load(source, column * PITCH + vector)
                    else:
                        summed = summed + load(source, column * PITCH + vector)
            summed = summed * spread(REAL(recurrence[graph, 0] / masses[graph, row]))
            store(target, at, summed - shift * load(source, at) - memory * load(target, at))
        sync()


def measure_block(
    graph: Number,
    chunk: Number,
    spans: Array,
    masses: Array,
    steps: Array,
    blocks: Array,
    images: Array,
    partials: Array,
) -> None:
    """Kernel: a chunk's share of the block's overlaps with itself, and then with its image."""
    if steps[graph] < 0:
        return
    top, bottom = rows_of(spans, graph, chunk)
    block = blocks[graph]
    sums = partials[graph, chunk]
    for task in range(lane() * PACK, PITCH * PITCH // 2, LANES * PACK):
        pair = task // PITCH * 2
        vector = task % PITCH
        own_first = spread(REAL(0))
        own_second = spread(REAL(0))
        image_first = spread(REAL(0))
        image_second = spread(REAL(0))
        for row in range(top, bottom):
            first = spread(masses[graph, row] * REAL(block[row * PITCH + pair]))
            second = spread(masses[graph, row] * REAL(block[row * PITCH + pair + 1]))
            own = load(block, row * PITCH + vector)
            image = load(images[graph], row * PITCH + vector)
            own_first = own_first + first * own
            own_second = own_second + second * own
            image_first = image_first + first * image
            image_second = image_second + second * image
        store(sums, pair * PITCH + vector, own_first)
        store(sums, (pair + 1) * PITCH + vector, own_second)
        store(sums, (PITCH + pair) * PITCH + vector, image_first)
        store(sums, (PITCH + pair + 1) * PITCH + vector, image_second)


def orthonormalise(gram: Array, size: Number, basis: Array) -> Number:
    """Cholesky: row j of `basis` combines vectors 0 to j into the j-th of an orthonormal set.

    Returns the least share of a vector's squared length that those before it left.
    """
    for j in range(lane(), size, LANES):
        for i in range(size):
            basis[i, j] = 0.0
        basis[j, j] = 1.0 / sqrt(gram[j, j] + 1e-300)
    sync()
    for j in range(lane(), size, LANES):
        for i in range(size):
            gram[i, j] = 1.0 + SHIFT if i == j else gram[i, j] * basis[i, i] * basis[j, j]
    least = 1.0
    for j in range(size):
        sync()
        pivot = max(gram[j, j], SHIFT)
        least = min(least, pivot)
        for i in range(j + 1, size):
            add_multiple(gram[i], -gram[j, i] / pivot, gram[j], i, size)
            add_multiple(basis[i], -gram[j, i] / pivot, basis[j], int64(0), j + 1)
        for i in range(lane(), j + 1, LANES):
            basis[j, i] /= sqrt(pivot)
    sync()
    return least


def solve_block(
    graph: Number,
    part: Number,
    spans: Array,
    steps: Array,
    known: Number,
    overlaps: Array,
    scratch: Array,
    all_lines: Array,
    rotations: Array,
    values: Array,
    pivots: Array,
) -> None:
    """Kernel: one graph's Ritz values, largest first, and the rotation to their vectors.

    If `known` is 1, vector 0 stays as it is. `overlaps` is used up.
    """
    if steps[graph] < 0:
        return
    width = int64(values.shape[1])  # not the constant: this kernel is dear to compile
    size = min(width, spans[graph, 1])
    small = overlaps[graph, 0]
    axes = scratch[graph, 0]
    vectors = scratch[graph, 1]
    lines = all_lines[graph]
    least = orthonormalise(small, size, axes)
    for j in range(lane(), size, LANES):
        for i in range(size):
            vectors[i, j] = 0.0
    for i in range(known, size):
        for j in range(i + 1):
            add_multiple(vectors[i], axes[i, j], overlaps[graph, 1, j], int64(0), size)
    sync()
    for i in range(known + lane(), size, LANES):
        for j in range(known, i + 1):
            value = 0.0
            for place in range(j + 1):
                value += vectors[i, place] * axes[j, place]
            small[i - known, j - known] = value
            small[j - known, i - known] = value
    sync()
    eigh(small, size - known, vectors, lines)
    for i in range(lane(), size - known, LANES):
        ranked = known + rank(lines[VALUES], size - known, i, False)
        values[graph, ranked] = lines[VALUES, i]
        for j in range(size):
            value = 0.0
            for place in range(max(j, known), size):
                value += vectors[i, place - known] * axes[place, j]
            rotations[graph, j * width + ranked] = value
    if lane() == 0:
        if known:
            rotations[graph, 0] = axes[0, 0]
        pivots[graph] = least


def turned(block: Array, rotation: Array, at: Number) -> Number:
    """The pack at one place of the block times the rotation."""
    vector = at % PITCH
    summed = spread(REAL(0))
    for i in range(PITCH):
        summed = summed + spread(REAL(block[at - vector + i])) * load(rotation, i * PITCH + vector)
    return summed


def rotate_block(
    graph: Number,
    chunk: Number,
    spans: Array,
    masses: Array,
    steps: Array,
    rotations: Array,
    values: Array,
    wanted: Array,
    blocks: Array,
    earlier: Array,
    images: Array,
    out: Array,
    partials: Array,
) -> None:
    """Kernel: a chunk of the Ritz vectors into `out`, and of the wanted ones' squared residuals.

    Then the same rotation of the `earlier` block takes the place of the `images`.
    """
    if steps[graph] < 0:
        return
    top, bottom = rows_of(spans, graph, chunk)
    squares = spread(REAL(0))
    for at in range(top * PITCH + lane() * PACK, bottom * PITCH, LANES * PACK):
        ritz = turned(blocks[graph], rotations[graph], at)
        store(out[graph], at, ritz)
        error = turned(images[graph], rotations[graph], at) - ritz * load(values[graph], at % PITCH)
        weight = load(wanted, at % PITCH) * spread(masses[graph, at // PITCH])
        squares = squares + error * error * weight
    squared = total(squares)
    if lane() == 0:
        partials[graph, chunk, 0] = squared
    sync()
    for at in range(top * PITCH + lane() * PACK, bottom * PITCH, LANES * PACK):
        store(images[graph], at, turned(earlier[graph], rotations[graph], at))
