"""A value that no SVM can beat, from any multipliers between 0 and 1.

Since max(0, e) ≥ a·e for a in [0, 1], the objective is at least Σ weight·a·e + ½·alpha·‖W‖², which is easy to
minimise over W. The biases are not penalised, so it has a minimum only if they cancel out of it.
"""

import numpy as np

from pixelfit.classifiers.linear.passes import Query
from pixelfit.classifiers.linear.problem import Problem, penalty
from pixelfit.optim.lbfgs import Pausing
from pixelfit.runtime.arrays import Array, Numbers

LINK = 1e-10  # a share of all flow, spread over every pair of classes so that the factors are unique


def balancing_factors(flows: Numbers) -> Numbers:
    """(C,) factors, the largest 1, for each class's multipliers, after which the biases cancel.

    `flows[c, j]` is the weighted sum of the multipliers of class c's rows against class j. Bias c cancels
    when as much flows into class c as out of it.
    """
    linked = flows / (flows.sum() or 1.0) + LINK / flows.size
    net_outflow = np.diag(linked.sum(axis=1)) - linked.T
    factors = np.linalg.solve(net_outflow + 1 / flows.size, np.ones(len(flows)))  # its null vector
    return np.asarray((factors / factors.max()).clip(0, 1))


def dual_value(
    problem: Problem, alpha: float, x: Array, multipliers: Array, flows: Numbers
) -> Pausing[float]:
    """The bound that the (N, C) `multipliers` give once balanced. It costs a pass; `x` lends its shape."""
    factors = balancing_factors(flows)
    by_class = problem.tiles.array(factors)

    def terms(part: slice, scores: Array, targets: Array) -> tuple[Array, list[Array]]:
        own = problem.own(targets)
        slopes = multipliers[part] * (problem.weights[part] * (own @ by_class))[:, None]
        return slopes - own * slopes.sum(1)[:, None], []

    (gradient,) = yield Query(x, terms)
    return float(problem.settings.margin * (factors @ flows).sum()) - penalty(gradient, 1 / alpha)
