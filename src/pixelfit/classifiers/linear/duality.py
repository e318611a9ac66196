"""Bounds on the SVM's objective, which prove how near a model is to the optimum.

Give each term of the loss a multiplier a, from 0 to 1. Since max(0, e) ≥ a·e, at every model

    objective  ≥  Σ weight·a·e + ½·alpha·‖W‖²  =  margin·Σ weight·a + G·W + g·b + ½·alpha·‖W‖²

where G and g are the gradients of the first sum, which is linear, in the weights W and the biases b. If g is
0, the right side is least at W = −G / alpha. So no model's objective is lower than

    margin·Σ weight·a − ‖G‖² / 2·alpha

If g is not 0, the biases can make the right side as low as they like, since they are not penalised. So the
multipliers are first *balanced*: some are scaled down until g is 0. For that it is enough to know their
*flows*: the sums of weight·a over each group of terms that push the biases alike.
"""

import numpy as np

from pixelfit.classifiers.linear.passes import NeedsPasses, Query
from pixelfit.classifiers.linear.problem import Problem, allowed_gap, penalty, without_bias
from pixelfit.classifiers.linear.settings import LinearFit
from pixelfit.runtime.arrays import Array, NumpyArray

ALL_MISSED = 0.99  # a mean multiplier at which hardly any margin is met


def lower_bound(problem: Problem, alpha: float, multipliers: Array, flows: NumpyArray) -> NeedsPasses[float]:
    """The bound that the (N, C) `multipliers` give once they are balanced. Finding G takes one pass."""
    losses = problem.losses
    factors = losses.balancing_factors(flows)
    on_device = problem.tiles.array(factors)

    def on_tile(part: slice, scores: Array, all_targets: Array) -> tuple[Array, list[Array]]:
        targets = problem.learnt_columns(all_targets)
        slopes = losses.scaled(multipliers[part], targets, on_device) * problem.weights[part][:, None]
        return losses.shortfalls_backward(slopes, targets), []

    (G,) = yield Query(problem.constant_model(np.zeros(multipliers.shape[1])), on_tile)  # any model would do
    return float(problem.settings.margin * (factors * flows).sum()) - penalty(G, 1 / alpha)


class Bounds:
    """What a solver has shown for one alpha: the optimum's value lies between `lower` and `upper`."""

    def __init__(self, problem: Problem, alpha: float, start: Array) -> None:
        self.best, self.upper = start, np.inf  # the best model so far, and its objective
        self.lower = 0.0  # proven by `lower_bound`
        self.allowed = np.inf  # the gap between the two that is small enough
        self.curve: list[float] = []  # `upper` after each step, and after each round
        self.idle_passes = 0  # since `upper` last fell by more than `allowed`
        self._problem, self._alpha, self._upper_then = problem, alpha, np.inf
        self._terms = problem.losses.terms_per_row(len(start))

    def record(self, model: Array, value: float, steps: int = 0, passes: int = 1) -> None:
        """Take in a round, which took `steps` and `passes` to reach a `model` whose objective is `value`."""
        self.curve += [self.upper] * steps if self.curve else []
        if value < self.upper:
            self.best, self.upper = model, value
        self.curve.append(self.upper)
        settings = self._problem.settings
        self.allowed = allowed_gap(settings.tolerance, self.upper, settings.margin * self._terms)
        self.idle_passes += passes
        if self.upper < self._upper_then - self.allowed:
            self._upper_then, self.idle_passes = self.upper, 0

    def closed_by(self, lower: float) -> bool:
        """Whether `lower` would show that the best model is close enough to the optimum."""
        return self.upper - lower <= self.allowed

    def prove(self, multipliers: Array, flows: NumpyArray) -> NeedsPasses[None]:
        """Raise `lower` to what these multipliers show."""
        proven = yield from lower_bound(self._problem, self._alpha, multipliers, flows)
        self.lower = max(self.lower, proven)

    def fitted(self, flows: NumpyArray) -> NeedsPasses[LinearFit]:
        """The best model, with its proven gap. `flows` are those of the last multipliers."""
        if flows.sum() >= ALL_MISSED * self._terms:
            yield from self._centre_biases()
        return self._problem.fitted(self.best, self.curve, max(1 - self.lower / self.upper, 0))

    def _centre_biases(self) -> NeedsPasses[None]:
        """Make the best model score the mean row 0, if it is then still close enough to the optimum.

        With no margin met and classes of one size, a wide range of biases is optimal, and most of that range
        makes one class always win.
        """
        problem, centred = self._problem, without_bias(self.best)

        def on_tile(part: slice, scores: Array, targets: Array) -> tuple[None, list[Array]]:
            return None, [hinge_loss(problem, part, problem.shortfalls(scores, targets))]

        _, loss = yield Query(centred, on_tile)
        if (value := loss + penalty(centred, self._alpha)) - self.lower <= self.allowed:
            self.best, self.upper, self.curve[-1] = centred, value, min(value, self.upper)


def hinge_loss(problem: Problem, part: slice, shortfalls: Array) -> float:
    """A tile's share of the mean loss."""
    return float((problem.weights[part] * shortfalls.clip(min=0).sum(1)).sum())
