"""Bundles on the CPU: the packs of several nodes side by side in one LLVM vector.

They are then converted, masked and added by one instruction each.
"""

import functools
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types

from gpusbm_kernels.compilers import simd
from gpusbm_kernels.compilers.simd import (
    INDEX,
    PackType,
    address,
    convert,
    halved,
    shuffle,
    stored_element,
)

WHOLE = types.int64
WORD_BYTES = 8  # a pack up to this size moves as one integer, from memory straight to its place


def joined(builder: Any, vectors: list[Any]) -> Any:
    """One vector of a power of two of them."""
    if len(vectors) == 1:
        return vectors[0]
    half = len(vectors) // 2
    left, right = joined(builder, vectors[:half]), joined(builder, vectors[half:])
    count = 2 * left.type.count
    return builder.shuffle_vector(left, right, ir.VectorType(INDEX, count)(list(range(count))))


def filled(builder: Any, values: list[Any]) -> Any:
    vector = cgutils.get_null_value(ir.VectorType(values[0].type, len(values)))
    for place, value in enumerate(values):
        vector = builder.insert_element(vector, value, INDEX(place))
    return vector


@functools.cache
def operations(real: type, count: int, packs: int) -> dict[str, Any]:
    """The bundle operations, by name, for so many packs of `count` values of a NumPy type."""
    pack, bundle = (PackType(numba.from_dtype(real), each) for each in (count, count * packs))
    owners = [place // count for place in range(bundle.count)]

    def read(context: Any, builder: Any, kind: Any, values: Any) -> list[Any]:
        """``array[at + i]``, or ``array[at]`` from `stop` on, for each pack's i."""
        (array, at, skip, stop), element, found = values, context.get_value_type(kind.dtype), []
        for step in range(packs):
            i = builder.add(skip, skip.type(step))
            place = builder.add(at, builder.select(builder.icmp_signed("<", i, stop), i, i.type(0)))
            source = address(context, builder, kind, array, place, element)
            found.append(builder.load(source, typ=element))
        return found

    def load_bundle(
        typing: Any, vector: Any, offset: Any, pitch: Any, nodes: Any, at: Any, skip: Any, stop: Any
    ) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            array, first, apart, *listed = values
            element, bits = stored_element(context, vector), count * vector.dtype.bitwidth
            is_word = bits <= 8 * WORD_BYTES
            moved, loaded = ir.IntType(bits) if is_word else ir.VectorType(element, count), []
            for node in read(context, builder, nodes, listed):
                place = builder.add(builder.mul(builder.zext(node, apart.type), apart), first)
                source = address(context, builder, vector, array, place, moved)
                loaded.append(builder.load(source, align=1, typ=moved))
            whole = (filled if is_word else joined)(builder, loaded)
            stored = builder.bitcast(whole, ir.VectorType(element, bundle.count))
            return convert(builder, stored, bundle.element)

        return bundle(vector, WHOLE, WHOLE, nodes, WHOLE, WHOLE, WHOLE), lower

    def spread_bundle(typing: Any, vector: Any, at: Any, skip: Any, stop: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            each = filled(builder, read(context, builder, vector, values))
            return shuffle(builder, convert(builder, each, bundle.element), owners)

        return bundle(vector, WHOLE, WHOLE, WHOLE), lower

    def zero_bundle(typing: Any) -> Any:
        return bundle(), lambda *_: cgutils.get_null_value(bundle.vector)

    def cut_bundle(typing: Any, value: Any, skip: Any, stop: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            start, end = (
                shuffle(builder, filled(builder, [builder.trunc(each, INDEX)]), [0] * bundle.count)
                for each in values[1:]
            )
            kept = builder.icmp_signed("<", builder.add(start, start.type(owners)), end)
            return builder.select(kept, values[0], cgutils.get_null_value(bundle.vector))

        return bundle(bundle, WHOLE, WHOLE), lower

    def fold_bundle(typing: Any, value: Any) -> Any:
        return pack(bundle), lambda _, builder, __, values: halved(builder, values[0], count)

    named = load_bundle, spread_bundle, zero_bundle, cut_bundle, fold_bundle
    whole = simd.operations(real, bundle.count)  # a bundle is a wider pack
    adjacent = {"load_adjacent": whole["load"], "store_bundle": whole["store"]}
    return {each.__name__: numba.extending.intrinsic(each) for each in named} | adjacent
