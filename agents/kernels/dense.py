"""Small float32 matrix products in vector registers: `layer` for play, `product` for learning.

BLAS takes longer to set up so small a product than to compute it. Its rounding can also depend on
a row's position in the batch, and a player's choice must not.
"""

import functools
import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from chinese_ten_env.engine.intrinsics import has_feature
from chinese_ten_env.engine.jit import inline_kernel
from chinese_ten_env.engine.matching import RANKS
from chinese_ten_env.engine.state import Array

LANES = 16
RELU, LINEAR = np.float32(0), np.float32(-np.inf)
"""The floors that `product` takes."""
_PARTIAL_SUMS = 4
"""Independent sums, so that an addition need not wait for the one before it."""

INDEX = ir.IntType(64)
VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FIRST_LANE = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
ZEROS = ir.Constant(VECTOR, None)


def in_every_lane(builder: Any, number: Any) -> Any:
    one_lane = builder.insert_element(ZEROS, number, INDEX(0))
    return builder.shuffle_vector(one_lane, one_lane, _FIRST_LANE)


def multiply_add(builder: Any, one: Any, other: Any, total: Any) -> None:
    product = builder.fmul(one, other, flags=("contract",))
    builder.store(builder.fadd(builder.load(total), product, flags=("contract",)), total)


class _Columns:
    """Emits loads and stores of LANES columns, for contiguous float32 arrays of one width."""

    def __init__(self, context: Any, builder: Any, kinds: Any, args: Any) -> None:
        """The arguments are inputs, weights[depth, width], bias, out, and the first column."""
        arrays = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(kinds[:4], args[:4], strict=True)
        ]
        self._inputs, self._weights, self._bias, self._out = (array.data for array in arrays)
        self.depth, self._width = cgutils.unpack_tuple(builder, arrays[1].shape)
        self._builder, self._column = builder, args[4]

    def _at(self, data: Any, row: Any, vector: int) -> Any:
        start = self._builder.add(self._builder.mul(row, self._width), self._column)
        place = self._builder.gep(data, [self._builder.add(start, INDEX(vector * LANES))])
        return self._builder.bitcast(place, VECTOR.as_pointer())

    def input(self, index: Any) -> Any:
        number = self._builder.load(self._builder.gep(self._inputs, [index]))
        return in_every_lane(self._builder, number)

    def weights(self, row: Any, vector: int) -> Any:
        return self._builder.load(self._at(self._weights, row, vector), align=4, typ=VECTOR)

    def bias(self, vector: int) -> Any:
        return self._builder.load(self._at(self._bias, INDEX(0), vector), align=4, typ=VECTOR)

    def store(self, row: int, vector: int, value: Any) -> None:
        self._builder.store(value, self._at(self._out, INDEX(row), vector), align=4)


def _emit_tile(builder: Any, columns: _Columns, ranks: range, vectors: range) -> None:
    sums = {
        (rank, vector): cgutils.alloca_once_value(builder, columns.bias(vector))
        for rank in ranks
        for vector in vectors
    }
    with cgutils.for_range(builder, columns.depth) as loop:
        factors = {vector: columns.weights(loop.index, vector) for vector in vectors}
        for rank in ranks:
            number = columns.input(builder.add(builder.mul(INDEX(rank), columns.depth), loop.index))
            for vector in vectors:
                multiply_add(builder, number, factors[vector], sums[rank, vector])
    for (rank, vector), total in sums.items():
        value = builder.load(total)
        is_positive = builder.fcmp_ordered(">", value, ZEROS)
        columns.store(rank, vector, builder.select(is_positive, value, ZEROS))


def _layer_columns(vectors: int) -> Any:
    """An intrinsic for `vectors` times LANES columns of a layer."""

    def typed(_: Any, inputs: Any, weights: Any, bias: Any, out: Any, column: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            columns = _Columns(context, builder, signature.args, args)
            # As many sums as there are registers for. The results are the same either way.
            if has_feature(context, "avx512f"):
                tiles = [(ranks, range(vectors)) for ranks in (range(7), range(7, RANKS))]
            else:
                thirds = range(5), range(5, 9), range(9, RANKS)
                tiles = [(r, range(v, v + 1)) for v in range(vectors) for r in thirds]
            for tile in tiles:
                _emit_tile(builder, columns, *tile)

        return types.void(inputs, weights, bias, out, types.int64), emit

    return intrinsic(typed)


def _row_columns(_: Any, inputs: Any, weights: Any, bias: Any, out: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        columns = _Columns(context, builder, signature.args, args)
        sums = [cgutils.alloca_once_value(builder, ZEROS) for _ in range(_PARTIAL_SUMS)]
        with cgutils.for_range(builder, builder.udiv(columns.depth, INDEX(len(sums)))) as loop:
            for part, total in enumerate(sums):
                at = builder.add(builder.mul(loop.index, INDEX(len(sums))), INDEX(part))
                multiply_add(builder, columns.input(at), columns.weights(at, 0), total)
        parts = map(builder.load, sums)
        columns.store(0, 0, functools.reduce(builder.fadd, parts, columns.bias(0)))

    return types.void(inputs, weights, bias, out, types.int64), emit


def _sum_columns(_: Any, units: Any, out: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        as_layer = [[each[index] for index in (0, 0, 1, 1, 2)] for each in (signature.args, args)]
        columns = _Columns(context, builder, *as_layer)
        rows = (columns.weights(INDEX(rank), 0) for rank in range(RANKS))
        columns.store(0, 0, functools.reduce(builder.fadd, rows))

    return types.void(units, out, types.int64), emit


narrow_columns, wide_columns = _layer_columns(1), _layer_columns(2)
row_columns: Any = intrinsic(_row_columns)
sum_columns: Any = intrinsic(_sum_columns)


@inline_kernel
def layer(inputs: Array, weights: Array, bias: Array, out: Array) -> None:
    """out = relu(inputs @ weights + bias). The width must be a multiple of LANES."""
    width = weights.shape[1]
    for column in range(0, width - LANES, 2 * LANES):
        wide_columns(inputs, weights, bias, out, column)
    if width & LANES:
        narrow_columns(inputs, weights, bias, out, width - LANES)


@inline_kernel
def linear_row(inputs: Array, weights: Array, bias: Array, out: Array) -> None:
    """out = inputs @ weights + bias, for one row. Both sides must be multiples of LANES."""
    for column in range(0, weights.shape[1], LANES):
        row_columns(inputs, weights, bias, out, column)


@inline_kernel
def sum_of_ranks(units: Array, out: Array) -> None:
    for column in range(0, len(out), LANES):
        sum_columns(units, out, column)


_FLOATS = ir.FloatType().as_pointer()
# Four matrices, each with the strides of its rows and columns; then three sizes and the floor.
_PRODUCT = ir.FunctionType(
    ir.VoidType(), [*[_FLOATS, INDEX, INDEX] * 4, *[INDEX] * 3, ir.FloatType()]
)


def _product(_: Any, start: Any, left: Any, right: Any, out: Any, floor: Any) -> Any:
    """out = max(start + left @ right, floor). `start` may be `out`, or one row for all.

    `left` may have any strides. The others' rows must be contiguous, and a multiple of LANES long.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands, shapes = [], []
        for kind, value in zip(signature.args[:4], args[:4], strict=True):
            array = context.make_array(kind)(context, builder, value)
            strides = [
                builder.ashr(n, INDEX(2)) for n in cgutils.unpack_tuple(builder, array.strides)
            ]
            operands += [array.data, *[INDEX(0), *strides][-2:]]
            shapes.append(cgutils.unpack_tuple(builder, array.shape))
        function = cgutils.get_or_insert_function(builder.module, _PRODUCT, "chinese_ten_product")
        if not function.blocks:
            _define_product(
                function, (12, 6, 2, 1) if has_feature(context, "avx512f") else (6, 2, 1)
            )
        builder.call(function, [*operands, *shapes[1], shapes[2][1], args[4]])

    return types.void(start, left, right, out, types.float32), emit


def _define_product(function: Any, heights: tuple[int, ...]) -> None:
    """Work through `out` in tiles whose sums all fit in registers, the tallest first."""
    function.linkage = "linkonce_odr"
    function.attributes.add("noinline")
    builder = ir.IRBuilder(function.append_basic_block())
    start, left, right, out = (function.args[at : at + 3] for at in range(0, 12, 3))
    rows, depth, width, floor = function.args[12:]

    def vector_at(matrix: Any, row: Any, column: Any) -> Any:
        place = builder.add(builder.mul(row, matrix[1]), column)
        return builder.bitcast(builder.gep(matrix[0], [place]), VECTOR.as_pointer())

    def tile(tile_rows: list[Any], column: Any) -> None:
        firsts = [
            builder.load(vector_at(start, row, column), align=4, typ=VECTOR) for row in tile_rows
        ]
        sums = [cgutils.alloca_once_value(builder, first) for first in firsts]
        lefts = [builder.gep(left[0], [builder.mul(row, left[1])]) for row in tile_rows]
        with cgutils.for_range(builder, depth) as term:
            factors = builder.load(vector_at(right, term.index, column), align=4, typ=VECTOR)
            offset = builder.mul(term.index, left[2])
            for numbers, total in zip(lefts, sums, strict=True):
                number = in_every_lane(builder, builder.load(builder.gep(numbers, [offset])))
                multiply_add(builder, number, factors, total)
        floors = in_every_lane(builder, floor)
        for row, total in zip(tile_rows, sums, strict=True):
            value = builder.load(total)  # A NaN stays one.
            value = builder.select(builder.fcmp_ordered("<", value, floors), floors, value)
            builder.store(value, vector_at(out, row, column), align=4)

    done = INDEX(0)
    for height in heights:
        end = builder.sub(rows, builder.srem(builder.sub(rows, done), INDEX(height)))
        with (
            cgutils.for_range_slice(builder, INDEX(0), width, INDEX(LANES)) as (column, _),
            cgutils.for_range_slice(builder, done, end, INDEX(height)) as (top, _),
        ):
            tile([builder.add(top, INDEX(below)) for below in range(height)], column)
        done = end
    builder.ret_void()


def _dot(_: Any, one: Any, other: Any) -> Any:
    """The dot product of contiguous vectors that are a multiple of LANES long."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        arrays = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, args, strict=True)
        ]
        total = cgutils.alloca_once_value(builder, ZEROS)
        with cgutils.for_range_slice(builder, INDEX(0), arrays[0].nitems, INDEX(LANES)) as (at, _):
            places = (
                builder.bitcast(builder.gep(a.data, [at]), VECTOR.as_pointer()) for a in arrays
            )
            first, second = (builder.load(place, align=4, typ=VECTOR) for place in places)
            multiply_add(builder, first, second, total)
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), VECTOR])
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        add_up = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(
            add_up, [ir.FloatType()(-0.0), builder.load(total)], fastmath=("reassoc",)
        )

    return types.float32(one, other), emit


product: Any = intrinsic(_product)
dot: Any = intrinsic(_dot)


def aligned_empty(*shape: int) -> Array:
    """Floats that start on a cache line. NumPy's don't, which slows a layer by a third."""
    size = math.prod(shape)
    room = np.empty(size + LANES, np.float32)
    start = -(room.__array_interface__["data"][0] // 4) % LANES
    return room[start : start + size].reshape(shape)


def aligned(array: Array) -> Array:
    copy = aligned_empty(*array.shape)
    copy[:] = array
    return copy
