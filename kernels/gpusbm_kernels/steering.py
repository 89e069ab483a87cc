"""Where the next sweep of over-relaxation aims, and whether there is one.

A graph's `rule` holds all that this takes, so that a CPU can go through its sweeps in one launch.
"""

from numpy import absolute, exp, log, sqrt

from gpusbm_kernels.team import REAL, Array, Number, float64

# The fields of a `rule`. The host sets these,
EDGE = 0  # of the noise, from its middle, with the sign of A
MIDDLE = 1
DENSITY = 2  # the reciprocal of the volume
FIRST_SQUARES = 3  # what the block's squares came to before any sweep
GOAL = 4  # the noise at which to stop
MOST = 5  # sweeps while nothing shows. There may be as many again once it does
RUNNING = 6
# and these begin as 1.
GROWTH = 7  # of the block's length
NOISE = 8  # the share of its variance that is left
AIM = 9  # how many times as fast as the noise's the walks of the eigenvalue aimed at grow
# The sweeps work out the rest.
SWEEPS = 10
SIGNAL = 11  # the part of the growth that is not noise
SHIFT = 12  # that eigenvalue, from the middle of the noise
STEP = 13  # the over-relaxation divided by the shift, with the sign of A
ECHO = 14  # the share of a row's own value that comes back from its neighbours, in the first stage
ECHO_RISE = 15  # and what each stage adds to that
WEAKEST = 16  # the block's shortest vector
LEVEL = 17  # the length of dᵀz over the volume
LAST = 18  # whether the noise should reach its goal in this sweep
FIELDS = 19

SHOWN = 2.0  # a growth that noise alone does not reach
HIGHEST_GAIN = 8.0  # a signal that seems to have grown more was too faint to be measured
DROWNED = 1e4  # a growth that leaves nothing of the noise in half precision


def shortfall(gain: Number, stages: Number) -> Number:
    """By what factor the aim was too low, if a sweep multiplied a signal by `gain`.

    A row reads neighbours of every age up to one sweep, which on average are this much smaller.
    """
    if absolute(gain - 1.0) < 1e-6:
        return 1.0
    return stages * (exp(log(gain) / stages) - 1.0) / (1.0 - 1.0 / gain)


def steer(rule: Array, squares: Number, stages: Number) -> None:
    """Set the rule for the next sweep, from the sum of the block's squares after the last.

    An echo has been weighted twice: now, and when the neighbour was updated. To take out just that
    much keeps the noise as it is, and a change of aim from leaving a swing behind.
    """
    aim = float64(rule[AIM])
    last_weight = 0.0
    if rule[SWEEPS] > 0:
        last_weight = 1.0 / aim
        noise = rule[NOISE] / (aim * aim)
        growth = sqrt(squares / rule[FIRST_SQUARES])
        signal = sqrt(max(growth * growth - noise, 1e-12))
        most = float64(rule[MOST])
        if growth > SHOWN or aim > 1.0:
            gain = signal / max(float64(rule[SIGNAL]), signal / HIGHEST_GAIN)
            aim = max(aim * shortfall(gain, stages), 1.0)
            most *= 2.0
        rule[GROWTH] = REAL(growth)
        rule[NOISE] = REAL(noise)
        rule[SIGNAL] = REAL(signal)
        if not (noise > rule[GOAL] and growth < DROWNED and rule[SWEEPS] < most):
            rule[RUNNING] = REAL(0)
            return
    rule[SWEEPS] += REAL(1)
    rule[AIM] = REAL(aim)
    rule[LAST] = REAL(rule[NOISE] <= rule[GOAL] * aim * aim)
    rule[SHIFT] = REAL(absolute(rule[EDGE] * (aim + 1.0 / aim) / 2.0))
    rule[STEP] = REAL(2.0 / (aim * rule[EDGE]))
    rule[ECHO] = REAL(last_weight / aim)
    rule[ECHO_RISE] = REAL((1.0 / aim - last_weight) / (aim * stages))
