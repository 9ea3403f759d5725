"""Machine instructions that Numba does not offer: on bits, and on a byte for each card at once."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_WORD = ir.IntType(64)
_LANES = 32
_HALF = ir.VectorType(ir.IntType(8), _LANES)
# LLVM works through a vector of 52 bytes one by one, so a plane is two halves that overlap.
_HALVES = (0, 52 - _LANES)


def has_feature(context: Any, name: str) -> bool:
    """Whether the processor that is compiled for has it."""
    return f"+{name}" in context.codegen().magic_tuple()[2].split(",")


def _half_at(context: Any, builder: Any, kind: Any, array: Any, start: Any, half: int) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [builder.add(start, _WORD(half))]), _HALF.as_pointer())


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


def _nth_card(_: Any, cards: Any, n: Any) -> Any:
    """The card of a set that has n lower ones."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if has_feature(context, "bmi2"):
            kind = ir.FunctionType(_WORD, [_WORD, _WORD])
            deposit = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.bmi.pdep.64")
            chosen = builder.call(deposit, [builder.shl(_WORD(1), args[1]), args[0]])
            return builder.cttz(builder.or_(chosen, _WORD(1 << 63)), ir.IntType(1)(1))
        card = _WORD(0)
        for width in (32, 16, 8, 4, 2, 1):
            further = builder.add(card, _WORD(width))
            below = builder.and_(args[0], builder.sub(builder.shl(_WORD(1), further), _WORD(1)))
            fits = builder.icmp_signed("<=", builder.ctpop(below), args[1])
            card = builder.select(fits, further, card)
        return card

    return types.int64(types.int64, types.int64), emit


def _reverse_bits(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitreverse(args[0])

    return types.int64(types.int64), emit


def _in_every_lane(builder: Any, number: Any) -> Any:
    byte = builder.trunc(number, ir.IntType(8))
    first = builder.insert_element(_HALF(None), byte, _WORD(0))
    return builder.shuffle_vector(first, first, _lanes([0] * _LANES))


def _marked(builder: Any, cards: Any, half: int, mark: Any, elsewhere: Any) -> Any:
    words = ir.VectorType(_WORD, _LANES // 8)
    first = builder.insert_element(words(None), cards, _WORD(0))
    octets = builder.bitcast(builder.shuffle_vector(first, first, _lanes([0] * words.count)), _HALF)
    # Each 16 lanes draw on a copy of their own, since AVX2 shuffles within 16 bytes.
    own = [lane // 16 * 16 + (half + lane) // 8 for lane in range(_LANES)]
    bits = _HALF([1 << (half + lane) % 8 for lane in range(_LANES)])
    spread = builder.and_(builder.shuffle_vector(octets, octets, _lanes(own)), bits)
    return builder.select(
        builder.icmp_unsigned("==", spread, bits), _in_every_lane(builder, mark), elsewhere
    )


def _write_cards(_: Any, out: Any, start: Any, cards: Any) -> Any:
    """out[start + card] = 1 if card is in the set, else 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        for half in _HALVES:
            marks = _marked(builder, args[2], half, _WORD(1), _HALF(None))
            builder.store(marks, _half_at(context, builder, out, args[0], args[1], half), align=1)

    return types.void(out, types.int64, types.int64), emit


def _write_marks(_: Any, out: Any, start: Any, marked: Any, mark: Any, others: Any) -> Any:
    """out[start + card] = mark if card is in `marked`, else 1 if it is in `others`, else 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        for half in _HALVES:
            plain = _marked(builder, args[4], half, _WORD(1), _HALF(None))
            marks = _marked(builder, args[2], half, args[3], plain)
            builder.store(marks, _half_at(context, builder, out, args[0], args[1], half), align=1)

    return types.void(out, types.int64, types.int64, types.int64, types.int64), emit


def _read_cards(_: Any, source: Any, start: Any) -> Any:
    """The set of cards for which source[start + card] is not 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cards = _WORD(0)
        for half in _HALVES:
            marks = builder.load(
                _half_at(context, builder, source, args[0], args[1], half), align=1, typ=_HALF
            )
            bits = builder.bitcast(
                builder.icmp_unsigned("!=", marks, _HALF(None)), ir.IntType(_LANES)
            )
            cards = builder.or_(cards, builder.shl(builder.zext(bits, _WORD), _WORD(half)))
        return cards

    return types.int64(source, types.int64), emit


def _write_bit_field(_: Any, out: Any, start: Any, numbers: Any, shift: Any, mask: Any) -> Any:
    """out[start + card] = numbers[card] >> shift & mask, for one-byte numbers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shift, mask = (_in_every_lane(builder, number) for number in args[3:])
        for half in _HALVES:
            source = _half_at(context, builder, numbers, args[2], _WORD(0), half)
            field = builder.and_(
                builder.lshr(builder.load(source, align=1, typ=_HALF), shift), mask
            )
            builder.store(field, _half_at(context, builder, out, args[0], args[1], half), align=1)

    return types.void(out, types.int64, numbers, types.int64, types.int64), emit


count: Any = intrinsic(_count)
lowest: Any = intrinsic(_lowest)
nth_card: Any = intrinsic(_nth_card)
reverse_bits: Any = intrinsic(_reverse_bits)
write_cards: Any = intrinsic(_write_cards)
write_marks: Any = intrinsic(_write_marks)
read_cards: Any = intrinsic(_read_cards)
write_bit_field: Any = intrinsic(_write_bit_field)
