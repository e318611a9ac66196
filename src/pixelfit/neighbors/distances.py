"""The distance between a row and a query: the definition that every search reproduces to the last bit."""

import math

import numpy as np

from pixelfit.neighbors import METRICS
from pixelfit.neighbors.lanes import INT32_COLUMNS, sum_absolute_gaps, sum_products, sum_squared_gaps
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.jit import step

EUCLIDEAN, MANHATTAN, COSINE = range(len(METRICS))
# Between these, a sum of squares has lost nothing to float64's range, and nor will a product of two.
TINY, HUGE = 1e-140, 1e140


@step
def distance(metric: int, rows: NumpyArray, i: int, queries: NumpyArray, j: int) -> float:
    """From `rows[i]` to `queries[j]`. Under cosine, a zero vector is at distance 1 from everything."""
    total = row_square = query_square = 0.0
    for start in range(0, rows.shape[1], INT32_COLUMNS):
        stop = min(start + INT32_COLUMNS, rows.shape[1])
        if metric == EUCLIDEAN:
            total += sum_squared_gaps(rows, i, queries, j, start, stop)
        elif metric == MANHATTAN:
            total += sum_absolute_gaps(rows, i, queries, j, start, stop)
        else:
            total += sum_products(rows, i, queries, j, start, stop)
            row_square += sum_products(rows, i, rows, i, start, stop)
            query_square += sum_products(queries, j, queries, j, start, stop)
    if metric == MANHATTAN:
        return total
    if metric == EUCLIDEAN:
        in_range = rows.itemsize == queries.itemsize == 1 or TINY < total < HUGE
        return math.sqrt(total) if in_range else _rescaled_euclidean(rows, i, queries, j)
    if not (TINY < row_square < HUGE and TINY < query_square < HUGE):
        total, row_square, query_square = _rescaled_products(rows, i, queries, j)
    similarity = total / math.sqrt(row_square * query_square) if total else 0.0
    return 1.0 - max(-1.0, min(similarity, 1.0))


@step
def _rescaled_euclidean(rows: NumpyArray, i: int, queries: NumpyArray, j: int) -> float:
    largest = total = 0.0
    for c in range(rows.shape[1]):
        largest = max(largest, abs(np.float64(rows[i, c]) - queries[j, c]))
    if largest == 0:
        return 0.0
    unit = _unit(largest)
    for c in range(rows.shape[1]):
        gap = (np.float64(rows[i, c]) - queries[j, c]) / unit
        total += gap * gap
    return math.sqrt(total) * unit


@step
def _rescaled_products(rows: NumpyArray, i: int, queries: NumpyArray, j: int) -> tuple[float, float, float]:
    row_largest = query_largest = product = row_square = query_square = 0.0
    for c in range(rows.shape[1]):
        row_largest = max(row_largest, abs(np.float64(rows[i, c])))
        query_largest = max(query_largest, abs(np.float64(queries[j, c])))
    row_unit, query_unit = _unit(row_largest), _unit(query_largest)
    for c in range(rows.shape[1]):
        a, b = rows[i, c] / row_unit, queries[j, c] / query_unit
        product += a * b
        row_square += a * a
        query_square += b * b
    return product, row_square, query_square


@step
def _unit(value: float) -> float:
    """A power of two near `value`. Dividing by it rounds nothing, so ties stay ties."""
    return math.ldexp(0.5, math.frexp(value)[1])
