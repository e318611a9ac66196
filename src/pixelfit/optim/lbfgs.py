"""L-BFGS for smooth convex functions (Nocedal and Wright, Numerical Optimization, chapters 3 and 7).

Newton's method steps by −H⁻¹g, for the gradient g and the Hessian H. L-BFGS never forms H. It learns enough
about it from how the gradient changed over its last few steps.

`minimize(f, x0)` is the plain way in. Beneath it the algorithm is a `Search`: a generator that yields each x
at which it needs the function, and is sent the `Point` there. The caller does the evaluating, so it can run
many searches side by side and serve them all from one pass over its data.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

import numpy as np
from array_api_compat import array_namespace, device

from pixelfit.runtime.arrays import Array, to_numpy

SUFFICIENT_FALL = 1e-4  # the two Wolfe conditions, at Nocedal and Wright's values
SUFFICIENT_FLATTENING = 0.9
MAX_TRIALS = 30  # of one line search; each rules out at least a tenth of the lengths that are left


@dataclass(frozen=True)
class Point:
    """A function at `x`. `precondition` multiplies a stack of gradients by a rough inverse Hessian."""

    x: Array
    value: float
    gradient: Array
    precondition: Callable[[Array], Array] = lambda gradients: gradients


@dataclass(frozen=True)
class SearchState:
    """How far a search has come."""

    point: Point
    expected_gain: float  # how much further the value would fall if the estimate of the Hessian were exact
    values: list[float]  # after each step so far


T = TypeVar("T")
Search: TypeAlias = Generator[Array, Point, T]  # yields an x, is sent the Point there, and returns a T


def minimize(
    f: Callable[[Array], tuple[float, Array]], x0: Array, tolerance: float = 1e-12, max_steps: int = 1000
) -> SearchState:
    """Minimise `f`, which returns its value and gradient, until under `tolerance` is left to gain."""
    search = lbfgs(Point(x0, *f(x0)), History(x0), lambda now: now.expected_gain <= tolerance, max_steps)
    try:
        x = next(search)
        while True:
            x = search.send(Point(x, *f(x)))
    except StopIteration as end:
        progress: SearchState = end.value
        return progress


def lbfgs(
    point: Point, history: "History", is_done: Callable[[SearchState], bool], max_steps: int
) -> Search[SearchState]:
    """Step downhill from `point` until `is_done`, or `max_steps`, or rounding leaves no way down."""
    values: list[float] = []
    while True:
        direction = history.direction(point)
        progress = SearchState(point, abs(dot(point.gradient, direction)) / 2, values)
        if len(values) >= max_steps or is_done(progress):
            return progress
        lower = yield from line_search(point, direction)
        if lower is None:
            return progress
        history.record(lower.x - point.x, lower.gradient - point.gradient)
        point = lower
        values.append(point.value)


def line_search(start: Point, direction: Array) -> Search[Point | None]:
    """A point along `direction` where the value has fallen and the slope has flattened, if one is found."""
    first_slope = dot(start.gradient, direction)
    if not first_slope < 0:
        return None
    noise = 8 * float(array_namespace(direction).finfo(direction.dtype).eps) * abs(start.value)
    # The lowest point of the line lies between a length that is too short and one that is too long.
    short, short_slope, long, long_slope, length = 0.0, first_slope, np.inf, np.inf, 1.0
    for _ in range(MAX_TRIALS):
        point = yield start.x + length * direction
        slope, rise = dot(point.gradient, direction), point.value - start.value
        # Near the minimum, rounding hides a change in the value long before one in the slope. There, a step
        # counts as a fall if its slope shows that it did not overshoot by much.
        fell = rise <= SUFFICIENT_FALL * length * first_slope or (rise <= noise and slope < -first_slope / 2)
        if fell and slope >= SUFFICIENT_FLATTENING * first_slope:
            return point
        if slope < 0:
            short, short_slope = length, slope
        else:
            long, long_slope = length, slope
        if long == np.inf:
            length *= 4
        else:
            share = short_slope / (short_slope - long_slope)  # where a slope that rose evenly would reach 0
            length = short + (long - short) * (min(share, 0.5) if share > 0.1 else 0.1)
    return None


class History:
    """The latest steps S, the changes of gradient Y that they caused, and the direction that these suggest.

    The textbook finds the direction by two loops over the steps. Each loop solves a triangular system in R,
    where R[i, j] = S[i]·Y[j] if step i is no newer than step j, and 0 otherwise. With R⁻¹ kept up to date,
    each loop becomes one matrix product (Byrd, Nocedal and Schnabel, 1994).

    A function may be a sum of `parts` that each depend on their own rows of x. Each part then has its own S,
    Y and R, along the first axis of every array here, and so needs about as few steps as it would alone.
    """

    def __init__(self, like: Array, length: int = 10, parts: int = 1) -> None:
        self._xp = array_namespace(like)
        self._kind = {"dtype": like.dtype, "device": device(like)}
        self._S, self._Y = self._xp.zeros((2, parts, length, len(like.reshape(-1)) // parts), **self._kind)
        self._R_inverse = np.zeros((parts, length, length))
        self._curvatures = np.zeros((parts, length, 1))  # S[i]·Y[i], the diagonal of R
        self._parts, self._length, self._count = parts, length, 0

    def clear(self) -> None:
        """Forget every step."""
        self._count = 0

    def record(self, step: Array, change: Array) -> None:
        """Remember a step in place of the oldest. A part ignores it if rounding has hidden its curvature."""
        s, y = step.reshape(self._parts, -1, 1), change.reshape(self._parts, -1, 1)
        curvature = to_numpy(s.mT @ y).astype(np.float64)
        if not (curvature > 0).any():
            return
        slot = self._count % self._length
        self._count += 1
        self._S[:, slot], self._Y[:, slot], self._curvatures[:, slot] = s[..., 0], y[..., 0], curvature[:, 0]
        S, R_inverse = self._S[:, : self._count], self._R_inverse[:, : self._count, : self._count]
        R_inverse[:, slot] = R_inverse[:, :, slot] = 0  # drop the oldest step, then add the new one's column
        column = -R_inverse @ to_numpy(S @ y)
        column[:, slot] = 1
        R_inverse[:, :, slot] = (column / np.where(curvature > 0, curvature, np.inf))[..., 0]

    def direction(self, point: Point) -> Array:
        """−H⁻¹g at `point`, by the estimate of H."""
        if not self._count:
            return -point.precondition(point.gradient[None])[0]
        S, Y, curvatures = (array[:, : self._count] for array in (self._S, self._Y, self._curvatures))
        R_inverse, newest = self._R_inverse[:, : self._count, : self._count], (self._count - 1) % self._length
        g, y = point.gradient.reshape(self._parts, -1, 1), Y[:, newest, :, None]

        # The first loop: take from g what the remembered changes account for.
        a = R_inverse @ to_numpy(S @ g)
        q = g - Y.mT @ self._array(a)
        # What is left goes through the preconditioner, scaled to match the newest step's curvature.
        r, z = point.precondition(self._xp.stack([q, y]).reshape(2, *point.x.shape)).reshape(2, *g.shape)
        found, assumed = curvatures[:, newest, None], to_numpy(y.mT @ z)
        r = r * self._array(
            np.divide(found, assumed, out=np.ones_like(found), where=(found > 0) & (assumed > 0))
        )
        # The second loop: add the remembered steps that make up for what was taken out.
        b = R_inverse.mT @ (curvatures * a - to_numpy(Y @ r))
        return -(r + S.mT @ self._array(b)).reshape(point.x.shape)

    def _array(self, values: Array) -> Array:
        return self._xp.asarray(values, **self._kind)


def dot(a: Array, b: Array) -> float:
    """The sum of the products of two arrays of one shape."""
    return float(a.reshape(-1) @ b.reshape(-1))
