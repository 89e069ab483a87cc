import numpy as np
import pytest

from gpusbm import SBM


@pytest.mark.parametrize(
    ("sizes", "probs", "cause"),
    [
        ([3, 0], np.eye(2), "Block 1 is empty"),
        ([3, -1], np.eye(2), "too small"),
        ([3, 2.5], np.eye(2), "not a whole number"),
        ([3, np.nan], np.eye(2), "not a whole number"),
        ([], [], "not a list of block sizes"),
        ([2e9, 2e9], np.eye(2), "too many"),
        ([3, 3], np.eye(3), "shape"),
        ([3, 3], [[0.1, 0.2], [0.3]], "not a matrix"),
        ([3, 3], [[0.1, 0.2], [0.3, 0.1]], "not symmetric"),
        ([3, 3], [[np.nan, 0], [0, 0]], "not a probability"),
        ([3, 3], [[1.01, 0], [0, 0]], "not a probability"),
    ],
)
def test_a_bad_model_is_refused_with_its_cause(sizes, probs, cause):
    with pytest.raises(ValueError, match=cause):
        SBM(sizes, probs)


@pytest.mark.parametrize("p", [1.01, -0.1, float("nan"), "0.5"])
def test_a_planted_model_needs_probabilities(p):
    with pytest.raises(ValueError, match="from 0 to 1"):
        SBM.planted([4, 3], p, 0)


def test_a_word_is_not_taken_for_self_loops():
    with pytest.raises(ValueError, match="neither True nor False"):
        SBM.planted([4, 3], 0.5, 0.1, self_loops="False")
    assert SBM.planted([4, 3], 0.5, 0.1, np.True_).self_loops is True


def test_a_model_is_not_changed_through_its_inputs():
    probs = np.array([[0.5, 0.1], [0.1, 0.2]])
    model = SBM([1e1, 5], probs)
    probs[0, 0] = 7
    assert model.probs[0, 0] == 0.5
    assert model.expected_degrees == pytest.approx([9 * 0.5 + 5 * 0.1, 10 * 0.1 + 4 * 0.2])
