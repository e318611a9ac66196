"""An (N, D) matrix of any real dtype, perhaps mapped from disk, read in blocks and never copied whole."""

import numpy as np

from pixelfit.runtime.arrays import Indices, Numbers
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.threads import map_threads, stream_threads

BLOCK_VALUES = 1 << 19  # 2 MB of float32: stays in cache between its conversion and its use


def blocks(count: int, width: int, values: int = BLOCK_VALUES) -> list[slice]:
    """Slices that cover `count` rows of `width` columns, about `values` values at a time."""
    step = max(1, values // max(1, width))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def as_rows(X: Numbers) -> Numbers:
    """Image-shaped `X` flattened to (N, D), once it is known to hold only finite real numbers."""
    if X.dtype.kind not in "biuf":
        raise InputError(f"The data has dtype {X.dtype}. It must hold real numbers.")
    rows = X if X.ndim == 2 else X.reshape(len(X), np.prod(X.shape[1:], dtype=int))
    if X.dtype.kind == "f":
        parts = blocks(*rows.shape)
        for part, finite in zip(parts, map_threads(lambda p: np.isfinite(rows[p]).all(), parts), strict=True):
            if not finite:
                row, column = np.argwhere(~np.isfinite(rows[part]))[0]
                found = "NaN" if np.isnan(rows[part][row, column]) else "infinity"
                raise InputError(
                    f"Row {part.start + row} (counting from 0) holds {found}, in column {column}. "
                    "Remove that row or fill in its values."
                )
    return rows


def moments(X: Numbers, rows: Indices | None = None) -> tuple[Numbers, Numbers]:
    """The float64 mean and variance of each column, over `rows` or over all."""
    count = len(X) if rows is None else len(rows)
    origin = X[0 if rows is None else rows[0]].astype(np.float64)  # so that an offset cannot cancel

    def sums(part: slice) -> Numbers:
        block = X[part if rows is None else rows[part]] - origin
        return np.stack([block.sum(axis=0), np.einsum("nd,nd->d", block, block)])

    mean, square = sum(stream_threads(sums, blocks(count, X.shape[1])), np.zeros((2, X.shape[1]))) / count
    return origin + mean, np.maximum(square - mean**2, 0)
