"""Whether a row lies near the training data at all."""

from dataclasses import dataclass

import numpy as np

from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import Numbers
from pixelfit.runtime.threads import map_threads


@dataclass(frozen=True)
class Familiarity:
    """A few centres that stand for the training rows, and how far from them ordinary rows lie."""

    origin: Numbers  # (D,) float64
    centres: Numbers  # (K, D) float32, measured from the origin
    radius: float

    def distances(self, X: Numbers) -> Numbers:
        """(N,) Euclidean distances to the nearest centre."""
        centres = self.centres.astype(np.float64)
        norms = np.einsum("kd,kd->k", centres, centres)

        def nearest(part: slice) -> Numbers:
            rows = X[part] - self.origin
            rows -= centres[(norms - 2 * (rows @ centres.T)).argmin(axis=1)]
            return np.asarray(np.sqrt(np.einsum("nd,nd->n", rows, rows)))

        return np.concatenate(map_threads(nearest, blocks(len(X), max(centres.shape))))

    def unfamiliar(self, X: Numbers) -> Numbers:
        """(N,) flags for the rows that are far from every centre."""
        return self.distances(X) > self.radius
