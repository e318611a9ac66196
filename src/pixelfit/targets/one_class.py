"""Each item belongs to exactly one class."""

from typing import Self

import numpy as np

from pixelfit.nn.losses import cross_entropy, hinge, log_softmax
from pixelfit.runtime.arrays import Array, Indices, Numbers
from pixelfit.targets.targets import BlindGuess, Targets


class OneClass(Targets):
    """`y` is (N,) class indices."""

    def matrix(self) -> Numbers:
        return np.asarray(self.y[:, None] == np.arange(self.n_classes), np.float32)

    @staticmethod
    def loss(scores: Array, matrix: Array) -> tuple[Array, Array]:
        return cross_entropy(scores, matrix)

    hinge = staticmethod(hinge)
    log_probabilities = staticmethod(log_softmax)

    def blind_guess(self, weights: Numbers) -> BlindGuess:
        """The logarithm of each class's share. A class with no items cannot be learnt, and scores −∞."""
        shares = self.class_sizes(weights)
        met, scores = np.flatnonzero(shares), np.full(self.n_classes, -np.inf)
        scores[met] = np.log(shares[met] / shares.sum())
        return BlindGuess(scores, float(-shares[met] @ scores[met]), met)

    def only(self, classes: Indices) -> Self:
        return type(self)(np.searchsorted(classes, self.y), len(classes))

    def is_right(self, answers: Numbers) -> Numbers:
        return np.asarray(answers == self.y)

    @staticmethod
    def decide(scores: Numbers) -> Numbers:
        """The class with the highest score. Of equal scores, the first."""
        return np.asarray(scores.argmax(axis=1))

    def class_sizes(self, weights: Numbers | None = None) -> Numbers:
        return np.bincount(self.y, weights, self.n_classes)

    def item_weights(self, class_weights: Numbers) -> Numbers:
        return np.asarray(class_weights[self.y])

    def strata(self) -> Indices:
        return self.y
