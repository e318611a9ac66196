"""Whether a row lies near the training data at all."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pixelfit.classifiers.classifier import Stored
from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import Numbers
from pixelfit.runtime.threads import map_threads

if TYPE_CHECKING:
    from pixelfit.runtime.graph import Graph

# A vector can be given as float32 unless rounding would move a column by more than this share of its spread.
ROUNDING_ALLOWED = 1e-3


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

    @property
    def needs_float64(self) -> bool:
        """Whether some column varies too little beside its size for float32 to hold it."""
        spread, rounding = np.ptp(self.centres, axis=0), np.abs(self.origin) * np.finfo(np.float32).eps
        return bool(((spread > 0) & (rounding > ROUNDING_ALLOWED * spread)).any())

    def graph(self, g: "Graph", row: str) -> str:
        """`unfamiliar` as ONNX operators, from one (1, D) row to a bool scalar."""
        centred = g("Sub", g.cast(row, np.float64), self.origin)
        gaps = g("Sub", centred, g.cast(g.constant(self.centres), np.float64))
        squares = g("ReduceSum", g("Mul", gaps, gaps), [1], keepdims=0)
        return g("Greater", g("Sqrt", g("ReduceMin", squares, keepdims=0)), self.radius)

    def stored(self) -> Stored:
        """All that `restore` needs, under the names that it has in a model's file."""
        arrays = {"familiarity.origin": self.origin, "familiarity.centres": self.centres}
        return Stored({"radius": self.radius}, arrays)

    @classmethod
    def restore(cls, stored: Stored, width: int) -> "Familiarity":
        """From a model file's header and arrays. A `ValueError` says that they do not fit `width` columns."""
        origin = stored.array("familiarity.origin", (width,))
        return cls(origin, stored.array("familiarity.centres", (None, width)), float(stored.header["radius"]))
