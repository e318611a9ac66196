"""Cross-validate every candidate of every family, and choose one."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from pixelfit.classifiers import knn, linear, net
from pixelfit.classifiers.task import Family, Split, Task
from pixelfit.runtime.arrays import Indices, Numbers
from pixelfit.runtime.jobs import choose_compute, run_jobs
from pixelfit.runtime.progress import note, progress_bar

# A tie goes to the earlier family: the smaller model, and one that does not hold its training rows.
FAMILIES: dict[str, Family[Any, Any]] = {
    "softmax": linear.SOFTMAX,
    "svm": linear.SVM,
    "net": net.FAMILY,
    "knn": knn.FAMILY,
}


@dataclass(frozen=True, eq=False)
class Candidate:
    """One setting of one family on one kind of features, and how it did on rows that it had not seen."""

    features: str
    model: str
    settings: Any
    params: dict[str, Any]  # the arguments that make its estimator
    predicted: Numbers  # (N,) out-of-fold class indices
    fold_accuracy: list[float]
    accuracy: float
    balanced_accuracy: float

    def merit(self, metric: str) -> float:
        return self.balanced_accuracy if metric == "balanced" else self.accuracy

    def to_dict(self) -> dict[str, Any]:
        keys = ("features", "model", "params", "fold_accuracy", "accuracy", "balanced_accuracy")
        return {key: getattr(self, key) for key in keys}


@dataclass(frozen=True)
class Trials:
    """Every candidate, the best of them, and the best one's (N, C) out-of-fold scores."""

    candidates: list[Candidate]
    best: Candidate
    scores: Numbers


@dataclass(frozen=True)
class _Job:
    features: str
    model: str
    task: Task
    folds: Sequence[Split]
    metric: str
    seed: int


def cross_validate(
    tasks: Mapping[str, Task], models: Sequence[str], folds: Sequence[Split], metric: str, seed: int
) -> Trials:
    """Try the default grid of each of `models` on each task, which is named for its features."""
    jobs = [
        _Job(features, model, task, folds, metric, seed)
        for model in FAMILIES
        if model in models
        for features, task in tasks.items()
    ]
    candidates: list[Candidate] = []
    leader = None
    for trials in run_jobs(choose_compute().executor, _try_family, jobs):
        best = trials.best
        note(
            f"{best.model} on {best.features}: {best.merit(metric):.1%}, the best of {len(trials.candidates)}"
        )
        candidates += trials.candidates
        if leader is None or best.merit(metric) > leader.best.merit(metric):
            leader = trials
    assert leader is not None
    return replace(leader, candidates=candidates)


def balanced_accuracy(y: Indices, right: Numbers) -> float:
    """The share that is `right` in each class of `y`, averaged over those classes."""
    sizes = np.bincount(y)
    return float(np.mean(np.bincount(y, right)[sizes > 0] / sizes[sizes > 0]))


def _try_family(job: _Job) -> Trials:
    family, task = FAMILIES[job.model], job.task
    grid = family.default_grid(task, job.folds, job.seed)
    if job.metric == "balanced":
        grid = [replace(settings, class_weight="balanced") for settings in grid]
    candidates: dict[int, Candidate] = {}
    leader: tuple[float, int] = (-1, 0)  # the highest merit, then the earliest in the grid
    with progress_bar(f"{job.model} on {job.features}", len(grid)) as advance:
        for index, scores in family.score_grid(task, job.folds, grid):
            candidates[index] = _judge(job, grid, index, scores)
            if (rank := (candidates[index].merit(job.metric), -index)) > leader:
                leader, best_scores = rank, scores
            advance(1)
    return Trials(
        [candidates[index] for index in range(len(grid))],
        candidates[-leader[1]],
        _in_row_order(job.folds, best_scores, best_scores[0].dtype),
    )


def _judge(job: _Job, grid: Sequence[Any], index: int, scores: list[Numbers]) -> Candidate:
    index_type = np.min_scalar_type(job.task.n_classes)
    predicted = _in_row_order(job.folds, [fold.argmax(axis=1) for fold in scores], index_type)
    right = predicted == job.task.y
    settings, params = grid[index], _params(job, grid, index)
    fold_accuracy = [float(right[fold.test].mean()) for fold in job.folds]
    accuracies = float(right.mean()), balanced_accuracy(job.task.y, right)
    return Candidate(job.features, job.model, settings, params, predicted, fold_accuracy, *accuracies)


def _params(job: _Job, grid: Sequence[Any], index: int) -> dict[str, Any]:
    """The arguments that make a candidate's estimator: those that the grid sets, and a net's seed."""
    default = type(grid[index])()
    params = {
        name: value
        for name, value in asdict(grid[index]).items()
        if any(getattr(other, name) != getattr(default, name) for other in grid)
    }
    if job.model == "net":
        return params | {"random_state": job.seed}
    return {name: value for name, value in params.items() if name != "loss"}  # the estimator's class says it


def _in_row_order(folds: Sequence[Split], values: list[Numbers], dtype: np.dtype[Any]) -> Numbers:
    joined = np.empty((sum(map(len, values)), *values[0].shape[1:]), dtype)
    for fold, value in zip(folds, values, strict=True):
        joined[fold.test] = value
    return joined
