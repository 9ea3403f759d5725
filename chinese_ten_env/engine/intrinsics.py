"""Machine instructions that Numba does not offer: bit counts, and 52 bytes at a stroke."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_WORD = ir.IntType(64)
_PLANE = ir.VectorType(ir.IntType(8), 52)
_WIDE_PLANE = ir.VectorType(ir.IntType(8), 64)


def _plane_pointer(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), _PLANE.as_pointer())


def _lanes(indices: list[int]) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(32), len(indices)), indices)


def _count(_: Any, cards: Any) -> Any:
    """The number of cards in a set."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), emit


def _lowest(_: Any, cards: Any) -> Any:
    """The lowest card in a set; 64 if it is empty."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.Constant(ir.IntType(1), 0))

    return types.int64(types.int64), emit


def _write_cards(_: Any, out: Any, start: Any, cards: Any) -> Any:
    """out[start + card] = 1 if card is in the set, else 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[2], ir.VectorType(ir.IntType(1), 64))
        wide = builder.zext(bits, _WIDE_PLANE)
        plane = builder.shuffle_vector(wide, wide, _lanes(list(range(52))))
        builder.store(plane, _plane_pointer(context, builder, out, args[0], args[1]), align=1)

    return types.void(out, types.int64, types.int64), emit


def _read_cards(_: Any, source: Any, start: Any) -> Any:
    """The set of cards for which source[start + card] is not 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        plane = builder.load(_plane_pointer(context, builder, source, *args), align=1, typ=_PLANE)
        lanes = _lanes([min(lane, 52) for lane in range(64)])
        wide = builder.shuffle_vector(plane, ir.Constant(_PLANE, None), lanes)
        bits = builder.icmp_unsigned("!=", wide, ir.Constant(_WIDE_PLANE, None))
        return builder.bitcast(bits, _WORD)

    return types.int64(source, types.int64), emit


def _write_bit_field(_: Any, out: Any, start: Any, numbers: Any, shift: Any, mask: Any) -> Any:
    """out[start + card] = numbers[card] >> shift & mask, for one-byte numbers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def in_every_lane(number: Any) -> Any:
            byte = builder.trunc(number, ir.IntType(8))
            first = builder.insert_element(ir.Constant(_PLANE, None), byte, _WORD(0))
            return builder.shuffle_vector(first, first, _lanes([0] * 52))

        source = _plane_pointer(context, builder, numbers, args[2], _WORD(0))
        shifted = builder.lshr(builder.load(source, align=1, typ=_PLANE), in_every_lane(args[3]))
        plane = builder.and_(shifted, in_every_lane(args[4]))
        builder.store(plane, _plane_pointer(context, builder, out, args[0], args[1]), align=1)

    return types.void(out, types.int64, numbers, types.int64, types.int64), emit


count: Any = intrinsic(_count)
lowest: Any = intrinsic(_lowest)
write_cards: Any = intrinsic(_write_cards)
read_cards: Any = intrinsic(_read_cards)
write_bit_field: Any = intrinsic(_write_bit_field)
