"""Sums over the columns of two rows, in one fixed order and at the speed of vector instructions.

A compiler vectorises a float sum only if it may reorder it, and then the order depends on the CPU. So the
order is spelled out here, in LLVM's portable vectors: column c goes to lane c mod 16, the upper half of the
lanes is added to the lower until one is left, and the last D mod 16 columns are added one by one.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.jit import step

FLOAT_LANES = 16
BYTE_LANES = 64  # one AVX-512 register; integer sums are the same in any order
INT32_COLUMNS = 1 << 15  # this many products of two bytes cannot overflow

INT32 = ir.IntType(32)

# From a builder and two vectors, both of bytes or both of float64: a vector of int32 or of float64.
Term = Callable[[Any, Any, Any], Any]


def _product(builder: Any, a: Any, b: Any) -> Any:
    return builder.mul(_widen(builder, a), _widen(builder, b)) if _whole(a) else builder.fmul(a, b)


def _squared_gap(builder: Any, a: Any, b: Any) -> Any:
    if not _whole(a):
        gap = builder.fsub(a, b)
    else:  # of the two differences, stopped at 0, one is 0 and the other is the gap
        name = f"llvm.usub.sat.v{a.type.count}i8"
        gap = builder.or_(_call(builder, name, a.type, a, b), _call(builder, name, a.type, b, a))
    return _product(builder, gap, gap)


def _absolute_gap(builder: Any, a: Any, b: Any) -> Any:
    if not _whole(a):
        return _call(builder, f"llvm.fabs.v{a.type.count}f64", a.type, builder.fsub(a, b))
    gap = builder.sub(_widen(builder, a), _widen(builder, b))
    return builder.select(builder.icmp_signed("<", gap, gap.type(None)), builder.neg(gap), gap)


def _whole(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.IntType)


def _widen(builder: Any, vector: Any) -> Any:
    return builder.zext(vector, ir.VectorType(INT32, vector.type.count))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(builder.module.declare_intrinsic(name, fnty=signature), arguments)


def _load(builder: Any, sums: Any, address: Any, stored: Any) -> Any:
    """One value for each lane of `sums`: as float64, unless the sums are integers."""
    vector = ir.VectorType(stored, sums.type.count)
    values = builder.load(builder.bitcast(address, vector.as_pointer()), align=1)
    if _whole(sums) or vector == sums.type:
        return values
    return (builder.uitofp if _whole(values) else builder.fpext)(values, sums.type)


def _fold(builder: Any, sums: Any) -> Any:
    """The lanes added into one."""
    if _whole(sums):  # in this form, LLVM finds the instructions that sum bytes
        total = _call(builder, f"llvm.vector.reduce.add.v{sums.type.count}i32", INT32, sums)
        return builder.bitcast(total, ir.VectorType(INT32, 1))
    while half := sums.type.count // 2:
        masks = (ir.VectorType(INT32, half)(list(range(first, first + half))) for first in (0, half))
        sums = builder.fadd(*(builder.shuffle_vector(sums, sums, mask) for mask in masks))
    return sums


def _accumulate(builder: Any, term_at: Callable[[Any], Any], sums: Any, begin: Any, end: Any) -> Any:
    """`sums` plus `term_at(column)`, for the columns from `begin` to `end`, a vector's length apart."""
    entry = builder.block
    head, body, done = (builder.append_basic_block() for _ in range(3))
    builder.branch(head)

    builder.position_at_end(head)
    column, total = builder.phi(begin.type), builder.phi(sums.type)
    column.add_incoming(begin, entry)
    total.add_incoming(sums, entry)
    builder.cbranch(builder.icmp_signed("<", column, end), body, done)

    builder.position_at_end(body)
    total.add_incoming((builder.add if _whole(sums) else builder.fadd)(total, term_at(column)), body)
    column.add_incoming(builder.add(column, begin.type(sums.type.count), flags=["nsw"]), body)
    builder.branch(head)

    builder.position_at_end(done)
    return total


def _column_sum(term: Term) -> Any:
    """`total(A, a, B, b, start, stop)`: Σ term over columns start to stop, of the rows at addresses a and b.

    It is an int32 if both matrices are uint8, otherwise a float64.
    """

    def total(_: Any, A: Any, a: Any, B: Any, b: Any, start: Any, stop: Any) -> Any:
        whole = A.dtype == B.dtype == types.uint8
        result, lanes = (types.int32, BYTE_LANES) if whole else (types.float64, FLOAT_LANES)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            _, a, _, b, first, last = arguments
            stored = [context.get_value_type(kind.dtype) for kind in (A, B)]
            rows = [
                builder.inttoptr(row, kind.as_pointer()) for row, kind in zip((a, b), stored, strict=True)
            ]

            def accumulate(sums: Any, begin: Any, end: Any) -> Any:
                def term_at(column: Any) -> Any:
                    cells = (builder.gep(row, [column]) for row in rows)
                    return term(builder, *map(partial(_load, builder, sums), cells, stored))

                return _accumulate(builder, term_at, sums, begin, end)

            middle = builder.sub(last, builder.urem(builder.sub(last, first), last.type(lanes)))
            sums = accumulate(ir.VectorType(context.get_value_type(result), lanes)(None), first, middle)
            return builder.extract_element(accumulate(_fold(builder, sums), middle, last), INT32(0))

        if A.layout == B.layout == "C":
            return result(A, types.intp, B, types.intp, types.intp, types.intp), emit
        return None

    return intrinsic(total)


def _emit_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    address = builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))
    read, keep, data = INT32(0), INT32(2), INT32(1)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, keep, data)


_products, _squared_gaps, _absolute_gaps = map(_column_sum, (_product, _squared_gap, _absolute_gap))
_prefetch = intrinsic(lambda _, address: (types.void(types.intp), _emit_prefetch))


@step
def _address(A: NumpyArray, i: int) -> int:
    """Where row `i` starts in memory."""
    return np.intp(A.ctypes.data) + np.intp(i) * A.strides[0]  # type: ignore[return-value]


@step
def sum_products(A: NumpyArray, i: int, B: NumpyArray, j: int, start: int, stop: int) -> Any:
    """Σ A[i, c] · B[j, c], over columns `start` to `stop`."""
    return _products(A, _address(A, i), B, _address(B, j), start, stop)


@step
def sum_squared_gaps(A: NumpyArray, i: int, B: NumpyArray, j: int, start: int, stop: int) -> Any:
    """Σ (A[i, c] − B[j, c])², over columns `start` to `stop`."""
    return _squared_gaps(A, _address(A, i), B, _address(B, j), start, stop)


@step
def sum_absolute_gaps(A: NumpyArray, i: int, B: NumpyArray, j: int, start: int, stop: int) -> Any:
    """Σ |A[i, c] − B[j, c]|, over columns `start` to `stop`."""
    return _absolute_gaps(A, _address(A, i), B, _address(B, j), start, stop)


@step
def prefetch(A: NumpyArray, i: int, column: int) -> None:
    """Start bringing `A[i, column]` from memory, without waiting."""
    _prefetch(_address(A, i) + column * A.itemsize)
