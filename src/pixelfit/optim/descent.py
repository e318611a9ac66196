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

from pixelfit.runtime.arrays import Array, Numbers
from pixelfit.runtime.jit import kernel

MOMENTUM = 0.9  # the share of the past that a running gradient keeps; Adam's β₁ (Kingma and Ba, 2015)
SQUARE_MOMENTUM = 0.999  # the same for its square; Adam's β₂
EPSILON = 1e-8
# Added to running averages. Those of a dead unit would otherwise decay into subnormal numbers, on which many
# CPUs are a hundred times slower.
TINY = 1e-18


class State(NamedTuple):
    """What an optimiser remembers about one array of parameters."""

    steps: int
    averages: tuple[Array, ...]  # each in the shape of the parameters


class Optimizer(NamedTuple):
    """`init(w) -> state` and `update(w, dw, state, rate, alpha=0) -> state`."""

    init: Callable[[Array], State]
    update: Callable[..., State]


def _zeros(count: int) -> Callable[[Array], State]:
    return lambda w: State(0, tuple(array_namespace(w).zeros_like(w) for _ in range(count)))


def _sgd(w: Array, dw: Array, state: State, rate: float, alpha: float = 0.0) -> State:
    w -= rate * (dw + alpha * w)
    return State(state.steps + 1, state.averages)


def _momentum(w: Array, dw: Array, state: State, rate: float, alpha: float = 0.0) -> State:
    (velocity,) = state.averages
    velocity *= MOMENTUM
    velocity -= rate * (dw + alpha * w) + TINY
    w += velocity
    return State(state.steps + 1, state.averages)


def _adam(w: Array, dw: Array, state: State, rate: float, alpha: float = 0.0) -> State:
    steps, (mean, square) = state.steps + 1, state.averages
    rate *= (1 - SQUARE_MOMENTUM**steps) ** 0.5 / (1 - MOMENTUM**steps)  # both averages began at zero
    constants = (rate, alpha, 1 - MOMENTUM, 1 - SQUARE_MOMENTUM, EPSILON, TINY)
    if isinstance(w, np.ndarray) and w.flags.c_contiguous:
        _adam_loop(w.ravel(), dw.ravel(), mean.ravel(), square.ravel(), np.array(constants, w.dtype))
    else:
        w[...], mean[...], square[...] = _adam_rule(w, dw, mean, square, constants, array_namespace(w).sqrt)
    return State(steps, state.averages)


def _adam_rule(w: Array, dw: Array, mean: Array, square: Array, constants: Array, sqrt: Array) -> Array:
    """The next `w`, `mean` and `square`, of whole arrays or of single values."""
    rate, alpha, mean_share, square_share, epsilon, tiny = constants
    gradient = dw + alpha * w
    mean = mean + mean_share * (gradient - mean) + tiny
    square = square + square_share * (gradient * gradient - square) + tiny * tiny
    return w - rate * mean / (sqrt(square) + epsilon), mean, square


_adam_value = kernel(inline="always", error_model="numpy")(_adam_rule)


@kernel(error_model="numpy")
def _adam_loop(w: Numbers, dw: Numbers, mean: Numbers, square: Numbers, given: Numbers) -> None:
    """The rule in one pass over memory, where NumPy would make fifteen."""
    constants = given[0], given[1], given[2], given[3], given[4], given[5]
    for i in range(len(w)):
        w[i], mean[i], square[i] = _adam_value(w[i], dw[i], mean[i], square[i], constants, np.sqrt)


sgd = Optimizer(_zeros(0), _sgd)
momentum = Optimizer(_zeros(1), _momentum)
adam = Optimizer(_zeros(2), _adam)
OPTIMIZERS = {"sgd": sgd, "momentum": momentum, "adam": adam}
