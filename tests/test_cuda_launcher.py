"""The launcher, against the installed CuPy with only the driver stood in for."""

# ruff: noqa: E402
from types import SimpleNamespace

import numpy as np

from tests.emulation import require_tools

require_tools()

import cupy
from cupyx.jit import _interface

from gpusbm_kernels.compilers.gpu import compile_kernel
from tests.emulation.planting import planted


def put(graph, part, out, number, share, flag):
    out[part] = share * number if flag else 0.0


def unbacked(length, dtype):
    memory = cupy.cuda.UnownedMemory(256, 8 * length, None, device_id=0)
    return cupy.ndarray((length,), dtype, cupy.cuda.MemoryPointer(memory, 0))


def test_later_launches_reuse_the_function_that_cupy_loaded_for_those_types(monkeypatch):
    sources, launches = [], []

    def load(source, **options):
        sources.append(source)
        return SimpleNamespace(get_function=lambda name: lambda *call: launches.append(source))

    monkeypatch.setattr(_interface, "core", SimpleNamespace(compile_with_cache=load))
    monkeypatch.setattr(cupy.cuda, "get_device_id", lambda: 0)
    monkeypatch.setattr(cupy.cuda.runtime, "getDevice", lambda: 0)
    launch = compile_kernel.__wrapped__(planted(put))
    for length, dtype in (4, "f4"), (9, "f4"), (4, "f8"), (2**32, "f4"), (5, "f8"):
        launch((1,), (32,), (1, np.uint32(1), unbacked(length, dtype), length, 0.5, True))
    assert [sources.index(source) for source in launches] == [0, 0, 1, 2, 1]
    # A loaded function is given Python's scalars, which CuPy passes as these types.
    assert "long long a1, double a2, bool a3" in sources[0]
