"""The estimator keeps scikit-learn's contract, and stands in for its spectral clustering."""

import importlib
import sys

import numpy as np
import pytest
from sklearn import cluster as theirs
from sklearn.neighbors import KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import estimator_checks_generator

from gpusbm import SBM, cluster, misclustering_rate, sample
from gpusbm.sklearn import SpectralClustering

MODEL = SBM.planted([40, 40, 40], 0.5, 0.02)
ON_POINTS = "check_clustering"  # it hands over points even where an affinity is asked for
CHECKS = {
    check.func.__name__: (estimator, check)
    for estimator, check in estimator_checks_generator(SpectralClustering(2))
}


@pytest.mark.parametrize("name", sorted(CHECKS.keys() - {ON_POINTS}))
def test_it_passes_the_estimator_check(name):
    estimator, check = CHECKS[name]
    check(estimator)


def test_it_takes_their_parameters_and_finds_their_clusters():
    matrix = sample(MODEL, 1, device="cpu").to_scipy().toarray()
    peer = theirs.SpectralClustering(3, affinity="precomputed", random_state=0)
    ours = SpectralClustering(**peer.get_params())
    assert misclustering_rate(ours.fit_predict(matrix), peer.fit_predict(matrix)) == 0


def test_the_diagonal_is_ignored_and_left_as_it_was():
    matrix = sample(MODEL, 1, device="cpu").to_scipy()
    looped = matrix.toarray() + np.diag(np.arange(120.0))
    fitted = SpectralClustering(None, random_state=4).fit(looped)
    assert fitted.n_clusters_ == 3
    assert np.array_equal(fitted.clustering_.embedding, cluster(matrix, seed=4).embedding)
    assert looped.diagonal().tolist() == list(range(120))


def test_it_ends_a_pipeline_from_points():
    truth = np.arange(90) % 3
    points = np.random.default_rng(0).normal(10 * truth[:, None], size=(90, 4))
    neighbours = KNeighborsTransformer(mode="connectivity", n_neighbors=10)
    with pytest.warns(UserWarning, match="not symmetric"):
        labels = make_pipeline(neighbours, SpectralClustering(3, random_state=0)).fit_predict(
            points
        )
    assert misclustering_rate(labels, truth) == 0


def test_another_affinity_is_refused():
    with pytest.raises(ValueError, match="precomputed"):
        SpectralClustering(2, affinity="rbf").fit(np.ones((4, 4)))


def test_without_scikit_learn_the_import_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    monkeypatch.delitem(sys.modules, "gpusbm.sklearn")
    with pytest.raises(ImportError, match="sklearn extra"):
        importlib.import_module("gpusbm.sklearn")
