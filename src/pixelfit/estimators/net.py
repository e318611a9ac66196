"""The affine-ReLU network as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from pixelfit.classifiers.net import FAMILY, NetSettings
from pixelfit.classifiers.net.training import Trainer, fit
from pixelfit.estimators.conventions import FamilyEstimator, read_y
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.targets import OneClass, Targets


class NetClassifier(FamilyEstimator):
    """Affine-ReLU layers and a last affine one, trained on mean loss + ½·alpha·‖W‖².

    hidden_layer_sizes: the units in each hidden layer.
    loss: "softmax" or "svm". With an (N, C) `y` of 0 and 1, they are a sigmoid or a hinge for each label.
    alpha: the penalty, in the coordinates that the net trains in. "auto" falls as the rows grow in number.
    dropout: the share of hidden units that each step drops.
    n_components: how many principal components to train on. "auto" takes as many as the spectrum and the
        classes call for, and None trains on the columns themselves, centred and scaled.
    solver: "adam", "momentum" or "sgd".
    learning_rate: the first step's. "auto" suits the solver and the number of inputs.
    learning_rate_decay: a factor applied after each epoch, or "cosine" to ease the rate down to zero.
    batch_size, max_iter: the most rows in a step, and the number of epochs. With max_iter="auto", a small set
        gets more epochs, and a net of over a million weights stops once it fits every row.
    weight_scale: the deviation of the first weights. Together with n_components=None it is in the units of X,
        as in CS231n: the columns are then centred but not scaled.
    class_weight: None, "balanced", "rare", or a dict of class: weight. They weight the mean loss.
    random_state: seeds the first weights, the batches and dropout. The number of threads changes nothing.
    device: "cpu", "cuda", "cuda:N" or "torch:cpu".

    Once fitted, `coefs_` and `intercepts_` hold the layers in the units of X. `loss_curve_` (with the
    penalty) and `accuracy_curve_` have one value for each of the `n_iter_` epochs: the mean over its batches
    as they were trained on. So has `validation_accuracy_curve_`, if `fit` was given `X_val` and `y_val`.
    """

    _family = FAMILY

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (512,),
        *,
        loss: str = "softmax",
        alpha: float | Literal["auto"] = "auto",
        dropout: float = 0.0,
        n_components: int | Literal["auto"] | None = "auto",
        solver: str = "adam",
        learning_rate: float | Literal["auto"] = "auto",
        learning_rate_decay: float | Literal["cosine"] = "cosine",
        batch_size: int | Literal["auto"] = "auto",
        max_iter: int | Literal["auto"] = "auto",
        weight_scale: float | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        random_state: int | np.random.RandomState | None = None,
        device: str = "cpu",
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.loss = loss
        self.alpha = alpha
        self.dropout = dropout
        self.n_components = n_components
        self.solver = solver
        self.learning_rate = learning_rate
        self.learning_rate_decay = learning_rate_decay
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.weight_scale = weight_scale
        self.class_weight = class_weight
        self.random_state = random_state
        self.device = device

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
    ) -> Self:
        """Train on `X`. `X_val` and `y_val` are scored after each epoch, and have no say in the result."""
        task = self._task(X, y, sample_weight)
        validation = self._validation(X_val, y_val, task.targets)
        curve: list[float] = []

        def watch(trainer: Trainer) -> None:
            self.accuracy_curve_ = trainer.accuracy_curve
            if validation:
                rows, truth = validation
                curve.append(float(truth.is_right(self._answers(trainer.fitted().scores(rows))).mean()))

        self.fitted_ = fit(task, self._settings(self.classes_), watch)
        self.coefs_, self.intercepts_ = list(self.fitted_.weights), list(self.fitted_.biases)
        self.loss_curve_, self.validation_accuracy_curve_ = list(self.fitted_.loss_curve), curve
        self.n_iter_ = len(self.loss_curve_)
        return self

    def predict_proba(self, X: ArrayLike) -> NumpyArray:
        """(N, C) probabilities, in the order of `classes_`."""
        scores = self._scores(X).astype(np.float64)
        return np.asarray(np.exp(self._kind.log_probabilities(scores)))

    def _validation(
        self, X: ArrayLike | None, y: ArrayLike | None, training: Targets
    ) -> tuple[NumpyArray, Targets] | None:
        """The rows to score after each epoch, and their answers in the values that `predict` gives."""
        if X is None and y is None:
            return None
        if X is None or y is None:
            raise InputError("Only one of X_val and y_val was given. Give both, or neither.")
        rows, (targets, classes, _) = self._rows(X, reset=False), read_y(y)
        if len(targets) != len(rows):
            raise InputError(f"X_val has {len(rows):,} rows but y_val has {len(targets):,} labels.")
        if targets.y.shape[1:] != training.y.shape[1:]:
            raise InputError(
                f"y_val has shape {targets.y.shape} but y has {training.y.shape}. Give the same columns."
            )
        return rows, replace(targets, y=classes[targets.y]) if self._kind is OneClass else targets

    def _settings(self, classes: NumpyArray) -> NetSettings:
        params = {k: v.item() if isinstance(v, np.generic) else v for k, v in self.get_params().items()}
        del params["device"]
        if not isinstance(params["random_state"], int):
            params["random_state"] = int(check_random_state(self.random_state).randint(2**31 - 1))
        params["hidden_layer_sizes"] = tuple(np.ravel(self.hidden_layer_sizes).tolist())
        params["class_weight"] = self._class_weight(classes)
        return NetSettings(**params)
