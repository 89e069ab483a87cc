"""Belief propagation, each node's probabilities, and refining any start."""

import itertools
from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import gpusbm
from benchmarks.peers.propagation import propagate as numpy_propagate
from gpusbm import DCSBM, SBM, cluster, estimate, misclustering_rate, refine, sample
from gpusbm.backends import backend_for
from gpusbm.cli import main
from gpusbm.graphs.batch import Batch
from gpusbm.methods import make_method, make_solver
from gpusbm.methods.oracle_bp import likeliest_blocks
from gpusbm.models.sampling import sample_batch
from gpusbm.rounding import propagation
from gpusbm.rounding.beliefs import Beliefs, Parameters
from gpusbm.rounding.learning import starting_point
from gpusbm.rounding.likelihood import Blocks
from gpusbm.rounding.propagation import Known, Limits, counted, propagate
from tests.support import as_graph, from_edges, host, sparse_model


def told_marginals(matrix, rates, shares, device="cpu", start=None):
    """From the prior, or from labels, to a tight tolerance."""
    batch, k, n = as_graph(matrix, device).batch, len(rates), matrix.shape[0]
    backend = batch.backend
    with backend.current():
        labels = backend.zeros((1, batch.stride), np.int32)
        beliefs = np.tile(np.float32(shares), (1, batch.stride, 1))
        if start is not None:
            beliefs[0, :n] = 0.8 * np.eye(k)[start] + 0.2 / k
        weights = backend.zeros((1, batch.stride), np.float32)
        known = Known(Parameters(rates[None], shares[None], np.zeros(1)), weights)
        found = propagate(
            batch, starting_point(batch, labels, k), backend.upload(beliefs),
            np.ones(1, bool), Limits(1e-5, 200), known,
        )  # fmt: skip
        return host(found.probabilities)[0, :n]


def enumerated(matrix, probs, shares):
    """The posterior of the whole model, the pairs without an edge included."""
    n, k, dense = matrix.shape[0], len(probs), matrix.toarray() > 0
    states = np.array(list(itertools.product(range(k), repeat=n)))
    weights = shares[states].prod(axis=1)
    for i, j in itertools.combinations(range(n), 2):
        chance = probs[states[:, i], states[:, j]]
        weights *= chance / probs.max() if dense[i, j] else 1 - chance
    return np.einsum("s,snk->nk", weights / weights.sum(), np.eye(k)[states])


def tree_and_model(seed, n, k):
    rng = np.random.default_rng(seed)
    order = rng.permutation(n)
    tree = from_edges(n, [(order[i], order[rng.integers(i)]) for i in range(1, n)])
    half = rng.uniform(0.05, 1, (k, k)) ** 2
    return tree, (half + half.T) * 1e-7, rng.dirichlet([3] * k)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([(2, 2), (13, 2), (8, 3), (6, 5)]))
def test_marginals_on_a_tree_are_those_of_exact_enumeration(seed, shape):
    case = tree_and_model(seed, *shape)
    assert told_marginals(*case) == pytest.approx(enumerated(*case), abs=1e-4)


@pytest.mark.parametrize("shape", [(12, 2), (7, 3)])
def test_each_device_gives_a_trees_marginals_whatever_its_loops(device, shape):
    tree, *model = tree_and_model(1, *shape)
    found = told_marginals((tree + sp.eye_array(shape[0])).tocsr(), *model, device)
    assert found == pytest.approx(enumerated(tree, *model), abs=1e-4)


def test_on_a_graph_with_cycles_it_finds_the_fixed_point_of_the_textbook_iteration():
    model = SBM([3000, 2000, 1000], np.array([[16, 3, 2], [3, 20, 6], [2, 6, 30]]) / 6000)
    matrix, shares = sample(model, 1, device="cpu").to_scipy(), model.sizes / model.n
    ours = told_marginals(matrix, model.probs, shares, start=model.labels())
    theirs = numpy_propagate(matrix, model.labels(), 3, (model.probs, shares), tol=1e-6)
    assert np.abs(ours - theirs).mean() < 1e-3


@pytest.mark.parametrize("method", ["oracle-bp", "bethe-hessian+bp"])
@pytest.mark.parametrize(("a", "b", "optimum"), [(14, 2, 0.0124), (10, 3, 0.136), (3, 10, 0.136)])
def test_it_reaches_the_optimum_of_the_limiting_tree(method, a, b, optimum):
    result = estimate(sparse_model([10_000] * 2, a, b), method, "plain", 4, seed=1, device="cpu")
    assert result.rate == pytest.approx(optimum, rel=0.06)
    assert result.unconverged == 0


@pytest.mark.parametrize("model", [sparse_model([1500] * 3, 9, 0), sparse_model([1500] * 3, 0, 10)])
def test_the_oracle_reaches_the_optimum_where_some_edges_are_impossible(model):
    result = estimate(model, "oracle-bp", "plain", 3, seed=3, device="cpu")
    assert result.rate == pytest.approx(gpusbm.theory.optimal_rate(model), rel=0.1)


@pytest.mark.parametrize(("a", "b"), [(30, 10), (14, 2), (10, 3)])
def test_it_stops_once_what_is_left_to_move_is_within_the_tolerance(a, b):
    graph = sample(sparse_model([2000] * 2, a, b), 1, device="cpu")
    start = cluster(graph, 2, "regularized").labels
    usual, tight = (refine(graph, start, "+bp", tol=tol).probabilities for tol in (1e-3, 1e-6))
    assert 0.01 < abs(usual - tight).sum() / (tight * (1 - tight)).sum() < 0.1


def test_beliefs_that_settle_in_two_sweeps_are_still_fitted(monkeypatch):
    model = sparse_model([100, 100], 36, 10)
    monkeypatch.setattr(propagation, "fitting", spy := mock.Mock(wraps=propagation.fitting))
    refine(sample(model, 1, device="cpu"), model.labels(), "+bp")
    assert spy.called


def test_damping_favours_no_label():
    model = sparse_model([300] * 3, 12, 0.5)
    batch, blocks = sample(model, 1, device="cpu").batch, []
    for shift in range(2):
        labels = np.zeros((1, batch.stride), np.int32)
        labels[0, : model.n] = (model.labels() + shift) % 3
        start, on = starting_point(batch, labels, 3), np.ones(1, bool)
        beliefs = Beliefs(batch, start.probabilities, labels, counted(start), on)
        for damping in 0, 0.5, 0.5:
            beliefs.sweep(Parameters.of(start.fit), ~on, np.full(1, damping))
        blocks.append(np.roll(beliefs.seen[0], -shift, axis=1))
    assert blocks[0] == pytest.approx(blocks[1], abs=1e-4)


def confidence_and_truth(found, model):
    table = np.zeros((model.k, model.k))
    np.add.at(table, (found.labels, model.labels()), 1)
    right = linear_sum_assignment(table, maximize=True)[1][found.labels] == model.labels()
    return found.probabilities.max(axis=1), right


PARETO = 0.6 * (1 + np.random.default_rng(0).pareto(2.5, 30_000))
UNSURE = {
    "sparse": sparse_model([15_000] * 2, 10, 3),
    "unequal": SBM([6000, 10_000, 14_000], np.array([[24, 3, 3], [3, 15, 3], [3, 3, 11]]) / 3e4),
    "corrected": DCSBM([15_000] * 2, np.array([[10, 3], [3, 10]]) / 3e4, PARETO),
    "corrected, unequal": DCSBM([21_000, 9000], np.array([[14, 3], [3, 14]]) / 3e4, PARETO),
    "noise": sparse_model([5000] * 2, 11, 9),
}


@pytest.mark.parametrize("method", ["auto", "regularized+refine"])
@pytest.mark.parametrize("name", UNSURE)
def test_nodes_given_a_confidence_are_right_in_that_share(name, method):
    found = cluster(sample(UNSURE[name], 1, device="cpu"), UNSURE[name].k, method)
    assert (found.probabilities.argmax(axis=1) == found.labels).all()
    assert found.probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)
    confidence, right = confidence_and_truth(found, UNSURE[name])
    lots = np.random.default_rng(0).random(len(right))  # ties must not fall in block order
    for fifth in np.array_split(np.lexsort([lots, confidence]), 5):
        assert right[fifth].mean() == pytest.approx(confidence[fifth].mean(), abs=0.03)


@pytest.mark.parametrize("model", [SBM.planted([50] * 2, 0.5, 0.3), sparse_model([250] * 2, 5, 1)])
def test_small_graphs_are_given_no_more_confidence_than_they_bear_out(model):
    batch = sample(model, 1, range(50_000 // model.n), "cpu")
    found = cluster(batch, 2)
    right = (found.labels == batch.labels).reshape(-1, model.n)
    right = (right == (right.mean(axis=1, keepdims=True) > 0.5)).ravel()
    confidence = found.probabilities.max(axis=1)
    middling = (confidence > 0.7) & (confidence < 0.9)
    assert right[middling].mean() == pytest.approx(confidence[middling].mean(), abs=0.03)


def test_auto_ends_with_belief_propagation_where_labels_are_in_doubt_and_can_be_repeated():
    model = sparse_model([2000] * 3, 14, 3)
    graph = sample(model, 1, device="cpu")
    found = cluster(graph, 3)
    again, refined = (
        cluster(graph, 3, name, **found.options) for name in (found.method, "regularized+refine")
    )
    assert found.method == "regularized+bp"
    assert (found.probabilities == again.probabilities).all()
    ours, theirs = (misclustering_rate(x.labels, model.labels()) for x in (found, refined))
    assert ours < 0.95 * theirs


@pytest.mark.parametrize(
    "model",
    [
        SBM([2000, 2000], np.array([[16, 8], [8, 4]]) / 4000),  # of rank 1
        sparse_model([3000, 1500, 500], 30, 5),  # the last block is below the threshold
        sparse_model([4500, 3000, 1500], 14, 4),  # and here its degree hardly shows
        SBM.planted([400, 400], 0.915, 0.885),
    ],
)
def test_a_learnt_model_does_as_well_as_the_true_one_on_uneven_or_dense_blocks(model):
    learnt, told, spectral = (
        estimate(model, method, "plain", 3, seed=1, device="cpu").rate
        for method in ("bethe-hessian+bp", "oracle-bp", "bethe-hessian")
    )
    assert learnt == pytest.approx(told, rel=0.1)
    assert told < spectral


def test_clusters_are_matched_to_blocks_by_the_parameters_alone():
    rng = np.random.default_rng(0)
    half, sizes = rng.uniform(0, 0.1, (5, 5)), np.array([100, 100, 100, 120, 120])
    probs, orders = half + half.T, np.array([rng.permutation(5) for _ in range(20)])
    edges = (probs * np.outer(sizes, sizes))[orders[:, :, None], orders[:, None]]
    found = Blocks(edges, 1.0 * sizes[orders], np.zeros((20, 5)))
    assert (likeliest_blocks(found, probs, sizes) == orders).all()


@pytest.mark.parametrize("method", ["oracle-bp", "regularized+bp"])
@pytest.mark.parametrize(
    "model",
    [
        SBM.planted([30, 40, 3], 1, 0),
        SBM.planted([30, 40], 0, 1),
        SBM.planted([150, 150], 1, 0.8),
        SBM([300, 300, 1], [[0.2, 0.01, 1], [0.01, 0.2, 1], [1, 1, 0]]),
    ],
)
def test_certain_edges_and_hubs_neither_overflow_nor_keep_it_from_settling(device, method, model):
    result = estimate(model, method, "plain", 1, seed=1, device=device)
    assert result.unconverged == 0
    assert result.errors.sum() <= (1 if model.sizes.min() == 1 and method != "oracle-bp" else 0)


def test_it_ends_promptly_below_the_threshold_and_says_so():
    model = sparse_model([5000] * 2, 22, 18)
    result = estimate(model, "oracle-bp", "plain", 2, seed=1, device="cpu", max_iter=60)
    assert (result.unconverged, result.rate > 0.48) == (0, True)  # within 15 sweeps
    found = refine(sample(model, 1, device="cpu"), np.arange(model.n) % 2, "+bp", max_iter=200)
    assert "nothing but noise" in found.notes[0]
    assert found.probabilities.max() < 0.501


def test_runs_that_do_not_settle_are_counted_and_noted():
    model = sparse_model([1000] * 2, 10, 3)
    assert estimate(model, "oracle-bp", "plain", 3, seed=1, max_iter=8).unconverged == 3
    assert "did not settle" in refine(sample(model, 1), model.labels(), "bp", max_iter=8).notes[0]


@pytest.mark.parametrize("method", ["oracle-bp", "trimmed+bp", "auto"])
def test_results_have_the_same_bits_whatever_the_threads_and_the_batch(method):
    def bits(model, threads, trials):
        chosen, solver = make_method(method, model.k, model), make_solver({})
        batch = sample_batch(backend_for("cpu", threads), model, 1, trials)
        found = chosen.weigh(batch, chosen.embed(batch, model.k, solver), model.k, solver)
        return found[1][-1, : model.n].tobytes()

    small, large = sparse_model([150, 100, 50], 20, 4), sparse_model([17_000] * 2, 12, 2)
    assert bits(small, 1, range(5, 6)) == bits(small, 2, range(6))
    assert bits(large, 1, range(1)) == bits(large, 2, range(1))


def test_probes_inform_no_other_node_and_no_fit(device):
    model = sparse_model([100, 100], 14, 3)
    plain = sample(model, 1, device="cpu").to_scipy()
    links = sp.random_array((40, 200), density=0.2, rng=0) > 0
    links = links.multiply(np.arange(200) < 100)  # all to the first block
    probed = sp.block_array([[plain, links.T], [links, np.ones((40, 40))]], format="csr")

    def beliefs(matrix, fitted):
        batch = Batch(**vars(as_graph(matrix.astype(float), device).batch) | {"fitted": fitted})
        with batch.backend.current():
            labels = batch.backend.upload((np.arange(batch.stride)[None] >= 100), np.int32)
            start = starting_point(batch, labels, 2)
            found = propagate(
                batch, start, start.probabilities, np.ones(1, bool), Limits(1e-4, 100)
            )
            return host(found.probabilities)[0, :200], host(found.labels)[0, 200:240]

    together, probes = beliefs(probed, 200)
    assert together == pytest.approx(beliefs(plain, None)[0], abs=1e-3)
    assert (probes == 0).all()


@pytest.mark.parametrize("method", ["oracle-bp", "trimmed+bp"])
def test_a_tilted_rate_is_that_of_the_likelihood_oracle_when_errors_are_rare(method):
    model = sparse_model([1000] * 2, 70, 10)
    ours, bound = (
        estimate(model, name, "tilted", 100, seed=1, device="cpu")
        for name in (method, "oracle-likelihood")
    )
    assert ours.estimator == "tilted"
    assert ours.rate == pytest.approx(bound.rate, rel=0.25)
    assert ours.high < 2 * ours.rate < 1e-5


def test_probabilities_of_a_ptr_are_each_graphs_own_and_in_the_callers_library(device):
    torch = pytest.importorskip("torch")
    parts = [sample(sparse_model([n, n], 14, 3), 1, device="cpu").to_scipy() for n in (40, 60, 90)]
    edges = torch.from_numpy(np.array(sp.block_diag(parts).nonzero(), np.int64))
    found = cluster(edges, 2, "regularized+bp", ptr=[0, 80, 200, 380], device=device)
    alone = [cluster(each, 2, "regularized+bp", device=device).probabilities for each in parts]
    assert isinstance(found.probabilities, torch.Tensor)
    assert (found.probabilities.numpy() == np.concatenate(alone)).all()
    again = refine(edges, found.labels, "+bp", ptr=[0, 80, 200, 380], device=device)
    assert (again.labels == found.labels).float().mean() > 0.97


@pytest.mark.parametrize("suffix", ["+refine", "+bp"])
def test_refine_is_the_second_stage_of_any_start(suffix):
    model = sparse_model([1000] * 2, 30, 10)
    graph, truth = sample(model, 1, device="cpu"), model.labels()
    first, both = (cluster(graph, 2, "trimmed" + end) for end in ("", suffix))
    assert first.probabilities is None
    assert (refine(graph, first.labels, suffix).probabilities == both.probabilities).all()
    weak = np.where(np.random.default_rng(0).random(model.n) < 0.42, 1 - truth, truth)
    found = refine(graph, np.array([7.5, 9.0])[weak], suffix)
    assert (found.labels != truth).mean() < 0.02  # and the labels keep their order


def test_refine_takes_one_cluster_and_weights_and_refuses_what_it_cannot_use():
    matrix = sample(sparse_model([50, 50], 30, 3), 1, device="cpu").to_scipy()
    assert refine(matrix, ["a"] * 100, "+bp").probabilities.tolist() == [[1.0]] * 100
    weighted = matrix.multiply(1 + np.add.outer(*[np.arange(100)] * 2) % 3).tocsr()
    found, plain = (refine(weighted, np.arange(100) // 55, end) for end in ("+bp", "+refine"))
    assert (found.labels == plain.labels).all()
    assert "unequal weights" in found.notes[0]
    with pytest.raises(ValueError, match="99 values for 100 nodes"):
        refine(matrix, np.arange(99) % 2)
    with pytest.raises(ValueError, match="method"):
        refine(matrix, np.arange(100) % 2, "louvain")


def rough(graph, k):
    """A third of the labels are wrong, and a few nodes are clusters of their own."""
    labels = (
        np.arange(graph.n_nodes) * 2 // graph.n_nodes + (np.arange(graph.n_nodes) % 3 == 0)
    ) % 2
    labels[:3] = 5, 6, 7
    return labels


@pytest.mark.parametrize("suffix", ["+refine", "+bp"])
def test_a_function_takes_either_suffix_everywhere(suffix, tmp_path):
    model, method = sparse_model([300] * 2, 30, 5), (rough, suffix)
    found = cluster(sample(model, 1, device="cpu"), 2, method)
    result = estimate(model, method, trials=3, seed=1, device="cpu")
    assert found.method == result.method == "rough" + suffix
    assert misclustering_rate(found.labels, model.labels()) * model.n == result.errors[0] < 6
    table = gpusbm.sweep(model, [rough, method], trials=3, seed=1, out=tmp_path / "rates.csv")
    rates = dict(zip(table["method"], table["rate"], strict=True))
    assert rates[found.method] == pytest.approx(result.rate)
    assert rates["rough"] > 0.3
    assert sorted(table["revision"]) == [1, 2]
    with pytest.raises(ValueError, match="suffix"):
        cluster(sample(model, 1), 2, (rough, "+louvain"))


@pytest.mark.parametrize("name", ["found.csv", "found.txt", "found.parquet"])
def test_the_labels_file_ends_in_confidences_and_still_serves_as_a_truth(name, tmp_path, capsys):
    import pandas as pd

    graph, out = tmp_path / "graph.npz", tmp_path / name
    sp.save_npz(graph, sample(sparse_model([100, 100], 14, 3), 1, device="cpu").to_scipy())
    assert main(["cluster", str(graph), "--k", "2", "--out", str(out)]) == 0
    readers = {".csv": pd.read_csv, ".txt": np.loadtxt, ".parquet": pd.read_parquet}
    table, found = np.asarray(readers[out.suffix](out)), cluster(graph, 2)
    assert (table[:, :2] == np.transpose([found.nodes, found.labels])).all()
    assert table[:, 2] == pytest.approx(found.probabilities.max(axis=1), abs=1e-6)
    capsys.readouterr()
    assert main(["cluster", str(graph), "--k", "2", "--truth", str(out), "--json"]) == 0
    assert '"errors": 0' in capsys.readouterr().out


def test_refine_takes_labels_by_node():
    nx = pytest.importorskip("networkx")
    graph = nx.relabel_nodes(nx.barbell_graph(8, 0), lambda node: f"v{node}")
    labels = {f"v{node}": node < 7 for node in reversed(range(16))}
    assert refine(graph, labels).labels.tolist() == [0] * 8 + [1] * 8
    with pytest.raises(ValueError, match="lacks the node 'v1'"):
        refine(graph, {"v0": 1})
