"""Each item belongs to exactly one class."""

import numpy as np

from pixelfit.nn.losses import cross_entropy
from pixelfit.runtime.arrays import Array, Indices, Numbers
from pixelfit.targets.targets import Targets


class OneClass(Targets):
    """`y` is (N,) class indices."""

    def matrix(self) -> Numbers:
        return np.asarray(self.y[:, None] == np.arange(self.n_classes), np.float32)

    @staticmethod
    def loss(scores: Array, matrix: Array) -> tuple[Array, Array]:
        return cross_entropy(scores, matrix)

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
