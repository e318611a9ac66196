"""Fitting black and white to the training images, whether they are files or arrays."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pixelfit.data.images.decoding import deep_samples
from pixelfit.data.images.levels import (
    BYTES,
    CONVENTIONS,
    FRACTIONS,
    Levels,
    Range,
    evenly,
    holds,
    power_above,
    spreads_of,
)
from pixelfit.data.images.stored import Bands, UnreadableImage
from pixelfit.data.items import Encoded
from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.threads import stop_if_cancelled, stream_threads

SAMPLE_VALUES = 1 << 21  # shared evenly among the images
FILES_A_JOB = 16
TAIL = 0.01  # the share of all values, at each end, that is not their core
WILD = 3  # a value this many widths of the core beyond it is a hot pixel or a code, and sets no level
CLIPPED = 1e-4  # the share of the others that may be clipped at each end
# The share of a usual range that the images must span to be read in it. Photos keep their look even if they
# are dull, whereas an instrument's bit depth says little of its signal.
PHOTO_FILL, DEPTH_FILL = 1 / 4, 1 / 2


class _Seen(NamedTuple):
    """What is kept of a few deep images."""

    floats: bool
    spreads: NumpyArray  # (N, 4), as `spreads_of` gives
    values: NumpyArray  # a sample


def fit_levels(images: NumpyArray | Sequence[Encoded], bands: Bands | None = None) -> Levels:
    """Levels from robust percentiles of the images that have more than 8 bits. The others need none."""
    seen = _look_over(images, Levels(bands=bands))
    whole, floats = ([part for part in seen if part.floats == kind] for kind in (False, True))
    if whole and all(part.spreads[:, 3].max() <= FRACTIONS[1] for part in floats):
        seen, floats = whole, []  # fractions of white, which share no units with the whole numbers
    if not seen:
        return Levels(bands=bands)
    spreads = np.concatenate([part.spreads for part in seen])
    black, white = _range(
        np.concatenate([part.values for part in seen], dtype=np.float64), spreads, bool(floats)
    )
    reach = min(black, float(spreads[:, 1].min())), max(white, float(spreads[:, 2].max()))
    dimmest = float(spreads[:, 3].min()) if floats else None
    return Levels(black, white, bands, None if reach == (black, white) else reach, dimmest)


def _look_over(images: NumpyArray | Sequence[Encoded], levels: Levels) -> list[_Seen]:
    each = max(16, SAMPLE_VALUES // max(1, len(images)))

    def look(samples: NumpyArray) -> list[_Seen]:
        spreads, values = spreads_of(samples), evenly(samples.reshape(len(samples), -1), each)
        spreads = spreads[np.isfinite(spreads[:, 0])]
        values = values[np.isfinite(values)]
        return [_Seen(samples.dtype.kind in "fb", spreads, values)] if values.size else []

    def look_at(rows: slice) -> list[_Seen]:
        if isinstance(images, np.ndarray):
            return [] if images.dtype == np.uint8 else look(levels.chosen(images[rows]))
        seen = []
        for row in range(rows.start, rows.stop):
            stop_if_cancelled()
            with suppress(UnreadableImage):  # extraction names it
                if (samples := deep_samples(images[row], levels)) is not None:
                    seen += look(samples[None])
        return seen

    if isinstance(images, np.ndarray):
        spans = blocks(len(images), math.prod(images.shape[1:]))
    else:
        spans = blocks(len(images), 1, FILES_A_JOB)
    return [part for parts in stream_threads(look_at, spans) for part in parts]


def _range(values: NumpyArray, spreads: NumpyArray, floats: bool) -> Range:
    """A usual range if the values fill one, so that photos are the same in any units. Else their own."""
    darkest, brightest = _robust_ends(values)
    if darkest == brightest:  # so sparse that the sample missed the signal
        darkest, brightest = float(np.median(spreads[:, 0])), float(np.median(spreads[:, 3]))
    if brightest <= BYTES[1] and np.median(values) == 0:  # a drawing's black background is no code
        darkest = min(darkest, 0.0)
    usual = [(levels, PHOTO_FILL) for levels in CONVENTIONS]
    if not floats:
        usual.append(((0.0, float(power_above(max(255, brightest)))), DEPTH_FILL))
    dark, bright = np.quantile(values.clip(darkest, brightest), [TAIL, 1 - TAIL])
    for (black, white), fill in usual:
        fits = holds((black, white), darkest, brightest) and holds((black, white), dark, bright, 0.05)
        if fits and brightest - darkest >= fill * (white - black):
            return black, white
    return (darkest, brightest) if darkest < brightest else (darkest, darkest + max(1.0, abs(darkest)))


def _robust_ends(values: NumpyArray) -> Range:
    """The ends of the values, but for hot pixels, and for codes such as −9999 however common they are."""
    inner = values[(values > values.min()) & (values < values.max())]  # a code is the lowest or the highest
    if inner.size:
        low, high = np.quantile(inner, [TAIL, 1 - TAIL], method="nearest")
        if margin := WILD * (high - low):
            values = values[(values >= low - margin) & (values <= high + margin)]
    darkest, brightest = np.quantile(values, [CLIPPED, 1 - CLIPPED], method="nearest")
    return float(darkest), float(brightest)
