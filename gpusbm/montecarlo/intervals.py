"""95% intervals that hold from many errors in every trial down to none in the whole run."""

import numpy as np
from numpy.typing import NDArray

TAIL = 0.025


def share_interval(hits: float, tries: float, tail: float = TAIL) -> tuple[float, float]:
    """Clopper and Pearson's interval for a binomial share; the counts need not be whole."""
    from scipy.special import betaincinv

    low = betaincinv(hits, tries - hits + 1, tail) if hits > 0 else 0.0
    high = betaincinv(hits + 1, tries - hits, 1 - tail) if hits < tries else 1.0
    return float(low), float(high)


def rate_interval(errors: NDArray[np.int64], nodes: int, tail: float = TAIL) -> tuple[float, float]:
    """The interval for the mean share of nodes that err, from each trial's count."""
    variance = errors.var(ddof=1) if len(errors) > 1 else 0.0
    return moment_interval(len(errors), errors.mean(), variance, nodes, tail)


def moment_interval(
    trials: int, mean: float, variance: float, nodes: int, tail: float = TAIL
) -> tuple[float, float]:
    """The same, from the counts' mean and sample variance.

    Errors within a graph are dependent, so the counts vary more than a binomial's. Dividing them by
    that excess, widened by Student's t, gives the number of independent errors that they are worth
    (Korn and Graubard, 1998). One trial shows no variation, and so bounds nothing.
    """
    from scipy.special import ndtri, stdtrit

    if trials < 2:
        return 0.0, 1.0
    excess = variance / (mean * (1 - mean / nodes)) if 0 < mean < nodes else 0.0
    excess = max(excess * (stdtrit(trials - 1, tail) / ndtri(tail)) ** 2, 1.0)
    return share_interval(trials * mean / excess, trials * nodes / excess, tail)
