"""TIFF files that Pillow would narrow to 8 bits, misread or refuse: deep ones, and those with extra bands."""

import math
from typing import IO, Any

import numpy as np
import tifffile
from PIL import ExifTags, Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from pixelfit.data.images.stored import MAX_PIXELS, StoredImage, UnreadableImage
from pixelfit.runtime.arrays import NumpyArray

MAX_SAMPLES = 4 * MAX_PIXELS  # over all bands: as many as in the largest RGBA image


def read_tiff(file: IO[bytes], pages_as_bands: bool) -> StoredImage | None:
    """The first image of a TIFF, or None if it is an ordinary one, which is left to Pillow."""
    tiff: Any = tifffile.TiffFile(file)
    page = tiff.pages.first
    if page.photometric not in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB):
        return None
    if not isinstance(page.bitspersample, int):  # packed colour, such as 5-6-5
        return None
    source, band_axis = _band_source(tiff, pages_as_bands)
    shape = list(source.shape)
    count = 1 if band_axis is None else shape.pop(band_axis)
    deep = page.bitspersample > 8
    if not deep and source is page and count == (3 if page.photometric == PHOTOMETRIC.RGB else 1):
        return None
    height, width = shape

    def samples() -> NumpyArray:
        if math.prod(source.shape) > MAX_SAMPLES:
            raise UnreadableImage(f"its {count} bands hold more values than the limit of {MAX_SAMPLES:,}")
        values: NumpyArray = source.asarray(maxworkers=1)
        if values.dtype.kind == "c":
            raise UnreadableImage("it holds complex numbers: save their magnitudes instead")
        return values[..., None] if band_axis is None else np.moveaxis(values, band_axis, 2)

    extra = page.extrasamples[0] if page.extrasamples else None
    marked_alpha = extra in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
    colours = None
    if count == 3 or page.photometric == PHOTOMETRIC.RGB:
        colours = 3
    elif count == 1 or (count == 2 and marked_alpha):
        colours = 1
    return StoredImage(
        size=(width, height),
        bands=count,
        colours=colours,
        samples=samples,
        exif=lambda: _exif(page.tags),
        profile=page.tags.valueof("InterColorProfile"),
        deep=deep,
        full_scale=(1 << page.bitspersample) - 1 if page.bitspersample <= 16 else None,
        has_alpha=marked_alpha,
        alpha_in_doubt=True,
        premultiplied=extra == EXTRASAMPLE.ASSOCALPHA,
        zero_is_white=page.photometric == PHOTOMETRIC.MINISWHITE,
    )


def _band_source(tiff: Any, pages_as_bands: bool) -> tuple[Any, int | None]:
    """The page or the series of pages that holds the first image, and the axis of its bands."""
    page = tiff.pages.first
    if "S" in page.axes:
        return page, page.axes.index("S")
    if (pages_as_bands or tiff.is_shaped) and (series := tiff.series[0]).ndim == 3:
        # tifffile and scikit-image save an (H, W, bands) array as H narrow pages, and note its shape.
        if tiff.is_shaped and series.shape[2] < min(series.shape[:2]):
            return series, 2
        if pages_as_bands:
            return series, 0
    return page, None


def _exif(tags: Any) -> Image.Exif:
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = int(tags.valueof("Orientation", 1))
    if taken := tags.valueof("ExifTag", {}).get("DateTimeOriginal"):
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
    return exif
