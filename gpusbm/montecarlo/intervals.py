"""95% intervals that hold from many errors in every trial down to none in the whole run."""

import math

import numpy as np
from numpy.typing import NDArray

TAIL = 0.025

type Sums = dict[str, int]  # over trials, and exact, so that they add in any order


def moments(name: str, counts: NDArray[np.int64]) -> Sums:
    values = counts.tolist()  # Python's integers, as a sum of squares can pass 2⁶³
    return {name: sum(values), f"{name}_squared": int(math.sumprod(values, values))}


def scatter(sums: Sums, name: str, trials: int) -> int:
    """The trials times the sum of squared deviations."""
    return trials * sums[f"{name}_squared"] - sums[name] ** 2


def pooled(*parts: Sums) -> Sums:
    """For sums that count their own trials, so that one that is missing is 0."""
    names = sorted({name for part in parts for name in part})
    return {name: sum(part.get(name, 0) for part in parts) for name in names}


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


def mean_share(
    sums: Sums, name: str, trials: int, n: float, step: float = 1
) -> tuple[float, float, float]:
    """A count's mean as a share of the nodes, and its interval. One node counts for `step`."""
    total = sums[name]
    variance = scatter(sums, name, trials) / (trials * max(trials - 1, 1))
    ends = moment_interval(trials, total / trials / step, variance / step**2, n / step)
    return total / (trials * n), *ends


def moment_interval(
    trials: int, mean: float, variance: float, nodes: float, tail: float = TAIL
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


def worst_end(trials: int, variance: float, reach: float) -> float:
    """How far an interval must go from the mean, if a trial may be as far from it as `reach`.

    Of all laws with this variance, the one whose mean is least sure has two values, one of them
    at that limit. Its share of trials there gets Clopper and Pearson's bound. With no variance
    that gives 3.7 × reach/trials, and with many trials the normal interval.
    """
    rest = reach**2 / (variance + reach**2) if reach else 0.0
    return reach * (1 - share_interval(trials * rest, trials)[0] / rest) if rest else reach
