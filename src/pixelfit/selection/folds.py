"""Seeded, stratified folds that keep each group whole, and stratified samples."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pixelfit.classifiers.task import Split
from pixelfit.data.items import Origin
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import quoted
from pixelfit.targets import Targets

if TYPE_CHECKING:
    from pixelfit.selection.groups import Grouping

FEWEST_INDEPENDENT = 10  # labels, among others, below which an accuracy would say nothing


@dataclass(frozen=True, eq=False)
class Folds:
    """How a set of labelled items is cross-validated."""

    splits: list[Split]
    rows: Indices  # those that some fold holds out, in order
    learnt: Indices  # those that some fold learns from
    measurable: NumpyArray  # for each of `rows`, whether its class can be learnt while it is held out
    measured: bool  # whether the labels of `rows` are independent of any model

    @cached_property
    def places(self) -> list[Indices]:
        """Where each fold's held-out items lie in `rows`."""
        return [np.searchsorted(self.rows, split.test) for split in self.splits]

    def join(self, by_fold: Mapping[int, NumpyArray]) -> NumpyArray:
        """A value for each fold's held-out items, as one array in the order of `rows`."""
        joined = np.empty((len(self.rows), *by_fold[0].shape[1:]), np.result_type(*by_fold.values()))
        for fold, values in by_fold.items():
            joined[self.places[fold]] = values
        return joined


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


def plan_folds(
    classes: list[str],
    targets: Targets,
    origins: NumpyArray | None,
    grouping: "Grouping",
    count: int,
    seed: int,
) -> Folds:
    """Folds that hold out only the labels that a person gave to items that no model picked.

    A person's other labels are learnt from. A model's are not, since it may have seen the held-out items.
    With too few independent labels, all take part: that serves to choose a model, but not to measure it.
    """
    origins = np.full(len(targets), Origin.PERSON) if origins is None else origins
    strata, groups, rows = targets.strata(), grouping.groups, np.flatnonzero(origins == Origin.PERSON)
    measured = len(rows) == len(targets) or (
        len(rows) >= FEWEST_INDEPENDENT and len(set(strata[rows])) > 1 and len(set(groups[rows])) > 1
    )
    rows, others = (
        (rows, np.flatnonzero(origins == Origin.PICKED)) if measured else (np.arange(len(targets)), rows[:0])
    )
    learnt = np.union1d(rows, others)
    in_one_group = targets.take(learnt).confined_classes(groups[learnt])
    measurable = targets.take(rows).item_weights(~in_one_group).astype(bool)
    if groups.any() and measurable.mean() <= 0.5:
        raise InputError(
            "Each of these classes lies in one group, so none of it can be held out and still be learnt: "
            f"{quoted([classes[label] for label in np.flatnonzero(in_one_group)])}. There are {grouping} "
            "Add items from other times or places. If these really are independent, give --group-by copies."
        )
    splits, own_groups = [], np.unique(groups[rows], return_inverse=True)[1]
    # With more folds than any class has items, only the held-out classes would be short of training items,
    # and a model would lean against just those.
    count = min(count, max(2, int(targets.take(rows).class_sizes().max())))
    for train, test in make_folds(strata[rows], own_groups, count, seed):
        unrelated = others[~np.isin(groups[others], groups[rows[test]])]
        splits.append(Split(np.union1d(rows[train], unrelated), rows[test]))
    return Folds(splits, rows, learnt, measurable, measured)
