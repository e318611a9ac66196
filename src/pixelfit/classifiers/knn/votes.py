"""From a row's neighbours to its scores. Each step stands beside its ONNX operators, for one row."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pixelfit.classifiers.knn.settings import KNNSettings
from pixelfit.linalg.rows import blocks
from pixelfit.nn.losses import label_signs
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.targets import LabelSets, OneClass, Targets

if TYPE_CHECKING:
    from pixelfit.runtime.graph import Graph

LARGEST = float(np.finfo(np.float64).max)
UNKNOWN = -1  # in a file, where several labels a row are int8


@dataclass(frozen=True)
class Vote(ABC):
    """How the labelled rows vote. Neighbours come nearest first. The first `n_neighbors` have a ballot."""

    labels: NumpyArray  # `Targets.y` of the rows
    class_weights: NumpyArray  # (C,)
    settings: KNNSettings

    def scores(self, distances: NumpyArray, indices: Indices) -> NumpyArray:
        """(Q, C) scores, from the (Q, K) distances and row numbers of the neighbours."""
        scores = np.empty((len(indices), len(self.class_weights)))
        # A block at a time, so that nothing but the result grows with rows × classes.
        for part in blocks(len(indices), scores.shape[1] + indices.shape[1] * self.labels[0].size):
            scores[part] = self._count(np.minimum(distances[part], LARGEST), indices[part])
        return scores

    @abstractmethod
    def _count(self, distances: NumpyArray, indices: Indices) -> NumpyArray:
        """`scores` of one block."""

    @abstractmethod
    def graph(self, g: "Graph", distances: str, indices: str) -> str:
        """(C,) float64 `scores`, from one row's (K,) neighbours."""

    @abstractmethod
    def stored_labels(self) -> dict[str, NumpyArray]:
        """The labels as a model file holds them."""

    def _ballots(self, distances: NumpyArray) -> NumpyArray:
        """(Q, k) weights, of which the nearest neighbour's is about 1 at any scale of distances."""
        distances, nearest = distances[:, : self.settings.n_neighbors], distances[:, :1]
        if self.settings.weights == "uniform":
            return np.ones(distances.shape)
        with np.errstate(all="ignore"):
            if self.settings.weights == "softmax":
                return np.asarray(np.exp((nearest - distances) / self.settings.temperature))
            power_of_two = np.ldexp(0.5, np.frexp(nearest)[1])  # a factor that changes no rounding
            return np.where(nearest == 0, distances == 0, power_of_two / distances)

    def _ballots_graph(self, g: "Graph", distances: str) -> str:
        distances, nearest = self._voters_graph(g, distances), g("Gather", distances, 0)
        if self.settings.weights == "uniform":
            return g.constant(np.ones(self.settings.n_neighbors))
        if self.settings.weights == "softmax":
            return g("Exp", g("Div", g("Sub", nearest, distances), float(self.settings.temperature)))
        return g("Where", g("Greater", distances, 0.0), g("Div", nearest, distances), 1.0)

    def _voters_graph(self, g: "Graph", neighbors: str) -> str:
        return g("Slice", neighbors, [0], [self.settings.n_neighbors])


class ClassVote(Vote):
    """Each neighbour votes for its class. A class's score is its share of the vote.

    A graded score starts from the logarithm of that share plus half a ballot, which a softmax turns back
    into about the share.
    """

    def _count(self, distances: NumpyArray, indices: Indices) -> NumpyArray:
        labels, count, n_classes = self.labels[indices], len(indices), len(self.class_weights)
        cells = labels[:, : self.settings.n_neighbors] + n_classes * np.arange(count)[:, None]
        # Classes are weighted after the count, so that equal counts stay exactly equal.
        votes: NumpyArray = np.bincount(cells.ravel(), self._ballots(distances).ravel(), count * n_classes)
        votes = votes.reshape(count, n_classes) * self.class_weights
        votes[~votes.any(axis=1)] = self._fallback
        votes /= votes.sum(axis=1, keepdims=True)
        if self.settings.graded:
            winner = OneClass.decide(votes)
            agree = (labels == winner[:, None])[..., None]
            votes += 0.5 / self.settings.n_neighbors
            np.log(votes, out=votes)
            votes[np.arange(count), winner] += _lead(distances, agree, ~agree)[:, 0]
        return votes

    def graph(self, g: "Graph", distances: str, indices: str) -> str:
        classes = np.arange(len(self.class_weights))
        labels = g("Gather", self.labels.astype(np.int64)[:, None], indices)
        belongs = g.cast(g("Equal", self._voters_graph(g, labels), classes), np.float64)
        votes = g("Mul", g("MatMul", self._ballots_graph(g, distances), belongs), self.class_weights)
        votes = g("Where", g("Greater", g("ReduceSum", votes), 0.0), votes, self._fallback)
        shares = g("Div", votes, g("ReduceSum", votes))
        if not self.settings.graded:
            return shares
        _, winner = g.several(2, "TopK", shares, [1])  # of equals, the first
        agree = g("Equal", labels, winner)
        lead = _lead_graph(g, distances, agree, g("Not", agree))
        logs = g("Log", g("Add", shares, 0.5 / self.settings.n_neighbors))
        return g("Add", logs, g("Where", g("Equal", classes, winner), lead, 0.0))

    def stored_labels(self) -> dict[str, NumpyArray]:
        return {"neighbors.labels": self.labels}

    @property
    def _fallback(self) -> NumpyArray:
        """The votes where every neighbour's class has the weight 0."""
        return self.class_weights if self.class_weights.any() else np.ones(len(self.class_weights))


class LabelVote(Vote):
    """Each neighbour votes for or against each label that is known of it. A score is the vote's log-odds.

    Each side gets half an average ballot more, so that a unanimous vote has finite odds.
    """

    def _count(self, distances: NumpyArray, indices: Indices) -> NumpyArray:
        signs, ballots = label_signs(self.labels[indices]), self._ballots(distances)
        voters, half = signs[:, : self.settings.n_neighbors], ballots.mean(axis=1, keepdims=True) / 2
        present, absent = (np.einsum("qk,qkc->qc", ballots, side) for side in (voters > 0, voters < 0))
        scores: NumpyArray = np.log((present * self.class_weights + half) / (absent + half))
        if self.settings.graded:
            answers = np.where(scores > 0, np.float32(1), np.float32(-1))
            agreement = signs * answers[:, None]
            scores += answers * _lead(distances, agreement > 0, agreement < 0)
        return scores

    def graph(self, g: "Graph", distances: str, indices: str) -> str:
        signs = g.cast(g("Gather", label_signs(self.labels).astype(np.int8), indices), np.float64)
        ballots, voters = self._ballots_graph(g, distances), self._voters_graph(g, signs)
        half = g("Div", g("ReduceMean", ballots), 2.0)
        present, absent = (
            g("MatMul", ballots, g.cast(g(side, voters, 0.0), np.float64)) for side in ("Greater", "Less")
        )
        present = g("Mul", present, self.class_weights)
        scores = g("Log", g("Div", g("Add", present, half), g("Add", absent, half)))
        if not self.settings.graded:
            return scores
        answers = g("Where", g("Greater", scores, 0.0), 1.0, -1.0)
        agreement = g("Mul", signs, answers)
        lead = _lead_graph(g, distances, g("Greater", agreement, 0.0), g("Less", agreement, 0.0))
        return g("Add", scores, g("Mul", answers, lead))

    def stored_labels(self) -> dict[str, NumpyArray]:
        return {"neighbors.label_sets": np.nan_to_num(self.labels, nan=UNKNOWN).astype(np.int8)}


VOTES: dict[type[Targets], type[Vote]] = {OneClass: ClassVote, LabelSets: LabelVote}


def vote_of(targets: Targets, class_weights: NumpyArray, settings: KNNSettings) -> Vote:
    """The vote of rows that have these targets."""
    return VOTES[type(targets)](targets.y, class_weights.astype(np.float64), settings)


def _lead(distances: NumpyArray, agree: NumpyArray, disagree: NumpyArray) -> NumpyArray:
    """max(0, other − own) / (own + other) for (Q, A) answers, given (Q, K, A) masks of the neighbours.

    `own` is the distance to the nearest neighbour that agrees, and `other` to the nearest that does not.
    Where there is none, the furthest neighbour stands in. A lead is from 0 to 1, so it changes no answer.
    It starts from 0 so that the scores do not jump where the answer changes, which no temperature could fit.
    """

    def nearest(mask: NumpyArray) -> NumpyArray:
        first = np.where(mask.any(axis=1), mask.argmax(axis=1), -1)
        return np.take_along_axis(distances, first, axis=1)

    own, other = nearest(agree) / 2, nearest(disagree) / 2  # halved, so that their sum cannot overflow
    return np.asarray(np.divide(other - own, own + other, out=np.zeros(own.shape), where=other > own))


def _lead_graph(g: "Graph", distances: str, agree: str, disagree: str) -> str:
    column, furthest = g("Unsqueeze", distances, [1]), g("Gather", distances, -1)
    own, other = (
        g("ReduceMin", g("Where", mask, column, furthest), [0], keepdims=0) for mask in (agree, disagree)
    )
    return g("Where", g("Greater", other, own), g("Div", g("Sub", other, own), g("Add", own, other)), 0.0)
