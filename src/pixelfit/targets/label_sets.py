"""Each item has any number of labels, or none."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from pixelfit.nn.losses import label_hinge, log_sigmoid, sigmoid_cross_entropy
from pixelfit.runtime.arrays import Array, Indices, NumpyArray
from pixelfit.targets.assessment import LabelSetAssessment
from pixelfit.targets.rule import Rule
from pixelfit.targets.targets import BlindGuess, Measure, Targets
from pixelfit.targets.thresholds import Thresholds


class LabelSets(Targets):
    """`y` is (N, C) float32: 1 where an item has a label, 0 where it does not, and NaN where nobody knows."""

    answers_are_final = False
    rule = Thresholds

    def matrix(self) -> NumpyArray:
        return self.y

    def column(self, index: int) -> NumpyArray:
        return self.y[:, index]

    @staticmethod
    def loss(scores: Array, matrix: Array) -> tuple[Array, Array]:
        return sigmoid_cross_entropy(scores, matrix)

    hinge = staticmethod(label_hinge)
    log_probabilities = staticmethod(log_sigmoid)

    def blind_guess(self, weights: NumpyArray) -> BlindGuess:
        """Each label's log-odds. One that is never present, or never absent, cannot be learnt.

        Its odds would be 0 or infinite, so it gets half an item more on each side.
        """
        present, absent = weights @ (self.y == 1), weights @ (self.y == 0)
        learnable = (present > 0) & (absent > 0)
        extra = np.where(learnable, 0, 0.5 / len(self))
        scores = np.log(present + extra) - np.log(absent + extra)
        losses = -present * log_sigmoid(scores) - absent * log_sigmoid(-scores)
        return BlindGuess(scores, float(losses[learnable].sum()), np.flatnonzero(learnable))

    def only(self, classes: Indices) -> Self:
        return type(self)(self.y[:, classes], len(classes))

    def is_right(self, answers: NumpyArray) -> NumpyArray:
        return np.asarray(((answers == self.y) | np.isnan(self.y)).all(axis=1))

    @staticmethod
    def decide(scores: NumpyArray) -> NumpyArray:
        """Every label whose score is above 0."""
        return np.asarray(scores > 0)

    def class_sizes(self, weights: NumpyArray | None = None) -> NumpyArray:
        present = self.y == 1
        return np.asarray(present.sum(axis=0) if weights is None else weights @ present)

    def item_weights(self, class_weights: NumpyArray) -> NumpyArray:
        """That of an item's weightiest label, or the least of all for an item that has none."""
        positive = class_weights[class_weights > 0]  # a label that no item has may have the weight 0
        least = positive.min() if len(positive) else 1.0
        return np.asarray(np.where(self.y == 1, class_weights, least).max(axis=1))

    def strata(self) -> Indices:
        """Each item's rarest label, or C for an item that has none."""
        sizes = np.where(self.y == 1, self.class_sizes(), np.inf)
        return np.where((self.y == 1).any(axis=1), sizes.argmin(axis=1), self.n_classes)

    def groups_in_class(self, groups: Indices) -> NumpyArray:
        return np.array([len(np.unique(groups[column == 1])) for column in self.y.T])

    def marks(self, answers: NumpyArray) -> NumpyArray:
        """Two for each label found, and one against for each missed or wrongly given. That gives the F1."""
        found, wrong = answers & (self.y == 1), np.where(answers, self.y == 0, self.y == 1)
        return np.array([2 * found.sum(axis=1), wrong.sum(axis=1)], np.uint16)

    def measures(self) -> dict[str, Measure]:
        # The best answer that ignores the item gives it the commonest few labels.
        present, absent = self.class_sizes(), (self.y == 0).sum(axis=0)
        order = np.argsort(-present / np.maximum(present + absent, 1))
        found, given = np.cumsum(present[order]), np.cumsum((present + absent)[order])
        baseline = np.max(2 * found / np.maximum(given + present.sum(), 1))
        return {"f1": Measure("Micro F1", np.ones(len(self)), float(baseline))}

    def fit_rule(
        self, scores: NumpyArray, class_weights: NumpyArray, recall: Mapping[int, float]
    ) -> Thresholds:
        from pixelfit.targets.thresholding import fit_thresholds  # imports SciPy's optimisers

        return fit_thresholds(scores, self, recall)

    def assess(
        self, classes: list[str], items: Sequence[str], scores: NumpyArray, rule: Rule
    ) -> LabelSetAssessment:
        predicted, probabilities = rule.decide(scores), rule.probabilities(scores)
        own = self.y[:, : scores.shape[1]]
        # An item is as doubtful as the one label of it that the model disbelieves most.
        doubt = np.where(np.isnan(own), 0, np.abs(own - probabilities)).max(axis=1)
        padded = np.pad(predicted, ((0, 0), (0, self.n_classes - scores.shape[1])))
        confidence = rule.confidence(probabilities, predicted)
        return LabelSetAssessment(classes, items, self.y, padded, probabilities, confidence, doubt)
