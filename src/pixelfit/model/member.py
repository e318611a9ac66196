"""One classifier of a model, with the view of the features that it was fitted on."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from pixelfit.classifiers.classifier import Classifier
from pixelfit.classifiers.families import FAMILIES
from pixelfit.classifiers.projection import Projection
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.jobs import Compute
from pixelfit.runtime.stored import Stored

if TYPE_CHECKING:
    from pixelfit.runtime.graph import Graph


@dataclass(frozen=True, eq=False)
class Member:
    """A model's scores are the sum of its members', each times its `weight`."""

    family: str
    classifier: Classifier
    columns: int | None  # how many leading columns it reads, or None if it reads patch tokens
    projection: Projection | None = None  # of those columns, if the classifier could not take it in
    weight: float = 1.0

    def inputs(self, rows: NumpyArray, tokens: NumpyArray | None) -> NumpyArray:
        """What the classifier takes, of (N, D) rows and their tokens."""
        if self.columns is None:
            if tokens is None:
                raise InputError(
                    "The model reads each image's patch tokens, which these vectors lack. "
                    "Give it the images themselves, or a folder that embed wrote with default options."
                )
            return tokens
        X = rows[:, : self.columns]
        return X if self.projection is None else self.projection.of_rows(X, np.arange(len(X)))

    def scores(self, rows: NumpyArray, tokens: NumpyArray | None, compute: Compute) -> NumpyArray:
        """(N, C) its term in the model's scores."""
        return self.weight * self.classifier.scores(self.inputs(rows, tokens), compute)

    def graph(self, g: "Graph", row: str, tokens: str | None) -> str:
        """`scores` as ONNX operators, from a (1, D) row and its (1, P, T) tokens."""
        x = tokens if self.columns is None else g("Slice", row, [0], [self.columns], [1])
        assert x is not None
        if (projection := self.projection) is not None:
            x = g("Mul", g("Sub", g.cast(x, projection.mean.dtype), projection.mean), projection.gain)
            x = g.cast(x, np.float32)
            x = x if projection.axes is None else g("MatMul", x, projection.axes)
        return g("Mul", self.classifier.graph(g, x), self.weight)

    def stored(self) -> Stored:
        header, arrays = self.classifier.stored()
        steps = vars(self.projection) if self.projection else {}
        projection = {f"projection.{name}": array for name, array in steps.items() if array is not None}
        described = {
            "family": self.family,
            "columns": self.columns,
            "weight": self.weight,
            "classifier": header,
        }
        return Stored(described, {**arrays, **projection})

    @classmethod
    def restore(cls, stored: Stored, n_columns: int, token_width: int | None, n_classes: int) -> Self:
        """The member of a model whose rows have `n_columns`, and whose tokens have `token_width` values."""
        family, columns, weight = (stored.header[key] for key in ("family", "columns", "weight"))
        if family not in FAMILIES:
            raise InputError(f"The model is of the family {family!r}, which this pixelfit lacks: upgrade it.")
        width, projection = token_width if columns is None else columns, None
        if type(width) is not int or not 0 < (columns or 1) <= n_columns or not np.isfinite(weight):
            raise ValueError(f"its {family} does not fit its features")
        if "projection.mean" in stored.arrays:
            mean, gain = (stored.array(f"projection.{name}", (width,)) for name in ("mean", "gain"))
            axes = (
                stored.array("projection.axes", (width, None)) if "projection.axes" in stored.arrays else None
            )
            projection = Projection(mean, gain, axes)
            width = projection.width
        own = Stored(stored.header["classifier"], stored.arrays)
        return cls(
            family, FAMILIES[family].classifier.restore(own, width, n_classes), columns, projection, weight
        )
