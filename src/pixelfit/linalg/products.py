"""The product of a matrix of a few rows with a large one, which BLAS does at a fraction of its speed."""

from functools import cache

import numpy as np
from threadpoolctl import threadpool_info

from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import Array, NumpyArray

# OpenBLAS first copies both factors into packed panels, which for a thin product is most of the work. On
# these processors it multiplies in place up to this many multiplications: two to four times as fast.
IN_PLACE_CORES = ("SkylakeX", "Cooperlake", "SapphireRapids")
IN_PLACE_PRODUCTS = 1_000_000
IN_PLACE_ROWS = 24  # with more, packing pays for itself
STRIP = 64  # columns: four vector registers of float32
THIN_ROWS = 64  # with fewer, a transposed large factor is up to twice as fast on the left


def thin_product(thin: Array, large: Array) -> Array:
    """`thin @ large`, with contiguous rows."""
    rows, (depth, columns) = len(thin), large.shape
    if not isinstance(thin, np.ndarray) or rows >= THIN_ROWS or rows * depth * columns <= IN_PLACE_PRODUCTS:
        return thin @ large
    if rows <= IN_PLACE_ROWS and columns >= STRIP and _multiplies_in_place():
        first, *others = blocks(depth, rows * STRIP, IN_PLACE_PRODUCTS)
        product = _by_strips(thin[:, first], large[first])
        for part in others:
            product += _by_strips(thin[:, part], large[part])
        return product
    if depth < STRIP or large.flags.c_contiguous:
        return thin @ large
    return np.ascontiguousarray((large.T @ thin.T).T)


def _by_strips(thin: NumpyArray, large: NumpyArray) -> NumpyArray:
    product = np.empty((len(thin), large.shape[1]), np.result_type(thin, large))
    whole = large.shape[1] // STRIP * STRIP

    def strips(matrix: NumpyArray) -> NumpyArray:
        return matrix[:, :whole].reshape(len(matrix), -1, STRIP).transpose(1, 0, 2)

    np.matmul(thin, strips(large), out=strips(product))
    product[:, whole:] = thin @ large[:, whole:]
    return product


@cache
def _multiplies_in_place() -> bool:
    return any(library.get("architecture") in IN_PLACE_CORES for library in threadpool_info())
