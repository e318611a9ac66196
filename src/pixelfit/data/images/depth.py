"""Samples of more than 8 bits: choosing a white level, and bringing them to bytes."""

import math
from typing import TypeAlias

import numpy as np

from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import Numbers

Range: TypeAlias = tuple[float, float]  # the values of black and of white

BYTES: Range = (0.0, 255.0)


def fitting_white(samples: Numbers) -> int:
    """The lowest white level that clips no sample: 255, 1023, 4095, 16383, 65535 and so on.

    Floats may also have 1, 3, 15 or 63.
    """
    if samples.dtype.kind == "f":
        peak = int(np.ceil(samples.max(initial=0, where=np.isfinite(samples))))
    else:
        peak = max(255, int(samples.max(initial=0)))
    bits = peak.bit_length()
    return 1 if peak <= 1 else (1 << (bits + bits % 2)) - 1


def white_for(samples: Numbers, level: int | None, full_scale: int | None = None) -> int:
    """The white level for one image of a set whose own is `level`. Floats in 0..1 and integers share none."""
    own = fitting_white(samples)
    if level is None or (level == 1 and samples.dtype.kind != "f"):
        return full_scale or (65535 if samples.dtype == np.uint16 else own)
    return 1 if own == 1 and level >= 255 else level


def to_bytes(samples: Numbers, levels: Range) -> Numbers:
    """`samples` as uint8, with `levels` at 0 and 255. NaN is black."""
    if samples.dtype == np.uint8 and levels == BYTES:
        return samples
    black, white = levels
    result = np.empty(samples.shape, np.uint8)
    for rows in blocks(len(samples), math.prod(samples.shape[1:])):
        scaled = np.subtract(samples[rows], black, dtype=np.float64) * (255 / (white - black))
        result[rows] = np.rint(np.fmin(np.fmax(scaled, 0), 255))
    return result
