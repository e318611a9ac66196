"""Augmented copies, video frames and other shots of one scene: pairs far nearer than other neighbours."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree

from pixelfit.data.feature_table import FeatureTable
from pixelfit.neighbors import nearest
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.selection.appearance import Some, by_backbone, by_thumbnail, correlations, plain_distances
from pixelfit.selection.duplicates import first_with, join

# An image's yardstick is its cosine distance to this neighbour. docs/groups.md has the trials behind these.
NEIGHBOR = 20
# Where a scene has more shots than that, a share of the distance to a later neighbour serves instead.
FAR_NEIGHBOR, FAR_SHARE = 48, 0.65
# Neither neighbour may lie beyond this share of the image's class, or the whole class would look alike.
CLASS_SHARE = 2 / 3
MIN_NEIGHBOR = 5
# A pair's ratio is its distance over the smaller of its two yardsticks. Under the first of these it is surely
# one scene. Under the second it is likely to be, and keeping it in one fold costs little if it is not.
SURE, LIKELY = 0.45, 0.68
# Among many images of one kind, some are that near by chance. So a pair needs one of three further signs.
PLAIN = 0.3  # Its ratio is under this.
SMALL_DISTANCE = 0.1  # Or the backbone's own features differ no more than a crop or a tilt makes them.
# Or a gap lies beyond it: a neighbour is under this share as far away as the one so many places later.
GAP, GAP_PLACES = 0.78, 2
# Thumbnails agree by chance more often. Their ratios count this many times, and their pixels must correlate.
THUMBNAIL_DOUBT, MIN_CORRELATION = 1.5, 0.9

# The most that a group may hold, through sure pairs and through likely ones.
MOST_OF_A_CLASS = 3 / 4, 1 / 2
MOST_OF_ALL = 1 / 2, 1 / 5
MOST_ITEMS = np.inf, 32


class Pairs(NamedTuple):
    """Pairs of rows, each with its ratio: the lower, the more alike."""

    these: Indices
    those: Indices
    ratios: NumpyArray

    def where(self, flags: NumpyArray) -> "Pairs":
        return Pairs(*(column[flags] for column in self))


class Joined(NamedTuple):
    """What came of joining pairs. Each array gives, for each item, the first of its set."""

    groups: Indices
    lookalikes: Indices  # by the pairs alone
    parted: bool  # whether a sure pair had to stay in different groups


def find_pairs(table: FeatureTable, copies: Indices, y: Indices) -> Pairs:
    """The look-alikes in `table`. `copies` gives each item's first copy, and `y` its class or -1.

    Labels say only how far to look. A pair is found whether or not its labels agree.
    """
    rows, originals = np.arange(len(table)), np.unique(copies)
    found = [Pairs(rows[:0], rows[:0], np.empty(0))]
    if len(originals) <= MIN_NEIGHBOR:
        return found[0]
    sizes = _class_sizes(y[originals])[np.searchsorted(originals, copies)]
    # A tiny class has no yardstick within itself, so its members would all be likely pairs.
    limits = np.where(CLASS_SHARE * sizes < MIN_NEIGHBOR, SURE, LIKELY)[:, None]

    def pairs(vectors: NumpyArray, doubt: float) -> tuple[Pairs, NumpyArray]:
        """The pairs whose ratio is low enough, and flags for those with a gap beyond them on both sides."""
        # Copies would crowd the lists of neighbours. Yet each asks, since in a slow video they drift.
        distances, places = _neighbors(vectors[originals], vectors)
        neighbors, yardsticks = originals[places], _yardsticks(distances[:, 1:], sizes, len(originals))
        ratios = doubt * distances / np.minimum(yardsticks[:, None], yardsticks[neighbors])
        these, ranks = np.nonzero((ratios < limits) & (neighbors != copies[:, None]))
        near, reach = Pairs(these, neighbors[these, ranks], ratios[these, ranks]), _gaps(distances[:, 1:])
        return near, distances[these, ranks] < np.minimum(reach[near.these], reach[near.those])

    for vectors in by_backbone(Some(table, rows)):
        near, set_apart = pairs(vectors, 1)
        real = set_apart | (near.ratios < PLAIN)
        real[~real] = plain_distances(table, near.these[~real], near.those[~real]) < SMALL_DISTANCE
        found.append(near.where(real))
    for vectors in by_thumbnail(Some(table, rows)):
        near = pairs(vectors, THUMBNAIL_DOUBT)[0]
        real = correlations(Some(table, near.these), Some(table, near.those)) >= MIN_CORRELATION
        found.append(near.where(real))
    return Pairs(*map(np.concatenate, zip(*found, strict=True)))


def look_like(known: FeatureTable, rows: Indices, y: Indices, table: FeatureTable) -> NumpyArray:
    """(N,) flags for the items of `table` that surely show the same scene as one of `known`'s `rows`."""
    alike = np.zeros(len(table), bool)
    if len(rows) <= MIN_NEIGHBOR or not len(table):
        return alike
    sizes, parts = _class_sizes(y[rows]), (Some(known, rows), Some(table, np.arange(len(table))))

    def matches(theirs: NumpyArray, ours: NumpyArray, doubt: float) -> tuple[Indices, Indices]:
        distances, neighbors = _neighbors(theirs, ours)
        match, apart = neighbors[:, 0], doubt * distances[:, 0]
        near = np.flatnonzero(apart < SURE * _yardsticks(distances, sizes[match], len(rows)))
        if len(near):
            onward = _neighbors(theirs, theirs[match[near]])[0][:, 1:]
            near = near[apart[near] < SURE * _yardsticks(onward, sizes[match[near]], len(rows))]
        return near, rows[match[near]]

    if vectors := by_backbone(*parts):
        alike[matches(vectors[0], vectors[1], 1)[0]] = True
    if vectors := by_thumbnail(*parts):
        these, those = matches(vectors[0], vectors[1], THUMBNAIL_DOUBT)
        alike[these] |= correlations(Some(table, these), Some(known, those)) >= MIN_CORRELATION
    return alike


def join_pairs(first: Indices, pairs: Pairs, y: Indices) -> Joined:
    """Merge the groups that `first` gives along `pairs`, the most alike first, while none grows too large."""
    count = len(first)
    if not len(pairs.ratios):
        return Joined(first, np.arange(count), False)
    leader, class_sizes = first.tolist(), Counter(y.tolist())
    holds: dict[int, Counter[int]] = {}  # how many of each class, in each group
    for group, label in zip(leader, y.tolist(), strict=True):
        holds.setdefault(group, Counter())[label] += 1

    def root(row: int) -> int:
        while leader[row] != row:
            leader[row] = leader[leader[row]]
            row = leader[row]
        return row

    def fits(small: Counter[int], large: Counter[int], likely: bool) -> bool:
        return small.total() + large.total() <= min(MOST_ITEMS[likely], MOST_OF_ALL[likely] * count) and all(
            held + large[label] <= MOST_OF_A_CLASS[likely] * class_sizes[label]
            for label, held in small.items()
            if label >= 0 and label in large
        )

    tree = _spanning(pairs, count)
    taken = np.ones(len(tree.ratios), bool)
    for index, (this, that, ratio) in enumerate(zip(*(column.tolist() for column in tree), strict=True)):
        small, large = sorted((root(this), root(that)), key=lambda group: len(holds[group]))
        if small == large:
            continue
        if fits(holds[small], holds[large], ratio >= SURE):
            leader[small] = large
            holds[large].update(holds.pop(small))
        else:
            taken[index] = False
    return Joined(
        first_with(np.array([root(row) for row in range(count)])),
        join(np.arange(count), tree.these[taken], tree.those[taken]),
        bool((tree.ratios[~taken] < SURE).any()),
    )


def _spanning(pairs: Pairs, count: int) -> Pairs:
    """Only the pairs that connect something new, the most alike first: fewer than `count` of them."""
    order = np.argsort(pairs.ratios, kind="stable")
    order = order[np.unique((pairs.these * count + pairs.those)[order], return_index=True)[1]]  # each once
    ends = pairs.these[order].astype(np.int32), pairs.those[order].astype(np.int32)
    # To SciPy, a weight of 0 is no edge.
    tree = minimum_spanning_tree(coo_array((pairs.ratios[order] + 1, ends), shape=(count, count))).tocoo()
    order = np.argsort(tree.data, kind="stable")
    return Pairs(tree.row[order].astype(np.intp), tree.col[order].astype(np.intp), tree.data[order] - 1)


def _class_sizes(y: Indices) -> Indices:
    """The size of each item's class. An item with none might be in any, so it gets the number of items."""
    return np.where(y < 0, len(y), np.bincount(y + 1)[y + 1])


def _neighbors(known: NumpyArray, vectors: NumpyArray) -> tuple[NumpyArray, Indices]:
    """Cosine distances to the nearest of `known`, and their rows."""
    distances, neighbors = nearest(known, vectors, min(FAR_NEIGHBOR + 1, len(known)))
    return distances**2 / 2, neighbors


def _gaps(distances: NumpyArray) -> NumpyArray:
    """How far away each image's last gap lies, or 0 if it has none, from sorted (N, K) `distances`."""
    edges = GAP * distances[:, GAP_PLACES:]
    return np.asarray(np.where(distances[:, :-GAP_PLACES] < edges, edges, 0).max(axis=1))


def _yardsticks(distances: NumpyArray, class_sizes: Indices, count: int) -> NumpyArray:
    """How far away the images lie that are merely of the same kind, from sorted (N, K) `distances`."""
    farthest = np.clip(np.minimum(CLASS_SHARE * class_sizes, count / 3).astype(np.intp), MIN_NEIGHBOR, None)
    near, far = (
        distances[np.arange(len(distances)), np.minimum(farthest, neighbor) - 1]
        for neighbor in (NEIGHBOR, FAR_NEIGHBOR)
    )
    return np.asarray(np.maximum(np.maximum(near, FAR_SHARE * far), 1e-12))
