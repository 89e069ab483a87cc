"""The vocabulary of `team` on a GPU: Python where ``cupyx.jit`` allows it, and else `packs.cuh`."""

from collections.abc import Mapping
from types import FunctionType
from typing import Any

import cupy
import numpy as np
from cupyx import jit
from cupyx.jit import _cuda_types
from cupyx.jit._internal_types import BuiltinFunc, Data

from gpusbm_kernels.team import LANES, WARP, Array, Number, int32, int64

UFUNCS = ("absolute", "exp", "floor", "log", "sqrt")
# cupyx.jit does arithmetic only on NumPy's types. So it is told that a pack is this type, which no
# kernel uses, and the name is replaced in its output.
STAND_IN = _cuda_types.Scalar(np.complex128)


class Intrinsic(BuiltinFunc):  # type: ignore[misc]
    """A C++ function of CUDA's or of our headers, for kernels to call.

    `returns` is None, a NumPy type, a ``cupyx.jit`` type, or a function that gives one of these
    from the types of the arguments.
    """

    def __init__(self, name: str, returns: Any = None) -> None:
        self.name, self.returns = name, returns

    def call(self, scope: Any, *given: Any) -> Any:
        arguments, returns = [Data.init(each, scope) for each in given], self.returns
        if isinstance(returns, FunctionType):
            returns = returns(*(each.ctype for each in arguments))
        if not isinstance(returns, _cuda_types.TypeBase):
            returns = _cuda_types.void if returns is None else _cuda_types.Scalar(returns)
        return Data(f"{self.name}({', '.join(each.code for each in arguments)})", returns)


def like_first(first: Any, *others: Any) -> Any:
    return first


# cupyx.jit's own shuffle asks the driver for the size of a warp, so it needs a GPU to transpile.
shuffle_xor: Any = Intrinsic("__shfl_xor_sync", lambda mask, value, distance, width: value)
across_warps: Any = None  # it depends on the size of the team


def lane() -> Number:
    return int64(jit.threadIdx.x) & (LANES - 1)


def sync() -> None:
    if LANES > WARP:
        jit.syncthreads()
    else:
        jit.syncwarp()


def exchange(value: Number, distance: Number) -> Number:
    if LANES > WARP:  # noqa: SIM102  (a test of constants alone is settled before it is compiled)
        if distance >= WARP:
            return across_warps(value, int32(distance))
    return shuffle_xor(np.uint32(0xFFFFFFFF), value, int32(distance), int32(WARP))


def claim(counters: Array, index: Number) -> Number:
    return jit.atomic_add(counters, index, int32(1))


def lower(values: Array, index: Number, value: Number) -> None:
    jit.atomic_min(values, index, value)


def smaller(left: Number, right: Number) -> Number:
    """`min`, whose C++ overloads are ambiguous for a length beside an int64."""
    return right if right < left else left


def larger(left: Number, right: Number) -> Number:
    return right if right > left else left


def pack_type(constants: Mapping[str, Any]) -> str:
    real = _cuda_types.Scalar(constants.get("REAL", np.float32))
    return f"Pack<{real}, {constants.get('PACK', 1)}>"


def pack_operations(constants: Mapping[str, Any]) -> dict[str, Intrinsic]:
    makers = "load", "gather", "spread", "if_less", "if_equal", "exchange_pack"
    returns = dict.fromkeys(makers, STAND_IN) | dict.fromkeys(("store", "scatter", "scatter_pairs"))
    returns["fold"] = constants.get("REAL", np.float32)
    named = {name: Intrinsic(f"{STAND_IN}::{name}", kind) for name, kind in returns.items()}
    return named | {"store_whole": named["store"]}


def vocabulary(constants: Mapping[str, Any]) -> dict[str, Any]:
    """The names of `team` that mean something else on a GPU."""
    lanes = constants.get("LANES", WARP)
    plain = lane, sync, exchange, claim, lower
    names: dict[str, Any] = {each.__name__: each for each in plain}
    names |= {name: getattr(cupy, name) for name in UFUNCS}
    names |= {"min": smaller, "max": larger, "LANES": lanes}
    names["across_warps"] = Intrinsic(f"across_warps<{lanes}>", like_first)
    names["streak"] = Intrinsic("streak", np.int32)
    names["in_any_lane"] = Intrinsic("in_any_lane", np.bool_)
    names["read_once"] = Intrinsic("read_once", lambda vector, index: vector.child_type)
    for name, constant in ("near_vectors", "SHARED_VECTORS"), ("near_matrices", "SHARED_MATRICES"):
        if room := constants.get(constant):
            names[name] = Intrinsic(f"in_shared<{room}>", like_first)
    if constants.get("PACK", 1) > 1:
        names |= pack_operations(constants)
    return names | dict(constants)
