"""Short unit vectors for images, which are near each other when two images show the same scene."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pixelfit.data.feature_table import FeatureTable
from pixelfit.features.restore import parse_description
from pixelfit.linalg.rows import blocks, moments
from pixelfit.linalg.spectrum import principal_axes
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.threads import map_threads

BACKBONE_AXES = 128  # as good as 512, and 50,000 images are compared in seconds
THUMBNAIL_AXES = 32
# The largest axes tell the class and the lighting, not the scene. So many are shrunk to the next one's size,
EVENED_AXES = 16
ROWS_PER_EVENED_AXIS = 15  # or fewer in a small set, where the largest axes are the scenes themselves.
SAMPLE_ROWS = 3000


class Some(NamedTuple):
    """Some rows of a table."""

    table: FeatureTable
    rows: Indices


def backbone_block(table: FeatureTable) -> str | None:
    """The name of the first block that a backbone made, if any."""
    for name, block in table.blocks.items():
        if block.extractor and parse_description(block.extractor).learnt:
            return name
    return None


def by_backbone(*parts: Some) -> list[NumpyArray]:
    """Each part's vectors from a backbone's features, or an empty list unless all have them."""
    name = backbone_block(parts[0].table)
    if name is None or any(name not in table.blocks for table, _ in parts):
        return []
    block = parts[0].table.blocks[name]
    # The later half of a backbone's blocks finds more copies than the last alone, or than all of them.
    width = max(parse_description(block.extractor).first_columns, block.rows.shape[1] // 2)
    return _projected(lambda table, rows: table.blocks[name].rows[rows, :width], parts, BACKBONE_AXES)


def by_thumbnail(*parts: Some) -> list[NumpyArray]:
    """As `by_backbone`, from thumbnails. Mirroring an image or turning it by 90° changes nothing."""
    if any(table.thumbnails is None for table, _ in parts):
        return []
    return _projected(_unturned, parts, THUMBNAIL_AXES)


def plain_distances(table: FeatureTable, these: Indices, those: Indices) -> NumpyArray:
    """Cosine distances between pairs of rows, in the backbone's last block as it is."""
    block = table.blocks[str(backbone_block(table))]
    width = parse_description(block.extractor).first_columns

    def distances(part: slice) -> NumpyArray:
        ours, theirs = (np.asarray(block.rows[rows[part], :width], np.float32) for rows in (these, those))
        lengths = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
        return np.asarray(1 - np.vecdot(ours, theirs) / np.maximum(lengths, 1e-12))

    return np.concatenate([np.empty(0), *map_threads(distances, blocks(len(these), 1, 1024))])


def correlations(these: Some, those: Some) -> NumpyArray:
    """Of each thumbnail with the one at the same place in `those`, turned or mirrored to fit it best."""

    def best(part: slice) -> NumpyArray:
        ours, theirs = (_patterns(table, rows[part]) for table, rows in (these, those))
        turned = [np.mean(ours * theirs[:, :, places.ravel()], axis=(1, 2)) for places in _turns(ours)]
        return np.asarray(np.max(turned, axis=0))

    return np.concatenate([np.empty(0), *map_threads(best, blocks(len(these.rows), 1, 1024))])


def _projected(
    read: Callable[[FeatureTable, Indices], NumpyArray], parts: tuple[Some, ...], count: int
) -> list[NumpyArray]:
    """What `read` gives of each part: standardised, on `count` principal axes, and of length 1 or 0."""
    random, most = np.random.default_rng(0), SAMPLE_ROWS // len(parts)
    sample = np.concatenate([read(table, np.sort(random.permutation(rows)[:most])) for table, rows in parts])
    mean, variance = moments(sample)
    scale = np.sqrt(np.where(variance > 0, variance, 1))
    spectrum = principal_axes(sample, count, scale=scale)
    variances = np.maximum(spectrum.variances, 1e-12)
    level = variances[min(EVENED_AXES, len(sample) // ROWS_PER_EVENED_AXIS, len(variances) - 1)]
    axes = (spectrum.axes * np.sqrt(np.minimum(level / variances, 1)) / scale[:, None]).astype(np.float32)

    def project(part: Some) -> NumpyArray:
        vectors = np.subtract(read(*part), mean, dtype=np.float32) @ axes
        return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))

    pieces = ([Some(table, rows[piece]) for piece in blocks(len(rows), 1, 1024)] for table, rows in parts)
    return [np.concatenate(map_threads(project, some)) for some in pieces]


def _patterns(table: FeatureTable, rows: Indices) -> NumpyArray:
    """(N, 3, P) pixels of thumbnails at half their size, without their mean colour and their contrast."""
    assert table.thumbnails is not None
    full = table.thumbnails[rows].transpose(0, 3, 1, 2).astype(np.float32, order="C")
    small = full[..., ::2, ::2] + full[..., 1::2, ::2] + full[..., ::2, 1::2] + full[..., 1::2, 1::2]
    pixels = small.reshape(len(rows), 3, -1)
    pixels -= pixels.mean(axis=2, keepdims=True)
    return np.asarray(pixels / np.maximum(pixels.std(axis=(1, 2), keepdims=True), 1))


def _turns(patterns: NumpyArray) -> list[Indices]:
    """Where each pixel comes from, in each of the eight ways to turn and mirror a square."""
    places = np.arange(patterns.shape[2]).reshape(round(patterns.shape[2] ** 0.5), -1)
    return [np.rot90(grid, turns) for grid in (places, places.T) for turns in range(4)]


def _unturned(table: FeatureTable, rows: Indices) -> NumpyArray:
    """Patterns that are the same whichever way up: each eight pixels that trade places are sorted."""
    patterns = _patterns(table, rows)
    eights = np.stack([places[np.triu_indices(len(places) // 2)] for places in _turns(patterns)], axis=1)
    return np.sort(patterns[:, :, eights]).reshape(len(rows), -1)
