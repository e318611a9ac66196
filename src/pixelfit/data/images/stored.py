"""What an image file holds, whichever library reads it, and which of its bands make the picture."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from PIL import Image

from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError

Bands: TypeAlias = tuple[int, ...]  # three for colour or one for grey, numbered from 1

MAX_PIXELS = 300_000_000  # half as much again as the largest phone sensor
FAINT = 64  # nobody makes a picture that is at least three quarters transparent all over


class UnreadableImage(InputError):
    """An image that cannot become pixels."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class WrongBands(UnreadableImage):
    """An image whose bands have yet to be chosen, or that lacks the chosen ones."""


@dataclass(frozen=True, kw_only=True)
class StoredImage:
    """An open image file, read as far as its header."""

    size: tuple[int, int]  # width and height, before any EXIF turn
    bands: int
    colours: int | None  # how many of the first bands are the picture: 1 or 3, or None if it does not say
    samples: Callable[[], NumpyArray]  # decodes (H, W, bands) values, with all their bits
    exif: Callable[[], Image.Exif]
    upright: bool = False  # the reader has made the EXIF turn already
    image: Image.Image | None = None  # present where Pillow shows the file as it should be shown
    profile: bytes | None = None  # ICC
    deep: bool = False  # more than 8 bits a sample, so that levels apply
    full_scale: int | None = None  # the largest value that a sample of up to 16 bits can hold
    has_alpha: bool = False  # the band after the colours is marked as opacity
    alpha_in_doubt: bool = False  # the format's writers put that mark on any fourth band
    premultiplied: bool = False  # the colours are already multiplied by the opacity
    zero_is_white: bool = False


def are_bands(numbers: Sequence[object]) -> bool:
    """Whether these are one or three band numbers."""
    return len(numbers) in (1, 3) and all(type(number) is int and number >= 1 for number in numbers)


def band_indices(count: int, colours: int | None, bands: Bands | None) -> list[int]:
    """Where the picture lies among `count` bands: at the chosen `bands`, or else in the first `colours`."""
    has = f"it has {count} band{'s' * (count > 1)}"
    if bands is None:
        if colours is None:
            example = "4,3,2" if count > 3 else "1"
            raise WrongBands(
                f"{has}: choose three as red, green and blue, or one as grey, as in --bands {example}"
            )
        return list(range(colours))
    if max(bands) > count:
        raise WrongBands(f"{has}, but --bands {','.join(map(str, bands))} needs {max(bands)}")
    return [band - 1 for band in bands]


def is_opacity(alpha: NumpyArray, colours: NumpyArray, in_doubt: bool) -> bool:
    """Whether an 8-bit band that is marked as alpha is one, rather than a measurement such as infrared.

    A mark that is `in_doubt` is believed only of a cut-out or a drawing, which is clear or solid over most of
    its area, and solid somewhere. Where the colours are blank, the picture can only be in the alpha.
    """
    solid, clear = np.count_nonzero(alpha == 255), np.count_nonzero(alpha == 0)
    believed = solid and 2 * (solid + clear) >= alpha.size if in_doubt else alpha.max() >= FAINT
    return bool(believed or (colours == colours[0, 0]).all())
