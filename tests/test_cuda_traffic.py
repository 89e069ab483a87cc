"""What crosses between host and GPU: a few numbers a step, whatever the graphs' size or number."""

import pytest

import gpusbm
from gpusbm.models.sampling import sample_batch
from gpusbm.spectral.lanczos import Solver, lanczos
from gpusbm.spectral.operator import Operator
from tests.support import sparse_model


@pytest.mark.parametrize("graphs", [1, 12])
def test_a_lanczos_step_waits_at_most_twice_for_a_whole_batch(emulation, graphs):
    backend = gpusbm.backends.backend_for("gpu")
    batch = sample_batch(backend, sparse_model([150, 150], 10, 10), 1, range(graphs))
    counts = []
    for steps in 5, 5, 25:  # the first solve also uploads the batch's own tables
        emulation.clear()
        found = lanczos(Operator(batch), 2, Solver(1e-12, steps))
        assert (found.products == steps).all()
        counts.append((emulation.waits, len(emulation.uploads)))
    _, (waits, uploads), (later_waits, later_uploads) = counts
    assert later_waits - waits <= 2 * 20
    assert later_uploads == uploads


@pytest.mark.parametrize("method", ["trimmed", "centered"])
def test_a_batch_of_trials_makes_a_few_copies_for_each_step(emulation, method):
    model = sparse_model([150, 150], 40, 6)
    gpusbm.estimate(model, method, "plain", trials=1, seed=1, device="gpu")
    alone = emulation.waits + len(emulation.uploads)
    steps = gpusbm.cluster(gpusbm.sample(model, 1, device="gpu"), 2, method).products
    emulation.clear()
    gpusbm.estimate(model, method, "plain", trials=32, seed=1, device="gpu")
    assert alone <= 2 * steps + 30
    assert emulation.waits + len(emulation.uploads) <= alone + 15  # the slowest graph takes longer


@pytest.mark.parametrize("method", ["trimmed", "centered"])
def test_nothing_of_the_size_of_a_graph_crosses(emulation, method):
    model = sparse_model([15_000, 15_000], 30, 4)
    gpusbm.estimate(model, method, "plain", trials=1, seed=1, device="gpu")
    assert 0 < sum(emulation.uploads + emulation.downloads) < model.n / 4
    emulation.clear()
    gpusbm.cluster(gpusbm.sample(model, 1, device="gpu"), 2, method)
    assert 0 < sum(emulation.uploads + emulation.downloads) < model.n / 4


def test_inputs_on_the_gpu_never_visit_the_host(emulation):
    model = sparse_model([15_000, 15_000], 30, 4)
    edges = gpusbm.sample(model, 1, device="gpu").to_edge_index()
    truth = gpusbm.backends.backend_for("gpu").upload(model.labels())
    emulation.clear()
    found = gpusbm.cluster(edges, 2, "regularized+refine", n_nodes=model.n)
    assert gpusbm.misclustering_rate(found.labels, truth) < 0.01
    assert gpusbm.misclustering_rate(gpusbm.kmeans(found.embedding, 2).labels, truth) < 0.01
    assert 0 < sum(emulation.uploads + emulation.downloads) < model.n / 2


def test_a_step_is_six_launches_and_one_wait_and_no_ritz_solve_is_launched_early(emulation):
    batch = sample_batch(
        gpusbm.backends.backend_for("gpu"), sparse_model([500, 500], 9, 9), 1, range(2)
    )
    counts = []
    for steps in 3, 4:
        emulation.clear()
        lanczos(Operator(batch), 2, Solver(1e-3, steps))
        names = [signature.kernel.__name__ for signature in emulation.launches]
        assert names.count("solve_ritz") == 1
        counts.append((len(names), emulation.waits))
    (launches, waits), later = counts
    assert later == (launches + 6, waits + 1)
