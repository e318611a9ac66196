"""Which items must share a fold, because seeing one gives away another."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from pixelfit.data.dataset import Part
from pixelfit.runtime.arrays import Indices, Numbers
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import counted
from pixelfit.selection.duplicates import find_copies, first_with, join
from pixelfit.selection.folds import members

BURST_SECONDS = 10


@dataclass(frozen=True)
class Grouping:
    """The groups of N items, and where they came from."""

    groups: Indices  # (N,), numbered from 0
    copies: Indices  # (N,), the first copy of each item
    rules: tuple[str, ...]  # in words, each rule that joined some items

    @property
    def duplicates(self) -> list[Indices]:
        """The rows of each image that occurs more than once."""
        return members(self.copies, np.flatnonzero(np.bincount(self.copies)[self.copies] > 1))

    def __str__(self) -> str:
        if not self.rules:
            return "No copies, bursts or groups were found, so each item is a group of its own."
        return f"{counted(self.groups.max() + 1, 'group')}, each kept in one fold: {'; '.join(self.rules)}."


def group_items(part: Part, group_by: str | None = None) -> Grouping:
    """Join copies, bursts, the data's own groups and, with `group_by="folder"`, subfolders."""
    rows = first = np.arange(len(part))
    copies = find_copies(part)
    rules = {"copies": copies}
    if part.taken is not None:
        rules["bursts by EXIF time"] = _bursts(part, part.taken)
    if part.groups is not None:
        rules["the group column"] = _by_name(part.groups)
    if group_by == "folder":
        rules["subfolders"] = _by_name(_subfolders(part))
    used = []
    for name, leaders in rules.items():
        if joined := np.unique(leaders[leaders != rows]).size:
            used.append(f"{name} ({counted(joined, 'set')})")
            first = join(first, rows, leaders)
    return Grouping(np.unique(first, return_inverse=True)[1], copies, tuple(used))


def _by_name(names: Numbers) -> Indices:
    return np.where(names == "", np.arange(len(names)), first_with(names))


def _bursts(part: Part, taken: Numbers) -> Indices:
    """For each photo, the first of its burst: in the same folder, and at most ten seconds before it."""
    leaders = np.arange(len(part))
    folders = defaultdict(list)
    for row in np.argsort(taken, kind="stable")[: np.isfinite(taken).sum()]:  # NaN sorts last
        folders[PurePath(part.items[row]).parent].append(row)
    for rows in folders.values():
        leader = rows[0]
        for row in rows:
            leaders[row] = leader = leader if taken[row] - taken[leader] <= BURST_SECONDS else row
    return leaders


def _subfolders(part: Part) -> Numbers:
    """The folder inside each image's class folder, so that `ill/ann` and `well/ann` are one patient.

    Where labels do not come from folders, it is the folder that holds the image.
    """
    names = []
    for item, label in zip(part.items, np.asarray(part.labels).tolist(), strict=True):
        folders = PurePath(item).parent.parts
        if label in folders:
            folders = folders[len(folders) - folders[::-1].index(label) :][:1]
        names.append("/".join(folders))
    if len(set(names)) < 2:
        raise InputError(
            "Grouping by folder needs at least two subfolders, as in photos/CLASS/SITE/image.jpg. "
            f"The items here look like {part.items[0]}."
        )
    return np.array(names)
