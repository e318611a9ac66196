"""Seeded, stratified folds that keep each group whole, and stratified samples."""

import numpy as np

from pixelfit.classifiers.task import Split
from pixelfit.runtime.arrays import Indices
from pixelfit.runtime.errors import InputError


def make_folds(y: Indices, groups: Indices, count: int, seed: int) -> list[Split]:
    """`count` folds, or one for each group where there are fewer groups than that.

    scikit-learn's `StratifiedGroupKFold` weighs up every group in Python, and refuses small classes.
    Here nearly every group is a single item, and those are dealt out a class at a time.
    """
    random = np.random.default_rng(seed)
    sizes = np.bincount(groups)
    count = min(count, len(sizes))
    if count < 2:
        raise InputError(
            f"All {len(y):,} items are in one group (copies of one image, a burst, or one `group` value), "
            "so none can be held out. Cross-validation needs at least two groups."
        )
    class_sizes = np.bincount(y)
    held = np.zeros((count, len(class_sizes)), np.intp)  # of each class, in each fold
    fold = np.empty(len(y), np.intp)
    alone = sizes[groups] == 1

    together = members(groups, np.flatnonzero(~alone))
    for rows in sorted((together[i] for i in random.permutation(len(together))), key=len, reverse=True):
        profile = np.bincount(y[rows], minlength=len(class_sizes))
        crowding = held @ (profile / np.maximum(class_sizes, 1) ** 2)
        fold[rows] = emptiest = np.lexsort((held.sum(axis=1), crowding))[0]
        held[emptiest] += profile

    for rows in members(y, random.permutation(np.flatnonzero(alone))):
        label, smallest_first = y[rows[0]], np.argsort(held.sum(axis=1), kind="stable")
        places = held[smallest_first, label] + np.arange(len(rows))[:, None]  # the next ones in each fold
        fold[rows] = smallest_first[np.argsort(places, axis=None, kind="stable")[: len(rows)] % count]
        held[:, label] += np.bincount(fold[rows], minlength=count)

    return [Split(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(count)]


def stratified_sample(y: Indices, size: int, seed: int) -> Indices:
    """`size` rows in their order, with each class in proportion and none left out."""
    place = places_in_class(y, seed)
    share = np.where(place == 0, 0, (place + 0.5) / np.bincount(y)[y])
    return np.sort(np.argsort(share, kind="stable")[:size])


def places_in_class(y: Indices, seed: int) -> Indices:
    """Each row's place, from 0, in a seeded shuffle of its class."""
    place = np.empty(len(y), np.intp)
    for rows in members(y, np.random.default_rng(seed).permutation(len(y))):
        place[rows] = np.arange(len(rows))
    return place


def members(keys: Indices, rows: Indices) -> list[Indices]:
    """`rows` gathered by their key, keeping their order within each."""
    rows = rows[np.argsort(keys[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(keys[rows])) + 1) if len(rows) else []
