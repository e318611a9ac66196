"""A fitted attention head: attention pooling, then an affine layer."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from pixelfit.classifiers.classifier import Classifier
from pixelfit.linalg.rows import map_rows
from pixelfit.nn.attention import attention_forward, attention_weights
from pixelfit.nn.layers import affine_forward
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.jobs import HERE, Compute
from pixelfit.runtime.stored import Stored

if TYPE_CHECKING:
    from pixelfit.runtime.graph import Graph


@dataclass(frozen=True)
class Head(Classifier):
    """float32 arrays in the units of the tokens that were fitted: all scaling is folded in."""

    queries: NumpyArray  # (D, M)
    weights: NumpyArray  # (M, D, C)
    bias: NumpyArray  # (C,)
    loss_curve: tuple[float, ...] = ()

    def scores(self, X: NumpyArray, compute: Compute = HERE, rows: Indices | None = None) -> NumpyArray:
        """(N, C) scores of (N, P, D) tokens: those of `X[rows]`, or all of `X`."""

        def of_block(tokens: NumpyArray) -> NumpyArray:
            pooled, _ = attention_forward(tokens.astype(np.float32), self.queries)
            return np.asarray(affine_forward(pooled, self._matrix, self.bias)[0])

        return map_rows(of_block, X, rows, self.bias.shape)

    def patch_scores(self, X: NumpyArray) -> NumpyArray:
        """(N, P, C): what each patch adds to each class's score. Their sum plus `bias` is `scores`."""

        def of_block(tokens: NumpyArray) -> NumpyArray:
            tokens = tokens.astype(np.float32)
            by_query = zip(attention_weights(tokens, self.queries).swapaxes(0, 1), self.weights, strict=True)
            return np.asarray(sum(attention[..., None] * (tokens @ w) for attention, w in by_query))

        return map_rows(of_block, X, None, (X.shape[1], len(self.bias)))

    def stored(self) -> Stored:
        arrays = {"queries": self.queries, "weights": self.weights, "bias": self.bias}
        return Stored({"kind": "attention"}, arrays)

    @classmethod
    def restore(cls, stored: Stored, width: int, n_classes: int) -> Self:
        queries = stored.array("queries", (width, None))
        weights = stored.array("weights", (queries.shape[1], width, n_classes))
        return cls(queries, weights, stored.array("bias", (n_classes,)))

    def graph(self, g: "Graph", x: str) -> str:
        tokens = g.cast(x, np.float32)
        attention = g("Softmax", g("Transpose", g("MatMul", tokens, self.queries), perm=[0, 2, 1]), axis=-1)
        pooled = g("Flatten", g("MatMul", attention, tokens))
        scores = g("Add", g("MatMul", pooled, self._matrix), self.bias)
        return g.cast(g("Reshape", scores, [-1]), np.float64)

    @property
    def _matrix(self) -> NumpyArray:
        """The weights as those of an affine layer, (M·D, C)."""
        return self.weights.reshape(-1, len(self.bias))
