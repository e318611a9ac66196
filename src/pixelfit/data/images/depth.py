"""Samples of more than 8 bits: reading all their bits, choosing a white level, and bringing them to bytes."""

import math
import sys
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import ExifTags, Image, ImageFile

from pixelfit.data.images.containers import UnreadableImage, layout, load, opened
from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import Numbers

Range: TypeAlias = tuple[float, float]  # the values of black and of white

BYTES: Range = (0.0, 255.0)
_TAG = ExifTags.Base
_OTHER_BYTE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def is_deep(file: ImageFile.ImageFile) -> bool:
    """Whether an image that is not yet loaded has more than 8 bits a sample."""
    return file.mode[0] in "IF" or layout(file)[:-1] in ("RGB;16", "RGBA;16", "RGBX;16") or _in_planes(file)


def deep_samples(file: ImageFile.ImageFile, source: Path | bytes) -> tuple[Numbers, Numbers | None]:
    """A deep image's (H, W) or (H, W, 3) samples, and its 8-bit opacity if it has any."""
    if file.mode[0] in "IF":
        load(file)
        samples, alpha = np.asarray(file), None
        if file.mode == "I" and _tags(file).get(_TAG.SampleFormat, (1,))[0] == 1:  # unsigned
            samples = samples.view(np.uint32)
    else:
        with opened(source) as again:
            high, low = _colour_bytes(file, low=False), _colour_bytes(again, low=True)
        samples = high[..., :3].astype(np.uint16) << 8 | low[..., :3]
        alpha = high[..., 3] if file.mode == "RGBA" else None
    if "transparency" in file.info:
        clear = np.atleast_3d(samples == file.info["transparency"]).all(axis=2)
        alpha = np.where(clear, np.uint8(0), np.uint8(255))
    return samples, alpha


def narrowed(file: ImageFile.ImageFile, source: Path | bytes, level: int | None) -> Image.Image:
    """A deep image in 8 bits, with `level` as white."""
    tags = _tags(file)
    if _in_planes(file) and file.info["compression"] != "raw" and level and level < 65535:
        raise UnreadableImage(  # Pillow gives only the high bytes of these, which would leave a few shades
            "its 16-bit colours are compressed plane by plane: save it interleaved or uncompressed"
        )
    samples, alpha = deep_samples(file, source)
    bits = tags.get(_TAG.BitsPerSample, (16,))[0]
    pixels = to_bytes(samples, (0, white_for(samples, level, (1 << bits) - 1 if bits <= 16 else None)))
    if tags.get(_TAG.PhotometricInterpretation) == 0:  # zero is white
        pixels = 255 - pixels
    return Image.fromarray(pixels if alpha is None else np.dstack([pixels, alpha]))


def fitting_white(samples: Numbers) -> int:
    """The lowest white level that clips no sample: 255, 1023, 4095, 16383, 65535 and so on.

    Floats may also have 1, 3, 15 or 63.
    """
    if samples.dtype.kind == "f":
        peak = int(np.ceil(samples.max(initial=0, where=np.isfinite(samples))))
    else:
        peak = max(255, int(samples.max(initial=0)))
    bits = peak.bit_length()
    return 1 if peak <= 1 else (1 << (bits + bits % 2)) - 1


def white_for(samples: Numbers, level: int | None, full_scale: int | None = None) -> int:
    """The white level for one image of a set whose own is `level`. Floats in 0..1 and integers share none."""
    own = fitting_white(samples)
    if level is None or (level == 1 and samples.dtype.kind != "f"):
        return full_scale or (65535 if samples.dtype == np.uint16 else own)
    return 1 if own == 1 and level >= 255 else level


def to_bytes(samples: Numbers, levels: Range) -> Numbers:
    """`samples` as uint8, with `levels` at 0 and 255. NaN is black."""
    if samples.dtype == np.uint8 and levels == BYTES:
        return samples
    black, white = levels
    result = np.empty(samples.shape, np.uint8)
    for rows in blocks(len(samples), math.prod(samples.shape[1:])):
        scaled = np.subtract(samples[rows], black, dtype=np.float64) * (255 / (white - black))
        result[rows] = np.rint(np.fmin(np.fmax(scaled, 0), 255))
    return result


def _colour_bytes(file: ImageFile.ImageFile, low: bool) -> Numbers:
    """Pillow keeps the high byte of 16-bit colour. Told the other byte order, it keeps the low one."""

    def told(stored: str) -> str:
        if len(stored) == 1:  # a plane of a TIFF, which Pillow would take for 8 bits
            stored += ";16L" if _tags(file).prefix == b"II" else ";16B"
        return stored[:-1] + _OTHER_BYTE_ORDER[stored[-1]] if low else stored

    file.tile = [
        tile._replace(
            args=(told(args[0]), *args[1:]) if isinstance(args := tile.args, tuple) else told(str(args))
        )
        for tile in file.tile
    ]
    load(file)
    return np.asarray(file)


def _in_planes(file: ImageFile.ImageFile) -> bool:
    """Whether this is a TIFF of 16-bit colour, stored one channel after another."""
    tags = _tags(file)
    planar = tags.get(_TAG.PlanarConfiguration) == 2
    return planar and file.mode in ("RGB", "RGBA") and tags[_TAG.BitsPerSample][0] == 16


def _tags(image: Image.Image) -> Any:
    return getattr(image, "tag_v2", {})
