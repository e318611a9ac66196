"""Which items of a test part are given away by the training items."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pixelfit.data.feature_table import FeatureTable
from pixelfit.data.items import Items
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.selection.duplicates import copies_in
from pixelfit.selection.groups import BURST_SECONDS, Grouping, class_numbers, subfolders
from pixelfit.selection.lookalikes import look_like
from pixelfit.selection.variants import originals_by_name

# Each reason, as it is said of several items and of one.
COPIES = "are copies of training items", "is a copy of a training item"
BURSTS = "share a burst with training photos", "shares a burst with training photos"
LOOKALIKES = "look like training photos", "looks like a training photo"
GROUPS = "are from groups that were also trained on", "is from a group that was also trained on"


@dataclass(frozen=True, eq=False)
class Overlap:
    """What N test items share with the training items. An item may be there for several reasons."""

    copies: dict[int, int]  # for each test row that is a copy, the training row
    reasons: dict[str, NumpyArray]  # (N,) flags, under words that complete "24 test items ..."
    shared: NumpyArray  # (N,) flags: for any reason


def find_overlap(
    train: Items,
    train_table: FeatureTable,
    grouping: Grouping,
    test: Items,
    test_table: FeatureTable,
    group_by: str | None,
) -> Overlap:
    """The test items that would have shared a fold with a training item. `grouping` is that of `train`."""
    copies = copies_in(train_table, grouping.copies, test_table)
    copied = np.isin(np.arange(len(test)), list(copies))
    reasons = {COPIES: copied}
    if group_by != "copies" and train_table.taken is not None and test_table.taken is not None:
        reasons[BURSTS] = _in_bursts(train, train_table.taken, test, test_table.taken)
    if group_by != "copies":
        alike = look_like(train_table, np.unique(grouping.copies), class_numbers(train), test_table)
        if train_table.thumbnails is not None:
            originals = originals_by_name([*train.names, *test.names])
            alike |= _among(originals[len(train) :], originals[: len(train)])
        reasons[LOOKALIKES] = alike & ~copied
    reasons[GROUPS] = _in_groups(train, test, group_by)
    shared = np.any(list(reasons.values()), axis=0)
    found = {
        one if flags.sum() == 1 else several: flags
        for (several, one), flags in reasons.items()
        if flags.any()
    }
    return Overlap(copies, found, shared)


def _in_bursts(train: Items, train_times: NumpyArray, test: Items, test_times: NumpyArray) -> NumpyArray:
    """Test photos taken within seconds of a training photo, in a folder of the same name if there is one.

    So `test/cat` goes with `train/cat`, and a `test` that has no folders goes with every training photo.
    """
    shared = np.zeros(len(test), bool)
    theirs, ours = np.flatnonzero(np.isfinite(train_times)), np.flatnonzero(np.isfinite(test_times))
    if not len(theirs):
        return shared
    their_folders = np.array([Path(train.names[row]).parent.name for row in theirs.tolist()])
    our_folders = np.array([Path(test.names[row]).parent.name for row in ours.tolist()])
    for folder in np.unique(our_folders):
        beside = theirs[their_folders == folder]
        times = np.sort(train_times[beside if len(beside) else theirs])
        rows = ours[our_folders == folder]
        before = np.searchsorted(times, test_times[rows] - BURST_SECONDS, "left")
        shared[rows] = np.searchsorted(times, test_times[rows] + BURST_SECONDS, "right") > before
    return shared


def _in_groups(train: Items, test: Items, group_by: str | None) -> NumpyArray:
    """Test items in a group or, if those count, a subfolder that the training items have too."""
    pairs = [(train.groups, test.groups)]
    if group_by == "folder":
        pairs.append((subfolders(train), subfolders(test)))
    shared = np.zeros(len(test), bool)
    for theirs, ours in pairs:
        if theirs is not None and ours is not None:
            shared |= _among(ours, theirs)
    return shared


def _among(ours: NumpyArray, theirs: NumpyArray) -> NumpyArray:
    return np.asarray(np.isin(ours, theirs) & (ours != ""))
