"""The emulated device, put in CuPy's place under the real GPU backend."""

import contextlib
import dataclasses
import threading
from types import SimpleNamespace
from unittest import mock

import cupy
import numpy as np

from gpusbm.backends import gpu, trust
from tests.emulation import arrays, kernels
from tests.emulation.arrays import like, traffic

MEMORY = 2 << 30


class Stream:
    """Made current as CuPy's are: leaving `with` returns to the last `with`, not to `use()`."""

    def __init__(self, non_blocking=False, ptr=None):
        self.ptr = id(self) if ptr is None else ptr

    @classmethod
    def from_external(cls, stream):
        return cls(ptr=stream.__cuda_stream__()[1])

    def use(self):
        current.stream = self
        return self

    def __enter__(self):
        current.entered.append(self)
        return self.use()

    def __exit__(self, *error):
        current.entered.pop()
        current.entered[-1].use()

    def synchronize(self):
        traffic.waits += 1


Stream.null = Stream(ptr=0)


class Current(threading.local):
    """What CuPy keeps for each thread."""

    def __init__(self):
        self.stream, self.entered, self.allocator = Stream.null, [Stream.null], None


current = Current()


@contextlib.contextmanager
def using_allocator(allocator):
    before, current.allocator = current.allocator, allocator
    try:
        yield
    finally:
        current.allocator = before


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
        getDeviceProperties=lambda device: {"name": b"Emulated GPU", "uuid": bytes(16)},
        runtimeGetVersion=lambda: 13000,
        driverGetVersion=lambda: 13000,
        memGetInfo=lambda: (MEMORY, MEMORY),
    )
    pool = SimpleNamespace(free_bytes=int, total_bytes=int, free_all_blocks=int, malloc=object())
    allocators = [pool.malloc]

    def set_allocator(allocator):
        if current.allocator is not None:
            raise ValueError("Can't change the global allocator inside `using_allocator`")
        allocators.append(allocator)

    cuda = imitation(
        cupy.cuda,
        runtime=runtime,
        get_allocator=lambda: current.allocator or allocators[-1],
        set_allocator=set_allocator,
        using_allocator=using_allocator,
        Device=lambda device: contextlib.nullcontext(),
        Stream=Stream,
        get_current_stream=lambda device_id=-1: current.stream,
    )

    def asnumpy(a):
        with current.stream:  # on a card, an estimate's calls of CuPy have had this effect
            return arrays.asnumpy(a)

    return imitation(
        cupy,
        __version__=cupy.__version__,
        cuda=cuda,
        ndarray=arrays.DeviceArray,
        get_default_memory_pool=lambda: pool,
        **arrays.functions() | {"asnumpy": asnumpy},
    )


def tuned(**fields):
    """Within this, the GPU has other layouts."""
    return mock.patch.object(
        gpu.GpuBackend, "layouts", dataclasses.replace(gpu.GpuBackend.layouts, **fields)
    )


@contextlib.contextmanager
def emulated():
    """Within this, device "gpu" is the emulation. Yields its `Traffic`.

    It counts as having passed the check of a new GPU, unless `trust.verdicts` is cleared.
    """
    fake = fake_cupy()
    rng = np.random.default_rng(0)  # each launch has another order, yet a failure can be repeated

    def load(signature):
        def run(blocks, threads, values):
            kernels.launch(signature, blocks, threads, values, rng)
            traffic.launches.append(signature)

        return run

    traffic.clear()
    current.__init__()
    with (
        mock.patch.multiple(gpu, cupy=fake, load=load),
        mock.patch.object(gpu.GpuBackend, "xp", fake),
        mock.patch.dict(trust.verdicts, {"cuda:0": None}),
        mock.patch.object(cupy, "ndarray", fake.ndarray),  # how the library knows a device input
    ):
        yield traffic
