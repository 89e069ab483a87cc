"""Counter-based random numbers: any thread on any device can regenerate any stream."""

import math

import numpy
from numpy import floor

from gpusbm_kernels.team import Array, Number, float64, int64, uint64

GOLDEN = uint64(0x9E3779B97F4A7C15)  # SplitMix64's increment
LAYERS = 1024
TAIL = 9.256164544265543  # where an exponential ziggurat of so many layers hands over to its tail
EPSILON = 2.0**-53


def mix(state: Number) -> Number:
    """SplitMix64's output function."""
    state = (state ^ (state >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> uint64(27))) * uint64(0x94D049BB133111EB)
    return state ^ (state >> uint64(31))


def subkey(key: Number, index: Number) -> Number:
    """The key of an independent stream, one for each index."""
    return mix(mix(key + GOLDEN) + uint64(index) * GOLDEN)


def uniform(bits: Number) -> Number:
    """A number in [0, 1) from the top 53 bits."""
    return float64(int64(bits >> uint64(11))) * EPSILON


def ziggurat() -> Array:
    """The layer widths that `exponential` needs, widest first (Marsaglia and Tsang, 2000)."""
    area = (TAIL + 1) * math.exp(-TAIL)
    widths = [TAIL + 1, TAIL]
    while len(widths) < LAYERS:
        widths.append(-math.log(area / widths[-1] + math.exp(-widths[-1])))
    return numpy.array([*widths, 0.0])


def growth(x: Number) -> Number:
    """exp(x) − 1 for 0 ≤ x < 1, with the same bits on every device, which `exp` has not."""
    term = 1.0
    series = 1.0
    order = 1.0
    while term > EPSILON:
        order += 1.0
        term = term * x / order
        series += term
    return x * series


def is_under_curve(height: Number, depth: Number, step: Number) -> Number:
    """Whether height · growth(step) < growth(depth), for 0 ≤ depth ≤ step < 1.

    Each growth is at least its argument, and well under 1 + step times that. Nearly always that
    decides it, by far more than any rounding.
    """
    if height * step * (1.0 + step) < depth:
        return True
    if height * step > depth * (1.0 + step):
        return False
    return height * growth(step) < growth(depth)


def exponential(state: Number, widths: Array) -> tuple[Number, Number]:
    """An Exp(1) draw and the stream's next state.

    The GPU fuses multiply-adds and the CPU does not, so no rounded product here is added to.
    """
    tails = 0.0
    while True:
        state += GOLDEN
        bits = mix(state)
        layer = bits & uint64(LAYERS - 1)
        outer = widths[layer]
        inner = widths[layer + uint64(1)]
        value = uniform(bits) * outer
        if value < inner:
            break
        if layer == uint64(0):
            tails += 1.0  # the tail has no memory: go on from its start
            continue
        state += GOLDEN
        if is_under_curve(uniform(mix(state)), (1.0 - uniform(bits)) * outer, outer - inner):
            break
    if tails > 0.0:
        value = (floor(value * 2.0**44) + tails * floor(TAIL * 2.0**44)) * 2.0**-44
    return value, state
