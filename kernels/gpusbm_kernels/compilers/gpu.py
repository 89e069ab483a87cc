"""Kernels on the GPU: a warp, or a whole block, to a work item.

``cupyx.jit`` turns a kernel into CUDA C++, and ``cupy.RawModule`` compiles that and caches it on
disk. A unit holds one kernel and our own few headers, so it is compiled when it is first launched
and at little more than the kernel's own cost. ``cupyx.jit`` has no public way to transpile without
compiling, which is why CuPy's version is capped.
"""

import functools
import re
import struct
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import cupy
import numpy as np
from cupyx import jit
from cupyx.jit import _compile, _cuda_types

from gpusbm_kernels.compilers.binding import Function, rebind
from gpusbm_kernels.compilers.intrinsics import STAND_IN, pack_type, vocabulary
from gpusbm_kernels.team import WARP

HEADERS = ("device.cuh", "arrays.cuh", "packs.cuh")
OPTIONS = ("--std=c++17", "-DNDEBUG")

# The arguments come as one struct, since CuPy takes as long to pass fifty as a short kernel runs.
# A 32-bit division picks the graph: a 64-bit one would cost as much as a short work item.
ENTRY_POINT = """\
namespace kernel {{
{body}
}}
struct Arguments {{ long long parts; unsigned blocks_per_graph; {fields} }};
extern "C" __global__ void {name}_items(Arguments given) {{
  unsigned graph = blockIdx.x / given.blocks_per_graph;
  long long block = blockIdx.x - graph * given.blocks_per_graph;
  long long part = (block * blockDim.x + threadIdx.x) / {lanes}ull;
  if (part < given.parts) kernel::{name}({arguments});
}}
"""


class Signature(NamedTuple):
    """All that decides the code of a launch."""

    kernel: Function
    constants: tuple[tuple[str, Any], ...]
    types: tuple[Any, ...]  # of the arguments: a scalar's class, or an array's (dtype, axes)

    @property
    def lanes(self) -> int:
        """In the team that does one work item."""
        return int(dict(self.constants).get("LANES", WARP))

    @property
    def packing(self) -> struct.Struct:
        """The entry point's `Arguments`, as C lays them out."""
        fields = (
            f"P{kind[1]}q" if isinstance(kind, tuple) else np.dtype(kind).char
            for kind in self.types
        )
        return struct.Struct(f"qI{''.join(fields)}0q")

    def __str__(self) -> str:
        shown = (f"{name}={getattr(value, '__name__', value)}" for name, value in self.constants)
        return f"{self.kernel.__module__}.{self.kernel.__name__}({', '.join(shown)})"


def device_function(function: FunctionType) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "cupyx.jit.rawkernel is experimental", FutureWarning)
        return jit.rawkernel(mode="numpy", device=True)(function)


def cuda_type(kind: Any) -> Any:
    if isinstance(kind, tuple):
        return _cuda_types.CArray(*kind, is_c_contiguous=True, index_32_bits=False)
    if not issubclass(kind, int | float | np.number | np.bool_):
        raise TypeError(f"A kernel takes numbers and arrays on the GPU, not {kind.__name__}.")
    return _cuda_types.Scalar(kind)


def rolled(code: str, step: int) -> str:
    """The code with its loops of this step kept from being unrolled.

    Where a team goes round such a loop once or twice, unrolling only costs registers and time.
    """
    return re.sub(rf"for \(.*__step = {step}ll;", r'_Pragma("unroll 1") \g<0>', code)


def transpile(signature: Signature) -> str:
    """The kernel in CUDA C++, with an entry point that takes what `flatten` gives."""
    kernel, types = signature.kernel, [cuda_type(each) for each in signature.types]
    constants = dict(signature.constants)
    body = rebind(kernel, vocabulary(constants), device_function)
    place = [cuda_type(int)] * 2
    code = _compile.transpile(body, ["__device__"], "numpy", place + types, _cuda_types.void).code
    code = code.replace(str(STAND_IN), pack_type(constants))
    if constants.get("ROLLED"):
        code = rolled(code, signature.lanes * constants.get("PACK", 1))
    fields, arguments = [], ["graph", "part"]
    for at, (kind, typed) in enumerate(zip(signature.types, types, strict=True)):
        if isinstance(kind, tuple):
            lengths = ", ".join(f"given.shape{at}[{axis}]" for axis in range(kind[1]))
            fields.append(f"decltype({typed}::data) a{at}; long long shape{at}[{kind[1]}];")
            arguments.append(f"{{given.a{at}, {{{lengths}}}}}")
        else:
            fields.append(f"{typed} a{at};")
            arguments.append(f"given.a{at}")
    return ENTRY_POINT.format(
        body="\n".join(line for line in code.splitlines() if not line.startswith("#include")),
        name=kernel.__name__,
        lanes=signature.lanes,
        fields=" ".join(fields),
        arguments=", ".join(arguments),
    )


def unit(signature: Signature) -> str:
    """All that NVRTC reads. The headers are pasted in, so that CuPy's cache sees them change."""
    headers = (Path(__file__).with_name(name).read_text() for name in HEADERS)
    return "\n".join([*headers, transpile(signature)])


@functools.cache
def load(signature: Signature) -> Callable[[int, int, Sequence[Any]], None]:
    """What launches so many blocks and threads with some values. CuPy loads it on each device."""
    module = cupy.RawModule(code=unit(signature), options=OPTIONS)
    function, packing = module.get_function(f"{signature.kernel.__name__}_items"), signature.packing
    whole = np.dtype(f"V{packing.size}")  # CuPy passes an array of one element by value

    def run(blocks: int, threads: int, values: Sequence[Any]) -> None:
        function((blocks,), (threads,), (np.frombuffer(packing.pack(*values), whole),))

    return run


def flatten(arguments: Sequence[Any]) -> tuple[tuple[Any, ...], list[Any]]:
    """The arguments' types, and their values with each array as its address and its shape."""
    types: list[Any] = []
    values: list[Any] = []
    for argument in arguments:
        if isinstance(argument, cupy.ndarray):
            if not argument.flags.c_contiguous:
                raise ValueError("A kernel was given an array that is not contiguous.")
            values += argument.data.ptr, *argument.shape
            types.append((argument.dtype, argument.ndim))
        else:
            values.append(argument)
            types.append(type(argument))
    return tuple(types), values
