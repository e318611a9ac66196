"""Which stored values are black and white, and which bands are the picture. Extractors see 8 bits only."""

import math
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

from pixelfit.data.images.stored import Bands, UnreadableImage, band_indices, is_opacity
from pixelfit.linalg.rows import as_rows, blocks
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError

Range: TypeAlias = tuple[float, float]  # the values of black and of white

BYTES: Range = (0.0, 255.0)
FRACTIONS: Range = (0.0, 1.0)
CONVENTIONS = (FRACTIONS, (-1.0, 1.0), BYTES)  # the ranges in which programs hold ordinary photos
OVERSHOOT = 1 / 4  # resampling and added noise go this far past black and white
SMALL_WHITE = 32  # a white below this is not in grey levels: digits run to 16, standardised values to 3
BULK = 0.1  # the share of an image at each end that may lie anywhere, as a flame or a dead line does
FAR = 1 / 2  # how far past the training images, as a share of their range, the rest of it may reach
JUDGED_VALUES = 1024  # of each image, evenly spread: they place its bulk to within a percent or two
MANY_IMAGES = 8  # so many black frames, and nothing else, are a mistake of units rather than a dark scene


@dataclass(frozen=True)
class Levels:
    """How the training images became pictures. Each later image is read by this and its own values alone."""

    black: float = BYTES[0]
    white: float = BYTES[1]
    bands: Bands | None = None
    reach: Range | None = None  # how far the bulk of any training image went, if past black or white
    dimmest: float | None = None  # the lowest peak of a training image, if they were floats

    doubts_files: ClassVar[bool] = True  # whether a file's marks for alpha and colour bands are questioned

    def describe(self) -> dict[str, Any]:
        """Its part of an extractor's description."""
        fields = asdict(self).items()
        return {"levels": {key: list(value) if isinstance(value, tuple) else value for key, value in fields}}

    def chosen(self, images: NumpyArray) -> NumpyArray:
        """The (N, H, W, 1 or 3) samples that make the pictures of (N, H, W) or (N, H, W, C) images."""
        images = images[..., None] if images.ndim == 3 else images
        count = images.shape[3]
        if self.bands is None and count in (1, 3):
            return images
        if self.bands is None and count == 4 and images.dtype == np.uint8:
            return np.stack([self._over_white(rgba) for rgba in images])
        return images[..., band_indices(count, None, self.bands)]

    def pictures(self, images: NumpyArray, ranges: NumpyArray) -> NumpyArray:
        """(N, H, W, 1 or 3) uint8 pictures of images whose `ranges` are known."""
        return to_bytes(self.chosen(images), ranges)

    def ranges(self, images: NumpyArray) -> NumpyArray:
        """(N, 2) black and white for an array of images. One image in unknown units refuses the array."""
        if images.dtype == np.uint8 and not self._has_small_integers:
            return np.broadcast_to(BYTES, (len(images), 2))
        spreads = self.spreads(images)
        if not np.isfinite(spreads).all():
            as_rows(images)  # names the row at fault
        ranges = [self._range(images.dtype, *spread) for spread in spreads.tolist()]
        if None in ranges:
            row = ranges.index(None)
            reason = self._outside(spreads[row, 0], spreads[row, 3])
            if len(images) == 1:
                raise UnreadableImage(reason)
            raise InputError(f"Cannot use image {row:,} of the array (counting from 0): {reason}.")
        low, high = spreads[:, 0].min(initial=np.inf), spreads[:, 3].max(initial=-np.inf)
        if len(images) >= MANY_IMAGES and 0 < high <= 1 and low >= 0 and (self.dimmest or 0) > 2:
            raise InputError(f"Cannot use the array: {self._outside(low, high)}.")
        return np.array(ranges).reshape(-1, 2)

    def file_range(self, samples: NumpyArray, full_scale: int | None) -> Range:
        """Black and white for the (H, W, 1 or 3) samples of a deep file that can hold up to `full_scale`."""
        low, dark, bright, high = spreads_of(samples[None])[0].tolist()
        if math.isnan(low):
            raise UnreadableImage("none of its values is a number")
        if found := self._range(samples.dtype, low, dark, bright, high):
            return found
        if (self.black, self.white) in CONVENTIONS and full_scale and high - low > full_scale / 4:
            return 0.0, full_scale  # a photo that was saved in 16 bits, for a model of ordinary photos
        raise UnreadableImage(self._outside(low, high))

    def spreads(self, images: NumpyArray) -> NumpyArray:
        """`spreads_of` the chosen bands, a block at a time."""
        spans = blocks(len(images), math.prod(images.shape[1:]))
        return np.concatenate([np.empty((0, 4)), *(spreads_of(self.chosen(images[rows])) for rows in spans)])

    @property
    def _has_small_integers(self) -> bool:
        return self.black == 0 and self.white < SMALL_WHITE

    def _range(
        self, dtype: np.dtype[Any], low: float, dark: float, bright: float, high: float
    ) -> Range | None:
        """The training images' range, a usual one if this image is plainly in that, or else None."""
        trained = self.black, self.white
        if dtype == np.uint8:
            return trained if self._has_small_integers and high <= self.white else BYTES
        if dtype.kind in "fb" and self.dimmest is None and self.black == 0:  # trained on whole numbers
            if holds(FRACTIONS, low, high):
                return FRACTIONS
            if low < -high / 2 and high < SMALL_WHITE:  # about zero, as standardised values are
                return None
        lowest, highest = self.reach or trained
        margin = FAR * (self.white - self.black)
        near = lowest - margin <= dark and bright <= highest + margin
        if near and lowest - margin / 2 <= bright and dark <= highest + margin / 2:  # the latter: not blank
            return trained
        whole_or_photo = dtype.kind in "iu" or trained in CONVENTIONS
        if whole_or_photo and abs(self.white) < SMALL_WHITE and low >= -high / 4 and 0 < high <= 255 * 1.25:
            return BYTES
        return None

    def _outside(self, low: float, high: float) -> str:
        return (
            f"it holds values from {low:g} to {high:g}, but the model was trained on images from "
            f"{self.black:g} to {self.white:g}. Scale it as the training images were, or give it in 8 bits"
        )

    def _over_white(self, rgba: NumpyArray) -> NumpyArray:
        colours, alpha = rgba[..., :3], rgba[..., 3:]
        if self.doubts_files and not is_opacity(alpha, colours, in_doubt=False):
            return colours
        return np.asarray(np.rint(255 - (255 - colours) * (alpha / 255)), np.uint8)


def spreads_of(images: NumpyArray) -> NumpyArray:
    """(N, 4): each image's lowest value, the two ends of its bulk, and its highest. Only numbers count."""
    values = images.reshape(len(images), -1)
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        rows = [row[kept] if kept.any() else None for row, kept in zip(values, finite, strict=True)]
        return np.array([[np.nan] * 4 if row is None else spreads_of(row[None])[0] for row in rows])
    judged = np.sort(evenly(values, JUDGED_VALUES), axis=1)
    tail = int(BULK * judged.shape[1])
    ends = values.min(axis=1), judged[:, tail], judged[:, -1 - tail], values.max(axis=1)
    return np.stack(ends, axis=1, dtype=np.float64)


def evenly(values: NumpyArray, most: int) -> NumpyArray:
    """Up to `most` of the columns, placed by the golden ratio so as to favour no band and no stripe."""
    if values.shape[1] <= most:
        return values
    return values[:, (np.arange(most) * (math.sqrt(5) - 1) / 2 % 1 * values.shape[1]).astype(np.intp)]


def holds(levels: Range, low: float, high: float, overshoot: float = OVERSHOOT) -> bool:
    """Whether values from `low` to `high` can be a picture in `levels`."""
    black, white = levels
    slack = (white - black) * overshoot
    centred = black == 0 and low < -high / 2 < 0  # about zero, as standardised values are
    return black - slack <= low and high <= white + slack and not centred


def to_bytes(samples: NumpyArray, ranges: Range | NumpyArray) -> NumpyArray:
    """`samples` as uint8, given black and white for all, or (N, 2) for each along the first axis.

    NaN is black.
    """
    ranges = np.broadcast_to(np.asarray(ranges, np.float64), (len(samples), 2))
    if samples.dtype == np.uint8 and (ranges == BYTES).all():
        return samples
    black, white = ranges.T.reshape(2, -1, *[1] * (samples.ndim - 1))
    result = np.empty(samples.shape, np.uint8)
    for rows in blocks(len(samples), math.prod(samples.shape[1:])):
        scaled = np.subtract(samples[rows], black[rows], dtype=np.float64) * (255 / (white - black)[rows])
        result[rows] = np.rint(np.fmin(np.fmax(scaled, 0), 255))
    return result


def power_above(peak: float) -> int:
    """The lowest of 1, 3, 15, 63, 255, 1023, 4095 and so on that `peak` does not pass."""
    bits = math.ceil(peak).bit_length()
    return 1 if peak <= 1 else (1 << (bits + bits % 2)) - 1
