"""Opening an encoded image as far as its header, in the listed formats and no others."""

import io
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from PIL import Image, ImageFile

from pixelfit.runtime.errors import InputError

MAX_PIXELS = 300_000_000  # half as much again as the largest phone sensor
_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
    | {".pbm", ".pgm", ".ppm", ".pnm", ".avif", ".jp2", ".j2k", ".jpf", ".jpx", ".heic", ".heif", ".hif"}
)
FORMAT_NAMES = "JPEG, PNG, WebP, TIFF, BMP, GIF, PNM, AVIF, JPEG 2000 or HEIC"
_PLUGINS = ("Png", "Jpeg", "Tiff", "WebP", "Bmp", "Gif", "Ppm", "Jpeg2K", "Avif", "Heif")


class UnreadableImage(InputError):
    """An image that cannot become pixels."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


@contextmanager
def opened(source: Path | bytes) -> Iterator[ImageFile.ImageFile]:
    """The first page of an image, not yet decoded. Any failure inside the block is an `UnreadableImage`."""
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            image = _identify(file)
            if image.width * image.height > MAX_PIXELS:
                raise UnreadableImage(
                    f"it has {image.width:,} × {image.height:,} pixels, and the limit is {MAX_PIXELS:,}"
                )
            yield image
    except UnreadableImage:
        raise
    except Image.DecompressionBombError as error:  # from inside the WebP and GIF openers
        raise UnreadableImage("it has more pixels than Pillow reads in this format") from error
    except MemoryError as error:
        raise UnreadableImage("its pixels do not fit in memory") from error
    except Exception as error:  # Pillow's decoders raise a dozen types for a damaged file
        damaged = f"it is cut off, damaged or of a rare kind ({str(error).strip()})"
        reason = getattr(error, "strerror", None) or damaged
        raise UnreadableImage(reason[0].lower() + reason[1:]) from error


def load(image: ImageFile.ImageFile) -> None:
    """Decode an image that `opened` gave."""
    if image.format == "TIFF" and image.width * image.height > (Image.MAX_IMAGE_PIXELS or MAX_PIXELS):
        tags = image.tag_v2  # type: ignore[attr-defined]
        # Pillow applies its own limit to a TIFF when it allocates the pixels.
        image.im = Image.new(image.mode, (tags[256], tags[257])).im
    image.load()


def layout(image: ImageFile.ImageFile) -> str:
    """Pillow's name for how the samples are stored, known only until they are loaded."""
    arguments = image.tile[0].args if image.tile else ""
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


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


def _identify(file: IO[bytes]) -> ImageFile.ImageFile:
    # `Image.open` would refuse 180 megapixels, and its limit can be lifted only for the whole process.
    prefix = file.read(16)
    failure = None
    for name in _PLUGINS:
        factory, accepts = _plugin(name)
        if accepts(prefix) is True:
            file.seek(0)
            try:
                return factory(file, "")
            except (SyntaxError, IndexError, TypeError, struct.error) as error:
                failure = error  # AVIF and HEIC share a signature, so a later plugin may still read it
    if failure:
        raise failure
    if not prefix:
        raise UnreadableImage("the file is empty")
    if prefix.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        raise UnreadableImage("it is a web page or other markup, not an image")
    raise UnreadableImage(f"it is not a {FORMAT_NAMES} image")


@cache
def _plugin(name: str) -> tuple[Callable[..., ImageFile.ImageFile], Any]:
    """A format's opener, and its test of a file's first bytes."""
    if name == "Heif":
        return _open_heif, lambda prefix: prefix[4:8] == b"ftyp"
    import_module(f"PIL.{name}ImagePlugin")
    return Image.OPEN[name.upper().replace("2K", "2000")]


def _open_heif(file: IO[bytes], name: str) -> ImageFile.ImageFile:
    from pillow_heif import HeifImageFile

    image: ImageFile.ImageFile = HeifImageFile(file, name)
    return image
