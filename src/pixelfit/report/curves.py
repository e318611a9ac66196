"""ROC and precision-recall curves: what every threshold on a class's probability would give."""

from collections.abc import Sequence

import numpy as np

from pixelfit.report.charts import COLOURS, Chart, Line, Mark, share_axis
from pixelfit.report.class_scores import ClassScore
from pixelfit.report.wording import percent, shortened
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.text import counted
from pixelfit.targets.assessment import Assessment

STEP = 0.005  # of an axis, which is a pixel or two: points that lie nearer each other are drawn as one
MOST_POINTS = 400  # as many as a curve that only rises can have
MOST_CHARTS = 24


def shared_charts(answers: Assessment, scores: Sequence[ClassScore]) -> list[Chart]:
    """One chart of each kind, with a line for each of the first classes."""
    drawn = [score for score in scores if score.auc][: len(COLOURS)]
    if not drawn:
        return []
    dots = "A dot marks the model’s own answers."
    return [
        Chart(
            "ROC curves",
            f"Nearer the top left corner is better, and the dashed line is a guess. {dots}",
            share_axis("false alarms (1 − specificity)"),
            share_axis("sensitivity"),
            [roc(answers, score) for score in drawn],
            diagonal=True,
        ),
        Chart(
            "Precision-recall curves",
            f"Nearer the top right corner is better. AP is the average precision. {dots}",
            share_axis("recall"),
            share_axis("precision"),
            [precision_recall(answers, score) for score in drawn],
        ),
    ]


def separate_charts(answers: Assessment, scores: Sequence[ClassScore], noun: str) -> list[Chart]:
    """A precision-recall chart for each of the first labels."""
    return [
        Chart(
            shortened(score.name),
            f"AP {percent(score.average_precision)} on {counted(score.support, noun)}.",
            share_axis("recall"),
            share_axis("precision"),
            [precision_recall(answers, score)._replace(name="")],
        )
        for score in [score for score in scores if score.auc][:MOST_CHARTS]
    ]


def roc(answers: Assessment, score: ClassScore) -> Line:
    assert score.auc and score.recall and score.specificity  # noqa: PT018
    found, false = _counts(answers, score.label)
    x, y = _thinned(np.r_[0, false / false[-1]], np.r_[0, found / found[-1]])
    recall, specificity = score.recall.estimate, score.specificity.estimate
    mark = Mark(1 - specificity, recall, f"sensitivity {percent(recall)}, specificity {percent(specificity)}")
    return Line(x, y, f"{shortened(score.name)} (AUC {score.auc.estimate:.3f})", [mark])


def precision_recall(answers: Assessment, score: ClassScore) -> Line:
    """Drawn in steps, so that the area under it is the average precision."""
    found, false = _counts(answers, score.label)
    recalls, precisions = found / found[-1], found / (found + false)
    x, y = _thinned(np.r_[0, np.repeat(recalls, 2)[:-1]], np.repeat(precisions, 2))
    marks = []
    if score.recall and score.precision:
        recall, precision = score.recall.estimate, score.precision.estimate
        marks.append(Mark(recall, precision, f"recall {percent(recall)}, precision {percent(precision)}"))
    return Line(x, y, f"{shortened(score.name)} (AP {percent(score.average_precision)})", marks)


def _counts(answers: Assessment, label: int) -> tuple[Indices, Indices]:
    """As the threshold falls past each probability: the items found, and the false alarms."""
    has, _, probability = answers.against_rest(label)
    order = np.argsort(-probability)
    last = np.r_[np.flatnonzero(np.diff(probability[order])), len(order) - 1]
    found = np.cumsum(has[order])[last]
    return found, last + 1 - found


def _thinned(x: NumpyArray, y: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
    """The curve's corners, at even steps of the way along it."""
    way = np.r_[0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y)))]
    firsts = np.unique(way // max(STEP, way[-1] / MOST_POINTS), return_index=True)[1]
    kept = np.union1d(firsts, [len(x) - 1])
    x, y = x[kept], y[kept]
    straight = (x[:-2] == x[2:]) | ((y[:-2] == y[1:-1]) & (y[1:-1] == y[2:]))
    corners = np.r_[True, ~straight, True]
    return x[corners], y[corners]
