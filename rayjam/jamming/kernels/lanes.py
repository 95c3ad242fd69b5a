"""Short vectors as Numba values, which live in the CPU's vector registers.

Left to itself the compiler keeps a running sum of 50 numbers in memory, which is several times slower.
LLVM lowers these to whatever vector unit the CPU has. Nothing here checks bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

CACHE_LINE = 64


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        self.padded = 1 << (count - 1).bit_length()  # LLVM splits other lengths into single numbers
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(
            manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.padded)
        )


def _masked(
    context: Any, builder: Any, array_type: Any, array: Any, start: Any, lanes: Lanes, value: Any
) -> Any:
    """Store `value`, or load if it is None, touching only the lanes that are not padding."""
    kind, flag = context.get_value_type(lanes), ir.IntType(1)
    element = builder.gep(context.make_array(array_type)(context, builder, array).data, [start])
    mask = ir.VectorType(flag, lanes.padded)([int(lane < lanes.count) for lane in range(lanes.padded)])
    place = [builder.bitcast(element, kind.as_pointer()), ir.IntType(32)(4), mask]
    verb, result, args = (
        ("load", kind, [*place, kind(None)]) if value is None else ("store", ir.VoidType(), [value, *place])
    )
    name = f"llvm.masked.{verb}.v{lanes.padded}f{lanes.dtype.bitwidth}.p0"
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _splat(context: Any, builder: Any, value: Any, value_type: Any, lanes: Lanes) -> Any:
    if value_type == lanes:
        return value
    kind, index = context.get_value_type(lanes), ir.IntType(32)
    first = builder.insert_element(
        kind(None), context.cast(builder, value, value_type, lanes.dtype), index(0)
    )
    return builder.shuffle_vector(first, first, ir.VectorType(index, lanes.padded)(None))


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, start: Any, count: Any) -> Any:
    """`count` (a constant) elements of a contiguous array, from the flat position `start`."""
    lanes = Lanes(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _masked(context, builder, array, args[0], args[1], lanes, None)

    return lanes(array, types.intp, count), emit


@intrinsic(prefer_literal=True)
def filled(typing: Any, value: Any, count: Any) -> Any:
    """`count` (a constant) copies of a floating-point number."""
    lanes = Lanes(value, count.literal_value)
    return lanes(value, count), lambda context, builder, _, args: _splat(
        context, builder, args[0], value, lanes
    )


@intrinsic
def store(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _masked(context, builder, array, args[0], args[1], lanes, args[2])

    return types.void(array, types.intp, lanes), emit


@intrinsic
def add_scaled(typing: Any, total: Any, scale: Any, lanes: Any) -> Any:
    """total + scale × lanes, where the scale is one number or lanes too."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.fmul(_splat(context, builder, args[1], scale, lanes), args[2], flags=["contract"])
        return builder.fadd(args[0], product, flags=["contract"])

    return lanes(total, scale, lanes), emit


@intrinsic
def at_least(typing: Any, lanes: Any, floor: Any) -> Any:
    """max(lanes, floor); NaN stays NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bound = _splat(context, builder, args[1], floor, lanes)
        return builder.select(builder.fcmp_ordered("<", args[0], bound), bound, args[0])

    return lanes(lanes, floor), emit


@intrinsic
def summed_product(typing: Any, first: Any, second: Any) -> Any:
    """The dot product."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        number = context.get_value_type(first.dtype)
        name = f"llvm.vector.reduce.fadd.v{first.padded}f{first.dtype.bitwidth}"
        reduce = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(number, [number, args[0].type]), name
        )
        return builder.call(reduce, [number(0), builder.fmul(*args)], fastmath=["reassoc"])

    return first.dtype(first, second), emit


@intrinsic(prefer_literal=True)
def prefetch(typing: Any, array: Any, start: Any, count: Any) -> Any:
    """Ask for what `load` will read later. A position past the array's end is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        number, byte = ir.IntType(32), ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [byte, number, number, number])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        first = builder.bitcast(
            builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]]), byte
        )
        for offset in range(0, count.literal_value * array.dtype.bitwidth // 8, CACHE_LINE):
            builder.call(hint, [builder.gep(first, [number(offset)]), number(0), number(2), number(1)])

    return types.void(array, types.intp, count), emit


@intrinsic(prefer_literal=True)
def load_before(typing: Any, array: Any, start: Any, end: Any, count: Any) -> Any:
    """`load` from an array of any numbers or flags, as single-precision ones, with 0 from `end` on."""
    lanes = Lanes(types.float32, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        number, stored = ir.IntType(32), context.get_data_type(array.dtype)
        places, kind = (ir.VectorType(one, lanes.padded) for one in (number, stored))
        left = builder.insert_element(
            places(None), builder.trunc(builder.sub(args[2], args[1]), number), number(0)
        )
        mask = builder.icmp_signed(
            "<", places(list(range(lanes.padded))), builder.shuffle_vector(left, left, places(None))
        )
        element = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        given = [builder.bitcast(element, kind.as_pointer()), number(1), mask, kind(None)]
        name = f"llvm.masked.load.v{lanes.padded}{stored.intrinsic_name}.p0"
        function = ir.FunctionType(kind, [one.type for one in given])
        loaded = builder.call(cgutils.get_or_insert_function(builder.module, function, name), given)
        return loaded if array.dtype == lanes.dtype else builder.sitofp(loaded, context.get_value_type(lanes))

    return lanes(array, types.intp, types.intp, count), emit


@intrinsic(prefer_literal=True)
def load_tuple(typing: Any, array: Any, start: Any, length: Any, count: Any) -> Any:
    """`length` loads of `count` elements in a row; both are constants. A `count` of 1 gives plain numbers."""
    size = count.literal_value
    kind = types.UniTuple(Lanes(array.dtype, size) if size > 1 else array.dtype, length.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        places = _places(context, builder, array, args[0], args[1], kind)
        return cgutils.pack_array(builder, [builder.load(place, align=4) for place in places])

    return kind(array, types.intp, length, count), emit


@intrinsic
def store_tuple(typing: Any, array: Any, start: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for index, place in enumerate(_places(context, builder, array, args[0], args[1], values)):
            builder.store(builder.extract_value(args[2], index), place, align=4)

    return types.void(array, types.intp, values), emit


def _places(context: Any, builder: Any, array_type: Any, array: Any, start: Any, kind: Any) -> list[Any]:
    first = builder.gep(context.make_array(array_type)(context, builder, array).data, [start])
    part, size = context.get_value_type(kind.dtype), getattr(kind.dtype, "count", 1)
    return [
        builder.bitcast(builder.gep(first, [start.type(index * size)]), part.as_pointer())
        for index in range(len(kind))
    ]
