"""CuPy's own translation of a kernel into CUDA C++, without a driver."""

import functools
from dataclasses import dataclass
from unittest import mock

import cupy
from cupyx.jit import _compile, _cuda_types

from gpusbm_kernels.compilers.gpu import WARP, specialise


@dataclass(frozen=True)
class Signature:
    """All that decides the code of a launch."""

    kernel: object
    constants: tuple  # (name, value) pairs
    types: tuple  # a dtype for each scalar, and (dtype, axes) for each array

    def __str__(self):
        constants = (
            f"{name}={getattr(value, '__name__', value)}" for name, value in self.constants
        )
        return f"{self.kernel.__module__}.{self.kernel.__name__}({', '.join(constants)})"

    def cuda_types(self, index_32_bits=True):
        return [
            _cuda_types.CArray(*each, True, index_32_bits)
            if isinstance(each, tuple)
            else _cuda_types.Scalar(each)
            for each in self.types
        ]


def transpile(signature, index_32_bits=True):
    """CuPy's result, which has the `code`, its `func_name` and the compiler's `options`."""
    raw = specialise(signature.kernel, **dict(signature.constants))
    asked_of_driver = {"_full_mask": lambda: 2**WARP - 1, "_get_warpsize": lambda: WARP}
    with mock.patch.multiple(cupy._core, create=True, **asked_of_driver):
        return _compile.transpile(
            raw._func,
            ['extern "C"', "__global__"],
            raw._mode,
            signature.cuda_types(index_32_bits),
            _cuda_types.void,
        )


@functools.cache
def cuda_source(signature, index_32_bits=True):
    return transpile(signature, index_32_bits)
