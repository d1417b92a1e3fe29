"""Two operations on rows of C-ordered matrices whose width is a multiple of ``LANES``.

Numba's own loops use vector instructions only from about 32 entries on, and a factor's rows are
mostly shorter. These are for use inside compiled loops.

Each is a Numba *intrinsic*: it is called once, while a loop is compiled, with the types of its
arguments. It returns its signature, and a function that writes its instructions for LLVM.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic
from numpy.typing import DTypeLike

from cvxclust.base.linalg.factors import Array

LANES = 8
_FUSED = ("contract",)  # Lets a product and a sum become one instruction.
_intrinsic: Any = intrinsic  # Its stub does not know that callers leave out the first argument.

Intrinsic = tuple[Signature, Callable[..., ir.Value]]


def padded(block: Array, dtype: DTypeLike | None = None) -> Array:
    """Return the block in C order, with zero columns up to a multiple of ``LANES``.

    It is not copied if it is so already.
    """
    rows, width = block.shape
    if width % LANES == 0:
        return np.ascontiguousarray(block, dtype)
    wider = np.zeros((rows, width + -width % LANES), dtype or block.dtype)
    wider[:, :width] = block
    return wider


def _row(
    context: BaseContext, builder: ir.IRBuilder, kind: types.Array, matrix: ir.Value, row: ir.Value
) -> tuple[ir.Value, ir.Value]:
    """Return a pointer to the row as vectors of ``LANES`` entries, and how many they are."""
    array = context.make_array(kind)(context, builder, matrix)
    width = builder.extract_value(array.shape, 1)
    vector = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    first = builder.gep(array.data, [builder.mul(row, width)])
    return builder.bitcast(first, vector.as_pointer()), builder.udiv(width, width.type(LANES))


def _load(builder: ir.IRBuilder, row: ir.Value, place: ir.Value) -> ir.Value:
    return builder.load(builder.gep(row, [place]), align=4)


def _shuffled(builder: ir.IRBuilder, vector: ir.Value, order: list[int]) -> ir.Value:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), LANES)(order))


@_intrinsic
def dot_rows(
    typing: Context, A: types.Array, i: types.Integer, B: types.Array, j: types.Integer
) -> Intrinsic:
    """``A[i] @ B[j]``."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        a, count = _row(context, builder, A, args[0], args[1])
        b, _ = _row(context, builder, B, args[2], args[3])
        sums = cgutils.alloca_once_value(builder, a.type.pointee([0.0] * LANES))
        with cgutils.for_range(builder, count) as loop:
            product = builder.fmul(*(_load(builder, x, loop.index) for x in (a, b)), flags=_FUSED)
            builder.store(builder.fadd(builder.load(sums), product, flags=_FUSED), sums)
        total = builder.load(sums)
        for half in (4, 2, 1):  # Add the lanes in pairs, until each holds the sum of all.
            swapped = _shuffled(builder, total, [k ^ half for k in range(LANES)])
            total = builder.fadd(total, swapped, flags=_FUSED)
        return builder.extract_element(total, ir.IntType(32)(0))

    return A.dtype(A, types.intp, B, types.intp), generate


@_intrinsic
def add_rows(
    typing: Context,
    A: types.Array,
    i: types.Integer,
    scales: types.UniTuple,
    B: types.Array,
    rows: types.UniTuple,
) -> Intrinsic:
    """``A[i] += sum_k scales[k] * B[rows[k]]``, for two tuples. A[i] is stored only once."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        a, count = _row(context, builder, A, args[0], args[1])
        addends = []
        for scale, j in zip(*(cgutils.unpack_tuple(builder, x) for x in args[2::2]), strict=True):
            first = builder.insert_element(a.type.pointee(None), scale, ir.IntType(32)(0))
            b, _ = _row(context, builder, B, args[3], j)
            addends.append((_shuffled(builder, first, [0] * LANES), b))
        with cgutils.for_range(builder, count) as loop:
            total = None
            for scale, b in addends:
                product = builder.fmul(scale, _load(builder, b, loop.index), flags=_FUSED)
                total = product if total is None else builder.fadd(total, product, flags=_FUSED)
            total = builder.fadd(total, _load(builder, a, loop.index), flags=_FUSED)
            builder.store(total, builder.gep(a, [loop.index]), align=4)
        return context.get_dummy_value()

    tuples = types.UniTuple(A.dtype, len(rows)), types.UniTuple(types.intp, len(rows))
    return types.none(A, types.intp, tuples[0], B, tuples[1]), generate
