"""A network layer for 13 rows, with every sum held in a vector register.

BLAS spends longer on setting up so small a product than on the product, and its rounding can
depend on a row's place in the batch, which a player's choice must not.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from chinese_ten_env.engine.jit import inline_kernel
from chinese_ten_env.engine.matching import RANKS
from chinese_ten_env.engine.state import Array

LANES = 16

_INDEX = ir.IntType(64)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FIRST_LANE = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
_ZEROS = ir.Constant(_VECTOR, None)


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
            return builder.bitcast(builder.gep(data, [start]), _VECTOR.as_pointer())

        start = builder.load(vector_at(offsets, _INDEX(0)), align=4, typ=_VECTOR)
        # Only AVX-512 has registers for all 13 sums. The results are the same either way.
        wide = "+avx512f" in context.codegen().magic_tuple()[2]
        for ranks in [range(RANKS)] if wide else [range(5), range(5, 9), range(9, RANKS)]:
            sums = {rank: cgutils.alloca_once_value(builder, start) for rank in ranks}
            with cgutils.for_range(builder, depth) as loop:
                factors = builder.load(vector_at(matrix, loop.index), align=4, typ=_VECTOR)
                for rank, total in sums.items():
                    at = builder.add(builder.mul(_INDEX(rank), depth), loop.index)
                    number = builder.load(builder.gep(rows, [at]))
                    one_lane = builder.insert_element(_ZEROS, number, _INDEX(0))
                    spread = builder.shuffle_vector(one_lane, one_lane, _FIRST_LANE)
                    product = builder.fmul(spread, factors, flags=("contract",))
                    builder.store(
                        builder.fadd(builder.load(total), product, flags=("contract",)), total
                    )
            for rank, total in sums.items():
                value = builder.load(total)
                rectified = builder.select(builder.fcmp_ordered(">", value, _ZEROS), value, _ZEROS)
                builder.store(rectified, vector_at(results, _INDEX(rank)), align=4)

    return types.void(inputs, weights, bias, out, types.int64), emit


layer_columns: Any = intrinsic(_layer_columns)


@inline_kernel
def layer(inputs: Array, weights: Array, bias: Array, out: Array) -> None:
    """out = relu(inputs @ weights + bias). The width must be a multiple of LANES."""
    for column in range(0, weights.shape[1], LANES):
        layer_columns(inputs, weights, bias, out, column)
