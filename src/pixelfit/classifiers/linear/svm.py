"""The multiclass SVM to a proven distance from its optimum, by the method of multipliers.

The hinge's corner is rounded over a `width`, so that L-BFGS applies. The slopes at that optimum are
multipliers, one for each row and wrong class, and the next round centres its corner on them. They are also a
point of the dual problem, whose value no model can beat: the gap between the two ends the search.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from array_api_compat import device

from pixelfit.classifiers.linear.passes import Query
from pixelfit.classifiers.linear.problem import Problem, without_bias
from pixelfit.classifiers.linear.settings import LinearFit
from pixelfit.nn.losses import hinge
from pixelfit.optim.lbfgs import History, Pausing, Point, descend, dot
from pixelfit.runtime.arrays import Array, Numbers, to_numpy

START_WIDTH = 2.0
HARD = 0.1
INNER = 0.03
SHRINK = 3
PROGRESS = 4
RELAX = 9
KEEP = True
LOG = False


@dataclass
class _State:
    """What one round hands to the next, and one alpha to the next."""

    x: Array
    history: History
    multipliers: Array  # (N, C), from 0 to 1, and 0 at each row's own class
    width: float


def solve_svm(problem: Problem, alphas: Sequence[float]) -> Pausing[None]:
    """Yields queries, and the fit for each of `alphas`, which descend."""
    x, history = problem.start(np.zeros(len(problem.classes)))
    multipliers = problem.xp.zeros((len(x), len(problem.weights)), dtype=x.dtype, device=device(x)).T
    state = _State(x, history, multipliers, np.inf)
    margin = float(problem.settings.margin)
    for previous, alpha in zip([alphas[0], *alphas], alphas, strict=False):
        widest = max(START_WIDTH * margin, HARD * 10 * problem.scale_alpha / alpha)
        if float(problem.xp.max(state.multipliers)) < 1:
            state.multipliers *= alpha / previous
            state.width *= previous / alpha
        state.width = min(state.width * RELAX, widest)
        state.history.clear()
        yield (yield from _minimise(problem, alpha, state))


def _minimise(problem: Problem, alpha: float, state: _State) -> Pausing[LinearFit]:
    settings = problem.settings
    tolerance, stretch = settings.tolerance, 1 + settings.tolerance / 8
    evaluate = partial(_evaluate, problem, alpha, state)
    point = yield from evaluate(state.x)
    curve: list[float] = []
    best, primal, dual = state.x, np.inf, 0.0
    slacks = [np.inf, np.inf]
    while True:
        direction = state.history.direction(point)
        goal = INNER * -dot(point.gradient, direction)
        finishing = slacks[-1] < PROGRESS * tolerance * primal / 2
        while len(curve) < settings.iterations:
            residual = _penalty(point.gradient, 1 / alpha)
            if -dot(point.gradient, direction) <= goal and (
                not finishing or residual <= tolerance / 2 * primal
            ):
                break
            if not (better := (yield from descend(evaluate, point, direction, state.history))):
                break
            point = better
            curve.append(point.value)
            direction = state.history.direction(point)
        state.x, solved = point.x, point
        keep = (
            (slacks[-1] <= slacks[-2] / PROGRESS and slacks[-2] < np.inf) or slacks[-1] < tolerance * primal / 2
        )
        point, loss, flows = yield from _recentre(
            problem, alpha, state, state.width / (1 if keep else SHRINK), stretch
        )
        value = loss + _penalty(stretch * solved.x, alpha)
        if value < primal:
            best, primal = stretch * solved.x, value
        curve.append(primal)
        hope = settings.margin * flows.sum() - _penalty(solved.gradient - alpha * solved.x, 1 / alpha)
        slacks.append(abs(value - hope - _penalty(solved.gradient, 1 / alpha)))
        out_of_steps = len(curve) >= settings.iterations
        if primal - hope <= tolerance * primal or out_of_steps:
            dual = max(dual, (yield from _dual_value(problem, alpha, state, flows)))
        if LOG:
            print(
                f"  a={alpha:.2g} it={len(curve)} width={state.width:.2g} P={value:.6g} slack={slacks[-1] / primal:.2g} res={_penalty(solved.gradient, 1 / alpha) / primal:.2g} gap={1 - dual / primal:.2g}"
            )
        if primal - dual <= tolerance * primal or out_of_steps:
            return problem.fitted(best, curve, max(1 - dual / primal, 0))


def _penalty(x: Array, alpha: float) -> float:
    W = without_bias(x)
    return alpha / 2 * dot(W, W)


def _rounded(
    problem: Problem, state: _State, width: float, part: slice, scores: Array, targets: Array
) -> Array:
    return hinge(scores, targets, float(problem.settings.margin) + width * state.multipliers[part], width)


def _terms(
    problem: Problem, state: _State, width: float, part: slice, scores: Array, targets: Array
) -> tuple[Array, list[Array]]:
    xp, weights = problem.xp, problem.weights[part]
    losses, slopes = _rounded(problem, state, width, part, scores, problem.own(targets))
    on_corner = xp.astype((slopes > 0) & (slopes < 1), slopes.dtype)
    return slopes * weights[:, None], [float(xp.sum(weights * losses)), weights @ on_corner]


def _point(
    problem: Problem, alpha: float, state: _State, gradient: Array, loss: float, corner: Array
) -> Point:
    return problem.point(state.x, alpha, loss, gradient, (2 * corner + 1 / problem.count) / state.width)


def _evaluate(problem: Problem, alpha: float, state: _State, x: Array) -> Pausing[Point]:
    gradient, loss, corner = yield Query(x, partial(_terms, problem, state, state.width))
    return problem.point(
        x, alpha, loss, gradient, (corner + problem.xp.mean(corner) + 1 / problem.count) / state.width
    )


def _recentre(
    problem: Problem, alpha: float, state: _State, width: float, stretch: float
) -> Pausing[tuple[Point, float, Numbers]]:
    xp = problem.xp

    def terms(part: slice, scores: Array, targets: Array) -> tuple[Array, list[Array]]:
        own, weights = problem.own(targets), problem.weights[part]
        losses, _ = hinge(stretch * scores, own, float(problem.settings.margin))
        slopes = _rounded(problem, state, state.width, part, scores, own)[1].clip(0, 1)
        state.multipliers[part] = slopes * (weights > 0)[:, None]
        gradient, sums = _terms(problem, state, width, part, scores, targets)
        flows = own.T @ (slopes * weights[:, None])
        return gradient, [*sums, float(xp.sum(weights * losses)), xp.astype(flows, xp.float64)]

    gradient, loss, corner, true_loss, flows = yield Query(state.x, terms)
    state.width = width
    point = problem.point(
        state.x, alpha, loss, gradient, (corner + problem.xp.mean(corner) + 1 / problem.count) / state.width
    )
    return point, true_loss, to_numpy(flows)


def _dual_value(problem: Problem, alpha: float, state: _State, flows: Numbers) -> Pausing[float]:
    """A lower bound on the objective, from the multipliers once they are balanced."""
    factors = _balance(flows)
    by_class = problem.tiles.array(factors)

    def terms(part: slice, scores: Array, targets: Array) -> tuple[Array, list[Array]]:
        own = problem.own(targets)
        slopes = state.multipliers[part] * (problem.weights[part] * (own @ by_class))[:, None]
        return slopes - own * problem.xp.sum(slopes, axis=1, keepdims=True), []

    (gradient,) = yield Query(state.x, terms)
    return float(problem.settings.margin * (factors @ flows).sum()) - _penalty(gradient, 1 / alpha)


def _balance(flows: Numbers) -> Numbers:
    """A factor from 0 to 1 for each class's multipliers that makes its flows in and out equal.

    `flows[c, j]` sums the multipliers of class c's rows against class j. The biases are not penalised, so
    unless flows balance, moving one lowers the dual's Lagrangian without end and the dual bounds nothing.
    """
    linked = flows / (flows.sum() or 1.0) + 1e-10 / flows.size  # so that the solution is unique
    factors = np.linalg.solve(np.diag(linked.sum(axis=1)) - linked.T + 1 / flows.size, np.ones(len(flows)))
    return np.asarray((factors / factors.max()).clip(0, 1))
