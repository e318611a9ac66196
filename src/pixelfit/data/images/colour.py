"""From whatever a file stores to the 8-bit sRGB that a viewer shows on a white page."""

import io
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from pixelfit.runtime.arrays import NumpyArray

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

# HEIC's `nclx` box names its primaries and its transfer curve by their numbers in ITU-T H.273.
_D65 = (0.3127, 0.3290)
_SRGB_PRIMARIES = ((0.64, 0.33), (0.30, 0.60), (0.15, 0.06))
_PRIMARIES = {
    5: ((0.64, 0.33), (0.29, 0.60), (0.15, 0.06)),  # PAL
    6: ((0.630, 0.340), (0.310, 0.595), (0.155, 0.070)),  # NTSC
    9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),  # BT.2020
    11: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),  # DCI P3
    12: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),  # Display P3
}
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0}
_PQ, _HLG = 16, 18
_PQ_WHITE, _HLG_WHITE = 0.0203, 0.265  # the light of white paper in each, by ITU-R BT.2408


def profile_of(image: Image.Image) -> bytes | None:
    """The ICC profile that an image carries, or one that stands for its `nclx` box."""
    if (profile := image.info.get("icc_profile")) or not (nclx := image.info.get("nclx_profile")):
        return profile
    return _nclx_profile(nclx["color_primaries"], nclx["transfer_characteristics"])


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


@lru_cache(maxsize=32)
def _nclx_profile(primaries: int, transfer: int) -> bytes | None:
    """None for sRGB itself."""
    if primaries not in _PRIMARIES and transfer not in (*_GAMMAS, _PQ, _HLG):
        return None
    from imagecodecs import cms_profile

    corners = _PRIMARIES.get(primaries, _SRGB_PRIMARIES)
    return cms_profile(
        "rgb",
        whitepoint=(*_D65, 1.0),
        primaries=[value for x, y in corners for value in (x, y, 1.0)],
        transferfunction=np.rint(65535 * _light(np.linspace(0, 1, 256), transfer).clip(0, 1)).astype(
            np.uint16
        ),
    )


def _light(signal: NumpyArray, transfer: int) -> NumpyArray:
    """The light shown for each signal in 0..1, with white at 1. Viewers take video's curve for sRGB's."""
    if transfer in _GAMMAS:
        return np.asarray(signal ** _GAMMAS[transfer])
    if transfer == _PQ:
        root = signal ** (1 / 78.84375)
        light = (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
        return np.asarray(light / _PQ_WHITE)
    if transfer == _HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return (np.where(signal <= 0.5, signal**2 / 3, bright) / _HLG_WHITE) ** 1.2
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
