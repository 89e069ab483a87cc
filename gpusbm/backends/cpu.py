"""The CPU: NumPy arrays, and serial Numba kernels that threads share."""

import copy
import functools
import logging
import platform
import weakref
from typing import Any

import numpy as np

from gpusbm.backends import blas, limits, stopwatch
from gpusbm.backends.base import Array, Backend, Kernel
from gpusbm.backends.crew import UNSHARED, counter, crews, pool, watch
from gpusbm.backends.layouts import CpuLayouts
from gpusbm_kernels.compilers.cpu import Compiled, compile_kernel, run_turns
from gpusbm_kernels.compilers.simd import has_half_precision

SHARED_BYTES = 8 << 20  # fewer are sorted by one thread
CACHE_LINE = 64
ALIGNED_BYTES = 1 << 18  # a smaller array is not worth the steps
KEPT_BYTES = range(30 << 20, 128 << 20)  # the allocator keeps smaller blocks itself

log = logging.getLogger("gpusbm")

# Once glibc has freed a block this large, it keeps smaller ones for reuse. Until then every batch
# would have its pages mapped and zeroed afresh.
np.empty(31 << 20, np.uint8)


class Rooms:
    """Large blocks that are kept for the next batch. The system would zero fresh ones."""

    def __init__(self) -> None:
        self.free: list[Array] = []

    def lend(self, size: int) -> Array:
        """The smallest that fits, if it is not mostly spare. It comes back with its last view."""
        fitting = [each for each in self.free if size <= len(each) <= 2 * size]
        block = min(fitting, key=len) if fitting else np.empty(size + size // 64, np.uint8)
        outgrown = () if fitting else range(size // 2, size)
        self.free[:] = [it for it in self.free if it is not block and len(it) not in outgrown]
        room = np.frombuffer(memoryview(block), np.uint8)  # so that its views refer to it
        weakref.finalize(room, self.free.append, block)
        return room


class CpuBackend(Backend):
    name = "cpu"
    is_gpu = False
    xp = np
    layouts = CpuLayouts()
    half = np.uint16 if has_half_precision() else None
    rooms: Rooms | None = None

    def __init__(self, threads: int | None = None) -> None:
        if threads:
            self.workers = threads

    @functools.cached_property
    def workers(self) -> int:  # type: ignore[override]
        """Not asked of the system for a backend that only holds arrays."""
        return limits.usable_cores()

    def empty(self, shape: int | tuple[int, ...], dtype: Any) -> Array:
        """From the start of a cache line. NumPy's are not, and a load across two costs double."""
        array = np.empty(shape, dtype)
        if (size := array.nbytes) < ALIGNED_BYTES:
            return array
        del array
        if self.rooms is None or size not in KEPT_BYTES:
            room = np.empty(size + CACHE_LINE, np.uint8)
        else:
            room = self.rooms.lend(size + CACHE_LINE)
        return np.ndarray(shape, dtype, room, -room.ctypes.data % CACHE_LINE)

    # NumPy's own, since a small graph makes a hundred such calls.
    zeros = staticmethod(np.zeros)  # type: ignore[assignment]
    download = staticmethod(np.asarray)  # type: ignore[assignment]

    def launch(
        self, kernel: Kernel, graphs: int, parts: int, *arguments: Any, **constants: Any
    ) -> None:
        run, items = compile_kernel(kernel, **constants), graphs * parts
        if (items == 1 or self.workers == 1) and run.dispatcher.overloads:  # as most launches are
            return run(UNSHARED, items, 0, parts, *arguments)
        self.share_out(run, items, items, parts, *arguments)

    def launch_turns(
        self, kernel: Kernel, graphs: int, parts: int, turns: range, *given: Any, **constants: Any
    ) -> None:
        """As one launch, whose threads wait for each other without going back to Python."""
        run, each = compile_kernel(kernel, run_turns, **constants), graphs * parts
        schedule = counter(), each, turns.start, turns.step
        self.share_out(run, each * len(turns), each, parts, *schedule, *given)

    def share_out(self, run: Compiled, items: int, at_once: int, *arguments: Any) -> None:
        if not run.dispatcher.overloads:  # listing its signatures takes as long as a small kernel
            before = stopwatch.now()
            run(counter(), 0, 1, *arguments)
            if self.workers > 1:
                watch(counter(), 0, counter(), 0, 0)  # or a helper would load it on our time
            if run.dispatcher.stats.cache_misses:
                log.info("Compiling kernels for the CPU; later runs will find them cached.")
            stopwatch.set_back(before)
        if at_once > 1 and self.workers > 1:
            crews.own.run(run, items, min(self.workers, at_once), *arguments)
        else:
            run(counter(), items, items, *arguments)  # turns take their tickets even alone

    def eigh(self, matrix: Array) -> tuple[Array, Array]:
        with blas.one_thread():
            return np.linalg.eigh(matrix)  # LAPACK reads nothing above the diagonal

    def free_memory(self) -> int:
        return limits.free_memory()

    def sort(self, keys: Array) -> Array:
        # NumPy sorts on one thread, and that is the longest step of reading a large file.
        if self.workers == 1 or keys.nbytes < SHARED_BYTES:
            keys.sort()
            return keys
        keys.partition(middle := len(keys) // 2)
        lower = pool().submit(keys[:middle].sort)
        keys[middle:].sort()
        lower.result()
        return keys

    def batch_bytes(self) -> int:
        return 12 << 20  # about one core's share of the last-level cache

    def hardware(self) -> str:
        from llvmlite.binding import get_host_cpu_name

        return f"{platform.machine()} {get_host_cpu_name()}, {self.workers} threads"

    def for_like_batches(self) -> Backend:
        keeping = copy.copy(self)
        keeping.rooms = Rooms()
        return keeping

    def for_one_worker(self) -> Backend:
        single = copy.copy(self)
        single.workers = 1
        return single
