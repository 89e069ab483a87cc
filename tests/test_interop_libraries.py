"""Torch in gives torch out, and JAX in gives JAX out, on the CPU and on a GPU."""

import math
import os
import warnings

import numpy as np
import pytest

from gpusbm import cluster, kmeans, misclustering_rate, sample, top_eigenpairs, trim
from gpusbm.backends import why_no_gpu
from tests.support import sparse_model

MODEL = sparse_model([60, 40], 40, 4)


@pytest.fixture(scope="module")
def dense():
    pattern = sample(MODEL, seed=1, device="cpu").to_scipy().toarray()
    return pattern * (1 + np.add.outer(np.arange(100), np.arange(100)) % 2).astype(np.float32)


@pytest.fixture(params=["cpu", "gpu"])
def where(request):
    if request.param == "gpu" and (obstacle := why_no_gpu()):
        pytest.skip(obstacle)
    return {"cpu": "cpu", "gpu": "cuda:0"}[request.param]


@pytest.fixture
def torch(where):
    module = pytest.importorskip("torch")
    if where != "cpu" and not module.cuda.is_available():
        pytest.skip("this torch has no CUDA")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse .*(beta|invariant)")
        yield module


@pytest.fixture
def jax_device(where):
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or it takes most of the GPU
    try:
        return pytest.importorskip("jax").devices("cpu" if where == "cpu" else "gpu")[0]
    except RuntimeError:
        pytest.skip("this JAX has no GPU")


def uncoalesced(tensor):
    import torch

    listed = tensor.to_sparse()
    twice = listed.indices().repeat(1, 2), listed.values().repeat(2) / 2
    return torch.sparse_coo_tensor(*twice, tensor.shape), {}


def edge_list(tensor, pair=False):
    edge_index = (tensor.triu() if pair else tensor).nonzero().T
    options = {"n_nodes": len(tensor), "weights": tensor[edge_index[0], edge_index[1]]}
    return tuple(edge_index.int()) if pair else edge_index, options


TENSORS = {
    "dense": lambda tensor: (tensor, {}),
    "transposed": lambda tensor: (tensor.T, {}),
    "with gradient": lambda tensor: (tensor.requires_grad_(), {}),
    "bfloat16": lambda tensor: (tensor.bfloat16(), {}),
    "coo": lambda tensor: (tensor.to_sparse(), {}),
    "uncoalesced": uncoalesced,
    "hybrid": lambda tensor: (tensor.to_sparse(1), {}),
    "csr": lambda tensor: (tensor.to_sparse_csr(), {}),
    "csc": lambda tensor: (tensor.to_sparse_csc(), {}),
    "bsr": lambda tensor: (tensor.to_sparse_bsr((2, 2)), {}),
    "edge_index": edge_list,
    "two columns": lambda tensor: edge_list(tensor, pair=True),
}


@pytest.mark.parametrize("form", TENSORS)
def test_torch_in_gives_torch_out(form, dense, torch, where):
    tensor = torch.tensor(dense, device=where)
    graph, options = TENSORS[form](tensor)
    found, expected = cluster(graph, 2, **options), cluster(dense, 2, device=where)
    for field in ("labels", "nodes", "embedding", "eigenvalues"):
        result = getattr(found, field)
        assert result.device == tensor.device
        np.testing.assert_array_equal(result.cpu().numpy(), getattr(expected, field))
    np.testing.assert_array_equal(tensor.detach().cpu().numpy(), dense)


def test_the_stages_chain_on_tensors(dense, torch, where):
    pairs = top_eigenpairs(torch.tensor(dense, device=where), 2)
    groups = kmeans(pairs.vectors * pairs.values, 2)
    assert str(groups.labels.device) == str(groups.centers.device) == where
    assert misclustering_rate(MODEL.labels(), groups.labels) == 0


def test_a_list_of_tensors_is_not_taken_for_distinct_labels(torch, where):
    with pytest.raises(ValueError, match="lists or arrays"):
        misclustering_rate(list(torch.zeros(3, device=where)), [0, 0, 0])


def test_the_edge_index_goes_through_a_pyg_batch_and_back(dense, torch, where):
    geometric = pytest.importorskip("torch_geometric")
    graph = trim(dense > 0, math.inf, device=where)
    one = geometric.data.Data(edge_index=torch.from_dlpack(graph.to_edge_index()), num_nodes=100)
    assert one.is_undirected()
    batch = geometric.data.Batch.from_data_list([one, one])
    for edge_index in (batch.edge_index, geometric.EdgeIndex(batch.edge_index)):
        labels = cluster(edge_index, 2, ptr=batch.ptr).labels
        assert str(labels.device) == where
        assert [misclustering_rate(half, MODEL.labels()) for half in labels.view(2, 100)] == [0, 0]


@pytest.mark.parametrize("form", ["float32", "bfloat16", "edge_index"])
@pytest.mark.parametrize("method", ["trimmed", "centered"])
def test_jax_in_gives_jax_out(form, method, dense, jax_device, where):
    import jax

    graph, options = jax.device_put(dense, jax_device), {}
    if form == "edge_index":
        graph = jax.device_put(np.array(dense.nonzero()), jax_device)
        options = {"n_nodes": 100, "weights": jax.device_put(dense[dense > 0], jax_device)}
    else:
        graph = graph.astype(form)
    found, expected = cluster(graph, 2, method, **options), cluster(dense, 2, method, device=where)
    for field in ("labels", "nodes", "embedding", "eigenvalues"):
        assert getattr(found, field).devices() == {jax_device}
        np.testing.assert_allclose(getattr(found, field), getattr(expected, field), rtol=1e-6)
    regrouped = kmeans(found.embedding, 2).labels
    assert regrouped.devices() == {jax_device}
    assert misclustering_rate(regrouped, MODEL.labels()) == 0
