"""The sweeps before Lanczos save products, and change nothing that it finds."""

import functools

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import eigsh

from benchmarks import accuracy
from gpusbm import cluster, estimate, sample
from gpusbm.backends.cpu import CpuBackend
from gpusbm.graphs.batch import Batch
from gpusbm.models.sampling import sample_batch
from gpusbm.spectral import lanczos, relaxation
from gpusbm.spectral.operator import Operator, Product
from gpusbm_kernels import steering
from gpusbm_kernels.basis import NOISE_SQUARES
from gpusbm_kernels.relaxation import run_of
from tests.support import as_graph, cliques, from_edges, host, path, retune, sparse_model

N = 30_000
OVERFLOWED = relaxation.Swept(np.ones(1, np.int64), np.full(1, np.inf), np.zeros(1), np.zeros(1))


@functools.cache
def planted(*sizes, a=30, b=10):
    return sample(sparse_model(sizes, a, b), 1, device="cpu").to_scipy().astype(float)


def solve(graph, k, seed=0, **options):
    batch = graph if isinstance(graph, Batch) else as_graph(graph, "cpu").batch
    return lanczos.lanczos(Operator(batch), k, lanczos.Solver(seed=seed), rough=True, **options)


@pytest.mark.parametrize(("width", "weighted", "aim"), [(2, False, 1.0), (4, True, 2.5)])
def test_a_sweep_is_over_relaxation_stage_by_stage(device, width, weighted, aim, monkeypatch):
    monkeypatch.setattr(relaxation, "CROWDED", np.inf)
    n, rng = 600, np.random.default_rng(0)
    upper = sp.triu(planted(300, 300)).toarray()
    upper *= rng.uniform(0.5, 2, (n, n)) if weighted else 1
    dense = upper + upper.T
    batch = as_graph(sp.csr_array(dense), device).batch
    backend, (scale, diagonal) = batch.backend, np.zeros((2, 1, batch.stride), np.float32)
    s, d = scale[0, :n], diagonal[0, :n] = rng.uniform(0.5, 1, (2, n))
    operator = Operator(batch, backend.upload(scale), None, backend.upload(diagonal))
    product = Product(operator, width, np.float32, np.float32)
    vectors = np.zeros((1, width, batch.stride), np.float32)
    vectors[0, :, :n] = rng.normal(size=(width, n))
    sweeps = relaxation.Relaxation(product)
    product.interleave(backend.zeros(1, np.int32), backend.upload(vectors), 0)
    sweeps.rule[0, [steering.AIM, steering.GOAL]] = aim, 1
    count, growth, weakest, _ = sweeps.sweep(np.ones(1, bool))

    degrees, squares = dense.sum(axis=1), (dense**2).sum(axis=1)
    edge = 2 * np.sqrt(s**4 @ (squares**2 - (dense**4).sum(axis=1)) / squares.sum())
    shift = edge * (aim + 1 / aim) / 2
    omega = 2 / (1 + np.sqrt(1 - (edge / shift) ** 2))  # Young's optimum
    runs, stages = np.arange(n) // sweeps.layout.span, sweeps.stages
    first = s[:, None] * vectors[0, :, :n].T
    z = first.copy()
    for stage in range(stages):
        with np.errstate(over="ignore"):
            rows = np.isin(runs, [run_of(part, stage, stages) for part in range(sweeps.parts)])
        image = dense @ z - np.outer(degrees, degrees @ (z - first)) / degrees.sum()
        echo = (omega - 1) * stage / stages  # only the neighbours of earlier stages have read z
        z[rows] = (omega * (s**2 / (shift + d.mean() - d))[:, None] * image - echo * z)[rows]
    assert host(product.nodewise).reshape(-1, width)[:n] == pytest.approx(z, abs=1e-4)
    expected = np.linalg.norm(z) / np.sqrt(width * np.mean(s**2) * NOISE_SQUARES)
    assert (count[0], growth[0]) == (1, pytest.approx(expected, rel=1e-4))
    assert weakest[0] == np.linalg.norm(z, axis=0).argmin()


@pytest.mark.parametrize("pitch", [2, 4])
def test_a_coarse_copy_has_the_nearest_number_of_three_binary_digits(device, pitch, monkeypatch):
    retune(monkeypatch, device, coarse_bytes=1)
    batch, rng = as_graph(planted(300, 300), device).batch, np.random.default_rng(0)
    product = Product(Operator(batch), pitch, batch.backend.half, np.float32)
    shape = product.nodewise.shape
    values = (rng.choice([-1, 1], shape) * 2 ** rng.uniform(-13, 15, shape)).astype(np.float16)
    product.nodewise = batch.backend.upload(values.view(batch.backend.half))
    coarse = host(relaxation.Relaxation(product).coarse_copy())
    fractions, powers = np.frexp(values.astype(float))
    nearest = np.ldexp(np.trunc(8 * fractions + np.sign(fractions) / 2) / 8, powers)
    assert np.array_equal((coarse.astype(np.uint16) << 8).view(np.float16), nearest)


@pytest.mark.parametrize("k", [2, 4])
def test_coarse_sweeps_cost_at_most_a_product_and_leave_the_eigenvectors(device, k, monkeypatch):
    monkeypatch.setattr(lanczos, "HALF_NODES", 1)
    graph, found = planted(*[1000] * k, a=15 * k), []
    for coarse_bytes in 1, 1 << 40:
        retune(monkeypatch, device, swept_nodes=1, coarse_bytes=coarse_bytes)
        found.append(solve(as_graph(graph, device).batch, k))
    coarse, fine = (host(each.vectors)[0, :, : 1000 * k] for each in found)
    assert not np.array_equal(coarse, fine)
    assert found[0].products[0] <= found[1].products[0] + 1
    assert np.linalg.svdvals(coarse @ eigsh(graph, k, which="LA")[1]).min() > 0.9999


def test_a_swept_solve_matches_scipy(device, monkeypatch):
    retune(monkeypatch, device, swept_nodes=1)
    monkeypatch.setattr(relaxation, "CROWDED", np.inf)
    graph = planted(300, 200, a=40, b=5)
    found = solve(as_graph(graph, device).batch, 2)
    assert found.values[0] == pytest.approx(eigsh(graph, 2, which="LA")[0][::-1], rel=1e-4)


@pytest.mark.parametrize("method", ["trimmed", "regularized", "centered", "bethe-hessian"])
def test_sweeps_save_products(method, monkeypatch):
    model = sparse_model([N // 2] * 2, 30, 10)
    swept = estimate(model, method, "plain", trials=4, seed=1, device="cpu")
    retune(monkeypatch, "cpu", swept_nodes=1 << 40)
    plain = estimate(model, method, "plain", trials=4, seed=1, device="cpu")
    assert swept.products < 0.85 * plain.products


def test_aimed_sweeps_leave_lanczos_little_to_do(monkeypatch):
    monkeypatch.setattr(lanczos, "HALF_NODES", 1)
    graph = planted(N // 2, N // 2)
    expected = eigsh(graph, 2, which="LA")[0][::-1]
    batch, solver = as_graph(graph, "cpu").batch, lanczos.Solver(max_iter=6)
    found = lanczos.lanczos(Operator(batch), 2, solver, rough=True)
    assert found.converged[0]
    assert found.values[0] == pytest.approx(expected, rel=1e-4)


def places(order, count):
    rng = np.random.default_rng(count)
    return {
        "adjacent": 4096 + np.arange(count),
        "periodic": np.arange(count) * (1 << int(np.log2(N // count))),
        "scattered": rng.choice(N, count, replace=False),
    }[order]


RIVALS = {  # each has an eigenvalue a little above the blocks', which is 12
    "clique": cliques(12),
    "star": from_edges(125, [(0, leaf) for leaf in range(1, 125)]),
    "heavy edge": cliques(2) * 11.2,
}


@pytest.mark.parametrize("order", ["adjacent", "periodic", "scattered"])
@pytest.mark.parametrize("name", RIVALS)
def test_a_local_eigenvector_just_above_the_blocks_is_found(name, order):
    rival = RIVALS[name].tocoo()
    nodes = places(order, rival.shape[0])
    added = sp.coo_array((rival.data, (nodes[rival.row], nodes[rival.col])), shape=(N, N))
    graph = planted(N // 2, N // 2).maximum(added).tocsr()
    third, second, _ = eigsh(graph, 3, which="LA", tol=1e-4)[0]
    assert 0.3 < second - third < 2
    batch = as_graph(graph, "cpu").batch
    for seed in range(8):
        assert solve(batch, 2, seed).values[0, 1] == pytest.approx(second, abs=0.05)


@pytest.mark.parametrize("k", [2, 3, 4])
def test_every_copy_of_an_eigenvalue_is_found(k, monkeypatch):
    monkeypatch.setattr(lanczos, "HALF_NODES", 1)
    graph = planted(4000, 4000)
    first, second = eigsh(graph, 2, which="LA")[0][::-1]
    found = solve(sp.block_diag([graph] * 3), k)
    assert found.values[0] == pytest.approx([first, first, first, second][:k], rel=1e-3)


def test_a_negative_eigenvalue_is_found_by_magnitude():
    graph = planted(N // 2, N // 2, a=10, b=30)
    expected = eigsh(graph, 2, tol=1e-4)[0][::-1]
    assert solve(graph, 2, by_magnitude=True).values[0] == pytest.approx(expected, rel=1e-3)


def test_the_runner_up_shows_a_block_that_was_not_asked_for():
    graph = planted(*[N // 3] * 3, a=44, b=8)
    third = eigsh(graph, 3, which="LA", tol=1e-4)[0][0]
    assert solve(graph, 2).runner_up[0] == pytest.approx(third, rel=0.02)


def test_sweeps_that_overflow_are_thrown_away(monkeypatch):
    monkeypatch.setattr(lanczos, "HALF_NODES", 1)
    monkeypatch.setattr(relaxation, "CROWDED", np.inf)
    found = solve(sp.block_diag([cliques(600, 500), path(3000)]), 2)
    assert found.values[0] == pytest.approx([599, 499], rel=1e-3)


def test_sweeps_that_are_thrown_away_excuse_no_step(monkeypatch):
    monkeypatch.setattr(lanczos, "LEAST_STEPS", 9)
    monkeypatch.setattr(relaxation.Relaxation, "sweep", lambda *_: OVERFLOWED)
    assert solve(planted(1000, 1000, a=600, b=100), 2).products[0] == 1 + 9


def test_neither_threads_nor_batch_change_a_bit(monkeypatch):
    retune(monkeypatch, "cpu", thread_values=1)
    model = sparse_model([N // 2] * 2, 27, 13)
    together = solve(sample_batch(CpuBackend(2), model, 1, range(4)), 2)
    for trial in range(4):
        alone = solve(sample_batch(CpuBackend(1), model, 1, range(trial, trial + 1)), 2)
        assert np.array_equal(alone.vectors[0], together.vectors[trial])
        assert alone.products[0] == together.products[trial]


def test_a_graph_that_is_not_swept_does_not_notice_one_that_is():
    swept = planted(5000, 5000)
    crowded = sp.block_diag([cliques(14), planted(4500, 4500)], format="csr")
    options = {"k": 2, "method": "trimmed", "device": "cpu"}
    together = cluster(sp.block_diag([swept, crowded]), ptr=[0, 10_000, 19_014], **options)
    alone = [cluster(graph, **options).embedding for graph in (swept, crowded)]
    assert np.array_equal(together.embedding, np.concatenate(alone))


# Nodes on a boundary fall either way, so each case has errors enough to tell 0.3% from chance.
@pytest.mark.parametrize(
    ("estimator", "shares", "a", "b", "trials"),
    [
        ("plain", [6, 4], 27, 10, 80),
        ("plain", [4, 3, 3], 36, 8, 70),
        ("plain", [5, 3, 2], 49, 10, 150),  # the last eigenvalue barely stands out
        ("plain", [7, 8] * 5, 88, 8, 30),
        ("tilted", [1, 1], 70, 10, 150),
    ],
)
def test_the_default_rate_is_that_of_a_tight_solve(estimator, shares, a, b, trials):
    model = accuracy.model_of(8000, shares, a, b)
    usual, tight = accuracy.both_solves(model, estimator, trials, 1e-4, device="cpu")
    assert usual.estimator == tight.estimator == estimator
    assert usual.rate == pytest.approx(tight.rate, rel=accuracy.LIMITS[estimator], abs=0)


def test_blocks_that_differ_in_degree_have_the_rate_of_a_tight_solve():
    model, options = accuracy.model_of(8000, [7, 3], 40, 10), {"method": "bethe-hessian"}
    usual, tight = accuracy.both_solves(model, "plain", 150, 1e-4, device="cpu", **options)
    assert usual.rate == pytest.approx(tight.rate, rel=accuracy.LIMITS["plain"], abs=0)
