"""An affine map of the columns: centre them, scale them, and perhaps turn them onto fewer axes."""

from dataclasses import dataclass

import numpy as np

from pixelfit.linalg.rows import BLOCK_VALUES, blocks, map_rows, moments, take
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.threads import serial_blas, stream_threads
from pixelfit.targets import Targets

# No training value is scaled beyond this, or a pixel that is nearly always blank would shout when it is not.
MAX_DEVIATIONS = 8
MAX_OFFSET = 100  # deviations from zero to a column's mean, beyond which xw + b cancels in float32


@dataclass(frozen=True)
class Projection:
    """x ↦ ((x − mean) · gain) axes, from D columns to K."""

    mean: NumpyArray  # (D,)
    gain: NumpyArray  # (D,)
    axes: NumpyArray | None = None  # (D, K) float32; None leaves the columns as they are

    @property
    def width(self) -> int:
        return len(self.mean) if self.axes is None else int(self.axes.shape[1])

    def __call__(self, block: NumpyArray) -> NumpyArray:
        """(N, D) rows of any dtype as (N, K) float32."""
        out = block.astype(self.mean.dtype, order="C")
        out -= self.mean
        out *= self.gain
        out = out.astype(np.float32, copy=False)
        return out if self.axes is None else out @ self.axes

    def of_rows(self, X: NumpyArray, rows: Indices) -> NumpyArray:
        """The projection of `X[rows]`, made a block at a time."""
        return map_rows(self, X, rows, (self.width,), values=2 * BLOCK_VALUES)

    def before_layer(self, w: NumpyArray, b: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
        """The weights and biases that do to rows what `w` and `b` do to their projections."""
        with serial_blas():
            w = self.gain[:, None] * (w if self.axes is None else self.axes @ w)
        b = b - np.einsum("d,dm->m", self.mean, w, dtype=np.float64)
        dtype = np.float64 if np.abs(self.mean * self.gain).max() > MAX_OFFSET else w.dtype
        return w.astype(dtype, copy=False), b.astype(dtype, copy=False)


def standardize(X: NumpyArray, rows: Indices, picked: Indices) -> Projection:
    """Give each column mean 0 and deviation 1. One that is constant in `rows` is ignored."""
    dtype = np.result_type(X.dtype, np.float32)

    def extremes(part: slice) -> tuple[NumpyArray, NumpyArray]:
        block = take(X, rows, part).astype(dtype if X.dtype.kind == "f" else X.dtype, copy=False)
        return block.min(axis=0), block.max(axis=0)

    low = high = X[rows[0]].astype(np.float64)
    for least, most in stream_threads(extremes, blocks(len(rows), X.shape[1])):
        low, high = np.minimum(low, least), np.maximum(high, most)
    mean, variance = moments(X, picked)
    spread = np.maximum(np.sqrt(variance), np.maximum(high - mean, mean - low) / MAX_DEVIATIONS)
    gain = np.divide(1, spread, out=np.zeros_like(spread), where=spread > np.finfo(dtype).tiny)
    return Projection(mean.astype(dtype), gain.astype(dtype))


def within_class_whitening(x: NumpyArray, targets: Targets, power: float, floor: float) -> NumpyArray:
    """The (D, D) map that shrinks the directions in which (N, D) rows of one class differ most.

    Each direction is divided by `power` of its variance within classes, to which `floor` times the mean
    variance is added first, so that no faint one is blown up. The variances' sum stays about as it was.
    """
    # What a linear fit to the targets leaves: with one class a row, each row less the mean of its class.
    known = np.column_stack([targets.matrix() == 1, np.ones(len(x))])
    within = np.asarray(x - known @ np.linalg.lstsq(known, x)[0], np.float32)
    variances, axes = np.linalg.eigh(within.T @ within)
    variances = variances / (variances.mean() or 1) + floor
    factors = variances**-power
    factors /= np.sqrt(np.mean(factors**2 * variances))
    return np.asarray((axes * factors) @ axes.T)
