"""The GPU: CuPy arrays and kernels, on the caller's current stream and allocator."""

import contextlib
import logging
import time
from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from gpusbm.backends.base import Array, Backend, Kernel
from gpusbm_kernels.compilers.gpu import WARP, compile_kernel

WARPS_PER_BLOCK = 4
COMPILING_SECONDS = 0.5  # a launch does not wait for its kernel, so only NVRTC takes this long

log = logging.getLogger("gpusbm")


def device_count() -> int:
    return int(cupy.cuda.runtime.getDeviceCount())


class GpuBackend(Backend):
    xp = cupy
    lanes = WARP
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
        warps = min(parts, WARPS_PER_BLOCK)
        blocks = -(-parts // warps)
        run = compile_kernel(kernel, **constants)
        started = time.perf_counter()
        run((graphs * blocks,), (warps * WARP,), (parts, np.uint32(blocks), *arguments))
        if time.perf_counter() - started > COMPILING_SECONDS:
            log.info("Compiling kernels for the GPU; later runs will find them cached.")

    def product_layout(self, pitch: int, vector_bytes: int) -> dict[str, int]:
        value_lanes = min(pitch, 8)
        return {"SPAN": 32, "VALUE_LANES": value_lanes, "ENTRY_LANES": min(4, 16 // value_lanes)}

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

    def synchronize(self) -> None:
        cupy.cuda.get_current_stream(self.index).synchronize()

    def current(self) -> contextlib.AbstractContextManager[Any]:
        device: contextlib.AbstractContextManager[Any] = cupy.cuda.Device(self.index)
        return device
