"""Generated CUDA, built by g++ and run on the host."""

import ctypes
import functools
import math
import platform
import re
import subprocess
import threading
from pathlib import Path

import numpy as np
from cupyx.jit._cuda_typerules import get_ctype_from_scalar
from llvmlite.binding import get_host_cpu_features

from tests.emulation import DeviceFault
from tests.emulation.arrays import POISON, DeviceArray
from tests.emulation.cache import built
from tests.emulation.transpiler import WARP, Signature, cuda_source

HERE = Path(__file__).parent
MAX_AXES = 8
# Multiply-adds are fused where the processor can, as they are on a GPU.
FMA = ["-mfma"] if get_host_cpu_features().get("fma") else []
FLAGS = [
    *["-std=c++17", "-shared", "-fPIC", "-pipe", "-w", "-fno-exceptions", "-fno-plt"],
    *["-O1", "-fexpensive-optimizations", "-ffp-contract=fast", "-fno-math-errno", *FMA],
    f"-DMAX_AXES={MAX_AXES}",
    *(f"-DPOISON_{size}={bits}ull" for size, bits in POISON.items()),
]
ENTRY_POINT = """
extern "C" {{ void** arguments; }}
extern "C" void run_thread() {{ {name}({arguments}); }}
"""

one_grid_at_a_time = threading.RLock()


def library(source, *flags, mode=ctypes.RTLD_LOCAL):
    def build(path):
        command = ["g++", *FLAGS, *flags, f"-I{HERE}", "-xc++", "-", "-o", path]
        done = subprocess.run(command, input=source, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[:4000]

    headers = [path.read_text() for path in sorted(HERE.glob("*.h"))]
    return ctypes.CDLL(built((source, headers, FLAGS, flags, platform.platform()), build), mode)


@functools.cache
def scheduler():
    run_grid = library((HERE / "warp.cc").read_text(), "-O2", mode=ctypes.RTLD_GLOBAL).run_grid
    pointer, number = ctypes.c_void_p, ctypes.c_int
    run_grid.argtypes = pointer, number, number, pointer, ctypes.c_uint64
    run_grid.restype = ctypes.c_char_p
    return run_grid


def for_host(code):
    """The code with our header, references that can be an `Element`, and a `site` in each call."""
    code = re.sub(r"#include .*", '#include "cuda.h"', code).replace('extern "C" ', "")
    code = re.sub(r"\{ [\w ]+ &_tmp_", "{ auto &&_tmp_", code)
    for name in re.findall(r"^__device__ .* (\w+_\d+)\(", code, re.MULTILINE):
        head, tail = code.split(f" {name}(", 1)
        code = f"{head} {name}(Bits site, " + re.sub(rf"\b{name}\(", f"{name}(HERE, ", tail)
    return code.replace(", )", ")")


@functools.cache
def host_kernel(signature):
    cuda = cuda_source(signature)
    arguments = (f"*({kind}*)arguments[{i}]" for i, kind in enumerate(signature.cuda_types()))
    entry_point = ENTRY_POINT.format(name=cuda.func_name, arguments=", ".join(arguments))
    return library(for_host(cuda.code) + entry_point)


def type_of(argument):
    """As CuPy types it, but for arrays that no kernel is meant to get."""
    if np.isscalar(argument):
        return get_ctype_from_scalar("numpy", argument).dtype
    if not isinstance(argument, DeviceArray):
        raise DeviceFault(f"a kernel was given a {type(argument).__name__} from the host")
    if not argument.flags.c_contiguous:
        raise DeviceFault("a kernel was given an array that is not contiguous")
    return argument.dtype, argument.ndim


def packed(argument, kind):
    """The bytes of a scalar, or of a `CArray` with the shape that it points to."""
    if not isinstance(argument, DeviceArray):
        return np.array(argument, kind)
    words = np.zeros(2 + 2 * MAX_AXES, np.uint64)
    words[:2] = argument._memory.ctypes.data, words[2:].ctypes.data
    for axis, length in enumerate(argument.shape):
        words[2 + axis], words[2 + MAX_AXES + axis] = length, math.prod(argument.shape[axis + 1 :])
    return words


def launch(kernel, constants, grid, block, arguments, rng):
    """Run a grid with its warps in random order, and return the signature that it had."""
    signature = Signature(kernel, tuple(constants.items()), tuple(map(type_of, arguments)))
    (blocks,), (threads,) = grid, block
    if not (0 < blocks < 2**31 and 0 < threads <= 1024 and threads % WARP == 0):
        raise DeviceFault(f"{signature}: cannot launch {blocks} blocks of {threads} threads")
    values = list(map(packed, arguments, signature.types))
    addresses = np.array([value.ctypes.data for value in values], np.uint64)
    with one_grid_at_a_time:
        run_grid, code = scheduler(), host_kernel(signature)
        ctypes.c_void_p.in_dll(code, "arguments").value = addresses.ctypes.data
        warps, seed = rng.permutation(blocks * threads // WARP), int(rng.integers(2**63))
        if fault := run_grid(code.run_thread, blocks, threads, warps.ctypes.data, seed):
            raise DeviceFault(f"{signature}, {fault.decode()}")
    return signature
