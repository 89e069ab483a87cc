"""Inputs on a device stay there, and a graph in a batch gets the result that it gets alone."""

import math
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp

from gpusbm import cluster, kmeans, misclustering_rate, sample, top_eigenpairs, trim
from gpusbm.backends import backend_for
from gpusbm.backends.cpu import CpuBackend
from gpusbm.methods.trimmed import Trimmed
from tests.support import host, sparse_model


def planted(n, seed=0, weighted=False):
    model = sparse_model([n // 2, n - n // 2], min(24, n), 2)
    matrix = sample(model, seed, device="cpu").to_scipy()
    if weighted:
        rows, columns = matrix.nonzero()
        matrix.data = 1 + (rows + columns) % 3 / 4
    return matrix


def joined(matrices, backend):
    """The arguments for a PyG batch of these graphs."""
    union = sp.block_diag(matrices, format="csr")
    ptr = np.cumsum([0] + [each.shape[0] for each in matrices])
    edge_index, weights = backend.upload(np.array(union.nonzero())), backend.upload(union.data)
    return edge_index, {"weights": weights, "ptr": backend.upload(ptr)}, ptr


SIZES = [40, 100, 33, 64, 65]  # of two size classes, interleaved


@pytest.mark.parametrize("method", ["trimmed", "centered"])
def test_a_graph_in_a_batch_is_clustered_as_if_alone(method, device):
    matrices = [planted(n, n, weighted=n == 100) for n in SIZES]
    edge_index, options, ptr = joined(matrices, backend_for(device))
    together = cluster(edge_index, 2, method, **options)
    for graph, matrix in enumerate(matrices):
        alone, own = cluster(matrix, 2, method, device=device), slice(*ptr[graph : graph + 2])
        np.testing.assert_array_equal(host(together.labels)[own], alone.labels)
        np.testing.assert_array_equal(host(together.embedding)[own], alone.embedding)
        np.testing.assert_array_equal(host(together.eigenvalues)[graph], alone.eigenvalues)
        assert together.products[graph] == alone.products


def test_faint_weights_are_not_lost_beside_another_graphs_heavy_ones(device):
    matrices = [planted(60, weighted=True) * scale for scale in (1e9, 1e-9)]
    edge_index, options, _ = joined(matrices, backend_for(device))
    labels = cluster(edge_index, 2, "centered", **options).labels
    assert misclustering_rate(labels[60:], np.arange(60) // 30) == 0


def test_a_batch_has_the_eigenpairs_of_each_of_its_graphs(device):
    matrices = [planted(n, n) for n in SIZES[:3]]
    edge_index, options, ptr = joined(matrices, backend_for(device))
    found = top_eigenpairs(edge_index, 2, **options)
    for graph, matrix in enumerate(matrices):
        values, vectors = np.linalg.eigh(matrix.toarray())
        overlaps = host(found.vectors)[slice(*ptr[graph : graph + 2])].T @ vectors[:, :-3:-1]
        np.testing.assert_allclose(host(found.values)[graph], values[:-3:-1], rtol=1e-4)
        np.testing.assert_allclose(abs(overlaps), np.eye(2), atol=1e-2)


def test_a_batch_shrinks_when_memory_runs_out_and_one_graph_says_what_it_needs(monkeypatch):
    edge_index, options, _ = joined([planted(40, seed) for seed in range(5)], CpuBackend())
    options["method"] = "trimmed"
    expected, embed, room = cluster(edge_index, 2, **options), Trimmed.embed, 1

    def cramped(method, batch, *arguments):
        if len(batch) > room:
            raise MemoryError
        return embed(method, batch, *arguments)

    monkeypatch.setattr(Trimmed, "embed", cramped)
    np.testing.assert_array_equal(cluster(edge_index, 2, **options).embedding, expected.embedding)
    room = 0
    with pytest.raises(MemoryError, match=r"needs about [\d.]+ MB"):
        cluster(edge_index, 2, **options)


def test_a_graph_that_cannot_fit_is_refused_before_it_is_built(monkeypatch):
    monkeypatch.setattr(CpuBackend, "free_memory", lambda backend: 10**9)
    with pytest.raises(MemoryError, match=r"2,000,000,000 nodes needs about 32.0 GB"):
        cluster(([0, 1, 2], [1, 2, 3]), 2, n_nodes=2e9)


def test_nothing_as_large_as_the_graph_passes_through_the_host(emulation):
    n, backend = 1500, backend_for("gpu")
    upper = sp.triu(planted(n, weighted=True), format="coo")
    ends, weights = tuple(map(backend.upload, upper.coords)), backend.upload(upper.data)
    truth = backend.upload(np.arange(n) // (n // 2))
    emulation.clear()
    graph = trim(ends, math.inf, weights=weights)
    found = cluster(graph.to_edge_index(), 2, n_nodes=n, weights=graph.weights)
    regrouped = kmeans(found.embedding, 2)
    assert misclustering_rate(regrouped.labels, truth) < 0.01
    assert max(emulation.downloads) < n / 4
    assert not any(isinstance(each, np.ndarray) for each in (found.labels, regrouped.centers))


def test_the_work_goes_to_the_named_device_and_the_results_come_back(emulation):
    on_cpu = trim(planted(40), math.inf)
    on_gpu = on_cpu.to("gpu")
    assert (on_cpu.device, on_gpu.device) == ("cpu", "cuda:0")
    assert not isinstance(cluster(on_gpu, 2, device="cpu").labels, np.ndarray)
    cluster(on_cpu, 2)
    assert not emulation.launches
    assert isinstance(cluster(on_cpu, 2, device="gpu").labels, np.ndarray)
    assert emulation.launches


def test_work_on_the_cpu_imports_no_gpu_library():
    script = (
        "import sys, gpusbm; gpusbm.misclustering_rate([0, 1], [1, 0]);"
        "print(*{'cupy', 'cuml', 'jax', 'torch'} & sys.modules.keys())"
    )
    script = f"import sys; sys.path[:] = {sys.path!r}; {script}"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
