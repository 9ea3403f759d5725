"""Products of small float32 matrices, which take BLAS longer to set up than to work out."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from chinese_ten_env.engine.intrinsics import has_feature

from .dense import INDEX, LANES, VECTOR, ZEROS, in_every_lane, multiply_add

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

    def tile(own_rows: list[Any], column: Any) -> None:
        firsts = [
            builder.load(vector_at(start, row, column), align=4, typ=VECTOR) for row in own_rows
        ]
        sums = [cgutils.alloca_once_value(builder, first) for first in firsts]
        lefts = [builder.gep(left[0], [builder.mul(row, left[1])]) for row in own_rows]
        with cgutils.for_range(builder, depth) as term:
            factors = builder.load(vector_at(right, term.index, column), align=4, typ=VECTOR)
            offset = builder.mul(term.index, left[2])
            for numbers, total in zip(lefts, sums, strict=True):
                number = in_every_lane(builder, builder.load(builder.gep(numbers, [offset])))
                multiply_add(builder, number, factors, total)
        floors = in_every_lane(builder, floor)
        for row, total in zip(own_rows, sums, strict=True):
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
    """Of contiguous vectors that are a multiple of LANES long."""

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
