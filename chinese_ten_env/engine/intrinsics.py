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


def _in_every_lane(builder: Any, number: Any) -> Any:
    byte = builder.trunc(number, ir.IntType(8))
    first = builder.insert_element(ir.Constant(_PLANE, None), byte, _WORD(0))
    return builder.shuffle_vector(first, first, _lanes([0] * 52))


def _marked(builder: Any, cards: Any, mark: Any, elsewhere: Any) -> Any:
    bits = builder.bitcast(cards, ir.VectorType(ir.IntType(1), 64))
    in_set = builder.shuffle_vector(bits, bits, _lanes(list(range(52))))
    return builder.select(in_set, _in_every_lane(builder, mark), elsewhere)


def _write_cards(_: Any, out: Any, start: Any, cards: Any) -> Any:
    """out[start + card] = 1 if card is in the set, else 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        plane = _marked(builder, args[2], _WORD(1), ir.Constant(_PLANE, None))
        builder.store(plane, _plane_pointer(context, builder, out, args[0], args[1]), align=1)

    return types.void(out, types.int64, types.int64), emit


def _write_marks(_: Any, out: Any, start: Any, marked: Any, mark: Any, others: Any) -> Any:
    """out[start + card] = mark if card is in `marked`, else 1 if it is in `others`, else 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        plain = _marked(builder, args[4], _WORD(1), ir.Constant(_PLANE, None))
        plane = _marked(builder, args[2], args[3], plain)
        builder.store(plane, _plane_pointer(context, builder, out, args[0], args[1]), align=1)

    return types.void(out, types.int64, types.int64, types.int64, types.int64), emit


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
        source = _plane_pointer(context, builder, numbers, args[2], _WORD(0))
        shifted = builder.lshr(
            builder.load(source, align=1, typ=_PLANE), _in_every_lane(builder, args[3])
        )
        plane = builder.and_(shifted, _in_every_lane(builder, args[4]))
        builder.store(plane, _plane_pointer(context, builder, out, args[0], args[1]), align=1)

    return types.void(out, types.int64, numbers, types.int64, types.int64), emit


count: Any = intrinsic(_count)
lowest: Any = intrinsic(_lowest)
write_cards: Any = intrinsic(_write_cards)
write_marks: Any = intrinsic(_write_marks)
read_cards: Any = intrinsic(_read_cards)
write_bit_field: Any = intrinsic(_write_bit_field)
