"""Arithmetic on eight numbers at once.

numba vectorises only long loops. A loop over a handful of classes is too short for that.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from ensprune._utils.jit import kernel

LANES = 8


def _define_add_product(typing: Any, out: Any, at: Any, x: Any, i: Any, y: Any, j: Any) -> Any:
    """`out.flat[at:][:8] += x.flat[i:][:8] * y.flat[j:][:8]`, with no check of the bounds."""
    if not all(array.layout == "C" and array.dtype == out.dtype for array in (out, x, y)):
        return None  # numba then reports a typing error

    def write(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = ir.VectorType(context.get_value_type(out.dtype), LANES)
        pointers = [
            builder.bitcast(
                builder.gep(context.make_array(kind)(context, builder, array).data, [offset]),
                vector.as_pointer(),
            )
            for kind, array, offset in zip(signature.args[::2], args[::2], args[1::2], strict=True)
        ]
        total, left, right = (builder.load(pointer, align=1) for pointer in pointers)
        product = builder.fmul(left, right, flags=["contract"])
        builder.store(builder.fadd(total, product, flags=["contract"]), pointers[0], align=1)

    return types.void(out, types.intp, x, types.intp, y, types.intp), write


add_product = intrinsic(_define_add_product)


@kernel
def padded(table: NDArray[Any]) -> NDArray[Any]:
    """Copy an array, with zeros to fill its last axis to whole lanes. A width of 1 stays."""
    width = table.shape[-1]
    if width == 1:
        return table.copy()
    wide = np.zeros((*table.shape[:-1], -(-width // LANES) * LANES), table.dtype)
    narrow, filled = table.reshape(-1, width), wide.reshape(-1, wide.shape[-1])
    for row in range(len(narrow)):
        for k in range(width):
            filled[row, k] = narrow[row, k]
    return wide
