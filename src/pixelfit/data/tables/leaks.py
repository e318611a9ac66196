"""Columns that give the answer away: running numbers, and copies of the label."""

from collections.abc import Sequence

import numpy as np

from pixelfit.data.labels import Labels
from pixelfit.data.tables.sheet import Column, sampled_rows
from pixelfit.runtime.arrays import Indices

_FEWEST_ROWS = 8  # in fewer, a measurement rises steadily or follows the label by chance too often
_LONGEST_CYCLE = 31  # months, hours and days count up and start again too, but they are features
_EARLIEST_DATE = 30_000  # 1982 as a spreadsheet counts days. Seconds since 1970 are larger still


def is_running_number(column: Column) -> bool:
    """Whether the numbers count the rows, in the file's order or in one that was since shuffled."""
    numbers = column.numbers
    if numbers is None or len(numbers) < _FEWEST_ROWS:
        return False
    head = np.diff(numbers[:64].astype(float))
    if column.is_fractional:  # a clock: it ticks evenly, or it holds times and never runs back
        even = head[0] != 0 and np.allclose(head, head[0], rtol=1e-3, atol=0)
        times = column.name.startswith("time") or numbers[0] > max(_EARLIEST_DATE, 10 * head.sum())
        return bool(even or (times and (head > 0).all()))
    if 2 * np.count_nonzero(head) < len(head):
        return False
    steps = np.diff(numbers[sampled_rows(len(numbers))].astype(float))
    if np.mean(steps == 1) > 0.9 and len(column.values) > _LONGEST_CYCLE:  # it starts again in each class
        return True
    if column.rows_per_value > 1.02:
        return False
    if max(np.mean(steps > 0), np.mean(steps < 0)) > 0.9:
        return True
    gaps = np.diff(np.sort(numbers[~np.isnan(numbers)]).astype(float))
    if len(gaps) < _FEWEST_ROWS or not (usual := np.median(gaps)):
        return False
    # Measurements that lay this close would sometimes coincide: some five times, by the birthday problem.
    return bool(np.mean(gaps == 0) < 0.005 and (len(gaps) >= 15 * usual or np.mean(gaps == usual) > 0.8))


def follows(one: Indices, other: Indices) -> bool:
    """Whether the codes `one` are the same wherever those of `other` are, in rows that have both."""
    both = (one >= 0) & (other >= 0)
    expected = np.zeros(other.max() + 1, np.intp)
    expected[other[both]] = one[both]
    return bool(both.any() and (expected[other[both]] == one[both]).all())


def class_codes(labels: Labels, count: int) -> Indices:
    """For each sampled row, a number for its class or its set of labels, or -1 if it is unlabelled."""
    rows = sampled_rows(count)
    if labels.values is None:
        return np.full(len(rows), -1)
    values = labels.values[rows]
    if labels.names is not None:
        return np.where(
            np.isnan(values).all(axis=1), -1, np.unique(values == 1, axis=0, return_inverse=True)[1]
        )
    return np.where(values.astype(str) == "", -1, np.unique(values, return_inverse=True)[1])


def label_copies(columns: Sequence[Column], classes: Indices) -> list[Column]:
    """The columns that the class alone decides: its number, its name, its one-hot form or a coarser class."""
    order = np.flatnonzero(classes >= 0)[np.argsort(classes[classes >= 0], kind="stable")]
    same = np.flatnonzero(np.diff(classes[order]) == 0)
    if len(same) < _FEWEST_ROWS:
        return []
    same = same[:: max(1, len(same) // 100)]

    def is_copy(column: Column) -> bool:
        if column.numbers is not None:  # a glance at some pairs of rows clears nearly every column
            rows = sampled_rows(column.length)
            first, second = column.numbers[rows[order[same]]], column.numbers[rows[order[same + 1]]]
            if ((first < second) | (first > second)).any():
                return False
        known = column.codes[order][column.codes[order] >= 0]
        varies = len(known) >= len(order) / 2 and known.min() < known.max()
        return varies and follows(column.codes, classes)

    return list(filter(is_copy, columns))


def nearly_tells_class(column: Column, classes: Indices) -> bool:
    """Whether a column of a few values gives the class of nearly every row, and most of the doubt away."""
    if column.is_fractional or classes.max() < 1 or not 1 < len(column.values) <= 3 * (classes.max() + 1):
        return False
    known = (column.codes >= 0) & (classes >= 0)
    if column.rows_per_value < _FEWEST_ROWS or classes.max() > 300 or not known.any():
        return False
    counts = np.zeros((len(column.values), classes.max() + 1))
    np.add.at(counts, (column.codes[known], classes[known]), 1)
    wrong, wrong_by_guessing = known.sum() - counts.max(axis=1).sum(), known.sum() - counts.sum(axis=0).max()
    return bool(wrong < 0.06 * wrong_by_guessing)


def parts_classes(column: Column, classes: Indices) -> bool:
    """Whether each class has a range of the column's numbers to itself, as a grade has of its score."""
    if column.numbers is None or classes.max() < 1:
        return False
    numbers = column.numbers[sampled_rows(column.length)]
    known = (classes >= 0) & ~np.isnan(numbers)
    count = len(np.unique(classes[known]))
    if count < 2 or known.sum() < 3 * _FEWEST_ROWS * count:
        return False
    order = np.argsort(numbers[known])
    changes = np.diff(classes[known][order]) != 0
    return bool(changes.sum() == count - 1 and (np.diff(numbers[known][order])[changes] != 0).all())
