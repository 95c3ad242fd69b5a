"""Formulas that are written once, for the simulator's kernels and for ONNX.

A formula is plain Python that computes with + - * / and the functions here. Called on tensors it is torch
code. `compiled` calls it on stand-ins that emit machine instructions, so its loops, tables and dictionaries
cost nothing when the kernel runs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rayjam.jamming.kernels.lanes import Lanes
from rayjam.jamming.kernels.rows import VECTOR

NUMBER = ir.FloatType()
LANES = ir.VectorType(NUMBER, VECTOR)


def _arithmetic(name: str, is_reflected: bool = False) -> Callable[["_Emitted", Any], "_Emitted"]:
    def method(self: "_Emitted", other: Any) -> "_Emitted":
        operands = self.alike(other)[:: -1 if is_reflected else 1]
        return _Emitted(self.builder, getattr(self.builder, name)(*operands, flags=["contract"]))

    return method


@dataclass
class _Emitted:
    """A single-precision number, or VECTOR of them, in the code that is being generated."""

    builder: Any
    value: Any

    __add__ = __radd__ = _arithmetic("fadd")
    __mul__ = __rmul__ = _arithmetic("fmul")
    __sub__, __rsub__ = _arithmetic("fsub"), _arithmetic("fsub", True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv"), _arithmetic("fdiv", True)

    def __abs__(self) -> "_Emitted":
        return self.call("fabs", self.value.type)

    def alike(self, other: Any) -> list[Any]:
        """Both values, as lanes if either is."""
        pair = [self.value, other.value if isinstance(other, _Emitted) else NUMBER(float(other))]
        return pair if pair[0].type == pair[1].type else [self.spread(one) for one in pair]

    def spread(self, value: Any) -> Any:
        if value.type == LANES:
            return value
        first = self.builder.insert_element(LANES(None), value, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), VECTOR)(None))

    def choose(self, comparison: str, other: Any) -> "_Emitted":
        own, its = self.alike(other)
        return _Emitted(
            self.builder, self.builder.select(self.builder.fcmp_ordered(comparison, own, its), own, its)
        )

    def call(self, name: str, result: Any, *before: Any) -> "_Emitted":
        args, suffix = [*before, self.value], f"v{VECTOR}f32" if self.value.type == LANES else "f32"
        signature = ir.FunctionType(result, [arg.type for arg in args])
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}.{suffix}")
        return _Emitted(self.builder, self.builder.call(function, args, fastmath=["reassoc", "nnan", "nsz"]))


def larger(value: Any, other: Any) -> Any:
    return value.choose(">", other) if isinstance(value, _Emitted) else value.clamp(min=other)


def smaller(value: Any, other: Any) -> Any:
    return value.choose("<", other) if isinstance(value, _Emitted) else value.clamp(max=other)


def clipped(value: Any, low: float, high: float) -> Any:
    return smaller(larger(value, low), high) if isinstance(value, _Emitted) else value.clamp(low, high)


def softsign(value: Any) -> Any:
    """x / (1 + |x|), which squashes into (-1, 1) with no exponential."""
    return value / (1 + abs(value))


def is_above(value: Any, other: Any) -> Any:
    """1.0 or 0.0."""
    return _compared(">", value, other) if isinstance(value, _Emitted) else (value > other).float()


def is_below(value: Any, other: Any) -> Any:
    return _compared("<", value, other) if isinstance(value, _Emitted) else (value < other).float()


def is_equal(value: Any, other: Any) -> Any:
    return _compared("==", value, other) if isinstance(value, _Emitted) else (value == other).float()


def lane_sum(lanes: Any) -> Any:
    return lanes.call("vector.reduce.fadd", NUMBER, NUMBER(0))


def lane_minimum(lanes: Any) -> Any:
    return lanes.call("vector.reduce.fmin", NUMBER)


def _compared(comparison: str, value: _Emitted, other: Any) -> _Emitted:
    own, its = value.alike(other)
    return _Emitted(
        value.builder, value.builder.uitofp(value.builder.fcmp_ordered(comparison, own, its), own.type)
    )


def compiled(formula: Callable[..., Any]) -> Any:
    """The formula as a function that a kernel can call on numbers, lanes, and tuples of either.

    It returns one value or a tuple. In a tuple that holds any lanes, numbers become lanes.
    """

    def emit(context: Any, builder: Any, kinds: Any, args: Any) -> tuple[Any, Any]:
        def taken(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                return [taken(part, builder.extract_value(value, i)) for i, part in enumerate(kind)]
            is_lanes = isinstance(kind, Lanes)
            return _Emitted(builder, value if is_lanes else context.cast(builder, value, kind, types.float32))

        result = formula(*taken(kinds, args))
        parts = [result] if isinstance(result, _Emitted) else list(result)
        has_lanes = any(part.value.type == LANES for part in parts)
        values = [part.spread(part.value) if has_lanes else part.value for part in parts]
        kind = Lanes(types.float32, VECTOR) if has_lanes else types.float32
        if isinstance(result, _Emitted):
            return kind, values[0]
        return types.UniTuple(kind, len(values)), cgutils.pack_array(builder, values)

    @intrinsic
    def call(typing: Any, *args: Any) -> Any:
        from numba.core.registry import cpu_target

        # The result's type is found by emitting the code once, into a function that is thrown away.
        kinds, context = types.StarArgTuple.from_types(args), cpu_target.target_context
        draft = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), [context.get_value_type(kinds)]), "f")
        kind, _ = emit(context, ir.IRBuilder(draft.append_basic_block()), kinds, draft.args[0])
        return kind(kinds), lambda context, builder, _, given: emit(context, builder, kinds, given[0])[1]

    return call
