"""Several labels an item: each label has a probability and a threshold of its own."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from pixelfit.nn.losses import log_sigmoid
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.stored import Stored
from pixelfit.targets.rule import Rule

if TYPE_CHECKING:
    from onnx import ValueInfoProto

    from pixelfit.runtime.graph import Graph


@dataclass(frozen=True)
class Thresholds(Rule):
    """A label's probability is sigmoid(slope · score + bias). It is given above its threshold."""

    slopes: NumpyArray  # (C,), positive
    biases: NumpyArray  # (C,)
    thresholds: NumpyArray  # (C,), in the units of the scores

    kind = "several labels"
    exclusive = False

    def decide(self, scores: NumpyArray) -> NumpyArray:
        return np.asarray(scores > self.thresholds)

    def probabilities(self, scores: NumpyArray) -> NumpyArray:
        return np.asarray(np.exp(log_sigmoid(scores * self.slopes + self.biases)))

    @staticmethod
    def confidence(probabilities: NumpyArray, answers: NumpyArray) -> NumpyArray:
        """The chance that every label is right, given or withheld, were they independent."""
        return np.asarray(np.where(answers, probabilities, 1 - probabilities).prod(axis=1))

    @staticmethod
    def least_sure(probabilities: NumpyArray, answers: NumpyArray) -> NumpyArray:
        return np.asarray(np.where(answers, probabilities, 1 - probabilities).min(axis=1))

    @staticmethod
    def margins(scores: NumpyArray) -> NumpyArray:
        return np.asarray(np.abs(scores).min(axis=1))

    @classmethod
    def at_temperature(cls, temperature: float, n_classes: int) -> Self:
        return cls(np.full(n_classes, 1 / temperature), np.zeros(n_classes), np.zeros(n_classes))

    @staticmethod
    def chosen(answers: NumpyArray) -> list[list[int]]:
        return [np.flatnonzero(row).tolist() for row in answers]

    @staticmethod
    def labels(answers: NumpyArray, classes: NumpyArray) -> NumpyArray:
        return answers.astype(np.int64)

    def stored(self) -> Stored:
        return Stored({}, {f"calibration.{name}": array for name, array in vars(self).items()})

    @classmethod
    def restore(cls, stored: Stored, n_classes: int) -> Self:
        return cls(
            *(
                stored.array(f"calibration.{name}", (n_classes,))
                for name in ("slopes", "biases", "thresholds")
            )
        )

    def graph(self, g: "Graph", scores: str) -> "dict[str, ValueInfoProto]":
        from pixelfit.runtime.graph import port  # imports onnx

        logits = g.cast(g("Add", g("Mul", scores, self.slopes), self.biases), np.float32)
        given = g.cast(g("Greater", scores, self.thresholds), np.int64)
        shape = [len(self.slopes)]
        return {
            g("Sigmoid", logits): port("probabilities", np.float32, shape),
            given: port("label", np.int64, shape),
        }
