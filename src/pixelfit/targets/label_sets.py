"""Each item has any number of labels, or none."""

import numpy as np

from pixelfit.nn.losses import sigmoid_cross_entropy
from pixelfit.runtime.arrays import Array, Indices, Numbers
from pixelfit.targets.targets import Targets


class LabelSets(Targets):
    """`y` is (N, C) float32: 1 where an item has a label, 0 where it does not, and NaN where nobody knows."""

    def matrix(self) -> Numbers:
        return self.y

    @staticmethod
    def loss(scores: Array, matrix: Array) -> tuple[Array, Array]:
        return sigmoid_cross_entropy(scores, matrix)

    @staticmethod
    def decide(scores: Numbers) -> Numbers:
        """Every label whose score is above 0."""
        return np.asarray(scores > 0)

    def class_sizes(self, weights: Numbers | None = None) -> Numbers:
        present = self.y == 1
        return np.asarray(present.sum(axis=0) if weights is None else weights @ present)

    def item_weights(self, class_weights: Numbers) -> Numbers:
        """That of an item's weightiest label, or the least of all for an item that has none."""
        return np.asarray(np.where(self.y == 1, class_weights, class_weights.min()).max(axis=1))

    def strata(self) -> Indices:
        """Each item's rarest label, or C for an item that has none."""
        sizes = np.where(self.y == 1, self.class_sizes(), np.inf)
        return np.where((self.y == 1).any(axis=1), sizes.argmin(axis=1), self.n_classes)
