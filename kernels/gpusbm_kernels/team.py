"""The vocabulary that lets one kernel body suit both devices.

A work item is done by a *team* of `LANES` lanes, and a lane loads a *pack* of `PACK` adjacent
values at once. On the CPU a team is one thread and a pack is a SIMD vector. On the GPU a team is a
warp and a pack is one number, unless a launch's layout asks for a whole block or for wide loads.
The definitions here are for one lane and one number; each compiler replaces those that differ on
its device, and a launch may replace any constant.
"""

from typing import Any

import numpy

# Kernels are typed by their compilers, which know neither NumPy's stubs nor these names.
type Array = Any
type Pack = Any
type Bundle = Any
type Number = Any
uint8: Any = numpy.uint8
int32: Any = numpy.int32
uint32: Any = numpy.uint32
int64: Any = numpy.int64
uint64: Any = numpy.uint64
float64: Any = numpy.float64

REAL: Any = numpy.float32  # the type that packs compute in, whatever type they are stored as
LANES = 1
PACK = 1
BUNDLE = 1  # packs in a *bundle*: on the CPU, narrow packs from far apart share a SIMD vector
WARP = 32  # the lanes of a GPU that run in step
WIDEST_PACK = 16
ALIGN = 32  # a vector padded with zeros to a multiple of this has whole packs and whole warps
CHUNK = 1024  # rows in a work item; fixed, so that sums do not depend on threads or batch
STACK_PACKS = 272  # that `stack_room` holds


def lane() -> Number:
    """This lane's place in its team."""
    return int64(0)


def sync() -> None:
    """Wait for the team, so that each lane sees what the others wrote."""


def exchange(value: Number, distance: Number) -> Number:
    """The value of the lane whose place is this one's xor `distance`. All lanes must call."""
    return value


def exchange_pack(pack: Pack, distance: Number) -> Pack:
    """The same for a pack, over less than a warp."""
    return exchange(pack, distance)


def streak(key: Number) -> Number:
    """How many lanes in a row, just before this one, have its key. All of a warp must call."""
    return int32(0)


def in_any_lane(holds: Number) -> Number:
    """Whether something holds in any lane. All of a warp must call."""
    return holds


def near_matrices(scratch: Array) -> Array:
    """Scratch of this shape that is quick for the team to reach. Its values need not carry over.

    On the GPU it is shared memory, if the launch sets SHARED_MATRICES to enough values.
    """
    return scratch


def near_vectors(scratch: Array) -> Array:
    """The same for a second array, by SHARED_VECTORS."""
    return scratch


def stack_room() -> Array:
    """Scratch of type `REAL` that lasts while its caller runs. Only a CPU has it."""
    return numpy.empty(STACK_PACKS * PACK, REAL)


def claim(counters: Array, index: Number) -> Number:
    """Add one to a 32-bit counter and return its old value. On the CPU one item must own it."""
    old = counters[index]
    counters[index] = old + int32(1)
    return old


def lower(values: Array, index: Number, value: Number) -> None:
    """Lower a 32-bit value to at most this. On the CPU, either of two threads at once may win."""
    if value < values[index]:
        values[index] = value


def load(vector: Array, index: Number) -> Pack:
    """The pack at an index, which must be a multiple of `PACK`."""
    return REAL(vector[index])


def store(vector: Array, index: Number, pack: Pack) -> None:
    vector[index] = pack


def store_whole(vector: Array, index: Number, pack: Pack) -> None:
    """Store whole numbers in an int32 vector."""
    vector[index] = int32(pack)


def scatter(vector: Array, index: Number, step: Number, pack: Pack) -> None:
    """Store the values of a pack `step` apart."""
    vector[index] = pack


def scatter_pairs(vector: Array, index: Number, step: Number, first: Pack, second: Pack) -> None:
    """Scatter two packs side by side. The index and step must be even."""
    scatter(vector, index, step, first)
    scatter(vector, index + 1, step, second)


def gather(vector: Array, index: Number, step: Number) -> Pack:
    """Load a pack of values that lie `step` apart."""
    return REAL(vector[index])


def read_once(vector: Array, index: Number) -> Number:
    """A value that is not worth a place in the caches."""
    return vector[index]


def is_among(place: Number, count: Number) -> Number:
    """Whether a place is among the first few. There is at least one, so place 0 costs no test."""
    return place == 0 or place < count


def read_among(values: Array, at: Number, skip: Number, count: Number) -> Number:
    """``values[at + skip]``, read once, if it is among the `count` from `at` on. Otherwise 0."""
    return read_once(values, at + skip) if is_among(skip, count) else 0


def load_bundle(
    vector: Array,
    offset: Number,
    pitch: Number,
    nodes: Array,
    at: Number,
    skip: Number,
    count: Number,
) -> Bundle:
    """The packs at ``offset + pitch * nodes[at + i]``, for i from `skip` on.

    Only `count` nodes may be read. Any further packs are some others of the vector's.
    """
    return load(vector, int64(read_among(nodes, at, skip, count)) * pitch + offset)


def spread_bundle(values: Array, at: Number, skip: Number, count: Number) -> Bundle:
    """Likewise each ``values[at + i]``, spread over a pack."""
    return spread(read_among(values, at, skip, count))


def load_adjacent(vector: Array, index: Number) -> Bundle:
    """The packs that lie side by side from an index."""
    return load(vector, index)


def store_bundle(vector: Array, index: Number, bundle: Bundle) -> None:
    store(vector, index, bundle)


def zero_bundle() -> Bundle:
    return spread(0)


def cut_bundle(bundle: Bundle, skip: Number, count: Number) -> Bundle:
    """With its packs numbered from `skip`, the bundle with zeros from `count` on."""
    return bundle if is_among(skip, count) else spread(0)


def fold_bundle(bundle: Bundle) -> Pack:
    """The sum of a bundle's packs."""
    return bundle


def prefetch(vector: Array, index: Number) -> None:
    """A hint that this place, which need not exist, will soon be read."""


def stream(vector: Array, index: Number) -> None:
    """The same hint, for a place that will be read only once."""


def spread(value: Number) -> Pack:
    return REAL(value)


def if_less(left: Pack, right: Pack, then: Pack, otherwise: Pack) -> Pack:
    return then if left < right else otherwise


def if_equal(left: Pack, right: Pack, then: Pack, otherwise: Pack) -> Pack:
    return then if left == right else otherwise


def fold(pack: Pack) -> Number:
    """The sum of a pack's values."""
    return pack


def team_sum(value: Number) -> Number:
    """The sum over the team, with the same bits in every lane."""
    distance = int64(1)
    while distance < LANES:
        value = value + exchange(value, distance)
        distance *= 2
    return value


def team_argmax(value: Number, index: Number) -> tuple[Number, Number]:
    """The team's largest value and the lowest index that came with it."""
    distance = int64(1)
    while distance < LANES:
        other_value = exchange(value, distance)
        other_index = exchange(index, distance)
        if other_value > value or (other_value == value and other_index < index):
            value = other_value
            index = other_index
        distance *= 2
    return value, index


def total(pack: Pack) -> Number:
    """The sum of a pack over the whole team."""
    return float64(team_sum(fold(pack)))


def chunk_rows(chunk: Number, length: Number) -> tuple[Number, Number]:
    """This lane's first row of a chunk, and the chunk's end. Step by ``LANES * PACK``."""
    return chunk * CHUNK + lane() * PACK, min(chunk * CHUNK + CHUNK, length)


def sum_chunks(graph: Number, entry: Number, partials: Array, sums: Array) -> None:
    """Kernel: one entry of ``partials.sum(axis=1)``, always added in the same order."""
    value = 0.0
    for chunk in range(lane(), partials.shape[1], LANES):
        value += partials[graph, chunk, entry]
    value = team_sum(value)
    if lane() == 0:
        sums[graph, entry] = value
