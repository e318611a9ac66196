"""The directions along which rows vary most, estimated from a sample."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pixelfit.linalg.rows import blocks, moments, sum_threads, take
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.threads import serial_blas

# Rows sampled for each direction wanted. More barely changes the variance that the directions capture.
ROWS_PER_AXIS = 24


@dataclass(frozen=True)
class Spectrum:
    """K principal directions of D-column rows, largest variance first. All arrays are float64."""

    mean: NumpyArray  # (D,), of the sample
    axes: NumpyArray  # (D, K), orthonormal columns
    variances: NumpyArray  # (K,)
    total: float  # the variance in all D directions


def principal_axes(
    X: NumpyArray, count: int, rows: Indices | None = None, scale: NumpyArray | None = None
) -> Spectrum:
    """At most `count` principal directions of `X[rows] / scale`, by subspace iteration on a fixed sample."""
    random = np.random.default_rng(0)
    rows = np.arange(len(X)) if rows is None else rows
    size = max(ROWS_PER_AXIS * count, 2048)
    picked = rows if len(rows) <= size else np.sort(random.choice(rows, size, replace=False))
    mean, variances = moments(X, picked)
    scale = np.ones(len(mean)) if scale is None else scale
    total = float((variances / scale**2).sum())
    unit = np.sqrt(total) or 1.0  # so that no square overflows or vanishes
    dtype = np.result_type(X, np.float32)
    origin, divisor = mean.astype(dtype), (scale * unit).astype(dtype)

    def centred(part: slice) -> NumpyArray:
        block = take(X, picked, part).astype(dtype)
        block -= origin
        block /= divisor
        return block.astype(np.float32, copy=False)

    def summed(term: Callable[[NumpyArray], NumpyArray]) -> NumpyArray:
        return sum_threads(lambda part: term(centred(part)), blocks(len(picked), 1, 512)).astype(np.float64)

    with serial_blas():
        start = random.standard_normal((len(mean), min(count + 16, len(picked), len(mean))), np.float32)
        basis = np.linalg.qr(summed(lambda block: block.T @ (block @ start)))[0]
        single = basis.astype(np.float32)
        spread, rotation = np.linalg.eigh(summed(lambda block: _gram(block @ single)) / len(picked))
        axes = basis @ rotation[:, ::-1][:, :count]
    return Spectrum(mean / scale, axes, np.maximum(spread[::-1][:count], 0) * unit**2, total)


def covariance(X: NumpyArray, rows: Indices, mean: NumpyArray) -> NumpyArray:
    """The (D, D) float64 covariance of `X[rows]` about `mean`."""

    def scatter(part: slice) -> NumpyArray:
        block = take(X, rows, part).astype(np.float64)
        block -= mean
        return _gram(block)

    return sum_threads(scatter, blocks(len(rows), min(X.shape[1], 512))) / len(rows)


def _gram(block: NumpyArray) -> NumpyArray:
    return np.asarray(block.T @ block)
