"""Each item belongs to exactly one class."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from pixelfit.nn.losses import cross_entropy, hinge, log_softmax
from pixelfit.runtime.arrays import Array, Indices, NumpyArray
from pixelfit.targets.assessment import ClassAssessment
from pixelfit.targets.calibration import Calibration, best_class
from pixelfit.targets.rule import Rule
from pixelfit.targets.targets import BlindGuess, Measure, Targets


class OneClass(Targets):
    """`y` is (N,) class indices."""

    rule = Calibration

    def matrix(self) -> NumpyArray:
        return np.asarray(self.y[:, None] == np.arange(self.n_classes), np.float32)

    def column(self, index: int) -> NumpyArray:
        return np.asarray(self.y == index, np.float32)

    @staticmethod
    def loss(scores: Array, matrix: Array) -> tuple[Array, Array]:
        return cross_entropy(scores, matrix)

    hinge = staticmethod(hinge)
    log_probabilities = staticmethod(log_softmax)

    def blind_guess(self, weights: NumpyArray) -> BlindGuess:
        """The logarithm of each class's share. A class with no items cannot be learnt, and scores −∞."""
        shares = self.class_sizes(weights)
        met, scores = np.flatnonzero(shares), np.full(self.n_classes, -np.inf)
        scores[met] = np.log(shares[met] / shares.sum())
        return BlindGuess(scores, float(-shares[met] @ scores[met]), met)

    def only(self, classes: Indices) -> Self:
        return type(self)(np.searchsorted(classes, self.y), len(classes))

    def is_right(self, answers: NumpyArray) -> NumpyArray:
        return np.asarray(answers == self.y)

    @staticmethod
    def decide(scores: NumpyArray) -> NumpyArray:
        """The class with the highest score. Of equal scores, the first."""
        return best_class(scores)

    def class_sizes(self, weights: NumpyArray | None = None) -> NumpyArray:
        return np.bincount(self.y, weights, self.n_classes)

    def item_weights(self, class_weights: NumpyArray) -> NumpyArray:
        return np.asarray(class_weights[self.y])

    def strata(self) -> Indices:
        return self.y

    def groups_in_class(self, groups: Indices) -> NumpyArray:
        return np.bincount(
            np.unique(groups * self.n_classes + self.y) % self.n_classes, minlength=self.n_classes
        )

    def marks(self, answers: NumpyArray) -> NumpyArray:
        return np.array([answers == self.y, answers != self.y], np.uint8)

    def measures(self) -> dict[str, Measure]:
        sizes = self.class_sizes()
        return {
            "accuracy": Measure("Accuracy", np.ones(len(self)), float(sizes.max() / len(self))),
            "balanced_accuracy": Measure("Balanced accuracy", 1 / sizes[self.y], 1 / np.count_nonzero(sizes)),
        }

    def fit_rule(
        self, scores: NumpyArray, class_weights: NumpyArray, recall: Mapping[int, float]
    ) -> Calibration:
        from pixelfit.targets.calibrating import fit_calibration  # imports SciPy's optimisers

        return fit_calibration(scores, self, class_weights, recall)

    def assess(
        self, classes: list[str], items: Sequence[str], scores: NumpyArray, rule: Rule
    ) -> ClassAssessment:
        rows, known = np.arange(len(self)), self.y < scores.shape[1]
        predicted, probabilities = rule.decide(scores), rule.probabilities(scores)
        doubt = scores[rows, predicted] - np.where(known, scores[rows, self.y * known], -np.inf)
        confidence = rule.confidence(probabilities, predicted)
        return ClassAssessment(classes, items, self.y, predicted, probabilities, confidence, doubt)
