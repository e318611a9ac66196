"""What the families and the search may ask of labels, whichever kind they are."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

from pixelfit.runtime.arrays import Array, Indices, Numbers


@dataclass(frozen=True, eq=False)
class Targets(ABC):
    """The labels of N items as numbers, with the loss and the decision that go with their kind."""

    y: Numbers  # a row for each item
    n_classes: int

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Indices | Numbers | slice) -> Self:
        """The targets of some of the items."""
        return replace(self, y=self.y[rows])

    @abstractmethod
    def matrix(self) -> Numbers:
        """(N, C) float32: 1 where an item has a class, 0 where it does not, and NaN where nobody knows."""

    @staticmethod
    @abstractmethod
    def loss(scores: Array, matrix: Array) -> tuple[Array, Array]:
        """Each row's negative log-likelihood, and its gradient, for (N, C) scores against `matrix()`."""

    @staticmethod
    @abstractmethod
    def decide(scores: Numbers) -> Numbers:
        """The answers that (N, C) scores give, in the form of `y`."""

    @abstractmethod
    def class_sizes(self, weights: Numbers | None = None) -> Numbers:
        """(C,) how many items have each class, or the sum of their `weights`."""

    @abstractmethod
    def item_weights(self, class_weights: Numbers) -> Numbers:
        """(N,) how much each item counts, given how much each class does."""

    @abstractmethod
    def strata(self) -> Indices:
        """(N,) numbers from 0. Folds and samples take their share of the items with each."""
