"""Every diagnostic against dense arithmetic."""

import dataclasses
import json
import math

import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes

from gpusbm import SBM, NotConverged, diagnostics, estimate, sample, theory
from gpusbm.cli import main
from gpusbm.diagnostics.norm import steps_needed
from tests.support import path, sparse_model

HALVES = sparse_model([60, 60], 24, 6)
GENERAL = SBM([50, 40, 30], [[0.5, 0.1, 0.05], [0.1, 0.6, 0.1], [0.05, 0.1, 0.7]], self_loops=True)
CASES = pytest.mark.parametrize(
    ("model", "tau"), [(HALVES, math.inf), (GENERAL, 35)], ids=["halves", "general, trimmed"]
)


def dense(graph):
    return graph.to_scipy().toarray().astype(float)


def expectation(model):
    mean = model.probs[np.ix_(model.labels(), model.labels())]
    return mean if model.self_loops else mean - np.diag(mean.diagonal())


def trimmed(matrix, tau):
    kept = matrix.sum(axis=1) <= tau
    assert kept.all() == (tau == math.inf)
    return matrix * np.outer(kept, kept)


def leading(matrix, k):
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:k], vectors[:, ::-1][:, :k]


def both_norms(matrix):
    return np.linalg.norm(matrix), np.linalg.norm(matrix, axis=1).max()


@CASES
def test_the_norm_is_the_dense_one(device, model, tau):
    graph = sample(model, 1, device=device)
    norm = np.linalg.norm(trimmed(dense(graph), tau) - expectation(model), 2)
    found = diagnostics.noise_norm(graph, model, tau=tau, norm_tol=0.02)
    assert found.value == pytest.approx(norm, rel=1e-9)


def test_the_bounds_hold_a_norm_that_has_no_gap():
    n = 20_000  # a path's eigenvalues crowd at its norm, far more than a random graph's
    norm = 2 * math.cos(math.pi / (n + 1))
    found = diagnostics.noise_norm(path(n), SBM([n], [[0]]), norm_tol=0.01)
    assert found.value < norm * (1 - 1e-6) < norm < found.high == found.value / 0.99


def test_an_eigenvalue_just_beyond_the_bulk_is_not_missed():
    # One leaf on a long path gives one eigenvalue of √(2 + √5), 3% past the rest.
    n = 20_000
    matrix = path(n).tolil()
    matrix[-1, -2] = matrix[-2, -1] = 0
    matrix[-1, n // 2] = matrix[n // 2, -1] = 1
    found = diagnostics.noise_norm(matrix.tocsr(), SBM([n], [[0]]), norm_tol=0.02)
    assert found.value == pytest.approx(math.sqrt(2 + math.sqrt(5)), rel=1e-6)


def test_the_steps_are_the_fewest_that_the_chebyshev_bound_allows():
    def risk(steps, n=10**6, tol=1e-3):
        growth = np.polynomial.Chebyshev.basis(steps - 1, [-1, 1 - tol])(1)
        return (math.sqrt(2 / tol) / growth * math.sqrt(2 * n / math.pi)) ** 2

    steps = steps_needed(10**6, 1e-3)
    assert risk(steps) <= 1e-6 < risk(steps - 1)


@pytest.mark.parametrize("loops", [False, True])
def test_a_graph_that_is_its_mean_has_no_noise(loops):
    model = SBM.planted([5, 3], 1, 0, loops)
    assert diagnostics.noise_norm(sample(model, device="cpu"), model).value < 1e-12


@CASES
def test_eigenvector_errors_are_the_dense_ones(device, model, tau):
    graph = sample(model, 1, device=device)
    matrix = dense(graph)
    values, vectors = leading(trimmed(matrix, tau), model.k)
    ideal_values, ideal = leading(expectation(model), model.k)
    rotation, _ = orthogonal_procrustes(vectors, ideal)
    expected = (
        *both_norms(vectors @ rotation - ideal),
        *both_norms(vectors * values @ rotation - matrix @ ideal),
        *both_norms(matrix @ ideal - ideal * ideal_values),
    )
    found = diagnostics.eigenvector_errors(graph, model, tau=tau)
    np.testing.assert_allclose(dataclasses.astuple(found), expected, rtol=1e-7)


def test_centered_errors_are_the_dense_ones(device):
    model = sparse_model([60, 60], 16, 6)
    graph, n = sample(model, 1, device=device), model.n
    ideal = (1 - 2 * model.labels()) / math.sqrt(n)
    vector = leading(dense(graph) - 11 / n, 1)[1][:, 0]
    vector *= np.sign(vector @ ideal)
    error = np.abs(vector - ideal)
    size, wrong = (error > 1 / math.sqrt(n)).sum(), (vector * ideal < 0).sum()
    expected = np.linalg.norm(error), error.max(), size, n * error @ error, wrong
    found = diagnostics.centered_errors(graph, model)
    assert 0 < wrong < size
    np.testing.assert_allclose(dataclasses.astuple(found), expected, rtol=1e-7)


@CASES
def test_localisation_is_the_dense_one(device, model, tau):
    graph = sample(model, 1, device=device)
    values, vectors = leading(trimmed(dense(graph), tau), model.k)
    mass, peaks = vectors**2, np.abs(vectors).argmax(axis=0)
    expected = (
        values,
        1 / (model.n * (mass**2).sum(axis=0)),
        mass.max(axis=0),
        peaks,
        dense(graph).sum(axis=1)[peaks],
        np.linalg.norm(vectors * (np.abs(vectors) > 0.11), axis=0),
    )
    found = diagnostics.localisation(graph, model, tau=tau, cutoff=0.11)
    np.testing.assert_allclose(dataclasses.astuple(found)[:-1], expected, rtol=1e-7)


@CASES
def test_leaving_a_node_out_is_a_dense_solve_without_its_edges(device, model, tau):
    graph = sample(model, 1, device=device)
    matrix = dense(graph)
    # A neighbour of a node just above τ, whose absence lets that node back in.
    node = int(matrix[np.abs(matrix.sum(axis=1) - min(tau + 1, 99)).argmin()].argmax())
    without = matrix.copy()
    without[node] = without[:, node] = 0
    assert tau == math.inf or ((matrix.sum(axis=1) > tau) & (without.sum(axis=1) == tau)).any()
    vectors, others = (leading(trimmed(each, tau), model.k)[1] for each in (matrix, without))
    change = others @ orthogonal_procrustes(others, vectors)[0] - vectors
    norms = map(np.linalg.norm, (change, matrix[node] @ change, matrix[node] @ vectors))
    found = diagnostics.leave_one_out(graph, model, [node], tau=tau)
    expected = node, matrix[node].sum(), *norms
    np.testing.assert_allclose(np.ravel(dataclasses.astuple(found)), expected, rtol=1e-6)


def test_rival_shares_count_edges_to_each_block(device):
    model = sparse_model([50, 50, 50], 12, 4)
    graph, truth = sample(model, 1, device=device), np.eye(3)[model.labels()]
    counts = dense(graph) @ truth
    lead = (counts * truth).sum(axis=1) - (counts * (1 - truth)).max(axis=1)
    found = diagnostics.rival_shares(graph, model)
    assert found.nearer == (lead < 0).mean() > 0
    assert found.tied == (lead == 0).mean() > 0


def test_a_diagnosis_is_of_the_trial_that_estimate_ran():
    model = sparse_model([300, 300], 30, 10)
    found = diagnostics.diagnose(model, 5, 2, "cpu", tau=28, norm_tol=0.01)
    errors = estimate(model, "oracle", "plain", trials=3, seed=5, device="cpu").errors
    assert (found.rivals.nearer + found.rivals.tied) * model.n == pytest.approx(errors[2])
    matrix, mean = dense(sample(model, 5, 2, "cpu")), expectation(model)
    assert found.trimmed_nodes == (matrix.sum(axis=1) > 28).sum()
    assert found.leave_one_out.nodes == [0, matrix.sum(axis=1).argmax()]
    for norm, each in (found.norm, matrix), (found.trimmed_norm, trimmed(matrix, 28)):
        assert norm.value == pytest.approx(np.linalg.norm(each - mean, 2), rel=1e-6)
    gap = -np.diff(leading(mean, 3)[0])[-1]
    assert found.eigenvectors_bound == pytest.approx(4 * found.trimmed_norm.high / gap)
    assert found.centered_bound == pytest.approx(math.sqrt(8) * (found.norm.high + 0.05) / 10)


def test_what_does_not_apply_is_withheld_with_its_reason():
    found = diagnostics.diagnose(sparse_model([200, 200], 4, 12), 1, max_iter=6, norm_tol=0.1)
    assert {name for name, value in vars(found).items() if value is None} == found.reasons.keys()
    assert "no U* to approach" in found.reasons["eigenvectors"]
    assert "p > q" in found.reasons["centered"]
    assert "did not converge" in found.reasons["localisation"]


def test_a_lone_diagnostic_raises_instead():
    graph = sample(HALVES, 1, device="cpu")
    with pytest.raises(NotConverged, match="Raise max_iter"):
        diagnostics.localisation(graph, HALVES, max_iter=2)
    with pytest.raises(theory.OutsideConditions, match="no U"):
        diagnostics.eigenvector_errors(graph, sparse_model([60, 60], 6, 6))
    with pytest.raises(ValueError, match="120 nodes but the model has 100"):
        diagnostics.noise_norm(graph, sparse_model([50, 50], 9, 1))
    with pytest.raises(ValueError, match="has weights"):
        diagnostics.rival_shares(graph.to_scipy() * 2, HALVES)
    with pytest.raises(ValueError, match="node=120 is too large"):
        diagnostics.leave_one_out(graph, HALVES, [120])


def test_the_command_prints_the_diagnosis(capsys):
    command = "diagnose --sizes 70,50 --p 0.4 --q 0.1 --seed 1 --nodes 3,119 --norm-tol 0.1"
    found = diagnostics.diagnose(SBM.planted([70, 50], 0.4, 0.1), 1, nodes=[3, 119], norm_tol=0.1)
    assert main([*command.split(), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == found.to_dict()
    assert main(command.split()) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert f"norm.value {found.norm.value:.6g}" in lines
    assert "leave_one_out.nodes 3, 119" in lines
    assert lines[-1].startswith("not given: centered, centered_bound. This is stated for two equal")
