"""The losses as the linear solvers need them, for each kind of targets.

Scores are (n, C) and stored class by class, since NumPy is slow to reduce along a short, contiguous axis.
The `targets` here are in the same layout. They are one-hot for classes, and signs for labels.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device

from pixelfit.nn import losses as plain
from pixelfit.runtime.arrays import Array, Indices, NumpyArray
from pixelfit.targets import LabelSets, OneClass, Targets

LINK = 1e-10  # this share of the flow is spread over every pair of classes, which makes the factors unique


class Losses(ABC):
    """All that the solvers do differently for one class a row and for several labels a row."""

    @abstractmethod
    def targets(self, y: Array, classes: int, dtype: Any) -> Array:
        """Some rows of `Targets.y` as (n, classes) targets."""

    @abstractmethod
    def cross_entropy(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        """`Targets.loss`, rearranged so that the tiny loss of a confident row is not rounded to 0.

        Under a weak penalty nearly every row is that confident. In float32, the plain form then left L-BFGS
        unable to get closer than 3e-3 to the optimum.
        """

    @abstractmethod
    def shortfalls(self, scores: Array, targets: Array, margin: float, /) -> Array:
        """(n, C) shortfalls from the margins. The SVM's loss is the sum of the positive ones."""

    @abstractmethod
    def shortfalls_backward(self, dout: Array, targets: Array, /) -> Array:
        """The gradient in the scores, from that in the shortfalls."""

    @abstractmethod
    def term_layout(self, targets: NumpyArray) -> tuple[NumpyArray, Indices]:
        """(n, C) `signs` and (n,) `right`, such that a shortfall is margin − signs·S_j − S_right.

        A sign is 0 where there is no term, and `right` is −1 where no second score takes part.
        """

    @abstractmethod
    def terms_per_row(self, classes: int) -> int:
        """The most shortfalls that a row has."""

    @abstractmethod
    def separate_problems(self, classes: int) -> int:
        """How many parts of a model can be optimised without regard to each other."""

    @abstractmethod
    def useful_part(self, steps: Array) -> Array:
        """(..., C, D + 1) steps, without any part that cannot change the loss."""

    @abstractmethod
    def flows(self, multipliers: Array, targets: Array) -> Array:
        """Weighted (n, C) multipliers, summed in groups that push the biases alike. See `duality`."""

    @abstractmethod
    def balancing_factors(self, flows: NumpyArray) -> NumpyArray:
        """Factors from 0 to 1, by which to multiply `flows` so that the pushes on each bias cancel."""

    @abstractmethod
    def scaled(self, multipliers: Array, targets: Array, factors: Array) -> Array:
        """Each multiplier times the factor of its group."""


class ClassLosses(Losses):
    """Softmax and the Weston–Watkins hinge, under which the classes compete."""

    shortfalls = staticmethod(plain.class_shortfalls)
    shortfalls_backward = staticmethod(plain.class_shortfalls_backward)

    def targets(self, y: Array, classes: int, dtype: Any) -> Array:
        xp = array_namespace(y)
        return xp.astype(xp.arange(classes, device=device(y))[:, None] == y, dtype).T

    def cross_entropy(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        # The softmax divides by 1 + rest, where the 1 is the top class's term. A small rest would vanish in
        # that sum, so it is kept apart.
        xp = array_namespace(scores)
        shifted = scores - xp.max(scores, axis=-1, keepdims=True)
        terms = xp.exp(shifted) - targets
        rest = xp.sum(terms, axis=-1, keepdims=True)
        losses = xp.log1p(rest[..., 0]) - xp.sum(targets * shifted, axis=-1)
        return losses, (terms - targets * rest) / (1 + rest)

    def term_layout(self, targets: NumpyArray) -> tuple[NumpyArray, Indices]:
        return targets - 1, targets.argmax(axis=1)

    def terms_per_row(self, classes: int) -> int:
        return classes - 1

    def separate_problems(self, classes: int) -> int:
        return 1

    def useful_part(self, steps: Array) -> Array:
        # Adding the same weights to every class changes no loss.
        steps -= array_namespace(steps).sum(steps, axis=-2, keepdims=True) / steps.shape[-2]
        return steps

    def flows(self, multipliers: Array, targets: Array) -> Array:
        """(C, C). Entry [c, j], for rows of class c against class j, pushes bias c up and bias j down."""
        return targets.T @ multipliers

    def balancing_factors(self, flows: NumpyArray) -> NumpyArray:
        """(C, 1): one for each class's rows, so that as much flows into each class as out of it."""
        linked = flows / (flows.sum() or 1.0) + LINK / flows.size
        net_outflow = np.diag(linked.sum(axis=1)) - linked.T
        # The factors solve net_outflow @ factors = 0. Adding a constant to the matrix rules out factors = 0.
        factors = np.linalg.solve(net_outflow + 1 / flows.size, np.ones((len(flows), 1)))
        return np.asarray((factors / factors.max()).clip(0, 1))

    def scaled(self, multipliers: Array, targets: Array, factors: Array) -> Array:
        return multipliers * (targets @ factors)


class LabelLosses(Losses):
    """The sigmoid loss and one hinge a label, under which each label is a problem of its own."""

    shortfalls = staticmethod(plain.label_shortfalls)
    shortfalls_backward = staticmethod(plain.label_shortfalls_backward)

    def targets(self, y: Array, classes: int, dtype: Any) -> Array:
        return array_namespace(y).astype(plain.label_signs(y), dtype, copy=False)

    def cross_entropy(self, scores: Array, targets: Array) -> tuple[Array, Array]:
        xp = array_namespace(scores)
        log_right = plain.log_sigmoid(targets * scores)  # of the probability given to the truth
        return -xp.sum(abs(targets) * log_right, axis=-1), targets * xp.expm1(log_right)

    def term_layout(self, targets: NumpyArray) -> tuple[NumpyArray, Indices]:
        return targets, np.full(len(targets), -1)

    def terms_per_row(self, classes: int) -> int:
        return classes

    def separate_problems(self, classes: int) -> int:
        return classes

    def useful_part(self, steps: Array) -> Array:
        return steps

    def flows(self, multipliers: Array, targets: Array) -> Array:
        """(2, C). The rows that have a label push its bias up, and those that lack it push it down."""
        xp = array_namespace(targets)
        return xp.stack([xp.sum(multipliers * side, axis=0) for side in (targets > 0, targets < 0)])

    def balancing_factors(self, flows: NumpyArray) -> NumpyArray:
        """(2, C): each label's stronger push is scaled down to its weaker one."""
        return np.asarray(flows.min(axis=0) / np.where(flows > 0, flows, 1))

    def scaled(self, multipliers: Array, targets: Array, factors: Array) -> Array:
        return multipliers * array_namespace(targets).where(targets > 0, factors[0], factors[1])


LOSSES: dict[type[Targets], Losses] = {OneClass: ClassLosses(), LabelSets: LabelLosses()}
