"""What the backend asks of CuPy: modules, launches, streams and allocators."""

# ruff: noqa: E402
import contextlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

cupy = pytest.importorskip("cupy")  # the tests on a real GPU need no g++

import gpusbm
from gpusbm.backends import backend_for, gpu, why_no_gpu
from gpusbm.backends.gpu import GpuBackend
from gpusbm.inputs import libraries, placement
from gpusbm_kernels.compilers import gpu as compiler
from tests.emulation.planting import planted
from tests.support import sparse_model

MODEL = sparse_model([30, 30], 20, 2)


def put(graph, part, out, number, share, flag):
    out[0, part] = share * number if flag else 0.0


def unbacked(length, dtype):
    memory = cupy.cuda.UnownedMemory(256, 8 * length, None, device_id=0)
    return cupy.ndarray((1, length), dtype, cupy.cuda.MemoryPointer(memory, 0))


@pytest.fixture
def modules(monkeypatch):
    """The installed CuPy's arrays, with only its modules stood in for. Gives their launches."""
    made = []

    def module(*, code, options):
        def get_function(name):
            assert f"void {name}(" in code
            made.append(launches := [])
            return lambda grid, block, arguments: launches.append(arguments)

        assert "#include" not in code
        return SimpleNamespace(get_function=get_function)

    monkeypatch.setattr(cupy, "RawModule", module)
    monkeypatch.setattr(cupy.cuda.runtime, "getDevice", lambda: 0)
    yield made
    compiler.load.cache_clear()


def test_a_kernel_is_compiled_once_for_each_type_whatever_the_size(modules):
    for length, dtype in (4, "f4"), (9, "f4"), (4, "f8"), (2**32, "f4"), (5, "f8"):
        GpuBackend().launch(planted(put), 1, 1, unbacked(length, dtype), 7, 0.5, True)
    shapes = [[tuple(given.view("i8")[3:5]) for (given,) in launches] for launches in modules]
    assert shapes == [[(1, 4), (1, 9), (1, 2**32)], [(1, 4), (1, 5)]]


def test_a_disk_that_fills_costs_only_a_second_compilation(modules, monkeypatch):
    module = cupy.RawModule

    def failing_to_save(**options):
        if os.environ["CUPY_CACHE_IN_MEMORY"] != "1":
            raise OSError("No space left on device")
        return module(**options)

    monkeypatch.setenv("CUPY_CACHE_IN_MEMORY", "0")
    monkeypatch.setattr(cupy, "RawModule", failing_to_save)
    GpuBackend().launch(planted(put), 1, 1, unbacked(4, "f4"), 7, 0.5, True)
    assert list(map(len, modules)) == [1]


@pytest.fixture(params=["emulated", "gpu"])
def cuda(request):
    if request.param == "emulated":
        request.getfixturevalue("emulation")
    elif obstacle := why_no_gpu():
        pytest.skip(obstacle)
    cuda = backend_for("gpu").xp.cuda
    yield cuda
    cuda.Stream.null.use()


def state(cuda):
    return cuda.get_current_stream().ptr, cuda.get_allocator()


@pytest.fixture
def launched(cuda, monkeypatch):
    """The stream and allocator of each launch."""
    seen, launcher = set(), gpu.launcher

    def spy(*arguments):
        seen.add(state(cuda))
        return launcher(*arguments)

    monkeypatch.setattr(gpu, "launcher", spy)
    return seen


@pytest.fixture(params=["use", "with"])
def callers(request, cuda):
    """The caller has a stream and an allocator of its own. Gives them."""
    stream, default = cuda.Stream(non_blocking=True), cuda.get_allocator()
    with contextlib.ExitStack() as stack:
        stream.use() if request.param == "use" else stack.enter_context(stream)
        stack.enter_context(cuda.using_allocator(lambda size: default(size)))
        yield state(cuda)


CALLS = {
    "estimate": lambda: gpusbm.estimate(MODEL, trials=2, seed=1, device="gpu"),
    "cluster": lambda: gpusbm.cluster(gpusbm.sample(MODEL, 1, device="gpu"), 2, "trimmed"),
    "sweep": lambda: gpusbm.sweep(n=60, k=2, p=[0.4, 0.5], q=0.05, trials=2, device="gpu"),
}


@pytest.mark.parametrize("name", CALLS)
def test_work_goes_on_the_callers_stream_and_allocator_and_leaves_them(
    cuda, launched, callers, name
):
    CALLS[name]()
    assert launched == {callers}
    assert state(cuda) == callers


def test_another_thread_enters_the_callers_context_and_leaves_it(cuda, callers):
    reenter = backend_for("gpu").callers_context()

    def visit():
        before = state(cuda)
        with reenter():
            inside = state(cuda)
        return before, inside, state(cuda)

    with ThreadPoolExecutor(1) as pool:
        before, inside, after = pool.submit(visit).result()
    assert inside == callers != before == after


@pytest.mark.parametrize("null", [False, True])
def test_a_tensors_stream_is_used_and_then_the_callers_is_back(
    cuda, launched, callers, monkeypatch, null
):
    theirs = cuda.Stream.null if null else cuda.Stream()
    current = SimpleNamespace(cuda_stream=theirs.ptr)
    torch = SimpleNamespace(cuda=SimpleNamespace(current_stream=lambda device: current))
    monkeypatch.setitem(sys.modules, "torch", torch)

    class WithTorchsStream(libraries.Library):
        stream = libraries.Torch.stream

    monkeypatch.setattr(placement, "library_of", lambda thing: WithTorchsStream())
    points = backend_for("gpu").upload(np.float32([0, 1, 10, 11]))
    cuda.get_current_stream().synchronize()
    gpusbm.kmeans(points, 2)
    with pytest.raises(ValueError, match="k"):
        gpusbm.kmeans(points, 9)
    assert launched == {(theirs.ptr, callers[1])}
    assert state(cuda) == callers
