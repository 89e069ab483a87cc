"""Kernels on the GPU: one warp to a work item, compiled by ``cupyx.jit``."""

import functools
import linecache
import warnings
from collections.abc import Callable
from types import FunctionType
from typing import Any

import cupy
from cupyx import jit

from gpusbm_kernels.compilers.binding import Function, rebind
from gpusbm_kernels.team import Array, Number, int32, int64

WARP = 32
UFUNCS = ("absolute", "exp", "floor", "log", "sqrt")

# cupyx.jit reads a kernel's source and takes no *arguments, so each entry point is written out.
# Its 32-bit division picks the graph: a 64-bit one would cost as much as a short work item.
ENTRY_POINT = """\
def {name}_items(parts, blocks_per_graph, {arguments}):
    graph = jit.blockIdx.x // blocks_per_graph
    block = int64(jit.blockIdx.x - graph * blocks_per_graph)
    part = (block * int64(jit.blockDim.x) + int64(jit.threadIdx.x)) >> 5
    if part < parts:
        body(int64(graph), part, {arguments})
"""


def lane() -> Number:
    return int64(jit.threadIdx.x) & 31


def sync() -> None:
    jit.syncwarp()


def exchange(value: Number, distance: Number) -> Number:
    return jit.shfl_xor_sync(0xFFFFFFFF, value, int32(distance), width=32)


def claim(counters: Array, index: Number) -> Number:
    return jit.atomic_add(counters, index, int32(1))


def smaller(left: Number, right: Number) -> Number:
    """`min`, whose C++ overloads are ambiguous for a length beside an int64."""
    return right if right < left else left


def larger(left: Number, right: Number) -> Number:
    return right if right > left else left


def wrap(function: FunctionType, *, device: bool = True) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "cupyx.jit.rawkernel is experimental", FutureWarning)
        return jit.rawkernel(mode="numpy", device=device)(function)


def specialise(kernel: Function, **constants: Any) -> Any:
    """A CuPy kernel whose arguments are ``(parts, blocks_per_graph, *arguments)``."""
    arguments = ", ".join(f"a{i}" for i in range(kernel.__code__.co_argcount - 2))
    source = ENTRY_POINT.format(name=kernel.__name__, arguments=arguments)
    filename = f"<gpusbm_kernels {kernel.__name__}>"
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    scope: dict[str, Any] = {"jit": jit, "int64": int64, "body": kernel}
    exec(compile(source, filename, "exec"), scope)
    names: dict[str, Any] = {each.__name__: each for each in (lane, sync, exchange, claim)}
    names |= {name: getattr(cupy, name) for name in UFUNCS}
    names |= {"min": smaller, "max": larger, "LANES": WARP, **constants}
    return wrap(rebind(scope[f"{kernel.__name__}_items"], names, wrap), device=False)


@functools.cache
def compile_kernel(kernel: Function, **constants: Any) -> Callable[..., None]:
    """``launch(grid, block, arguments)`` on the current device and stream.

    cupyx.jit works out its arguments' types at every call, which takes longer than most of our
    kernels run. So it makes the first launch of a signature, and what it loaded makes the rest.
    """
    loaded: dict[tuple[Any, ...], Any] = {}

    def launch(grid: tuple[int], block: tuple[int], arguments: tuple[Any, ...]) -> None:
        signature = cupy.cuda.runtime.getDevice(), *map(kind_of, arguments)
        if signature in loaded:
            loaded[signature](grid, block, arguments)
        else:
            first = specialise(kernel, **constants)
            first(grid, block, arguments)
            [(loaded[signature], _)] = first._cache.values()

    return launch


def kind_of(argument: Any) -> object:
    if isinstance(argument, cupy.ndarray):
        return argument.dtype, argument.ndim, argument._c_contiguous, argument._index_32_bits
    return type(argument)
