"""A part of a model as its file holds it: JSON and plain arrays, which may come from anybody."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pixelfit.runtime.arrays import NumpyArray


class Stored(NamedTuple):
    """What one part writes, or what it is given to read."""

    header: dict[str, Any]  # JSON
    arrays: Mapping[str, NumpyArray]

    def array(
        self,
        name: str,
        shape: tuple[int | None, ...],
        kinds: str = "f",
        low: float = -np.inf,
        high: float = np.inf,
    ) -> NumpyArray:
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
