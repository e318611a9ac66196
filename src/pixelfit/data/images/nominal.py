"""Levels that come from a file's bit depth or a stated white level, rather than from percentiles."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pixelfit.data.images.levels import (
    BYTES,
    CONVENTIONS,
    FRACTIONS,
    OVERSHOOT,
    Levels,
    Range,
    holds,
    power_above,
)
from pixelfit.linalg.rows import as_rows
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError


@dataclass(frozen=True)
class NominalLevels(Levels):
    """As a viewer shows a deep file: white is `white_level`, or else the most that the file can hold."""

    white_level: float | None = None
    black_level: float = 0.0

    def file_range(self, samples: NumpyArray, full_scale: int | None) -> Range:
        floats, level = samples.dtype.kind == "f", self.white_level
        peak = float(samples.max(initial=0, where=np.isfinite(samples)))
        own = power_above(peak if floats else max(255, peak))
        if level is None or (level == 1 and not floats):
            return self.black_level, full_scale or own
        return FRACTIONS if own == 1 and level >= 255 and not self.black_level else (self.black_level, level)


@dataclass(frozen=True)
class Version1Levels(NominalLevels):
    """The rules that descriptions of version 1 stand for. Stored models depend on them, so they never change.

    `black` and `white` are for arrays, which are judged as a whole, and `white_level` is for files.
    """

    doubts_files = False

    def describe(self) -> dict[str, Any]:
        return {"value_range": [self.black, self.white], "white_level": self.white_level}

    def ranges(self, images: NumpyArray) -> NumpyArray:
        return np.broadcast_to(self._whole_range(images) if images.size else BYTES, (len(images), 2))

    def _whole_range(self, images: NumpyArray) -> Range:
        trained = self.black, self.white
        if images.dtype == np.uint8:
            return (
                trained if self.black == 0 and self.white < 255 / 8 and images.max() <= self.white else BYTES
            )
        low, high = float(images.min()), float(images.max())
        if not np.isfinite([low, high]).all():
            as_rows(images)  # names the row at fault
        fractions = images.dtype.kind in "fb" and 0 < max(-low, high) <= 1 + OVERSHOOT
        if fractions and self.black >= 0 and self.white > 8:
            return FRACTIONS if holds(FRACTIONS, low, high) else (-1.0, 1.0)
        if holds(trained, low, high):
            return trained
        if trained not in CONVENTIONS:
            dark, bright = np.quantile(images[:: -(-images.size // 2**21)].astype(np.float64), [0.01, 0.99])
            if holds(trained, dark, bright, 1):
                return trained
        for usual in CONVENTIONS:
            if holds(usual, low, high) and high >= usual[1] / 8:
                return usual
        raise InputError(f"Cannot use the array: {self._outside(low, high)}.")
