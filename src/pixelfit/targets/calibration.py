"""One class an item: the answer, and probabilities that come true as often as they say."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.stored import Stored
from pixelfit.targets.rule import Rule

if TYPE_CHECKING:
    from onnx import ValueInfoProto

    from pixelfit.runtime.graph import Graph

# How far the leading class always stays ahead of the next: enough to survive rounding to float32.
LEAD = 1.0001
TINY = float(np.finfo(np.float64).tiny)


@dataclass(frozen=True)
class Calibration(Rule):
    """softmax(scores / temperature + biases), then a rising curve from its top probability to the true one.

    The answer is the class with the highest score, once `offsets` are added. It is also the likeliest class,
    unless the model is `tilted` to find a rare class, or a given share of one, at the cost of false alarms.
    """

    temperature: float
    biases: NumpyArray  # (C,)
    stated: NumpyArray  # (K,) top probabilities, rising
    observed: NumpyArray  # (K,) how often each was right, rising
    offsets: NumpyArray  # (C,)
    tilted: bool = False

    kind = "one class"
    exclusive = True

    def decide(self, scores: NumpyArray) -> NumpyArray:
        return best_class(scores + self.offsets if self.offsets.any() else scores)

    def probabilities(self, scores: NumpyArray) -> NumpyArray:
        probabilities = np.empty(scores.shape)
        for part in blocks(*scores.shape):
            logits = scores[part].astype(np.float64) / self.temperature + self.biases
            rows, likeliest = np.arange(len(logits)), best_class(logits)
            top, shares = split_top(logits)
            top = np.interp(top, self.stated, self.observed)
            found = shares * (1 - top[:, None])
            leader = likeliest if self.tilted else self.decide(scores[part])
            found[rows, likeliest] = top
            own, found[rows, leader] = found[rows, leader], 0
            found[rows, leader] = np.maximum(own, LEAD * found.max(axis=1))
            probabilities[part] = found / found.sum(axis=1, keepdims=True)
        return probabilities

    @staticmethod
    def confidence(probabilities: NumpyArray, answers: NumpyArray) -> NumpyArray:
        return np.asarray(probabilities[np.arange(len(answers)), answers])

    least_sure = confidence

    @staticmethod
    def margins(scores: NumpyArray) -> NumpyArray:
        best = np.partition(scores, -2, axis=1)
        return np.asarray(best[:, -1] - best[:, -2])

    @classmethod
    def at_temperature(cls, temperature: float, n_classes: int) -> Self:
        zeros, ends = np.zeros(n_classes), np.array([0.0, 1.0])
        return cls(temperature, zeros, ends, ends, zeros)

    @staticmethod
    def chosen(answers: NumpyArray) -> list[list[int]]:
        return list(answers[:, None].tolist())

    @staticmethod
    def labels(answers: NumpyArray, classes: NumpyArray) -> NumpyArray:
        return np.asarray(classes[answers])

    def stored(self) -> Stored:
        arrays = {
            f"calibration.{name}": getattr(self, name) for name in ("biases", "stated", "observed", "offsets")
        }
        return Stored({"temperature": self.temperature, "tilted": self.tilted}, arrays)

    @classmethod
    def restore(cls, stored: Stored, n_classes: int) -> Self:
        if n_classes < 2 or not 0 < (temperature := float(stored.header["temperature"])) < np.inf:
            raise ValueError("it has no classes to choose among, or no temperature")
        stated = stored.array("calibration.stated", (None,))
        observed = stored.array("calibration.observed", stated.shape, low=0, high=1)
        biases, offsets = (
            stored.array(f"calibration.{name}", (n_classes,)) for name in ("biases", "offsets")
        )
        return cls(temperature, biases, stated, observed, offsets, bool(stored.header["tilted"]))

    def graph(self, g: "Graph", scores: str) -> "dict[str, ValueInfoProto]":
        from pixelfit.runtime.graph import port  # imports onnx

        classes = np.arange(len(self.biases))
        answer = g("ArgMax", g("Add", scores, self.offsets), keepdims=0)
        logits = g("Add", g("Div", scores, self.temperature), self.biases)
        likeliest = g("ArgMax", logits, keepdims=0)
        is_likeliest = g("Equal", classes, likeliest)
        top = g("ReduceMax", g("Softmax", logits))
        shares = g("Softmax", g("Where", is_likeliest, -np.inf, logits))

        # `numpy.interp`, as a sum of ramps.
        xs, ys = self.stated.astype(np.float64), self.observed.astype(np.float64)
        runs, rises = np.diff(xs, append=xs[-1]), np.diff(ys, append=ys[-1])
        ramps = g("Clip", g("Div", g("Sub", top, xs), np.maximum(runs, TINY)), 0.0, 1.0)
        top = g("Add", ys[0], g("ReduceSum", g("Mul", ramps, rises)))
        found = g("Where", is_likeliest, top, g("Mul", shares, g("Sub", 1.0, top)))

        leads = g("Equal", classes, likeliest if self.tilted else answer)
        least = g("Mul", g("ReduceMax", g("Where", leads, 0.0, found)), LEAD)
        found = g("Where", leads, g("Max", found, least), found)
        probabilities = g.cast(g("Div", found, g("ReduceSum", found)), np.float32)
        return {
            probabilities: port("probabilities", np.float32, [len(classes)]),
            answer: port("label", np.int64, []),
        }


def best_class(scores: NumpyArray) -> Indices:
    """The class with the highest of each row's scores. Of equal scores, the first."""
    return np.asarray(scores.argmax(axis=1))


def split_top(logits: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
    """The (N,) softmax probability of the best class, and the (N, C) shares of the others in what is left."""
    others = np.maximum(logits, -1e300)  # a class that a fold never saw scores −∞
    best = others.max(axis=1)
    others[np.arange(len(others)), best_class(logits)] = -np.inf
    second = others.max(axis=1)
    odds = np.exp(others - second[:, None])
    total = odds.sum(axis=1)
    return 1 / (1 + total * np.exp(second - best)), odds / total[:, None]
