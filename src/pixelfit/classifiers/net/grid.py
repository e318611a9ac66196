"""Scoring many networks over many splits, and the ones worth trying by default."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from pixelfit.classifiers.minibatch import score_runs
from pixelfit.classifiers.net.examples import HELD_VALUES, Examples, prepare
from pixelfit.classifiers.net.projection import COMPONENTS
from pixelfit.classifiers.net.settings import NetSettings, plan
from pixelfit.classifiers.net.training import Trainer
from pixelfit.classifiers.task import GridScores, Split, Task
from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import Indices, NumpyArray

# Hidden layers, dropout, and multiples of the automatic alpha and epochs; the most often useful first.
CANDIDATES = [
    ((512,), 0.1, 2.0, 1),
    ((1024,), 0.3, 1.0, 1),
    ((128, 128), 0.0, 0.05, 3),  # for clean labels with an intricate boundary
    ((256,), 0.0, 10.0, 1),  # for noisy ones
]
BUDGET = 2.6e11  # rows × weights × epochs on one split: about ten seconds of one core


def default_grid(task: Task, splits: Sequence[Split], seed: int) -> list[NetSettings]:
    """The first of `CANDIDATES`, and as many more as `BUDGET` pays for."""
    rows, width = max(len(split.train) for split in splits), min(task.X.shape[1], COMPONENTS)
    usual = plan(NetSettings(), rows, width, task.n_classes)
    grid: list[NetSettings] = []
    cost = 0
    for hidden, dropout, strength, length in CANDIDATES:
        weights = sum(inputs * outputs for inputs, outputs in pairwise((width, *hidden, task.n_classes)))
        cost += rows * weights * usual.epochs * length
        if grid and cost > BUDGET:
            break
        alpha = float(f"{usual.alpha * strength:.1g}")  # one digit, for the table of candidates
        settings = NetSettings(hidden, alpha=alpha, dropout=dropout, random_state=seed)
        # Epochs left to "auto" suit the refit on all rows as well as the splits.
        grid.append(settings if length == 1 else replace(settings, max_iter=usual.epochs * length))
    return grid


def score_grid(task: Task, splits: Sequence[Split], grid: Sequence[NetSettings]) -> GridScores:
    """Each candidate's scores on each split. Where a candidate diverges, they are NaN, with a warning."""
    executor = task.compute.executor
    alike: dict[object, list[int]] = {}
    for index, settings in enumerate(grid):
        alike.setdefault((settings.n_components, settings.scaled, settings.class_weight), []).append(index)
    for indices in alike.values():
        folds = [prepare(task.for_job(), split.train, grid[indices[0]]) for split in splits]
        if executor is None and sum(fold.size for fold in folds) <= HELD_VALUES:  # a worker projects its own
            folds = [fold.loaded() for fold in folds]
        jobs = {i: [(fold, s.test, grid[i]) for fold, s in zip(folds, splits, strict=True)] for i in indices}
        yield from score_runs(task, splits, jobs, _train_and_score)


def _train_and_score(job: tuple[Examples, Indices, NetSettings]) -> NumpyArray:
    examples, test, settings = job
    trainer, X = Trainer(examples, settings), examples.task.X
    list(trainer.epochs())
    stack, scores = trainer.stack(), np.empty((len(test), examples.task.n_classes), np.float32)
    for part in blocks(len(test), X.shape[1], HELD_VALUES // 16):
        scores[part] = stack.scores(examples.projection.of_rows(X, test[part]))
    return scores
