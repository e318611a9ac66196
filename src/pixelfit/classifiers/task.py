"""What every family is given, and what it gives back."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from pixelfit.classifiers.classifier import Classifier
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.jobs import HERE, Compute
from pixelfit.targets import Targets

# None, "balanced", "rare" (see `class_weights`), or one weight for each class.
ClassWeight: TypeAlias = Literal["balanced", "rare"] | tuple[float, ...] | None
# A candidate's place in its grid, and for each split the (test rows, C) scores: NaN if it diverged.
GridScores: TypeAlias = Iterator[tuple[int, list[NumpyArray]]]

# Under "rare", a class starts to gain weight when the largest is this many times its size, and has as much
# in all as the largest at the second ratio. Past that, plain accuracy rewards ignoring it.
RARE, VERY_RARE = 3, 15

Params = TypeVar("Params")
Fitted = TypeVar("Fitted", bound=Classifier)


@dataclass(frozen=True)
class Task:
    """Inputs to classify. `X` is finite, in any real dtype and layout, and may be mapped from disk."""

    X: NumpyArray  # (N, D) rows or, for a family that reads tokens, (N, P, D) int8
    targets: Targets
    sample_weight: NumpyArray | None = None
    compute: Compute = HERE

    @property
    def y(self) -> NumpyArray:
        return self.targets.y

    @property
    def n_classes(self) -> int:
        return self.targets.n_classes

    def for_job(self) -> "Task":
        """This task as a worker gets it."""
        return replace(self, compute=self.compute.for_job())


class Split(NamedTuple):
    """The rows that a candidate learns from, and those that it is scored on."""

    train: Indices
    test: Indices


@dataclass(frozen=True)
class Family(Generic[Params, Fitted]):
    """A kind of classifier. Its `Params` are a frozen dataclass, named as its estimator's parameters.

    They all have defaults, and one of them is `class_weight`. A field whose metadata has "listed" is always
    (True) or never (False) among a candidate's `params`; the others are there if the grid sets them.
    """

    default_grid: Callable[[Task, Sequence[Split], int], list[Params]]  # the last argument is a seed
    score_grid: Callable[[Task, Sequence[Split], Sequence[Params]], GridScores]
    fit: Callable[[Task, Params], Fitted]
    reads_tokens: bool = False
    standardises: bool = False  # whether it scales each column itself
    essential: int | None = None  # how many of the default grid, from its start, a long search tries


def class_weights(task: Task, rows: Indices, class_weight: ClassWeight) -> NumpyArray:
    """(C,) weights. Those that follow from the classes' sizes come from `rows` alone."""
    if not isinstance(class_weight, str):
        return np.ones(task.n_classes) if class_weight is None else np.array(class_weight, np.float64)
    weights = None if task.sample_weight is None else task.sample_weight[rows]
    return weights_by_size(task.targets.take(rows).class_sizes(weights), class_weight)


def weights_by_size(sizes: NumpyArray, rule: str) -> NumpyArray:
    """(C,) weights whose mean over the items is 1, and that are 0 for a class with no items.

    "balanced" gives every class the same weight in all. "rare" leaves classes of like size alone, and moves
    smoothly to "balanced" as a class gets rarer, so that a few more or fewer items change little.
    """
    present = sizes > 0
    ratios = sizes.max() / sizes[present]
    strength = 1.0 if rule == "balanced" else np.clip(np.log(ratios / RARE) / np.log(VERY_RARE / RARE), 0, 1)
    weights = np.zeros(len(sizes))
    weights[present] = ratios**strength
    return np.asarray(weights * (sizes.sum() / (weights @ sizes)))


def weighted_rows(task: Task, rows: Indices, class_weight: ClassWeight) -> tuple[Indices, NumpyArray]:
    """Those of `rows` that carry any weight, and the weight of each: its class's times its own."""
    weights = task.targets.take(rows).item_weights(class_weights(task, rows, class_weight))
    weights = weights if task.sample_weight is None else weights * task.sample_weight[rows]
    if not weights.any():
        raise InputError("Every training row has a weight of zero. At least one must be positive.")
    return rows[weights > 0], weights[weights > 0]


def warn_of_divergence(candidate: int, fault: Any) -> None:
    """Say why a candidate's scores are NaN."""
    warnings.warn(f"Candidate {candidate} has no score. {fault}", RuntimeWarning, stacklevel=3)
