"""The geometry of a line chart, in percent of its frame. templates/charts.html draws it as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pixelfit.report.wording import rounded
from pixelfit.runtime.arrays import Numbers

# What fits across a chart on a phone.
MAX_TICKS = 6
CHARACTERS_ACROSS = 30


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    labels: dict[float, str]
    log: bool = False

    def place(self, values: Numbers | Sequence[float]) -> Numbers:
        """How far along the axis each value lies, from 0 to 100."""
        points = np.array([self.low, self.high, *values], np.float64)
        points = np.log(points) if self.log else points
        return np.asarray(np.round(100 * (points[2:] - points[0]) / (points[1] - points[0]), 2))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return list(zip(self.place(list(self.labels)).tolist(), self.labels.values(), strict=True))


@dataclass(frozen=True)
class Line:
    x: Numbers
    y: Numbers
    name: str = ""  # for the legend
    tips: Sequence[str] = ()  # with these, each point is a dot that says this under the pointer
    spread: tuple[Numbers, Numbers] | None = None  # the lower and upper edge of a band
    ringed: int | None = None  # the point to single out


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    x: Axis
    y: Axis
    lines: Sequence[Line]
    diagonal: bool = False

    def points(self, x: Numbers, y: Numbers) -> list[tuple[float, float]]:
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


def log_axis(title: str, values: Numbers) -> Axis:
    """An axis over rising, positive `values`, labelled at those of them that have room."""
    axis = Axis(title, float(values[0]), float(values[-1]), {}, log=True)
    free_from = -math.inf
    for value, place in zip(values.tolist(), axis.place(values), strict=True):
        label = rounded(value, 2)
        reach = (len(label) + 1) / 2 * 100 / CHARACTERS_ACROSS
        if place - reach >= free_from:
            axis.labels[value], free_from = label, place + reach
    return axis
