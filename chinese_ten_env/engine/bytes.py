"""Rows of bytes: room for one on the stack, copying it, and writing it past the cache."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

STREAM_ALIGNMENT = 16

_INDEX = ir.IntType(64)
_PIECE = ir.VectorType(_INDEX, STREAM_ALIGNMENT // 8)
_COPIED = ir.VectorType(ir.IntType(8), 32)
_BYTES = types.Array(types.uint8, 1, "C")


def _on_stack(_: Any, size: Any) -> Any:
    """An array of a constant number of bytes, which lasts until the kernel returns."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = cgutils.alloca_once(builder, ir.IntType(8), size.literal_value)
        data.align = 64
        array = context.make_array(_BYTES)(context, builder)
        shape, strides = [_INDEX(size.literal_value)], [_INDEX(1)]
        populate_array(array, data, shape, strides, itemsize=1, meminfo=None)
        return array._getvalue()

    return _BYTES(size), emit


def _copy_bytes(_: Any, source: Any, target: Any, start: Any, stop: Any) -> Any:
    """target[start:stop] = source[start:stop], for constant bounds 32 or more apart."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        arrays = [context.make_array(_BYTES)(context, builder, value) for value in args[:2]]
        last = stop.literal_value - _COPIED.count
        for offset in (*range(start.literal_value, last, _COPIED.count), last):
            places = (builder.gep(array.data, [_INDEX(offset)]) for array in arrays)
            here, there = (builder.bitcast(place, _COPIED.as_pointer()) for place in places)
            builder.store(builder.load(here, align=1, typ=_COPIED), there, align=1)

    return types.void(_BYTES, _BYTES, start, stop), emit


def _stream(_: Any, source: Any, target: Any) -> Any:
    """Copy bytes past the cache: a plain store would first read its line from memory.

    Both arrays must start and end on a multiple of STREAM_ALIGNMENT.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        arrays = [context.make_array(_BYTES)(context, builder, value) for value in args]
        pieces = [builder.bitcast(array.data, _PIECE.as_pointer()) for array in arrays]
        nontemporal = builder.module.add_metadata([ir.IntType(32)(1)])
        count = builder.udiv(arrays[0].nitems, _INDEX(STREAM_ALIGNMENT))
        with cgutils.for_range(builder, count) as loop:
            here, there = (builder.gep(piece, [loop.index]) for piece in pieces)
            store = builder.store(builder.load(here, typ=_PIECE), there, align=STREAM_ALIGNMENT)
            store.set_metadata("nontemporal", nontemporal)

    return types.void(_BYTES, _BYTES), emit


def _finish_streaming(_: Any) -> Any:
    """Let other threads see what was streamed."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.fence("seq_cst")

    return types.void(), emit


on_stack: Any = intrinsic(prefer_literal=True)(_on_stack)
copy_bytes: Any = intrinsic(prefer_literal=True)(_copy_bytes)
stream: Any = intrinsic(_stream)
finish_streaming: Any = intrinsic(_finish_streaming)
