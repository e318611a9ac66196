"""A fitted stack of affine layers with ReLUs between them. A linear model is a stack of one."""

from dataclasses import dataclass

import numpy as np

from pixelfit.linalg.rows import blocks, take
from pixelfit.runtime.arrays import Indices, Numbers
from pixelfit.runtime.threads import map_threads


@dataclass(frozen=True)
class AffineStack:
    """Layers in the units of the rows that were fitted: any scaling or projection is folded in."""

    weights: tuple[Numbers, ...]  # each (inputs, outputs)
    biases: tuple[Numbers, ...]  # each (outputs,)
    loss_curve: tuple[float, ...] = ()  # how training went; not saved with a model

    def scores(self, X: Numbers, rows: Indices | None = None) -> Numbers:
        """(N, C) scores of (N, D) rows: those of `X[rows]`, or all of `X`."""
        count = len(X) if rows is None else len(rows)
        scores = np.empty((count, len(self.biases[-1])), self.weights[-1].dtype)

        def fill(part: slice) -> None:
            block = take(X, rows, part).astype(self.weights[0].dtype, copy=False)
            out = block @ self.weights[0] + self.biases[0]
            for w, b in zip(self.weights[1:], self.biases[1:], strict=True):
                out = np.maximum(out, 0) @ w + b
            scores[part] = out

        map_threads(fill, blocks(count, max(max(w.shape) for w in self.weights)))
        return scores
