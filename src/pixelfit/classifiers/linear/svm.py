"""The multiclass SVM to a proven distance from its optimum, by the method of multipliers.

The hinge's corner is rounded over a width, so that L-BFGS applies. That optimum's slopes are multipliers,
one for each row and wrong class. The next round shifts each corner so that its multiplier is the slope where
the true corner is, which undoes the rounding. The multipliers also bound the optimum, and so end the search.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from array_api_compat import device

from pixelfit.classifiers.linear.duality import balancing_factors, dual_value
from pixelfit.classifiers.linear.passes import Query
from pixelfit.classifiers.linear.problem import Problem, allowance, penalty
from pixelfit.classifiers.linear.settings import LinearFit
from pixelfit.nn.losses import hinge
from pixelfit.optim.lbfgs import History, Pausing, Point, descend, dot
from pixelfit.runtime.arrays import Array, Numbers, to_numpy

# These set the speed and not the answer. They gave the fewest passes over tables, pixels and embeddings.
ROUND_ACCURACY = 0.07  # a round ends when the gain in sight is this share of the multipliers' progress
EASY_ROUND, HARD_ROUND, LONGEST_ROUND = 4, 20, 60  # steps; an easy round halves the width, a hard one doubles
RESIDUAL_SHARE = 0.4  # of the allowed gap, left to the gradient once the rounding costs less than all of it
REWIDENING = 4  # of the corner, for each new alpha
ONWARD = 0.7  # a new alpha starts this share of the last move further on

PATIENCE = 2000  # passes without a gain, after which rounding is taken to keep the gap from closing


@dataclass
class _Search:
    """What one round hands to the next, and one alpha to the next."""

    problem: Problem
    history: History
    multipliers: Array  # (N, C), from 0 to 1, and 0 at each row's own class
    width: float = np.inf
    alpha: float = np.nan
    progress: float = 0.0  # what the dual would gain if the slopes last evaluated became the multipliers
    idle: int = 0  # passes since the objective last fell by its tolerance

    def evaluate(self, x: Array) -> Pausing[Point]:
        """The objective with rounded corners."""
        self.idle += 1
        return self._point(x, *(yield Query(x, partial(self._terms, self.width))))

    def next_round(self, x: Array, width: float, stretch: float) -> Pausing[tuple[Point, float, Numbers]]:
        """Take the slopes at `x` as multipliers, and `width` from now on.

        Returns the new objective at `x`, the true loss at `stretch · x`, and the multipliers' (C, C) flows.
        """
        problem = self.problem

        def terms(part: slice, scores: Array, targets: Array) -> tuple[Array, list[Array]]:
            own, weights = problem.own(targets), problem.weights[part]
            losses, _ = hinge(stretch * scores, own, float(problem.settings.margin))
            slopes = self._rounded(self.width, part, scores, own)[1].clip(0, 1)
            self.multipliers[part] = slopes * (weights > 0)[:, None]
            gradient, sums = self._terms(width, part, scores, targets)
            flows = problem.xp.astype(own.T @ (slopes * weights[:, None]), problem.xp.float64)
            return gradient, [*sums, float((weights * losses).sum()), flows]

        *reply, true_loss, flows = yield Query(x, terms)
        self.width = width
        return self._point(x, *reply), true_loss, to_numpy(flows)

    def _rounded(self, width: float, part: slice, scores: Array, own: Array) -> tuple[Array, Array]:
        margins = float(self.problem.settings.margin) + width * self.multipliers[part]
        return hinge(scores, own, margins, width)

    def _terms(self, width: float, part: slice, scores: Array, targets: Array) -> tuple[Array, list[Array]]:
        weights = self.problem.weights[part]
        losses, gradient = self._rounded(width, part, scores, self.problem.own(targets))
        on_corner = self.problem.xp.astype((gradient > 0) & (gradient < 1), gradient.dtype)
        moves = gradient.clip(0, 1) - self.multipliers[part]
        sums = [float((weights * losses).sum()), weights @ on_corner, weights @ (moves * moves)]
        return gradient * weights[:, None], sums

    def _point(self, x: Array, gradient: Array, loss: float, on_corner: Array, moves: Array) -> Point:
        self.progress = self.width / 2 * float(moves.sum())
        # A pair on its corner curves both the wrong class's score and the right one's.
        curvatures = (on_corner + (on_corner.mean() + self.problem.lightest)) / self.width
        return self.problem.point(x, self.alpha, loss, gradient, curvatures)


def solve_svm(problem: Problem, alphas: Sequence[float]) -> Pausing[None]:
    """Yields queries, and the fit for each of `alphas`, which strictly descend."""
    x, history = problem.start(np.zeros(len(problem.classes)))
    multipliers = problem.xp.zeros((len(x), len(problem.weights)), dtype=x.dtype, device=device(x)).T
    search = _Search(problem, history, multipliers)
    before = None  # the optimum of the alpha before the previous one
    for previous, alpha in pairwise([alphas[0], *alphas]):
        start = x
        if float(multipliers.max()) < 1:  # the margin is hard: the optimum stays, and its multipliers shrink
            multipliers *= alpha / previous
            search.width *= previous / alpha
        elif before is not None:
            start = x + ONWARD * (x - before)
        widest = max(2 * problem.settings.margin, problem.scale_alpha / alpha)
        search.alpha, search.width = alpha, float(min(REWIDENING * search.width, widest))
        history.clear()
        before = None if alpha == previous else x
        x, fitted = yield from _minimise(search, start)
        yield fitted


def _minimise(search: _Search, x: Array) -> Pausing[tuple[Array, LinearFit]]:
    """Rounds from `x` until the gap closes. Returns where they ended, and the best model that they found."""
    problem, alpha, settings = search.problem, search.alpha, search.problem.settings
    # Under a weak penalty the slightest miss of a margin outweighs it. Slightly larger scores miss none.
    stretch = 1 + settings.tolerance / 4
    point = yield from search.evaluate(x)
    blind = settings.margin * (len(x) - 1)
    best, dual = x, 0.0
    primal = milestone = rounded_off = allowed = np.inf
    curve: list[float] = []
    while True:
        most = min(LONGEST_ROUND, settings.iterations - len(curve) - 1)
        residual = RESIDUAL_SHARE * allowed if rounded_off < allowed else np.inf
        end, steps = yield from _round(search, point, most, residual)
        curve += [primal] * steps if curve else []
        narrow = (steps <= EASY_ROUND and rounded_off >= allowed / 2) or primal == np.inf
        width = search.width * (0.5 if narrow else 2 if steps >= HARD_ROUND else 1)
        point, loss, flows = yield from search.next_round(end.x, width, stretch)
        if (value := loss + penalty(stretch * end.x, alpha)) < primal:
            best, primal = stretch * end.x, value
        curve.append(primal)
        allowed = allowance(settings.tolerance, primal, blind)
        linear = settings.margin * flows.sum()
        rounded_off = value - (linear + dot(end.x, end.gradient) - penalty(end.x, alpha))
        # The dual value costs a pass, so it waits until a guess at it would close the gap.
        unbalanced = ((1 - balancing_factors(flows)) @ flows).sum() / (flows.sum() or 1.0)
        guess = linear - penalty(end.gradient - alpha * end.x, 1 / alpha) - unbalanced * loss
        if primal < milestone - allowed:
            milestone, search.idle = primal, 0
        out_of_steps = search.idle > PATIENCE or len(curve) >= settings.iterations
        if primal - guess <= allowed or out_of_steps:
            dual = max(dual, (yield from dual_value(problem, alpha, end.x, search.multipliers, flows)))
        if primal - dual <= allowed or out_of_steps:
            return end.x, problem.fitted(best, curve, max(1 - dual / primal, 0))


def _round(search: _Search, point: Point, most: int, residual: float) -> Pausing[tuple[Point, int]]:
    """Descend until new multipliers would help more, and the gradient costs the dual less than `residual`."""
    for steps in range(most):
        direction = search.history.direction(point)
        settled = steps and -dot(point.gradient, direction) / 2 <= ROUND_ACCURACY * search.progress
        if settled and penalty(point.gradient, 1 / search.alpha) <= residual:
            return point, steps
        if not (better := (yield from descend(search.evaluate, point, direction, search.history))):
            return point, steps
        point = better
    return point, most
