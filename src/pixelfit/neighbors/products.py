"""Sketches for L2 distances, which one matrix product compares: float32, int8, and projected int8."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pixelfit.linalg.spectrum import principal_axes
from pixelfit.neighbors.bounds import Terms
from pixelfit.neighbors.distances import EUCLIDEAN
from pixelfit.neighbors.frame import ROUNDING, Frame
from pixelfit.neighbors.int8 import LEVELS, ZERO, Int8Product, signed
from pixelfit.neighbors.subset import Subset
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.jit import reordering_loop
from pixelfit.runtime.threads import serial_blas

AXES_ROWS = 1536  # more rows cost more than their slightly better axes save
LEAST_CAPTURED = 0.6  # of the variance; with less, the bounds rule out too little to be worth a trial


@dataclass(frozen=True)
class FloatSketch:
    """The points themselves: the tightest bounds, and the quickest to build."""

    frame: Frame

    def encode(self, rows: Subset) -> tuple[NumpyArray, Terms]:
        points = self.frame.points(rows)
        squares = np.einsum("nd,nd->n", points, points)
        # A sum of D terms rounds D times.
        lowered = squares * np.float32(1 - ROUNDING - rows.width * 2.0**-22)
        return points, Terms(np.ones_like(squares), lowered, self.frame.slack(np.sqrt(squares)))

    def comparer(self, codes: list[NumpyArray]) -> Callable[[NumpyArray], NumpyArray]:
        points = np.concatenate(codes)
        return lambda queries: queries @ points.T


@dataclass(frozen=True)
class ByteSketch:
    """The points rounded to 8 bits, each on a scale of its own. The slack is what the rounding moved."""

    frame: Frame

    def encode(self, rows: Subset) -> tuple[NumpyArray, Terms]:
        return _quantise(self.frame, self.frame.points(rows))

    def comparer(self, codes: list[NumpyArray]) -> Callable[[NumpyArray], NumpyArray]:
        return Int8Product(np.concatenate([signed(block).T for block in codes], axis=1))


@dataclass(frozen=True)
class ProjectedSketch(ByteSketch):
    """Byte sketches projected on a few directions, which shortens every distance, and rounded again."""

    axes: Int8Product
    stretch: float  # the most that the integer axes lengthen any vector
    grey: NumpyArray | None  # (K,) the projection of a row of ZEROs, where bytes can serve as their own codes

    def encode(self, rows: Subset) -> tuple[NumpyArray, Terms]:
        if self.grey is not None and rows.dtype == np.uint8:
            exact = (self.axes(rows.read()) * self.frame.gain + self.grey) / self.stretch
            return _quantise(self.frame, exact.astype(np.float32))
        wide_codes, wide = super().encode(rows)
        projected = self.axes(wide_codes).astype(np.float32)
        projected *= wide.scales[:, None] / np.float32(self.stretch)
        codes, terms = _quantise(self.frame, projected)
        return codes, terms._replace(slack=terms.slack + wide.slack)


def fit_projected_sketch(frame: Frame, rows: Subset, count: int) -> ProjectedSketch | None:
    """A sketch on `count` principal directions, unless they miss too much."""
    spectrum = principal_axes(frame.points(rows.sample(AXES_ROWS)), count)
    if not spectrum.variances.sum() > LEAST_CAPTURED * spectrum.total:
        return None
    with serial_blas():
        # A rotation spreads the variance evenly over the directions, so that one 8-bit scale suits them all.
        rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((len(spectrum.variances),) * 2))[0]
        axes = spectrum.axes @ rotation
        axes = np.rint(axes * (LEVELS / np.abs(axes).max()))
        stretch = np.sqrt(np.linalg.eigvalsh(axes.T @ axes)[-1])
        linear = rows.dtype == np.uint8 and frame.metric == EUCLIDEAN
        grey = (ZERO * frame.gain - frame.shift) @ axes if linear else None
    return ProjectedSketch(frame, Int8Product(axes.astype(np.int8)), float(stretch), grey)


def _quantise(frame: Frame, points: NumpyArray) -> tuple[NumpyArray, Terms]:
    codes = np.empty(points.shape, np.uint8)
    scales, squares, errors = np.empty((3, len(points)), np.float32)
    _round_rows(points, points.view(np.int32), codes, scales, squares, errors)
    moved = np.sqrt(errors) * np.float32(1 + points.shape[1] * 2.0**-23)
    return codes, Terms(scales, squares * np.float32(1 - ROUNDING), moved + frame.slack(np.sqrt(squares)))


@reordering_loop
def _round_rows(
    points: NumpyArray,
    bits: NumpyArray,
    codes: NumpyArray,
    scales: NumpyArray,
    squares: NumpyArray,
    errors: NumpyArray,
) -> None:
    """Fill in each row's code and scale, and the squared lengths of its sketch and of its error."""
    for n in range(len(points)):
        largest = np.int32(0)
        for c in range(points.shape[1]):
            largest = max(largest, np.int32(bits[n, c] & 0x7FFFFFFF))
        scale = max(np.int32(largest).view(np.float32), np.float32(1e-30)) / np.float32(LEVELS)
        inverse, square, error = np.float32(1) / scale, np.int32(0), np.float32(0)
        for c in range(points.shape[1]):
            level = np.rint(points[n, c] * inverse)
            codes[n, c] = np.int32(level) + ZERO
            square = np.int32(square + np.int32(level * level))
            gap = points[n, c] - level * scale
            error += gap * gap
        scales[n], squares[n], errors[n] = scale, np.float64(scale) * scale * square, error
