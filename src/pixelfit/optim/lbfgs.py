"""Preconditioned L-BFGS for convex functions.

The function is evaluated by a generator, which may pause to ask for a pass over the data. That lets many
minimisations, each written as a plain loop, share their passes.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
from array_api_compat import array_namespace, device

from pixelfit.runtime.arrays import Array, to_numpy

T = TypeVar("T")
Pausing: TypeAlias = Generator[Any, Any, T]  # work that pauses for passes, and ends by returning a T

SUFFICIENT_FALL = 1e-4  # the two Wolfe conditions, at Nocedal and Wright's values
SUFFICIENT_FLATTENING = 0.9
MAX_TRIALS = 30  # each at least trims a tenth off the bracket, and most far more


@dataclass(frozen=True)
class Point:
    """A function at `x`. `precondition` multiplies a stack of gradients by a rough inverse Hessian."""

    x: Array
    value: float
    gradient: Array
    precondition: Callable[[Array], Array]


def dot(a: Array, b: Array) -> float:
    """The sum of the products of two arrays of one shape."""
    return float(a.reshape(-1) @ b.reshape(-1))


class History:
    """The latest steps S and changes of gradient Y, in the compact form of Byrd, Nocedal and Schnabel."""

    def __init__(self, like: Array, length: int) -> None:
        self._xp = xp = array_namespace(like)
        self._like = like.reshape(-1)
        self._steps, self._changes = xp.zeros(
            (2, length, len(self._like)), dtype=like.dtype, device=device(like)
        )
        self._inverse = np.zeros((length, length))  # of R, where R[i, j] = S[i]·Y[j] unless j is older than i
        self._curvatures = np.zeros(length)  # R's diagonal
        self._count = 0

    def clear(self) -> None:
        self._count = 0

    def record(self, step: Array, change: Array) -> None:
        """Remember a step in place of the oldest, unless rounding has hidden its curvature."""
        curvature = dot(step, change)
        if not curvature > 0:
            return
        slot = self._count % len(self._curvatures)
        self._count += 1
        self._steps[slot], self._changes[slot] = step.reshape(-1), change.reshape(-1)
        inverse = self._inverse[: self._count, : self._count]
        inverse[slot] = inverse[:, slot] = 0
        inverse[:, slot] = inverse @ to_numpy(self._steps[: self._count] @ self._changes[slot]) / -curvature
        inverse[slot, slot], self._curvatures[slot] = 1 / curvature, curvature

    def direction(self, point: Point) -> Array:
        """The quasi-Newton step from `point`."""
        if not self._count:
            return -point.precondition(point.gradient[None])[0]
        S, Y = self._steps[: self._count], self._changes[: self._count]
        inverse, newest = self._inverse[: self._count, : self._count], (self._count - 1) % len(S)
        gradient = point.gradient.reshape(-1)
        along = inverse @ to_numpy(S @ gradient)
        pair = self._xp.stack([gradient - self._array(along) @ Y, Y[newest]])
        rest, change = point.precondition(pair.reshape(2, *point.x.shape)).reshape(2, -1)
        if (stiffness := dot(Y[newest], change)) > 0:  # unless it has underflowed
            rest = rest * (float(self._curvatures[newest]) / stiffness)
        back = (self._curvatures[: self._count] * along - to_numpy(Y @ rest)) @ inverse
        return -(rest + self._array(back) @ S).reshape(point.x.shape)

    def _array(self, values: Array) -> Array:
        return self._xp.asarray(values, dtype=self._like.dtype, device=device(self._like))


def descend(
    evaluate: Callable[[Array], Pausing[Point]], start: Point, direction: Array, history: History
) -> Pausing[Point | None]:
    """One step along `direction`, recorded in `history`. None if rounding leaves no way down."""
    first_slope = dot(start.gradient, direction)
    if not first_slope < 0:
        return None
    noise = 8 * float(array_namespace(direction).finfo(direction.dtype).eps) * abs(start.value)
    short, short_slope, long, long_slope, length = 0.0, first_slope, np.inf, np.inf, 1.0
    for _ in range(MAX_TRIALS):
        point = yield from evaluate(start.x + length * direction)
        slope, rise = dot(point.gradient, direction), point.value - start.value
        # Near the end values drown in rounding long before slopes do.
        fell = rise <= SUFFICIENT_FALL * length * first_slope or (rise <= noise and slope < -first_slope / 2)
        if fell and slope >= SUFFICIENT_FLATTENING * first_slope:
            history.record(point.x - start.x, point.gradient - start.gradient)
            return point
        if slope < 0:
            short, short_slope = length, slope
        else:
            long, long_slope = length, slope
        if long == np.inf:
            length *= 4
        else:
            zero = short_slope / (short_slope - long_slope)  # of the slope, were it linear between the two
            length = short + (long - short) * (min(zero, 0.5) if zero > 0.1 else 0.1)
    return None
