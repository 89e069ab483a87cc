"""Trimming keeps an edge when both ends have degree at most τ in the original graph."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks import trimming
from gpusbm import DCSBM, SBM, cluster, estimate, misclustering_rate, sample, top_eigenpairs, trim
from tests.support import cliques, from_edges, host, path, sparse_model


def trimmed_densely(dense, tau):
    kept = np.count_nonzero(dense, axis=1) <= tau
    return dense * np.outer(kept, kept)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(arrays(float, (7, 7), elements=st.sampled_from([0, 0, 0, 1, 2.5])), st.integers(0, 7))
def test_trimming_is_masking_by_the_original_degrees(half, tau):
    dense = half + half.T
    expected, graph = trimmed_densely(dense, tau), trim(dense, tau)
    np.testing.assert_array_equal(graph.to_scipy().toarray(), expected)
    assert graph.n_edges == np.count_nonzero(np.triu(expected))


@pytest.mark.parametrize("tau", [0, 8, 8.9, "1.5x", "theorem"])
def test_a_sampled_graph_keeps_its_nodes_seed_and_device(tau, device):
    graph = sample(sparse_model([300, 300], 12, 4), seed=5, device=device)
    dense = graph.to_scipy().toarray()
    mean = dense.sum() / 600
    limit = {"1.5x": 1.5 * mean, "theorem": 20 * mean}.get(tau, tau)
    trimmed = trim(graph, tau)
    np.testing.assert_array_equal(trimmed.to_scipy().toarray(), trimmed_densely(dense, limit))
    assert (trimmed.seed, trimmed.device) == (5, graph.device)


@pytest.mark.parametrize(("tau", "values"), [(9, [4, 4]), (10, [5.741657, 4]), (4, [0, 0])])
def test_a_hub_of_degree_tau_survives(tau, values, device):
    dense = np.pad(cliques(5, 5).toarray(), (0, 1), constant_values=1)
    dense[10, 10] = 0
    found = top_eigenpairs(trim(dense, tau, device=device).to("cpu"), 2, tol=1e-6)
    np.testing.assert_allclose(found.values, values, atol=1e-6)


def test_trimming_first_gives_the_spectrum_of_trimming_within_the_method():
    graph = sample(sparse_model([300, 300], 30, 4), seed=1, device="cpu")
    stored = top_eigenpairs(trim(graph, 20), 2).values
    np.testing.assert_allclose(stored, cluster(graph, 2, tau=20).eigenvalues, rtol=1e-4)


@pytest.mark.parametrize("tau", [-1, np.nan, "auto", None])
def test_a_tau_that_is_no_degree_is_refused(tau):
    with pytest.raises(ValueError, match="tau="):
        trim(path(4), tau)


def auto_and_whole(model, trials, **options):
    return (
        estimate(model, "trimmed", "plain", trials, seed=1, tau=tau, device="cpu", **options)
        for tau in ("auto", np.inf)
    )


@pytest.mark.parametrize(
    "model",
    [
        SBM([3000, 3000, 30], [[0.005, 5e-4, 0.02], [5e-4, 0.005, 0.02], [0.02, 0.02, 0.1]]),
        SBM([2000, 20], [[0.005, 0.05], [0.05, 0.05]]),
        SBM([2000, 20], [[0.0014, 0.0002], [0.0002, 0.9]]),  # in a graph of mean degree 3
    ],
)
def test_a_tiny_block_of_high_degree_is_kept(model):
    auto, _ = auto_and_whole(model, 3)
    assert (auto.trimmed_trials, auto.collapsed) == (0, 0)
    assert auto.rate < 0.01


@pytest.mark.parametrize(("a", "b", "which"), [(1, 11, "magnitude"), (8, 0.5, "largest")])
def test_hubs_on_half_the_edges_do_not_fool_the_judge(a, b, which, device):
    n, probs = 1400, np.full((3, 3), 0.35)
    probs[:2, :2] = np.array([[a, b], [b, a]]) / n
    model = SBM([700, 700, 10], probs)
    graph, truth = sample(model, 1, device=device), model.labels()[:n]
    auto, known = (cluster(graph, 2, "trimmed", which=which, tau=tau) for tau in ("auto", 100))
    rates = [misclustering_rate(host(each.labels)[:n], truth) for each in (auto, known)]
    assert rates[0] < rates[1] + 0.02 < 0.25


def test_a_cluster_without_evidence_does_not_split_a_block():
    """The third block is too faint to find. Untrimmed, its cluster takes half of another."""
    model = SBM([500, 500, 10], [[0.08, 0.02, 0.05], [0.02, 0.08, 0.05], [0.05, 0.05, 0.1]])
    auto, whole = auto_and_whole(model, 6)
    assert auto.rate < 0.6 * whole.rate


def test_trimming_takes_one_of_two_clusters_to_spare():
    auto, whole = auto_and_whole(sparse_model([1470, 1470, 30, 30], 40, 4), 10)
    assert auto.rate < 0.8 * whole.rate


def test_a_graph_with_nothing_to_find_is_not_trimmed():
    auto, whole = auto_and_whole(sparse_model([1000, 1000], 22, 18), 10)
    assert auto.trimmed_trials == 0
    assert auto.products < 1.5 * whole.products


@pytest.mark.parametrize(("a", "b"), [(5.5, 0.5), (0.1, 5.9)])
def test_degree_three_gains_from_trimming_in_one_solve(a, b):
    auto, whole = auto_and_whole(sparse_model([1000, 1000], a, b), 60)
    assert auto.rate <= whole.rate
    assert auto.products < 1.3 * whole.products


@pytest.mark.parametrize(
    "model",
    [
        sparse_model([1000, 1000], 30, 10),
        sparse_model([1200, 600, 200], 150, 15),
        sparse_model([8000, 2000], 33, 8.25),
        sparse_model([1000] * 4, 18, 1),  # no split is clear in the whole, but each is in its pair
    ],
)
def test_a_clear_model_is_solved_once(model):
    auto, whole = auto_and_whole(model, 5)
    assert (auto.products, auto.errors.tolist()) == (whole.products, whole.errors.tolist())


@pytest.mark.parametrize(("a", "b"), [(55, 32), (54, 33), (45, 37)])
def test_like_blocks_about_the_threshold_are_solved_once_and_not_trimmed(a, b):
    auto, whole = auto_and_whole(sparse_model([2000] * 3, a, b), 3)
    assert (auto.products, auto.errors.tolist()) == (whole.products, whole.errors.tolist())


def test_no_tau_is_tried_where_the_faintest_split_is_real():
    rates = np.array([[51, 29, 20], [29, 51, 20], [20, 20, 60]])
    auto, whole = auto_and_whole(SBM([3000] * 3, rates / 9000), 3)
    assert auto.errors.tolist() == whole.errors.tolist()
    assert whole.products < auto.products < 2 * whole.products


@pytest.mark.parametrize(
    "model", [sparse_model([200, 200], 6.5, 0.5), sparse_model([200] * 2, 9, 2)]
)
def test_a_graphs_tau_does_not_depend_on_its_batch(model):
    together, _ = auto_and_whole(model, 40)
    alone, _ = auto_and_whole(model, 40, batch_size=1)
    assert 0 < together.trimmed_trials < 40
    assert together.errors.tolist() == alone.errors.tolist()


def test_the_chosen_tau_repeats_the_result(device):
    weights = np.random.default_rng(0).lognormal(0, 0.8, 300)
    model = DCSBM([150, 150], [[0.06, 0.005], [0.005, 0.06]], weights)
    graph = sample(model, 1, device="cpu").to_scipy()
    found = cluster(graph, 2, "trimmed", device=device)
    again = cluster(graph, 2, "trimmed", tau=found.tau, device=device)
    assert found.trimmed_nodes == again.trimmed_nodes > 0
    np.testing.assert_array_equal(host(found.labels), host(again.labels))


def test_auto_is_near_the_best_fixed_tau_on_random_models():
    cases = trimming.family(2, 24, 1500)
    auto, whole, best, _, within = np.mean(
        [trimming.compared(case, 3000) for case in cases], axis=0
    )
    assert within > 0.8
    assert auto < 1.1 * best < whole


@pytest.mark.parametrize("leaves", [4, 6, 7, 9, 30])
@pytest.mark.parametrize("stars", [1, 2])
def test_auto_never_trims_every_edge(stars, leaves):
    edges = [
        (centre, stars + centre * leaves + leaf)
        for centre in range(stars)
        for leaf in range(leaves)
    ]
    found = cluster(from_edges(stars * (leaves + 1), edges), 2, "trimmed")
    assert found.eigenvalues[0] == pytest.approx(leaves**0.5, rel=1e-3)


@pytest.mark.parametrize("n", [5, 8, 13, 30, 60])
@pytest.mark.parametrize("k", [2, 3, 4])
def test_auto_keeps_an_edge_of_a_graph_that_is_mostly_one_star(n, k):
    rng = np.random.default_rng([n, k])
    for others in 0, 1, 3:
        half = np.zeros((n, n))
        half[0, 1:] = rng.lognormal(0, rng.choice([0, 1, 5]), n - 1)
        half[tuple(rng.integers(1, n, (2, others)))] = 1
        assert cluster(half + half.T, k, "trimmed").eigenvalues[0] > 0
