"""Scoring many networks over many splits, and the ones worth trying by default."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from pixelfit.classifiers.net.examples import HELD_VALUES, Examples
from pixelfit.classifiers.net.settings import NetSettings
from pixelfit.classifiers.net.training import Trainer, prepare
from pixelfit.classifiers.task import GridScores, Split, Task
from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import Indices, Numbers
from pixelfit.runtime.jobs import has_executor, run_jobs
from pixelfit.runtime.threads import stream_threads


def default_grid(task: Task, splits: Sequence[Split], seed: int) -> list[NetSettings]:
    return [NetSettings(random_state=seed), NetSettings((1024,), dropout=0.3, random_state=seed)]


def score_grid(task: Task, splits: Sequence[Split], grid: Sequence[NetSettings]) -> GridScores:
    """Each candidate's scores on each split. Candidates that see the same examples share them."""
    alike: dict[object, list[int]] = {}
    for index, settings in enumerate(grid):
        key = (settings.n_components, settings.weight_scale is None, settings.class_weight)
        alike.setdefault(key, []).append(index)
    for indices in alike.values():
        folds = [prepare(task, split.train, grid[indices[0]]) for split in splits]
        if not has_executor() and sum(fold.size for fold in folds) <= HELD_VALUES:
            folds = [fold.loaded() for fold in folds]
        jobs = [
            (fold, split.test, grid[i]) for i in indices for fold, split in zip(folds, splits, strict=True)
        ]
        scores = run_jobs(_train_and_score, jobs, stream_threads if len(jobs) > 1 else map)
        for index in indices:
            yield index, list(islice(scores, len(splits)))


def _train_and_score(job: tuple[Examples, Indices, NetSettings]) -> Numbers:
    examples, test, settings = job
    trainer = Trainer(examples, settings)
    for _ in trainer.epochs():
        pass
    stack, X = trainer.stack(), examples.task.X
    scores = np.empty((len(test), examples.task.n_classes), np.float32)
    for part in blocks(len(test), X.shape[1], 1 << 22):
        scores[part] = stack.scores(examples.projection.of_rows(X, test[part]))
    return scores
