"""The published probe protocols. Each takes training rows and gives test scores for each of its settings."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from pixelfit.classifiers import knn
from pixelfit.classifiers.judging import mark, share_right
from pixelfit.classifiers.knn.votes import vote_of
from pixelfit.classifiers.linear import SOFTMAX, LinearSettings
from pixelfit.classifiers.task import Split, Task
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.selection.folds import places_in_class

Outcomes: TypeAlias = Iterator[tuple[dict[str, Any], NumpyArray]]  # parameters, and (test rows, C) scores

DINO_K = (10, 20, 100, 200)
DINO_TEMPERATURE = 0.07
DINOV2_C = 10 ** np.linspace(-6, 5, 45)
CLIP_C = 0.316


def dino_knn(task: Task, queries: NumpyArray, seed: int) -> Outcomes:
    """Caron et al. 2021: by cosine, each of the k nearest votes exp(similarity / 0.07)."""
    counts = sorted({min(k, len(task.y)) for k in DINO_K})
    grid = [knn.KNNSettings(k, "cosine", "softmax", DINO_TEMPERATURE) for k in counts]
    stored = knn.FAMILY.fit(task, grid[-1])
    found = stored.neighbors(queries, counts[-1], task.compute)
    for k, settings in zip(counts, grid, strict=True):
        yield {"k": k}, vote_of(task.targets, stored.class_weights, settings).scores(*found)


def dinov2_logreg(task: Task, queries: NumpyArray, seed: int) -> Outcomes:
    """DINOv2's evaluation code: choose among 45 values of C on a held-out tenth, then refit on all."""
    sizes = np.bincount(task.y)
    held_out = (
        places_in_class(task.y, seed) < np.where(sizes > 1, np.maximum(np.rint(sizes / 10), 1), 0)[task.y]
    )
    C = DINOV2_C[len(DINOV2_C) // 2]  # with one item a class there is nothing to choose by
    if held_out.any():
        split = Split(np.flatnonzero(~held_out), np.flatnonzero(held_out))
        grid = [_logistic(C, len(split.train), task.n_classes) for C in DINOV2_C]
        right = np.zeros(len(grid))
        for index, (scores,) in SOFTMAX.score_grid(task, [split], grid):
            right[index] = share_right(mark(task.targets.take(split.test), scores))
        C = DINOV2_C[right.argmax()]
    yield _fit_and_score(task, queries, float(C))


def clip_logreg(task: Task, queries: NumpyArray, seed: int) -> Outcomes:
    """The example in CLIP's README: one fit at C = 0.316."""
    yield _fit_and_score(task, queries, CLIP_C)


PROTOCOLS: dict[str, Callable[[Task, NumpyArray, int], Outcomes]] = {
    "dino-knn": dino_knn,
    "dinov2-logreg": dinov2_logreg,
    "clip-logreg": clip_logreg,
}


def _fit_and_score(task: Task, queries: NumpyArray, C: float) -> tuple[dict[str, Any], NumpyArray]:
    return {"C": C}, SOFTMAX.fit(task, _logistic(C, len(task.y), task.n_classes)).scores(queries)


def _logistic(C: float, count: int, n_classes: int) -> LinearSettings:
    """scikit-learn's logistic regression, which for two classes keeps one weight vector where we keep two."""
    return LinearSettings(alpha=(2 if n_classes == 2 else 1) / (C * count))
