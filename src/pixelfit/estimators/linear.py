"""Softmax regression and the SVM, as scikit-learn classifiers."""

import warnings
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from pixelfit.classifiers.linear import SOFTMAX, SVM, LinearSettings
from pixelfit.estimators.conventions import FamilyEstimator
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.targets import OneClass


class _LinearClassifier(FamilyEstimator):
    """What the two share: everything but the loss."""

    _loss: ClassVar[Literal["softmax", "svm"]]

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from (N, D) or image-shaped `X`, of any real dtype. `y` is (N,), or (N, C) of 0 and 1."""
        self._fit(X, y, sample_weight)
        tolerance = self.tol or LinearSettings(self._loss).tolerance
        if self.fitted_.gap > tolerance:
            warnings.warn(
                f"After {self.n_iter_:,} iterations the objective may still be {self.fitted_.gap:.1e} of its "
                f"value above the optimum, and tol is {tolerance:g}. Raise max_iter, alpha or tol.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def decision_function(self, X: ArrayLike) -> NumpyArray:
        """(N, n_classes) scores. With two classes, as in scikit-learn, (N,): the second less the first."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if self._kind is OneClass and scores.shape[1] == 2 else scores

    @property
    def coef_(self) -> NumpyArray:
        """(n_classes, n_features) weights, in the units of `X`."""
        return np.asarray(self.fitted_.weights[0].T)

    @property
    def intercept_(self) -> NumpyArray:
        """(n_classes,) biases. That of a class with no weight is −inf."""
        return np.asarray(self.fitted_.biases[0])

    @property
    def loss_curve_(self) -> list[float]:
        """The objective at each iteration. Under SGD it is that of the iteration's minibatch."""
        return list(self.fitted_.loss_curve)

    @property
    def n_iter_(self) -> int:
        return len(self.fitted_.loss_curve)

    def _settings(self, classes: NumpyArray) -> LinearSettings:
        names = set(self.get_params()) & {field.name for field in fields(LinearSettings)}
        given = {name: getattr(self, name) for name in names}
        seed = check_random_state(self.random_state).randint(2**31 - 1) if self.solver == "sgd" else 0
        given |= {"class_weight": self._class_weight(classes), "random_state": int(seed)}
        return LinearSettings(self._loss, **given)


class SoftmaxClassifier(_LinearClassifier):
    """Minimises the mean cross-entropy + ½·alpha·‖W‖². The biases are not penalised.

    With an (N, C) `y` of 0 and 1, and NaN where nobody knows, it is one logistic regression a label.

    alpha: "scale" is the total variance of `X` over 10·N, which makes the units of `X` immaterial.
        With it, an absurd value in a few rows, such as −9999, is replaced by a modest one while fitting.
        scikit-learn's C is 1/(alpha·N), or 2/(alpha·N) for two classes. A penalty λ‖W‖² is alpha = 2λ.
    solver: "auto" runs preconditioned L-BFGS to the optimum; "sgd" is the course's minibatch descent.
    tol: how far above its least value, as a share of it, "auto" may leave the objective.
    max_iter: at most this many iterations of "auto" (10,000), or exactly this many minibatches (1,500).
    learning_rate, batch_size, random_state: for "sgd". A number is a constant rate on `X` as it is; "auto"
        centres `X` and takes a falling rate from its spread.
    class_weight: None, "balanced", "rare", or a dict of class: weight. They weight the mean loss.
    device: "cpu", "cuda", "cuda:N" or "torch:cpu".
    """

    _family, _loss = SOFTMAX, "softmax"

    def __init__(
        self,
        alpha: float | str = "scale",
        solver: str = "auto",
        *,
        tol: float = 1e-4,
        max_iter: int | None = None,
        learning_rate: float | str = "auto",
        batch_size: int = 200,
        class_weight: Mapping[Any, float] | str | None = None,
        random_state: int | np.random.RandomState | None = None,
        device: str = "cpu",
    ) -> None:
        self.alpha = alpha
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.class_weight = class_weight
        self.random_state = random_state
        self.device = device

    def predict_proba(self, X: ArrayLike) -> NumpyArray:
        """(N, n_classes) probabilities."""
        return np.asarray(np.exp(self.predict_log_proba(X)))

    def predict_log_proba(self, X: ArrayLike) -> NumpyArray:
        """(N, n_classes) logarithms of the probabilities."""
        scores = self._scores(X)
        return np.asarray(self._kind.log_probabilities(scores))


class SVMClassifier(_LinearClassifier):
    """Minimises the mean Weston–Watkins hinge, Σ_{j≠y} max(0, S_j − S_y + margin), + ½·alpha·‖W‖².

    With an (N, C) `y` of 0 and 1, it is one binary SVM a label.
    The parameters are `SoftmaxClassifier`'s. Here `tol` bounds `duality_gap_`.
    """

    _family, _loss = SVM, "svm"

    def __init__(
        self,
        alpha: float | str = "scale",
        margin: float = 1.0,
        solver: str = "auto",
        *,
        tol: float = 1e-3,
        max_iter: int | None = None,
        learning_rate: float | str = "auto",
        batch_size: int = 200,
        class_weight: Mapping[Any, float] | str | None = None,
        random_state: int | np.random.RandomState | None = None,
        device: str = "cpu",
    ) -> None:
        self.alpha = alpha
        self.margin = margin
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.class_weight = class_weight
        self.random_state = random_state
        self.device = device

    @property
    def duality_gap_(self) -> float:
        """A proven bound on the objective's distance from its optimum, as a share of it. NaN after SGD."""
        return float(self.fitted_.gap)
