"""Which values of an image array are black and white. Extractors see 8-bit pictures only."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from pixelfit.data.colour import fitting_white
from pixelfit.linalg.rows import as_rows
from pixelfit.runtime.arrays import Numbers
from pixelfit.runtime.errors import InputError

Range: TypeAlias = tuple[float, float]

BYTES: Range = (0.0, 255.0)
CONVENTIONS: tuple[Range, ...] = ((0.0, 1.0), (-1.0, 1.0), BYTES)
LEAST_FILL = 1 / 8  # values that span less of a range are in other units, as digits in 0..16 are
OVERSHOOT = 1 / 4  # resampling and added noise go this far past black and white
OUTLIERS = 1e-4  # the share at each end that may be clipped, so that it does not cost the rest their levels
SAMPLE_VALUES = 1 << 22


def fit_range(stacks: Sequence[Numbers]) -> Range:
    """The range of training images, given as (N, ...) stacks: a convention if one fits, else their own."""
    stacks = [stack for stack in stacks if stack.dtype != np.uint8 and stack.size]
    if not stacks:
        return BYTES
    lows, highs = zip(*map(_extremes, stacks), strict=True)
    low, high = min(lows), max(highs)
    if stacks[0].dtype.kind in "iu" and low >= 0 and high > 255:
        return 0.0, float(fitting_white(np.array([int(high)])))  # as a 16-bit file would be read
    if known := _convention(low, high):
        return known
    spread = stacks[0] if len(stacks) == 1 else stacks
    step = -(-sum(stack.size for stack in stacks) // SAMPLE_VALUES)
    sample = np.concatenate(list(spread[::step]), axis=None)
    black, white = map(float, np.quantile(sample.astype(np.float64), [OUTLIERS, 1 - OUTLIERS]))
    if black == white:
        black, white = low, high
    return (black, white) if black < white else (low, low + max(1.0, abs(low)))


def range_of(stack: Numbers, trained: Range) -> Range:
    """The range in which to read (N, ...) images, for an extractor that was fitted to `trained`."""
    black, white = trained
    if stack.dtype == np.uint8 or not stack.size:
        # Bytes are an ordinary picture, unless they are plainly in the small units of the training images.
        small = black == 0 and white < 255 * LEAST_FILL and stack.max(initial=0) <= white
        return trained if small else BYTES
    low, high = _extremes(stack)
    # Standardised images have no natural bounds, so only values far outside their range are suspect.
    slack = (white - black) * (OVERSHOOT if trained in CONVENTIONS else 2)
    too_wide = low < black - slack or high > white + slack or (black == 0 and low < -abs(high) / 2)
    fractions = stack.dtype.kind != "i" and 0 < max(-low, high) <= 1 + OVERSHOOT and white * LEAST_FILL > 1
    too_narrow = fractions and stack.dtype.kind in "fb" and trained[0] >= 0
    if not too_wide and not too_narrow:
        return trained
    if known := _convention(low, high) or (low >= 0 and too_narrow and CONVENTIONS[0]):
        return known
    raise InputError(
        f"These images hold values from {low:g} to {high:g}, but the model was trained on images from "
        f"{black:g} to {white:g}. Scale them as the training images were, or give them as uint8."
    )


def to_bytes(images: Numbers, levels: Range) -> Numbers:
    """`images` as uint8, with `levels` at 0 and 255."""
    if images.dtype == np.uint8 and levels == BYTES:
        return images
    black, white = levels
    scaled = np.subtract(images, black, dtype=np.float64)
    scaled *= 255 / (white - black)
    pictures: Numbers = np.rint(scaled.clip(0, 255, out=scaled), out=scaled).astype(np.uint8)
    return pictures


def _convention(low: float, high: float) -> Range | None:
    for black, white in CONVENTIONS:
        slack = (white - black) * OVERSHOOT
        within = black - slack <= low and high <= white + slack and (black < 0 or low >= -high / 2)
        if within and high >= white * LEAST_FILL:
            return black, white
    return None


def _extremes(stack: Numbers) -> Range:
    low, high = (float(stack.min()), float(stack.max())) if stack.dtype.kind in "biuf" else (np.nan, np.nan)
    if not np.isfinite([low, high]).all():
        as_rows(stack)  # names the row at fault
    return low, high
