"""The one way that an encoded image becomes pixels, in training and prediction alike."""

import math
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from pixelfit.data.images.colour import to_srgb
from pixelfit.data.images.containers import from_image, opened
from pixelfit.data.images.levels import Levels, to_bytes
from pixelfit.data.images.nominal import NominalLevels
from pixelfit.data.images.stored import FAINT, Bands, StoredImage, UnreadableImage, band_indices, is_opacity
from pixelfit.data.items import Encoded, Request
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import PathLike

AS_VIEWED = NominalLevels()
# The sides of the boxes in which a large image is averaged. Only for powers of two does every version of
# Pillow round the same way.
BOX_SIDES = (1, 2, 4, 8, 16, 32, 64)


class Decoded(NamedTuple):
    """An image as a viewer shows it."""

    image: Image.Image  # RGB, upright
    taken: float  # EXIF time in seconds, or NaN


class Header(NamedTuple):
    """What is known of an image before it is decoded."""

    width: int  # once upright
    height: int
    deep: bool  # more than 8 bits a sample, so that levels apply
    grey: bool


def read_image(
    path: PathLike,
    white_level: float | None = None,
    bands: Bands | None = None,
    black_level: float = 0,
) -> NumpyArray:
    """The upright (H, W, 3) uint8 pixels of an image file, as a viewer shows them on a white page.

    `white_level` and `black_level` are the values shown as white and black in an image of more than 8 bits:
    4095 and 0 for 12-bit data in 16-bit files. By default white is the largest value that the file can hold.
    `bands` are three bands to show as red, green and blue, or one to show as grey, numbered from 1.
    """
    if white_level is not None and not white_level > black_level:
        raise InputError(
            f"white_level is {white_level}. It must be above black, which is {black_level}, as in 4095 for "
            "12-bit data."
        )
    levels = NominalLevels(bands=Request(bands=bands).bands, white_level=white_level, black_level=black_level)
    try:
        return np.array(decode(Path(path), levels=levels).image)
    except UnreadableImage as error:
        raise InputError(f"Cannot read {path}: {error.reason}.") from error


def decode(
    source: Encoded, at_least: int | None = None, levels: Levels = AS_VIEWED, exact: bool = False
) -> Decoded:
    """Decode an image, perhaps at reduced size so long as both sides stay `at_least` that long.

    The quick way has a JPEG's own decoder reduce it. The `exact` way gives the whole image, `boxed`.
    """
    if isinstance(source, np.ndarray):
        pixels = levels.pictures(source[None], levels.ranges(source[None]))[0]
        return Decoded(boxed(to_srgb(as_image(pixels), None), at_least if exact else None), math.nan)
    with opened(source, pages_as_bands=levels.bands is not None) as stored:
        image = stored.image
        if image is None or levels.bands or _is_faint(image):
            image = _from_samples(stored, levels)
        elif at_least and not exact and image.format in ("JPEG", "MPO"):  # a HEIC would give its thumbnail
            image.draft(None, (at_least, at_least))
        image.load()
        taken, orientation = _taken(stored), _orientation(stored)
        image = to_srgb(image, None if levels.bands else stored.profile)
        if not (exact and at_least):
            return Decoded(_upright(image, orientation), taken)
        if not any(side % _box_side(side, at_least) for side in image.size):
            image = boxed(image, at_least)  # the same boxes whichever way up, and far less to turn
        return Decoded(boxed(_upright(image, orientation), at_least), taken)


def boxed(image: Image.Image, at_least: int | None) -> Image.Image:
    """The means of the largest boxes that leave each side `at_least` that long. A partial box is dropped."""
    across, down = (_box_side(side, at_least) if at_least else 1 for side in image.size)
    if across == down == 1:
        return image
    return image.reduce((across, down), (0, 0, image.width // across * across, image.height // down * down))


def inspect(source: Encoded, levels: Levels = AS_VIEWED) -> Header:
    """An image's size and depth, from its header alone."""
    if isinstance(source, np.ndarray):
        grey = levels.chosen(source[None, :1, :1]).shape[3] == 1
        return Header(source.shape[1], source.shape[0], source.dtype != np.uint8, grey)
    with opened(source, pages_as_bands=levels.bands is not None) as stored:
        width, height = stored.size[::-1] if _orientation(stored) > 4 else stored.size
        return Header(width, height, stored.deep, len(_picture_bands(stored, levels)) == 1)


def deep_samples(source: Encoded, levels: Levels) -> NumpyArray | None:
    """The (H, W, 1 or 3) values that make an image's picture, or None if they have 8 bits or fewer."""
    if isinstance(source, np.ndarray):
        return None if source.dtype == np.uint8 else levels.chosen(source[None])[0]
    with opened(source, pages_as_bands=levels.bands is not None) as stored:
        return stored.samples()[..., _picture_bands(stored, levels)] if stored.deep else None


def from_pillow(image: Image.Image) -> NumpyArray:
    """The upright samples of an image that the caller opened: uint8 RGB, or deep grey."""
    try:
        image.load()
    except (AssertionError, AttributeError, ValueError) as error:  # by Pillow's version and way of closing
        raise InputError(
            "This Pillow image was closed before its pixels were read. Give it while it is open, or its path."
        ) from error
    stored = from_image(image)
    shown = _from_samples(stored, AS_VIEWED) if _is_faint(image) else image.copy()
    return np.asarray(
        _upright(shown if stored.deep else to_srgb(shown, stored.profile), _orientation(stored))
    )


def as_image(picture: NumpyArray) -> Image.Image:
    """An (H, W, C) uint8 picture as Pillow holds it."""
    return Image.fromarray(picture[..., 0] if picture.shape[-1] == 1 else picture)


def _box_side(side: int, at_least: int) -> int:
    return max(box for box in BOX_SIDES if box == 1 or box * at_least <= side)


def _is_faint(image: Image.Image) -> bool:
    return image.mode in ("LA", "RGBA") and not any(image.getchannel("A").histogram()[FAINT:])


def _picture_bands(stored: StoredImage, levels: Levels) -> list[int]:
    many = levels.doubts_files and stored.bands > 4  # writers mark the first three as RGB, whatever they are
    return band_indices(stored.bands, None if many else stored.colours, levels.bands)


def _from_samples(stored: StoredImage, levels: Levels) -> Image.Image:
    """The picture in 8 bits, with its opacity if it has any. Chosen bands have none."""
    indices = _picture_bands(stored, levels)
    samples = stored.samples()
    colours = samples[..., indices]
    if stored.deep:
        colours = to_bytes(colours, levels.file_range(colours, stored.full_scale))
    elif colours.dtype != np.uint8 or stored.full_scale not in (None, 255):  # signed, or of a few bits
        colours = to_bytes(colours, (0, stored.full_scale or 1))
    if stored.zero_is_white:
        colours = 255 - colours
    if stored.has_alpha and not levels.bands:
        alpha = to_bytes(
            samples[..., [len(indices)]], (0, 1 if samples.dtype.kind == "f" else stored.full_scale or 255)
        )
        if not levels.doubts_files or is_opacity(alpha, colours, stored.alpha_in_doubt):
            if not stored.premultiplied:
                return as_image(np.dstack([colours, alpha]))
            colours = np.minimum(colours, alpha) + (255 - alpha)
    return as_image(colours)


def _orientation(stored: StoredImage) -> int:
    with suppress(Exception):  # broken metadata does not spoil the picture
        return 1 if stored.upright else int(stored.exif().get(ExifTags.Base.Orientation, 1))
    return 1


def _upright(image: Image.Image, orientation: int) -> Image.Image:
    """`image` itself, after the turn that an EXIF orientation asks for."""
    if orientation != 1:
        image.getexif()[ExifTags.Base.Orientation] = orientation
        with suppress(Exception):  # after the turn, Pillow may fail to write odd metadata back
            ImageOps.exif_transpose(image, in_place=True)
    return image


def _taken(stored: StoredImage) -> float:
    """When the shutter fired, by the camera's clock. The time of the last edit does not count."""
    with suppress(Exception):
        if exif := stored.exif():
            text = exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
            return datetime.strptime(text[:19], "%Y:%m:%d %H:%M:%S").replace(tzinfo=UTC).timestamp()
    return math.nan
