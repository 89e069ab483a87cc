"""The code that only large graphs or a GPU reach gives the same answers as the rest."""

import dataclasses

import numpy as np
import pytest
import scipy.sparse as sp

import gpusbm
from gpusbm.backends import backend_for
from gpusbm.models.sampling import ZIGGURAT, sample_batch
from gpusbm.spectral import lanczos
from gpusbm.spectral.operator import Operator
from gpusbm_kernels.draws import TAIL, exponential, subkey
from gpusbm_kernels.team import LANES, lane, uint64
from tests.support import as_graph, host, path, sparse_model

FAR = 2**32 - 500  # entries from here on overflow 32 bits, first signed and then unsigned


def draw_exponentials(graph, part, widths, out):
    for i in range(lane(), out.shape[0], LANES):
        value, _ = exponential(subkey(uint64(1), i), widths)
        out[i] = value


draw_exponentials.__module__ = "gpusbm_tests"  # the compilers take only the library's functions


def test_fused_multiply_adds_leave_the_samplers_draws_alone(device):
    backend = backend_for(device)
    draws = backend.empty(30_000, np.float64)
    backend.launch(draw_exponentials, 1, 1, backend.upload(ZIGGURAT), draws)
    with np.errstate(over="ignore"):
        interpreted = [exponential(subkey(uint64(1), i), ZIGGURAT)[0] for i in range(len(draws))]
    assert max(interpreted) > TAIL
    assert host(draws).tolist() == interpreted


@pytest.mark.parametrize("degrees", [(8, 2), (300, 40)], ids=["short_rows", "long_rows"])
def test_a_seed_gives_the_graph_that_it_gives_on_the_cpu(device, degrees):
    model = sparse_model([700, 333, 1], *degrees)
    here, there = (gpusbm.sample(model, 5, 3, each).batch for each in (device, "cpu"))
    assert np.array_equal(host(here.offsets), there.offsets)
    assert np.array_equal(host(here.columns), there.columns)


@pytest.mark.parametrize(
    ("k", "weighted", "shifted"),
    [(2, False, False), (2, True, True), (3, True, False), (7, False, False), (17, False, False)],
)
def test_a_solve_in_half_precision_agrees_with_a_dense_one(
    device, monkeypatch, k, weighted, shifted
):
    backend, n, rng = backend_for(device), 36 * k, np.random.default_rng(k)
    if backend.half is None:
        pytest.skip("this processor has no half precision")
    monkeypatch.setattr(lanczos, "HALF_NODES", 1)
    assert lanczos.choose_shape(backend, n, k, 1e-3, rough=True).stored is backend.half
    matrix = gpusbm.sample(gpusbm.SBM.planted([36] * k, 0.8, 0.02), 1, device="cpu").to_scipy()
    matrix = matrix.toarray().astype(float)
    if weighted:
        noise = rng.uniform(0.25, 1, (n, n))
        matrix *= noise + noise.T
    batch = as_graph(matrix, device).batch
    operator = Operator(batch)
    if shifted:
        scale, diagonal = np.zeros((2, 1, batch.stride), np.float32)
        scale[0, :n], diagonal[0, :n] = rng.uniform(0.7, 1, (2, n))
        operator = Operator(batch, backend.upload(scale), np.array([0.1]), backend.upload(diagonal))
        matrix = scale[0, :n, None] * (matrix - 0.1) * scale[0, :n] + np.diag(diagonal[0, :n])
    found = lanczos.lanczos(operator, k, lanczos.Solver(), rough=True)
    values, vectors = found.values[0], host(found.vectors[0, :k, :n]).T
    assert found.converged.all()
    np.testing.assert_allclose(values, np.linalg.eigvalsh(matrix)[::-1][:k], rtol=1e-3)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(k), atol=2e-3)
    assert np.linalg.norm(matrix @ vectors - vectors * values, axis=0).max() < 2e-3 * values[0]


@pytest.mark.parametrize("method", ["trimmed", "centered"])
def test_half_precision_changes_only_labels_on_the_boundary(device, monkeypatch, method):
    model = sparse_model([2500, 2500], 30, 10)
    exact = gpusbm.cluster(gpusbm.sample(model, 1, device="cpu"), 2, method, tol=1e-4)
    monkeypatch.setattr(lanczos, "HALF_NODES", 1)
    rough = gpusbm.cluster(gpusbm.sample(model, 1, device=device), 2, method)
    np.testing.assert_allclose(host(rough.eigenvalues), exact.eigenvalues, rtol=1e-3)
    assert gpusbm.misclustering_rate(host(rough.labels), exact.labels) < 0.002


def test_a_graph_that_waits_for_its_batch_leaves_nothing_unwritten_to_be_read(device):
    """The emulation refuses such a read. Sums over chunks make one only beyond a chunk of nodes."""
    quick, slow = gpusbm.sample(sparse_model([560] * 2, 14, 1), 1).to_scipy(), path(1100)
    options = {"method": "centered", "tol": 1e-2, "device": device}
    both = gpusbm.cluster(sp.block_diag([quick, slow]), 2, ptr=[0, 1120, 2220], **options)
    assert both.products[0] < both.products[1]
    assert np.array_equal(both.labels[:1120], gpusbm.cluster(quick, 2, **options).labels)


@pytest.fixture
def vast(device, request, tmp_path):
    """Makes int32 vectors longer than `FAR`. On the host, only the pages in use exist."""
    backend = backend_for(device)
    real_gpu = request.node.callspec.params["device"] == "gpu"
    if real_gpu and backend.free_memory() < 5 * FAR:
        pytest.skip("this GPU has too little memory")

    def make(length):
        if real_gpu:
            return backend.xp.empty(length, np.int32)
        memory = np.asarray(np.memmap(tmp_path / "vast", np.int32, "w+", shape=length))
        (tmp_path / "vast").unlink()
        return memory if device == "cpu" else backend.xp.ndarray(memory)

    return make


def test_a_graph_whose_entries_lie_past_32_bits_has_the_same_eigenpairs(device, vast):
    near = gpusbm.sample(sparse_model([100, 100], 30, 5), 1, device=device).batch
    columns = vast(FAR + near.columns.size)
    columns[FAR:] = near.columns
    far = dataclasses.replace(near, offsets=near.offsets + FAR, columns=columns)
    expected, found = (lanczos.lanczos(Operator(b), 2, lanczos.Solver()) for b in (near, far))
    assert np.array_equal(found.values, expected.values)
    assert np.array_equal(host(found.vectors), host(expected.vectors))


def test_the_sampler_fills_and_sorts_entries_past_32_bits(device, vast, monkeypatch):
    backend, model = backend_for(device), sparse_model([100, 100], 50, 10)
    near = sample_batch(backend, model, 1, range(2))
    zeros, empty = backend.zeros, backend.empty

    def bounds_from_far(shape, dtype):
        array = zeros(shape, dtype)
        if dtype == np.int64:
            array[0] = FAR  # the running sum carries it to every row
        return array

    monkeypatch.setattr(backend, "zeros", bounds_from_far)
    monkeypatch.setattr(
        backend, "empty", lambda shape, t: vast(shape) if np.prod(shape) > FAR else empty(shape, t)
    )
    far = sample_batch(backend, model, 1, range(2))
    assert np.array_equal(host(far.offsets), host(near.offsets) + FAR)
    assert np.array_equal(host(far.columns[FAR:]), host(near.columns))
