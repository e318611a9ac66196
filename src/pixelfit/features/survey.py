"""What the training images have in common: size, colour and levels."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median

import numpy as np

from pixelfit.data.images.decoding import Header, inspect
from pixelfit.data.images.levels import Levels
from pixelfit.data.images.stored import Bands, UnreadableImage, WrongBands
from pixelfit.data.items import Encoded
from pixelfit.features.levels import fit_levels
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError

SMALL_SIDE = 64  # up to here an image is a thumbnail, whose own pixels are features enough
SAMPLE = 2000  # headers read, evenly spaced: reading all would add a third to the time for tiny files


@dataclass(frozen=True)
class Survey:
    """What extractors take from the training part."""

    small: bool  # whether the typical image is
    size: tuple[int, int] | None  # the height and width of all, if they are small and agree
    channels: int
    levels: Levels


def survey(images: NumpyArray | Sequence[Encoded], bands: Bands | None = None) -> Survey:
    """Look over a stack of images, or over the headers of encoded ones."""
    levels = Levels(bands=bands)
    is_array = isinstance(images, np.ndarray)
    headers = _headers(images[:1] if is_array else images, levels)
    if any(header.deep for header in headers):
        levels = fit_levels(images, bands)
    sizes = [(header.height, header.width) for header in headers] or [(1, 1)]
    small = median(map(max, sizes)) <= SMALL_SIDE
    grey = all(_is_grey(image, levels) for image in (images[:1] if is_array else images))
    return Survey(small, sizes[0] if small and len(set(sizes)) == 1 else None, 1 if grey else 3, levels)


def _headers(images: NumpyArray | Sequence[Encoded], levels: Levels) -> list[Header]:
    """A sample of the headers. Bands that do not suit most of the set stop the run, with one message."""
    headers = []
    complaints: Counter[str] = Counter()
    for row in range(0, len(images), max(1, len(images) // SAMPLE)):
        try:
            headers.append(inspect(images[row], levels))
        except WrongBands as error:
            complaints[error.reason] += 1
        except UnreadableImage:
            continue  # extraction names it
    if complaints.total() > len(headers):
        flatten = " To use every value as it is, flatten each row: X.reshape(len(X), -1)."
        raise InputError(
            f"Cannot make a picture of a typical image here: {complaints.most_common(1)[0][0]}."
            + flatten * isinstance(images, np.ndarray)
        )
    return headers


def _is_grey(source: Encoded, levels: Levels) -> bool:
    with suppress(UnreadableImage):
        return inspect(source, levels).grey
    return True
