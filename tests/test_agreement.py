import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from gpusbm import adjusted_rand_index, normalized_mutual_information

rng = np.random.default_rng(0)
MANY = rng.integers(0, 3, 200_000)  # products of its pair counts overflow 64 bits


@pytest.mark.parametrize(
    ("labels", "truth"),
    [
        (rng.choice([0, 3, 9], 50), rng.integers(0, 7, 50)),
        (MANY, np.where(rng.random(len(MANY)) < 0.2, 0, MANY)),
        (["a", "b", "b"], [5, 1, 1]),
        ([0, 0, 0], [1, 1, 1]),
        ([0, 0, 0], [0, 1, 2]),
        ([0, 1, 2], [2, 0, 1]),
        ([0], [0]),
    ],
)
def test_ari_and_nmi_are_those_of_scikit_learn(labels, truth):
    found = adjusted_rand_index(labels, truth), normalized_mutual_information(labels, truth)
    expected = adjusted_rand_score(truth, labels), normalized_mutual_info_score(truth, labels)
    assert found == pytest.approx(expected, abs=1e-12)
