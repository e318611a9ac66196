"""What the families and the search may ask of labels, whichever kind they are."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

from pixelfit.runtime.arrays import Array, Indices, NumpyArray
from pixelfit.targets.rule import Rule

if TYPE_CHECKING:
    from pixelfit.targets.assessment import Assessment


class Measure(NamedTuple):
    """A figure that sums up answers: the share of the weighted marks that are right."""

    title: str
    weights: NumpyArray  # (N,)
    baseline: float  # the most that an answer which ignores the item gets


class BlindGuess(NamedTuple):
    """The best that a model can do for some items without looking at them."""

    scores: NumpyArray  # (C,)
    loss: float  # its mean loss on the `learnable` classes; 0 if there is nothing to learn
    learnable: Indices  # the classes that these items can teach. A model keeps `scores` for the others


@dataclass(frozen=True, eq=False)
class Targets(ABC):
    """The labels of N items as numbers, with the loss and the decision that go with their kind."""

    y: NumpyArray  # a row for each item
    n_classes: int

    rule: ClassVar[type[Rule]]  # what `fit_rule` gives
    # Whether `decide` gives a model's answers. If a fitted rule will move them, they are a poor guide to a
    # choice.
    answers_are_final: ClassVar[bool] = True

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Indices | NumpyArray | slice) -> Self:
        """The targets of some of the items."""
        return replace(self, y=self.y[rows])

    @abstractmethod
    def matrix(self) -> NumpyArray:
        """(N, C) float32: 1 where an item has a class, 0 where it does not, and NaN where nobody knows."""

    @abstractmethod
    def column(self, index: int) -> NumpyArray:
        """One class's (N,) column of `matrix`."""

    @staticmethod
    @abstractmethod
    def loss(scores: Array, matrix: Array) -> tuple[Array, Array]:
        """Each row's negative log-likelihood, and its gradient, for (N, C) scores against `matrix()`."""

    @staticmethod
    @abstractmethod
    def hinge(scores: Array, targets: Array, margin: float = 1.0) -> tuple[Array, Array]:
        """As `loss`, for the SVM."""

    @staticmethod
    @abstractmethod
    def log_probabilities(scores: Array) -> Array:
        """The logarithms of the (N, C) probabilities that `loss` reads in the scores."""

    @abstractmethod
    def blind_guess(self, weights: NumpyArray) -> BlindGuess:
        """For these items, with (N,) positive `weights` that sum to 1."""

    @abstractmethod
    def only(self, classes: Indices) -> Self:
        """The same items, with the sorted `classes` of a `blind_guess` numbered from 0, and no others."""

    @abstractmethod
    def is_right(self, answers: NumpyArray) -> NumpyArray:
        """(N,) whether each of `decide`'s answers is right in all that is known."""

    @staticmethod
    @abstractmethod
    def decide(scores: NumpyArray) -> NumpyArray:
        """The answers that (N, C) scores give, in the form of `y`."""

    @abstractmethod
    def class_sizes(self, weights: NumpyArray | None = None) -> NumpyArray:
        """(C,) how many items have each class, or the sum of their `weights`."""

    @abstractmethod
    def item_weights(self, class_weights: NumpyArray) -> NumpyArray:
        """(N,) how much each item counts, given how much each class does."""

    @abstractmethod
    def strata(self) -> Indices:
        """(N,) numbers from 0. Folds and samples take their share of the items with each."""

    def confined_classes(self, groups: Indices) -> NumpyArray:
        """(C,) flags for the classes whose items, though several, all lie in one of `groups`."""
        confined: NumpyArray = (self.groups_in_class(groups) == 1) & (self.class_sizes() > 1)
        return confined

    @abstractmethod
    def groups_in_class(self, groups: Indices) -> NumpyArray:
        """(C,) how many of `groups` each class has items in."""

    @abstractmethod
    def marks(self, answers: NumpyArray) -> NumpyArray:
        """(2, N) small whole numbers: the marks for each item's answer, and the marks against it."""

    @abstractmethod
    def measures(self) -> dict[str, Measure]:
        """The figures to estimate, by their keys in `results.json`. The first is the headline."""

    @abstractmethod
    def fit_rule(self, scores: NumpyArray, class_weights: NumpyArray, recall: Mapping[int, float]) -> Rule:
        """The rule for a model that gave these items `scores` while they were held out.

        It was trained with `class_weights`, and should find the share `recall` of some of the classes.
        """

    @abstractmethod
    def assess(
        self, classes: list[str], items: Sequence[str], scores: NumpyArray, rule: Rule
    ) -> "Assessment":
        """A model's answers beside these labels. `scores` has no column for a class that the model lacks."""
