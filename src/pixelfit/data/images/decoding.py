"""The one way that an encoded image becomes pixels, in training and prediction alike."""

import math
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from pixelfit.data.dataset import Encoded
from pixelfit.data.images.colour import to_srgb
from pixelfit.data.images.containers import UnreadableImage, layout, load, opened
from pixelfit.data.images.depth import deep_samples, fitting_white, is_deep, narrowed, to_bytes, white_for
from pixelfit.runtime.arrays import Numbers
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import PathLike
from pixelfit.runtime.threads import stop_if_cancelled, stream_threads

_TAG = ExifTags.Base
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_KEY_SCALES = {"L;2": 85, "L;4": 17}  # Pillow widens these PNG samples to 8 bits, but not the transparent one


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
    with opened(source) as file:
        profile = file.info.get("icc_profile")
        image: Image.Image = file
        if is_deep(file):
            image = narrowed(file, source, white_level)
        else:
            if at_least:
                file.draft(None, (at_least, at_least))
            if file.format == "PNG" and "transparency" in file.info and layout(file) in _KEY_SCALES:
                file.info["transparency"] *= _KEY_SCALES[layout(file)]
            load(file)
        return Decoded(_upright(to_srgb(image, profile), file), _taken(file))


def inspect(source: Encoded) -> Header:
    """An image's size and depth, from its header alone."""
    if isinstance(source, np.ndarray):
        return Header(source.shape[1], source.shape[0], source.dtype != np.uint8)
    with opened(source) as file:
        width, height = file.size[::-1] if _orientation(file) > 4 else file.size
        return Header(width, height, is_deep(file))


def white_level(sources: Iterable[Encoded]) -> int | None:
    """The lowest white level that clips none of a set's deep images, or None if it has none."""

    def level(source: Encoded) -> int:
        stop_if_cancelled()
        if isinstance(source, np.ndarray):
            return 0 if source.dtype == np.uint8 else fitting_white(source)
        with suppress(UnreadableImage), opened(source) as file:  # decoding it later names the reason
            return fitting_white(deep_samples(file, source)[0]) if is_deep(file) else 0
        return 0

    remaining = iter(sources)
    batches = iter(lambda: list(islice(remaining, 16)), [])
    return max(stream_threads(lambda batch: max(map(level, batch)), batches), default=0) or None


def from_pillow(image: Image.Image) -> Numbers:
    """The upright samples of an image that the caller opened: uint8 RGB, or deep grey."""
    image.load()
    shown = image if image.mode[0] in "IF" else to_srgb(image, image.info.get("icc_profile"))
    return np.asarray(_upright(shown, image))


def _orientation(image: Image.Image) -> int:
    if image.format != "TIFF":  # Pillow turns a TIFF itself
        with suppress(Exception):  # broken metadata does not spoil the picture
            return int(Image.Image.getexif(image).get(_TAG.Orientation, 1))  # PNG's own method would decode
    return 1


def _upright(image: Image.Image, file: Image.Image) -> Image.Image:
    turn = _TURNS.get(_orientation(file))
    return image if turn is None else image.transpose(turn)


def _taken(file: Image.Image) -> float:
    """When the shutter fired, by the camera's clock. The time of the last edit does not count."""
    with suppress(Exception):
        if exif := file.getexif():
            text = exif.get_ifd(ExifTags.IFD.Exif)[_TAG.DateTimeOriginal]
            return datetime.strptime(text[:19], "%Y:%m:%d %H:%M:%S").replace(tzinfo=UTC).timestamp()
    return math.nan
