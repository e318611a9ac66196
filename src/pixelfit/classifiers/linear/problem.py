"""One fold's objective, as the softmax and SVM solvers both see it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from pixelfit.classifiers.linear.losses import Losses
from pixelfit.classifiers.linear.passes import Tiles
from pixelfit.classifiers.linear.preconditioner import Preconditioner
from pixelfit.classifiers.linear.settings import LinearFit, LinearSettings
from pixelfit.optim.lbfgs import History, Point, dot
from pixelfit.runtime.arrays import Array, Indices, NumpyArray, to_numpy
from pixelfit.targets import BlindGuess

# L-BFGS remembers as many steps as fit in HISTORY_VALUES numbers, within these limits.
HISTORY_VALUES, MIN_HISTORY, MAX_HISTORY = 1 << 22, 4, 30
LEAST_GAIN = 0.02  # of the objective; a small share of any less would be lost in float32's rounding


def history_length(parameters: int) -> int:
    """How many steps L-BFGS remembers, for a model of this many parameters."""
    return int(np.clip(HISTORY_VALUES // parameters, MIN_HISTORY, MAX_HISTORY))


@dataclass(frozen=True)
class Problem:
    """A model `x` is (C, D + 1): a row for each of `classes`, which are those that the fold can learn.

    A row holds the class's weights, then its bias. That bias is the score of the mean row of X, not of 0.
    """

    tiles: Tiles
    settings: LinearSettings
    weights: Array  # one for each row of `tiles`, 0 outside the fold; they sum to 1
    guess: BlindGuess
    least_weight: float  # of a row in the fold
    scale_alpha: float  # about what alpha="scale" would be

    @property
    def classes(self) -> Indices:
        return self.guess.learnable

    @property
    def losses(self) -> Losses:
        return self.tiles.losses

    @cached_property
    def xp(self) -> Any:
        return array_namespace(self.weights)

    def learnt_columns(self, targets: Array) -> Array:
        """The (n, C) columns of `targets` that the model has scores for."""
        if len(self.classes) == targets.shape[1]:
            return targets
        return targets.T[self.tiles.task.compute.put(self.classes)].T

    def shortfalls(self, scores: Array, targets: Array) -> Array:
        """How far the (n, C) `scores` fall short of the SVM's margins, given all the columns of `targets`."""
        return self.losses.shortfalls(scores, self.learnt_columns(targets), self.settings.margin)

    def constant_model(self, biases: NumpyArray) -> Array:
        """The model that gives every row the scores `biases`."""
        return self.tiles.array(np.c_[np.zeros((len(biases), len(self.tiles.mean))), biases])

    def start(self, biases: NumpyArray) -> tuple[Array, History]:
        """A constant model, and an empty history for L-BFGS."""
        x = self.constant_model(biases)
        return x, History(x, history_length(x.shape[0] * x.shape[1]), self.losses.separate_problems(len(x)))

    def point(
        self,
        x: Array,
        alpha: float,
        loss: Array,
        gradient: Array,
        curvatures: Array,
        preconditioner: Preconditioner,
    ) -> Point:
        """The objective at `x`, from the mean loss, its gradient, and its curvature along each score."""

        def precondition(gradients: Array) -> Array:
            steps = gradients / curvatures[:, None]
            steps[..., :-1] = preconditioner.solve(gradients[..., :-1], curvatures, alpha)
            return self.losses.useful_part(steps)

        W = without_bias(x)
        return Point(x, float(loss) + alpha / 2 * dot(W, W), gradient + alpha * W, precondition)

    def fitted(self, x: Array, curve: list[float], gap: float) -> LinearFit:
        """`x` in the units of the task's rows, with the blind guess for each class that it cannot learn."""
        tiles, model = self.tiles, to_numpy(x)
        dtype = np.float64 if tiles.subtracts else tiles.dtype
        W = np.zeros((len(tiles.mean), tiles.task.n_classes), dtype)
        b = self.guess.scores.astype(dtype)
        W[:, self.classes], b[self.classes] = model[:, :-1].T, model[:, -1] - model[:, :-1] @ tiles.mean
        return LinearFit((W,), (b,), tuple(curve), gap)


def allowed_gap(tolerance: float, value: float, baseline: float) -> float:
    """How far above its minimum an objective of `value` may be left. With no weights it would be `baseline`.

    Under a strong penalty the weights gain little on the baseline, so even poor ones come close to the
    minimum. The tolerance is then a share of that gain, and not of the whole value.
    """
    return tolerance * min(value, max(baseline - value, LEAST_GAIN * value))


def penalty(x: Array, alpha: float) -> float:
    """½·alpha·‖W‖², for a model or a gradient whose last column, the biases', is left out."""
    W = without_bias(x)
    return alpha / 2 * dot(W, W)


def without_bias(x: Array) -> Array:
    """A copy of `x` with 0 in its last column, the biases'."""
    W = x * 1
    W[:, -1] = 0
    return W
