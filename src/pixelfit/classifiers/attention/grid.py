"""The family: scoring heads over many splits, and the one worth trying by default."""

from collections.abc import Sequence

from pixelfit.classifiers.attention.head import Head
from pixelfit.classifiers.attention.settings import AttentionSettings
from pixelfit.classifiers.attention.training import fit, train
from pixelfit.classifiers.minibatch import score_runs
from pixelfit.classifiers.task import Family, GridScores, Split, Task
from pixelfit.runtime.arrays import NumpyArray


def default_grid(task: Task, splits: Sequence[Split], seed: int) -> list[AttentionSettings]:
    """One candidate."""
    return [AttentionSettings(random_state=seed)]


def score_grid(task: Task, splits: Sequence[Split], grid: Sequence[AttentionSettings]) -> GridScores:
    """Each candidate's scores on each split. Where a candidate diverges, they are NaN, with a warning."""
    jobs = {
        index: [(task.for_job(), split, settings) for split in splits] for index, settings in enumerate(grid)
    }
    return score_runs(task, splits, jobs, _train_and_score)


def _train_and_score(job: tuple[Task, Split, AttentionSettings]) -> NumpyArray:
    task, split, settings = job
    return train(task, split.train, settings).scores(task.X, rows=split.test)


FAMILY: Family[AttentionSettings, Head] = Family(default_grid, score_grid, fit, reads_tokens=True)
