"""Which values of an image array are black and white. Extractors see 8-bit pictures only."""

from collections.abc import Sequence

import numpy as np

from pixelfit.data.images.depth import BYTES, Range, fitting_white
from pixelfit.linalg.rows import as_rows
from pixelfit.runtime.arrays import Numbers
from pixelfit.runtime.errors import InputError

CONVENTIONS: tuple[Range, ...] = ((0.0, 1.0), (-1.0, 1.0), BYTES)
LEAST_FILL = 1 / 8  # values that span less of a range are in other units, as digits in 0..16 are
OVERSHOOT = 1 / 4  # resampling and added noise go this far past black and white
OUTLIERS = 1e-4  # the share at each end that may be clipped, so that it does not cost the rest their levels
TAIL = 0.01  # the share at each end that is not the bulk
SAMPLE_VALUES = 1 << 21


def fit_range(stacks: Sequence[Numbers]) -> Range:
    """The range of training images, given as (N, ...) stacks: a usual one if it fits, else their own."""
    stacks = [stack for stack in stacks if stack.dtype != np.uint8 and stack.size]
    if not stacks:
        return BYTES
    lows, highs = zip(*map(_extremes, stacks), strict=True)
    low, high = min(lows), max(highs)
    darkest, dark, bright, brightest = _quantiles(stacks)
    if darkest == brightest:
        darkest, brightest = low, high
    candidates = list(CONVENTIONS)
    if stacks[0].dtype.kind in "iu":  # as a 16-bit file would be read
        candidates.append((0.0, float(fitting_white(np.array([int(high)])))))
    for usual in candidates:
        holds_them = _holds(usual, low, high, OVERSHOOT) and _holds(usual, dark, bright, OVERSHOOT / 5)
        if holds_them and brightest - darkest >= (usual[1] - usual[0]) * LEAST_FILL:
            return usual
    return (darkest, brightest) if darkest < brightest else (low, low + max(1.0, abs(low)))


def range_of(stack: Numbers, trained: Range) -> Range:
    """The range in which to read (N, ...) images, for an extractor that was fitted to `trained`.

    That is `trained` itself unless the values are plainly in other units: then it is the usual range
    that holds them, or they are refused.
    """
    black, white = trained
    if stack.dtype == np.uint8 or not stack.size:
        small = black == 0 and white < 255 * LEAST_FILL and stack.max(initial=0) <= white
        return trained if small else BYTES
    low, high = _extremes(stack)
    fractions = stack.dtype.kind in "fb" and 0 < max(-low, high) <= 1 + OVERSHOOT
    if fractions and black >= 0 and white * LEAST_FILL > 1:
        return (0.0, 1.0) if _holds((0, 1), low, high, OVERSHOOT) else (-1.0, 1.0)
    if _holds(trained, low, high, OVERSHOOT):
        return trained
    if trained not in CONVENTIONS:  # such images have no natural bounds, so only their bulk is judged
        _, dark, bright, _ = _quantiles([stack])
        if _holds(trained, dark, bright, 1):
            return trained
    for usual in CONVENTIONS:
        if _holds(usual, low, high, OVERSHOOT) and high >= usual[1] * LEAST_FILL:
            return usual
    raise InputError(
        f"These images hold values from {low:g} to {high:g}, but the model was trained on images from "
        f"{black:g} to {white:g}. Scale them as the training images were, or give them as uint8."
    )


def _holds(levels: Range, low: float, high: float, overshoot: float) -> bool:
    black, white = levels
    slack = (white - black) * overshoot
    centred = black == 0 and low < -high / 2 < 0  # about zero, as standardised values are
    return black - slack <= low and high <= white + slack and not centred


def _quantiles(stacks: Sequence[Numbers]) -> list[float]:
    """The darkest value but for outliers, the two ends of the bulk, and the brightest, from a sample."""
    step = -(-sum(stack.size for stack in stacks) // SAMPLE_VALUES)
    sample = np.concatenate(list((stacks[0] if len(stacks) == 1 else stacks)[::step]), axis=None)
    shares = [OUTLIERS, TAIL, 1 - TAIL, 1 - OUTLIERS]
    return [float(value) for value in np.quantile(sample.astype(np.float64), shares)]


def _extremes(stack: Numbers) -> Range:
    low, high = (float(stack.min()), float(stack.max())) if stack.dtype.kind in "biuf" else (np.nan, np.nan)
    if not np.isfinite([low, high]).all():
        as_rows(stack)  # names the row at fault
    return low, high
