"""The method non-backtracking, against the dense matrices whose eigenvectors it finds."""

import numpy as np
import pytest

from benchmarks import accuracy
from gpusbm import DCSBM, SBM, cluster, estimate, misclustering_rate, sample
from tests.support import host, sparse_model

MIXED = SBM([60, 60, 60], np.array([[40, 2, 2], [2, 2, 30], [2, 30, 2]]) / 180)
UNEVEN = DCSBM([70, 50], [[0.2, 0.03], [0.03, 0.3]], np.tile([0.4, 0.7, 1, 2], 30))


def dense(model):
    return sample(model, 1, device="cpu").to_scipy().toarray().astype(float)


def leading(matrix, k, key):
    """Of the 2n × 2n matrix, whose eigenvectors start with the sums over incoming edges."""
    n, identity = len(matrix), np.eye(len(matrix))
    doubled = np.block([[matrix, identity - np.diag(matrix.sum(1))], [identity, 0 * identity]])
    values, vectors = np.linalg.eig(doubled)
    order = np.argsort(-key(values))[:k]
    assert not values[order].imag.any()
    rows = vectors[:n, order].real
    return values[order].real, rows / np.linalg.norm(rows, axis=0)


@pytest.mark.parametrize(
    ("model", "which"),
    [
        (sparse_model([100, 100], 9, 1), "largest"),
        (sparse_model([90, 90], 1, 12), "magnitude"),
        (sparse_model([40] * 5, 50, 2), "largest"),
        (SBM.planted([80, 40, 30], 0.8, 0.1), "largest"),
        (MIXED, None),
        (UNEVEN, None),
    ],
)
def test_the_eigenpairs_are_those_of_the_doubled_matrix(device, model, which):
    matrix = dense(model)
    values, rows = leading(matrix, model.k, np.real if which == "largest" else np.abs)
    found = cluster(matrix, model.k, "non-backtracking", which=which, tol=1e-6, device=device)
    np.testing.assert_allclose(host(found.eigenvalues), values, rtol=1e-6)
    np.testing.assert_allclose(abs(host(found.embedding)), abs(rows), atol=1e-3)


def test_the_vectors_are_sums_over_the_incoming_edges_of_the_matrix_on_edges():
    matrix = dense(sparse_model([25, 25], 12, 1))
    tails, heads = np.nonzero(matrix)
    # An edge takes from those that lead into it, but for its own reverse.
    values, vectors = np.linalg.eig((tails[:, None] == heads) & (heads[:, None] != tails))
    second = np.argsort(-values.real)[1]
    sums = np.bincount(heads, vectors[:, second].real, 50)
    found = cluster(matrix, 2, "non-backtracking", tol=1e-6, device="cpu")
    assert found.eigenvalues[1] == pytest.approx(values[second].real, rel=1e-6)
    assert abs(found.embedding[:, 1] @ sums) == pytest.approx(np.linalg.norm(sums), rel=1e-5)


@pytest.mark.parametrize(("a", "b"), [(5.5, 0.5), (0.5, 5.5)])
def test_it_finds_blocks_at_mean_degree_three(a, b):
    found = estimate(sparse_model([10_000] * 2, a, b), "non-backtracking", trials=2, seed=1)
    assert found.rate < 0.2
    assert not found.unconverged


@pytest.mark.parametrize("seed", range(6))
def test_a_bipartite_graph_gives_both_signs_of_its_radius(seed):
    model = sparse_model([120, 80], 0, 14)
    found = cluster(sample(model, seed, device="cpu"), 2, "non-backtracking", seed)
    assert found.eigenvalues[0] == pytest.approx(-found.eigenvalues[1], rel=1e-3)
    assert found.eigenvalues[0] > 0
    assert misclustering_rate(found.labels, model.labels()) < 0.03


def test_below_the_threshold_it_ends_at_the_bulk():
    model = sparse_model([2000, 2000], 11, 9)
    found = cluster(sample(model, 1, device="cpu"), 2, "non-backtracking")
    assert abs(found.eigenvalues) == pytest.approx([10, 10**0.5], rel=0.05)
    assert misclustering_rate(found.labels, model.labels()) > 0.45


def test_trimmed_without_scaling_clusters_the_rows_of_u(device):
    model = SBM.planted([100, 50, 30], 0.6, 0.1)
    matrix, vectors = dense(model), np.linalg.eigh(dense(model))[1][:, :-4:-1]
    found = cluster(matrix, 3, "trimmed", scaling="none", device=device)
    np.testing.assert_allclose(abs(host(found.embedding)), abs(vectors), atol=2e-3)
    plain, scaled = (
        estimate(sparse_model([700, 300], 50, 14), trials=20, seed=1, scaling=each, device=device)
        for each in ("none", "eigenvalues")
    )
    assert plain.rate != scaled.rate
    assert "It is for the rows of UΛ" in str(plain)


@pytest.mark.parametrize(("shares", "a"), [([5, 3, 2], 45), ([7, 3], 40)])
def test_the_default_rate_is_that_of_a_tight_solve(shares, a):
    model = accuracy.model_of(8000, shares, a, 10)
    usual, tight = accuracy.both_solves(
        model, "plain", 60, 1e-4, method="non-backtracking", device="cpu"
    )
    assert usual.rate == pytest.approx(tight.rate, rel=accuracy.LIMITS["plain"], abs=0)
