"""Fitting a grid of settings on many folds. A single fit is the grid of one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from pixelfit.classifiers.linear.alphas import scale_alpha, scale_alpha_of
from pixelfit.classifiers.linear.passes import NeedsPasses, cut_tiles, run_together
from pixelfit.classifiers.linear.preconditioner import build_preconditioner
from pixelfit.classifiers.linear.problem import Problem, history_length
from pixelfit.classifiers.linear.settings import LinearFit, LinearSettings
from pixelfit.classifiers.linear.sgd import fit_sgd
from pixelfit.classifiers.linear.softmax import SoftmaxSolver
from pixelfit.classifiers.linear.svm import SVMSolver
from pixelfit.classifiers.strays import ABSURD, find_strays
from pixelfit.classifiers.task import GridScores, Split, Task, warn_of_divergence, weighted_rows
from pixelfit.linalg.rows import blocks, moments
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.jobs import run_jobs
from pixelfit.runtime.threads import serial_blas

SOLVERS: dict[str, type[SoftmaxSolver | SVMSolver]] = {"softmax": SoftmaxSolver, "svm": SVMSolver}
BATCH_VALUES = 1 << 26  # the numbers that the solvers of one batch may hold: 256 MB of float32
BATCH_COLUMNS = 512  # the most classes × models in one pass, since wider products are no faster
SETUP_PASSES = 10  # the preconditioner may cost as much as this many passes
IDLE_COLUMNS = 20  # reading a tile costs as much as multiplying it by this many columns
# Under alpha="scale", the default, the solvers see every stray row mended. A given alpha names an objective,
# which they solve as it is, unless a row lies so many times as far out that the others' digits would be lost.
UNSOLVABLE = 10_000
SMALL_VALUES = 1 << 16  # for X of up to this many values, float64 is as quick as float32


class GridCell(NamedTuple):
    """One fit of a search: the index of its candidate, and that of its split."""

    candidate: int
    split: int


@dataclass(frozen=True)
class AlphaSweep:
    """The candidates of one split that differ only in alpha, solved in turn from the largest."""

    split: int
    train: Indices
    settings: LinearSettings
    candidates: dict[float, list[int]]  # by alpha
    stray_limit: float  # see `UNSOLVABLE`

    def weighted_rows(self, task: Task) -> tuple[Indices, NumpyArray]:
        rows, weights = weighted_rows(task, self.train, self.settings.class_weight)
        return rows, weights / weights.sum()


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
    for sweep, alpha, fitted in _fit_sweeps(task, list(sweeps.values())):
        for candidate in sweep.candidates[alpha]:
            yield GridCell(candidate, sweep.split), fitted


def _fit_sweeps(task: Task, sweeps: list[AlphaSweep]) -> Iterator[tuple[AlphaSweep, float, LinearFit]]:
    convex, used = [], np.zeros(len(task.X), bool)
    for sweep in sweeps:
        rows, weights = sweep.weighted_rows(task)
        if sweep.settings.solver == "sgd":
            for alpha in sweep.candidates:
                yield sweep, alpha, fit_sgd(task, rows, weights, alpha, sweep.settings)
        else:
            convex.append(sweep)
            used[rows] = True
    if used.sum() * len(convex) > 3 * sum(len(sweep.train) for sweep in convex):
        for sweep in convex:  # they have too few rows in common to share passes
            yield from _fit_sweeps(task, [sweep])
    elif convex:
        yield from _fit_together(task, np.flatnonzero(used), convex)


def _fit_together(
    task: Task, rows: Indices, sweeps: list[AlphaSweep]
) -> Iterator[tuple[AlphaSweep, float, LinearFit]]:
    """Solve `sweeps`, which all learn from some of `rows`, in shared passes."""
    count, width, classes = len(rows), task.X.shape[1], task.n_classes
    alphas = [alpha for sweep in sweeps for alpha in sweep.candidates]
    passes = SETUP_PASSES * np.sqrt(len(alphas) / len(sweeps))  # more alphas repay a better preconditioner
    flops = passes * 4 * count * width * (classes * len(sweeps) + IDLE_COLUMNS)
    with serial_blas():
        mean, variances = moments(task.X, rows)
        strays = find_strays(task, rows, variances, sweeps[0].stray_limit)
        if len(usual := np.delete(rows, strays.positions)) < count:
            mean, variances = moments(task.X, usual)
        preconditioner, faint = build_preconditioner(task.X, usual, mean, variances, min(alphas), flops)
    dtype = np.float64 if faint or _needs_float64(sweeps, variances, count) else np.float32
    tiles = cut_tiles(task, rows, strays, mean, variances, dtype)
    preconditioner = preconditioner.converted(tiles.array)
    easy = scale_alpha(variances, count)

    def solve(sweep: AlphaSweep) -> NeedsPasses[None]:
        own_rows, weights = sweep.weighted_rows(task)
        guess = task.targets.take(own_rows).blind_guess(weights)
        by_row = tiles.array(np.bincount(own_rows, weights, len(task.X))[rows])
        problem = Problem(tiles, preconditioner, sweep.settings, by_row, guess, float(weights.min()), easy)
        descending = sorted(sweep.candidates, reverse=True)
        if not guess.loss:  # every row has the same answer
            constant = problem.fitted(problem.constant_model(guess.scores[guess.learnable]), [0.0], 0.0)
            finished.extend((sweep, alpha, constant) for alpha in descending)
            return
        solver = SOLVERS[sweep.settings.loss](problem)
        for alpha in descending:
            fitted = yield from solver.solve(alpha)
            finished.append((sweep, alpha, fitted))

    finished: list[tuple[AlphaSweep, float, LinearFit]] = []
    parameters = classes * (width + 1)
    # A solver holds its history, some twenty more models, and for each row a weight or the SVM's multipliers.
    per_row = classes if any(sweep.settings.loss == "svm" for sweep in sweeps) else 1
    each = parameters * (2 * history_length(parameters) + 20) + count * per_row
    for batch in blocks(len(sweeps), 1, min(BATCH_VALUES // each, BATCH_COLUMNS // classes)):
        for _ in run_together(tiles, [solve(sweep) for sweep in sweeps[batch]]):
            yield from finished
            finished.clear()


def _needs_float64(sweeps: list[AlphaSweep], variances: NumpyArray, count: int) -> bool:
    """Whether float32 would lose the answer, or would save no time."""
    alphas = [alpha for sweep in sweeps for alpha in sweep.candidates]
    svm_alphas = [alpha for sweep in sweeps if sweep.settings.loss == "svm" for alpha in sweep.candidates]
    return (
        count * len(variances) <= SMALL_VALUES
        or not all(1e-12 < size < 1e12 for size in (variances.sum(), *alphas))  # squares would not fit
        or any(sweep.settings.tolerance < 1e-5 for sweep in sweeps)
        or any(alpha < scale_alpha(variances, count) / 1000 for alpha in svm_alphas)
    )
