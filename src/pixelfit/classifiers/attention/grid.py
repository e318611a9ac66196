"""The family: scoring heads over many splits, and the one worth trying by default."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from pixelfit.classifiers.attention.head import Head
from pixelfit.classifiers.attention.settings import AttentionSettings
from pixelfit.classifiers.attention.training import fit, train
from pixelfit.classifiers.net.training import DivergenceError
from pixelfit.classifiers.task import Family, GridScores, Split, Task, warn_of_divergence
from pixelfit.runtime.arrays import Numbers
from pixelfit.runtime.jobs import run_jobs
from pixelfit.runtime.threads import stream_threads


def default_grid(task: Task, splits: Sequence[Split], seed: int) -> list[AttentionSettings]:
    """One candidate."""
    return [AttentionSettings(random_state=seed)]


def score_grid(task: Task, splits: Sequence[Split], grid: Sequence[AttentionSettings]) -> GridScores:
    """Each candidate's scores on each split. Where a candidate diverges, they are NaN, with a warning."""
    jobs = [(task.for_job(), split, settings) for settings in grid for split in splits]
    results = run_jobs(task.compute.executor, _train_and_score, jobs, stream_threads)
    for index in range(len(grid)):
        scores, faults = zip(*islice(results, len(splits)), strict=True)
        if fault := next(filter(None, faults), None):
            warn_of_divergence(index, fault)
        yield index, list(scores)


def _train_and_score(job: tuple[Task, Split, AttentionSettings]) -> tuple[Numbers, str | None]:
    """The scores of the test images, and what went wrong, if anything."""
    task, split, settings = job
    try:
        return train(task, split.train, settings).scores(task.X, rows=split.test), None
    except DivergenceError as error:
        return np.full((len(split.test), task.n_classes), np.nan, np.float32), str(error)


FAMILY: Family[AttentionSettings, Head] = Family(default_grid, score_grid, fit, reads_tokens=True)
