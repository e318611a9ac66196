"""Opening an encoded image as far as its header, in the listed formats and no others."""

import io
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, PngImagePlugin, UnidentifiedImageError

from pixelfit.data.images.colour import profile_of
from pixelfit.data.images.stored import MAX_PIXELS, StoredImage
from pixelfit.data.images.stored import UnreadableImage as UnreadableImage
from pixelfit.runtime.arrays import NumpyArray

_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
    | {".pbm", ".pgm", ".ppm", ".pnm", ".avif", ".jp2", ".j2k", ".jpf", ".jpx", ".heic", ".heif", ".hif"}
)
FORMAT_NAMES = "JPEG, PNG, WebP, TIFF, BMP, GIF, PNM, AVIF, JPEG 2000 or HEIC"
_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF")
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PNG_DEPTH_AT = 24  # the byte of a PNG that gives its bits a sample

# A file that cannot be read is reported once, by us. A program that has set up logging still gets the logs.
for library in ("tifffile", "imagecodecs", "PIL"):
    logging.getLogger(library).addHandler(logging.NullHandler())


@contextmanager
def opened(source: Path | bytes, pages_as_bands: bool = False) -> Iterator[StoredImage]:
    """The first page of an image, not yet decoded. Any failure inside the block is an `UnreadableImage`."""
    try:
        with _RAISED_LIMITS, io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            stored = _identify(file, pages_as_bands)
            width, height = stored.size
            if width * height > MAX_PIXELS:
                raise UnreadableImage(
                    f"it has {width:,} × {height:,} pixels, and the limit is {MAX_PIXELS:,}"
                )
            yield stored
    except UnreadableImage:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise UnreadableImage(f"it has too many pixels, and the limit is {MAX_PIXELS:,}") from error
    except MemoryError as error:
        raise UnreadableImage("its pixels do not fit in memory") from error
    except Exception as error:  # the decoders raise a dozen types for a damaged file
        damaged = f"it is cut off, damaged or of a rare kind ({str(error).strip()})"
        reason = getattr(error, "strerror", None) or damaged
        raise UnreadableImage(reason[0].lower() + reason[1:]) from error


def has_image_suffix(name: str) -> bool:
    """Whether a file's name says that it is an image."""
    return name[name.rfind(".") :].lower() in _SUFFIXES


def is_image(path: Path) -> bool:
    """Whether a file's header is that of an image, whatever its name says."""
    try:
        with opened(path):
            return True
    except UnreadableImage:
        return False


def from_image(image: Image.Image) -> StoredImage:
    """What Pillow knows of an image that it has opened."""
    deep = image.mode[0] in "IF"
    grey = deep or image.mode in ("1", "L", "LA")
    has_alpha = image.has_transparency_data
    mode = image.mode if deep else ("L" if grey else "RGB") + "A" * has_alpha
    return StoredImage(
        size=image.size,
        bands=(1 if grey else 3) + has_alpha,
        colours=1 if grey else 3,
        samples=lambda: np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode))),
        exif=lambda: _header_exif(image),
        upright=image.format == "TIFF",
        image=None if deep else image,
        profile=profile_of(image),
        deep=deep,
        has_alpha=has_alpha,
        full_scale=65535 if deep and image.mode != "F" else None,
    )


def _header_exif(image: Image.Image) -> Image.Exif:
    if image.format != "PNG":
        return image.getexif()
    stand_in = Image.new("1", (1, 1))  # asked itself, a PNG decodes its pixels to look behind them
    stand_in.info = image.info
    return stand_in.getexif()


def _identify(file: IO[bytes], pages_as_bands: bool) -> StoredImage:
    start = file.read(32)
    if start.startswith(_TIFF_SIGNATURES):
        from pixelfit.data.images.tiff import read_tiff

        file.seek(0)
        if stored := read_tiff(file, pages_as_bands):
            return stored
    try:
        image = Image.open(file, formats=_PILLOW_FORMATS)
    except UnidentifiedImageError:
        if start[4:8] != b"ftyp":
            raise UnreadableImage(_what_else(start)) from None
        from pillow_heif import HeifImageFile  # registering it would change what the host program opens

        file.seek(0)
        image = HeifImageFile(file)
    stored = from_image(image)
    return _exact_png(stored, file, start[_PNG_DEPTH_AT]) if image.format == "PNG" else stored


def _exact_png(stored: StoredImage, file: IO[bytes], depth: int) -> StoredImage:
    """Pillow narrows 16-bit colour, and some versions miss the transparent grey of 2 or 4 bits."""
    if not (depth == 16 or (depth in (2, 4) and stored.bands == 2)):
        return stored

    def samples() -> NumpyArray:
        from imagecodecs import png_decode

        file.seek(0)
        values = np.atleast_3d(png_decode(file.read()))
        # Pillow presents deep grey with alpha as RGBA.
        return values[..., [0, 0, 0, 1]] if (values.shape[2], stored.bands) == (2, 4) else values

    deep = depth == 16
    return replace(stored, samples=samples, image=None, deep=deep, full_scale=65535 if deep else 255)


def _what_else(start: bytes) -> str:
    if not start:
        return "the file is empty"
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return "it is a web page or other markup, not an image"
    return f"it is not a {FORMAT_NAMES} image, or its header is damaged"


class _RaisedLimits:
    """Pillow's limits are set for the whole process, so they are ours only while a thread has a file open.

    Its own would refuse a 200-megapixel photo, and a PNG with more than 1 MB of text.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open_files = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._open_files:
                self._before = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
                if Image.MAX_IMAGE_PIXELS is not None:
                    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
                PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
            self._open_files += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._open_files -= 1
            if not self._open_files:
                Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = self._before


_RAISED_LIMITS = _RaisedLimits()
