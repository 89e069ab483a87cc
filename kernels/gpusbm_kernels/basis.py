"""The long vectors of block Lanczos: their overlaps and their linear combinations.

`basis` is (graphs, vectors, rows), and may be stored in half precision. `work` holds the block
being orthogonalised. Vectors come in pairs, which halves the loads for each multiply-add.
"""

from numpy import sqrt

from gpusbm_kernels.draws import GOLDEN, mix, subkey, uniform
from gpusbm_kernels.progress import NODES, ORTHOGONALISING, RUNNING, STATE, USED
from gpusbm_kernels.team import (
    CHUNK,
    LANES,
    PACK,
    REAL,
    Array,
    Number,
    chunk_rows,
    float64,
    int64,
    lane,
    load,
    prefetch,
    spread,
    store,
    sync,
    total,
    uint64,
)

UNIT = 256.0  # the length of a stored vector: keeps half precision clear of underflow
NOISE_SQUARES = 0.75 * UNIT**2  # what those of a vector from `randomise` come to


def overlap_pairs(
    left: Array,
    count: Number,
    right: Array,
    chunk: Number,
    out: Array,
    first: Number,
) -> None:
    """``out[first + i, j]`` = a chunk's share of ``left[i] · right[j]``, for i below `count`."""
    start, stop = chunk_rows(chunk, left.shape[1])
    for i in range(0, count, 2):
        for j in range(0, out.shape[1], 2):
            sum00 = spread(0)
            sum01 = spread(0)
            sum10 = spread(0)
            sum11 = spread(0)
            for row in range(start, stop, LANES * PACK):
                left0 = load(left[i], row)
                left1 = load(left[i + 1], row)
                # A chunk of one vector ends before the processor has learnt to fetch it ahead.
                prefetch(left[i], row + CHUNK)
                prefetch(left[i + 1], row + CHUNK)
                right0 = load(right[j], row)
                right1 = load(right[j + 1], row)
                sum00 = sum00 + left0 * right0
                sum01 = sum01 + left0 * right1
                sum10 = sum10 + left1 * right0
                sum11 = sum11 + left1 * right1
            put(out, first + i, j, total(sum00))
            put(out, first + i, j + 1, total(sum01))
            put(out, first + i + 1, j, total(sum10))
            put(out, first + i + 1, j + 1, total(sum11))


def put(out: Array, i: Number, j: Number, overlap: Number) -> None:
    if lane() == 0:
        out[i, j] = overlap * (1.0 / (UNIT * UNIT))


def overlap(basis: Array, used: Number, work: Array, chunk: Number, out: Array) -> None:
    """A chunk's share of [V W]ᵀ W."""
    overlap_pairs(basis, used, work, chunk, out, 0)
    overlap_pairs(work, out.shape[1], work, chunk, out, used)


def combine(
    vectors: Array, count: Number, factors: Array, first: Number, j: Number, row: Number
) -> tuple[Number, Number]:
    """Packs of combinations j and j + 1 of `count` vectors, from column `first` of `factors`."""
    factors0 = factors[j]
    factors1 = factors[j + 1]
    sum00 = spread(0)
    sum01 = spread(0)
    sum10 = spread(0)
    sum11 = spread(0)
    for i in range(0, count, 2):
        values0 = load(vectors[uint64(i)], row)
        values1 = load(vectors[uint64(i + 1)], row)
        sum00 = sum00 + values0 * spread(factors0[first + i])
        sum01 = sum01 + values0 * spread(factors1[first + i])
        sum10 = sum10 + values1 * spread(factors0[first + i + 1])
        sum11 = sum11 + values1 * spread(factors1[first + i + 1])
    return sum00 + sum10, sum01 + sum11


def measure(
    graph: Number,
    chunk: Number,
    progress: Array,
    basis: Array,
    used: Number,
    work: Array,
    partials: Array,
) -> None:
    """Kernel: a chunk's overlaps of a fresh product with the basis and with itself."""
    if progress[STATE, graph] == RUNNING:
        overlap(basis[graph], used, work[graph], chunk, partials[graph, chunk])


def randomise(work: Array, chunk: Number, nodes: Number, seed: Number, redraw: Array) -> None:
    """Replace a chunk of the marked vectors by noise of about unit length; a mark numbers it."""
    stop = min(chunk * CHUNK + CHUNK, work.shape[1])
    for member in range(redraw.shape[0]):
        if redraw[member] > 0:
            key = subkey(seed, redraw[member])
            size = 3.0 * UNIT / sqrt(float64(nodes))
            vector = work[member]
            for row in range(chunk * CHUNK + lane(), stop, LANES):
                noise = (uniform(mix(key + uint64(row) * GOLDEN)) - 0.5) * size
                vector[uint64(row)] = REAL(noise if row < nodes else 0.0)
            sync()


def extend(
    graph: Number,
    chunk: Number,
    progress: Array,
    basis: Array,
    used: Number,
    work: Array,
    partials: Array,
    factors: Array,
    seed: Number,
    redraw: Array,
) -> None:
    """Kernel: a chunk of W ← [V W]·factors, appended to the basis and measured again as stored.

    W's part of `factors` is upper triangular, so going from the last pair down works in place.
    """
    if progress[STATE, graph] != ORTHOGONALISING:
        return
    old = basis[graph]
    block = work[graph]
    width = factors.shape[1]
    randomise(block, chunk, progress[NODES, graph], seed, redraw[graph])
    start, stop = chunk_rows(chunk, old.shape[1])
    for row in range(start, stop, LANES * PACK):
        for j in range(width - 2, -1, -2):
            old0, old1 = combine(old, used, factors[graph], 0, j, row)
            new0, new1 = combine(block, j + 2, factors[graph], used, j, row)
            store(old[used + j], row, old0 + new0)
            store(old[used + j + 1], row, old1 + new1)
            store(block[j], row, load(old[used + j], row))
            store(block[j + 1], row, load(old[used + j + 1], row))
    overlap(old, used, block, chunk, partials[graph, chunk])


def rotate(
    basis: Array, used: Number, factors: Array, chunk: Number, out: Array, size: Number
) -> None:
    """A chunk of as many Ritz vectors as `out` holds, times `size`."""
    start, stop = chunk_rows(chunk, basis.shape[1])
    for row in range(start, stop, LANES * PACK):
        for j in range(0, out.shape[0], 2):
            first, second = combine(basis, used, factors, 0, j, row)
            store(out[j], row, first * spread(size))
            store(out[j + 1], row, second * spread(size))


def restart(
    graph: Number,
    chunk: Number,
    progress: Array,
    basis: Array,
    used: Number,
    work: Array,
    width: Number,
    rotation: Array,
) -> None:
    """Kernel: shrink a chunk of a full basis to its best Ritz vectors and its newest block."""
    if progress[STATE, graph] != RUNNING:
        return
    vectors = basis[graph]
    keep = rotation.shape[1]
    rotate(vectors, used, rotation[graph], chunk, work[graph], 1.0)
    start, stop = chunk_rows(chunk, vectors.shape[1])
    for j in range(keep):
        for row in range(start, stop, LANES * PACK):
            store(vectors[j], row, load(work[graph, j], row))
    for j in range(width):
        for row in range(start, stop, LANES * PACK):
            store(vectors[keep + j], row, load(vectors[used + j], row))


def extract(
    graph: Number, chunk: Number, progress: Array, basis: Array, rotation: Array, out: Array
) -> None:
    """Kernel: a chunk of the final eigenvectors, from as many vectors as the graph used, if any."""
    used = int64(progress[USED, graph])
    if used == 0:
        return
    rotate(basis[graph], used, rotation[graph], chunk, out[graph], 1.0 / UNIT)
