"""The coordinates that a network trains in, and the way back to the units of its input.

Descent is quick when its inputs are few, uncorrelated and of like size. So columns are centred and scaled, then
turned onto their principal directions, which are partly whitened. All of that is affine, so it folds into the
first layer and the fitted network needs none of it.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pixelfit.classifiers.stack import AffineStack
from pixelfit.classifiers.task import Task
from pixelfit.linalg.rows import blocks, moments
from pixelfit.linalg.spectrum import principal_axes
from pixelfit.runtime.arrays import Indices, Numbers
from pixelfit.runtime.threads import map_threads, serial_blas, stream_threads

SAMPLE_ROWS = 4096  # enough to place a few hundred directions
SAMPLE_VALUES = 1 << 24  # 64 MB of float32; very wide rows are sampled more thinly
# No training value is scaled beyond this, or a pixel that is nearly always blank would shout when it is not.
MAX_DEVIATIONS = 8
COMPONENTS = 256  # directions sought in wide rows; rows up to twice as wide are turned whole
KEPT_VARIANCE = 0.99  # past the first COMPONENTS / 2, directions are kept until they hold this share
LOST_SHARE = 0.2  # if more of the variance or of the classes' separation lies outside, nothing is projected
# Whitening fully would raise noise as much as signal, so a direction's deviation becomes only its square root.
WHITENING = 0.5
# But no direction gets less than this many times the first one's variance, over their number. A narrow table can
# afford to hear every direction, however faint; among hundreds, most of the faint ones are noise.
FLOOR = 3.0
ROUNDING = 1e-5  # a deviation under this share of the first direction's is float32's rounding


@dataclass(frozen=True)
class Projection:
    """x ↦ ((x − mean) · gain) axes, from D columns to K."""

    mean: Numbers  # (D,)
    gain: Numbers  # (D,)
    axes: Numbers | None = None  # (D, K) float32; None leaves the columns as they are

    @property
    def width(self) -> int:
        return len(self.mean) if self.axes is None else int(self.axes.shape[1])

    def __call__(self, block: Numbers) -> Numbers:
        """(N, D) rows of any dtype as (N, K) float32."""
        out = block.astype(self.mean.dtype, order="C")
        out -= self.mean
        out *= self.gain
        out = out.astype(np.float32, copy=False)
        return out if self.axes is None else out @ self.axes

    def of_rows(self, X: Numbers, rows: Indices) -> Numbers:
        """The projection of `X[rows]`, made a block at a time."""
        out = np.empty((len(rows), self.width), np.float32)

        def fill(part: slice) -> None:
            out[part] = self(X[rows[part]])

        map_threads(fill, blocks(len(rows), X.shape[1], 1 << 20))
        return out

    def fold_into(self, stack: AffineStack) -> AffineStack:
        """The stack that scores rows as `stack` scores their projections."""
        with serial_blas():
            w = self.gain[:, None] * (stack.weights[0] if self.axes is None else self.axes @ stack.weights[0])
        b = stack.biases[0] - np.einsum("d,dm->m", self.mean, w, dtype=np.float64)
        # In float32, xw + b would cancel where columns lie far from zero for their spread.
        dtype = np.float64 if np.abs(self.mean * self.gain).max() > 100 else w.dtype
        return replace(
            stack,
            weights=tuple(array.astype(dtype, copy=False) for array in (w, *stack.weights[1:])),
            biases=tuple(array.astype(dtype, copy=False) for array in (b, *stack.biases[1:])),
        )


def fit_projection(
    task: Task, rows: Indices, n_components: int | Literal["auto"] | None, scaled: bool
) -> Projection:
    """The projection that suits `rows`. No other row has a say in it."""
    size = min(SAMPLE_ROWS, max(SAMPLE_VALUES // task.X.shape[1], 2 * COMPONENTS))
    if isinstance(n_components, int):
        size = max(size, 2 * n_components)
    picked = rows[np.sort(np.random.default_rng(0).permutation(len(rows))[:size])]
    columns = _standardize(task.X, rows, picked)
    if not scaled:
        return replace(columns, gain=np.ones_like(columns.gain))
    if n_components is None:
        return columns
    with serial_blas():
        return replace(columns, axes=_axes(columns.of_rows(task.X, picked), task.y[picked], n_components))


def _standardize(X: Numbers, rows: Indices, picked: Indices) -> Projection:
    """Give each column mean 0 and deviation 1. One that is constant in `rows` is ignored."""
    dtype = np.result_type(X.dtype, np.float32)

    def extremes(part: slice) -> tuple[Numbers, Numbers]:
        block = X[rows[part]].astype(dtype if X.dtype.kind == "f" else X.dtype, copy=False)
        return block.min(axis=0), block.max(axis=0)

    low = high = X[rows[0]].astype(np.float64)
    for least, most in stream_threads(extremes, blocks(len(rows), X.shape[1])):
        low, high = np.minimum(low, least), np.maximum(high, most)
    mean, variance = moments(X, picked)
    spread = np.maximum(np.sqrt(variance), np.maximum(high - mean, mean - low) / MAX_DEVIATIONS)
    gain = np.divide(1, spread, out=np.zeros_like(spread), where=spread > np.finfo(dtype).tiny)
    return Projection(mean.astype(dtype), gain.astype(dtype))


def _axes(sample: Numbers, y: Indices, n_components: int | Literal["auto"]) -> Numbers | None:
    """(D, K) partly whitened principal directions of `sample`, or None if too much lies outside them."""
    count, width = sample.shape
    sought = (
        max(COMPONENTS, min(len(np.unique(y)), 4 * COMPONENTS)) if n_components == "auto" else n_components
    )
    spectrum = principal_axes(sample, width if n_components == "auto" and width <= 2 * sought else sought)
    if spectrum.total == 0:
        return None
    axes = spectrum.axes.astype(np.float32)
    turned = Projection(spectrum.mean.astype(np.float32), np.ones(width, np.float32), axes).of_rows(
        sample, np.arange(count)
    )
    variances = turned.var(axis=0, dtype=np.float64)  # measured afresh: the faint ones come out more exactly
    keep = variances > ROUNDING**2 * variances.max()
    axes, turned, variances = axes[:, keep], turned[:, keep], variances[keep]
    between, chance = _between_classes(turned, y)
    separation = between / variances - chance
    telling = separation > 6 * np.sqrt(2 * chance / count) + 6 / count  # far out in the tail of chance's χ²

    deviations = (variances / variances.max()) ** ((1 - WHITENING) / 2)
    if count >= 4 * len(variances):  # with fewer rows, a direction may be faint in this sample alone
        deviations = np.maximum(deviations, min(1, np.sqrt(FLOOR / len(variances))))
    deviations = np.maximum(deviations, np.sqrt(separation * telling))

    keep = np.ones(len(variances), bool)
    if n_components == "auto":
        outside = spectrum.total - variances.sum()
        if len(variances) < min(width, count - 1) and outside > ROUNDING * spectrum.total:
            missed = (
                _between_classes(sample, y)[0].sum() - between.sum() - chance * outside
            ) / variances.min()
            if outside > LOST_SHARE * spectrum.total or missed > LOST_SHARE * max(separation.sum(), 0.1):
                return None
        keep = telling | (np.cumsum(variances) - variances < KEPT_VARIANCE * spectrum.total)
        keep[: max(COMPONENTS // 2, len(np.unique(y)))] = True
    deviations /= np.sqrt(np.mean(deviations[keep] ** 2))
    return np.ascontiguousarray((axes * (deviations / np.sqrt(variances)))[:, keep], np.float32)


def _between_classes(columns: Numbers, y: Indices) -> tuple[Numbers, float]:
    """Each column's variance between the classes' means, and the share of its variance that chance puts there."""
    labels, sizes = np.unique(y, return_counts=True)
    means = np.stack([columns[y == label].mean(axis=0) for label in labels]).astype(np.float64)
    shares = sizes / len(y)
    return shares @ (means - shares @ means) ** 2, (len(labels) - 1) / (len(y) - 1)
