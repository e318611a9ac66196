"""Short unit vectors for images, which are near each other when two images show the same scene."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from pixelfit.data.feature_table import FeatureTable
from pixelfit.features.restore import parse_description
from pixelfit.linalg.rows import blocks, moments
from pixelfit.linalg.spectrum import principal_axes
from pixelfit.runtime.arrays import Indices, Numbers
from pixelfit.runtime.threads import map_threads

BACKBONE_AXES = 128  # as good as 512, and 50,000 images are compared in seconds
THUMBNAIL_AXES = 32
# The largest axes tell the class and the lighting, not the scene. So many are shrunk to the next one's size,
EVENED_AXES = 16
ROWS_PER_EVENED_AXIS = 15  # or fewer in a small set, where the largest axes are the scenes themselves.
SAMPLE_ROWS = 3000

Reader: TypeAlias = Callable[[FeatureTable, Indices], Numbers]  # the (N, D) values of some of a table's rows


@dataclass(frozen=True, eq=False)
class Appearance:
    """A projection, fitted to some items without their labels."""

    read: Reader
    mean: Numbers  # (D,)
    axes: Numbers  # (D, K)

    def of(self, table: FeatureTable, rows: Indices) -> Numbers:
        """(N, K) float32 vectors of length 1, or 0."""

        def project(part: slice) -> Numbers:
            vectors = (self.read(table, rows[part]) - self.mean).astype(np.float32, copy=False) @ self.axes
            return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))

        return np.concatenate(map_threads(project, blocks(len(rows), len(self.mean), 1 << 21)))


def backbone_block(table: FeatureTable) -> str | None:
    """The name of the first block that a backbone made, if any."""
    for name, block in table.blocks.items():
        if block.extractor and parse_description(block.extractor).learnt:
            return name
    return None


def by_backbone(table: FeatureTable, rows: Indices) -> Appearance | None:
    """From a backbone's features, if `table` has any."""
    if (name := backbone_block(table)) is None:
        return None
    block = table.blocks[name]
    # The later half of a backbone's blocks finds more copies than the last alone, or than all of them.
    width = max(parse_description(block.extractor).first_columns, block.rows.shape[1] // 2)
    return _fit(partial(_columns, name, width), table, rows, BACKBONE_AXES)


def by_thumbnail(table: FeatureTable, rows: Indices) -> Appearance | None:
    """From the thumbnails, if `table` has any. Mirroring an image or turning it by 90° changes nothing."""
    return None if table.thumbnails is None else _fit(_unturned, table, rows, THUMBNAIL_AXES)


def _fit(read: Reader, table: FeatureTable, rows: Indices, count: int) -> Appearance:
    if len(rows) > SAMPLE_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, SAMPLE_ROWS, replace=False))
    sample = read(table, rows)
    mean, variance = moments(sample)
    scale = np.sqrt(np.where(variance > 0, variance, 1))
    spectrum = principal_axes(sample, count, scale=scale)
    variances = np.maximum(spectrum.variances, 1e-12)
    level = variances[min(EVENED_AXES, len(rows) // ROWS_PER_EVENED_AXIS, len(variances) - 1)]
    axes = spectrum.axes * np.sqrt(np.minimum(level / variances, 1)) / scale[:, None]
    return Appearance(read, mean.astype(np.float32), axes.astype(np.float32))


def _columns(name: str, width: int, table: FeatureTable, rows: Indices) -> Numbers:
    return table.blocks[name].rows[rows, :width]


def _unturned(table: FeatureTable, rows: Indices) -> Numbers:
    """Thumbnails at half their size, without their colour and contrast, and the same whichever way up.

    Turns and flips make eight pixels trade places, so each such set of eight is sorted.
    """
    assert table.thumbnails is not None
    full = table.thumbnails[rows].transpose(0, 3, 1, 2).astype(np.float32, order="C")
    small = full[..., ::2, ::2] + full[..., 1::2, ::2] + full[..., ::2, 1::2] + full[..., 1::2, 1::2]
    side = small.shape[-1]
    pixels = small.reshape(len(rows), 3, -1)
    pixels -= pixels.mean(axis=2, keepdims=True)
    pixels /= np.maximum(pixels.std(axis=(1, 2), keepdims=True), 1)
    places = np.arange(side * side).reshape(side, side)
    turned = [np.rot90(grid, turns) for grid in (places, places.T) for turns in range(4)]
    eights = np.stack([grid[np.triu_indices(side // 2)] for grid in turned], axis=1)
    return np.sort(pixels[:, :, eights]).reshape(len(rows), -1)
