"""A lower bound on the SVM's objective, which proves how near a model is to the optimum.

Give each term of the loss a multiplier a, from 0 to 1. Since max(0, e) ≥ a·e, at every model

    objective  ≥  Σ weight·a·e + ½·alpha·‖W‖²  =  margin·Σ weight·a + G·W + g·b + ½·alpha·‖W‖²

where G and g are the gradients of the first sum, which is linear, in the weights W and the biases b. If g is
0, the right side is least at W = −G / alpha. So no model's objective is lower than

    margin·Σ weight·a − ‖G‖² / 2·alpha

If g is not 0, the biases can make the right side as low as they like, since they are not penalised. So the
multipliers are first *balanced*: some are scaled down until g is 0.
"""

import numpy as np

from pixelfit.classifiers.linear.passes import NeedsPasses, Query
from pixelfit.classifiers.linear.problem import Problem, penalty
from pixelfit.nn.losses import class_shortfalls_backward
from pixelfit.runtime.arrays import Array, Numbers

LINK = 1e-10  # this share of the flow is spread over every pair of classes, which makes the factors unique


def lower_bound(problem: Problem, alpha: float, multipliers: Array, flows: Numbers) -> NeedsPasses[float]:
    """The bound that the (N, C) `multipliers` give once they are balanced. Finding G takes one pass."""
    factors = balancing_factors(flows)
    by_class = problem.tiles.array(factors)

    def on_tile(part: slice, scores: Array, all_targets: Array) -> tuple[Array, list[Array]]:
        targets = problem.learnt_columns(all_targets)
        slopes = multipliers[part] * (problem.weights[part] * (targets @ by_class))[:, None]
        return class_shortfalls_backward(slopes, targets), []

    (G,) = yield Query(problem.constant_model(np.zeros(multipliers.shape[1])), on_tile)  # any model would do
    return float(problem.settings.margin * (factors @ flows).sum()) - penalty(G, 1 / alpha)


def balancing_factors(flows: Numbers) -> Numbers:
    """(C,) factors from 0 to 1, each for the multipliers of one class's rows, after which g is 0.

    `flows[c, j]` is Σ weight·a over the terms that set a row of class c against class j. Those terms push
    bias c up and bias j down. So g is 0 when as much flows into each class as out of it.
    """
    linked = flows / (flows.sum() or 1.0) + LINK / flows.size
    net_outflow = np.diag(linked.sum(axis=1)) - linked.T
    # The factors solve net_outflow @ factors = 0. Adding a constant to the matrix rules out factors = 0.
    factors = np.linalg.solve(net_outflow + 1 / flows.size, np.ones(len(flows)))
    return np.asarray((factors / factors.max()).clip(0, 1))
