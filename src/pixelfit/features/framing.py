"""Bringing a picture to the size and channels that an extractor takes."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from pixelfit.data.images.decoding import as_image, boxed
from pixelfit.runtime.arrays import NumpyArray

THUMBNAIL_SIDE = 16
LARGEST_FRAME = 1024  # pixels a side: twice the most that DINOv2 was trained on
FILTERS = {"bicubic": Image.Resampling.BICUBIC, "bilinear": Image.Resampling.BILINEAR}
USUAL_SIDE = 224  # frames up to this size share one decoding of a file, and so one thumbnail
LONGEST_RESIZED = 1 << 14  # a strip longer than this is never enlarged whole


@dataclass(frozen=True)
class Framing:
    """The whole picture resized to `height` × `width`; or, given `shorter`, its centre at that scale."""

    height: int
    width: int
    channels: int = 3
    shorter: int | None = None  # the length of the shorter side before the centre is cut out
    resample: str = "bicubic"
    stretch: bool = False  # whether the picture takes the frame's proportions before its centre is cut out
    # Whether a large image is decoded whole and averaged in boxes, which an exported file repeats exactly.
    # If not, as in descriptions of version 1, a JPEG's own decoder reduces it, and other images stay whole.
    exact: bool = True

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    @property
    def at_least(self) -> int | None:
        """How far a large image may be reduced before it is resized.

        With twice the pixels needed the frame is within a grey level or so of a plain resize's. The
        centre crop is there to repeat published figures, so it takes no short cut.
        """
        return None if self.shorter else 2 * max(USUAL_SIDE, self.height, self.width)

    def frame(self, image: Image.Image) -> NumpyArray:
        """The (height, width, channels) uint8 frame of an RGB or grey image."""
        image = boxed(image, self.at_least) if self.exact else image
        size, resample = (self.width, self.height), FILTERS[self.resample]
        if self.shorter:
            sides = size if self.stretch else image.size
            width, height = (self.shorter * side // min(sides) for side in sides)
            left, top = (width - self.width) // 2, (height - self.height) // 2
            window = (left, top, left + self.width, top + self.height)
            if max(width, height) <= LONGEST_RESIZED:
                image = _resize(image, (width, height), resample).crop(window)
            else:
                x, y = image.width / width, image.height / height
                image = image.resize(size, resample, (left * x, top * y, window[2] * x, window[3] * y))
        elif image.size != size:
            image = _resize(image, size, resample)
        mode = "RGB" if self.channels == 3 else "L"
        return np.asarray(image if image.mode == mode else image.convert(mode)).reshape(self.shape)

    def frames(self, pictures: NumpyArray) -> NumpyArray:
        """The frames of (N, H, W, C) uint8 pictures: those themselves, where they already fit."""
        if pictures.shape[1:] == self.shape and not self.shorter:
            return pictures
        return np.stack([self.frame(as_image(picture)) for picture in pictures])


def thumbnail(image: Image.Image, count: int = 1) -> NumpyArray:
    """(count, 16, 16, 3) uint8 averages of `count` pictures that lie one above another in `image`."""
    small = _resize(image, (THUMBNAIL_SIDE, THUMBNAIL_SIDE * count), Image.Resampling.BOX)
    small = small if small.mode == "RGB" else small.convert("RGB")
    return np.asarray(small).reshape(count, THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3)


def thumbnails(pictures: NumpyArray) -> NumpyArray:
    """Thumbnails of (N, H, W, C) uint8 pictures, in one resize: a box never spans two pictures."""
    return thumbnail(as_image(pictures.reshape(-1, *pictures.shape[2:])), len(pictures))


def _resize(image: Image.Image, size: tuple[int, int], resample: Image.Resampling) -> Image.Image:
    """Across, then down. Each pass rounds, and left to itself Pillow orders them by size and version."""
    if size[0] < image.width or image.height <= LONGEST_RESIZED:
        image = image.resize((size[0], image.height), resample)
    return image.resize(size, resample)
