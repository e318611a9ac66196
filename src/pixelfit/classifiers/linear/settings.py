"""What a linear model is asked to be, and what it turns out as."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from pixelfit.classifiers.stack import AffineStack
from pixelfit.classifiers.task import ClassWeight
from pixelfit.runtime.errors import COUNT, POSITIVE, check_choice, check_number

TOLERANCES = {"softmax": 1e-4, "svm": 1e-3}
MAX_ITERS = {"auto": 10_000, "sgd": 1_500}  # the second is the course's


@dataclass(frozen=True)
class LinearSettings:
    """See the estimators for each setting's meaning."""

    # The family's name already says which loss it is, so a candidate does not list it.
    loss: Literal["softmax", "svm"] = field(default="softmax", metadata={"listed": False})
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
            check_number("alpha", self.alpha, POSITIVE, "scale")
        check_number("margin", self.margin, POSITIVE)
        check_number("tol", self.tol, POSITIVE, None)
        check_number("max_iter", self.max_iter, COUNT, None)
        check_number("learning_rate", self.learning_rate, POSITIVE, "auto")
        check_number("batch_size", self.batch_size, COUNT)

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
