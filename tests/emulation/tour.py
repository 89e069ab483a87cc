"""Small runs that between them launch every kernel in every signature that the library has."""

import contextlib
import dataclasses
import functools
import importlib
import inspect
import pkgutil
from unittest import mock

import numpy as np

import gpusbm
import gpusbm_kernels
from gpusbm.backends import backend_for
from gpusbm.graphs.neighbours import neighbour_sums
from gpusbm.graphs.rows import Rows
from gpusbm.spectral import lanczos, relaxation, subspace, tiles
from gpusbm.spectral.operator import Operator, kept_nodes
from tests.emulation.device import emulated, tuned
from tests.support import as_graph, from_edges, path, sparse_model

WIDTHS = 2, 4, 8, 16, 18  # one for each pitch up to a pack, and one beyond it
WEIGHT_TYPES = "?bBhHiIlLfd"  # a caller's weights are read as they are


def all_kernels():
    """Every function whose docstring says that it is a kernel."""
    return {
        function
        for found in pkgutil.iter_modules(gpusbm_kernels.__path__, "gpusbm_kernels.")
        for _, function in inspect.getmembers(
            importlib.import_module(found.name), inspect.isfunction
        )
        if (function.__doc__ or "").startswith("Kernel")
    }


@contextlib.contextmanager
def precision(name):
    """Yields the tolerance that makes a rough solve store "half", "single" or "double"."""
    with mock.patch.object(lanczos, "HALF_NODES", 1 if name == "half" else lanczos.HALF_NODES):
        yield 1e-8 if name == "double" else lanczos.DEFAULT_TOL


def visit_solver():
    model = sparse_model([60, 60], 30, 6)
    plain = gpusbm.sample(model, 1, device="gpu")
    gpusbm.sample(gpusbm.SBM([70_000], [[1e-8]]), 1, device="gpu")  # positions take 64 bits
    weighted = as_graph(plain.to_scipy() * 0.5, "gpu")
    gapless = as_graph(path(120), "gpu")  # slow to converge, so the basis is restarted
    star = from_edges(2049, [(0, leaf) for leaf in range(1, 2049)])  # one long row
    stars = [as_graph(star * weight, "gpu").batch for weight in (1, 0.5)]
    for name in "half", "single", "double":
        with precision(name) as tol:
            for method in "trimmed", "centered":
                gpusbm.estimate(model, method, "plain", trials=1, seed=1, device="gpu", tol=tol)
            for batch in plain.batch, weighted.batch:
                for width in WIDTHS:
                    lanczos.lanczos(Operator(batch), width, lanczos.Solver(tol, 1), rough=True)
            for batch in stars:
                lanczos.lanczos(Operator(batch), 2, lanczos.Solver(tol, 1), rough=True)
            with tuned(panel_bytes=256):
                lanczos.lanczos(Operator(plain.batch), 2, lanczos.Solver(tol, 1), rough=True)
            shifted = Operator(plain.batch, diagonal=kept_nodes(plain.batch))
            lanczos.lanczos(shifted, 2, lanczos.Solver(tol, 1), rough=True)
            lanczos.lanczos(Operator(gapless.batch), 2, lanczos.Solver(tol, 12), rough=True)


def visit_sweeps():
    plain = gpusbm.sample(sparse_model([60, 60], 30, 6), 1, device="gpu")
    batch = as_graph(plain.to_scipy() * 0.5, "gpu").batch
    shifted = Operator(batch, diagonal=kept_nodes(batch))
    for name, operator, width in (
        ("half", Operator(plain.batch), 2),
        ("single", shifted, 18),
        ("double", Operator(plain.batch), 4),
    ):
        fair = mock.patch.multiple(relaxation, CROWDED=np.inf, MOST_SWEEPS=1)
        with precision(name) as tol, tuned(swept_nodes=1), fair:
            lanczos.lanczos(operator, width, lanczos.Solver(tol, 1), rough=True)
    private = Operator(dataclasses.replace(plain.batch, private=True))
    for name, width, tiled in ("half", 2, 1 << 20), ("half", 2, 1), ("double", 8, 1):
        small_cache = tuned(swept_nodes=1, coarse_bytes=1, tiled_bytes=tiled, tile_bytes=128)
        with precision(name) as tol, small_cache, fair, mock.patch.object(tiles, "FULL", 0):
            lanczos.lanczos(private, width, lanczos.Solver(tol, 1), rough=True)


def visit_polynomials():
    batch = as_graph(path(120), "gpu").batch
    shifted = Operator(batch, diagonal=kept_nodes(batch))
    for name, operator in ("half", Operator(batch)), ("double", shifted):
        with precision(name) as tol:
            lanczos.lanczos(operator, 2, lanczos.Solver(tol, 100), rough=True)


def visit_kmeans():
    points = np.random.default_rng(1).normal(size=(9000, 2)) + np.arange(9000)[:, None] % 2 * 9
    for real, count in (np.float32, 9000), (np.float64, 5000):  # a block searches, and a warp
        gpusbm.kmeans(points[:count].astype(real), 2, device="gpu")
    with tuned(many_clusters=2):
        gpusbm.kmeans(points[:300].astype(np.float32), 2, device="gpu")


def visit_inputs():
    backend, matrix = backend_for("gpu"), path(5)
    offsets = backend.upload(matrix.indptr, np.int64)
    for index in np.int32, np.int64:
        columns = backend.upload(matrix.indices, index)
        Rows(backend, offsets, columns, None).survey()
        for weight in WEIGHT_TYPES:
            Rows(backend, offsets, columns, backend.upload(matrix.data, weight)).survey()
    Rows(backend, offsets, columns, None).row_of_each_entry()
    for weights in None, np.float32([2, 3]), np.float64([2, 3]):
        gpusbm.trim((np.array([1, 0]), np.array([2, 1])), 2, weights=weights, device="gpu")
    gpusbm.trim(matrix.astype(np.float32) * 2, 2, device="gpu")
    repeated = np.array([0, 0]), np.array([1, 1])
    gpusbm.trim(repeated, 2, weights=np.float64([2, 2]), device="gpu")


def visit_neighbours():
    for matrix in path(5), path(5) * 0.5:
        batch = as_graph(matrix, "gpu").batch
        neighbour_sums(batch, batch.backend.zeros((1, 5), np.int32), 2)


def visit_oracles():
    model = sparse_model([20, 20], 20, 4)
    gpusbm.estimate(model, "oracle", "plain", trials=1, seed=1, device="gpu")


def visit_trimming():
    model = gpusbm.SBM([30, 30, 1], [[0.3, 0.02, 1], [0.02, 0.3, 1], [1, 1, 0]])  # and a hub
    gpusbm.cluster(gpusbm.sample(model, 1, device="gpu"), 2, "trimmed")


def visit_methods():
    model = gpusbm.DCSBM([20, 20], [[0.5, 0.05], [0.05, 0.5]], np.linspace(0.5, 1.5, 40))
    matrix = gpusbm.sample(model, 1, device="gpu").to_scipy()
    for graph in matrix, matrix * 0.5:
        gpusbm.cluster(graph, 2, "regularized+refine", device="gpu")
        gpusbm.cluster(graph, 3, "regularized+bp", device="gpu")
        gpusbm.cluster(graph, 2, "regularized+bp", device="gpu")
        gpusbm.cluster(graph, 2, "laplacian", weighting="log", skip_fragments=True, device="gpu")
    hubs = gpusbm.DCSBM([40, 40], [[0.1, 0.05], [0.05, 0.1]], np.tile([0.5, 0.5, 0.5, 3], 20))
    gpusbm.cluster(gpusbm.sample(hubs, 1, device="gpu"), 2, "regularized+bp")
    for tol in 1e-2, 1e-5:
        gpusbm.cluster(matrix, 2, "non-backtracking", tol=tol, device="gpu")


def visit_encodings():
    gpusbm.sample(sparse_model([20, 20], 20, 4), 1, range(2), "gpu", shuffle=True)
    for matrix in path(20), path(20) * 0.5:
        for tol in 1e-2, 1e-5:
            gpusbm.embed(matrix, 2, tol=tol, device="gpu")
    with mock.patch.object(subspace, "CACHED_BYTES", 0):
        gpusbm.embed(path(20), 17, tol=1e-2, device="gpu")


@functools.cache
def all_signatures():
    with emulated() as traffic:
        visit_solver()
        visit_sweeps()
        visit_polynomials()
        visit_kmeans()
        visit_inputs()
        visit_neighbours()
        visit_trimming()
        visit_methods()
        visit_oracles()
        visit_encodings()
        return list(dict.fromkeys(traffic.launches))
