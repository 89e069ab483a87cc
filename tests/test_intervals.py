import functools

import numpy as np
import pytest
from scipy import stats

from gpusbm import estimate
from gpusbm.montecarlo.intervals import rate_interval, share_interval
from tests.support import sparse_model


@functools.cache
def pool(a, b):
    """Real trials' error counts. Resampling them makes runs whose true rate is known."""
    model = sparse_model([150, 150], a, b)
    return estimate(model, "trimmed", "plain", 6000, seed=1, device="cpu").errors


@pytest.mark.parametrize("trials", [2, 4, 10, 50, 400])
@pytest.mark.parametrize(("a", "b"), [(16, 8), (30, 10), (40, 10), (50, 10), (55, 9)])
def test_the_interval_covers_and_is_no_wider_than_it_must_be(a, b, trials):
    errors = pool(a, b)
    runs = np.random.default_rng(0).choice(errors, (1500, trials))
    low, high = 300 * np.transpose([rate_interval(run, 300) for run in runs])
    assert np.mean((low <= errors.mean()) & (errors.mean() <= high)) >= 0.92
    if trials >= 10 and errors.mean() * trials > 30:
        ideal = 2 * stats.t.ppf(0.975, trials - 1) * errors.std() / np.sqrt(trials)
        assert np.median(high - low) < 1.2 * ideal


def test_one_trial_bounds_nothing():
    assert rate_interval(np.array([200]), 10_000) == (0, 1)


@pytest.mark.parametrize("hits", [0, 1, 17, 40])
def test_a_share_gets_the_exact_binomial_interval(hits):
    assert share_interval(hits, 40) == pytest.approx(stats.binomtest(hits, 40).proportion_ci())
