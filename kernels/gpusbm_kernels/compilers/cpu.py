"""Kernels on the CPU: a serial loop over work items, which releases the GIL."""

import contextlib
import functools
import hashlib
import sys
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from gpusbm_kernels.compilers import arrays, bundles, inlining, simd
from gpusbm_kernels.compilers.binding import Function, fingerprint, rebind
from gpusbm_kernels.team import WIDEST_PACK

# Kernels allocate nothing, and counting references to array views would cost more than the work.
OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "nogil": True,
    "no_cfunc_wrapper": True,
    "pipeline_class": inlining.KernelCompiler,
}

GLANCES = 20_000  # at a counter before giving way, since a core given away is long in returning

body: Any = None
# It offers the core to any other thread, in case there are too few for all.
give_way = numba.types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", numba.int32()
)


@intrinsic  # type: ignore[untyped-decorator]
def fetch_add(typing: Any, counter: Any, amount: Any) -> Any:
    """Add to the first element of an array, atomically, and return what it was."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", place, values[1], "acq_rel")

    return numba.int64(counter, numba.int64), lower


@intrinsic  # type: ignore[untyped-decorator]
def fetch(typing: Any, counter: Any) -> Any:
    """Read such an element, and with it all that was written before it was added to."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = context.make_array(counter)(context, builder, values[0]).data
        return builder.load_atomic(place, "acquire", 8)

    return numba.int64(counter), lower


# What a team of one lane makes trivial. Nearly every kernel would else compile them from Python.
ALONE = {
    "lane": intrinsic(lambda _: (numba.int64(), lambda *_: ir.IntType(64)(0))),
    "sync": intrinsic(lambda _: (numba.void(), lambda *_: None)),
    "team_sum": intrinsic(lambda _, kind: (kind(kind), lambda *given: given[-1][0])),
}


def run_items(taken: Any, stop: int, piece: int, parts: int, *arguments: Any) -> None:
    parts = max(parts, 1)  # or LLVM would compile the whole kernel again, for a division by zero
    start, size = (fetch_add(taken, piece), piece) if piece else (0, stop)
    while start < stop:
        for item in range(start, min(start + size, stop)):
            body(item // parts, item % parts, *arguments)
        size = max(stop - fetch(taken), 0) * piece // stop + 1
        start = fetch_add(taken, size) if piece else stop


def run_turns(
    taken: Any, stop: int, piece: int, parts: int,
    done: Any, each: int, first: int, step: int, *arguments: Any,
) -> None:  # fmt: skip
    """Items in order, `each` to a launch's worth of turns. One waits for those of earlier turns.

    It waits only for items that have been taken, so any number of threads may join.
    """
    parts, each = max(parts, 1), max(each, 1)
    item = fetch_add(taken, 1)
    while item < stop:
        place, turn, looks = item % each, first + item // each * step, 0
        while fetch(done) < item - place:
            looks += 1
            if looks > GLANCES:
                give_way()
        body(place // parts, place % parts, turn, turn + step, *arguments)
        fetch_add(done, 1)
        item = fetch_add(taken, 1)


@functools.cache
def compiler_digest() -> str:
    files = __file__, arrays.__file__, bundles.__file__, inlining.__file__, simd.__file__
    return hashlib.sha256(b"".join(Path(file).read_bytes() for file in files)).hexdigest()


class Compiled:
    """A Numba function with a cache on disk, which costs only time if it cannot be used."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.dispatcher = self.new_dispatcher(cache=True)

    def new_dispatcher(self, cache: bool) -> Any:
        try:
            dispatcher = numba.njit(cache=cache, **OPTIONS)(self.function)
        except RuntimeError:  # no folder can be written
            dispatcher = numba.njit(**OPTIONS)(self.function)
        # Before it reads its cache, Numba would import all that it can compile, and SciPy's BLAS:
        # a third of a small command's time. Compiling uses another context, which still does so.
        dispatcher.targetctx = dispatcher.targetctx.subtarget(refresh=lambda: None)
        return dispatcher

    def __call__(self, *arguments: Any) -> None:
        try:
            self.dispatcher(*arguments)
        except numba.NumbaError:
            raise
        except Exception:  # a kernel raises nothing, so it was the cache, and nothing has run
            # This empties the index. After a failed write it could name another signature's file.
            with contextlib.suppress(OSError):
                self.new_dispatcher(cache=True).recompile()
            if tuple(map(numba.typeof, arguments)) not in self.dispatcher.signatures:
                self.dispatcher = self.new_dispatcher(cache=False)  # it was reading that failed
            self.dispatcher(*arguments)


@functools.cache
def compile_kernel(kernel: Function, run: Function = run_items, /, **constants: Any) -> Compiled:
    """A function ``(taken, stop, piece, parts, *arguments)`` that does the items up to `stop`.

    It takes a `piece` of them at a time from ``taken[0]`` on, so threads that share that array
    share the work. Later pieces shrink with what is left, so that the threads end together. A
    piece of 0 is all of them. `run_turns` takes one at a time, and four more arguments.
    """
    pack = min(constants.get("PITCH", WIDEST_PACK), WIDEST_PACK)
    names = {"body": kernel, "PACK": pack, **ALONE, **constants}
    real = constants.get("REAL", np.float32)
    names |= simd.operations(real, pack) | bundles.operations(real, pack, names.get("BUNDLE", 1))
    # Numba's cache and its linker go by name, and see neither our globals nor our other files.
    identity = repr((sorted(constants.items()), fingerprint(run, names), compiler_digest()))
    suffix = hashlib.sha256(identity.encode()).hexdigest()[:16]

    def wrap(function: FunctionType) -> Any:
        function.__qualname__ = f"{function.__name__}_{suffix}"
        return inlining.inlined(function)

    loop = rebind(run, names, wrap)
    loop.__qualname__ = f"{kernel.__name__}_items_{suffix}"
    return Compiled(loop)
