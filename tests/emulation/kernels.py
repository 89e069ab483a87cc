"""Generated CUDA, built by g++ and run on the host."""

import ctypes
import functools
import platform
import re
import subprocess
import threading
from pathlib import Path

from llvmlite.binding import get_host_cpu_features

from gpusbm_kernels.compilers import gpu
from tests.emulation import DeviceFault
from tests.emulation.arrays import POISON
from tests.emulation.cache import built
from tests.emulation.transpiler import cuda_source

HERE = Path(__file__).parent
# Multiply-adds are fused where the processor can, as they are on a GPU.
FMA = ["-mfma"] if get_host_cpu_features().get("fma") else []
FLAGS = [
    *["-std=c++17", "-shared", "-fPIC", "-pipe", "-w", "-fno-exceptions", "-fno-plt"],
    *["-O1", "-fexpensive-optimizations", "-ffp-contract=fast", "-fno-math-errno", *FMA],
    *(f"-DPOISON_{size}={bits}ull" for size, bits in POISON.items()),
]
ENTRY_POINT = """
extern "C" {{ Arguments arguments; int size = sizeof arguments; }}
extern "C" void run_thread() {{ {name}_items(arguments); }}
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
    run_grid.argtypes = pointer, number, number, number, pointer, ctypes.c_uint64
    run_grid.restype = ctypes.c_char_p
    return run_grid


def for_host(code):
    """The code with our header, references that can be an `Element`, and a `site` in each call."""
    code = re.sub(r"\{ [\w ]+ &_tmp_", "{ auto &&_tmp_", code).replace('extern "C" ', "static ")
    for name in re.findall(r"^__device__ .* (\w+_\d+)\(", code, re.MULTILINE):
        head, tail = code.split(f" {name}(", 1)
        code = f"{head} {name}(Bits site, " + re.sub(rf"\b{name}\(", f"{name}(HERE, ", tail)
    portable = (Path(gpu.__file__).with_name(name).read_text() for name in gpu.HEADERS[1:])
    return "\n".join(['#include "cuda.h"', *portable, code.replace(", )", ")")])


@functools.cache
def host_kernel(signature):
    entry_point = ENTRY_POINT.format(name=signature.kernel.__name__)
    return library(for_host(cuda_source(signature)) + entry_point)


def launch(signature, blocks, threads, values, rng):
    """Run a grid with its teams in random order."""
    if not (0 < blocks < 2**31 and 0 < threads <= 1024 and threads % signature.lanes == 0):
        raise DeviceFault(f"{signature}: cannot launch {blocks} blocks of {threads} threads")
    with one_grid_at_a_time:
        run_grid, code = scheduler(), host_kernel(signature)
        packed = signature.packing.pack(*values)
        if ctypes.c_int.in_dll(code, "size").value != len(packed):
            raise DeviceFault(f"{signature}: the arguments do not fit the parameters")
        (ctypes.c_char * len(packed)).in_dll(code, "arguments").raw = packed
        lanes = signature.lanes
        teams, seed = rng.permutation(blocks * threads // lanes), int(rng.integers(2**63))
        if fault := run_grid(code.run_thread, blocks, threads, lanes, teams.ctypes.data, seed):
            raise DeviceFault(f"{signature}, {fault.decode()}")
