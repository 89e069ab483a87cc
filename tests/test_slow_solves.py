"""Narrow gaps: polynomials take over from plain Lanczos, and find what a dense solve does."""

from unittest import mock

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from gpusbm import NotConverged, cluster, sample, top_eigenpairs
from gpusbm.spectral import lanczos, polynomial
from gpusbm.spectral.operator import Operator, Product
from tests.support import as_graph, cliques, host, path, sparse_model


def drawn(n, a, b, seed=1):
    return sample(sparse_model([n // 2] * 2, a, b), seed, device="cpu").to_scipy().astype(float)


def mesh(*sides):
    return nx.to_scipy_sparse_array(nx.grid_graph(sides), dtype=float)


SLOW = {
    "noise": lambda: drawn(1000, 12, 11),
    "mesh": lambda: mesh(30, 20),
    "copies": lambda: sp.block_diag([drawn(400, 9, 8)] * 3),
    "a clique among the noise": lambda: sp.block_diag([drawn(1000, 8, 8), cliques(7)]),
    "far below": lambda: drawn(900, 1, 14),
}


@pytest.fixture
def hastened(monkeypatch):
    monkeypatch.setattr(lanczos, "Polynomial", spy := mock.Mock(wraps=polynomial.Polynomial))
    return spy


@pytest.mark.parametrize("degree", [3, 5])
def test_the_polynomial_is_chebyshevs(device, degree):
    n, rng = 100, np.random.default_rng(0)
    matrix = drawn(n, 12, 4)
    batch = as_graph(matrix, device).batch
    upload, (scale, diagonal) = batch.backend.upload, np.zeros((2, 1, batch.stride), np.float32)
    s, d = scale[0, :n], diagonal[0, :n] = rng.uniform(0.5, 1, (2, n)).astype(np.float32)
    operator = Operator(batch, upload(scale), np.array([0.05]), upload(diagonal), negated=True)
    vectors, out = np.zeros((1, 2, batch.stride)), batch.backend.zeros((1, 2, batch.stride), float)
    vectors[0, :, :n] = rng.normal(size=(2, n))
    damped = polynomial.Damped(np.array([-0.5]), np.array([3.0]), np.array([degree]))
    applied = polynomial.Polynomial(Product(operator, 2, np.float64, np.float64), damped, degree)
    applied.apply(batch.backend.zeros(1, np.int32), upload(vectors), 0, out)

    values, axes = np.linalg.eigh(np.diag(d) - s[:, None] * (matrix.toarray() - 0.05) * s)
    images = np.polynomial.Chebyshev.basis(degree, [-3.5, 2.5])(values)
    np.testing.assert_allclose(host(out)[0, :, :n], vectors[0, :, :n] @ axes * images @ axes.T)
    assert damped.value_of(images[-1:]) == pytest.approx(values[-1])


@pytest.mark.parametrize("tol", [1e-3, 1e-9])
@pytest.mark.parametrize("which", ["largest", "magnitude"])
@pytest.mark.parametrize("name", SLOW)
def test_a_hastened_solve_matches_a_dense_one(name, which, tol, hastened):
    matrix = SLOW[name]()
    size = abs if which == "magnitude" else np.positive
    expected = np.sort(size(np.linalg.eigvalsh(matrix.toarray())))[-5:]
    found = top_eigenpairs(matrix, 5, which=which, tol=tol, device="cpu")
    assert hastened.called
    assert np.sort(size(found.values)) == pytest.approx(expected, abs=2 * tol * expected[-1])
    errors = np.linalg.norm(matrix @ found.vectors - found.vectors * found.values, axis=0)
    assert errors.max() <= 1.05 * tol * abs(found.values).max()


def test_a_slow_solve_that_began_with_a_narrow_block_finds_every_copy(monkeypatch):
    monkeypatch.setattr(lanczos, "HALF_NODES", 1)
    piece = drawn(1000, 2.2, 2)
    batch = as_graph(sp.block_diag([piece] * 3), "cpu").batch
    top = np.linalg.eigvalsh(piece.toarray())[-1]
    for seed in range(5):
        found = lanczos.lanczos(Operator(batch), 3, lanczos.Solver(seed=seed), rough=True)
        assert found.values[0] == pytest.approx(top, rel=2e-3)


def test_the_runner_up_of_a_hastened_solve_is_near_the_next_eigenvalue_and_below_it(hastened):
    matrix = SLOW["noise"]()
    third = np.linalg.eigvalsh(matrix.toarray())[-3]
    found = lanczos.lanczos(Operator(as_graph(matrix, "cpu").batch), 2, lanczos.Solver())
    assert hastened.called
    assert 0.99 * third < found.runner_up[0] < 1.0001 * third


def test_a_spectrum_that_hubs_stretch_far_below_still_converges():
    matrix = nx.to_scipy_sparse_array(nx.barabasi_albert_graph(20_000, 3, seed=1))
    assert cluster(matrix, 4, "bethe-hessian", device="cpu").products < 600


def test_a_roomier_basis_spares_a_slow_solve_a_fifth_of_its_products(monkeypatch):
    model = sparse_model([12_000, 6000, 2000], 120, 15)
    batch = sample(model, 1, device="cpu").batch
    roomy = lanczos.lanczos(Operator(batch), 3, lanczos.Solver(), rough=True)
    monkeypatch.setattr(lanczos, "ROOMY_WIDTH", 0)
    cramped = lanczos.lanczos(Operator(batch), 3, lanczos.Solver(), rough=True)
    assert roomy.values == pytest.approx(cramped.values, rel=1e-3)
    assert roomy.products[0] < 0.8 * cramped.products[0]


def test_the_stages_together_keep_to_max_iter(hastened):
    with pytest.raises(NotConverged) as caught:
        top_eigenpairs(path(3000), 2, tol=1e-9, max_iter=200, device="cpu")
    assert hastened.called
    assert 150 < caught.value.partial.products <= 200


def test_slow_and_quick_graphs_do_not_notice_each_other():
    graphs = [drawn(1000, 40, 2), drawn(900, 12, 11), mesh(30, 20), drawn(1000, 60, 58)]
    ptr = np.cumsum([0, *(each.shape[0] for each in graphs)])
    for method in "trimmed", "laplacian":
        together = cluster(sp.block_diag(graphs), 2, method, ptr=ptr, device="cpu")
        alone = [cluster(each, 2, method, device="cpu") for each in graphs]
        assert together.products.tolist() == [each.products for each in alone]
        assert np.array_equal(together.embedding, np.vstack([each.embedding for each in alone]))


@pytest.mark.parametrize("weights", ["equal", "unequal"])
def test_the_laplacian_of_many_components_is_level_on_each(weights, device):
    matrix = sp.triu(drawn(200 if device == "gpu" else 3000, 3, 1)).tocsr() * 0.3
    if weights == "unequal":
        matrix.data = np.random.default_rng(0).uniform(1, 2, matrix.nnz)
    matrix = matrix + matrix.T
    found = cluster(matrix, 3, "laplacian", device=device)
    rows, (_, parts) = host(found.embedding), connected_components(matrix)
    first = np.unique(parts, return_index=True)[1]
    assert host(found.eigenvalues) == pytest.approx(1, abs=1e-6)
    np.testing.assert_allclose(rows, rows[first[parts]], atol=1e-4 * abs(rows).max())
    overlaps = rows.T * matrix.sum(axis=1) @ rows
    np.testing.assert_allclose(overlaps / overlaps[0, 0], np.eye(3), atol=1e-4)
    assert found.products < (50 if weights == "equal" else 1500)


def test_a_loose_laplacian_by_magnitude_keeps_its_negative_eigenvalues():
    matrix = nx.to_scipy_sparse_array(nx.bipartite.gnmk_random_graph(100, 100, 600, seed=1))
    found = cluster(matrix, 4, "laplacian", which="magnitude", tol=0.05, device="cpu")
    assert np.sort(found.eigenvalues)[[0, -1]] == pytest.approx([-1, 1], abs=0.01)


def test_a_fragments_row_is_not_the_solvers_error_stretched_to_full_length():
    matrix = drawn(3000, 4, 2)
    parts = connected_components(matrix)[1]
    rows = cluster(matrix, 4, "regularized", device="cpu").embedding
    assert np.linalg.norm(rows[parts != np.bincount(parts).argmax()], axis=1).max() < 0.5
