"""Columns that give the answer away: running numbers, copies of the label, and subjects that repeat."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pixelfit.data.labels import Labels
from pixelfit.data.tables.columns import ID_NAMES, ID_WORDS, MEASURE_WORDS, SUBJECT_WORDS, words
from pixelfit.data.tables.sheet import Column, sampled_rows
from pixelfit.runtime.arrays import Indices, Numbers

_FEWEST_ROWS = 8  # in fewer, a measurement rises steadily or follows the label by chance too often
_LONGEST_CYCLE = 31  # months, hours and days count up and start again too, but they are features
_FEWEST_SUBJECTS = 5  # one for each fold
_FEWEST_UNNAMED_SUBJECTS = 8  # fewer values, with nothing to mark them as names, are a category
_LARGEST_SHARE = 0.3  # of the rows. A value that holds more is a category too
_SERIES = 64  # among this many numbered columns, such as f1, f2..., only the outermost may be names
_PROFILE_COLUMNS = 32  # of a row's features, enough to tell whether two rows are alike
_SERIAL = re.compile(r"(?=.*\d)(?=.*[^\W\d_])\S+|[^\W\d_]+ \d+")  # P017, 9f3a2c, plot 12
_DATE = re.compile(r"\d{1,4}[-/.:]\w{1,3}[-/.:]\d{1,4}")


def is_identifier(column: Column) -> bool:
    """Whether the heading says that the cells are names, as `id`, `record_id` and `PatientID` do."""
    return column.name in ID_NAMES or not ID_WORDS.isdisjoint(words(column.heading)[-1:])


def is_subject_heading(column: Column) -> bool:
    """Whether the heading is `patient`, `subject_id` or the like, but not `patient_age`."""
    stem = re.sub(r"(u?id|number|no|nr|code|name)$", "", column.name)
    return stem in SUBJECT_WORDS and column.name not in ("subject", "lesion")  # which may be classes


def is_running_number(column: Column) -> bool:
    """Whether the numbers count the rows, in the file's order or in one that was since shuffled."""
    numbers = column.numbers
    if numbers is None or len(numbers) < _FEWEST_ROWS:
        return False
    head = np.diff(numbers[:64].astype(float))
    if column.is_fractional:  # a clock: it ticks evenly, or is named as one and never runs back
        even = head[0] != 0 and np.allclose(head, head[0], rtol=1e-3, atol=0)
        return bool(even or (column.name.startswith("time") and (head > 0).all()))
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


class _Evidence(NamedTuple):
    """What is known of the sampled rows."""

    classes: Indices  # -1 where unlabelled
    features: Sequence[Column]


def find_subjects(
    columns: Sequence[Column], classes: Indices, features: Sequence[Column], known: Sequence[Column]
) -> list[Column]:
    """`known`, and those of `columns` that name a repeated subject, such as a patient, a plant or a video."""
    stems = Counter(column.words for column in columns)
    inner = set(columns[2:-2])
    possible = [
        column
        for column in columns
        if not (column in inner and stems[column.words] > _SERIES)
        and not column.is_fractional
        and (is_identifier(column) or not column.words & MEASURE_WORDS)
        and _could_group(column.codes)
    ]
    possible.sort(key=lambda c: (not looks_like_names(c), c.numbers is not None, -len(c.values)))
    evidence = _Evidence(classes, features[:: max(1, len(features) // _PROFILE_COLUMNS)])
    subjects = list(known)
    for column in possible:
        # Once subjects are known, each counts once. What merely describes them, as age does, then fails.
        rows = np.arange(len(classes))
        if subjects:
            rows = np.sort(np.unique(joined([s.codes for s in subjects]), return_index=True)[1])
        if looks_like_names(column) or _behaves_as_subject(column, rows, evidence):
            together = joined([s.codes for s in (*subjects, column)])
            if not subjects or _could_group(together):
                subjects.append(column)
    return subjects


def joined(codes: Sequence[Indices]) -> Indices:
    """For each row, the first row that a chain of shared codes links it to. The code -1 links nothing."""
    first = np.arange(len(codes[0]))
    while True:
        before = first.copy()
        for code in codes:
            rows = np.flatnonzero(code >= 0)
            lowest = np.full(code.max() + 1, len(first))
            np.minimum.at(lowest, code[rows], first[rows])
            np.minimum.at(first, first[rows], lowest[code[rows]])
            first[rows] = lowest[code[rows]]
        first = first[first]
        if np.array_equal(first, before):
            return first


def _could_group(codes: Indices) -> bool:
    sizes = np.bincount(codes[codes >= 0], minlength=1)
    return bool(
        np.count_nonzero(sizes) >= _FEWEST_SUBJECTS and 1 < sizes.max() <= _LARGEST_SHARE * len(codes)
    )


def looks_like_names(column: Column) -> bool:
    """Whether its heading, or the look of its cells, marks it as names."""
    if is_identifier(column) or is_subject_heading(column) or column.name in SUBJECT_WORDS:
        return True
    serials = [value for value in column.values if _SERIAL.fullmatch(value) and not _DATE.match(value)]
    return column.numbers is None and len(serials) >= max(_FEWEST_UNNAMED_SUBJECTS, 0.9 * len(column.values))


def _behaves_as_subject(column: Column, rows: Indices, evidence: _Evidence) -> bool:
    """Whether rows that share a value are alike, and rows of neighbouring values are not.

    Two people aged 40 are no more alike than one of 40 and one of 41. Two photos of patient 40 are.
    """
    rows = rows[column.codes[rows] >= 0]
    _, codes, sizes = np.unique(column.codes[rows], return_inverse=True, return_counts=True)
    if np.count_nonzero(sizes > 1) < _FEWEST_UNNAMED_SUBJECTS:
        return False
    # Each row is paired with another of its own value, and with one of the next value.
    order = np.lexsort((np.random.default_rng(0).random(len(rows)), codes))
    value, starts = codes[order], np.cumsum(sizes) - sizes
    rank = np.arange(len(rows)) - starts[value]
    following = np.where(value + 1 < len(sizes), value + 1, value - 1)
    paired = sizes[value] > 1
    own, same, other = (
        rows[order[places[paired]]]
        for places in (
            np.arange(len(rows)),
            starts[value] + (rank + 1) % sizes[value],
            starts[following] + rank % sizes[following],
        )
    )

    classes = evidence.classes
    known = (classes[own] >= 0) & (classes[same] >= 0) & (classes[other] >= 0)
    within, between = (classes[own] != classes[same])[known], (classes[own] != classes[other])[known]
    if _far_smaller(within, between, value[paired][known], 0.25):
        return True
    # Subjects that were numbered class by class are alike to their neighbours too. Their layout tells.
    in_runs = np.count_nonzero(np.diff(codes)) < 1.1 * len(sizes) and np.mean(sizes > 1) > 0.5
    even = np.mean(sizes == np.median(sizes)) > 0.9 and np.median(sizes) > 1
    shares = np.bincount(classes[classes >= 0], minlength=1) / max(1, (classes >= 0).sum())
    chance = 1 - np.sum(shares**2)  # that two rows differ in class
    pure = within.size * chance >= 4 and within.mean() <= 0.1 * chance
    several_a_class = len(sizes) >= 3 * np.count_nonzero(shares)
    if pure and several_a_class and (column.numbers is None or in_runs or even):
        return True
    features = [feature for feature in evidence.features if feature is not column and not feature.fault]
    if not features:  # images: nothing else can tell, and a needless group costs no feature
        return bool((in_runs or even) and len(sizes) ** 2 >= len(rows) and not follows(classes[rows], codes))
    profile = _ranks(features)
    within, between = (np.abs(profile[own] - profile[them]).mean(axis=1) for them in (same, other))
    return _far_smaller(within, between, value[paired], 0.75)


def _ranks(features: Sequence[Column]) -> Numbers:
    """The sampled rows as ranks, on which neither a column's unit nor a code such as -9999 weighs."""
    rows = sampled_rows(features[0].length)
    columns = [feature.numbers[rows] for feature in features if feature.numbers is not None]
    return np.column_stack([np.searchsorted(np.sort(cells), cells) for cells in columns]) / len(rows)


def _far_smaller(within: Numbers, between: Numbers, value: Indices, ratio: float) -> bool:
    """Whether `within` is at most `ratio` of `between`, by three standard errors over the values."""
    counts = np.bincount(value)
    if np.count_nonzero(counts) < _FEWEST_UNNAMED_SUBJECTS:
        return False
    near, far = (np.bincount(value, side)[counts > 0] / counts[counts > 0] for side in (within, between))
    error = np.std(far - near) / np.sqrt(len(far))
    return bool(near.mean() <= ratio * far.mean() and np.mean(far - near) > 3 * error)
