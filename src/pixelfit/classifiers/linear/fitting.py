"""Fitting a grid of settings on many folds. A single fit is the grid of one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from pixelfit.classifiers.linear.alphas import scale_alpha_of
from pixelfit.classifiers.linear.settings import LinearFit, LinearSettings
from pixelfit.classifiers.linear.sweeps import AlphaSweep, fit_sweeps
from pixelfit.classifiers.strays import ABSURD
from pixelfit.classifiers.task import GridScores, Split, Task, warn_of_divergence
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.jobs import run_jobs
from pixelfit.runtime.threads import serial_blas

# Under alpha="scale", the default, the solvers see every stray row mended. A given alpha names an objective,
# which they solve as it is, unless a row lies so many times as far out that the others' digits would be lost.
UNSOLVABLE = 10_000


class GridCell(NamedTuple):
    """One fit of a search: the index of its candidate, and that of its split."""

    candidate: int
    split: int


@serial_blas()
def fit(task: Task, settings: LinearSettings) -> LinearFit:
    """The model of all rows."""
    ((_, fitted),) = fit_grid(task, [np.arange(len(task.X))], [settings])
    if fault := _divergence(fitted, settings):
        raise InputError(fault)
    return fitted


def score_grid(task: Task, splits: Sequence[Split], grid: Sequence[LinearSettings]) -> GridScores:
    """Each candidate's held-out scores, as soon as all its folds are fitted. Those that diverge are NaN."""
    if (executor := task.compute.executor) and len(splits) > 1:  # each worker takes a split
        by_split = list(run_jobs(executor, partial(_score_split, task.for_job(), grid), splits))
        yield from ((index, [scores[index][0] for scores in by_split]) for index in range(len(grid)))
        return
    waiting: dict[int, dict[int, LinearFit | NumpyArray]] = defaultdict(dict)
    for (candidate, split), fitted in fit_grid(task, [split.train for split in splits], grid):
        if fault := _divergence(fitted, grid[candidate]):
            warn_of_divergence(candidate, fault)
        test = splits[split].test
        # Until the other folds are done, keep this one's model or its scores, whichever is smaller.
        waiting[candidate][split] = (
            fitted if len(test) > task.X.shape[1] else fitted.scores(task.X, rows=test)
        )
        if len(waiting[candidate]) == len(splits):
            folds = zip(sorted(waiting.pop(candidate).items()), splits, strict=True)
            scores = [f.scores(task.X, rows=s.test) if isinstance(f, LinearFit) else f for (_, f), s in folds]
            yield candidate, scores


def _score_split(task: Task, grid: Sequence[LinearSettings], split: Split) -> dict[int, list[NumpyArray]]:
    return dict(score_grid(task, [split], grid))


def _divergence(fitted: LinearFit, settings: LinearSettings) -> str | None:
    if settings.solver != "sgd" or np.isfinite(fitted.loss_curve[-1]):
        return None
    return (
        f"The loss overflowed at step {len(fitted.loss_curve):,}: learning_rate={settings.learning_rate} is "
        'too large for this data. Lower it, or use learning_rate="auto".'
    )


def fit_grid(
    task: Task, trains: Sequence[Indices], grid: Sequence[LinearSettings]
) -> Iterator[tuple[GridCell, LinearFit]]:
    """Every candidate fitted on every set of training rows, in no set order."""
    scale = cache(lambda split: scale_alpha_of(task, trains[split]))
    sweeps: dict[tuple[int, LinearSettings], AlphaSweep] = {}
    limit = ABSURD if all(settings.alpha == "scale" for settings in grid) else UNSOLVABLE
    for candidate, settings in enumerate(grid):
        shared = replace(settings, alpha="scale")
        for split, train in enumerate(trains):
            sweep = sweeps.setdefault(
                (split, shared), AlphaSweep(split, train, shared, defaultdict(list), limit)
            )
            alpha = scale(split) if settings.alpha == "scale" else float(settings.alpha)
            sweep.candidates[alpha].append(candidate)
    for sweep, alpha, fitted in fit_sweeps(task, list(sweeps.values())):
        for candidate in sweep.candidates[alpha]:
            yield GridCell(candidate, sweep.split), fitted
