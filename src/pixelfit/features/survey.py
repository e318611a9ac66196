"""What the training images have in common: size, colour and depth."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median

import numpy as np

from pixelfit.data.images.containers import UnreadableImage, opened
from pixelfit.data.images.decoding import inspect, white_level
from pixelfit.data.images.depth import BYTES, Range
from pixelfit.data.items import Encoded
from pixelfit.features.extraction import as_stack
from pixelfit.features.levels import fit_range
from pixelfit.runtime.arrays import Numbers

SMALL_SIDE = 64  # up to here an image is a thumbnail, whose own pixels are features enough
SAMPLE = 2000  # headers read, evenly spaced: reading all would add a third to the time for tiny files


@dataclass(frozen=True)
class Survey:
    """What extractors take from the training part."""

    small: bool  # whether the typical image is
    size: tuple[int, int] | None  # the height and width of all, if they are small and agree
    channels: int
    value_range: Range
    white_level: int | None


def survey(images: Numbers | Sequence[Encoded]) -> Survey:
    """Look over a stack of images, or over the headers of encoded ones."""
    if isinstance(images, np.ndarray):
        _, height, width, channels = as_stack(images).shape
        sizes, levels, white = [(height, width)], fit_range([images]), None
    else:
        headers = []
        for row in range(0, len(images), max(1, len(images) // SAMPLE)):
            with suppress(UnreadableImage):  # extraction names it
                headers.append(inspect(images[row]))
        sizes = [(header.height, header.width) for header in headers] or [(1, 1)]
        channels = 1 if all(map(_is_grey, images)) else 3
        levels, white = BYTES, None
        if any(header.deep for header in headers):
            levels = fit_range([image[None] for image in images if isinstance(image, np.ndarray)])
            white = white_level(image for image in images if not isinstance(image, np.ndarray))
    # Deep files and arrays of the same samples are the same pictures, whichever came first.
    if white and white > 255 and levels == BYTES:
        levels = (0.0, float(white))
    elif white is None and levels[0] == 0 and levels[1] > 255:
        white = round(levels[1])
    small = median(map(max, sizes)) <= SMALL_SIDE
    return Survey(small, sizes[0] if small and len(set(sizes)) == 1 else None, channels, levels, white)


def _is_grey(source: Encoded) -> bool:
    if isinstance(source, np.ndarray):
        return source.ndim == 2
    with suppress(UnreadableImage), opened(source) as stored:
        return stored.colours == 1
    return True
