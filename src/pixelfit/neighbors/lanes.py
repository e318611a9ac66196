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

Term = Callable[[Any, Any, Any, bool], Any]  # (builder, a, b, whether they are integers) -> their term


def _product(builder: Any, a: Any, b: Any, whole: bool) -> Any:
    return builder.mul(a, b) if whole else builder.fmul(a, b)


def _squared_gap(builder: Any, a: Any, b: Any, whole: bool) -> Any:
    gap = builder.sub(a, b) if whole else builder.fsub(a, b)
    return _product(builder, gap, gap, whole)


def _absolute_gap(builder: Any, a: Any, b: Any, whole: bool) -> Any:
    if whole:
        gap = builder.sub(a, b)
        return builder.select(builder.icmp_signed("<", gap, gap.type(None)), builder.neg(gap), gap)
    signature = ir.FunctionType(a.type, [a.type])
    fabs = cgutils.get_or_insert_function(builder.module, signature, f"llvm.fabs.v{a.type.count}f64")
    return builder.call(fabs, [builder.fsub(a, b)])


def _load(builder: Any, row: Any, column: Any, stored: Any, wanted: Any) -> Any:
    """A vector of the values from `column` on, widened to the type `wanted`."""
    address = builder.bitcast(builder.gep(row, [column]), ir.VectorType(stored, wanted.count).as_pointer())
    values = builder.load(address, align=1)
    if isinstance(stored, ir.IntType):
        return (builder.zext if isinstance(wanted.element, ir.IntType) else builder.uitofp)(values, wanted)
    return values if values.type == wanted else builder.fpext(values, wanted)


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
        result = types.int32 if whole else types.float64

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            add = builder.add if whole else builder.fadd
            first, last = arguments[4:]
            rows = []
            for kind, matrix, number in ((A, *arguments[:2]), (B, *arguments[2:4])):
                array = context.make_array(kind)(context, builder, matrix)
                offset = builder.mul(number, builder.extract_value(array.shape, 1))
                rows.append((builder.gep(array.data, [offset]), context.get_value_type(kind.dtype)))

            def accumulate(sums: Any, begin: Any, end: Any) -> Any:
                cell = cgutils.alloca_once_value(builder, sums)
                with cgutils.for_range_slice(builder, begin, end, begin.type(sums.type.count)) as (column, _):
                    a, b = (_load(builder, row, column, stored, sums.type) for row, stored in rows)
                    builder.store(add(builder.load(cell), term(builder, a, b, whole)), cell)
                    body = builder.block
                _keep_rolled(body.terminator)
                return builder.load(cell)

            lanes = BYTE_LANES if whole else FLOAT_LANES
            middle = builder.sub(last, builder.urem(builder.sub(last, first), last.type(lanes)))
            sums = accumulate(ir.VectorType(context.get_value_type(result), lanes)(None), first, middle)
            if whole:  # in this form, LLVM finds the instructions that sum bytes
                shape = ir.FunctionType(sums.type.element, [sums.type])
                reduce = cgutils.get_or_insert_function(
                    builder.module, shape, f"llvm.vector.reduce.add.v{lanes}i32"
                )
                sums = builder.bitcast(builder.call(reduce, [sums]), ir.VectorType(sums.type.element, 1))
            while (half := sums.type.count // 2) > 0:
                halves = (ir.VectorType(ir.IntType(32), half)(list(range(n, n + half))) for n in (0, half))
                sums = add(*(builder.shuffle_vector(sums, sums, mask) for mask in halves))
            return builder.extract_element(accumulate(sums, middle, last), ir.IntType(32)(0))

        if A.layout == B.layout == "C":
            return result(A, types.intp, B, types.intp, types.intp, types.intp), emit
        return None

    return intrinsic(total)


sum_products = _column_sum(_product)
sum_squared_gaps = _column_sum(_squared_gap)
sum_absolute_gaps = _column_sum(_absolute_gap)
