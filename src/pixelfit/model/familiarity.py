"""Whether a row is like the training data at all: near to some of it, and with the traits of some class."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.stored import Stored
from pixelfit.runtime.threads import map_threads

if TYPE_CHECKING:
    from pixelfit.runtime.graph import Graph

# A vector can be given as float32 unless rounding would move a column by more than this share of its spread.
ROUNDING_ALLOWED = 1e-3


@dataclass(frozen=True, eq=False)
class Familiarity:
    """Two tests, and a row that fails either is unfamiliar.

    It must lie within the radius of one of K centres, which catches a lorry among leaves. And it must go far
    enough in the direction of one of C classes, which catches a kind of leaf that the model was never shown.
    """

    origin: NumpyArray  # (D,) float64
    scale: NumpyArray  # (D,) float64. The arrays below are in terms of (row - origin) / scale.
    centres: NumpyArray  # (K, F) float32, in the first F columns
    radii: NumpyArray  # (K,)
    directions: NumpyArray  # (D, C) float32. With C = 0 there is no second test.
    thresholds: NumpyArray  # (C,)

    def measure(self, X: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
        """The (N, K) distances to the centres, and how far the rows go in each direction, (N, C)."""
        rows = X - self.origin
        rows /= self.scale
        first, centres = rows[:, : self.centres.shape[1]], self.centres.astype(np.float64)
        squares = np.vecdot(first, first)[:, None] - 2 * (first @ centres.T) + np.vecdot(centres, centres)
        return np.sqrt(np.maximum(squares, 0)), rows @ self.directions

    def unfamiliar(self, X: NumpyArray) -> NumpyArray:
        """(N,) flags."""

        def flags(part: slice) -> NumpyArray:
            distances, reaches = self.measure(X[part])
            far = (distances > self.radii).all(axis=1)
            return np.asarray(far | (reaches < self.thresholds).all(axis=1) if self.thresholds.size else far)

        parts = blocks(len(X), max(len(self.origin), len(self.radii)))
        return np.concatenate([np.empty(0, bool), *map_threads(flags, parts)])

    @property
    def needs_float64(self) -> bool:
        """Whether some column varies too little beside its size for float32 to hold it."""
        first = slice(self.centres.shape[1])
        spread = np.ptp(self.centres, axis=0) * self.scale[first]
        rounding = np.abs(self.origin[first]) * np.finfo(np.float32).eps
        return bool(((spread > 0) & (rounding > ROUNDING_ALLOWED * spread)).any())

    def graph(self, g: "Graph", row: str) -> str:
        """`unfamiliar` as ONNX operators, from one (1, D) row to a bool scalar."""

        def all_positive(values: str) -> str:
            return g("Greater", g("ReduceMin", values, keepdims=0), 0.0)

        row = g("Div", g("Sub", g.cast(row, np.float64), self.origin), self.scale)
        first = g("Slice", row, [0], [self.centres.shape[1]], [1])
        gaps = g("Sub", first, g.cast(g.constant(self.centres), np.float64))
        distances = g("Sqrt", g("ReduceSum", g("Mul", gaps, gaps), [1], keepdims=0))
        far = all_positive(g("Sub", distances, self.radii))
        if not self.thresholds.size:
            return far
        reaches = g("MatMul", row, g.cast(g.constant(self.directions), np.float64))
        return g("Or", far, all_positive(g("Sub", self.thresholds, reaches)))

    def stored(self) -> Stored:
        """All that `restore` needs, under the names that it has in a model's file."""
        return Stored({}, {f"familiarity.{name}": array for name, array in vars(self).items() if array.size})

    @classmethod
    def restore(cls, stored: Stored, width: int) -> "Familiarity":
        """From a model file's header and arrays. A `ValueError` says that they do not fit `width` columns."""

        def array(name: str, *shape: int | None, low: float = -np.inf) -> NumpyArray:
            return stored.array(f"familiarity.{name}", shape, low=low)

        origin, centres = array("origin", width).astype(np.float64), array("centres", None, None)
        if centres.shape[1] > width:
            raise ValueError(f"familiarity.centres has {centres.shape[1]} columns, of {width}")
        if "radius" in stored.header:  # version 1
            scale, radii = np.ones(width), np.full(len(centres), float(stored.header["radius"]))
        else:
            scale = array("scale", width, low=float(np.finfo(np.float64).smallest_subnormal))
            radii = array("radii", len(centres), low=0)
        if "familiarity.directions" not in stored.arrays:
            return cls(origin, scale, centres, radii, np.empty((width, 0), np.float32), np.empty(0))
        directions = array("directions", width, None)
        return cls(origin, scale, centres, radii, directions, array("thresholds", directions.shape[1]))
