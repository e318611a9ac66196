"""k-nearest neighbours: the stored rows, their vote, and a whole grid from one neighbour list a metric."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from math import inf
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pixelfit.classifiers.classifier import Classifier, Stored
from pixelfit.classifiers.task import ClassWeight, Family, GridScores, Split, Task, class_weights
from pixelfit.neighbors import METRICS
from pixelfit.neighbors.subset import Subset
from pixelfit.runtime.arrays import Indices, Numbers
from pixelfit.runtime.errors import InputError, check_choice
from pixelfit.runtime.jobs import HERE, Compute
from pixelfit.runtime.threads import map_threads

if TYPE_CHECKING:
    from pixelfit.neighbors.index import Index
    from pixelfit.runtime.graph import Graph

WEIGHTINGS = ("uniform", "distance", "softmax")
# Roughly doubling, since accuracy changes slowly with k.
NEIGHBOR_COUNTS = (1, 3, 5, 10, 20, 50)
# Queries and rows that give the scale of distances to within about a tenth.
SCALE_QUERIES, SCALE_ROWS = 24, 4096


@dataclass(frozen=True)
class KNNSettings:
    n_neighbors: int = 5
    metric: str = "euclidean"
    weights: str = "uniform"
    temperature: float = 0.07
    class_weight: ClassWeight = None

    def __post_init__(self) -> None:
        if not isinstance(self.n_neighbors, Integral) or self.n_neighbors < 1:
            raise InputError(f"n_neighbors is {self.n_neighbors!r}. It must be a whole number, at least 1.")
        check_choice("metric", self.metric, METRICS)
        check_choice("weights", self.weights, WEIGHTINGS)
        if not isinstance(self.temperature, Real) or not 0 < self.temperature < inf:
            raise InputError(f"temperature is {self.temperature!r}. It must be a positive number.")


@dataclass(frozen=True)
class StoredNeighbors(Classifier):
    """A fitted kNN classifier. It refers to its training rows, and does not copy them."""

    rows: Numbers  # (N, D)
    labels: Indices  # (N,)
    class_weights: Numbers  # (C,)
    settings: KNNSettings

    def neighbors(self, X: Numbers, k: int, compute: Compute = HERE) -> tuple[Numbers, Indices]:
        """The (Q, k) distances and row numbers of the stored rows nearest to each of (Q, D) rows."""
        if compute.device not in self._indexes:
            self._indexes[compute.device] = _new_index(
                Subset(self.rows), self.settings.metric, compute.device
            )
        return self._indexes[compute.device].search(Subset(X), k, compute.executor)

    def scores(self, X: Numbers, compute: Compute = HERE) -> Numbers:
        """(Q, C) shares of the vote."""
        distances, indices = self.neighbors(X, self.settings.n_neighbors, compute)
        return vote(self.settings, distances, self.labels[indices], self.class_weights)

    @property
    def training_rows(self) -> tuple[Numbers, Numbers]:
        return self.rows, self.labels

    def stored(self) -> Stored:
        arrays = {f"neighbors.{name}": getattr(self, name) for name in ("rows", "labels", "class_weights")}
        return Stored({"kind": "neighbors", "settings": asdict(self.settings)}, arrays)

    @classmethod
    def restore(cls, stored: Stored, width: int, n_classes: int) -> Self:
        rows = stored.array("neighbors.rows", (None, width), kinds="biuf")
        labels = stored.array("neighbors.labels", (len(rows),), kinds="i", low=0, high=n_classes - 1)
        weights = stored.array("neighbors.class_weights", (n_classes,), low=0)
        return cls(rows, labels, weights, KNNSettings(**stored.header["settings"]))

    def graph(self, g: "Graph", x: str) -> str:
        from pixelfit.classifiers.knn_graph import neighbor_votes  # imports onnx

        return neighbor_votes(g, x, self)

    @cached_property
    def _indexes(self) -> "dict[str, Index]":
        """By device. An index keeps what it built for one search, to speed up the next."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_indexes"}


def vote(settings: KNNSettings, distances: Numbers, labels: Indices, class_weights: Numbers) -> Numbers:
    """(Q, C) shares of the vote, from the distances and labels of k or more neighbours, nearest first."""
    k, count, n_classes = settings.n_neighbors, len(labels), len(class_weights)
    cells = labels[:, :k] + n_classes * np.arange(count)[:, None]
    ballots = None if settings.weights == "uniform" else _ballots(settings, distances[:, :k]).ravel()
    # Classes are weighted after the count, so that equal counts stay exactly equal.
    votes: Numbers = np.bincount(cells.ravel(), ballots, count * n_classes).reshape(count, n_classes)
    votes = votes * class_weights
    votes[~votes.any(axis=1)] = class_weights if class_weights.any() else 1  # no neighbour had a say
    votes /= votes.sum(axis=1, keepdims=True)
    return votes


def _ballots(settings: KNNSettings, distances: Numbers) -> Numbers:
    """(Q, k) weights, of which the nearest neighbour's is about 1 at any scale of distances."""
    distances = np.minimum(distances, np.finfo(np.float64).max)
    nearest = distances[:, :1]
    with np.errstate(all="ignore"):
        if settings.weights == "softmax":
            return np.asarray(np.exp((nearest - distances) / settings.temperature))
        power_of_two = np.ldexp(0.5, np.frexp(nearest)[1])  # a factor that changes no rounding
        return np.where(nearest == 0, distances == 0, power_of_two / distances)


def fit(task: Task, settings: KNNSettings) -> StoredNeighbors:
    weights = _class_weights(task, np.arange(len(task.y)), settings.class_weight)
    return StoredNeighbors(task.X, task.y, weights, settings)


def score_grid(task: Task, splits: Sequence[Split], grid: Sequence[KNNSettings]) -> GridScores:
    """One search for each metric, at the largest k, serves every k and weighting."""

    def score(settings: KNNSettings, fold: tuple[Split, Numbers, Indices]) -> Numbers:
        split, distances, labels = fold
        return vote(settings, distances, labels, _class_weights(task, split.train, settings.class_weight))

    for metric in dict.fromkeys(settings.metric for settings in grid):
        candidates = {place: settings for place, settings in enumerate(grid) if settings.metric == metric}
        k = max(settings.n_neighbors for settings in candidates.values())
        found = _new_index(Subset(task.X), metric, task.compute.device).search_splits(
            splits, k, task.compute.executor
        )
        folds = [
            (split, distances, task.y[split.train][indices])
            for split, (distances, indices) in zip(splits, found, strict=True)
        ]
        for place, settings in candidates.items():
            yield place, map_threads(partial(score, settings), folds)


def default_grid(task: Task, splits: Sequence[Split], seed: int) -> list[KNNSettings]:
    """Every metric and weighting, at each k that leaves out at least half of the smallest training fold."""
    smallest = min(len(split.train) for split in splits)
    counts = [k for k in NEIGHBOR_COUNTS if 1 < k <= smallest // 2]
    grid = []
    for metric in METRICS:
        grid.append(KNNSettings(1, metric))  # one neighbour wins under any weighting
        grid += [KNNSettings(k, metric, weights) for weights in ("uniform", "distance") for k in counts]
        if counts:
            temperature = _temperature(task, splits[0].train, metric, counts[-1], seed)
            grid += [KNNSettings(k, metric, "softmax", temperature) for k in counts]
    return grid


def _temperature(task: Task, rows: Indices, metric: str, k: int, seed: int) -> float:
    """The temperature at which a typical k-th neighbour has 1/k of the nearest one's say."""
    sample = np.random.default_rng(seed).permutation(rows)[:SCALE_ROWS]
    index = _new_index(Subset(task.X, np.sort(sample)), metric, "cpu")
    distances, _ = index.search(Subset(task.X, sample[:SCALE_QUERIES]), k + 1)
    gaps = distances[:, -1] - distances[:, 1]  # column 0 is the query itself
    gaps = gaps[(gaps > 0) & np.isfinite(gaps)]
    return float(np.median(gaps) / np.log(k)) if len(gaps) else KNNSettings.temperature


def _class_weights(task: Task, rows: Indices, class_weight: ClassWeight) -> Numbers:
    present = task.targets.take(rows).class_sizes() > 0
    return np.where(present, class_weights(task, rows, class_weight), 0.0)


def _new_index(rows: Subset, metric: str, device: str) -> "Index":
    from pixelfit.neighbors.index import Index  # loads Numba, which opening a model does not need

    return Index(rows, metric, device)


FAMILY: Family[KNNSettings, StoredNeighbors] = Family(default_grid, score_grid, fit)
