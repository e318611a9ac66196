"""The last step of a model: from scores to answers and probabilities."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, Self

from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.stored import Stored

if TYPE_CHECKING:
    from onnx import ValueInfoProto

    from pixelfit.runtime.graph import Graph


class Rule(ABC):
    """Each kind of targets has one. Answers take the form of the targets' `y`."""

    kind: ClassVar[str]  # as the model file names it
    exclusive: ClassVar[bool]  # whether an item has exactly one class, so that the classes compete

    @abstractmethod
    def decide(self, scores: NumpyArray) -> NumpyArray:
        """The answers for (N, C) scores."""

    @abstractmethod
    def probabilities(self, scores: NumpyArray) -> NumpyArray:
        """(N, C) probabilities that come true as often as they say."""

    @staticmethod
    @abstractmethod
    def confidence(probabilities: NumpyArray, answers: NumpyArray) -> NumpyArray:
        """(N,) how likely each answer is to be right."""

    @staticmethod
    @abstractmethod
    def least_sure(probabilities: NumpyArray, answers: NumpyArray) -> NumpyArray:
        """(N,) how likely the most doubtful decision in each answer is to be right."""

    @staticmethod
    @abstractmethod
    def margins(scores: NumpyArray) -> NumpyArray:
        """(N,) how far each row of scores is from giving another answer, before any offset or threshold."""

    @classmethod
    @abstractmethod
    def at_temperature(cls, temperature: float, n_classes: int) -> Self:
        """The plainest rule: it divides the scores by `temperature`, and treats all classes alike."""

    @staticmethod
    @abstractmethod
    def chosen(answers: NumpyArray) -> list[list[int]]:
        """For each item, the classes that its answer names."""

    @staticmethod
    @abstractmethod
    def labels(answers: NumpyArray, classes: NumpyArray) -> NumpyArray:
        """The answers as `Model.predict` gives them."""

    @abstractmethod
    def stored(self) -> Stored:
        """All that `restore` needs."""

    @classmethod
    @abstractmethod
    def restore(cls, stored: Stored, n_classes: int) -> Self:
        """The rule that was stored. A `ValueError` says that it is damaged."""

    @abstractmethod
    def graph(self, g: "Graph", scores: str) -> "dict[str, ValueInfoProto]":
        """From (C,) float64 scores, the exported file's outputs `probabilities` and `label`."""
