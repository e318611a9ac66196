"""From whatever a file stores to the 8-bit sRGB that a viewer shows on a white page."""

import io
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import Numbers

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """An 8-bit image of any mode as RGB, through its ICC profile and over white."""
    alpha = None
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode in ("1", "L", "LA") else "RGBA")
        alpha = image.getchannel("A")
        image = image.convert(image.mode[:-1])
    if image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("RGB")
    if isinstance(profile, bytes) and (transform := _transform(profile, image.mode)):
        image = transform.apply(image)
    if alpha is not None:
        page = Image.new("RGB", image.size, "white")
        page.paste(image, mask=alpha)
        return page
    return image if image.mode == "RGB" else image.convert("RGB")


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


def to_8_bits(samples: Numbers, white: int) -> Numbers:
    """(H, W) or (H, W, C) samples from 0 to `white`, as uint8. NaN is black."""
    result = np.empty(samples.shape, np.uint8)
    for rows in blocks(len(samples), samples[0].size):
        scaled = np.multiply(samples[rows], 255 / white, dtype=np.float64)
        result[rows] = np.rint(np.fmin(np.fmax(scaled, 0), 255))
    return result


@lru_cache(maxsize=32)
def _transform(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    """None for sRGB itself. Viewers also ignore a profile that is broken or made for another mode."""
    from PIL import ImageCms

    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        name = source.profile.profile_description or ""
        if name.startswith("sRGB") and "linear" not in name.lower():
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None
