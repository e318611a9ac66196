"""What every fitted classifier can do: score rows, store itself, and write itself as ONNX operators."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from pixelfit.runtime.arrays import Numbers
from pixelfit.runtime.jobs import HERE, Compute

if TYPE_CHECKING:
    from pixelfit.classifiers.projection import Projection
    from pixelfit.runtime.graph import Graph


class Stored(NamedTuple):
    """A part of a model as its file holds it."""

    header: dict[str, Any]  # JSON
    arrays: Mapping[str, Numbers]

    def array(
        self,
        name: str,
        shape: tuple[int | None, ...],
        kinds: str = "f",
        low: float = -np.inf,
        high: float = np.inf,
    ) -> Numbers:
        """The array `name`, checked, since compiled loops trust what they are given. None is any length."""
        array = self.arrays[name]
        fits = array.ndim == len(shape) and all(
            a in (None, b) for a, b in zip(shape, array.shape, strict=True)
        )
        if not fits or array.dtype.kind not in kinds or not array.size:
            raise ValueError(f"{name} is {array.dtype} {array.shape} where {shape} belongs")
        least, most = float(array.min()), float(array.max())
        if not (low <= least and most <= high and np.isfinite([least, most]).all()):
            raise ValueError(f"{name} holds values from {least} to {most}")
        return array


class Classifier(ABC):
    """Plain arrays that turn inputs into scores. An input is a row of D features, or (P, D) patch tokens."""

    loss_curve: tuple[float, ...] = ()  # how training went; not saved with a model

    @abstractmethod
    def scores(self, X: Numbers, compute: Compute = HERE) -> Numbers:
        """(N, C) scores of N inputs."""

    @abstractmethod
    def stored(self) -> Stored:
        """All that `restore` needs."""

    @classmethod
    @abstractmethod
    def restore(cls, stored: Stored, width: int, n_classes: int) -> Self:
        """The classifier that was stored. A `ValueError` says that it does not fit these sizes."""

    @abstractmethod
    def graph(self, g: "Graph", x: str) -> str:
        """`scores` as ONNX operators, from one (1, D) or (1, P, D) input to (C,) float64 scores."""

    def after(self, projection: "Projection") -> Self | None:
        """One that scores rows as this one scores their projections, if its arrays can take that in."""
        return None

    @property
    def training_rows(self) -> tuple[Numbers, Numbers] | None:
        """The rows that it learnt from, and their targets, if it holds them."""
        return None

    @property
    def linear_weights(self) -> Numbers | None:
        """Its (D, C) weights, if it is linear."""
        return None
