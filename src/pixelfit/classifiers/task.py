"""What every family is given, and what it gives back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from pixelfit.runtime.arrays import Indices, Numbers

# None, "balanced", or one weight for each class.
ClassWeight: TypeAlias = Literal["balanced"] | tuple[float, ...] | None
# A candidate's place in its grid, and for each split the (test rows, C) scores. The highest score wins.
GridScores: TypeAlias = Iterator[tuple[int, list[Numbers]]]

Settings = TypeVar("Settings")
Fitted = TypeVar("Fitted")


@dataclass(frozen=True)
class Task:
    """Rows to classify. `X` is finite, in any real dtype and layout, and may be mapped from disk."""

    X: Numbers  # (N, D)
    y: Indices  # (N,), from 0 to n_classes − 1
    n_classes: int
    sample_weight: Numbers | None = None
    device: str = "cpu"


class Split(NamedTuple):
    """The rows that a candidate learns from, and those that it is scored on."""

    train: Indices
    test: Indices


@dataclass(frozen=True)
class Family(Generic[Settings, Fitted]):
    """A kind of classifier. Its `Settings` are a frozen dataclass, named as its estimator's parameters."""

    default_grid: Callable[[Task, Sequence[Split], int], list[Settings]]  # the last argument is a seed
    score_grid: Callable[[Task, Sequence[Split], Sequence[Settings]], GridScores]
    fit: Callable[[Task, Settings], Fitted]


def class_weights(task: Task, rows: Indices, class_weight: ClassWeight) -> Numbers:
    """(C,) weights. Balanced ones come from `rows` alone, and are 0 for a class that is not among them."""
    if class_weight != "balanced":
        return np.ones(task.n_classes) if class_weight is None else np.array(class_weight, np.float64)
    weights = None if task.sample_weight is None else task.sample_weight[rows]
    sizes = np.bincount(task.y[rows], weights, task.n_classes).astype(np.float64)
    return np.asarray(sizes.sum() / np.count_nonzero(sizes) / np.where(sizes > 0, sizes, np.inf))


def row_weights(task: Task, rows: Indices, class_weight: ClassWeight) -> Numbers:
    """The weight of each of `rows`: its class's times its own."""
    weights = class_weights(task, rows, class_weight)[task.y[rows]]
    return weights if task.sample_weight is None else weights * task.sample_weight[rows]
