"""Sketches for L1 distances: bytes on one scale, of single columns or of sums of columns that move together.

|Σ gaps| ≤ Σ |gaps| for any group of columns, and the two are close where the gaps share a sign.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pixelfit.linalg.spectrum import principal_axes
from pixelfit.neighbors.bounds import Terms
from pixelfit.neighbors.frame import ROUNDING, Frame
from pixelfit.neighbors.lanes import BYTE_LANES, sum_absolute_gaps
from pixelfit.neighbors.subset import Subset
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.jit import loop

SAMPLE_ROWS = 512
OUTLIERS = 2  # at each end of a sampled column; clipping them loosens few bounds, and stretching for them all
GROUPING_AXES = 32  # enough to tell which columns move together
CACHED_BYTES = 1 << 14  # the rows' codes that stay in the first-level cache while every query passes


@dataclass(frozen=True)
class AbsoluteSketch:
    frame: Frame
    groups: Indices  # (G, K): code k sums the columns groups[:, k], where D stands for no column
    lows: NumpyArray  # (K,) what a code of 0 stands for
    step: float

    def encode(self, rows: Subset) -> tuple[NumpyArray, Terms]:
        points = self.frame.points(rows)
        levels = np.clip((_sums(points, self.groups) - self.lows) / np.float32(self.step), 0, 255)
        rounded, width = np.rint(levels), len(self.lows)
        codes = np.zeros((len(rows), width + -width % BYTE_LANES), np.uint8)
        codes[:, :width] = rounded
        moved = self.step * (np.abs(levels - rounded).sum(axis=1) + 256 * ROUNDING * width)
        slack = moved + self.frame.slack(len(self.groups) * np.abs(points).sum(axis=1))
        scales = np.full(len(rows), self.step, np.float32)
        return codes, Terms(scales, np.zeros_like(scales), slack)

    def comparer(self, codes: list[NumpyArray]) -> Callable[[NumpyArray], NumpyArray]:
        return partial(_compare, np.concatenate(codes))


def fit_absolute(frame: Frame, rows: Subset, count: int) -> AbsoluteSketch:
    """A sketch of at most `count` sums of columns."""
    sample = frame.points(rows.sample(SAMPLE_ROWS))
    groups = np.arange(rows.width)[None] if count >= rows.width else _group_columns(sample, count)
    ordered = np.sort(_sums(sample, groups), axis=0)
    trim = min(OUTLIERS, len(ordered) // 4)
    lows, highs = ordered[trim], ordered[-1 - trim]
    span = max(float((highs - lows).max()) or 1.0, 1e-9)
    return AbsoluteSketch(frame, groups, (lows + highs - span) / 2, float(np.float32(span / 255)))


def _group_columns(sample: NumpyArray, count: int) -> Indices:
    """Halve the columns again and again, each time along the loading in which they differ most."""
    spectrum = principal_axes(sample, GROUPING_AXES)
    loadings = spectrum.axes * np.sqrt(spectrum.variances)
    groups = [np.arange(len(loadings))]
    while 2 * len(groups) <= count:
        ordered = (g[np.argsort(loadings[g, loadings[g].var(axis=0).argmax()])] for g in groups)
        groups = [half for group in ordered for half in np.array_split(group, 2)]
    table = np.full((max(map(len, groups)), len(groups)), len(loadings))
    for k, group in enumerate(groups):
        table[: len(group), k] = group
    return table


def _sums(points: NumpyArray, groups: Indices) -> NumpyArray:
    if len(groups) == 1:
        return points
    sums = np.zeros((len(points), groups.shape[1]), np.float32)
    _add_columns(points, groups, sums)
    return sums


@loop
def _add_columns(points: NumpyArray, groups: Indices, sums: NumpyArray) -> None:
    for n in range(len(points)):
        for g in range(len(groups)):
            for k in range(groups.shape[1]):
                if groups[g, k] < points.shape[1]:
                    sums[n, k] += points[n, np.uintp(groups[g, k])]


def _compare(codes: NumpyArray, queries: NumpyArray) -> NumpyArray:
    distances = np.empty((len(queries), len(codes)), np.int32)
    _sum_gaps(codes, queries, distances)
    return distances


@loop
def _sum_gaps(codes: NumpyArray, queries: NumpyArray, distances: NumpyArray) -> None:
    width = codes.shape[1] // BYTE_LANES * BYTE_LANES  # as it is already; now the compiler knows
    block = max(1, CACHED_BYTES // width)
    for start in range(0, len(codes), block):
        for q in range(len(queries)):
            for n in range(start, min(start + block, len(codes))):
                distances[q, np.uintp(n)] = sum_absolute_gaps(codes, n, queries, q, 0, width)
