"""Softmax regression, or one logistic regression a label, to its optimum by L-BFGS."""

import math
from functools import partial

from pixelfit.classifiers.linear.passes import NeedsPasses, Query, in_passes
from pixelfit.classifiers.linear.preconditioner import Preconditioner
from pixelfit.classifiers.linear.problem import Problem, allowed_gap, penalty
from pixelfit.classifiers.linear.settings import LinearFit
from pixelfit.optim.lbfgs import Point, SearchState, lbfgs
from pixelfit.runtime.arrays import Array

# Among weak penalties, dividing alpha by more than this at once costs more passes than solving roughly for
# some alphas in between.
MAX_LEAP = 10
ROUGH_TOLERANCE = 0.1
# L-BFGS expects too little further gain, so its figure is multiplied by a factor in this range. On tables,
# pixels and embeddings, with alphas over eight decades, the true gain was at most 50 times the expected.
MIN_SAFETY, MAX_SAFETY = 60, 100_000


class SoftmaxSolver:
    """Solves one problem for falling alphas, and starts each from the optima before it."""

    def __init__(self, problem: Problem, preconditioner: Preconditioner) -> None:
        self.problem, self.preconditioner = problem, preconditioner
        self.x, self.history = problem.start(problem.guess.scores[problem.classes])
        self.optima: list[tuple[float, Array]] = []  # the last two alphas, each with its optimum

    def solve(self, alpha: float) -> NeedsPasses[LinearFit]:
        """The model for `alpha`, which is lower than any before it."""
        settings = self.problem.settings
        curve: list[float] = []
        for waypoint in self._waypoints(alpha):
            rough = yield from self._minimize(waypoint, ROUGH_TOLERANCE, settings.iterations - len(curve))
            curve += rough.values
        end = yield from self._minimize(alpha, settings.tolerance, settings.iterations - len(curve))
        curve = curve + end.values or [end.point.value]
        return self.problem.fitted(end.point.x, curve, _gap(end, alpha) / end.point.value)

    def _waypoints(self, alpha: float) -> list[float]:
        """Evenly spaced alphas that break up a long leap. Above `scale_alpha` every problem is easy."""
        start = min([self.problem.scale_alpha, *(solved for solved, _ in self.optima)])
        leaps = math.ceil(math.log(start / alpha, MAX_LEAP))
        return [start * (alpha / start) ** (leap / leaps) for leap in range(1, leaps)]

    def _minimize(self, alpha: float, tolerance: float, max_steps: int) -> NeedsPasses[SearchState]:
        def is_done(now: SearchState) -> bool:
            return _gap(now, alpha) <= allowed_gap(tolerance, now.point.value, self.problem.guess.loss)

        evaluate = partial(self._evaluate, alpha)
        start = yield from evaluate(self._first_guess(alpha))
        end = yield from in_passes(lbfgs(start, self.history, is_done, max_steps), evaluate)
        self.x = end.point.x
        self.optima = [*self.optima[-1:], (alpha, self.x)]
        return end

    def _first_guess(self, alpha: float) -> Array:
        """The optimum moves smoothly with log alpha, so carry on along the line through the last two."""
        if len(self.optima) < 2:
            return self.x
        (far_alpha, far), (near_alpha, near) = self.optima
        leap, last_leap = math.log(near_alpha / alpha), math.log(far_alpha / near_alpha)
        return near + (near - far) * (leap / last_leap) if leap < 2 * last_leap else near

    def _evaluate(self, alpha: float, x: Array) -> NeedsPasses[Point]:
        problem = self.problem

        def on_tile(part: slice, scores: Array, targets: Array) -> tuple[Array, list[Array]]:
            weights = problem.weights[part]
            losses, dscores = problem.losses.cross_entropy(scores, problem.learnt_columns(targets))
            errors = abs(dscores)  # the curvature P(1 − P) is also |P − Y|(1 − |P − Y|)
            sums = [float((weights * losses).sum()), weights @ (errors - errors * errors)]
            return dscores * weights[:, None], sums

        gradient, loss, curvatures = yield Query(x, on_tile)
        # Where every probability is 0 or 1 there is no curvature, and a step would be infinitely long.
        return problem.point(
            x, alpha, loss, gradient, curvatures + (1e-6 * loss + 1e-25), self.preconditioner
        )


def _gap(progress: SearchState, alpha: float) -> float:
    """An estimate of how far the objective is above its minimum.

    The gain that L-BFGS expects is too low. The penalty curves the objective by at least alpha, which gives
    the safe bound ‖gradient‖² / 2·alpha, but rounding often keeps that from ever getting small. The estimate
    lies between the two: the further apart they are, the less L-BFGS is believed.
    """
    expected = progress.expected_gain
    bound = expected + penalty(progress.point.gradient, 1 / alpha)
    between = float(expected ** (1 / 3) * bound ** (2 / 3))
    return min(bound, max(between, MIN_SAFETY * expected), MAX_SAFETY * expected)
