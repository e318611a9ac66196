"""The one way that an encoded image becomes pixels, in training and prediction alike."""

import math
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from pixelfit.data.images.colour import to_srgb
from pixelfit.data.images.containers import from_image, opened
from pixelfit.data.images.depth import fitting_white, to_bytes, white_for
from pixelfit.data.images.stored import Stored, UnreadableImage, band_indices, is_opacity
from pixelfit.data.items import Encoded
from pixelfit.runtime.arrays import Numbers
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import PathLike
from pixelfit.runtime.threads import stop_if_cancelled, stream_threads


class Decoded(NamedTuple):
    """An image as a viewer shows it."""

    image: Image.Image  # RGB, upright
    taken: float  # EXIF time in seconds, or NaN


class Header(NamedTuple):
    """What is known of an image before it is decoded."""

    width: int  # once upright
    height: int
    deep: bool  # more than 8 bits a sample, so that a white level applies


def read_image(path: PathLike, white_level: int | None = None) -> Numbers:
    """The upright (H, W, 3) uint8 pixels of an image file, as a viewer shows them on a white page.

    `white_level` is the value shown as white in an image of more than 8 bits: 4095 for 12-bit data
    in 16-bit files. By default it is the largest value that the file can hold.
    """
    if white_level is not None and not white_level > 0:
        raise InputError(f"white_level is {white_level}. It must be positive, as in 4095 for 12-bit data.")
    try:
        return np.array(decode(Path(path), white_level=white_level).image)
    except UnreadableImage as error:
        raise InputError(f"Cannot read {path}: {error.reason}.") from error


def decode(source: Encoded, at_least: int | None = None, white_level: int | None = None) -> Decoded:
    """Decode an image, perhaps at reduced size so long as both sides stay `at_least` that long."""
    if isinstance(source, np.ndarray):
        pixels = source if source.dtype == np.uint8 else to_bytes(source, (0, white_for(source, white_level)))
        return Decoded(to_srgb(Image.fromarray(pixels), None), math.nan)
    with opened(source) as stored:
        image = stored.image
        if image is None:
            image = _from_samples(stored, white_level)
        elif at_least and image.format in ("JPEG", "MPO"):  # a HEIC would give its thumbnail instead
            image.draft(None, (at_least, at_least))
        image.load()
        taken = _taken(stored)
        return Decoded(_upright(to_srgb(image, stored.profile), _orientation(stored)), taken)


def inspect(source: Encoded) -> Header:
    """An image's size and depth, from its header alone."""
    if isinstance(source, np.ndarray):
        return Header(source.shape[1], source.shape[0], source.dtype != np.uint8)
    with opened(source) as stored:
        width, height = stored.size[::-1] if _orientation(stored) > 4 else stored.size
        return Header(width, height, stored.deep)


def white_level(sources: Iterable[Encoded]) -> int | None:
    """The lowest white level that clips none of a set's deep images, or None if it has none."""

    def level(source: Encoded) -> int:
        stop_if_cancelled()
        if isinstance(source, np.ndarray):
            return 0 if source.dtype == np.uint8 else fitting_white(source)
        with suppress(UnreadableImage), opened(source) as stored:  # decoding it later names the reason
            return fitting_white(stored.samples()[..., : stored.colours]) if stored.deep else 0
        return 0

    remaining = iter(sources)
    batches = iter(lambda: list(islice(remaining, 16)), [])
    return max(stream_threads(lambda batch: max(map(level, batch)), batches), default=0) or None


def from_pillow(image: Image.Image) -> Numbers:
    """The upright samples of an image that the caller opened: uint8 RGB, or deep grey."""
    image.load()
    stored = from_image(image)
    shown = image if stored.deep else to_srgb(image, stored.profile)
    return np.asarray(_upright(shown.copy(), _orientation(stored)))


def _from_samples(stored: Stored, level: int | None) -> Image.Image:
    """The picture in 8 bits, with its opacity if it has any."""
    indices = band_indices(stored.bands, stored.colours, None)
    samples = stored.samples()
    colours = samples[..., indices]
    if stored.deep:
        colours = to_bytes(colours, (0, white_for(colours, level, stored.full_scale)))
    if stored.zero_is_white:
        colours = 255 - colours
    if stored.has_alpha and samples.shape[2] > len(indices):
        solid = 1 if samples.dtype.kind == "f" else np.iinfo(samples.dtype).max
        alpha = to_bytes(samples[..., len(indices)], (0, solid))
        if not stored.alpha_in_doubt or is_opacity(alpha, colours):
            if not stored.premultiplied:
                return Image.fromarray(np.dstack([colours, alpha]))
            colours = np.minimum(colours, alpha[..., None]) + (255 - alpha[..., None])
    return Image.fromarray(colours[..., 0] if len(indices) == 1 else colours)


def _orientation(stored: Stored) -> int:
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


def _taken(stored: Stored) -> float:
    """When the shutter fired, by the camera's clock. The time of the last edit does not count."""
    with suppress(Exception):
        if exif := stored.exif():
            text = exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
            return datetime.strptime(text[:19], "%Y:%m:%d %H:%M:%S").replace(tzinfo=UTC).timestamp()
    return math.nan
