"""Minibatch descent. An optimiser is `init` and `update`, and its state is in the caller's hands.

    state = optimizer.init(w)
    for dw in gradients:
        state = optimizer.update(w, dw, state, rate, alpha)

`update` changes `w` and the state's arrays in place. `dw` is the gradient of the loss alone: the penalty
½·alpha·‖w‖² adds its own, alpha·w, here.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace

from pixelfit.runtime.arrays import Array
from pixelfit.runtime.jit import kernel

MOMENTUM = 0.9  # the share of its velocity that a step keeps, as in the course's notes
# Adam's constants, at the values of Kingma and Ba (2015). Every number in `adam_step` is a float32, even 1
# and ½: one Python number would make the compiled step compute in float64, which takes twice as long.
BETA1, BETA2, EPSILON = np.float32(0.9), np.float32(0.999), np.float32(1e-8)
ONE, HALF = np.float32(1), np.float32(0.5)
# Added to running averages. Those of a dead unit would otherwise decay into subnormal numbers, on which many
# CPUs are a hundred times slower.
TINY = np.float32(1e-18)


class State(NamedTuple):
    """What an optimiser remembers about one array of parameters."""

    steps: int
    averages: tuple[Array, ...]  # each in the shape of the parameters


class Optimizer(NamedTuple):
    """`init(w) -> state` and `update(w, dw, state, rate, alpha=0) -> state`."""

    init: Callable[[Array], State]
    update: Callable[..., State]


def _zeros(count: int) -> Callable[[Array], State]:
    """The `init` of an optimiser that keeps `count` running averages."""
    return lambda w: State(0, tuple(array_namespace(w).zeros_like(w) for _ in range(count)))


def _sgd(w: Array, dw: Array, state: State, rate: float, alpha: float = 0.0) -> State:
    """Step straight down the gradient."""
    w -= rate * (dw + alpha * w)
    return State(state.steps + 1, state.averages)


def _momentum(w: Array, dw: Array, state: State, rate: float, alpha: float = 0.0) -> State:
    """The gradient pushes a velocity, and the velocity moves `w`. Pushes that agree add up."""
    (velocity,) = state.averages
    velocity *= MOMENTUM
    velocity -= rate * (dw + alpha * w) + TINY
    w += velocity
    return State(state.steps + 1, state.averages)


def adam_step(w: Array, g: Array, m: Array, v: Array, t: Array, rate: Array) -> tuple[Array, Array, Array]:
    """Algorithm 1 of Kingma and Ba: w, m and v after step `t`, which counts from 1, on the gradient `g`."""
    m = BETA1 * m + (ONE - BETA1) * g  # the running mean of the gradient
    v = BETA2 * v + (ONE - BETA2) * g**2  # and that of its square
    m_hat = m / (ONE - BETA1**t)  # both began at 0, so at first they are too small by these factors
    v_hat = v / (ONE - BETA2**t)
    w = w - rate * m_hat / (v_hat**HALF + EPSILON)
    return w, m + TINY, v + TINY**2


def _adam(w: Array, dw: Array, state: State, rate: float, alpha: float = 0.0) -> State:
    """`adam_step` in place: compiled for NumPy arrays, and as it is written for any others."""
    t, (m, v) = state.steps + 1, state.averages
    if isinstance(w, np.ndarray) and w.flags.c_contiguous:
        _adam_in_one_pass(w.ravel(), dw.ravel(), m.ravel(), v.ravel(), *np.array([t, rate, alpha], w.dtype))
    else:
        w[...], m[...], v[...] = adam_step(w, dw + alpha * w, m, v, t, rate)
    return State(t, state.averages)


# The two flags let the compiler multiply by a reciprocal in place of dividing, and take x**½ as a root.
_compiled = kernel(error_model="numpy", fastmath={"arcp", "nsz"}, inline="always")
_compiled_adam_step = _compiled(adam_step)


@_compiled
def _adam_in_one_pass(w: Array, dw: Array, m: Array, v: Array, t: float, rate: float, alpha: float) -> None:
    """`adam_step`, a value at a time. On whole arrays it makes sixteen passes over memory."""
    for i in range(len(w)):
        w[i], m[i], v[i] = _compiled_adam_step(w[i], dw[i] + alpha * w[i], m[i], v[i], t, rate)


sgd = Optimizer(_zeros(0), _sgd)
momentum = Optimizer(_zeros(1), _momentum)
adam = Optimizer(_zeros(2), _adam)
OPTIMIZERS = {"sgd": sgd, "momentum": momentum, "adam": adam}
