"""Which items must share a fold, because seeing one gives away another."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

import numpy as np

from pixelfit.data.feature_table import FeatureTable
from pixelfit.data.items import Items
from pixelfit.data.layouts.folders import class_name
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import counted, quoted
from pixelfit.selection.appearance import backbone_block
from pixelfit.selection.duplicates import find_copies, first_with, join
from pixelfit.selection.folds import members
from pixelfit.selection.lookalikes import PLAIN, Pairs, find_pairs, join_pairs
from pixelfit.selection.variants import originals_by_name
from pixelfit.targets import LabelSets

BURST_SECONDS = 10
EMBEDDING_WIDTH = 128  # rows this wide may well have been made of images
FEWEST_OF_A_KIND = 8  # fewer items with the same rarest label may be versions of one image


@dataclass(frozen=True)
class Grouping:
    """The groups of N items, and where they came from."""

    groups: Indices  # (N,), numbered from 0
    copies: Indices  # (N,), the first copy of each item
    rules: tuple[str, ...]  # in words, each rule that joined some items
    lookalikes: list[Indices] = field(default_factory=list)  # the rows of each set that is more than copies
    notes: tuple[str, ...] = ()  # whole sentences

    @property
    def duplicates(self) -> list[Indices]:
        """The rows of each image that occurs more than once."""
        return members(self.copies, np.flatnonzero(np.bincount(self.copies)[self.copies] > 1))

    def __str__(self) -> str:
        if not self.rules:
            return "No copies, bursts or groups were found, so each item is a group of its own."
        return f"{counted(self.groups.max() + 1, 'group')}, each kept in one fold: {'; '.join(self.rules)}."


def group_items(
    items: Items, table: FeatureTable, group_by: str | None = None, *, lookalikes: bool = True
) -> Grouping:
    """Join copies, bursts, look-alikes and the data's own groups.

    "folder" adds subfolders. "copies" leaves out bursts and look-alikes.
    """
    rows = first = np.arange(len(items))
    copies = find_copies(table)
    rules = {"copies": copies}
    if table.taken is not None and group_by != "copies":
        rules["bursts by EXIF time"] = _bursts(items, table.taken)
    if items.groups is not None:
        rules[_group_column(items)] = _by_name(items.groups)
    if group_by == "folder":
        if len(set(folders := subfolders(items))) < 2:
            raise InputError(
                "Grouping by folder needs at least two subfolders, as in photos/CLASS/SITE/image.jpg. "
                f"The items here look like {items.names[0]}."
            )
        rules["subfolders"] = _by_name(folders)
    used: list[str] = []
    for name, leaders in rules.items():
        used += _described(name, leaders)
        first = join(first, rows, leaders)
    grouping = Grouping(np.unique(first, return_inverse=True)[1], copies, tuple(used))
    if not lookalikes or group_by == "copies":
        return grouping
    grouping = replace(grouping, notes=_unsearched(items, table))
    return (
        grouping
        if table.thumbnails is None and not backbone_block(table)
        else _with_lookalikes(grouping, items, table)
    )


def class_numbers(items: Items) -> Indices:
    """(N,) a number for each class, and -1 for an item with no label. Of several, the rarest counts."""
    y, rows = np.full(len(items), -1), np.flatnonzero(items.has_label)
    if items.labels is None:
        return y
    if items.label_names is None:
        y[rows] = np.unique(items.labels[rows], return_inverse=True)[1]
    else:
        rarest = LabelSets(items.labels[rows], len(items.label_names)).strata()
        y[rows] = np.where(np.bincount(rarest)[rarest] >= FEWEST_OF_A_KIND, rarest, -1)
    return y


def _with_lookalikes(grouping: Grouping, items: Items, table: FeatureTable) -> Grouping:
    rows, y = np.arange(len(items)), class_numbers(items)
    named = _by_name(originals_by_name(items.names))
    variants = np.flatnonzero(named != rows)
    searches = {
        "variants by file name": Pairs(variants, named[variants], np.zeros(len(variants))),
        "look-alikes": _agreeing(find_pairs(table, grouping.copies, y), items),
    }
    first, alike, rules, parted = first_with(grouping.groups), grouping.copies, grouping.rules, False
    for name, pairs in searches.items():
        joined = join_pairs(first, pairs, y)
        first, alike = joined.groups, join(alike, rows, joined.lookalikes)
        rules += _described(name, joined.lookalikes)
        parted |= joined.parted
    several = np.isin(alike, alike[alike != grouping.copies])
    note = (
        "Some images look so alike that one group would have held most of a class, or of all the images. "
        "It was divided, so that an accuracy could be measured, and that accuracy may be too high. "
        "Add images taken at other times or places."
    )
    groups = np.unique(first, return_inverse=True)[1]
    sets = members(alike, np.flatnonzero(several))
    return Grouping(groups, grouping.copies, rules, sets, grouping.notes + (note,) * parted)


def _agreeing(pairs: Pairs, items: Items) -> Pairs:
    """Without the doubtful pairs whose sets of labels differ: the versions of an image inherit its labels."""
    if items.labels is None or items.label_names is None:
        return pairs
    differ = np.zeros(len(pairs.ratios), bool)
    for column in items.labels.T:
        differ |= column[pairs.these] + column[pairs.those] == 1  # an unknown label, NaN, differs from none
    return pairs.where(~differ | (pairs.ratios < PLAIN))


def _unsearched(items: Items, table: FeatureTable) -> tuple[str, ...]:
    """A note, where the items may hold look-alikes that only a backbone would find."""
    if backbone_block(table):
        return ()
    if table.thumbnails is not None:
        return (
            "Look-alikes were not searched for, beyond what thumbnails and file names show. Cropped copies "
            "and other shots of one scene would make the accuracy too high. --features dinov2-small "
            "finds them.",
        )
    if table.block.rows.shape[1] >= EMBEDDING_WIDTH and items.groups is None:
        return (
            "Look-alikes were not searched for among these vectors. If several come from one scene or "
            "subject, the accuracy is too high: give them the same value in a group column.",
        )
    return ()


def _described(rule: str, leaders: Indices) -> tuple[str, ...]:
    """The rule and how many sets it made, or nothing if it made none."""
    count = np.unique(leaders[leaders != np.arange(len(leaders))]).size
    return (f"{rule} ({counted(count, 'set')})",) if count else ()


def _group_column(items: Items) -> str:
    names = dict.fromkeys(name for role in items.roles if role.role == "groups" for name in role.columns)
    return f"the group column {quoted(list(names))}".strip()


def _by_name(names: NumpyArray) -> Indices:
    return np.where(names == "", np.arange(len(names)), first_with(names))


def _bursts(items: Items, taken: NumpyArray) -> Indices:
    """For each photo, the first of its burst: in the same folder, and at most ten seconds before it."""
    leaders = np.arange(len(items))
    folders = defaultdict(list)
    for row in np.argsort(taken, kind="stable")[: np.isfinite(taken).sum()]:  # NaN sorts last
        folders[Path(items.names[row]).parent].append(row)
    for rows in folders.values():
        leader = rows[0]
        for row in rows:
            leaders[row] = leader = leader if taken[row] - taken[leader] <= BURST_SECONDS else row
    return leaders


def subfolders(items: Items) -> NumpyArray:
    """The folder inside each image's class folder, so that `ill/ann` and `well/ann` are one patient.

    Any class's folder will do, since a label may have been corrected. Where no folder is named for a class,
    it is the name of the folder that holds the image.
    """
    labels = items.label_names or (() if items.labels is None else items.labels)
    classes = set(np.asarray(labels).astype(str).tolist())
    paths = [Path(item).absolute().parent.parts for item in items.names]
    shared = sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, zip(*set(paths), strict=False)))

    def subfolder(path: tuple[str, ...]) -> str:
        inside = (
            path[depth + 1 :] for depth in range(shared, len(path)) if class_name(path[depth]) in classes
        )
        return "".join(next(inside, path[-1:])[:1])

    names = {path: subfolder(path) for path in set(paths)}
    return np.array([names[path] for path in paths])
