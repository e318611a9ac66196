"""Items that give each other away, side by side: copies, look-alikes, and test items known from training."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from pixelfit.report.contents import Report, Scored, Tested
from pixelfit.report.gallery import Gallery, Shown
from pixelfit.runtime.arrays import Indices

SETS = 4
PAIRS = 3  # a row on a laptop
ITEMS_A_SET = 4
TRAINED_ON = 8


class ItemSet(NamedTuple):
    """A few of `size` items that belong together."""

    shown: list[Shown]
    size: int
    disagree: bool = False  # whether they are one picture under different labels


class Repeats(NamedTuple):
    """The first few of each kind."""

    copies: list[ItemSet]  # those whose labels disagree first
    lookalikes: list[ItemSet]  # the largest first
    test_copies: list[ItemSet]  # each a test item, then its original
    test_related: list[
        ItemSet
    ]  # each a test item that is shared in another way, then the nearest in training
    trained_on: list[Shown]


def repeats(report: Report, gallery: Gallery) -> Repeats:
    own, test = report.scored, report.test
    conflicts = {int(rows[0]) for rows in own.conflicts}
    copies = sorted(own.grouping.duplicates, key=lambda rows: (rows[0] not in conflicts, -len(rows)))
    lookalikes = sorted(own.grouping.lookalikes, key=len, reverse=True)
    known = set(report.trained_on[:TRAINED_ON])
    trained_on = (row for row, name in enumerate(own.items.names if known else ()) if name in known)
    return Repeats(
        [_sample(gallery, own, rows, rows[0] in conflicts) for rows in copies[:SETS]],
        [_sample(gallery, own, rows, False) for rows in lookalikes[:SETS]],
        _test_copies(gallery, own, test) if test else [],
        _test_related(gallery, test) if test else [],
        [gallery.shown(own, row) for row in islice(trained_on, TRAINED_ON)],
    )


def _sample(gallery: Gallery, part: Scored, rows: Indices, disagree: bool) -> ItemSet:
    """A few of `rows`, starting with one for each of their labels."""
    first_of_label = np.sort(np.unique(part.targets.y[rows], return_index=True, axis=0)[1])
    chosen = list(dict.fromkeys([*rows[first_of_label].tolist(), *rows[:ITEMS_A_SET].tolist()]))
    return ItemSet([gallery.shown(part, row) for row in chosen[:ITEMS_A_SET]], len(rows), disagree)


def _test_copies(gallery: Gallery, training: Scored, test: Tested) -> list[ItemSet]:
    pairs = [
        [gallery.shown(test.scored, row), gallery.shown(training, original)]
        for row, original in test.overlap.copies.items()
    ]
    sets = [ItemSet(pair, 2, pair[0].label != pair[1].label) for pair in pairs]
    return sorted(sets, key=lambda pair: not pair.disagree)[:PAIRS]


def _test_related(gallery: Gallery, test: Tested) -> list[ItemSet]:
    rows = np.setdiff1d(np.flatnonzero(test.overlap.shared), np.fromiter(test.overlap.copies, np.intp))
    rows = rows[:: max(len(rows) // PAIRS, 1)][:PAIRS]  # spread out, since the first are all of one class
    return [
        ItemSet([gallery.shown(test.scored, row), near[0]], 2)
        for row, near in zip(rows, gallery.neighbors(test.scored, rows), strict=True)
    ]
