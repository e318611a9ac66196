"""A rough inverse of the Hessian: for each class, (curvature · covariance + alpha · I)⁻¹.

That is the true Hessian where the loss curves alike at every row. It decides how many steps a solver needs,
and has no say in the optimum. So all folds and alphas can share one, made from all their rows.

Along axes in which both the covariance and the penalty are diagonal, the inverse is a division. For narrow
rows we find all D such axes. For wide rows we find the K along which the rows vary most, and in the other
directions treat the columns as uncorrelated.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from pixelfit.linalg.products import thin_product
from pixelfit.linalg.spectrum import ROWS_PER_AXIS, covariance, principal_axes
from pixelfit.runtime.arrays import Array, Indices, NumpyArray

ORDINARY_SPREAD = 100  # columns whose variance is within this factor of the median are not rescaled
# All D axes are always found up to the first number of columns (1 ms), and never beyond the second (150 ms).
ALWAYS_COMPLETE, NEVER_COMPLETE = 128, 1024
MAX_AXES = 512
EIGH_FLOPS = 40  # times D³: what NumPy's eigh costs, in the flops of a float32 product
FLOAT32_FLOOR, FLOAT64_FLOOR = 1e-7, 1e-13  # variances below this share of the largest are lost in rounding


@dataclass(frozen=True)
class Preconditioner:
    """K axes along which the covariance is I and the penalty is diagonal, and what is known of the rest."""

    axes: Array  # (D, K)
    penalties: Array  # (K,), each axis's squared length
    back: Array  # (K, D), a transposed copy of `axes` or `basis`, which multiplies thrice as fast as a view
    scale: Array = None  # (D,), what each column is divided by. This field and those below are None if K = D
    basis: Array = None  # (D, K), orthonormal, of the same span as `axes` once columns are scaled
    mix: Array = None  # (K, K), from `basis` to `axes`
    leftover: Array = None  # (D,), each scaled column's variance outside `basis`

    def converted(self, convert: Callable[[NumpyArray], Array]) -> "Preconditioner":
        arrays = (getattr(self, field.name) for field in fields(self))
        return Preconditioner(*(array if array is None else convert(array) for array in arrays))

    def solve(self, gradients: Array, curvatures: Array, alpha: float) -> Array:
        """Steps for (M, C, D) gradients, given the loss's mean curvature along each of the C scores."""

        def times(stack: Array, matrix: Array) -> Array:
            return thin_product(stack.reshape(-1, len(matrix)), matrix).reshape(*stack.shape[:2], -1)

        stiffness = curvatures[:, None] + alpha * self.penalties
        if self.basis is None:
            return times(times(gradients, self.axes) / stiffness, self.back)
        # Split each gradient into its part along the axes and the rest, and divide each by its own curvature.
        scaled = gradients / self.scale
        along = times(scaled, self.basis)
        rest = scaled - times(along, self.back)
        rest /= curvatures[:, None] * self.leftover + alpha / self.scale**2
        along = times(times(along, self.mix) / stiffness, self.mix.T) - times(rest, self.basis)
        return (rest + times(along, self.back)) / self.scale


def build_preconditioner(
    X: NumpyArray, rows: Indices, mean: NumpyArray, variances: NumpyArray, alpha: float, flops: float
) -> tuple[Preconditioner, bool]:
    """The best one that about `flops` can buy, for penalties down to `alpha`.

    Also returns whether some direction that matters varies too faintly to be seen in float32.
    """
    width = len(mean)
    ridge = alpha / 100  # added to each variance so that none is 0; too small to matter beside the penalty
    # A column of outlandish variance is rescaled, or rounding would hide all the others beside it.
    padded = variances + ridge
    typical = np.median(padded[variances > 0]) if variances.any() else ridge
    ordinary = padded.clip(typical / ORDINARY_SPREAD, typical * ORDINARY_SPREAD)
    scale = np.sqrt(np.where(variances > 0, padded / ordinary, 1))
    spread, basis, total = _principal_directions(X, rows, mean, scale, flops)

    lengths = (basis**2).T @ scale**-2  # each direction's squared length in the units of X
    top = spread.max() or 1.0
    real = spread > 10 * FLOAT64_FLOOR * top
    faint = bool((real & (spread + ridge * lengths < FLOAT32_FLOOR * top)).any())
    padded_spread = np.maximum(spread + ridge * lengths, top * (FLOAT64_FLOOR if faint else FLOAT32_FLOOR))
    mix, penalties = np.diag(padded_spread**-0.5), lengths / padded_spread
    axes = basis / np.sqrt(padded_spread) / scale[:, None]
    if (scale != 1).any():  # then the axes must be turned once more, to make the penalty diagonal too
        penalties, rotation = np.linalg.eigh(axes.T @ axes)
        axes, mix, penalties = axes @ rotation, mix @ rotation, np.maximum(penalties, 0)
    if len(spread) == width:
        return Preconditioner(np.ascontiguousarray(axes), penalties, axes.T.copy()), faint
    outside = max(1 - spread.sum() / (total or 1.0), 100 * FLOAT32_FLOOR)  # the variance that the axes miss
    share = outside * width / (width - len(spread))
    return Preconditioner(None, penalties, basis.T.copy(), scale, basis, mix, share * ordinary), faint


def _principal_directions(
    X: NumpyArray, rows: Indices, mean: NumpyArray, scale: NumpyArray, flops: float
) -> tuple[NumpyArray, NumpyArray, float]:
    """Of `X[rows] / scale`: the (K,) variances along (D, K) directions, and the variance in all D."""
    count, width = len(rows), len(mean)
    affordable = width <= NEVER_COMPLETE and (2 * count + EIGH_FLOPS * width) * width**2 <= 2 * flops
    if width <= ALWAYS_COMPLETE or affordable:
        spread, basis = np.linalg.eigh(covariance(X, rows, mean) / np.outer(scale, scale))
        return spread, basis, float(spread.sum())
    size = np.sqrt(flops / (8 * ROWS_PER_AXIS * width)) if count > 2048 else flops / (16 * count * width)
    spectrum = principal_axes(X, max(1, int(min(size, MAX_AXES, width / 2, count / 4))), rows, scale)
    return spectrum.variances, spectrum.axes, spectrum.total
