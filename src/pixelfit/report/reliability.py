"""Whether confidence comes true, and what a cut-off on it buys."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pixelfit.report.charts import Chart, Line, Mark, share_axis
from pixelfit.report.contents import Scored
from pixelfit.report.intervals import share_interval
from pixelfit.report.wording import percent
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.text import counted
from pixelfit.targets.assessment import Assessment

CUT_OFFS = (0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
MAX_BINS = 10
ANSWERS_A_BIN = 30  # fewer would leave a bin's accuracy uncertain by over 17 points


class CutOff(NamedTuple):
    """The answers whose confidence is at least `confidence`."""

    confidence: float
    accepted: int
    share: float
    accuracy: float | None


def cut_offs(answers: Assessment) -> list[CutOff]:
    kept = [answers.right[answers.confidence >= confidence] for confidence in CUT_OFFS]
    return [
        CutOff(
            confidence, len(right), len(right) / len(answers.y), float(right.mean()) if len(right) else None
        )
        for confidence, right in zip(CUT_OFFS, kept, strict=True)
    ]


def reliability_chart(parts: Mapping[str, Scored]) -> Chart:
    return Chart(
        "Reliability",
        "On the dashed line, confidence comes true exactly. Below it, the model is too sure. "
        "A band is a 95% interval.",
        share_axis("confidence"),
        share_axis("share right"),
        [_reliability(name, part) for name, part in parts.items()],
        diagonal=True,
    )


def _reliability(name: str, part: Scored) -> Line:
    confidence, right = part.answers.confidence, part.answers.right
    bins, marks, ends = _bins(confidence), [], []
    for inside in (bins == number for number in np.unique(bins)):
        sure, share = float(confidence[inside].mean()), share_interval(right[inside], part.groups[inside])
        assert share is not None
        tip = f"{counted(inside.sum(), 'answer')}, {percent(sure)} sure on average: "
        marks.append(Mark(sure, share.estimate, f"{tip}{percent(share.estimate)} right"))
        ends.append((share.low, share.high))
    (x, y), (low, high) = np.transpose([mark[:2] for mark in marks]), np.transpose(ends)
    return Line(x, y, name, marks, (low, high))


def _bins(confidence: NumpyArray) -> Indices:
    """Bins of about equal size. Equal confidences share one, and a sliver beside them joins its neighbour."""
    count = np.clip(len(confidence) // ANSWERS_A_BIN, 1, MAX_BINS)
    edges, binned = [], 0
    for edge in np.quantile(confidence, np.linspace(0, 1, count + 1)[1:-1]):
        below = np.count_nonzero(confidence <= edge)
        if 2 * min(below - binned, len(confidence) - below) >= ANSWERS_A_BIN:
            edges.append(edge)
            binned = int(below)
    return np.searchsorted(edges, confidence)
