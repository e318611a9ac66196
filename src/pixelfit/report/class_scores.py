"""Each class against the rest, with intervals."""

from collections.abc import Callable
from typing import NamedTuple

from pixelfit.report.intervals import auc_interval, share_interval
from pixelfit.runtime.arrays import Indices
from pixelfit.selection.estimate import Interval
from pixelfit.targets.assessment import Assessment

MOST_CLASSES = 200  # rows of a table; the JSON file has them all


class ClassScore(NamedTuple):
    """A figure is None where there is nothing to take a share of."""

    label: int
    name: str
    support: int
    recall: Interval | None  # also called sensitivity
    specificity: Interval | None
    precision: Interval | None
    auc: Interval | None
    average_precision: float | None
    given: int  # how many answers named it
    confidence: float | None  # their mean probability of it, which `precision` should bear out

    @property
    def overconfidence(self) -> float:
        """How far its confidence lies above the interval of its precision, or if negative, below it."""
        if self.confidence is None or self.precision is None:
            return 0
        return self.confidence - min(max(self.confidence, self.precision.low), self.precision.high)


def class_scores(answers: Assessment, groups_of: Callable[[int], Indices]) -> list[ClassScore]:
    """The lowest recall first. `groups_of` a class are those of the items in its `against_rest`."""
    recalls = [figures["recall"] for figures in answers.per_class.values()]
    weakest = sorted(range(len(recalls)), key=lambda label: (recalls[label] is None, recalls[label]))
    return [_score(answers, label, groups_of(label)) for label in weakest[:MOST_CLASSES]]


def _score(answers: Assessment, label: int, groups: Indices) -> ClassScore:
    name, (has, given, probability) = answers.classes[label], answers.against_rest(label)
    return ClassScore(
        label,
        name,
        support=int(has.sum()),
        recall=share_interval(given[has], groups[has]),
        specificity=share_interval(~given[~has], groups[~has]),
        precision=share_interval(has[given], groups[given]),
        auc=auc_interval(has, probability, groups),
        average_precision=answers.per_class[name]["average_precision"],
        given=int(given.sum()),
        confidence=float(probability[given].mean()) if given.any() else None,
    )
