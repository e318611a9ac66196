"""Identical, resized and re-saved copies of an image, found by neighbour search on 16×16 thumbnails."""

from math import prod

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pixelfit.data.feature_table import FeatureTable
from pixelfit.linalg.rows import blocks
from pixelfit.model.fingerprints import equal_by_chance, row_hashes
from pixelfit.neighbors import nearest
from pixelfit.runtime.arrays import Indices, NumpyArray

# A copy is much nearer than the images that merely look alike: this share of the way to the 20th neighbour.
NEIGHBORS = 20
NEARER = 0.35
# Re-saving a 32-pixel image at JPEG quality 30 moves its thumbnail by up to this RMS, in grey levels.
ROUGHEST_COPY = 12
# Re-saving a photo moves it by less than this, which needs no comparison with the neighbours.
CLEAN_COPY = 2.5
# Narrower rows, such as a few survey answers, can be equal by chance without being copies, unless their
# columns' values combine in this many times more ways than there are pairs of rows.
MIN_VECTOR_WIDTH = 32
RARITY = 100


def find_copies(table: FeatureTable) -> Indices:
    """For each item, the first item that is a copy of it: itself, if there is none before it."""
    if table.thumbnails is None:
        return _first_equal(table.block.rows)
    thumbnails = table.thumbnails.reshape(len(table), -1)
    first = originals = asking = np.arange(len(table))
    # Copies crowd each other's neighbour lists, so a group that grew asks again as a single image.
    while len(asking):
        known = thumbnails if len(originals) == len(table) else thumbnails[originals]
        queries, matches = _matches(known, thumbnails[asking])
        first = join(first, asking[queries], originals[matches])
        asking = np.unique(first[originals[first[originals] != originals]])
        originals = np.unique(first)
    return first


def copies_in(known: FeatureTable, first: Indices, table: FeatureTable) -> dict[int, int]:
    """The items of `table` that are copies of a `known` item, each with that item. `first` is `known`'s."""
    if known.thumbnails is None or table.thumbnails is None:
        rows = known.blocks.get(table.block.name, known.block).rows
        if equal_by_chance(rows):
            return {}
        equal = first_with(np.concatenate([row_hashes(rows), row_hashes(table.block.rows)]))[len(known) :]
        return {int(row): int(equal[row]) for row in np.flatnonzero(equal < len(known))}
    originals = np.unique(first)
    queries, matches = _matches(
        known.thumbnails.reshape(len(known), -1)[originals], table.thumbnails.reshape(len(table), -1)
    )
    return dict(sorted(zip(queries.tolist(), originals[matches].tolist(), strict=True)))


def join(first: Indices, these: Indices, those: Indices) -> Indices:
    """`first`, after the group of each of `these` is merged with that of the same place in `those`."""
    rows = np.arange(len(first))
    ends = np.concatenate([rows, these]), np.concatenate([first, those])
    _, group = connected_components(coo_array((np.ones(len(ends[0])), ends), shape=(len(rows),) * 2), False)
    return first_with(group)


def first_with(keys: NumpyArray) -> Indices:
    """For each key, where it first occurs."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(first[inverse])


def _matches(known: NumpyArray, thumbnails: NumpyArray) -> tuple[Indices, Indices]:
    """The pairs (row of `thumbnails`, row of `known`) that show the same picture."""
    distances, neighbors = nearest(known, thumbnails, min(NEIGHBORS + 1, len(known)))
    rms = distances / np.sqrt(known.shape[1])
    stands_out = rms <= np.minimum(NEARER * rms[:, -1:], ROUGHEST_COPY)
    queries, ranks = np.nonzero(stands_out | (rms <= CLEAN_COPY))
    matches, stands_out = neighbors[queries, ranks], stands_out[queries, ranks]
    same = np.empty(len(queries), bool)
    for part in blocks(len(queries), known.shape[1]):
        same[part] = _same_picture(thumbnails[queries[part]], known[matches[part]], stands_out[part])
    return queries[same], matches[same]


def _same_picture(these: NumpyArray, those: NumpyArray, stands_out: NumpyArray) -> NumpyArray:
    """Re-saving adds faint noise everywhere. A different object in the same scene changes one spot a lot."""
    difference = np.abs(these.astype(np.float32) - those)
    rms, peak = np.sqrt(np.mean(difference**2, axis=1)), difference.max(axis=1)
    channels = these.reshape(len(these), -1, 3).transpose(0, 2, 1).astype(np.float32, order="C")
    contrast = np.sqrt(channels.var(axis=2).mean(axis=1))
    faint = rms <= np.where(stands_out, 0.35, 0.06) * contrast
    # Noise seldom passes six times its RMS. Resizing also shifts sharp edges, by up to half the contrast.
    spread_out = peak <= np.maximum(6 * rms, np.where(stands_out, contrast / 2, 1))
    return np.asarray(faint & spread_out)


def _first_equal(X: NumpyArray) -> Indices:
    hashes = row_hashes(X)
    if X.shape[1] < MIN_VECTOR_WIDTH:
        ways = prod(len(np.unique(column)) for column in X.T)
        if ways < RARITY * len(np.unique(hashes)) ** 2 / 2:
            return np.arange(len(X))
    return first_with(hashes)
