"""An (N, D) matrix of any real dtype, perhaps mapped from disk, read in blocks and never copied whole."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import compress
from math import prod
from mmap import mmap
from typing import Any

import numpy as np

from pixelfit.linalg.spill import Spill
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.threads import map_threads, runner_for, stream_threads

BLOCK_VALUES = 1 << 19  # 2 MB of float32: stays in cache between its conversion and its use
PIECE_VALUES = 1 << 16  # stays in a core's own cache, in float64 too
GATHERED_BYTES = 1 << 27


def blocks(count: int, width: int, values: int = BLOCK_VALUES) -> list[slice]:
    """Slices that cover `count` rows of `width` columns, about `values` values at a time."""
    step = max(1, values // max(1, width))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def as_rows(X: NumpyArray, limit: float = np.inf) -> NumpyArray:
    """Image-shaped `X` flattened to (N, D), once it is known to hold only real numbers within ±`limit`."""
    if X.dtype.kind not in "biuf":
        raise InputError(f"The data has dtype {X.dtype}. It must hold real numbers.")
    rows = X if X.ndim == 2 else X.reshape(len(X), prod(X.shape[1:]))
    limited = limit < np.inf and X.itemsize >= (4 if X.dtype.kind == "f" else 8)  # narrower cannot reach it
    if X.dtype.kind != "f" and not limited:
        return rows

    def sound(part: slice) -> NumpyArray:
        return np.asarray(np.abs(rows[part]) <= limit if limited else np.isfinite(rows[part]))

    parts = blocks(*rows.shape)
    run = runner_for(len(parts))
    for part in compress(parts, list(run(lambda part: not sound(part).all(), parts))):
        row, column = np.argwhere(~sound(part))[0]
        where, value = f"Row {part.start + row} (counting from 0) holds", rows[part][row, column]
        if np.isfinite(value):
            raise InputError(
                f"{where} {value:.3g}, in column {column}, and the limit is ±{limit:g}. If it stands for a "
                "missing value, remove that row or fill it in. Otherwise rescale the column."
            )
        found = "NaN" if np.isnan(value) else "infinity"
        raise InputError(f"{where} {found}, in column {column}. Remove that row or fill in its values.")
    return rows.astype(np.float64) if X.itemsize > 8 else rows


def take(X: NumpyArray, rows: Indices | None, part: slice) -> NumpyArray:
    """`X[rows][part]`, which is a view where those rows are consecutive. No `rows` stands for all."""
    if rows is None:
        return X[part]
    picked = rows[part]
    consecutive = len(picked) and picked[0] >= 0 and (picked[1:] - picked[:-1] == 1).all()
    return X[picked[0] : picked[-1] + 1] if consecutive else X[picked]


def map_rows(
    function: Callable[[NumpyArray], NumpyArray],
    X: NumpyArray,
    rows: Indices | None,
    shape: tuple[int, ...],
    dtype: Any = np.float32,
    width: int | None = None,
    values: int = BLOCK_VALUES,
) -> NumpyArray:
    """`function` of `X[rows]`, a block at a time on the threads. It answers in `shape` for each row.

    A block has about `values` values, where a row counts as `width` of them, or else as many as it has.
    """
    out = np.empty((len(X if rows is None else rows), *shape), dtype)

    def fill(part: slice) -> None:
        out[part] = function(take(X, rows, part))

    map_threads(fill, blocks(len(out), width or prod(X.shape[1:]), values))
    return out


def gather(X: NumpyArray, rows: Indices) -> NumpyArray:
    """`X[rows]`. Many rows of a mapped file go to a mapped, temporary file, not into memory."""
    shape = len(rows), *X.shape[1:]
    if not is_mapped(X) or prod(shape) * X.itemsize <= GATHERED_BYTES:
        return X[rows]
    spill = Spill(X.shape[1:], X.dtype)
    for part in blocks(len(rows), prod(shape[1:])):
        spill.append(X[rows[part]])
    return spill.finish()


def moments(
    X: NumpyArray, rows: Indices | None = None, weights: NumpyArray | None = None
) -> tuple[NumpyArray, NumpyArray]:
    """The float64 mean and variance of each column, over `rows` or over all, with a weight for each."""
    count = len(X) if rows is None else len(rows)
    shares = np.ones(count) if weights is None else weights
    heaviest = int(shares.argmax())
    origin = X[heaviest if rows is None else rows[heaviest]]  # so that an offset cannot cancel
    # float32 sums 256 squares of bytes exactly, and a piece of so wide a matrix has no more rows.
    exact = X.itemsize == 1 and weights is None and X.shape[1] >= PIECE_VALUES // 256
    dtype = np.float32 if exact else np.float64
    origin, shares = origin.astype(dtype), shares.astype(dtype, copy=False)

    def sums(part: slice) -> NumpyArray:
        total = np.zeros((2, X.shape[1]))
        whole, share = take(X, rows, part), shares[part]
        for piece in blocks(len(whole), X.shape[1], PIECE_VALUES):
            block: NumpyArray = whole[piece].astype(dtype)
            block -= origin
            total[0] += share[piece] @ block
            total[1] += share[piece] @ np.square(block, out=block)
        return total

    mean, square = sum_threads(sums, blocks(count, X.shape[1], 4 * BLOCK_VALUES)) / shares.sum(dtype=float)
    return origin + mean, np.maximum(square - mean**2, 0)


def sum_threads(function: Callable[[slice], NumpyArray], parts: Sequence[slice]) -> NumpyArray:
    """The sum of `function` over one or more `parts`, added in order whatever the number of threads."""
    return reduce(np.add, (stream_threads if len(parts) > 1 else map_threads)(function, parts))


def is_mapped(X: NumpyArray) -> bool:
    """Whether `X` is a view of a file."""
    base: object = X
    while isinstance(base, np.ndarray):
        base = base.base
    return isinstance(base, mmap)
