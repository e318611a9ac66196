"""Minibatch descent. An optimiser is `init` and `update`, and its state is in the caller's hands.

    state = optimizer.init(w)
    for dw in gradients:
        state = optimizer.update(w, dw, state, rate, alpha)

`update` changes `w` and the state's arrays in place. `dw` is the gradient of the loss alone: the penalty
½·alpha·‖w‖² adds its own, alpha·w, here.
"""

from collections.abc import Callable
from typing import NamedTuple

from array_api_compat import array_namespace

from pixelfit.runtime.arrays import Array

MOMENTUM = 0.9  # the share of the past that a running gradient keeps; Adam's β₁ (Kingma and Ba, 2015)
SQUARE_MOMENTUM = 0.999  # the same for its square; Adam's β₂
EPSILON = 1e-8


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
    velocity[...] = MOMENTUM * velocity - rate * (dw + alpha * w)
    w += velocity
    return State(state.steps + 1, state.averages)


def _adam(w: Array, dw: Array, state: State, rate: float, alpha: float = 0.0) -> State:
    steps, (mean, square) = state.steps + 1, state.averages
    gradient = dw + alpha * w
    mean += (1 - MOMENTUM) * (gradient - mean)
    square += (1 - SQUARE_MOMENTUM) * (gradient * gradient - square)
    w -= rate * (mean / (1 - MOMENTUM**steps)) / ((square / (1 - SQUARE_MOMENTUM**steps)) ** 0.5 + EPSILON)
    return State(steps, state.averages)


sgd = Optimizer(_zeros(0), _sgd)
momentum = Optimizer(_zeros(1), _momentum)
adam = Optimizer(_zeros(2), _adam)
OPTIMIZERS = {"sgd": sgd, "momentum": momentum, "adam": adam}
