"""The SVM, solved to a proven distance from its optimum by the method of multipliers.

The loss is a sum of terms max(0, e), where e is the shortfall from one margin. Each term has a corner at
e = 0, and L-BFGS needs a smooth function. So the solver works in rounds:

1. Round off every corner, so that the term's slope climbs from 0 to 1 over some `width`, and run L-BFGS.
2. Note the slope that each term ends with. That number, from 0 to 1, is the term's *multiplier*.
3. For the next round, shift each rounded corner so that its slope at e = 0 equals its multiplier. Once the
   multipliers stop changing, the smooth objective and the true one have the same optimum.

The multipliers also prove a lower bound on the objective (see `duality`). The rounds end when the best model
found is close enough to that bound. `svm_by_terms` is a quicker way to the same proof, where it suits.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from array_api_compat import array_namespace, device

from pixelfit.classifiers.linear.duality import Bounds, hinge_loss
from pixelfit.classifiers.linear.passes import NeedsPasses, Query, in_passes
from pixelfit.classifiers.linear.preconditioner import Preconditioner
from pixelfit.classifiers.linear.problem import Problem, penalty
from pixelfit.classifiers.linear.settings import LinearFit
from pixelfit.optim.lbfgs import Point, SearchState, dot, lbfgs
from pixelfit.runtime.arrays import Array, NumpyArray, to_numpy

# These set the speed and not the answer. They gave the fewest passes over tables, pixels and embeddings.
ROUND_ACCURACY = 0.07  # a round ends when L-BFGS expects to gain this share of what new multipliers would
EASY_ROUND, HARD_ROUND, LONGEST_ROUND = 4, 20, 60  # steps; an easy round halves the width, a hard one doubles
GRADIENT_SHARE = 0.4  # of the allowed gap, which the last rounds may leave to a gradient that is not quite 0
WIDENING = 4  # each new alpha starts with corners this many times as wide
EXTRAPOLATION = 0.7  # and repeats this share of the move between the last two optima

NARROWEST = 100  # rounding errors of a score; across a narrower corner, the slopes would be mostly noise
PATIENCE = 2000  # passes without a gain, after which we conclude that rounding errors keep the gap open
NO_GAIN = 1e-12  # of the objective; less is rounding noise, and chasing it only moves the biases about


def rounded_hinge(shortfalls: Array, width: float) -> tuple[Array, Array]:
    """Each row's Σ max(0, e) with rounded corners, and each term's slope, which climbs to 1 at e = width."""
    slopes = (shortfalls / width).clip(0, 1)
    return array_namespace(slopes).sum(slopes * (shortfalls - slopes * (width / 2)), axis=-1), slopes


@dataclass(frozen=True)
class _RoundEnd:
    """What the pass between two rounds finds."""

    next_start: Point  # the same model, under the new multipliers and width
    true_loss: float  # with sharp corners
    flows: NumpyArray  # the new multipliers, summed as `duality` needs them


class SVMSolver:
    """Solves one problem for falling alphas. Each starts from the model and multipliers of the one before."""

    def __init__(self, problem: Problem, preconditioner: Preconditioner) -> None:
        self.preconditioner = preconditioner
        self.problem, self.losses, self.margin = problem, problem.losses, float(problem.settings.margin)
        self.x, self.history = problem.start(np.zeros(len(problem.classes)))
        self.optima: list[Array] = []  # of the last two alphas
        shape = len(self.x), len(problem.weights)  # stored class by class, as the scores are
        self.multipliers = problem.xp.zeros(shape, dtype=self.x.dtype, device=device(self.x)).T
        self.alpha = self.width = np.inf
        self.narrowest = NARROWEST * float(np.finfo(problem.tiles.dtype).eps) * self.margin
        self.multiplier_gain = 0.0  # how far the bound would rise if the latest slopes became the multipliers
        self.passes = 0

    def solve(self, alpha: float) -> NeedsPasses[LinearFit]:
        """The model for `alpha`, which is lower than any before it."""
        problem, settings = self.problem, self.problem.settings
        point = yield from self._evaluate(self._warm_start(alpha))
        bounds = Bounds(problem, alpha, point.x)
        # The gap between the bounds has two parts. This one comes from imperfect multipliers, and the other
        # from a gradient that is not 0.
        multiplier_gap = np.inf
        while True:
            passes_before = self.passes
            progress = yield from self._descend(point, bounds, multiplier_gap)
            end, steps = progress.point, len(progress.values)
            # Under a weak penalty, missing a margin by a rounding error costs more than the whole penalty.
            # Slightly larger scores miss none, so the model is enlarged before it is judged. That may raise
            # the objective, but by no more than half of the allowed gap.
            enlarge = 1 + bounds.allowed / bounds.upper / 4 if bounds.curve else 1.0
            width = self._next_width(steps, bounds, multiplier_gap)
            found = yield from self._update_multipliers(end.x, width, enlarge)
            value = found.true_loss + penalty(enlarge * end.x, alpha)
            bounds.record(enlarge * end.x, value, steps, self.passes - passes_before)

            giving_up = bounds.idle_passes > PATIENCE or len(bounds.curve) >= settings.iterations
            # The proven bound costs a pass, so it waits until an estimate of it would close the gap.
            if giving_up or bounds.closed_by(self._estimate_bound(end, found)):
                yield from bounds.prove(self.multipliers, found.flows)
            if giving_up or bounds.closed_by(bounds.lower):
                self.x, self.optima = end.x, [*self.optima[-1:], end.x]
                return (yield from bounds.fitted(found.flows))
            point, multiplier_gap = found.next_start, value - self._linear_objective(end, found)

    def _warm_start(self, alpha: float) -> Array:
        """Adapt the multipliers and the width to a new alpha, and return the model to start from."""
        start = self.x
        if self.optima and float(self.multipliers.max()) < 1:
            # Every margin is met. A weaker penalty then has the same optimum, and smaller multipliers.
            self.multipliers *= alpha / self.alpha
            self.width *= self.alpha / alpha
        elif len(self.optima) == 2:
            start = self.x + EXTRAPOLATION * (self.x - self.optima[0])
        widest = max(2 * self.margin, self.problem.scale_alpha / alpha)
        self.alpha, self.width = alpha, float(min(WIDENING * self.width, widest))
        self.history.clear()
        return start

    def _descend(self, start: Point, bounds: Bounds, multiplier_gap: float) -> NeedsPasses[SearchState]:
        """Step 1: run L-BFGS until new multipliers would help more than further steps."""
        # Many steps to shrink the gradient are worth taking only once the multipliers are good enough.
        gradient_gap = GRADIENT_SHARE * bounds.allowed if multiplier_gap < bounds.allowed else np.inf
        max_steps = min(LONGEST_ROUND, self.problem.settings.iterations - len(bounds.curve) - 1)

        def is_done(now: SearchState) -> bool:
            enough = max(ROUND_ACCURACY * self.multiplier_gain, NO_GAIN * abs(now.point.value))
            slowing = bool(now.values) and now.expected_gain <= enough
            return slowing and penalty(now.point.gradient, 1 / self.alpha) <= gradient_gap

        return in_passes(lbfgs(start, self.history, is_done, max_steps), self._evaluate)

    def _next_width(self, steps: int, bounds: Bounds, multiplier_gap: float) -> float:
        """Narrower corners settle the multipliers in fewer rounds, but each round then takes more `steps`."""
        narrow = not bounds.curve or (steps <= EASY_ROUND and multiplier_gap >= bounds.allowed / 2)
        return max(self.width * (0.5 if narrow else 2 if steps >= HARD_ROUND else 1), self.narrowest)

    def _update_multipliers(self, x: Array, width: float, enlarge: float) -> NeedsPasses[_RoundEnd]:
        """Steps 2 and 3: take the slopes at `x` as the multipliers, and use `width` from now on."""
        problem = self.problem

        def on_tile(part: slice, scores: Array, all_targets: Array) -> tuple[Array, list[Array]]:
            targets, weights = problem.learnt_columns(all_targets), problem.weights[part]
            true_loss = hinge_loss(problem, part, problem.shortfalls(enlarge * scores, all_targets))
            _, slopes = self._shifted_hinge(self.width, part, scores, targets)
            self.multipliers[part] = slopes * (weights > 0)[:, None]
            flows = problem.xp.astype(
                self.losses.flows(slopes * weights[:, None], targets), problem.xp.float64
            )
            dscores, sums = self._smooth_loss(width, part, scores, all_targets)
            return dscores, [*sums, true_loss, flows]

        *sums, true_loss, flows = yield Query(x, on_tile)
        self.width = width
        return _RoundEnd(self._point(x, *sums), true_loss, to_numpy(flows))

    def _linear_objective(self, end: Point, found: _RoundEnd) -> float:
        """The objective at `end` with each max(0, e) replaced by multiplier·e. `lower_bound` minimises it."""
        return float(self.margin * found.flows.sum()) + dot(end.x, end.gradient) - penalty(end.x, self.alpha)

    def _estimate_bound(self, end: Point, found: _RoundEnd) -> float:
        """About what `lower_bound` would give, from the gradient at hand."""
        total = float(found.flows.sum())
        balanced = float((self.losses.balancing_factors(found.flows) * found.flows).sum())
        lost_to_balancing = (total - balanced) / (total or 1.0)
        loss_gradient = end.gradient - self.alpha * end.x
        return (
            self.margin * total - penalty(loss_gradient, 1 / self.alpha) - lost_to_balancing * found.true_loss
        )

    def _evaluate(self, x: Array) -> NeedsPasses[Point]:
        """The smooth objective at `x`."""
        self.passes += 1
        sums = yield Query(x, partial(self._smooth_loss, self.width))
        return self._point(x, *sums)

    def _smooth_loss(
        self, width: float, part: slice, scores: Array, all_targets: Array
    ) -> tuple[Array, list[Array]]:
        """One tile's gradient in the scores, and its share of the sums that `_point` takes."""
        targets, weights = self.problem.learnt_columns(all_targets), self.problem.weights[part]
        losses, slopes = self._shifted_hinge(width, part, scores, targets)
        on_corner = self.problem.xp.astype((slopes > 0) & (slopes < 1), slopes.dtype)
        changes = slopes - self.multipliers[part]
        sums = [float((weights * losses).sum()), weights @ on_corner, weights @ (changes * changes)]
        return self.losses.shortfalls_backward(slopes, targets) * weights[:, None], sums

    def _shifted_hinge(self, width: float, part: slice, scores: Array, targets: Array) -> tuple[Array, Array]:
        """`rounded_hinge`, with each corner moved so that its slope at e = 0 is the term's multiplier."""
        shortfalls = self.losses.shortfalls(scores, targets, self.margin)
        return rounded_hinge(shortfalls + width * self.multipliers[part], width)

    def _point(self, x: Array, gradient: Array, loss: float, on_corner: Array, changes: Array) -> Point:
        """The smooth objective at `x`, from a pass's gradient and the sums of `_smooth_loss`."""
        self.multiplier_gain = self.width / 2 * float(changes.sum())
        # Only a term on its rounded corner has curvature, 1 / width. Where classes compete, it curves the
        # right class's score as well as its own, and the mean stands in for that. One row keeps it above 0.
        curvatures = (on_corner + (on_corner.mean() + self.problem.least_weight)) / self.width
        return self.problem.point(x, self.alpha, loss, gradient, curvatures, self.preconditioner)
