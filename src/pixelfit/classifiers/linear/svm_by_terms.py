"""The SVM by dual coordinate ascent (Hsieh et al., 2008): one term's multiplier at a time.

`duality` gives each term of the loss a multiplier from 0 to 1, and shows how the multipliers fix the weights.
Here each multiplier in turn moves to where its term's shortfall would be 0, and the weights follow. On good
features most terms meet their margin with room to spare, so their multipliers stay at 0. Those terms *sleep*,
and cost nothing. The solver works in rounds:

1. A pass over the rows finds the objective, and wakes each term whose multiplier may have to move.
2. `_ascend` visits the waking terms many times over, and lets more of them sleep as they settle.

The multipliers do not fix the biases, which have no penalty. Instead each bias keeps moving until the pushes
on it cancel. Where too many terms stay awake, the solver gives up, and leaves the problem to `svm`.
"""

from typing import Any, NamedTuple

import numpy as np

from pixelfit.classifiers.linear.duality import Bounds, hinge_loss
from pixelfit.classifiers.linear.passes import NeedsPasses, Query
from pixelfit.classifiers.linear.problem import Problem, penalty
from pixelfit.classifiers.linear.settings import LinearFit
from pixelfit.classifiers.task import Task
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.jit import reordering_loop, step

# These set the speed and not the answer. They were timed on tables, embeddings and up to 200 classes.
# Whole passes are quicker once there are more rows than FEW_ROWS, and than so many for each weight. A lone
# fit has the lower limit, since it would have only one thread here.
FEW_ROWS, ROWS_A_WEIGHT, LONE_ROWS_A_WEIGHT = 2000, 8, 2
MOST_VALUES = 1 << 25  # in the copy of the rows, and in the multipliers
OVERSHOOT = 1.5  # times the step that would bring a shortfall to 0
BIAS_SHARE = 0.02  # of a term's move in a score, which is made by the bias
# Under a strong penalty that is too little, so one row's terms move it by at least so many margins.
LEAST_BIAS_MOVE = 0.4
LEAST_SLACK = 0.03  # of the margin; a term that is nearer to its margin never sleeps
ROUND_FALL = 0.1  # a round goes on at least until the terms' gap has fallen to this share
# In visits to each term: the most that a round makes, and that an alpha makes before the solver gives up.
ROUND_VISITS, MOST_VISITS = 4, 25
FREE_VISITS = 30_000  # take about as long as the Python around a round, which may always make that many
SETTLING_VISITS = 100  # that a multiplier between 0 and 1 is expected to need


def suits_terms(task: Task, count: int, folds: int) -> bool:
    """Whether this solver is worth a try on `count` rows of `task`, which so many `folds` share."""
    width, classes = task.X.shape[1], task.n_classes
    few = count <= max(FEW_ROWS, (ROWS_A_WEIGHT if folds > 1 else LONE_ROWS_A_WEIGHT) * width * classes)
    return few and task.compute.on_cpu and count * max(width, classes) <= MOST_VALUES


class _Terms(NamedTuple):
    """The terms of the loss. See `Losses.term_layout` for `signs` and `right`."""

    X: NumpyArray  # (N, D), centred
    squares: NumpyArray  # (N,), each row's squared length
    weights: NumpyArray  # (N,)
    signs: NumpyArray  # (N, C)
    right: Indices  # (N,)
    margin: float


class TermSolver:
    """Solves one problem for falling alphas. Each starts from the model of the one before."""

    def __init__(self, problem: Problem) -> None:
        tiles, X = problem.tiles, problem.tiles.centred
        self.problem, self.margin = problem, float(problem.settings.margin)
        self.targets = problem.learnt_columns(problem.losses.targets(tiles.y, tiles.task.n_classes, X.dtype))
        signs, right = problem.losses.term_layout(self.targets)
        signs = np.ascontiguousarray(signs * (problem.weights > 0)[:, None], np.int8)
        self.terms = _Terms(X, np.einsum("nd,nd->n", X, X), problem.weights, signs, right, self.margin)
        self.x = problem.constant_model(np.zeros(signs.shape[1]))
        self.multipliers, self.awake = np.zeros(signs.shape, X.dtype), np.zeros(signs.shape, bool)
        self.pushes = np.zeros(len(self.x))  # on each bias, by the weighted multipliers
        self.alpha = np.inf

    def solve(self, alpha: float) -> NeedsPasses[LinearFit | None]:
        """The model for `alpha`, which is lower than any before it. None if `svm` would find it sooner."""
        problem, terms = self.problem, self.terms
        self.multipliers *= alpha / self.alpha  # which leaves the weights as they are
        self.pushes *= alpha / self.alpha
        self.alpha, bounds = alpha, Bounds(problem, alpha, self.x)
        pace = max(
            BIAS_SHARE * float(terms.weights @ terms.squares) / alpha,
            LEAST_BIAS_MOVE * self.margin / len(self.x) / float(terms.weights @ terms.weights),
        )
        limit = ROUND_VISITS * terms.signs.size + FREE_VISITS
        visits_left, slack = MOST_VISITS * (terms.signs.size + FREE_VISITS), self.margin
        while True:
            loss = yield from self._wake(slack)
            bounds.record(self.x.copy(), loss + penalty(self.x, alpha))
            dual = self.margin * float(terms.weights @ self.multipliers.sum(axis=1)) - penalty(self.x, alpha)
            out_of_steps = len(bounds.curve) >= problem.settings.iterations
            if out_of_steps or bounds.closed_by(dual):
                weighted = self.multipliers * terms.weights[:, None]
                flows = problem.losses.flows(weighted, self.targets).astype(np.float64)
                yield from bounds.prove(self.multipliers, flows)
                if out_of_steps or bounds.closed_by(bounds.lower):
                    return (yield from bounds.fitted(flows))

            counts, columns = self.awake.sum(axis=1), np.flatnonzero(self.awake) % len(self.x)
            visits, slack, unsettled = _ascend(
                terms,
                self.x,
                self.multipliers,
                self.pushes,
                counts,
                columns,
                alpha,
                pace,
                bounds.allowed,
                limit,
            )
            visits_left -= max(visits, FREE_VISITS)
            if visits_left < SETTLING_VISITS * unsettled:
                return None

    def _wake(self, slack: float) -> NeedsPasses[float]:
        """The mean loss. A term sleeps on if its multiplier is at the right end, with `slack` to spare."""
        slack = max(slack, LEAST_SLACK * self.margin)

        def on_tile(part: slice, scores: NumpyArray, targets: NumpyArray) -> tuple[None, list[float]]:
            shortfalls = self.problem.shortfalls(scores, targets)
            asleep = _sleeps(self.multipliers[part], shortfalls, slack)
            self.awake[part] = ~asleep & (self.terms.signs[part] != 0)
            return None, [hinge_loss(self.problem, part, shortfalls)]

        _, loss = yield Query(self.x, on_tile)
        return float(loss)


@step
def _sleeps(multiplier: Any, shortfall: Any, slack: float) -> Any:
    """For one term, or for arrays of them."""
    return ((multiplier == 0) & (shortfall < -slack)) | ((multiplier == 1) & (shortfall > slack))


@reordering_loop
def _ascend(
    terms: _Terms,
    x: NumpyArray,
    multipliers: NumpyArray,
    pushes: NumpyArray,
    counts: Indices,
    columns: Indices,
    alpha: float,
    pace: float,
    allowed: float,
    limit: int,
) -> tuple[int, float, int]:
    """One round, in place. The waking terms are in `columns`, row after row, with `counts` in each row.

    A bias moves by `pace` for each unit of push. Returns the visits made, the slack that the last of them
    call for, and the number of multipliers that then lay between 0 and 1.
    """
    X, squares, weights, signs, right, margin = terms
    rows, starts, waking, total = np.empty_like(counts), np.empty_like(counts), 0, 0
    for i in range(len(counts)):
        rows[waking], starts[i] = i, total
        waking, total = waking + (counts[i] > 0), total + counts[i]
    visits, slack, goal, drift = 0, np.inf, -1.0, 0.0
    while True:
        _shuffle(rows, waking, visits + total)
        gap, worst, unsettled, kept_rows = 0.0, 0.0, 0, 0
        for place in range(waking):
            i, kept, pushed = rows[place], 0, 0.0
            # A multiplier that rises by 1 moves each of its term's scores by `reach`.
            reach, has_right = weights[i] * (squares[i] / alpha + pace), right[i] >= 0
            right_score = _score(x, right[i], X, i) if has_right else 0.0
            for k in range(starts[i], starts[i] + counts[i]):
                j = columns[k]
                shortfall, old = margin - signs[i, j] * _score(x, j, X, i) - right_score, multipliers[i, j]
                if _sleeps(old, shortfall, slack):
                    continue
                columns[starts[i] + kept], kept = j, kept + 1
                multipliers[i, j] = min(max(old + OVERSHOOT * shortfall / (reach * (1 + has_right)), 0), 1)
                rise = multipliers[i, j] - old
                if rise != 0:
                    _push(x, pushes, j, X, i, signs[i, j] * weights[i] * rise, alpha, pace)
                    pushed, right_score = pushed + rise, right_score + has_right * reach * rise
                    gap += weights[i] * (max(shortfall, 0) - old * shortfall)
                    worst, unsettled = max(worst, abs(shortfall)), unsettled + (0 < multipliers[i, j] < 1)
            if has_right and pushed:
                _push(x, pushes, right[i], X, i, weights[i] * pushed, alpha, pace)
            visits, counts[i] = visits + counts[i], kept
            rows[kept_rows], kept_rows = i, kept_rows + (kept > 0)
        imbalance, furthest = 0.0, 0.0
        for j in range(len(x)):
            x[j, -1] += pace * pushes[j] / 2
            imbalance, furthest = imbalance + abs(pushes[j]), max(furthest, pace * abs(pushes[j]) / 2)
        # A bias that outruns the waking terms is waiting for one that sleeps.
        drift = drift + furthest if worst < furthest else 0.0
        gap += margin * imbalance  # about what balancing would cost the bound
        waking, slack, visits = kept_rows, worst / 2, visits + 1
        goal = min(allowed / 2, ROUND_FALL * gap) if goal < 0 else goal
        if gap <= goal or visits >= limit or drift > LEAST_SLACK * margin:
            return visits, slack, unsettled


@step
def _score(x: NumpyArray, j: int, X: NumpyArray, i: int) -> Any:
    """Class `j`'s score for row `i`."""
    total = x[j, -1]
    for column in range(X.shape[1]):
        total += x[j, column] * X[i, column]
    return total


@step
def _push(
    x: NumpyArray, pushes: NumpyArray, j: int, X: NumpyArray, i: int, force: float, alpha: float, pace: float
) -> None:
    """Raise class `j`'s score for row `i`."""
    factor = X.dtype.type(force / alpha)
    for column in range(X.shape[1]):
        x[j, column] += factor * X[i, column]
    x[j, -1] += pace * force
    pushes[j] += force


@step
def _shuffle(rows: Indices, count: int, seed: int) -> None:
    """The first `count` of `rows`. Terms settle sooner in an order that keeps changing."""
    for place in range(1, count):
        seed = (seed * 48271 + 1) % 2147483647  # a plain congruential generator, with no state outside
        other = seed * (place + 1) >> 31
        rows[place], rows[other] = rows[other], rows[place]
