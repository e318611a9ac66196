"""A lower bound on the SVM's objective, which proves how near a model is to the optimum.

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
from pixelfit.classifiers.linear.problem import Problem, penalty
from pixelfit.runtime.arrays import Array, NumpyArray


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
