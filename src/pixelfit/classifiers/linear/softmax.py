"""Softmax to its optimum, for one alpha after another."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from pixelfit.classifiers.linear.passes import Query
from pixelfit.classifiers.linear.problem import Problem, allowance, penalty
from pixelfit.nn.losses import cross_entropy
from pixelfit.optim.lbfgs import History, Pausing, Point, descend, dot
from pixelfit.runtime.arrays import Array

MAX_LEAP = 10  # a longer leap between weak penalties costs more passes than a rough stop on the way
ROUGH_TOLERANCE = 0.1
# What L-BFGS expects to gain is multiplied by a factor in this range before it is believed. On tables, pixels
# and embeddings, with alphas over eight decades, the true gain was at most about 50 times the expected.
MIN_DOUBT, MAX_DOUBT = 60, 100_000


def solve_softmax(problem: Problem, alphas: Sequence[float]) -> Pausing[None]:
    """Yields queries, and the fit for each of `alphas`, which descend."""
    x, history = problem.start(np.log(problem.priors))
    path: list[tuple[float, Array]] = []
    curve: list[float] = []
    for alpha, wanted in _stops(alphas, problem.scale_alpha):
        if len(path) == 2:  # the optimum moves smoothly with log alpha, and on separable data in a line
            (far_alpha, far), (near_alpha, near) = path
            leap, last_leap = math.log(near_alpha / alpha), math.log(far_alpha / near_alpha)
            x = near + (near - far) * (leap / last_leap if leap < 2 * last_leap else 0.0)
        tolerance = problem.settings.tolerance if wanted else ROUGH_TOLERANCE
        x, gap = yield from _minimise(problem, x, alpha, tolerance, history, curve)
        path = [*path[-1:], (alpha, x)]
        if wanted:
            yield problem.fitted(x, curve, gap)
            curve = []


def _stops(alphas: Sequence[float], easy: float) -> list[tuple[float, bool]]:
    """Each of `alphas`, marked True, and waypoints that break up long leaps below the alpha `easy`."""
    stops = []
    for previous, alpha in pairwise([math.inf, *alphas]):
        start = min(previous, easy)
        leaps = math.ceil(math.log(start / alpha, MAX_LEAP))
        stops += [(start * (alpha / start) ** (leap / leaps), False) for leap in range(1, leaps)]
        stops.append((alpha, True))
    return stops


def _minimise(
    problem: Problem, x: Array, alpha: float, tolerance: float, history: History, curve: list[float]
) -> Pausing[tuple[Array, float]]:
    """The optimum and its relative gap. Each step's objective is appended to `curve`."""
    evaluate = partial(_evaluate, problem, alpha)
    blind = float(-problem.priors @ np.log(problem.priors))
    point = yield from evaluate(x)
    while True:
        direction = history.direction(point)
        gap = _gap(point, direction, alpha)
        near_enough = gap * point.value <= allowance(tolerance, point.value, blind)
        if near_enough or len(curve) >= problem.settings.iterations:
            break
        if not (better := (yield from descend(evaluate, point, direction, history))):
            break
        point = better
        curve.append(point.value)
    if not curve:
        curve.append(point.value)
    return point.x, gap


def _gap(point: Point, direction: Array, alpha: float) -> float:
    """How far the objective may be above its least value, as a share of it.

    The quasi-Newton model gives too hopeful a figure. The penalty, which curves the objective by at least
    alpha, gives a safe one that rounding often keeps out of reach. The further apart, the more doubt is due.
    """
    hopeful = abs(dot(point.gradient, direction)) / 2
    safe = hopeful + penalty(point.gradient, 1 / alpha)
    doubtful = min(max(hopeful ** (1 / 3) * safe ** (2 / 3), MIN_DOUBT * hopeful), MAX_DOUBT * hopeful)
    return min(safe, doubtful) / point.value


def _evaluate(problem: Problem, alpha: float, x: Array) -> Pausing[Point]:
    def terms(part: slice, scores: Array, targets: Array) -> tuple[Array, list[Array]]:
        weights = problem.weights[part]
        losses, gradient = cross_entropy(scores, problem.own(targets))
        size = abs(gradient)  # the curvature P(1 − P) is also |P − Y|(1 − |P − Y|)
        return gradient * weights[:, None], [float((weights * losses).sum()), weights @ (size - size * size)]

    gradient, loss, curvatures = yield Query(x, terms)
    # Where every probability is 0 or 1 there is no curvature, and the step would have no end.
    return problem.point(x, alpha, loss, gradient, curvatures + (1e-6 * loss + 1e-25))
