"""Sums over the columns of two rows, in one fixed order and at the speed of vector instructions.

A compiler vectorises a float sum only if it may reorder it, and then the order depends on the CPU. So the
order is spelled out here, in LLVM's portable vectors: column c goes to lane c mod 16, the upper half of the
lanes is added to the lower until one is left, and the last D mod 16 columns are added one by one.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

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
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _row(context: Any, builder: Any, kind: Any, matrix: Any, number: Any) -> Any:
    """The address of a row of a C-ordered matrix."""
    array = context.make_array(kind)(context, builder, matrix)
    return builder.gep(array.data, [builder.mul(number, builder.extract_value(array.shape, 1))])


def _load(builder: Any, address: Any, stored: Any, sums: Any) -> Any:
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


def _keep_rolled(branch: Any) -> None:
    """Stop LLVM from unrolling a loop, after which it would no longer recognise a sum of bytes."""
    module = branch.module
    hint = module.add_metadata(["llvm.loop.unroll.disable"])
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, hint)  # a loop's metadata starts with itself
    branch.set_metadata("llvm.loop", loop)


def _column_sum(term: Term) -> Any:
    """`total(A, i, B, j, start, stop)` for kernels: Σ term(A[i, c], B[j, c]) over columns start to stop.

    It is an int32 if both matrices are uint8, otherwise a float64.
    """

    def total(_: Any, A: Any, i: Any, B: Any, j: Any, start: Any, stop: Any) -> Any:
        whole = A.dtype == B.dtype == types.uint8
        result, lanes = (types.int32, BYTE_LANES) if whole else (types.float64, FLOAT_LANES)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            rows = [_row(context, builder, A, *arguments[:2]), _row(context, builder, B, *arguments[2:4])]
            stored = [context.get_value_type(kind.dtype) for kind in (A, B)]
            add = builder.add if whole else builder.fadd

            def accumulate(sums: Any, begin: Any, end: Any) -> Any:
                cell = cgutils.alloca_once_value(builder, sums)
                with cgutils.for_range_slice(builder, begin, end, begin.type(sums.type.count)) as (column, _):
                    a, b = (_load(builder, builder.gep(rows[n], [column]), stored[n], sums) for n in (0, 1))
                    builder.store(add(builder.load(cell), term(builder, a, b)), cell)
                    body = builder.block
                _keep_rolled(body.terminator)
                return builder.load(cell)

            first, last = arguments[4:]
            middle = builder.sub(last, builder.urem(builder.sub(last, first), last.type(lanes)))
            sums = accumulate(ir.VectorType(context.get_value_type(result), lanes)(None), first, middle)
            return builder.extract_element(accumulate(_fold(builder, sums), middle, last), INT32(0))

        if A.layout == B.layout == "C":
            return result(A, types.intp, B, types.intp, types.intp, types.intp), emit
        return None

    return intrinsic(total)


def _prefetch(_: Any, A: Any, i: Any, column: Any) -> Any:
    """`prefetch(A, i, column)` for kernels: start bringing `A[i, column]` from memory, without waiting."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.gep(_row(context, builder, A, *arguments[:2]), arguments[2:])
        read, keep, data = INT32(0), INT32(2), INT32(1)
        untyped = builder.bitcast(address, cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), untyped, read, keep, data)

    return types.void(A, types.intp, types.intp), emit


sum_products = _column_sum(_product)
sum_squared_gaps = _column_sum(_squared_gap)
sum_absolute_gaps = _column_sum(_absolute_gap)
prefetch = intrinsic(_prefetch)
