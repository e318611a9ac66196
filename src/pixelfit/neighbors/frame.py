"""Where the screens work: rows as float32 points near the origin, at plain L2 or L1 distances.

Under cosine the rows are first scaled to length 1, where the distance is half the squared L2 distance.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pixelfit.neighbors.distances import COSINE, HUGE, TINY
from pixelfit.neighbors.lanes import INT32_COLUMNS, sum_products
from pixelfit.neighbors.subset import Subset
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.jit import loop, step

# Points are clipped here, so that float32 holds their squares. Clipping never lengthens a distance.
REACH = 1e12
# Covers what a dozen float32 roundings do to a length, and what underflow does to a small one.
ROUNDING, UNDERFLOW = 2.0**-20, 1e-15
CENTRE_ROWS = 64  # a median of this many is within a sixth of a deviation of the true one


class Frame(NamedTuple):
    """A point is `gain · row − shift`. Any frame gives true bounds; one that fits the rows, tight ones."""

    metric: int
    gain: float  # a power of two
    shift: NumpyArray  # (D,)

    def points(self, rows: Subset) -> NumpyArray:
        """(N, D) float32."""
        points = np.empty((len(rows), rows.width), np.float32)
        _place(*rows.locate(), self.metric == COSINE, self.gain, self.shift, points)
        return points

    def slack(self, lengths: NumpyArray) -> NumpyArray:
        """How far rounding may have moved points of these lengths, the exact cosine's rounding included."""
        cosine = self.gain * math.sqrt(len(self.shift) * 2.0**-49) if self.metric == COSINE else 0.0
        return np.asarray(ROUNDING * lengths + (UNDERFLOW + cosine), np.float32)


def fit_frame(rows: Subset, metric: int) -> Frame:
    sample = rows.sample(CENTRE_ROWS)
    if metric == COSINE:
        directions = Frame(metric, 1.0, np.zeros(rows.width)).points(sample)
        return Frame(metric, 1.0, directions.mean(axis=0, dtype=np.float64))
    values = sample.read(np.float64)
    centre = np.sort(values, axis=0)[len(values) // 2]
    spreads = np.sort(np.abs(values / 2 - centre / 2).max(axis=1))
    spreads = spreads[spreads > 0]
    spread = spreads[len(spreads) // 2] if len(spreads) else 1.0
    largest = np.abs(centre).max(initial=1.0)
    gain = math.ldexp(1, min(-math.frexp(spread)[1], 1000 - math.frexp(largest)[1]))  # shift stays finite
    return Frame(metric, gain, gain * centre)


@step
def row_distance(frame: Frame, point_distance: Any) -> Any:
    """The distance between rows whose points are this far apart: a number in a kernel, or an array."""
    length = point_distance / frame.gain
    return length * length / 2 if frame.metric == COSINE else length


@loop
def _place(
    rows: NumpyArray, places: Indices, normalise: bool, gain: float, shift: NumpyArray, out: NumpyArray
) -> None:
    width = rows.shape[1]
    for n in range(len(places)):
        i, rescue, factor = places[n], 1.0, gain
        if normalise:
            square = 0.0
            for start in range(0, width, INT32_COLUMNS):
                square += sum_products(rows, i, rows, i, start, min(start + INT32_COLUMNS, width))
            if not TINY < square < HUGE:
                rescue, square = 2.0**600 if square < 1 else 2.0**-600, 0.0
                for c in range(width):
                    square += (rows[i, c] * rescue) * (rows[i, c] * rescue)
            factor = gain / math.sqrt(square) if square else 0.0
        for c in range(width):
            out[n, c] = max(-REACH, min(rows[i, c] * rescue * factor - shift[c], REACH))
