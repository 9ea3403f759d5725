"""A network layer for 13 rows, with every sum held in a vector register.

BLAS spends longer on setting up so small a product than on the product, and its rounding can
depend on a row's place in the batch, which a player's choice must not.
"""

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


def _layer_columns(_: Any, inputs: Any, weights: Any, bias: Any, out: Any, column: Any) -> Any:
    """LANES columns of out = relu(inputs @ weights + bias), for contiguous float32 arrays."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        arrays = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:4], args[:4], strict=True)
        ]
        rows, matrix, offsets, results = (array.data for array in arrays)
        depth, width = cgutils.unpack_tuple(builder, arrays[1].shape)

        def vector_at(data: Any, row: Any) -> Any:
            start = builder.add(builder.mul(row, width), args[4])
            return builder.bitcast(builder.gep(data, [start]), VECTOR.as_pointer())

        start = builder.load(vector_at(offsets, INDEX(0)), align=4, typ=VECTOR)
        # Only AVX-512 has registers for all 13 sums. The results are the same either way.
        wide = has_feature(context, "avx512f")
        for ranks in [range(RANKS)] if wide else [range(5), range(5, 9), range(9, RANKS)]:
            sums = {rank: cgutils.alloca_once_value(builder, start) for rank in ranks}
            with cgutils.for_range(builder, depth) as loop:
                factors = builder.load(vector_at(matrix, loop.index), align=4, typ=VECTOR)
                for rank, total in sums.items():
                    at = builder.add(builder.mul(INDEX(rank), depth), loop.index)
                    number = in_every_lane(builder, builder.load(builder.gep(rows, [at])))
                    multiply_add(builder, number, factors, total)
            for rank, total in sums.items():
                value = builder.load(total)
                rectified = builder.select(builder.fcmp_ordered(">", value, ZEROS), value, ZEROS)
                builder.store(rectified, vector_at(results, INDEX(rank)), align=4)

    return types.void(inputs, weights, bias, out, types.int64), emit


layer_columns: Any = intrinsic(_layer_columns)


@inline_kernel
def layer(inputs: Array, weights: Array, bias: Array, out: Array) -> None:
    """out = relu(inputs @ weights + bias). The width must be a multiple of LANES."""
    for column in range(0, weights.shape[1], LANES):
        layer_columns(inputs, weights, bias, out, column)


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
