"""Machine instructions that Numba does not offer.

They work on the bits of a card set, on a plane (an array with one byte for each card), and on rows
of bytes. Each function returns a signature and an `emit` that writes the LLVM code.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

STREAM_ALIGNMENT = 16

_WORD = ir.IntType(64)
_LANES = 32
_HALF = ir.VectorType(ir.IntType(8), _LANES)
# LLVM works through a vector of 52 bytes one by one, so a plane is two halves that overlap.
_HALVES = (0, 52 - _LANES)
_PIECE = ir.VectorType(_WORD, STREAM_ALIGNMENT // 8)
_BYTES = types.Array(types.uint8, 1, "C")

# Typed as Any, since a kernel calls an intrinsic without its first parameter.
_intrinsic: Any = intrinsic
_literal_intrinsic: Any = intrinsic(prefer_literal=True)


def has_feature(context: Any, name: str) -> bool:
    """Whether the target processor has the instruction set `name`, such as "bmi2"."""
    return f"+{name}" in context.codegen().magic_tuple()[2].split(",")


def _half_at(context: Any, builder: Any, kind: Any, array: Any, start: Any, half: int) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [builder.add(start, _WORD(half))]), _HALF.as_pointer())


def _lanes(indices: list[int]) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(32), len(indices)), indices)


@_intrinsic
def count(_: Any, cards: Any) -> Any:
    """The number of cards in a set."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), emit


@_intrinsic
def lowest(_: Any, cards: Any) -> Any:
    """The lowest card in a set; 64 if it is empty."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.Constant(ir.IntType(1), 0))

    return types.int64(types.int64), emit


@_intrinsic
def nth_card(_: Any, cards: Any, n: Any) -> Any:
    """The n-th lowest card of a set, counted from 0."""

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


@_intrinsic
def reverse_bits(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitreverse(args[0])

    return types.int64(types.int64), emit


def _in_every_lane(builder: Any, number: Any) -> Any:
    byte = builder.trunc(number, ir.IntType(8))
    first = builder.insert_element(_HALF(None), byte, _WORD(0))
    return builder.shuffle_vector(first, first, _lanes([0] * _LANES))


def _marked(builder: Any, cards: Any, half: int, mark: Any, elsewhere: Any) -> Any:
    """Half of a plane, with `mark` for each card of the set and `elsewhere` for the others."""
    words = ir.VectorType(_WORD, _LANES // 8)
    first = builder.insert_element(words(None), cards, _WORD(0))
    octets = builder.bitcast(builder.shuffle_vector(first, first, _lanes([0] * words.count)), _HALF)
    # Each group of 16 lanes reads its own copy of the set, since AVX2 shuffles within 16 bytes.
    own = [lane // 16 * 16 + (half + lane) // 8 for lane in range(_LANES)]
    bits = _HALF([1 << (half + lane) % 8 for lane in range(_LANES)])
    spread = builder.and_(builder.shuffle_vector(octets, octets, _lanes(own)), bits)
    return builder.select(
        builder.icmp_unsigned("==", spread, bits), _in_every_lane(builder, mark), elsewhere
    )


@_intrinsic
def write_cards(_: Any, out: Any, start: Any, cards: Any) -> Any:
    """out[start + card] = 1 if card is in the set, else 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        for half in _HALVES:
            marks = _marked(builder, args[2], half, _WORD(1), _HALF(None))
            builder.store(marks, _half_at(context, builder, out, args[0], args[1], half), align=1)

    return types.void(out, types.int64, types.int64), emit


@_intrinsic
def write_marks(_: Any, out: Any, start: Any, marked: Any, mark: Any, others: Any) -> Any:
    """out[start + card] = mark if card is in `marked`, else 1 if it is in `others`, else 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        for half in _HALVES:
            plain = _marked(builder, args[4], half, _WORD(1), _HALF(None))
            marks = _marked(builder, args[2], half, args[3], plain)
            builder.store(marks, _half_at(context, builder, out, args[0], args[1], half), align=1)

    return types.void(out, types.int64, types.int64, types.int64, types.int64), emit


@_intrinsic
def read_cards(_: Any, source: Any, start: Any) -> Any:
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


@_intrinsic
def write_bit_field(_: Any, out: Any, start: Any, numbers: Any, shift: Any, mask: Any) -> Any:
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


@_literal_intrinsic
def on_stack(_: Any, size: Any) -> Any:
    """An array of a constant number of bytes, which lasts until the kernel returns."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = cgutils.alloca_once(builder, ir.IntType(8), size.literal_value)
        data.align = 64
        array = context.make_array(_BYTES)(context, builder)
        shape, strides = [_WORD(size.literal_value)], [_WORD(1)]
        populate_array(array, data, shape, strides, itemsize=1, meminfo=None)
        return array._getvalue()

    return _BYTES(size), emit


@_literal_intrinsic
def copy_bytes(_: Any, source: Any, target: Any, start: Any, stop: Any) -> Any:
    """target[start:stop] = source[start:stop], for constant bounds 32 or more apart."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        arrays = [context.make_array(_BYTES)(context, builder, value) for value in args[:2]]
        last = stop.literal_value - _HALF.count
        for offset in (*range(start.literal_value, last, _HALF.count), last):
            places = (builder.gep(array.data, [_WORD(offset)]) for array in arrays)
            here, there = (builder.bitcast(place, _HALF.as_pointer()) for place in places)
            builder.store(builder.load(here, align=1, typ=_HALF), there, align=1)

    return types.void(_BYTES, _BYTES, start, stop), emit


@_intrinsic
def stream(_: Any, source: Any, target: Any) -> Any:
    """Copy bytes with non-temporal stores. A plain store first reads its line into the cache.

    Both arrays must start and end on a multiple of STREAM_ALIGNMENT.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        arrays = [context.make_array(_BYTES)(context, builder, value) for value in args]
        pieces = [builder.bitcast(array.data, _PIECE.as_pointer()) for array in arrays]
        nontemporal = builder.module.add_metadata([ir.IntType(32)(1)])
        count = builder.udiv(arrays[0].nitems, _WORD(STREAM_ALIGNMENT))
        with cgutils.for_range(builder, count) as loop:
            here, there = (builder.gep(piece, [loop.index]) for piece in pieces)
            store = builder.store(builder.load(here, typ=_PIECE), there, align=STREAM_ALIGNMENT)
            store.set_metadata("nontemporal", nontemporal)

    return types.void(_BYTES, _BYTES), emit


@_intrinsic
def finish_streaming(_: Any) -> Any:
    """A memory fence, so that other threads see what `stream` wrote."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.fence("seq_cst")

    return types.void(), emit
