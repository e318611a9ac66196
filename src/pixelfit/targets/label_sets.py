"""Each item has any number of labels, or none."""

from typing import Self

import numpy as np

from pixelfit.nn.losses import label_hinge, log_sigmoid, sigmoid_cross_entropy
from pixelfit.runtime.arrays import Array, Indices, Numbers
from pixelfit.targets.targets import BlindGuess, Targets


class LabelSets(Targets):
    """`y` is (N, C) float32: 1 where an item has a label, 0 where it does not, and NaN where nobody knows."""

    def matrix(self) -> Numbers:
        return self.y

    @staticmethod
    def loss(scores: Array, matrix: Array) -> tuple[Array, Array]:
        return sigmoid_cross_entropy(scores, matrix)

    hinge = staticmethod(label_hinge)
    log_probabilities = staticmethod(log_sigmoid)

    def blind_guess(self, weights: Numbers) -> BlindGuess:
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

    def is_right(self, answers: Numbers) -> Numbers:
        return np.asarray(((answers == self.y) | np.isnan(self.y)).all(axis=1))

    @staticmethod
    def decide(scores: Numbers) -> Numbers:
        """Every label whose score is above 0."""
        return np.asarray(scores > 0)

    def class_sizes(self, weights: Numbers | None = None) -> Numbers:
        present = self.y == 1
        return np.asarray(present.sum(axis=0) if weights is None else weights @ present)

    def item_weights(self, class_weights: Numbers) -> Numbers:
        """That of an item's weightiest label, or the least of all for an item that has none."""
        positive = class_weights[class_weights > 0]  # a label that no item has may have the weight 0
        least = positive.min() if len(positive) else 1.0
        return np.asarray(np.where(self.y == 1, class_weights, least).max(axis=1))

    def strata(self) -> Indices:
        """Each item's rarest label, or C for an item that has none."""
        sizes = np.where(self.y == 1, self.class_sizes(), np.inf)
        return np.where((self.y == 1).any(axis=1), sizes.argmin(axis=1), self.n_classes)
