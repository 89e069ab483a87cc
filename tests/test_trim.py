"""Trimming keeps an edge when both ends have degree at most τ in the original graph."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gpusbm import cluster, sample, top_eigenpairs, trim
from tests.support import cliques, path, sparse_model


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
