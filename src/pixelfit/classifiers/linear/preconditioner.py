"""A rough inverse of the Hessian: for each class, (curvature · covariance + alpha · I)⁻¹.

It changes how soon a solver arrives and not where, so all folds and alphas share one.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from pixelfit.linalg.products import thin_product
from pixelfit.linalg.spectrum import ROWS_PER_AXIS, covariance, principal_axes
from pixelfit.runtime.arrays import Array, Indices, Numbers

ORDINARY_SPREAD = 100  # columns whose variance is within this factor of the median are not rescaled
ALWAYS_COMPLETE, NEVER_COMPLETE = 128, 1024  # columns; decomposing 128 takes 1 ms, and 1,024 about 150 ms
MAX_AXES = 512
EIGH_FLOPS = 40  # times D³: what NumPy's eigh costs, in the flops of a float32 product
FLOAT32_FLOOR, FLOAT64_FLOOR = 1e-7, 1e-13  # variances below this share of the largest are lost in rounding


@dataclass(frozen=True)
class Preconditioner:
    """K directions in which the covariance is I and the penalty diagonal. All others are taken by column."""

    axes: Array  # (D, K)
    penalties: Array  # (K,), each axis's squared length
    back: Array  # (K, D), `axes` or `basis` transposed: in its own memory, it multiplies three times as fast
    scale: Array = None  # (D,); this and the rest are None where K = D
    basis: Array = None  # (D, K), orthonormal, of the same span as `axes` once columns are scaled
    mix: Array = None  # (K, K), from `basis` to `axes`
    leftover: Array = None  # (D,), each scaled column's variance outside `basis`

    def converted(self, convert: Callable[[Numbers], Array]) -> "Preconditioner":
        arrays = (getattr(self, field.name) for field in fields(self))
        return Preconditioner(*(array if array is None else convert(array) for array in arrays))

    def solve(self, gradients: Array, curvatures: Array, alpha: float) -> Array:
        """Steps for (M, C, D) gradients, given the loss's mean curvature along each of the C scores."""

        def times(stack: Array, matrix: Array) -> Array:
            return thin_product(stack.reshape(-1, len(matrix)), matrix).reshape(*stack.shape[:2], -1)

        stiffness = curvatures[:, None] + alpha * self.penalties
        if self.basis is None:
            return times(times(gradients, self.axes) / stiffness, self.back)
        scaled = gradients / self.scale
        along = times(scaled, self.basis)
        rest = scaled - times(along, self.back)
        rest /= curvatures[:, None] * self.leftover + alpha / self.scale**2
        along = times(times(along, self.mix) / stiffness, self.mix.T) - times(rest, self.basis)
        return (rest + times(along, self.back)) / self.scale


def build_preconditioner(
    X: Numbers, rows: Indices, mean: Numbers, variances: Numbers, alpha: float, flops: float
) -> tuple[Preconditioner, bool]:
    """The best that about `flops` can buy for penalties down to `alpha`, and whether it needs float64."""
    count, width = len(rows), len(mean)
    ridge = alpha / 100  # too small to matter beside the penalty, but no direction is left without variance
    padded = variances + ridge
    typical = np.median(padded[variances > 0]) if variances.any() else ridge
    ordinary = padded.clip(typical / ORDINARY_SPREAD, typical * ORDINARY_SPREAD)
    scale = np.sqrt(np.where(variances > 0, padded / ordinary, 1))
    affordable = width <= NEVER_COMPLETE and (2 * count + EIGH_FLOPS * width) * width**2 <= 2 * flops
    complete = width <= ALWAYS_COMPLETE or affordable
    if complete:
        spread, basis = np.linalg.eigh(covariance(X, rows, mean) / np.outer(scale, scale))
    else:
        size = np.sqrt(flops / (8 * ROWS_PER_AXIS * width)) if count > 2048 else flops / (16 * count * width)
        spectrum = principal_axes(X, max(1, int(min(size, MAX_AXES, width / 2, count / 4))), rows, scale)
        spread, basis = spectrum.variances, spectrum.axes
    lengths = (basis**2).T @ scale**-2
    top = spread.max() or 1.0
    real = spread > 10 * FLOAT64_FLOOR * top
    faint = bool((real & (spread + ridge * lengths < FLOAT32_FLOOR * top)).any())
    padded_spread = np.maximum(spread + ridge * lengths, top * (FLOAT64_FLOOR if faint else FLOAT32_FLOOR))
    mix, penalties = np.diag(padded_spread**-0.5), lengths / padded_spread
    axes = basis / np.sqrt(padded_spread) / scale[:, None]
    if (scale != 1).any():  # then the penalty is not diagonal in the covariance's own axes
        penalties, rotation = np.linalg.eigh(axes.T @ axes)
        axes, mix, penalties = axes @ rotation, mix @ rotation, np.maximum(penalties, 0)
    if complete:
        return Preconditioner(np.ascontiguousarray(axes), penalties, axes.T.copy()), faint
    outside = max(1 - spread.sum() / (spectrum.total or 1.0), 100 * FLOAT32_FLOOR)
    share = outside * width / (width - len(spread))
    return Preconditioner(None, penalties, basis.T.copy(), scale, basis, mix, share * ordinary), faint
