"""The last step of a model: from scores to answers and probabilities."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, Self

from pixelfit.runtime.arrays import Numbers
from pixelfit.runtime.stored import Stored

if TYPE_CHECKING:
    from onnx import ValueInfoProto

    from pixelfit.runtime.graph import Graph


class Rule(ABC):
    """Each kind of targets has one. Answers take the form of the targets' `y`."""

    kind: ClassVar[str]  # as the model file names it

    @abstractmethod
    def decide(self, scores: Numbers) -> Numbers:
        """The answers for (N, C) scores."""

    @abstractmethod
    def probabilities(self, scores: Numbers) -> Numbers:
        """(N, C) probabilities that come true as often as they say."""

    @staticmethod
    @abstractmethod
    def confidence(probabilities: Numbers, answers: Numbers) -> Numbers:
        """(N,) how likely each answer is to be right."""

    @staticmethod
    @abstractmethod
    def chosen(answers: Numbers) -> list[list[int]]:
        """For each item, the classes that its answer names."""

    @staticmethod
    @abstractmethod
    def labels(answers: Numbers, classes: Numbers) -> Numbers:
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
