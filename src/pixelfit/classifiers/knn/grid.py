"""Fitting kNN, and scoring a whole grid of its settings from one list of neighbours a metric."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pixelfit.classifiers.knn.settings import KNNSettings
from pixelfit.classifiers.knn.stored import StoredNeighbors, new_index
from pixelfit.classifiers.knn.votes import vote_of
from pixelfit.classifiers.task import ClassWeight, GridScores, Split, Task, class_weights
from pixelfit.neighbors import METRICS
from pixelfit.neighbors.subset import Subset
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.threads import map_threads

# Roughly doubling, since accuracy changes slowly with k.
NEIGHBOR_COUNTS = (1, 3, 5, 10, 20, 50)
# Queries and rows that give the scale of distances to within about a tenth.
SCALE_QUERIES, SCALE_ROWS = 24, 4096


def fit(task: Task, settings: KNNSettings) -> StoredNeighbors:
    """Keep the rows."""
    weights = _class_weights(task, np.arange(len(task.y)), settings.class_weight)
    return StoredNeighbors(task.X, task.targets, weights, settings)


def score_grid(task: Task, splits: Sequence[Split], grid: Sequence[KNNSettings]) -> GridScores:
    """One search for each metric, at the largest k, serves every k and weighting."""
    smallest = min(len(split.train) for split in splits)
    rules = {settings.class_weight for settings in grid}
    weights = [{rule: _class_weights(task, split.train, rule) for rule in rules} for split in splits]

    def score(settings: KNNSettings, found: list[tuple[NumpyArray, Indices]], fold: int) -> NumpyArray:
        vote = vote_of(task.targets, weights[fold][settings.class_weight], settings)
        (distances, indices), needed = found[fold], settings.neighbors_needed(smallest)
        return vote.scores(distances[:, :needed], indices[:, :needed])

    for metric in dict.fromkeys(settings.metric for settings in grid):
        candidates = {place: settings for place, settings in enumerate(grid) if settings.metric == metric}
        k = max(settings.neighbors_needed(smallest) for settings in candidates.values())
        index = new_index(Subset(task.X), metric, task.compute.device)
        within = index.search_splits(splits, k, task.compute.executor)
        found = [(d, split.train[indices]) for split, (d, indices) in zip(splits, within, strict=True)]
        for place, settings in candidates.items():
            yield place, map_threads(partial(score, settings, found), range(len(splits)))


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
    return [replace(settings, graded=True) for settings in grid]


def _temperature(task: Task, rows: Indices, metric: str, k: int, seed: int) -> float:
    """The temperature at which a typical k-th neighbour's vote counts 1/k as much as the nearest one's."""
    sample = np.random.default_rng(seed).permutation(rows)[:SCALE_ROWS]
    index = new_index(Subset(task.X, np.sort(sample)), metric, "cpu")
    distances, _ = index.search(Subset(task.X, sample[:SCALE_QUERIES]), k + 1)
    gaps = distances[:, -1] - distances[:, 1]  # column 0 is the query itself
    gaps = gaps[(gaps > 0) & np.isfinite(gaps)]
    return float(np.median(gaps) / np.log(k)) if len(gaps) else KNNSettings.temperature


def _class_weights(task: Task, rows: Indices, class_weight: ClassWeight) -> NumpyArray:
    present = task.targets.take(rows).class_sizes() > 0
    return np.where(present, class_weights(task, rows, class_weight), 0.0)
