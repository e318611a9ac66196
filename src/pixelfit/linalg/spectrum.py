"""The directions along which rows vary most, estimated from a sample."""

from dataclasses import dataclass

import numpy as np

from pixelfit.linalg.rows import blocks, sum_threads, take
from pixelfit.runtime.arrays import Indices, Numbers
from pixelfit.runtime.threads import map_threads, serial_blas

# Rows sampled for each direction wanted. More barely changes the variance that the directions capture.
ROWS_PER_AXIS = 24


@dataclass(frozen=True)
class Spectrum:
    """K principal directions of D-column rows, largest variance first. All arrays are float64."""

    mean: Numbers  # (D,), of the sample
    axes: Numbers  # (D, K), orthonormal columns
    variances: Numbers  # (K,)
    total: float  # the variance in all D directions


def principal_axes(
    X: Numbers, count: int, rows: Indices | None = None, scale: Numbers | None = None
) -> Spectrum:
    """At most `count` principal directions of `X[rows] / scale`, by subspace iteration on a fixed sample."""
    random = np.random.default_rng(0)
    rows = np.arange(len(X)) if rows is None else rows
    size = max(ROWS_PER_AXIS * count, 2048)
    picked = X[rows if len(rows) <= size else np.sort(random.choice(rows, size, replace=False))]
    mean = picked.mean(axis=0, dtype=np.float64)
    sample = np.subtract(picked, mean, out=np.empty(picked.shape, np.float32), casting="same_kind")
    if scale is not None:
        sample /= scale.astype(np.float32)
        mean /= scale
    unit = float(max(sample.max(), -sample.min())) or 1.0  # so that no square overflows or vanishes
    sample /= unit
    parts = blocks(len(sample), 1, 1024)

    def covariance_times(basis: Numbers) -> Numbers:
        basis = basis.astype(np.float32)
        products = map_threads(lambda part: sample[part].T @ (sample[part] @ basis), parts)
        return np.asarray(sum(products), np.float64) / len(sample)

    with serial_blas():
        width = min(count + 16, *sample.shape)
        basis = np.linalg.qr(covariance_times(random.standard_normal((X.shape[1], width))))[0]
        variances, rotation = np.linalg.eigh(basis.T @ covariance_times(basis))
        axes = basis @ rotation[:, ::-1][:, :count]
    total = float(np.einsum("nd,nd->n", sample, sample).sum(dtype=np.float64)) / len(sample)
    return Spectrum(mean, axes, np.maximum(variances[::-1][:count], 0) * unit**2, total * unit**2)


def covariance(X: Numbers, rows: Indices, mean: Numbers) -> Numbers:
    """The (D, D) float64 covariance of `X[rows]` about `mean`."""

    def scatter(part: slice) -> Numbers:
        block = take(X, rows, part).astype(np.float64)
        block -= mean
        return np.asarray(block.T @ block)

    return sum_threads(scatter, blocks(len(rows), min(X.shape[1], 512))) / len(rows)
