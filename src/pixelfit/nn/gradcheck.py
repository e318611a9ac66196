"""Numerical gradients, to check the ones worked out by hand. Use float64: float32 is too coarse for them.

Each value of `x` is nudged in place and then put back, so `f` may ignore its argument and read `x` itself.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from array_api_compat import array_namespace

from pixelfit.runtime.arrays import Array, to_numpy
from pixelfit.runtime.errors import InputError

Function: TypeAlias = Callable[[Array], Array]

# A centred difference errs by about h² from curvature and 1e-16 / h from rounding; this balances the two.
STEP = 1e-5


def eval_numerical_gradient(f: Function, x: Array, verbose: bool = False, h: float = STEP) -> Array:
    """The gradient at `x` of an `f` that returns one number. It calls `f` twice for each value of `x`."""
    gradient = array_namespace(x).zeros_like(x)
    for index in np.ndindex(*x.shape):
        gradient[index] = _slope(f, x, index, h)
        if verbose:
            print(index, float(gradient[index]))
    return gradient


def eval_numerical_gradient_array(f: Function, x: Array, dout: Array, h: float = STEP) -> Array:
    """What `backward(dout)` should give for an `f` that returns an array: the gradient of Σ f(x)·dout."""
    centre = f(x) * dout  # taken off first, so that the values which a nudge leaves alone cancel exactly
    return eval_numerical_gradient(lambda x: (f(x) * dout - centre).sum(), x, h=h)


def grad_check_sparse(
    f: Function,
    x: Array,
    grad: Array,
    num_checks: int = 10,
    h: float = STEP,
    *,
    verbose: bool = True,
    seed: int = 0,
) -> float:
    """The worst relative error of `grad` at a few random places. Expect under 1e-6, and worry over 1e-4."""
    if tuple(grad.shape) != tuple(x.shape):
        raise InputError(f"grad has shape {tuple(grad.shape)}. It must have x's shape, {tuple(x.shape)}.")
    size = np.prod(x.shape, dtype=int)
    errors = []
    for place in np.random.default_rng(seed).choice(size, min(num_checks, size), replace=False):
        index = tuple(map(int, np.unravel_index(place, x.shape)))
        numerical, analytic = _slope(f, x, index, h), float(grad[index])
        errors.append(rel_error(numerical, analytic))
        if verbose:
            print(f"numerical: {numerical: .6f}  analytic: {analytic: .6f}  relative error: {errors[-1]:.1e}")
    return float(np.max(errors))


def rel_error(a: Array, b: Array) -> float:
    """The largest |a − b| / (|a| + |b|). Values that are both under 1e-8 count as nearly equal."""
    a, b = to_numpy(a).astype(np.float64), to_numpy(b).astype(np.float64)
    return float(np.max(np.abs(a - b) / np.maximum(np.abs(a) + np.abs(b), 1e-8)))


def _slope(f: Function, x: Array, index: tuple[int, ...], h: float) -> float:
    """(f(x + h) − f(x − h)) / 2h, along one value of `x`."""
    value = float(x[index])
    try:
        x[index] = value + h
        right, f_right = float(x[index]), float(f(x))
        x[index] = value - h
        left, f_left = float(x[index]), float(f(x))
    finally:
        x[index] = value
    if not left < value < right:
        raise InputError(f"x has dtype {x.dtype}, in which {value:g} cannot move by {h:g}. Use float64.")
    return (f_right - f_left) / (right - left)
