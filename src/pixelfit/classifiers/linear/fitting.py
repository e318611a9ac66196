"""Fitting a grid of settings on many folds. A single fit is the grid of one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from pixelfit.classifiers.linear.alphas import scale_alpha, scale_alpha_of
from pixelfit.classifiers.linear.passes import cut_tiles, run_together
from pixelfit.classifiers.linear.preconditioner import build_preconditioner
from pixelfit.classifiers.linear.problem import Problem, history_length
from pixelfit.classifiers.linear.settings import LinearFit, LinearSettings
from pixelfit.classifiers.linear.sgd import fit_sgd
from pixelfit.classifiers.linear.softmax import solve_softmax
from pixelfit.classifiers.linear.svm import solve_svm
from pixelfit.classifiers.task import GridScores, Split, Task, row_weights, warn_of_divergence
from pixelfit.linalg.rows import blocks, moments
from pixelfit.optim.lbfgs import Pausing
from pixelfit.runtime.arrays import Indices, Numbers
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.jobs import run_jobs
from pixelfit.runtime.threads import serial_blas

SOLVERS = {"softmax": solve_softmax, "svm": solve_svm}
BATCH_VALUES = 1 << 26  # the numbers that the solvers of one batch may hold: 256 MB of float32
BATCH_COLUMNS = 512  # wider products are no faster
SETUP_PASSES = 10  # the preconditioner may cost as much as this many passes
IDLE_COLUMNS = 20  # reading a tile costs as much as multiplying it by this many columns
SMALL_VALUES = 1 << 16  # up to this size float64 takes no longer


class Fold(NamedTuple):
    """A candidate's place in the grid, and a split's."""

    candidate: int
    split: int


@dataclass(frozen=True)
class Path:
    """The candidates of one split that differ only in alpha, solved in turn from the largest."""

    split: int
    train: Indices
    settings: LinearSettings
    candidates: dict[float, list[int]]  # by alpha

    def weighted_rows(self, task: Task) -> tuple[Indices, Numbers]:
        weights = row_weights(task, self.train, self.settings.class_weight)
        if not weights.any():
            raise InputError("Every training row has a weight of zero. At least one must be positive.")
        return self.train[weights > 0], weights[weights > 0] / weights.sum()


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
    waiting: dict[int, dict[int, LinearFit | Numbers]] = defaultdict(dict)
    for (candidate, split), fitted in fit_grid(task, [split.train for split in splits], grid):
        if fault := _divergence(fitted, grid[candidate]):
            warn_of_divergence(candidate, fault)
        test = splits[split].test  # a fold waits as its model or as its scores, whichever is smaller
        waiting[candidate][split] = (
            fitted if len(test) > task.X.shape[1] else fitted.scores(task.X, rows=test)
        )
        if len(waiting[candidate]) == len(splits):
            folds = zip(sorted(waiting.pop(candidate).items()), splits, strict=True)
            scores = [f.scores(task.X, rows=s.test) if isinstance(f, LinearFit) else f for (_, f), s in folds]
            yield candidate, scores


def _score_split(task: Task, grid: Sequence[LinearSettings], split: Split) -> dict[int, list[Numbers]]:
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
) -> Iterator[tuple[Fold, LinearFit]]:
    """Every candidate fitted on every set of training rows, in no set order."""
    scale = cache(lambda split: scale_alpha_of(task, trains[split]))
    paths: dict[tuple[int, LinearSettings], Path] = {}
    for candidate, settings in enumerate(grid):
        shared = replace(settings, alpha="scale")
        for split, train in enumerate(trains):
            path = paths.setdefault((split, shared), Path(split, train, shared, defaultdict(list)))
            alpha = scale(split) if settings.alpha == "scale" else float(settings.alpha)
            path.candidates[alpha].append(candidate)
    for path, alpha, fitted in _fit_paths(task, list(paths.values())):
        for candidate in path.candidates[alpha]:
            yield Fold(candidate, path.split), fitted


def _fit_paths(task: Task, paths: list[Path]) -> Iterator[tuple[Path, float, LinearFit]]:
    convex, used = [], np.zeros(len(task.X), bool)
    for path in paths:
        rows, weights = path.weighted_rows(task)
        if path.settings.solver == "sgd":
            for alpha in path.candidates:
                yield path, alpha, fit_sgd(task, rows, weights, alpha, path.settings)
        else:
            convex.append(path)
            used[rows] = True
    if used.sum() * len(convex) > 3 * sum(len(path.train) for path in convex):
        for path in convex:  # they have too few rows in common to share passes
            yield from _fit_paths(task, [path])
    elif convex:
        yield from _fit_together(task, np.flatnonzero(used), convex)


def _fit_together(task: Task, rows: Indices, paths: list[Path]) -> Iterator[tuple[Path, float, LinearFit]]:
    count, width, classes = len(rows), task.X.shape[1], task.n_classes
    alphas = [alpha for path in paths for alpha in path.candidates]
    passes = SETUP_PASSES * np.sqrt(len(alphas) / len(paths))
    flops = passes * 4 * count * width * (classes * len(paths) + IDLE_COLUMNS)
    with serial_blas():
        mean, variances = moments(task.X, rows)
        preconditioner, faint = build_preconditioner(task.X, rows, mean, variances, min(alphas), flops)
    easy = scale_alpha(variances, count)
    hinged = [alpha for path in paths if path.settings.loss == "svm" for alpha in path.candidates]
    precise = (
        faint
        or count * width <= SMALL_VALUES
        or not 1e-12 < min(variances.sum(), *alphas) <= max(variances.sum(), *alphas) < 1e12
        or min(path.settings.tolerance for path in paths) < 1e-5
        or min(hinged, default=easy) < easy / 1000
    )
    tiles = cut_tiles(task, rows, mean, variances, np.float64 if precise else np.float32)
    preconditioner = preconditioner.converted(tiles.array)

    def solve(path: Path) -> Pausing[None]:
        own_rows, weights = path.weighted_rows(task)
        priors = np.bincount(task.y[own_rows], weights, classes)
        by_row = tiles.array(np.bincount(own_rows, weights, len(task.X))[rows])
        present = np.flatnonzero(priors)
        problem = Problem(
            tiles, preconditioner, path.settings, by_row, priors[present], present, float(weights.min()), easy
        )
        descending = sorted(path.candidates, reverse=True)
        if len(present) == 1:
            for alpha in descending:
                yield path, alpha, problem.fitted(problem.start(np.zeros(1))[0], [0.0], 0.0)
            return
        solver = SOLVERS[path.settings.loss](problem, descending)
        for alpha in descending:
            item = next(solver)
            while not isinstance(item, LinearFit):
                item = solver.send((yield item))
            yield path, alpha, item

    parameters = classes * (width + 1)
    each = parameters * (2 * history_length(parameters) + 20) + count * (classes if hinged else 1)
    for batch in blocks(len(paths), 1, min(BATCH_VALUES // each, BATCH_COLUMNS // classes)):
        yield from run_together(tiles, [solve(path) for path in paths[batch]])
