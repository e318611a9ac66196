"""Some rows of a matrix, which are copied only when a kernel cannot read them where they lie."""

from dataclasses import dataclass

import numpy as np

from pixelfit.linalg.rows import blocks, take
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.threads import map_threads


@dataclass(frozen=True)
class Subset:
    """`X[picked]`, or all of `X`."""

    X: NumpyArray  # (N, D), in any real dtype and layout
    picked: Indices | None = None

    def __len__(self) -> int:
        return len(self.X if self.picked is None else self.picked)

    @property
    def width(self) -> int:
        return int(self.X.shape[1])

    @property
    def dtype(self) -> type[np.generic]:
        """The narrowest of the kernels' three dtypes that holds these values."""
        return next((t for t in (np.uint8, np.float32) if np.can_cast(self.X.dtype, t)), np.float64)

    @property
    def readable(self) -> bool:
        """Whether a kernel can read `X` as it is."""
        return bool(self.X.dtype == self.dtype and self.X.flags.c_contiguous and self.X.flags.aligned)

    def cut(self, part: slice | Indices) -> "Subset":
        if self.picked is not None:
            return Subset(self.X, self.picked[part])
        return Subset(self.X[part]) if isinstance(part, slice) else Subset(self.X, part)

    def sample(self, count: int) -> "Subset":
        """At most `count` rows, evenly spaced."""
        return self.cut(np.linspace(0, len(self) - 1, min(count, len(self)), dtype=np.intp))

    def blank(self) -> NumpyArray:
        """(N,) whether each row is all zeros."""
        return np.concatenate([~self.cut(part).read().any(axis=1) for part in blocks(len(self), self.width)])

    def read(self, dtype: type[np.generic] | None = None) -> NumpyArray:
        """The rows, ready for a kernel."""
        rows = take(self.X, self.picked, slice(None))
        return _frozen(np.require(rows, dtype or self.dtype, ["C", "A", "E"]))

    def locate(self) -> tuple[NumpyArray, Indices]:
        """A matrix that is ready for a kernel, and where in it each row is."""
        if self.readable:
            places = np.arange(len(self)) if self.picked is None else self.picked.astype(np.intp)
            return _frozen(self.X), places
        copy = np.empty((len(self), self.width), self.dtype)
        map_threads(lambda part: np.copyto(copy[part], self.cut(part).read()), blocks(*copy.shape))
        return _frozen(copy), np.arange(len(self))


def _frozen(array: NumpyArray) -> NumpyArray:
    """A read-only view. Numba would compile each kernel twice if only some inputs were read-only."""
    view = array.view(np.ndarray)
    view.flags.writeable = False
    return view
