"""What every fitted classifier can do: score rows, store itself, and write itself as ONNX operators."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Self

from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.jobs import HERE, Compute
from pixelfit.runtime.stored import Stored

if TYPE_CHECKING:
    from pixelfit.classifiers.projection import Projection
    from pixelfit.runtime.graph import Graph
    from pixelfit.targets import Targets


class Classifier(ABC):
    """Plain arrays that turn inputs into scores. An input is a row of D features, or (P, D) patch tokens."""

    loss_curve: tuple[float, ...] = ()  # how training went; not saved with a model

    @abstractmethod
    def scores(self, X: NumpyArray, compute: Compute = HERE) -> NumpyArray:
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
    def training_rows(self) -> "tuple[NumpyArray, Targets] | None":
        """The rows that it learnt from, and their targets, if it holds them."""
        return None

    @property
    def linear_weights(self) -> NumpyArray | None:
        """Its (D, C) weights, if it is linear."""
        return None
