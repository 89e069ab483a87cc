import json

import numpy as np
import pytest

from gpusbm import SBM, Interrupted, cluster, estimate, misclustering_rate, sample
from gpusbm.montecarlo import goal
from gpusbm.montecarlo.trials import Experiment
from tests.support import host, sparse_model

SMALL = sparse_model([60, 40], 30, 8)


@pytest.mark.large
@pytest.mark.parametrize(
    ("sizes", "a", "b", "trials", "rate", "error"),
    [
        ([500] * 2, 30, 10, 3000, 0.01898, 0.00007),
        ([50_000] * 2, 30, 10, 20, 0.02017, 0.00005),
        ([500_000] * 2, 30, 10, 2, 0.02019, 0.00008),
        ([200_000] * 5, 70, 7.5, 2, 0.001438, 0.000015),
        ([70_000, 30_000], 50, 10, 20, 0.000333, 0.000006),
    ],
)
def test_rates_agree_with_arpack_and_scikit_learn(device, sizes, a, b, trials, rate, error):
    result = estimate(sparse_model(sizes, a, b), "trimmed", "plain", trials, seed=1, device=device)
    variance = max(result.errors.var(ddof=1), result.errors.mean()) / trials / sum(sizes) ** 2
    assert result.rate == pytest.approx(rate, abs=3.5 * np.sqrt(variance + error**2))
    assert result.collapsed == result.unconverged == 0


@pytest.mark.large
def test_defaults_survive_the_hubs_of_a_very_sparse_model(device):
    result = estimate(sparse_model([500_000] * 2, 10, 3), trials=2, seed=1, device=device)
    assert result.errors.max() < 270_000
    assert result.trimmed_trials > 0
    assert result.collapsed == 0


@pytest.mark.large
def test_no_stray_failure_poses_as_an_error_rate(device):
    model = sparse_model([250] * 8, 200, 10)
    assert estimate(model, "trimmed", "plain", 1500, seed=1, device=device).errors.max() <= 5


@pytest.mark.large
@pytest.mark.parametrize(
    ("model", "trials"),
    [
        (sparse_model([70_000, 30_000], 40, 10), 2),
        (sparse_model([500, 500], 20, 8), 100),
        (SBM.planted([300, 300], 0.54, 0.46), 30),
    ],
)
def test_the_default_tolerance_moves_a_rate_by_under_one_percent(device, model, trials):
    rough, tight = (
        estimate(model, "trimmed", "plain", trials, seed=1, device=device, **options)
        for options in ({}, {"tol": 1e-8})
    )
    assert rough.rate == pytest.approx(tight.rate, rel=0.01)


@pytest.mark.parametrize("method", ["trimmed", "centered"])
def test_a_trial_replays_from_its_seed_and_index(device, method):
    result = estimate(SMALL, method, "plain", trials=3, seed=5, device=device)
    wrong = np.zeros(SMALL.n)
    for trial, errors in enumerate(result.errors):
        labels = host(cluster(sample(SMALL, 5, trial, device), 2, method).labels)
        assert errors == round(SMALL.n * misclustering_rate(labels, SMALL.labels()))
        mistakes = labels != SMALL.labels()
        wrong += mistakes if mistakes.mean() < 0.5 else ~mistakes
    assert result.block_rates == pytest.approx([wrong[:60].mean() / 3, wrong[60:].mean() / 3])
    assert result.rate == pytest.approx(wrong.mean() / 3)


@pytest.mark.large
@pytest.mark.parametrize("options", [{"threads": 1}, {"batch_size": 1}, {"max_memory": 2e6}])
def test_threads_and_batches_change_no_result(device, options):
    model = sparse_model([700, 600], 9, 2)  # some trials are trimmed, and the steps vary widely
    expected = estimate(model, precision=0.05, seed=2, device=device, threads=3)
    result = estimate(model, precision=0.05, seed=2, device=device, **options)
    assert 0 < expected.trimmed_trials < expected.trials
    assert np.array_equal(result.errors, expected.errors)


def test_a_run_stops_at_whichever_limit_comes_first():
    def run(**limits):
        return estimate(SMALL, "trimmed", "plain", seed=1, device="cpu", **limits)

    precise = run(precision=0.05)
    assert 0.03 < (precise.high - precise.low) / 2 / precise.rate <= 0.05
    assert precise.stopped == run(precision=0.05, trials=10**6).stopped == "precision"
    short = run(precision=0.05, trials=50)
    assert (short.trials, short.stopped) == (50, "trials")
    assert np.array_equal(short.errors, precise.errors[:50])


def test_a_run_that_sees_no_error_ends_and_claims_no_certainty(monkeypatch):
    monkeypatch.setattr(goal, "PATIENCE", 1e6)
    result = estimate(SBM.planted([20, 20], 1, 0), "trimmed", "plain", precision=0.1, device="cpu")
    assert (result.rate, result.low, result.stopped) == (0, 0, "limit")
    assert result.high == pytest.approx(-np.log(0.025) / (40 * result.trials), rel=1e-3)
    assert result.exact_recovery_low == pytest.approx(0.025 ** (1 / result.trials))
    assert result.exact_recovery == result.exact_recovery_high == 1


def test_below_the_threshold_a_run_ends_near_chance():
    result = estimate(sparse_model([5000, 5000], 11, 9), trials=4, seed=1, device="cpu")
    assert 0.45 < result.rate <= result.high <= 0.5
    assert result.collapsed == 4


def test_an_empty_graph_is_scored(device):
    result = estimate(SBM.planted([25, 25], 0, 0), trials=2, seed=1, device=device)
    assert (result.rate, result.collapsed, result.unconverged) == (0.5, 2, 0)


def test_unconverged_trials_are_scored_and_counted(device):
    result = estimate(SMALL, trials=3, seed=1, max_iter=2, device=device)
    assert result.unconverged == len(result.errors) == 3
    assert result.rate > 0.1


def test_the_theorems_tau_is_twenty_np():
    assert estimate(SMALL, trials=1, tau="theorem", device="cpu").tau == pytest.approx(600)


def test_an_interrupt_carries_the_finished_trials():
    def interrupt(done, planned):
        if done >= 20:
            raise KeyboardInterrupt

    with pytest.raises(Interrupted) as caught:
        estimate(SMALL, trials=999, seed=1, device="cpu", batch_size=10, progress=interrupt)
    expected = estimate(SMALL, trials=20, seed=1, device="cpu")
    assert np.array_equal(caught.value.partial.errors, expected.errors)
    assert json.loads(json.dumps(caught.value.partial.to_dict()))["stopped"] == "interrupt"


def test_the_batch_shrinks_when_memory_runs_out(monkeypatch):
    expected = estimate(SMALL, trials=9, seed=1, device="cpu")
    run_batch = Experiment.run_batch

    def cramped(self, backend, trials):
        if len(trials) > 2:
            raise MemoryError
        return run_batch(self, backend, trials)

    monkeypatch.setattr(Experiment, "run_batch", cramped)
    assert np.array_equal(
        estimate(SMALL, trials=9, seed=1, device="cpu", threads=1).errors, expected.errors
    )


def test_a_job_that_cannot_fit_is_refused(device):
    with pytest.raises(MemoryError, match=r"needs about .* GB but .* free"):
        estimate(sparse_model([10**9] * 2, 300, 100), device=device)
    with pytest.raises(MemoryError, match="max_memory is 1 MB"):
        estimate(sparse_model([10**5] * 2, 30, 10), device=device, max_memory=1e6)


@pytest.mark.large
@pytest.mark.parametrize(("sizes", "a", "b"), [([800, 200], 40, 10), ([900, 100], 80, 20)])
def test_the_wide_basin_of_a_wrong_split_catches_no_trial(device, sizes, a, b):
    """Most random starts cut the large block in two here, though the true split is lower."""
    result = estimate(sparse_model(sizes, a, b), "trimmed", "plain", 300, seed=1, device=device)
    assert result.collapsed == 0


@pytest.mark.parametrize(
    ("method", "given"), [("oracle", {"ties": "half"}), ("trimmed+refine", {"tau": np.inf})]
)
def test_the_reported_options_repeat_the_run(method, given):
    first = estimate(SMALL, method, "plain", 20, seed=1, device="cpu", **given)
    options = json.loads(json.dumps(first.options, allow_nan=False))
    assert given.keys() < options.keys()
    again = estimate(SMALL, method, "plain", 20, seed=1, device="cpu", **options)
    assert np.array_equal(again.errors, first.errors)
