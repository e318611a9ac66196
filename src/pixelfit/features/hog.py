"""Histograms of oriented gradients (Dalal and Triggs 2005), joined to each cell's colour."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pixelfit.features.description import Fields, integer
from pixelfit.features.extractor import ImageExtractor
from pixelfit.features.framing import LARGEST_FRAME
from pixelfit.linalg.rows import blocks
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.threads import map_threads

if TYPE_CHECKING:
    from pixelfit.runtime.graph import Graph

CELL_SIDE = 8  # pixels in a cell, as in Dalal and Triggs
FINE_CELL_SIDE = 4  # where those would be too few: on 28-pixel digits, a quarter fewer errors than 7 pixels
FEWEST_CELLS = 4  # along a side


@dataclass(frozen=True, kw_only=True)
class Hog(ImageExtractor):
    """Gradient histograms and colour statistics."""

    cells: tuple[int, int]  # down and across

    kind = "hog"

    @property
    def n_features(self) -> int:
        return hog_width(self.cells, self.framing.channels)

    def embed(self, frames: NumpyArray) -> NumpyArray:
        return hog(frames, self.cells)

    def graph_of(self, g: "Graph", frame: str, tokens: bool) -> tuple[str, None]:
        from pixelfit.features.hog_graph import hog_graph

        height, width, channels = self.framing.shape
        return hog_graph(g, frame, channels, *map(_edges, (height, width), self.cells)), None

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"cell_rows": self.cells[0], "cell_columns": self.cells[1]}

    @classmethod
    def read_fields(cls, fields: Fields) -> dict[str, Any]:
        shared = super().read_fields(fields)
        sides = {"cell_rows": shared["framing"].height, "cell_columns": shared["framing"].width}
        cells = (
            fields.get(key, lambda v: integer(LARGEST_FRAME)(v) and v > 1, default=max(4, side // 8))
            for key, side in sides.items()  # the default is what every description of version 1 means
        )
        return shared | {"cells": tuple(cells)}


def hog_cells(height: int, width: int) -> tuple[int, int]:
    """How many cells suit an image of this size, down and across."""
    cell = CELL_SIDE if max(height, width) >= FEWEST_CELLS * CELL_SIDE else FINE_CELL_SIDE
    return max(FEWEST_CELLS, height // cell), max(FEWEST_CELLS, width // cell)


def hog_width(cells: tuple[int, int], channels: int) -> int:
    """36 values for each block of 2 × 2 cells, and a mean and a deviation for each cell and channel."""
    rows, columns = cells
    return 36 * (rows - 1) * (columns - 1) + 2 * channels * rows * columns


def hog(images: NumpyArray, cells: tuple[int, int] | None = None) -> NumpyArray:
    """(N, D) float32 features of (N, H, W) or (N, H, W, 3) uint8 images.

    First come the histograms, as `skimage.feature.hog` orders them: 9 directions, `cells` down and
    across, blocks of 2 × 2 cells, L2-Hys. Then each cell's mean and deviation of brightness and, for
    colour images, of the red-green and yellow-blue differences.
    """
    from pixelfit.features.hog_kernel import describe, direction_bins  # imports Numba

    if images.dtype != np.uint8 or images.ndim < 3 or images.shape[3:] not in ((), (1,), (3,)):
        raise InputError(f"hog takes (N, H, W) or (N, H, W, 3) uint8, not {images.shape} {images.dtype}.")
    images = images[..., None] if images.ndim == 3 else images
    count, height, width, channels = images.shape
    cells = cells or hog_cells(height, width)
    features = np.empty((count, hog_width(cells, channels)), np.float32)
    tops, lefts = map(_edges, (height, width), cells)

    def fill(part: slice) -> None:
        # A copy is contiguous and writable whatever came in, so the kernel is compiled only once.
        describe(np.array(images[part], order="C"), tops, lefts, direction_bins(), features[part])

    map_threads(fill, blocks(count, height * width * channels))
    return features


def _edges(side: int, cells: int) -> NumpyArray:
    """Where each cell starts along a side, and where the last one ends."""
    return np.arange(cells + 1) * side // cells
