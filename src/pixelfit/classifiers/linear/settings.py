"""What a linear model is asked to be, and what it turns out as."""

from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Literal

import numpy as np

from pixelfit.classifiers.stack import AffineStack
from pixelfit.classifiers.task import ClassWeight
from pixelfit.runtime.errors import InputError, check_choice

TOLERANCES = {"softmax": 1e-4, "svm": 1e-3}
MAX_ITERS = {"auto": 10_000, "sgd": 1_500}  # the second is the course's


@dataclass(frozen=True)
class LinearSettings:
    """See the estimators for each setting's meaning."""

    loss: Literal["softmax", "svm"] = field(
        default="softmax", metadata={"listed": False}
    )  # the family says it
    alpha: float | Literal["scale"] = "scale"
    margin: float = 1.0
    solver: Literal["auto", "sgd"] = "auto"
    class_weight: ClassWeight = None
    tol: float | None = None
    max_iter: int | None = None
    learning_rate: float | Literal["auto"] = "auto"
    batch_size: int = 200
    random_state: int = 0

    def __post_init__(self) -> None:
        check_choice("loss", self.loss, TOLERANCES)
        check_choice("solver", self.solver, MAX_ITERS)
        if not (self.solver == "sgd" and self.alpha == 0):  # without a penalty there may be no optimum
            _check_positive("alpha", self.alpha, Real, "scale")
        _check_positive("margin", self.margin, Real)
        _check_positive("tol", self.tol, Real, None)
        _check_positive("max_iter", self.max_iter, Integral, None)
        _check_positive("learning_rate", self.learning_rate, Real, "auto")
        _check_positive("batch_size", self.batch_size, Integral)

    @property
    def tolerance(self) -> float:
        return float(self.tol or TOLERANCES[self.loss])

    @property
    def iterations(self) -> int:
        return int(self.max_iter or MAX_ITERS[self.solver])


@dataclass(frozen=True)
class LinearFit(AffineStack):
    """A stack of one layer, and how near it came to the optimum."""

    gap: float = np.nan  # relative to the objective: proven for the SVM, estimated for softmax, NaN after SGD


def _check_positive(name: str, value: object, kind: type, *words: str | None) -> None:
    if not (0 < value < np.inf if isinstance(value, kind) else value in words):  # type: ignore[operator]
        wanted = ["a positive whole number" if kind is Integral else "a positive number", *map(repr, words)]
        raise InputError(f"{name} is {value!r}. It must be {' or '.join(wanted)}.")
