"""A CPU sums the rows of a graph without weights as differences of a running sum."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from gpusbm.spectral.sparse import Adjacency
from gpusbm_kernels.row_sums import LONG_ROW
from tests.support import as_graph

NODES = LONG_ROW + 300
# Rows that end just before, on and just after the end of a window, and a long one.
LENGTHS = st.sampled_from([1, 15, 16, 17, 255, 256, 257, 512, LONG_ROW - 1, LONG_ROW + 100])


def stars(lengths, rng, weight=1.0):
    """The first nodes have so many neighbours among the others, of which some have none."""
    leaves = [rng.choice(range(len(lengths), NODES), each, replace=False) for each in lengths]
    ends = np.repeat(range(len(lengths)), lengths), np.concatenate(leaves)
    upper = sp.csr_array((np.full(sum(lengths), weight), ends), (NODES, NODES))
    return upper + upper.T


def product(matrix, vectors):
    batch, pitch = as_graph(matrix, "cpu").batch, vectors.shape[1]
    nodewise = np.zeros((1, batch.stride, pitch), np.float32)
    nodewise[0, :NODES], out = vectors, np.full((1, pitch, batch.stride), np.nan, np.float32)
    adjacency = Adjacency(batch, pitch, np.float32, np.float32)
    adjacency.multiply(np.zeros(1, np.int32), nodewise.reshape(1, -1), out)
    assert not out[0, :, NODES:].any()
    return out[0, :, :NODES].T


@pytest.mark.parametrize("pitch", [2, 4, 8, 16])
@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(LENGTHS, min_size=1, max_size=12))
def test_whole_numbers_give_scipys_sums_exactly(pitch, lengths):
    rng = np.random.default_rng(lengths)
    matrix, vectors = stars(lengths, rng), rng.integers(-99, 99, (NODES, pitch))
    assert np.array_equal(product(matrix, vectors), matrix @ vectors)


def test_rounding_does_not_build_up_and_spares_a_node_with_no_edge():
    rng = np.random.default_rng(1)
    matrix, vectors = stars([500] * 8, rng), rng.uniform(1, 2, (NODES, 2)).astype(np.float32)
    assert not matrix.sum(axis=1).all()
    np.testing.assert_allclose(product(matrix, vectors), matrix @ vectors, rtol=5e-5)


def test_a_light_row_is_as_exact_as_the_heavy_ones_beside_it():
    rng = np.random.default_rng(2)
    matrix = stars([900], rng, 1e9) + stars([1, 900], rng, 1e-3)
    vectors = rng.uniform(1, 2, (NODES, 2)).astype(np.float32)
    np.testing.assert_allclose(product(matrix, vectors), matrix @ vectors, rtol=1e-5)
