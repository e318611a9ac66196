"""Softmax to its optimum, for one alpha after another."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from pixelfit.classifiers.linear.passes import Query
from pixelfit.classifiers.linear.problem import Problem
from pixelfit.nn.losses import cross_entropy
from pixelfit.optim.lbfgs import History, Pausing, Point, descend, dot
from pixelfit.runtime.arrays import Array

MAX_LEAP = 10  # a longer leap between weak penalties costs more passes than a rough stop on the way
ROUGH_TOLERANCE = 1e-2
SAFETY = 4
KEEP = False


def solve_softmax(problem: Problem, alphas: Sequence[float]) -> Pausing[None]:
    """Yields queries, and the fit for each of `alphas`, which descend."""
    x, history = problem.start(np.log(problem.priors))
    path: list[tuple[float, Array]] = []
    curve: list[float] = []
    for alpha, wanted in _stops(alphas, problem.scale_alpha):
        if len(path) == 2:  # the optimum moves smoothly with log alpha, and on separable data in a line
            (far_alpha, far), (near_alpha, near) = path
            x = near + (near - far) * min(math.log(near_alpha / alpha) / math.log(far_alpha / near_alpha), 2)
        if not KEEP:
            history.clear()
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
        start = min(previous, easy * 1.5)
        leaps = math.ceil(math.log(start / alpha, MAX_LEAP))
        stops += [(start * (alpha / start) ** (leap / leaps), False) for leap in range(1, leaps)]
        stops.append((alpha, True))
    return stops


def _minimise(
    problem: Problem, x: Array, alpha: float, tolerance: float, history: History, curve: list[float]
) -> Pausing[tuple[Array, float]]:
    """The optimum and its estimated relative gap. Each step's objective is appended to `curve`."""
    evaluate = partial(_evaluate, problem, alpha)
    point = yield from evaluate(x)
    values = [point.value]
    while True:
        direction = history.direction(point)
        gap = _gap(point, direction, alpha, values)
        if gap <= tolerance or len(curve) + len(values) > problem.settings.iterations:
            break
        if not (better := (yield from descend(evaluate, point, direction, history))):
            gap = _gap(point, direction, alpha, [point.value] * 9)
            break
        point = better
        values.append(point.value)
    curve += values
    return point.x, gap


def _gap(point: Point, direction: Array, alpha: float, values: list[float]) -> float:
    """How far the objective is above its least value, as a share of it."""
    predicted = abs(dot(point.gradient, direction)) / 2
    # The penalty alone curves the objective by alpha in every direction but the biases'.
    bound = dot(point.gradient[:, :-1], point.gradient[:, :-1]) / (2 * alpha) + predicted
    window = max(3, len(values) // 3)
    recent = values[-window - 1] - values[-1] if len(values) > window else math.inf
    return min(bound, SAFETY * max(recent / 2, predicted)) / point.value


def _evaluate(problem: Problem, alpha: float, x: Array) -> Pausing[Point]:
    xp = problem.xp

    def terms(part: slice, scores: Array, targets: Array) -> tuple[Array, list[Array]]:
        weights = problem.weights[part]
        losses, gradient = cross_entropy(scores, problem.own(targets))
        size = xp.abs(gradient)  # the curvature P(1 − P) is also |P − Y|(1 − |P − Y|)
        return gradient * weights[:, None], [float(xp.sum(weights * losses)), weights @ (size - size * size)]

    gradient, loss, curvatures = yield Query(x, terms)
    return problem.point(x, alpha, loss, gradient, curvatures + (loss * 1e-6 + 1e-25))
