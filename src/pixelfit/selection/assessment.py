"""A model's answers on items that it had not seen, beside their labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pixelfit.linalg.rows import blocks
from pixelfit.model.calibration import Calibration
from pixelfit.runtime.arrays import Indices, Numbers


@dataclass(frozen=True, eq=False)
class Assessment:
    """N answers. `classes` are the model's, then any that only the labels have."""

    classes: list[str]
    items: Sequence[str]
    y: Indices
    predicted: Indices
    confidence: Numbers  # calibrated, of the predicted class
    doubt: Numbers  # how far the predicted class outscored the label; infinite if the model lacks that class

    @property
    def right(self) -> Numbers:
        return np.asarray(self.predicted == self.y)

    @property
    def accuracy(self) -> float:
        return float(self.right.mean())

    @cached_property
    def confusion(self) -> Indices:
        """(C, C) counts: a row for each label, a column for each prediction."""
        count = len(self.classes)
        return np.bincount(self.y * count + self.predicted, minlength=count**2).reshape(count, count)

    @property
    def per_class(self) -> dict[str, dict[str, Any]]:
        """Each class's precision, recall and support. A share of nothing is None."""
        counts = (
            np.bincount(c, minlength=len(self.classes)) for c in (self.y[self.right], self.predicted, self.y)
        )
        return {
            name: {
                "precision": float(hits / named) if named else None,
                "recall": float(hits / support) if support else None,
                "support": int(support),
            }
            for name, hits, named, support in zip(self.classes, *counts, strict=True)
        }

    @property
    def mistakes(self) -> Indices:
        """The rows that were answered wrongly, the most confident first."""
        rows = np.flatnonzero(~self.right)
        return rows[np.lexsort((-self.doubt[rows], -self.confidence[rows]))]

    @property
    def suspects(self) -> Indices:
        """The mistakes that may be the label's, by how much likelier the predicted class is than the label.

        Calibrated confidence would rank them worse: it levels off, and ignores how unlikely the label is.
        """
        rows = self.mistakes
        rows = rows[np.isfinite(self.doubt[rows])]
        return rows[np.argsort(-self.doubt[rows], kind="stable")]


def assess(
    classes: list[str], items: Sequence[str], y: Indices, scores: Numbers, calibration: Calibration
) -> Assessment:
    """Judge (N, C) scores against class indices `y`, which pass C where the model lacks the class."""
    rows, known = np.arange(len(y)), y < scores.shape[1]
    predicted = scores.argmax(axis=1)
    doubt = scores[rows, predicted] - np.where(known, scores[rows, y * known], -np.inf)
    confidence = [calibration.probabilities(scores[part]).max(axis=1) for part in blocks(*scores.shape)]
    return Assessment(classes, items, y, predicted, np.concatenate(confidence), doubt)
