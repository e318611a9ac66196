"""A fitted stack of affine layers with ReLUs between them. A linear model is a stack of one."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from pixelfit.classifiers.classifier import Classifier
from pixelfit.classifiers.projection import Projection
from pixelfit.linalg.rows import map_rows
from pixelfit.nn.network import network_forward
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.jobs import HERE, Compute
from pixelfit.runtime.stored import Stored

if TYPE_CHECKING:
    from pixelfit.runtime.graph import Graph


@dataclass(frozen=True)
class AffineStack(Classifier):
    """Layers in the units of the rows that were fitted: any scaling or projection is folded in."""

    weights: tuple[NumpyArray, ...]  # each (inputs, outputs)
    biases: tuple[NumpyArray, ...]  # each (outputs,)
    loss_curve: tuple[float, ...] = ()

    def scores(self, X: NumpyArray, compute: Compute = HERE, rows: Indices | None = None) -> NumpyArray:
        """(N, C) scores of (N, D) rows: those of `X[rows]`, or all of `X`."""
        params = [array for layer in zip(self.weights, self.biases, strict=True) for array in layer]

        def of_block(block: NumpyArray) -> NumpyArray:
            return np.asarray(network_forward(block.astype(self.weights[0].dtype, copy=False), params)[0])

        widest = max(max(w.shape) for w in self.weights)
        return map_rows(of_block, X, rows, self.biases[-1].shape, self.weights[-1].dtype, widest)

    def after(self, projection: Projection) -> Self:
        w, b = projection.before_layer(self.weights[0], self.biases[0])
        return replace(
            self,
            weights=tuple(array.astype(w.dtype, copy=False) for array in (w, *self.weights[1:])),
            biases=tuple(array.astype(w.dtype, copy=False) for array in (b, *self.biases[1:])),
        )

    @property
    def linear_weights(self) -> NumpyArray | None:
        return self.weights[0] if len(self.weights) == 1 else None

    def stored(self) -> Stored:
        arrays = {f"layers.{i}.weight": w for i, w in enumerate(self.weights)}
        arrays |= {f"layers.{i}.bias": b for i, b in enumerate(self.biases)}
        return Stored({"kind": "layers", "count": len(self.weights)}, arrays)

    @classmethod
    def restore(cls, stored: Stored, width: int, n_classes: int) -> Self:
        weights, biases, count = [], [], stored.header["count"]
        for i in range(max(count, 1)):
            weights.append(stored.array(f"layers.{i}.weight", (width, None if i < count - 1 else n_classes)))
            width = weights[-1].shape[1]
            biases.append(stored.array(f"layers.{i}.bias", (width,)))
        return cls(tuple(weights), tuple(biases))

    def graph(self, g: "Graph", x: str) -> str:
        for depth, (w, b) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = g.cast(g("Relu", x) if depth else x, w.dtype)
            x = g("Add", g("MatMul", x, w), b.astype(w.dtype))
        return g.cast(g("Reshape", x, [-1]), np.float64)
