"""The emulated device, put in CuPy's place under the real GPU backend."""

import contextlib
from types import SimpleNamespace
from unittest import mock

import cupy
import numpy as np

from gpusbm.backends import gpu
from tests.emulation import arrays, kernels
from tests.emulation.arrays import like, traffic

MEMORY = 2 << 30


def synchronize():
    traffic.waits += 1


def imitation(real, **members):
    """A namespace with some of a CuPy module's members."""
    for name, member in members.items():
        original = getattr(real, name)
        if callable(member) and not isinstance(member, type):
            members[name] = like(original, member)
    return SimpleNamespace(**members)


def fake_cupy():
    runtime = imitation(
        cupy.cuda.runtime,
        getDevice=lambda: 0,
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda device: {"name": b"Emulated GPU"},
        memGetInfo=lambda: (MEMORY, MEMORY),
    )
    pool = SimpleNamespace(free_bytes=lambda: 0, malloc=object())
    cuda = imitation(
        cupy.cuda,
        runtime=runtime,
        get_allocator=lambda: pool.malloc,
        Device=lambda device: contextlib.nullcontext(),
        get_current_stream=lambda device_id=-1: SimpleNamespace(synchronize=synchronize),
    )
    return imitation(
        cupy,
        cuda=cuda,
        ndarray=arrays.DeviceArray,
        get_default_memory_pool=lambda: pool,
        **arrays.functions(),
    )


@contextlib.contextmanager
def emulated():
    """Within this, device "gpu" is the emulation. Yields its `Traffic`."""
    fake = fake_cupy()
    rng = np.random.default_rng(0)  # each launch has another order, yet a failure can be repeated

    def compile_kernel(kernel, **constants):
        def run(grid, block, args):
            traffic.launches.append(kernels.launch(kernel, constants, grid, block, args, rng))

        return run

    traffic.clear()
    with (
        mock.patch.multiple(gpu, cupy=fake, compile_kernel=compile_kernel),
        mock.patch.object(gpu.GpuBackend, "xp", fake),
        mock.patch.object(cupy, "ndarray", fake.ndarray),  # how the library knows a device input
    ):
        yield traffic
