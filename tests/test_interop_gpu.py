"""What only a real GPU shows: CuPy's matrices, streams, allocators and a full device."""

import contextlib
import math

import numpy as np
import pytest

from gpusbm import cluster, kmeans, misclustering_rate, sample, trim
from gpusbm.backends import why_no_gpu
from tests.support import host, sparse_model

MODEL = sparse_model([600, 400], 60, 4)
SPIN = """
extern "C" __global__ void spin(long long cycles) {
    long long start = clock64();
    while (clock64() - start < cycles) {}
}
"""


@pytest.fixture
def cupy():
    if obstacle := why_no_gpu():
        pytest.skip(obstacle)
    return pytest.importorskip("cupy")


@pytest.fixture
def graph(cupy):
    return sample(MODEL, seed=1, device="gpu")


@pytest.fixture
def streams(cupy, monkeypatch):
    """The streams on which kernels are launched."""
    from gpusbm.backends.gpu import GpuBackend

    seen, launch = set(), GpuBackend.launch

    def spy(*arguments, **constants):
        seen.add(cupy.cuda.get_current_stream().ptr)
        launch(*arguments, **constants)

    monkeypatch.setattr(GpuBackend, "launch", spy)
    return seen


@pytest.mark.parametrize("form", ["copy", "tocsc", "tocoo", "toarray"])
def test_cupy_in_gives_cupy_out(form, graph, cupy):
    found = cluster(getattr(graph.to_cupy(), form)(), 2)
    assert isinstance(found.labels, cupy.ndarray)
    np.testing.assert_array_equal(host(found.embedding), host(cluster(graph, 2).embedding))


def test_columns_with_only_the_cuda_array_interface_are_an_edge_list(graph, cupy):
    class Column:
        def __init__(self, array):
            self.array, self.shape = array, array.shape
            self.__cuda_array_interface__ = array.__cuda_array_interface__

    edge_index = graph.to_edge_index()
    sources, targets = edge_index[:, edge_index[0] > edge_index[1]]
    taken = trim((Column(targets), Column(sources)), math.inf, n_nodes=1000)
    assert taken.device == graph.device
    assert (taken.to_scipy() != graph.to_scipy()).nnz == 0


def test_to_cupy_shares_the_indices_and_nothing_else(graph):
    weighted = trim(2 * graph.to_scipy(), math.inf, device="gpu")
    matrix, expected = weighted.to_cupy(), weighted.to_scipy().toarray()
    assert matrix.indices.data.ptr == weighted.batch.columns.data.ptr
    np.testing.assert_array_equal(matrix.get().toarray(), expected)
    matrix.data.fill(0)
    matrix.indptr.fill(0)
    np.testing.assert_array_equal(weighted.to_scipy().toarray(), expected)


def test_work_waits_its_turn_on_cupys_current_stream(graph, cupy, streams):
    edge_index = graph.to_edge_index()
    expected = host(cluster(edge_index, 2, n_nodes=1000).embedding)
    late, stream = cupy.zeros_like(edge_index), cupy.cuda.Stream(non_blocking=True)
    cupy.cuda.runtime.deviceSynchronize()
    streams.clear()
    with stream:
        cupy.RawKernel(SPIN, "spin")((1,), (1,), (np.int64(2e8),))
        late[:] = edge_index
        found = host(cluster(late, 2, n_nodes=1000).embedding)
    assert streams == {stream.ptr}
    np.testing.assert_array_equal(found, expected)


def test_work_waits_its_turn_on_torchs_current_stream(graph, cupy, streams):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this torch has no CUDA")
    edge_index = torch.from_dlpack(graph.to_edge_index())
    expected = cluster(edge_index, 2, n_nodes=1000).embedding.cpu()
    late, stream = torch.zeros_like(edge_index), torch.cuda.Stream()
    torch.cuda.synchronize()
    streams.clear()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(200_000_000)
        late.copy_(edge_index)
        found = cluster(late, 2, n_nodes=1000).embedding.cpu()
    assert streams == {stream.cuda_stream}
    assert cupy.cuda.get_current_stream().ptr == 0
    assert torch.equal(found, expected)


@contextlib.contextmanager
def own_pool(cupy, limit=0):
    pool = cupy.cuda.MemoryPool()
    pool.set_limit(size=limit)
    with cupy.cuda.using_allocator(pool.malloc):
        yield pool


def test_all_memory_comes_from_the_callers_allocator(graph, cupy):
    edge_index, default = graph.to_edge_index(), cupy.get_default_memory_pool()
    allocator = cupy.cuda.get_allocator()
    default.free_all_blocks()
    before = default.total_bytes()
    with own_pool(cupy) as pool:
        groups = kmeans(cluster(edge_index, 2, n_nodes=1000).embedding, 2)
        assert misclustering_rate(groups.labels, MODEL.labels()) < 0.01
    assert pool.used_bytes() >= groups.labels.nbytes
    assert default.total_bytes() <= before
    assert cupy.cuda.get_allocator() == allocator


def test_a_graph_that_does_not_fit_says_what_it_needs(cupy):
    large = sample(sparse_model([100_000, 100_000], 30, 4), seed=1, device="gpu")
    with own_pool(cupy, 1 << 20), pytest.raises(MemoryError, match=r"needs about [\d.]+ MB"):
        cluster(large, 2)


def test_a_batch_that_does_not_fit_is_done_in_parts(cupy):
    edges = np.array([[0, 1, 2, 3, 4, 5, 2], [1, 2, 0, 4, 5, 3, 3]])  # two joined triangles
    ptr = np.arange(2001) * 6
    edge_index = cupy.asarray((edges[:, None] + ptr[:-1, None]).reshape(2, -1))
    limit = 4 << 20
    with own_pool(cupy) as roomy:
        expected = host(cluster(edge_index, 2, ptr=ptr).labels)
    assert roomy.total_bytes() > limit
    with own_pool(cupy, limit):
        np.testing.assert_array_equal(host(cluster(edge_index, 2, ptr=ptr).labels), expected)
