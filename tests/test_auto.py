"""The cuts that "auto" must not miss, on seeded families of each kind."""

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from sklearn import datasets, metrics, neighbors

from gpusbm import DCSBM, SBM, cluster, estimate, misclustering_rate, sample
from gpusbm.graphs.components import Components, induced
from gpusbm.graphs.weighting import reweighted
from tests.support import as_graph, cliques, from_edges, host, path, sparse_model

SEEDS = pytest.mark.parametrize("seed", range(2))
BLOCKS = SBM.planted([200, 200], 0.1, 0.005)


def drawn(model, seed):
    return sample(model, seed, device="cpu").to_scipy().astype(float), model.labels()


def grid(*sides):
    return nx.to_scipy_sparse_array(nx.grid_graph(sides))


def ring(n):
    return path(n, closed=True)


def side_by_side(*parts, bridged=False):
    sizes = [part.shape[0] for part in parts]
    matrix, ends = sp.block_diag(parts, "csr", float), np.cumsum(sizes)[:-1]
    if bridged:
        matrix += from_edges(sum(sizes), [(end - 1, end) for end in ends])
    return matrix, np.repeat(np.arange(len(parts)), sizes)


def weighed(matrix, truth, draw):
    """With weights ``draw(whether each edge is within a block)``."""
    upper = sp.triu(matrix, 1).tocoo()
    upper.data = draw(truth[upper.row] == truth[upper.col])
    return sp.csr_array(upper + upper.T), truth


def error(matrix, truth, method="auto", seed=0, device="cpu"):
    """On shuffled nodes, after a check that the result's options repeat it."""
    order = np.random.default_rng(seed).permutation(len(truth))
    matrix = sp.csr_array(matrix)[order][:, order]
    found = cluster(matrix, len(set(truth)), method, device=device)
    again = cluster(matrix, found.k, found.method, device=device, **found.options)
    np.testing.assert_array_equal(host(again.labels), host(found.labels))
    np.testing.assert_allclose(host(again.embedding), host(found.embedding), rtol=1e-6)
    assert found.embedding.shape[1] == found.options.get("dimensions", found.k)
    return misclustering_rate(host(found.labels), truth[order])


@pytest.mark.parametrize("degree", [0.5, 1.1, 4])
def test_components_are_those_of_scipy(device, degree):
    matrix, _ = side_by_side(drawn(SBM([900], [[degree / 900]]), 1)[0], path(300))
    order = np.random.default_rng(0).permutation(1200)
    for each in matrix, matrix[order][:, order]:
        found = Components.of(as_graph(each, device).batch)
        _, firsts, numbers, sizes = np.unique(connected_components(each)[1], True, True, True)
        np.testing.assert_array_equal(host(found.roots)[0, :1200], firsts[numbers])
        np.testing.assert_array_equal(host(found.sizes)[0, firsts], sizes)
        assert host(found.sizes).sum() == 1200


@pytest.mark.parametrize(
    "parts",
    [
        (ring(200), ring(200)),
        (grid(20, 20), path(30), ring(50)),
        (drawn(BLOCKS, 1)[0], ring(20)),
        tuple(cliques(size) for size in range(10, 40)),
    ],
    ids=["rings", "unequal", "beside-blocks", "cliques"],
)
def test_k_components_of_real_size_are_the_clusters(device, parts):
    matrix, truth = side_by_side(*parts)
    assert error(matrix, truth, device=device) == 0
    assert cluster(matrix, len(parts), device=device).notes == ("auto chose components.",)


def test_components_are_found_in_each_graph_of_a_ptr(device):
    graphs = side_by_side(ring(150), path(200)), drawn(BLOCKS, 1), side_by_side(ring(9), ring(5))
    ptr = np.cumsum([0, *(len(truth) for _, truth in graphs)])
    found = cluster(sp.block_diag([matrix for matrix, _ in graphs]), 2, ptr=ptr, device=device)
    for labels, (_, truth) in zip(np.split(host(found.labels), ptr[1:-1]), graphs, strict=True):
        assert misclustering_rate(labels, truth) == 0


def test_components_count_in_the_estimate_of_k_and_too_few_are_refused():
    matrix, _ = side_by_side(ring(60), path(40), ring(30), path(2))
    assert cluster(matrix).k == 3
    with pytest.raises(ValueError, match="more than the 3 large connected components"):
        cluster(matrix, 4, "components")


@pytest.mark.parametrize("kind", ["blocks", "mesh"])
def test_fragments_take_no_cluster(kind):
    mesh = side_by_side(grid(25, 25), grid(10, 10), bridged=True)
    matrix, truth = drawn(BLOCKS, 1) if kind == "blocks" else mesh
    labels = cluster(sp.block_diag([matrix, cliques(4, 3, 2, 1)]), 2).labels
    assert misclustering_rate(labels[: len(truth)], truth) < 0.01


def test_the_trees_that_chance_cuts_off_a_very_sparse_graph_are_no_clusters():
    graphs = sample(sparse_model([500] * 2, 3.9, 0.1), 1, range(20), "cpu")
    labels = cluster(graphs, 2).labels.reshape(20, -1)
    assert abs(labels.mean(axis=1) - 0.5).max() < 0.45


def test_an_induced_graph_is_scipys(device):
    matrix, _ = weighed(*drawn(BLOCKS, 1), lambda x: np.random.default_rng(0).random(len(x)))
    batch, nodes = as_graph(matrix, device).batch, np.arange(3, 400, 7)
    found, expected = induced(batch, batch.backend.upload(nodes)), matrix[nodes][:, nodes]
    arrays = tuple(host(each) for each in (found.weights, found.columns, found.offsets))
    np.testing.assert_array_equal(
        sp.csr_array(arrays, expected.shape).toarray(), expected.toarray()
    )
    assert (found.entries[0], found.volumes[0]) == (expected.nnz, pytest.approx(expected.sum()))


def beside(blocks, other, bridged=False):
    (matrix, truth), k = blocks, blocks[1].max() + 1
    return side_by_side(matrix, other, bridged=bridged)[0], np.r_[truth, [k] * other.shape[0]]


def nearest_neighbours(points, count):
    nearest = neighbors.kneighbors_graph(points, count)
    return sp.csr_array(nearest + nearest.T > 0, dtype=float)


@pytest.mark.parametrize("bridged", [False, True])
@pytest.mark.parametrize(
    "mesh",
    [
        grid(10, 10),
        grid(30, 30),
        grid(7, 7, 7),
        ring(200),
        nearest_neighbours(np.random.default_rng(0).random((400, 2)), 12),
    ],
    ids=["small", "large", "cube", "ring", "points"],
)
def test_a_mesh_is_not_halved_while_faint_blocks_share_a_cluster(mesh, bridged):
    blocks = drawn(sparse_model([300] * 2, 24, 8), 1)
    assert error(*beside(blocks, mesh, bridged)) < error(*blocks) + 0.02


@pytest.mark.parametrize(
    ("model", "clique"),
    [
        (BLOCKS, 10),
        (sparse_model([1000] * 2, 18, 2), 30),
        (sparse_model([200] * 3, 40, 5), 15),
        (sparse_model([200] * 2, 2, 30), 12),
    ],
    ids=["dense", "sparse", "three", "outward"],
)
def test_a_small_clique_takes_no_cluster_from_blocks_but_is_one_if_there_is_room(model, clique):
    matrix, truth = beside(drawn(model, 1), cliques(clique))
    labels = cluster(matrix, model.k).labels
    assert misclustering_rate(labels[: model.n], truth[: model.n]) < 0.01
    assert error(matrix, truth) < 0.01


@pytest.mark.parametrize(
    "large",
    [
        drawn(SBM([400], [[0.04]]), 1)[0],
        grid(7, 7, 7),
        grid(30, 10),
        nearest_neighbours(np.random.default_rng(0).random((300, 1)), 60),
        metrics.pairwise.rbf_kernel(np.random.default_rng(0).random((300, 1))),
    ],
    ids=["noise", "cube", "lattice", "points", "affinity"],
)
def test_a_small_clique_keeps_its_cluster_beside_what_has_no_blocks(large):
    assert error(*side_by_side(large, cliques(10))) == 0


def test_hidden_blocks_are_found_in_each_graph_of_a_ptr_as_if_it_were_alone(device):
    blocks = drawn(SBM.planted([70, 70], 0.3, 0.1), 1)
    graphs = drawn(SBM.planted([60] * 3, 0.3, 0.02), 1), beside(blocks, grid(10, 10))
    ptr = np.cumsum([0, *(len(truth) for _, truth in graphs)])
    found = cluster(sp.block_diag([matrix for matrix, _ in graphs]), 3, ptr=ptr, device=device)
    for labels, (matrix, truth) in zip(
        np.split(host(found.labels), ptr[1:-1]), graphs, strict=True
    ):
        assert misclustering_rate(labels, truth) < 0.02
        assert misclustering_rate(labels, cluster(matrix, 3, device="cpu").labels) == 0


@SEEDS
@pytest.mark.parametrize(
    "degrees",
    [
        [[1, 12, 1], [12, 1, 1], [1, 1, 12]],
        [[3, 24, 0], [24, 3, 0], [0, 0, 27]],
        [[2, 9, 1, 1, 1], [9, 2, 1, 1, 1], [1, 1, 1, 9, 1], [1, 1, 9, 1, 1], [1, 1, 1, 1, 10]],
    ],
    ids=["three", "apart", "five"],
)
def test_blocks_may_link_inward_and_outward_in_one_graph(degrees, seed):
    matrix, truth = drawn(SBM([150] * len(degrees), np.array(degrees) / 150), seed)
    told = cluster(matrix, len(degrees), "regularized+refine", which="magnitude")
    assert error(matrix, truth) < misclustering_rate(told.labels, truth) + 0.01 < 0.1


def test_faint_outward_blocks_are_found_nearly_as_well_as_if_it_were_told_of_them():
    alone, told = (
        estimate(sparse_model([200] * 2, 6, 14), method, "plain", 40, seed=1, device="cpu").rate
        for method in ("auto", "regularized+bp")
    )
    assert alone < told + 0.05


@pytest.mark.parametrize(("sizes", "ratio"), [([100, 300], 0.2), ([200, 200], 0.4)])
def test_a_core_is_told_from_its_periphery(sizes, ratio):
    assert error(*drawn(SBM(sizes, 0.6 * np.outer([1, ratio], [1, ratio])), 1)) == 0


@pytest.mark.parametrize(
    "tree", [nx.balanced_tree(4, 3), nx.balanced_tree(3, 2), nx.star_graph(20)]
)
def test_trees_that_are_joined_at_their_roots_are_cut_there(tree):
    half = nx.to_scipy_sparse_array(tree)
    matrix, truth = side_by_side(half, half)
    for seed in range(3):
        assert error(matrix + from_edges(len(truth), [(0, len(tree))]), truth, seed=seed) == 0


@pytest.mark.parametrize("method", ["auto", "laplacian"])
@pytest.mark.parametrize(
    "parts",
    [
        (grid(40, 40), grid(15, 15)),
        (grid(80, 80), grid(12, 12)),
        (grid(12, 12, 12), grid(5, 5, 5), grid(6, 6, 6)),
        (ring(600), ring(600)),
        (path(700), path(700)),
        (drawn(SBM([800], [[0.02]]), 1)[0], ring(40)),
    ],
    ids=["grids", "unequal", "cubes", "rings", "paths", "random-and-ring"],
)
def test_meshes_are_cut_at_their_bridges(parts, method):
    # Even on exact eigenvectors, k-means gives the ring's nodes by the bridge to the other side.
    assert error(*side_by_side(*parts, bridged=True), method) < 0.01


def test_the_laplacian_of_a_mesh_is_the_dense_one_without_its_loops(device):
    matrix = side_by_side(grid(30, 3), path(40), bridged=True)[0].toarray() * 3
    roots = np.sqrt(matrix.sum(axis=1))
    values, vectors = np.linalg.eigh(matrix / np.outer(roots, roots))
    found = cluster(matrix + np.diag(np.arange(130) % 3), 3, "laplacian", device=device)
    np.testing.assert_allclose(1 - host(found.eigenvalues), 1 - values[:-4:-1], 0.01, 1e-6)
    rows = host(found.embedding) * roots[:, None]
    cosines = (rows * vectors[:, :-4:-1]).sum(axis=0) / np.linalg.norm(rows, axis=0)
    assert abs(cosines).min() > 0.995


HEAVY_TAILS = pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: np.where(np.arange(n) == rng.integers(n), 200.0, 1),
        lambda rng, n: rng.lognormal(0, 2, n),
        lambda rng, n: 1 + rng.pareto(0.8, n),
    ],
    ids=["one-heavy", "lognormal", "pareto"],
)


@SEEDS
@HEAVY_TAILS
@pytest.mark.parametrize(
    ("size", "p", "q"), [(100, 0.6, 0.45), (100, 0.45, 0.6), (200, 0.005, 0.1), (500, 0.002, 0.016)]
)
def test_heavy_tailed_weights_hide_neither_dense_nor_disassortative_blocks(size, p, q, draw, seed):
    rng, bare = np.random.default_rng(seed), drawn(SBM.planted([size] * 2, p, q), seed)
    assert error(*weighed(*bare, lambda within: draw(rng, len(within)))) <= error(*bare) + 0.02


@SEEDS
def test_a_bipartite_graph_keeps_communities_that_only_its_weights_show(seed):
    sides, _ = drawn(SBM.planted([200, 200], 0, 0.2), seed)
    assert error(*weighed(sides, np.arange(400) % 2, lambda within: 1.0 + 3 * within)) == 0


@pytest.mark.parametrize(
    ("sizes", "p", "k", "draw"),
    [
        ([60, 120], 1, 2, lambda rng, within: 1.0 + within),
        ([150, 150], 1, 3, lambda rng, within: 5 + rng.random(len(within)) + 0.2 * within),
        ([100, 200], 1, 2, lambda rng, within: rng.lognormal(0.6 * within)),
        ([200, 200], 0.1, 3, lambda rng, within: 1.0 + rng.poisson(1 + 9 * within)),
    ],
    ids=["exact", "faint", "lognormal", "sparse"],
)
def test_the_sides_win_only_if_the_weights_show_no_communities(sizes, p, k, draw):
    rng, (matrix, sides) = np.random.default_rng(0), drawn(SBM.planted(sizes, 0, p), 1)
    communities = np.arange(len(sides)) % k
    assert error(*weighed(matrix, communities, lambda within: draw(rng, within))) < 0.06
    assert error(*weighed(matrix, sides, lambda x: draw(rng, rng.random(len(x)) < 0.5))) == 0


@pytest.mark.parametrize(("gamma", "far", "apart"), [(0.5, 8, 1), (1, 10, 4), (2, 20, 2.5)])
def test_a_far_pair_is_a_cluster_of_an_affinity_however_loose(device, gamma, far, apart):
    blob = np.random.default_rng(0).normal(size=(100, 2))
    points = np.r_[blob, [[far, 0], [far, apart]]]
    truth = np.repeat([0, 1], [100, 2])
    assert error(metrics.pairwise.rbf_kernel(points, gamma=gamma), truth, device=device) == 0


def test_three_far_points_are_a_cluster_of_an_affinity():
    centers = [[0, 0], [8, 0], [0, 20]]
    points, truth = datasets.make_blobs([200, 100, 3], centers=centers, random_state=0)
    assert error(metrics.pairwise.rbf_kernel(points, gamma=1), truth) == 0


@SEEDS
@HEAVY_TAILS
def test_heavy_tailed_weights_do_not_hide_what_the_bare_edges_show(draw, seed):
    rng = np.random.default_rng(seed)
    matrix, truth = weighed(*drawn(BLOCKS, seed), lambda within: draw(rng, len(within)))
    assert error(matrix, truth, seed=seed) == 0
    assert cluster(matrix).k == 2


@SEEDS
@pytest.mark.parametrize(
    ("p", "draw"),
    [
        (1, lambda rng, within: 10 + rng.random(len(within)) + 0.15 * within),
        (1, lambda rng, within: rng.lognormal(1.0 * within, 2)),
        (0.2, lambda rng, within: 1.0 + 4 * within),
    ],
    ids=["faint", "heavy-tailed", "sparse"],
)
def test_weights_that_carry_the_only_signal_count(p, draw, seed):
    rng, bare = np.random.default_rng(seed), drawn(SBM.planted([100, 100], p, p), seed)
    assert error(*weighed(*bare, lambda within: draw(rng, within)), seed=seed) < 0.02


def test_log_weights_are_relative_to_the_geometric_mean(device):
    matrix, _ = weighed(
        *drawn(BLOCKS, 1), lambda x: np.random.default_rng(0).lognormal(9, 3, len(x))
    )
    batch = reweighted(as_graph(matrix, device).batch, "log")
    expected = np.log1p(matrix.data / np.exp(np.log(matrix.data).mean()))
    np.testing.assert_allclose(host(batch.weights), expected, atol=1e-12)
    np.testing.assert_allclose(batch.volumes, expected.sum())


@SEEDS
@pytest.mark.parametrize("apart", [7, 20])
def test_unequal_blobs_are_found_in_an_rbf_affinity(apart, seed):
    points, truth = datasets.make_blobs([300, 30], centers=[[0, 0], [apart, 0]], random_state=seed)
    assert error(metrics.pairwise.rbf_kernel(points, gamma=1), truth) < 0.01


@SEEDS
def test_circles_are_found_by_their_nearest_neighbours_and_by_an_rbf_affinity(seed):
    points, truth = datasets.make_circles(400, noise=0.05, factor=0.4, random_state=seed)
    nearest = neighbors.kneighbors_graph(points, 10)
    assert error(nearest + nearest.T, truth) < 0.01
    assert error(metrics.pairwise.rbf_kernel(points, gamma=50), truth) < 0.01


@SEEDS
def test_a_path_that_hangs_off_two_meshes_is_not_a_cluster(seed):
    rng = np.random.default_rng(seed)
    worlds = (nx.watts_strogatz_graph(n, 6, 0.02, seed + n) for n in (900, 700))
    graph = nx.disjoint_union(*worlds)
    graph.add_edges_from(rng.integers([0, 900], [900, 1600], (4, 2)).tolist())
    nx.add_path(graph, [0, *range(1600, 1680)])
    matrix = nx.to_scipy_sparse_array(graph, range(1680))
    assert error(matrix, np.repeat([0, 1, 0], [900, 700, 80])) < 0.1


def test_a_bipartite_mesh_is_not_split_into_its_sides():
    honeycomb = nx.to_scipy_sparse_array(nx.hexagonal_lattice_graph(10, 10))
    assert error(*side_by_side(honeycomb, honeycomb, bridged=True)) == 0


@SEEDS
@pytest.mark.parametrize(
    "model",
    [
        SBM.planted([50] * 4, 0.7, 0.4),
        SBM.planted([100] * 2, 0.45, 0.6),
        SBM.planted([80] * 3, 0.95, 0.8),
        SBM.planted([80] * 3, 0.8, 0.95),
        SBM([120, 120], [[0.95, 0.02], [0.02, 0.1]]),
        DCSBM([100] * 3, 0.35 + 0.25 * np.eye(3), np.tile([0.6, 0.8, 1.1, 1.25], 75)),
    ],
    ids=["four", "two-sided", "nearly-full", "nearly-full-outward", "unlike", "uneven-degrees"],
)
def test_dense_blocks_are_counted_and_found(model, seed):
    matrix, truth = drawn(model, seed)
    found = cluster(matrix)
    assert (found.k, len(found.notes)) == (model.k, 2)
    assert misclustering_rate(found.labels, truth) < 0.05


@pytest.mark.parametrize("p", [0.015, 0.1, 0.5, 0.95])
def test_noise_is_one_cluster_at_any_density(p):
    counts = [cluster(drawn(SBM([200], [[p]]), seed)[0]).k for seed in range(6)]
    assert counts == [1] * 6


@pytest.mark.parametrize(
    "model", [sparse_model([500] * 2, 30, 10), sparse_model([1500] * 2, 5.5, 0.5)]
)
def test_a_clear_block_model_takes_one_solve(model):
    matrix, _ = drawn(model, 1)
    found = cluster(matrix, 2)
    assert found.products == cluster(matrix, 2, found.method, **found.options).products


@pytest.mark.parametrize(("a", "b"), [(5.5, 0.5), (0.5, 5.5), (8, 2)])
def test_refinement_of_a_sparse_graph_gains_as_much_as_a_majority_vote(a, b):
    matrix, truth = drawn(sparse_model([4000, 4000], a, b), 1)
    first, refined = (cluster(matrix, 2, "bethe-hessian" + end).labels for end in ("", "+refine"))
    votes = np.sign(a - b) * (matrix @ (first - 0.5))
    voted = np.where(votes == 0, first, votes > 0)
    before, by_vote, after = (misclustering_rate(each, truth) for each in (first, voted, refined))
    assert before - after > 0.8 * (before - by_vote) > 0


def test_refinement_of_a_dense_graph_comes_near_the_oracle():
    model = SBM([100, 100], [[0.95, 0.8], [0.8, 0.85]])
    first, refined, oracle = (
        estimate(model, method, "plain", 40, seed=1).rate
        for method in ("trimmed", "trimmed+refine", "oracle-likelihood")
    )
    assert refined < 1.5 * oracle < first / 1.5
