"""Tiles change how a device reads a large graph, and no bit of what it finds."""

import dataclasses
from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gpusbm import cluster, estimate, misclustering_rate, sample
from gpusbm.backends import backend_for
from gpusbm.backends.cpu import CpuBackend
from gpusbm.models.sampling import sample_batch
from gpusbm.spectral import lanczos, sparse, tiles
from gpusbm.spectral.operator import Operator, Product
from tests.support import as_graph, from_edges, host, path, retune, sparse_model

MODEL = sparse_model([5000, 4000], 36, 8)
SMALL_CACHE = {"tiled_bytes": 1, "tile_bytes": 1 << 14}


@pytest.fixture
def cuts(monkeypatch):
    """Counts the graphs that are cut into tiles, which a small cache makes worth while."""
    retune(monkeypatch, "cpu", **SMALL_CACHE)
    monkeypatch.setattr(sparse, "Tiles", spy := mock.Mock(wraps=tiles.Tiles))
    return spy


def solve(batch, k=2, rough=True):
    return lanczos.lanczos(Operator(batch), k, lanczos.Solver(), rough=rough)


@settings(max_examples=30, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.integers(2, 300), st.integers(0, 8), st.floats(0.01, 0.9), st.booleans())
def test_a_product_by_tiles_is_scipys_and_leaves_the_rows(device, n, bits, density, private):
    rng = np.random.default_rng(n)
    upper = np.triu(rng.random((n, n)) < density) + np.eye(n, k=1)
    matrix = sp.csr_array((upper + upper.T) > 0, dtype=np.float32)
    batch = dataclasses.replace(as_graph(matrix, device).batch, private=private)
    backend, vectors = batch.backend, np.zeros((1, 2, batch.stride), np.float32)
    vectors[0, :, :n], columns = rng.integers(-9, 9, (2, n)), host(batch.columns).copy()
    image = backend.empty(vectors.shape, np.float32)
    with pytest.MonkeyPatch.context() as patch:
        retune(patch, device, tiled_bytes=1, tile_bytes=8 << bits)
        patch.setattr(sparse, "tiles_pay", lambda *_: True)
        product = Product(Operator(batch), 2, np.float32, np.float32)
        with product.adjacency.tiled():
            meanwhile = host(product.adjacency.tiles[0].entries) if private else columns
            assert np.array_equal(host(batch.columns), meanwhile)
            product.apply(backend.zeros(1, np.int32), backend.upload(vectors), 0, image)
    assert np.array_equal(host(image)[0, :, :n], vectors[0, :, :n] @ matrix)
    assert not host(image)[0, :, n:].any()
    assert np.array_equal(host(batch.columns), columns)


@pytest.mark.parametrize(("k", "rough"), [(2, True), (2, False), (3, True)])
def test_graphs_in_tiles_have_the_bits_that_they_have_in_rows(device, k, rough, monkeypatch):
    retune(monkeypatch, device, tiled_bytes=1, tile_bytes=1 << 12, coarse_bytes=1, swept_nodes=1)
    monkeypatch.setattr(lanczos, "HALF_NODES", 1)
    batch = sample_batch(backend_for(device), sparse_model([400] * k, 30 * k, 4), 1, range(2))
    found = []
    for pays in False, True:
        monkeypatch.setattr(sparse, "tiles_pay", lambda *_, pays=pays: pays)
        found.append(host(solve(batch, k, rough).vectors))
    assert np.array_equal(*found)
    assert np.array_equal(host(solve(batch.take(np.array([1])), k, rough).vectors)[0], found[0][1])


def test_a_trial_in_tiles_is_replayed_and_its_rows_serve_the_next_stage(cuts):
    found = estimate(MODEL, "trimmed+bp", "plain", trials=2, seed=1, device="cpu", batch_size=1)
    graphs = [sample(MODEL, 1, trial, device="cpu") for trial in range(2)]
    rates = [misclustering_rate(cluster(g, 2, "trimmed+bp").labels, MODEL.labels()) for g in graphs]
    assert found.rate == pytest.approx(np.mean(rates), rel=1e-12)
    assert sorted(call.args[0].private for call in cuts.call_args_list) == [False] * 2 + [True] * 2


def test_an_interrupted_solve_puts_the_rows_back(cuts, monkeypatch):
    batch = sample_batch(CpuBackend(2), MODEL, 1, range(1))
    columns = batch.columns.copy()
    monkeypatch.setattr(lanczos, "iterate", mock.Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        solve(batch)
    assert cuts.called
    assert np.array_equal(batch.columns, columns)


def test_weights_long_rows_near_columns_and_scarce_memory_keep_the_rows(cuts, monkeypatch):
    plain = sample(MODEL, 1, device="cpu").to_scipy()
    hub = plain.maximum(from_edges(MODEL.n, [(0, leaf) for leaf in range(1, 3000)]))
    for matrix in plain * 0.5, hub, path(2100) + path(2100) @ path(2100) > 0:
        solve(as_graph(matrix, "cpu").batch)
    monkeypatch.setattr(CpuBackend, "free_memory", lambda _: 4 * plain.nnz)
    solve(as_graph(plain, "cpu").batch)
    assert not cuts.called
