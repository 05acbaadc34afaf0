"""Arithmetic on eight single-precision numbers at once, inside kernels.

numba vectorises only long loops, and a loop over a handful of classes is too short for that.
Arrays here are C-ordered float32. A position counts their cells, and is not checked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("ensprune.lanes")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


register_model(_LanesType)(_LanesModel)
_LANES = _LanesType()


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any, vector: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), vector.as_pointer())


def _define_load(typing: Any, array: Any, at: Any) -> Any:
    """Read eight cells."""

    def write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args[0], args[1], _VECTOR), align=4)

    return _LANES(array, types.intp), write


def _define_store(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    """Write eight cells."""

    def write(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], _VECTOR)
        builder.store(args[2], address, align=4)

    return types.void(array, types.intp, _LANES), write


def _define_add_pair(typing: Any, array: Any, at: Any, source: Any, start: Any) -> Any:
    """Add two neighbouring cells of `source` to two of `array`, for the price of one."""
    pair = ir.VectorType(ir.FloatType(), 2)

    def write(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = _address(context, builder, array, args[0], args[1], pair)
        added = builder.load(_address(context, builder, source, args[2], args[3], pair), align=4)
        builder.store(builder.fadd(builder.load(target, align=4), added), target, align=4)

    return types.void(array, types.intp, source, types.intp), write


def _define_repeat(typing: Any, number: Any) -> Any:
    """Put one number in every lane."""

    def write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _vector(builder, [args[0]] * LANES)

    return _LANES(types.float32), write


def _define_total(typing: Any, lanes: Any) -> Any:
    """Add the lanes up."""

    def write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        for half in (4, 2, 1):
            swapped = ir.VectorType(ir.IntType(32), LANES)([k ^ half for k in range(LANES)])
            vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, swapped))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float32(_LANES), write


def _define_magnitude(typing: Any, lanes: Any) -> Any:
    """Drop the signs."""

    def write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        negative = builder.fcmp_ordered("<", args[0], _VECTOR(None))
        return builder.select(negative, builder.fneg(args[0]), args[0])

    return _LANES(_LANES), write


def _vector(builder: Any, numbers: Any) -> Any:
    vector = ir.VectorType(ir.FloatType(), len(numbers))(ir.Undefined)
    for lane, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, ir.IntType(32)(lane))
    return vector


def _define_operator(function: Any, instruction: str) -> None:
    def result_type(left: Any, right: Any) -> Any:
        return _LANES if left == right == _LANES else None

    def write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args, flags=["contract"])

    type_callable(function)(lambda context: result_type)
    lower_builtin(function, _LANES, _LANES)(write)


load = intrinsic(_define_load)
store = intrinsic(_define_store)
add_pair = intrinsic(_define_add_pair)
repeat = intrinsic(_define_repeat)
total = intrinsic(_define_total)
magnitude = intrinsic(_define_magnitude)
_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
