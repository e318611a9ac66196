"""Histograms of oriented gradients (Dalal and Triggs 2005), joined to each cell's colour."""

import numpy as np

from pixelfit.features.extractor import ImageExtractor
from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import Numbers
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.threads import map_threads

CELL_SIDE = 8  # pixels in a cell, as in Dalal and Triggs
FEWEST_CELLS = 4  # along a side: smaller images get smaller cells


class Hog(ImageExtractor):
    """Gradient histograms and colour statistics."""

    kind = "hog"

    @property
    def n_features(self) -> int:
        return hog_width(*self.framing.shape)

    def embed(self, frames: Numbers) -> Numbers:
        return hog(frames)


def hog_cells(side: int) -> int:
    """How many cells share a side of an image."""
    return max(FEWEST_CELLS, side // CELL_SIDE)


def hog_width(height: int, width: int, channels: int) -> int:
    """36 values for each block of 2 × 2 cells, and a mean and a deviation for each cell and channel."""
    rows, columns = hog_cells(height), hog_cells(width)
    return 36 * (rows - 1) * (columns - 1) + 2 * channels * rows * columns


def hog(images: Numbers) -> Numbers:
    """(N, D) float32 features of (N, H, W) or (N, H, W, 3) uint8 images.

    First come the histograms, as `skimage.feature.hog` orders them: 9 directions, cells of about 8
    pixels, blocks of 2 × 2 cells, L2-Hys. Then each cell's mean and deviation of brightness and, for
    colour images, of the red-green and yellow-blue differences.
    """
    from pixelfit.features.hog_kernel import describe, direction_bins  # imports Numba

    if images.dtype != np.uint8 or images.ndim < 3 or images.shape[3:] not in ((), (1,), (3,)):
        raise InputError(f"hog takes (N, H, W) or (N, H, W, 3) uint8, not {images.shape} {images.dtype}.")
    images = images[..., None] if images.ndim == 3 else images
    count, height, width, channels = images.shape
    features = np.empty((count, hog_width(height, width, channels)), np.float32)
    tops, lefts = (np.arange(hog_cells(side) + 1) * side // hog_cells(side) for side in (height, width))

    def fill(part: slice) -> None:
        # A copy is contiguous and writable whatever came in, so the kernel is compiled only once.
        describe(np.array(images[part], order="C"), tops, lefts, direction_bins(), features[part])

    map_threads(fill, blocks(count, height * width * channels))
    return features
