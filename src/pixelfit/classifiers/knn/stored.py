"""A fitted kNN classifier: its training rows, kept."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pixelfit.classifiers.classifier import Classifier
from pixelfit.classifiers.knn.settings import KNNSettings
from pixelfit.classifiers.knn.votes import UNKNOWN, Vote, vote_of
from pixelfit.neighbors.subset import Subset
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.jobs import HERE, Compute
from pixelfit.runtime.stored import Stored
from pixelfit.targets import LabelSets, OneClass, Targets

if TYPE_CHECKING:
    from pixelfit.neighbors.index import Index
    from pixelfit.runtime.graph import Graph


@dataclass(frozen=True)
class StoredNeighbors(Classifier):
    """It refers to its training rows, and does not copy them."""

    rows: NumpyArray  # (N, D)
    targets: Targets
    class_weights: NumpyArray  # (C,)
    settings: KNNSettings

    def neighbors(self, X: NumpyArray, k: int, compute: Compute = HERE) -> tuple[NumpyArray, Indices]:
        """The (Q, k) distances and row numbers of the stored rows nearest to each of (Q, D) rows."""
        if compute.device not in self._indexes:
            self._indexes[compute.device] = new_index(Subset(self.rows), self.settings.metric, compute.device)
        return self._indexes[compute.device].search(Subset(X), k, compute.executor)

    def scores(self, X: NumpyArray, compute: Compute = HERE) -> NumpyArray:
        """(Q, C) results of the vote."""
        found = self.neighbors(X, self.settings.neighbors_needed(len(self.rows)), compute)
        return self._vote.scores(*found)

    @property
    def training_rows(self) -> tuple[NumpyArray, Targets]:
        return self.rows, self.targets

    def stored(self) -> Stored:
        arrays = {"neighbors.rows": self.rows, "neighbors.class_weights": self.class_weights}
        return Stored(
            {"kind": "neighbors", "settings": asdict(self.settings)}, arrays | self._vote.stored_labels()
        )

    @classmethod
    def restore(cls, stored: Stored, width: int, n_classes: int) -> Self:
        rows = stored.array("neighbors.rows", (None, width), kinds="biuf")
        if "neighbors.label_sets" in stored.arrays:
            cells = stored.array("neighbors.label_sets", (len(rows), n_classes), "i", low=UNKNOWN, high=1)
            targets: Targets = LabelSets(np.where(cells == UNKNOWN, np.float32(np.nan), cells), n_classes)
        else:
            labels = stored.array("neighbors.labels", (len(rows),), kinds="i", low=0, high=n_classes - 1)
            targets = OneClass(labels, n_classes)
        weights = stored.array("neighbors.class_weights", (n_classes,), low=0)
        return cls(rows, targets, weights, KNNSettings(**stored.header["settings"]))

    def graph(self, g: "Graph", x: str) -> str:
        from pixelfit.classifiers.knn.graph import nearest_rows  # imports onnx

        found = nearest_rows(
            g, x, self.rows, self.settings.metric, self.settings.neighbors_needed(len(self.rows))
        )
        return self._vote.graph(g, *found)

    @property
    def _vote(self) -> Vote:
        return vote_of(self.targets, self.class_weights, self.settings)

    @cached_property
    def _indexes(self) -> "dict[str, Index]":
        """By device. An index keeps what it built for one search, to speed up the next."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_indexes"}


def new_index(rows: Subset, metric: str, device: str) -> "Index":
    """An index of `rows`. Its import loads Numba, which opening a model does not need."""
    from pixelfit.neighbors.index import Index

    return Index(rows, metric, device)
