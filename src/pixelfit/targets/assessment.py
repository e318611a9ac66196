"""A model's answers on items that it had not seen, beside their labels."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pixelfit.runtime.arrays import Indices, NumpyArray

LABEL_JOINT = "|"  # between the labels of an item that has several
MOST_CONFUSION_CLASSES = 1000  # a larger matrix would make `results.json` hundreds of megabytes


@dataclass(frozen=True, eq=False)
class Assessment(ABC):
    """N answers. `classes` are the model's, then any that only the labels have."""

    classes: list[str]
    items: Sequence[str]
    y: NumpyArray  # the labels, as targets hold them
    predicted: NumpyArray  # the answers, in the same form
    probabilities: NumpyArray  # (N, the model's classes), calibrated
    confidence: NumpyArray  # (N,), of the answer
    doubt: NumpyArray  # (N,), how far the scores go against the label; infinite for an unknown class

    @property
    @abstractmethod
    def right(self) -> NumpyArray:
        """(N,) flags for the answers that match their labels."""

    @abstractmethod
    def text(self, answer: Any) -> str:
        """One row of `y` or of `predicted`, as a label file would give it."""

    @abstractmethod
    def against_rest(self, label: int) -> tuple[NumpyArray, NumpyArray, NumpyArray]:
        """One class, wherever it is known: whether each item has it, was given it, and its probability."""

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """What `results.json` holds for this kind of labels alone."""

    @cached_property
    def per_class(self) -> dict[str, dict[str, Any]]:
        """Each class against the rest. A share of nothing is None."""
        return {name: _figures(*self.against_rest(label)) for label, name in enumerate(self.classes)}

    @property
    def mistakes(self) -> Indices:
        """The rows that were answered wrongly, the most confident first."""
        rows = np.flatnonzero(~self.right)
        return rows[np.lexsort((-self.doubt[rows], -self.confidence[rows]))]

    @property
    def suspects(self) -> Indices:
        """The mistakes that may be the label's, by how much likelier the answer is than the label.

        Calibrated confidence would rank them worse: it ignores how unlikely the label is.
        """
        rows = self.mistakes
        rows = rows[np.isfinite(self.doubt[rows])]
        return rows[np.argsort(-self.doubt[rows], kind="stable")]

    def probability_of(self, label: int) -> NumpyArray:
        """(N,) the probability of one class, which is 0 if the model lacks it."""
        known = label < self.probabilities.shape[1]
        return self.probabilities[:, label] if known else np.zeros(len(self.y))


class ClassAssessment(Assessment):
    """One class an item."""

    @property
    def right(self) -> NumpyArray:
        return np.asarray(self.predicted == self.y)

    def text(self, answer: Any) -> str:
        return self.classes[int(answer)]

    def against_rest(self, label: int) -> tuple[NumpyArray, NumpyArray, NumpyArray]:
        return self.y == label, self.predicted == label, self.probability_of(label)

    def summary(self) -> dict[str, Any]:
        return {"confusion": self.confusion.tolist() if len(self.classes) <= MOST_CONFUSION_CLASSES else None}

    @cached_property
    def confusion(self) -> Indices:
        """(C, C) counts: a row for each label, a column for each prediction."""
        count = len(self.classes)
        return np.bincount(self.y * count + self.predicted, minlength=count**2).reshape(count, count)


class LabelSetAssessment(Assessment):
    """Several labels an item."""

    @property
    def right(self) -> NumpyArray:
        return np.asarray(((self.predicted == self.y) | np.isnan(self.y)).all(axis=1))

    def text(self, answer: Any) -> str:
        return LABEL_JOINT.join(self.classes[label] for label in np.flatnonzero(answer == 1))

    def against_rest(self, label: int) -> tuple[NumpyArray, NumpyArray, NumpyArray]:
        known = ~np.isnan(self.y[:, label])
        return self.y[known, label] == 1, self.predicted[known, label], self.probability_of(label)[known]

    def summary(self) -> dict[str, Any]:
        precisions = [of["average_precision"] for of in self.per_class.values() if of["support"]]
        return {
            "confusion": None,
            "mean_average_precision": float(np.mean(precisions)) if precisions else None,
        }


def _figures(has: NumpyArray, given: NumpyArray, probability: NumpyArray) -> dict[str, Any]:
    def share(flags: NumpyArray) -> float | None:
        return float(flags.mean()) if len(flags) else None

    # The area under the ROC curve is the chance that an item of the class outranks another. A tie counts
    # half.
    others = np.sort(probability[~has])
    outranked = sum(np.searchsorted(others, probability[has], side) for side in ("left", "right")) / 2
    return {
        "precision": share(has[given]),
        "recall": share(given[has]),
        "specificity": share(~given[~has]),
        "auc": share(np.asarray(outranked) / len(others)) if len(others) else None,
        "average_precision": average_precision(has, probability),
        "support": int(has.sum()),
    }


def average_precision(has: NumpyArray, scores: NumpyArray) -> float | None:
    """The mean, over the items that have a class, of the precision among all that score as high."""
    own, every = np.sort(scores[has]), np.sort(scores)
    precisions = (len(own) - np.searchsorted(own, own)) / (len(every) - np.searchsorted(every, own))
    return float(precisions.mean()) if len(own) else None
