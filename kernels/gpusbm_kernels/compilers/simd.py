"""Packs on the CPU: LLVM vectors as a Numba type, with the pack operations of `team`.

Numba has no half-precision type, so such arrays are passed as uint16 and converted here. An array
of uint8 holds the upper byte of each such number.
"""

import functools
import operator
import platform
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from gpusbm_kernels.compilers.arrays import BareArray, joined
from gpusbm_kernels.team import STACK_PACKS

INDEX, BYTE = ir.IntType(32), ir.IntType(8)


def has_half_precision() -> bool:
    """Whether this processor converts half precision itself, and Numba is free to use that."""
    if numba.config.CPU_NAME or numba.config.CPU_FEATURES or not numba.config.ENABLE_AVX:
        return False
    arm = platform.machine().lower() in ("aarch64", "arm64")
    return arm or bool(binding.get_host_cpu_features().get("f16c"))


class PackType(types.Type):  # type: ignore[misc]
    def __init__(self, real: Any, count: int) -> None:
        self.real, self.count = real, count
        self.element = ir.FloatType() if real == types.float32 else ir.DoubleType()
        self.vector = ir.VectorType(self.element, count)
        super().__init__(f"Pack({real}, {count})")


@register_model(PackType)
class PackModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, pack: PackType) -> None:
        super().__init__(manager, pack, pack.vector)


def define_arithmetic(symbol: Any, instruction: str) -> None:
    def typer(left: Any, right: Any) -> Any:
        return left if isinstance(left, PackType) and left == right else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values, flags=["contract"])

    type_callable(symbol)(lambda context: typer)
    lower_builtin(symbol, PackType, PackType)(lower)


define_arithmetic(operator.add, "fadd")
define_arithmetic(operator.sub, "fsub")
define_arithmetic(operator.mul, "fmul")
define_arithmetic(operator.truediv, "fdiv")


def stored_element(context: Any, array: Any) -> Any:
    return ir.HalfType() if array.dtype == types.uint16 else context.get_value_type(array.dtype)


def address(context: Any, builder: Any, array: Any, value: Any, index: Any, pointee: Any) -> Any:
    data = builder.extract_value(value, 0)  # of a `BareArray`
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


def convert(builder: Any, vector: Any, element: Any) -> Any:
    """The vector with another type of element."""
    widths = [ir.HalfType(), ir.FloatType(), ir.DoubleType()]
    source, target = vector.type.element, ir.VectorType(element, vector.type.count)
    if source == element:
        return vector
    if source == BYTE:
        bits, halves = (ir.VectorType(each, target.count) for each in (ir.IntType(16), widths[0]))
        upper = builder.shl(builder.zext(vector, bits), bits([8] * bits.count))
        return convert(builder, builder.bitcast(upper, halves), element)
    if source not in widths:
        return builder.sitofp(vector, target)
    if element not in widths:
        return builder.fptosi(vector, target)
    wider = widths.index(element) > widths.index(source)
    return (builder.fpext if wider else builder.fptrunc)(vector, target)


def shuffle(builder: Any, vector: Any, places: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(INDEX, len(places)), places)
    return builder.shuffle_vector(vector, vector, mask)


def halved(builder: Any, vector: Any, count: int) -> Any:
    """The vector with its halves added, until it has `count` values."""
    while (half := vector.type.count // 2) >= count:
        low, high = list(range(half)), list(range(half, 2 * half))
        vector = builder.fadd(shuffle(builder, vector, low), shuffle(builder, vector, high))
    return vector


@functools.cache
def operations(real: type, count: int) -> dict[str, Any]:
    """The pack operations, by name, for packs of `count` values of a NumPy type."""
    pack = PackType(numba.from_dtype(real), count)
    intrinsic = numba.extending.intrinsic

    def load(typing: Any, vector: Any, index: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            stored = ir.VectorType(stored_element(context, vector), count)
            source = address(context, builder, vector, values[0], values[1], stored)
            return convert(builder, builder.load(source, align=1, typ=stored), pack.element)

        return pack(vector, types.int64), lower

    def store(typing: Any, vector: Any, index: Any, value: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
            stored = convert(builder, values[2], stored_element(context, vector))
            target = address(context, builder, vector, values[0], values[1], stored.type)
            builder.store(stored, target, align=1)

        return types.void(vector, types.int64, pack), lower

    def scatter(typing: Any, vector: Any, index: Any, step: Any, value: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
            element = context.get_value_type(vector.dtype)
            stored = convert(builder, values[3], stored_element(context, vector))
            stored = builder.bitcast(stored, ir.VectorType(element, count))
            place = values[1]
            for i in range(count):
                target = address(context, builder, vector, values[0], place, element)
                builder.store(builder.extract_element(stored, INDEX(i)), target)
                place = builder.add(place, values[2])

        return types.void(vector, types.int64, types.int64, pack), lower

    def scatter_pairs(typing: Any, vector: Any, index: Any, step: Any, one: Any, two: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
            array, place, apart, *packs = values
            halves = [convert(builder, each, stored_element(context, vector)) for each in packs]
            order = [i // 2 + i % 2 * count for i in range(2 * count)]
            zipped = builder.shuffle_vector(*halves, ir.VectorType(INDEX, 2 * count)(order))
            with builder.if_else(builder.icmp_signed("==", apart, apart.type(2))) as (close, far):
                with close:
                    target = address(context, builder, vector, array, place, zipped.type)
                    builder.store(zipped, target, align=1)
                with far:
                    for i in range(count):
                        pair = shuffle(builder, zipped, [2 * i, 2 * i + 1])
                        target = address(context, builder, vector, array, place, pair.type)
                        builder.store(pair, target, align=1)
                        place = builder.add(place, apart)

        return types.void(vector, types.int64, types.int64, pack, pack), lower

    def gather(typing: Any, vector: Any, index: Any, step: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            element = stored_element(context, vector)
            stored, place = cgutils.get_null_value(ir.VectorType(element, count)), values[1]
            for i in range(count):
                source = address(context, builder, vector, values[0], place, element)
                stored = builder.insert_element(stored, builder.load(source, typ=element), INDEX(i))
                place = builder.add(place, values[2])
            return convert(builder, stored, pack.element)

        return pack(vector, types.int64, types.int64), lower

    def spread(typing: Any, value: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            first = builder.insert_element(cgutils.get_null_value(pack.vector), values[0], INDEX(0))
            return shuffle(builder, first, [0] * count)

        return pack(pack.real), lower

    def fold(typing: Any, value: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.extract_element(halved(builder, values[0], 1), INDEX(0))

        return pack.real(pack), lower

    def stack_room(typing: Any) -> Any:
        kind = BareArray(pack.real, 1)

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            room = cgutils.alloca_once(builder, pack.element, STACK_PACKS * count)
            room.align = 64
            return joined(context, builder, kind, [room, ir.IntType(64)(STACK_PACKS * count)])

        return kind(), lower

    def chooser(comparison: str) -> Any:
        def choose(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
            def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                return builder.select(builder.fcmp_ordered(comparison, *values[:2]), *values[2:])

            return pack(pack, pack, pack, pack), lower

        return intrinsic(choose)

    def hint(reuse: int) -> Any:
        def fetch(typing: Any, vector: Any, index: Any) -> Any:
            def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
                place = address(context, builder, vector, values[0], values[1], BYTE)
                kind = ir.FunctionType(ir.VoidType(), [place.type, INDEX, INDEX, INDEX])
                call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
                builder.call(call, [place, INDEX(0), INDEX(reuse), INDEX(1)])  # a read of data

            return types.void(vector, types.int64), lower

        return intrinsic(fetch)

    plain = load, store, scatter, scatter_pairs, gather, spread, fold, stack_room
    named = {each.__name__: intrinsic(each) for each in plain}
    named |= {"if_less": chooser("<"), "if_equal": chooser("==")}
    return named | {"store_whole": named["store"], "prefetch": hint(3), "stream": hint(0)}
