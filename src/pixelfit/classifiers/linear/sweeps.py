"""Solving runs of alphas on many folds: which solver takes each, and what they share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pixelfit.classifiers.linear.alphas import scale_alpha
from pixelfit.classifiers.linear.passes import NeedsPasses, Tiles, cut_tiles, run_together
from pixelfit.classifiers.linear.preconditioner import build_preconditioner
from pixelfit.classifiers.linear.problem import Problem, history_length
from pixelfit.classifiers.linear.settings import LinearFit, LinearSettings
from pixelfit.classifiers.linear.sgd import fit_sgd
from pixelfit.classifiers.linear.softmax import SoftmaxSolver
from pixelfit.classifiers.linear.svm import SVMSolver
from pixelfit.classifiers.linear.svm_by_terms import TermSolver, suits_terms
from pixelfit.classifiers.strays import find_strays
from pixelfit.classifiers.task import Task, weighted_rows
from pixelfit.linalg.rows import blocks, moments
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.threads import runner_for, serial_blas

SOLVERS: dict[str, type[SoftmaxSolver | SVMSolver]] = {"softmax": SoftmaxSolver, "svm": SVMSolver}
BATCH_VALUES = 1 << 26  # the numbers that the solvers of one batch may hold: 256 MB of float32
BATCH_COLUMNS = 512  # the most classes × models in one pass, since wider products are no faster
SETUP_PASSES = 10  # the preconditioner may cost as much as this many passes
IDLE_COLUMNS = 20  # reading a tile costs as much as multiplying it by this many columns
SMALL_VALUES = 1 << 16  # for X of up to this many values, float64 is as quick as float32


@dataclass(frozen=True)
class AlphaSweep:
    """The candidates of one split that differ only in alpha, solved in turn from the largest."""

    split: int
    train: Indices
    settings: LinearSettings
    candidates: dict[float, list[int]]  # by alpha
    stray_limit: float  # see `find_strays`

    def weighted_rows(self, task: Task) -> tuple[Indices, NumpyArray]:
        rows, weights = weighted_rows(task, self.train, self.settings.class_weight)
        return rows, weights / weights.sum()


class Solved(NamedTuple):
    """One alpha of a sweep."""

    sweep: AlphaSweep
    alpha: float
    fitted: LinearFit


def fit_sweeps(task: Task, sweeps: list[AlphaSweep]) -> Iterator[Solved]:
    """Every alpha of every sweep, in no set order."""
    convex, used = [], np.zeros(len(task.X), bool)
    for sweep in sweeps:
        rows, weights = sweep.weighted_rows(task)
        if sweep.settings.solver == "sgd":
            for alpha in sweep.candidates:
                yield Solved(sweep, alpha, fit_sgd(task, rows, weights, alpha, sweep.settings))
        else:
            convex.append(sweep)
            used[rows] = True
    if used.sum() * len(convex) > 3 * sum(len(sweep.train) for sweep in convex):
        for sweep in convex:  # they have too few rows in common to share passes
            yield from fit_sweeps(task, [sweep])
    elif convex:
        yield from _SharedRows(task, np.flatnonzero(used), convex[0].stray_limit).solve(convex)


class _SharedRows:
    """The rows that some sweeps learn from between them."""

    def __init__(self, task: Task, rows: Indices, stray_limit: float) -> None:
        self.task, self.rows = task, rows
        with serial_blas():
            self.mean, self.variances = moments(task.X, rows)
            self.strays = find_strays(task, rows, self.variances, stray_limit)
            self.usual = np.delete(rows, self.strays.positions)
            if len(self.usual) < len(rows):
                self.mean, self.variances = moments(task.X, self.usual)
        self.scale_alpha = scale_alpha(self.variances, len(rows))

    def solve(self, sweeps: list[AlphaSweep]) -> Iterator[Solved]:
        """An SVM goes a term at a time for as long as that is the quicker way. All the rest share passes."""
        all_svm = all(sweep.settings.loss == "svm" for sweep in sweeps)
        if all_svm and suits_terms(self.task, len(self.rows), len(sweeps)):
            tiles, left = self._tiles(sweeps), []

            def by_terms(sweep: AlphaSweep) -> list[Solved]:
                return list(self._run(tiles, [sweep], TermSolver))

            for sweep, solved in zip(sweeps, runner_for(len(sweeps))(by_terms, sweeps), strict=True):
                yield from solved
                if unsolved := set(sweep.candidates) - {each.alpha for each in solved}:
                    left.append(replace(sweep, candidates={a: sweep.candidates[a] for a in unsolved}))
            sweeps = left
        if sweeps:
            yield from self._in_shared_passes(sweeps)

    def _in_shared_passes(self, sweeps: list[AlphaSweep]) -> Iterator[Solved]:
        count, width, classes = len(self.rows), len(self.mean), self.task.n_classes
        alphas = [alpha for sweep in sweeps for alpha in sweep.candidates]
        # More alphas repay a better preconditioner.
        passes = SETUP_PASSES * np.sqrt(len(alphas) / len(sweeps))
        flops = passes * 4 * count * width * (classes * len(sweeps) + IDLE_COLUMNS)
        with serial_blas():
            preconditioner, faint = build_preconditioner(
                self.task.X, self.usual, self.mean, self.variances, min(alphas), flops
            )
        tiles = self._tiles(sweeps, faint)
        preconditioner = preconditioner.converted(tiles.array)

        parameters = classes * (width + 1)
        # A solver holds its history, some twenty more models, and for each row a weight or its multipliers.
        per_row = classes if any(sweep.settings.loss == "svm" for sweep in sweeps) else 1
        each = parameters * (2 * history_length(parameters) + 20) + count * per_row
        for batch in blocks(len(sweeps), 1, min(BATCH_VALUES // each, BATCH_COLUMNS // classes)):
            yield from self._run(
                tiles, sweeps[batch], lambda problem: SOLVERS[problem.settings.loss](problem, preconditioner)
            )

    def _run(
        self, tiles: Tiles, sweeps: list[AlphaSweep], solver_of: Callable[[Problem], Any]
    ) -> Iterator[Solved]:
        """Each sweep's alphas, from the largest, up to one on which its solver gives up."""
        task, finished = self.task, list[Solved]()

        def solve(sweep: AlphaSweep) -> NeedsPasses[None]:
            own_rows, weights = sweep.weighted_rows(task)
            guess = task.targets.take(own_rows).blind_guess(weights)
            by_row = tiles.array(np.bincount(own_rows, weights, len(task.X))[self.rows])
            problem = Problem(tiles, sweep.settings, by_row, guess, float(weights.min()), self.scale_alpha)
            descending = sorted(sweep.candidates, reverse=True)
            if not guess.loss:  # every row has the same answer
                constant = problem.fitted(problem.constant_model(guess.scores[guess.learnable]), [0.0], 0.0)
                finished.extend(Solved(sweep, alpha, constant) for alpha in descending)
                return
            solver = solver_of(problem)
            for alpha in descending:
                if (fitted := (yield from solver.solve(alpha))) is None:
                    return
                finished.append(Solved(sweep, alpha, fitted))

        for _ in run_together(tiles, [solve(sweep) for sweep in sweeps]):
            yield from finished
            finished.clear()

    def _tiles(self, sweeps: list[AlphaSweep], faint: bool = False) -> Tiles:
        """In float64 where float32 would lose the answer, or would save no time."""
        alphas = [alpha for sweep in sweeps for alpha in sweep.candidates]
        svm_alphas = [alpha for sweep in sweeps if sweep.settings.loss == "svm" for alpha in sweep.candidates]
        squares_fit = all(1e-12 < size < 1e12 for size in (self.variances.sum(), *alphas))
        needs_float64 = (
            faint
            or len(self.rows) * len(self.mean) <= SMALL_VALUES
            or not squares_fit
            or any(sweep.settings.tolerance < 1e-5 for sweep in sweeps)
            or any(alpha < self.scale_alpha / 1000 for alpha in svm_alphas)
        )
        dtype = np.float64 if needs_float64 else np.float32
        return cut_tiles(self.task, self.rows, self.strays, self.mean, self.variances, dtype)
