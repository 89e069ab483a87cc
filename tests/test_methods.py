"""The methods for graphs that are not plain block models, against dense arithmetic."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import datasets, neighbors

from benchmarks import real_graphs
from gpusbm import DCSBM, SBM, cluster, estimate, misclustering_rate, sample
from gpusbm.graphs.degrees import Degrees
from gpusbm.rounding.refinement import refine
from tests.support import as_graph, bethe_hessian, cliques, host, sparse_model

UNEVEN = DCSBM([70, 50], [[0.2, 0.03], [0.03, 0.3]], np.tile([0.4, 0.7, 1, 2], 30))


def dense(model, seed=1, weighted=False):
    matrix = sample(model, seed, device="cpu").to_scipy().toarray().astype(float)
    weights = np.random.default_rng(0).uniform(1, 3, matrix.shape)
    return matrix * (weights + weights.T) if weighted else matrix


def leading(matrix, count):
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def assert_embeds(found, values, rows, atol=0.01):
    np.testing.assert_allclose(host(found.eigenvalues), values, rtol=1e-3)
    np.testing.assert_allclose(abs(host(found.embedding)), abs(rows), atol=atol)


@pytest.mark.parametrize("weighted", [False, True])
def test_regularized_is_the_dense_algorithm(device, weighted):
    matrix = dense(UNEVEN, weighted=weighted)
    degrees = matrix.sum(axis=1) + 0.5 * matrix.sum(axis=1).mean()
    values, vectors = leading(matrix / np.sqrt(np.outer(degrees, degrees)), 2)
    rows = vectors * values / np.linalg.norm(vectors * values, axis=1, keepdims=True)
    assert_embeds(cluster(matrix, 2, "regularized", regularizer=0.5, device=device), values, rows)


def test_score_is_the_dense_algorithm(device):
    values, vectors = leading(dense(UNEVEN), 2)
    ratios = np.clip(vectors / vectors[:, :1], -np.log(120), np.log(120))
    assert_embeds(cluster(dense(UNEVEN), 2, "score", device=device), values, ratios, 0.03)


def test_bethe_hessian_is_the_dense_algorithm(device):
    matrix = dense(UNEVEN)
    values, vectors = leading(-bethe_hessian(matrix), 2)
    assert_embeds(cluster(matrix, 2, "bethe-hessian", device=device), -values, vectors)


def refined(matrix, labels, device="cpu"):
    batch = as_graph(matrix, device).batch
    padded = np.zeros((1, batch.stride), np.int32)
    padded[0, : len(labels)] = labels
    found = refine(batch, batch.backend.upload(padded), max(labels) + 1, Degrees.of(batch))
    return host(found.labels)[0, : len(labels)]


@pytest.mark.parametrize(
    "model",
    [
        SBM.planted([60, 40, 40], 0.5, 0.05),
        SBM.planted([70, 70], 0.05, 0.5),
        SBM([40, 100], [[0.9, 0.02], [0.02, 0.2]]),
        DCSBM([70, 70], [[0.5, 0.03], [0.03, 0.5]], np.tile([0.4, 1.4], 70)),
    ],
)
def test_refinement_mends_a_fifth_of_the_labels(device, model):
    labels = model.labels()
    labels[::5] = (labels[::5] + 1) % model.k
    np.testing.assert_array_equal(refined(dense(model), labels, device), model.labels())


def test_refinement_goes_by_degree_where_only_degrees_differ():
    model = SBM([40, 100], [[0.9, 0.3], [0.3, 0.1]])  # of rank one
    labels = model.labels()
    labels[0] = 1
    np.testing.assert_array_equal(refined(dense(model), labels), model.labels())


def test_refinement_keeps_a_cluster_that_all_would_leave_and_mends_the_rest(device):
    labels = np.repeat([0, 1], 20)
    labels[[0, 20]], labels[[1, 21]] = 2, [1, 0]
    assert refined(cliques(20, 20), labels, device).tolist() == [2] + [0] * 19 + [2] + [1] * 19


def test_refinement_comes_near_the_oracle_that_the_first_stage_misses():
    model, options = sparse_model([1000, 1000], 30, 10), {"trials": 20, "seed": 1}
    first, second, oracle = (
        estimate(model, method, "plain", **options).rate
        for method in ("trimmed", "trimmed+refine", "oracle-likelihood")
    )
    assert second < 1.2 * oracle < first / 1.15


@pytest.mark.parametrize(
    "method", ["auto", "score+refine", "bethe-hessian+refine", "non-backtracking"]
)
def test_a_graph_in_a_batch_is_clustered_as_if_alone(method):
    models = UNEVEN, SBM.planted([40, 40], 0.05, 0.4), sparse_model([50, 50], 7, 1), UNEVEN
    matrices = [dense(model, weighted=index == 3) for index, model in enumerate(models)]
    ptr = np.cumsum([0, *map(len, matrices)])
    together = cluster(sp.block_diag(list(map(sp.csr_array, matrices))), 2, method, ptr=ptr)
    for graph, matrix in enumerate(matrices):
        alone, own = cluster(matrix, 2, method), slice(*ptr[graph : graph + 2])
        np.testing.assert_array_equal(together.labels[own], alone.labels)
        used, unused = np.hsplit(together.embedding[own], [alone.embedding.shape[1]])
        np.testing.assert_array_equal(used, alone.embedding)
        assert not unused.any()
        assert together.options[graph] == alone.options


@pytest.mark.parametrize("method", ["auto", "bethe-hessian+refine", "non-backtracking"])
def test_the_scale_of_the_weights_changes_nothing(method):
    matrix = dense(UNEVEN, weighted=True)
    small, large = (cluster(matrix * scale, None, method) for scale in (2.0**-20, 2.0**20))
    assert small.k == large.k == 2
    assert misclustering_rate(small.labels, large.labels) == 0
    np.testing.assert_allclose(small.eigenvalues, large.eigenvalues, rtol=1e-3)


def test_auto_finds_two_sides_and_says_how(device):
    model = SBM.planted([30, 30], 0.05, 0.6)
    found = cluster(dense(model), device=device)
    assert misclustering_rate(host(found.labels), model.labels()) == 0
    assert found.options["which"] == "magnitude"
    again = cluster(dense(model), found.k, found.method, device=device, **found.options)
    np.testing.assert_array_equal(host(again.labels), host(found.labels))


def test_auto_finds_the_communities_of_a_bipartite_graph_and_not_its_sides():
    model = SBM([50] * 4, np.kron([[0.4, 0.04], [0.04, 0.4]], 1 - np.eye(2)))
    assert misclustering_rate(cluster(dense(model), 2).labels, model.labels() // 2) == 0


def test_auto_finds_blocks_of_unlike_density_that_its_first_candidate_misses():
    model = sparse_model([2400, 600], 18, 4.5)
    first, best = (
        misclustering_rate(cluster(sample(model, 1, device="cpu"), 2, name).labels, model.labels())
        for name in ("regularized+refine", "auto")
    )
    assert best < 0.05 < 0.3 < first


def test_isolated_nodes_do_not_take_a_cluster():
    found = cluster(sp.block_diag([dense(UNEVEN), sp.csr_array((200, 200))]), 2)
    assert misclustering_rate(found.labels[:120], UNEVEN.labels()) < 0.05


@pytest.mark.parametrize("k", [1, 2, 3, 4, 7, 10])
def test_k_is_found_on_a_clear_model(k):
    graph = sample(SBM.planted([60] * k, 0.3, 0.08 / k), 1, device="cpu")
    assert cluster(graph, method="regularized").k == k


def test_a_split_of_noise_comes_with_a_warning():
    assert "Only 1 of the 2" in cluster(dense(SBM([200], [[0.1]])), 2).notes[-1]
    assert len(cluster(dense(UNEVEN), 2).notes) == 1


def test_the_benchmark_counts_the_errors_on_a_folder(tmp_path, capsys):
    (folder := tmp_path / "pair").mkdir()
    np.savetxt(folder / "edges.txt", np.transpose(cliques(6, 6).nonzero()), "%d")
    np.savetxt(folder / "labels.txt", np.c_[range(12), [0] * 5 + [1] * 7], "%d")
    real_graphs.main([str(tmp_path), "--methods", "auto"])
    assert "| pair | 12 | 2 | 0.083 (1) |" in capsys.readouterr().out


@pytest.mark.large
@pytest.mark.parametrize(
    "data",
    [
        datasets.make_moons(1000, noise=0.05, random_state=0),
        datasets.make_blobs([1000, 200, 50], centers=[[0, 0], [10, 0], [0, 10]], random_state=0),
        datasets.make_blobs([1000, 300, 100], centers=[[0, 0], [5, 0], [0, 5]], random_state=0),
    ],
    ids=["moons", "apart", "touching"],
)
def test_auto_finds_the_thin_cuts_of_a_nearest_neighbour_graph(device, data):
    points, truth = data
    nearest = neighbors.kneighbors_graph(points, 10)
    found = cluster(nearest + nearest.T, len(set(truth)), device=device)
    assert misclustering_rate(found.labels, truth) < 0.02
    again = cluster(nearest + nearest.T, found.k, found.method, device=device, **found.options)
    assert np.array_equal(again.labels, found.labels)


def test_auto_gives_the_faint_nodes_of_unequal_heavy_tailed_blocks_to_the_larger():
    weights = 1 + np.random.default_rng(0).pareto(1.5, 2000)
    model = DCSBM([1600, 400], np.array([[10, 1], [1, 40]]) / 2000, weights / weights.mean())
    # Refinement that ignores the sizes errs on 0.024, and on 0.015 with the best of four starts.
    assert estimate(model, "auto", "plain", 12, seed=1, device="cpu").rate < 0.015


@pytest.mark.parametrize(("sizes", "k"), [((), 3), ((300, 300), 8)])
def test_the_laplacian_takes_a_node_with_only_a_loop_for_an_isolated_one(sizes, k):
    matrix = sp.block_diag([*(np.ones((each, each)) for each in sizes), sp.eye_array(1000)], "csr")
    expected = [1] * len(sizes) + [0] * (k - len(sizes))
    np.testing.assert_allclose(cluster(matrix, k, "laplacian").eigenvalues, expected, atol=2e-3)
