"""What the figures of one graph draw."""

import dataclasses

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import gpusbm
from gpusbm.plots import plot_embedding, plot_spectrum
from gpusbm.plots.canvas import COLOURS
from tests.support import cliques, host

MODEL = gpusbm.SBM.planted([30, 20], 0.8, 0.1)


def embedded(points, labels):
    found = gpusbm.cluster(cliques(4, 3), 2, "trimmed", device="cpu")
    return dataclasses.replace(found, embedding=np.array(points, float), labels=np.array(labels))


def test_each_node_is_drawn_at_its_row_in_its_true_block(device):
    found = gpusbm.cluster(cliques(7, 5), 2, "trimmed", device=device)
    ax = plot_embedding(found, ["x"] * 3 + ["y"] * 9, x=2, ax=Figure().subplots())
    assert [line.get_label() for line in ax.lines] == ["block x", "block y"]
    assert_allclose(ax.lines[1].get_xydata(), host(found.embedding)[3:, ::-1])


def test_many_nodes_become_a_density_with_each_group_in_its_place():
    counts = [6000, 1, 3]
    found = embedded(np.repeat([[0, 0], [1, 0], [0, 1]], counts, 0), np.repeat([0, 1, 1], counts))
    ax = plot_embedding(found, ax=Figure().subplots())
    image = ax.images[0].get_array()
    crowded, lone, few = image[0, 0], image[0, -1], image[-1, 0]
    assert_allclose([crowded[:3], lone[:3]], [to_rgb(each) for each in COLOURS[:2]])
    assert 0 < lone[3] < few[3] < crowded[3]
    assert np.count_nonzero(image[..., 3]) == 3
    assert "1 to 6,000 nodes" in ax.get_title()


def test_one_dimension_gives_histograms_of_every_node():
    ax = plot_embedding(embedded([[-1], [-2], [3]], [0, 0, 1]), ax=Figure().subplots())
    assert [steps.get_data().values.sum() for steps in ax.patches] == [2, 1]


def test_a_truth_of_another_length_is_refused():
    with pytest.raises(ValueError, match="one label for each of 2 nodes"):
        plot_embedding(embedded([[0, 1], [1, 0]], [0, 1]), [0, 1, 1], ax=Figure().subplots())


def test_the_spectrum_is_that_of_a_dense_solve_beside_the_models():
    graph, labels = gpusbm.sample(MODEL, seed=1, device="cpu"), MODEL.labels()
    ax = plot_spectrum(graph, 4, model=MODEL, ax=Figure().subplots())
    found, expected, edge = (line.get_ydata() for line in ax.lines)
    mean = MODEL.probs[labels][:, labels] * (1 - np.eye(50))
    assert_allclose(found, np.linalg.eigvalsh(graph.to_scipy().toarray())[:-5:-1], atol=0.03)
    assert_allclose(expected, np.linalg.eigvalsh(mean)[:-3:-1])
    assert edge[0] == gpusbm.theory.bulk_edge(MODEL)
