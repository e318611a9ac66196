"""The geometry of a line chart, in percent of its frame. Templates draw it in the page and as a file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pixelfit.report.wording import rounded
from pixelfit.runtime.arrays import NumpyArray

# What fits across a chart on a phone.
MAX_TICKS = 6
CHARACTERS_ACROSS = 30
# Of a saved chart's lines, in order. The style sheet has the same, and lighter ones for a dark page.
COLOURS = ("#0d756d", "#c2570f", "#4059c9", "#b0348a", "#7d7400", "#59656a")


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    labels: dict[float, str]
    log: bool = False

    def place(self, values: NumpyArray | Sequence[float]) -> NumpyArray:
        """How far along the axis each value lies, from 0 to 100."""
        points = np.array([self.low, self.high, *values], np.float64)
        points = np.log(points) if self.log else points
        return np.asarray(np.round(100 * (points[2:] - points[0]) / (points[1] - points[0]), 2))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return list(zip(self.place(list(self.labels)).tolist(), self.labels.values(), strict=True))


class Mark(NamedTuple):
    """A dot, and what it says under the pointer."""

    x: float
    y: float
    tip: str
    ringed: bool = False


class Line(NamedTuple):
    x: NumpyArray
    y: NumpyArray
    name: str = ""  # for the legend
    marks: Sequence[Mark] = ()
    spread: tuple[NumpyArray, NumpyArray] | None = None  # the lower and upper edge of a band


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    x: Axis
    y: Axis
    lines: Sequence[Line]
    diagonal: bool = False

    def points(
        self, x: NumpyArray | Sequence[float], y: NumpyArray | Sequence[float]
    ) -> list[tuple[float, float]]:
        """Places in the frame, from its top left corner."""
        return list(zip(self.x.place(x).tolist(), np.round(100 - self.y.place(y), 2).tolist(), strict=True))

    def band(self, line: Line) -> list[tuple[float, float]]:
        """The outline of a line's spread."""
        if line.spread is None:
            return []
        return self.points(line.x, line.spread[0]) + self.points(line.x, line.spread[1])[::-1]


def linear_axis(title: str, low: float, high: float, style: str, finest: float) -> Axis:
    """An axis between round numbers, labelled in the format `style` at steps of `finest` or more."""
    rough = max((high - low) / (MAX_TICKS - 1), finest)
    decade = 10.0 ** math.floor(math.log10(rough))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= rough * (1 - 1e-9))
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    if first == last:  # a flat line; extend downwards, so that a share never passes 100%
        first, last = (first - 1, last) if first > 0 else (first, last + 1)
    labels = {i * step: format(i * step, style) for i in range(first, last + 1)}
    return Axis(title, first * step, last * step, labels)


def share_axis(title: str) -> Axis:
    """From 0 to 100%."""
    return Axis(title, 0, 1, {share: f"{share:.0%}" for share in (0, 0.25, 0.5, 0.75, 1)})


def log_axis(title: str, values: NumpyArray, digits: int = 2) -> Axis:
    """An axis over rising, positive `values`, labelled at those of them that have room."""
    axis = Axis(title, float(values[0]), float(values[-1]), {}, log=True)
    free_from = -math.inf
    for value, place in zip(values.tolist(), axis.place(values), strict=True):
        label = rounded(value, digits)
        reach = (len(label) + 1) / 2 * 100 / CHARACTERS_ACROSS
        if place - reach >= free_from:
            axis.labels[value], free_from = label, place + reach
    return axis
