"""The GPU: CuPy arrays and kernels, on the caller's current stream and allocator."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import cupy
import numpy as np
from cupy.cuda import nvrtc
from numpy.typing import NDArray

from gpusbm.backends import stopwatch
from gpusbm.backends.base import Array, Backend, Kernel
from gpusbm.backends.gpu_cache import compile_in_memory
from gpusbm.backends.layouts import GpuLayouts
from gpusbm_kernels.compilers.gpu import Signature, flatten, load
from gpusbm_kernels.team import WARP

WARPS_PER_BLOCK = 4
COMPILING_SECONDS = 0.25  # a kernel that is in the disk cache loads faster

log = logging.getLogger("gpusbm")


def device_count() -> int:
    return int(cupy.cuda.runtime.getDeviceCount())


def loaded(signature: Signature) -> Callable[..., None]:
    started, before = time.perf_counter(), stopwatch.now()
    try:
        run = load(signature)
    except OSError:  # the disk has filled since the cache was tried
        compile_in_memory()
        run = load(signature)
    if time.perf_counter() - started > COMPILING_SECONDS:
        log.info("Compiling kernels for the GPU; later runs will find them cached.")
    stopwatch.set_back(before)
    return run


def launcher(
    kernel: Kernel, graphs: int, parts: int, arguments: tuple[Any, ...], constants: dict[str, Any]
) -> Callable[..., None]:
    """What makes a launch, with any numbers that it is given as the first arguments instead."""
    lanes = constants.get("LANES", WARP)
    has_a_block = lanes > WARP or constants.get("SHARED_VECTORS")
    teams = 1 if has_a_block else min(parts, WARPS_PER_BLOCK)  # in a block
    blocks = -(-parts // teams)
    types, values = flatten(arguments)
    run = loaded(Signature(kernel, tuple(constants.items()), types))
    return lambda *first: run(
        graphs * blocks, teams * lanes, (parts, blocks, *first, *values[len(first) :])
    )


class GpuBackend(Backend):
    is_gpu = True
    xp = cupy
    layouts = GpuLayouts()
    half = np.float16
    workers = 1

    def __init__(self, index: int | None = None) -> None:
        if index is not None and index >= device_count():
            raise ValueError(
                f"device='cuda:{index}' does not exist. Give a number below {device_count()}."
            )
        self.index = int(cupy.cuda.runtime.getDevice()) if index is None else index
        self.name = f"cuda:{self.index}"

    def download(self, array: Array) -> NDArray[Any]:
        host: NDArray[Any] = cupy.asnumpy(array)
        return host

    def launch(
        self, kernel: Kernel, graphs: int, parts: int, *arguments: Any, **constants: Any
    ) -> None:
        launcher(kernel, graphs, parts, arguments, constants)()

    def launch_turns(
        self, kernel: Kernel, graphs: int, parts: int, turns: range, *given: Any, **constants: Any
    ) -> None:
        run = launcher(kernel, graphs, parts, (0, 0, *given), constants)
        for turn in turns:
            run(turn, turn + turns.step)

    def free_memory(self) -> int:
        with self.current():
            free, total = cupy.cuda.runtime.memGetInfo()
            pool = cupy.get_default_memory_pool()
            # Another pool, such as RMM's, may hold the whole device and yet be empty. Only trying
            # will tell, and a batch that runs out of memory shrinks.
            return int(
                free + pool.free_bytes() if cupy.cuda.get_allocator() == pool.malloc else total
            )

    def batch_bytes(self) -> int:
        return 8 << 30  # enough to hide the launches

    def hardware(self) -> str:
        return str(cupy.cuda.runtime.getDeviceProperties(self.index)["name"].decode())

    def identity(self) -> object:
        properties = cupy.cuda.runtime.getDeviceProperties(self.index)
        return properties["name"], properties.get("uuid", b"")[:16]  # CuPy may read past its end

    def versions(self) -> dict[str, str]:
        found = {
            "numpy": np.__version__,
            "cupy": cupy.__version__,
            "cuda runtime": str(cupy.cuda.runtime.runtimeGetVersion()),
            "cuda driver": str(cupy.cuda.runtime.driverGetVersion()),
            "nvrtc": "missing",  # which the first compilation will report
        }
        with contextlib.suppress(ImportError, RuntimeError):
            found["nvrtc"] = ".".join(map(str, nvrtc.getVersion()))
        return found

    def from_dlpack(self, thing: Any) -> Array:
        return cupy.from_dlpack(thing)

    def sparse(self, parts: tuple[Array, Array, Array], n: int) -> Any:
        from cupyx.scipy.sparse import csr_matrix

        matrix = csr_matrix(parts, shape=(n, n))
        matrix.has_canonical_format = True  # or CuPy would sort the shared indices in place
        return matrix

    def synchronize(self) -> None:
        cupy.cuda.get_current_stream(self.index).synchronize()

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        # Otherwise any ``with`` of a stream, in CuPy too, loses one made current by ``use()``.
        with cupy.cuda.Device(self.index), using(cupy.cuda.get_current_stream()):
            yield

    def on_stream(self, handle: int) -> contextlib.AbstractContextManager[Any]:
        streams = cupy.cuda.Stream
        return using(streams.from_external(StreamHandle(handle)) if handle else streams.null)

    @contextlib.contextmanager
    def keeping_allocator(self) -> Iterator[None]:
        allocator = cupy.cuda.get_allocator()
        try:
            yield
        finally:
            if cupy.cuda.get_allocator() != allocator:
                cupy.cuda.set_allocator(allocator)

    def callers_context(self) -> Callable[[], contextlib.AbstractContextManager[Any]]:
        stream, allocator = cupy.cuda.get_current_stream(self.index), cupy.cuda.get_allocator()

        @contextlib.contextmanager
        def reenter() -> Iterator[None]:
            with self.current(), using(stream), contextlib.ExitStack() as stack:
                # Only if need be: inside `using_allocator`, CuPy refuses cuML's `set_allocator`.
                if cupy.cuda.get_allocator() != allocator:
                    stack.enter_context(cupy.cuda.using_allocator(allocator))
                yield

        return reenter


@dataclass(frozen=True)
class StreamHandle:
    """The CUDA stream protocol, which the streams of older versions of torch lack."""

    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


@contextlib.contextmanager
def using(stream: Any) -> Iterator[None]:
    """``with stream``, which alone would forget a stream that was made current by ``use()``."""
    before = cupy.cuda.get_current_stream()
    try:
        with stream:
            yield
    finally:
        if cupy.cuda.get_current_stream() is not before:
            before.use()
