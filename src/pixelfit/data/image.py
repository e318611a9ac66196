"""The one way that an encoded image becomes pixels, in training and prediction alike."""

import math
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageFile

from pixelfit.data.colour import fitting_white, to_8_bits, to_srgb
from pixelfit.data.containers import UnreadableImage as UnreadableImage
from pixelfit.data.containers import load, opened
from pixelfit.data.dataset import Encoded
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
_OTHER_BYTE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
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
        pixels = source if source.dtype == np.uint8 else to_8_bits(source, _white(source, white_level))
        return Decoded(to_srgb(Image.fromarray(pixels), None), math.nan)
    with opened(source) as file:
        profile = file.info.get("icc_profile")
        image: Image.Image = file
        if _is_deep(file):
            image = _narrow(file, source, white_level)
        else:
            if at_least:
                file.draft(None, (at_least, at_least))
            if file.format == "PNG" and "transparency" in file.info and _layout(file) in _KEY_SCALES:
                file.info["transparency"] *= _KEY_SCALES[_layout(file)]
            load(file)
        return Decoded(_upright(to_srgb(image, profile), file), _taken(file))


def inspect(source: Encoded) -> Header:
    """An image's size and depth, from its header alone."""
    if isinstance(source, np.ndarray):
        return Header(source.shape[1], source.shape[0], source.dtype != np.uint8)
    with opened(source) as file:
        width, height = file.size[::-1] if _orientation(file) > 4 else file.size
        return Header(width, height, _is_deep(file))


def white_level(sources: Iterable[Encoded]) -> int | None:
    """The lowest white level that clips none of a set's deep images, or None if it has none."""

    def level(source: Encoded) -> int:
        stop_if_cancelled()
        if isinstance(source, np.ndarray):
            return 0 if source.dtype == np.uint8 else fitting_white(source)
        with suppress(UnreadableImage), opened(source) as file:  # decoding it later names the reason
            return fitting_white(_samples(file, source)[0]) if _is_deep(file) else 0
        return 0

    remaining = iter(sources)
    batches = iter(lambda: list(islice(remaining, 16)), [])
    return max(stream_threads(lambda batch: max(map(level, batch)), batches), default=0) or None


def from_pillow(image: Image.Image) -> Numbers:
    """The upright samples of an image that the caller opened: uint8 RGB, or deep grey."""
    image.load()
    shown = image if image.mode[0] in "IF" else to_srgb(image, image.info.get("icc_profile"))
    return np.asarray(_upright(shown, image))


def _layout(file: ImageFile.ImageFile) -> str:
    """Pillow's name for how the samples are stored, known only until they are loaded."""
    arguments = file.tile[0].args if file.tile else ""
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _is_deep(file: ImageFile.ImageFile) -> bool:
    return file.mode[0] in "IF" or _layout(file)[:-1] in ("RGB;16", "RGBA;16", "RGBX;16")


def _samples(file: ImageFile.ImageFile, source: Path | bytes) -> tuple[Numbers, Numbers | None]:
    """A deep image's (H, W) or (H, W, 3) samples, and its 8-bit opacity if it has any."""
    layout, unsigned = _layout(file), _tiff_tags(file).get(_TAG.SampleFormat, (1,))[0] == 1
    load(file)
    samples, alpha = np.asarray(file), None
    if samples.ndim == 3:
        # Pillow keeps the high byte of 16-bit colour. Told the other byte order, it keeps the low one.
        swapped = layout[:-1] + _OTHER_BYTE_ORDER[layout[-1]]
        with opened(source) as again:
            again.tile = [
                tile._replace(args=(swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped)
                for tile in again.tile
            ]
            load(again)
        alpha = samples[..., 3] if file.mode == "RGBA" else None
        samples = samples[..., :3].astype(np.uint16) << 8 | np.asarray(again)[..., :3]
    elif file.mode == "I" and unsigned:
        samples = samples.view(np.uint32)
    if "transparency" in file.info:
        clear = np.atleast_3d(samples == file.info["transparency"]).all(axis=2)
        alpha = np.where(clear, np.uint8(0), np.uint8(255))
    return samples, alpha


def _narrow(file: ImageFile.ImageFile, source: Path | bytes, level: int | None) -> Image.Image:
    """A deep image in 8 bits."""
    samples, alpha = _samples(file, source)
    tags = _tiff_tags(file)
    bits = tags.get(_TAG.BitsPerSample, (16,))[0]
    pixels = to_8_bits(samples, _white(samples, level, (1 << bits) - 1 if bits <= 16 else None))
    if tags.get(_TAG.PhotometricInterpretation) == 0:  # zero is white
        pixels = 255 - pixels
    return Image.fromarray(pixels if alpha is None else np.dstack([pixels, alpha]))


def _white(samples: Numbers, level: int | None, full_scale: int | None = None) -> int:
    """The white level for one image. Floats in 0..1 and integers never share one."""
    own = fitting_white(samples)
    if level is None or (level == 1 and samples.dtype.kind != "f"):
        return full_scale or (65535 if samples.dtype == np.uint16 else own)
    return 1 if own == 1 and level >= 255 else level


def _tiff_tags(image: Image.Image) -> Any:
    return getattr(image, "tag_v2", {})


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
