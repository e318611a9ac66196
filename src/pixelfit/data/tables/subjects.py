"""Columns that name a repeated subject, such as a patient, whose rows must share a fold."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from pixelfit.data.tables.headings import GROUP_NAMES, ID_NAMES, ID_WORDS, MEASURE_WORDS, SUBJECT_WORDS, words
from pixelfit.data.tables.leaks import follows
from pixelfit.data.tables.sheet import Column, sampled_rows
from pixelfit.runtime.arrays import Indices, NumpyArray

FEWEST_SUBJECTS = 5  # one for each fold
_FEWEST_UNNAMED_SUBJECTS = 8  # fewer values, with nothing to mark them as names, are a category
_LARGEST_SHARE = 0.3  # of the rows. A value that holds more is a category too
_MOST_FOLDS = 10
_FEWEST_CODES = 20  # fewer codes such as A41, scattered over the rows, may be a category
_SERIES = 64  # among this many numbered columns, such as f1, f2..., only the outermost may be names
_PROFILE_COLUMNS = 32  # of a row's features, enough to tell whether two rows are alike
_SERIAL = re.compile(r"(?=.*\d)(?=.*[^\W\d_])\S+|[^\W\d_]+ \d+")  # P017, 9f3a2c, plot 12
_LAST_NUMBER = re.compile(r"(?<=\w)[-_/]\d{1,3}(\.[a-z]\w+)?$")
_DATE = re.compile(r"\d{1,4}[-/.:]\w{1,3}[-/.:]\d{1,4}")


def is_identifier(column: Column) -> bool:
    """Whether the heading says that the cells are names, as `id`, `record_id` and `PatientID` do."""
    return column.name in ID_NAMES or not ID_WORDS.isdisjoint(words(column.heading)[-1:])


def is_group_heading(column: Column) -> bool:
    """Whether the heading is `group`, `patient` or `subject_id`, but not `patient_age`.

    A bare `subject` or `lesion` may head the classes, and `patient` a yes or a no.
    """
    stem = re.sub(r"(u?id|number|no|nr|code|name)$", "", column.name)
    if stem not in SUBJECT_WORDS or column.name in ("subject", "lesion"):
        return column.name in GROUP_NAMES
    return column.flags is None and not column.is_fractional


def is_fold(column: Column) -> bool:
    """Whether it numbers the folds of somebody's cross-validation. A skin fold has many more values."""
    headed = column.name == "split" or words(column.heading)[-1:] in (("fold",), ("kfold",))
    return headed and not column.is_fractional and len(column.values) <= _MOST_FOLDS


def subject_in_names(column: Column, classes: Indices, features: Sequence[Column]) -> Column | None:
    """The subjects, if a name for each row is its subject's and a number, as S01_1, S01_2 and S02_1 are."""
    if column.numbers is not None or column.rows_per_value != 1:
        return None
    if not all(map(_LAST_NUMBER.search, column.values)):
        return None
    texts = [_LAST_NUMBER.sub("", text) for text in column.texts]
    stems = Column(f"{column.heading} (without its last number)", column.length, lambda: texts)
    possible = _could_group(stems.codes) and not _stands_for_class(stems, classes)
    return (
        stems if possible and _behaves_as_subject(stems, np.arange(len(classes)), classes, features) else None
    )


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
        and not _stands_for_class(column, classes)
    ]
    possible.sort(key=lambda c: (not looks_like_names(c), c.numbers is not None, -len(c.values)))
    subjects = list(known)
    for column in possible:
        # Once subjects are known, each counts once. What merely describes them, as age does, then fails.
        rows = np.arange(len(classes))
        if subjects:
            rows = np.sort(np.unique(joined([s.codes for s in subjects]), return_index=True)[1])
        if looks_like_names(column) or _behaves_as_subject(column, rows, classes, features):
            together = joined([s.codes for s in (*subjects, column)])
            if not subjects or _could_group(together):
                subjects.append(column)
    if subjects or features:
        return subjects
    # Beside images, nothing else can tell a subject whose label varies, and a needless group costs little.
    numbers = [c for c in possible if c.numbers is not None and len(c.values) >= _FEWEST_UNNAMED_SUBJECTS]
    possible = [c for c in possible if c not in numbers or len(numbers) == 1]  # a box has four corners
    return [column for column in possible if _has_many_small_groups(column, classes)][:1]


def _has_many_small_groups(column: Column, classes: Indices) -> bool:
    """Whether it holds many words, or numbers that count subjects: from 0 or 1, in runs, or equally often."""
    sizes = np.bincount(column.codes[column.codes >= 0])
    many = len(sizes) >= _FEWEST_UNNAMED_SUBJECTS and 2 * len(sizes) ** 2 >= sizes.sum()
    if not many or np.mean(sizes > 1) < 0.5 or (classes.max() >= 0 and follows(classes, column.codes)):
        return False
    if column.numbers is None:
        return not any(" " in value and len(value) > 30 for value in column.values)  # sentences
    counts_up = column.values[0] in ("0", "1") and float(column.values[-1]) < 1.1 * len(sizes)
    return (counts_up and sizes.max() < 5 * np.median(sizes)) or _is_laid_out(column.codes)


def _is_laid_out(codes: Indices) -> bool:
    """Whether each value's rows lie together, or every value has as many, as in a study of subjects."""
    codes = codes[codes >= 0]
    sizes = np.unique(codes, return_counts=True)[1]
    in_runs = np.count_nonzero(np.diff(codes)) < 1.1 * len(sizes) and np.mean(sizes > 1) > 0.5
    return bool(in_runs or (np.mean(sizes == np.median(sizes)) > 0.9 and np.median(sizes) > 1))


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
    return bool(np.count_nonzero(sizes) >= FEWEST_SUBJECTS and 1 < sizes.max() <= _LARGEST_SHARE * len(codes))


def _stands_for_class(column: Column, classes: Indices) -> bool:
    """Whether most of a class's rows share one value, as with a first guess at the label.

    Folds by such a column would each hold out whole classes.
    """
    known = (column.codes >= 0) & (classes >= 0)
    pairs, sizes = np.unique(classes[known] * len(column.values) + column.codes[known], return_counts=True)
    commonest = np.zeros(classes.max() + 1, np.intp)
    np.maximum.at(commonest, pairs // len(column.values), sizes)
    count = np.count_nonzero(commonest)  # a class's first row agrees with itself, which shows nothing
    return bool(commonest.sum() - count > 0.75 * (known.sum() - count))


def looks_like_names(column: Column) -> bool:
    """Whether its heading, or the look of its cells, marks it as names."""
    if is_identifier(column) or is_group_heading(column) or column.name in SUBJECT_WORDS:
        return True
    if len(column.values) < _FEWEST_CODES < column.rows_per_value and not _is_laid_out(column.codes):
        return False
    serials = [value for value in column.values if _SERIAL.fullmatch(value) and not _DATE.match(value)]
    return column.numbers is None and len(serials) >= max(_FEWEST_UNNAMED_SUBJECTS, 0.9 * len(column.values))


def _behaves_as_subject(column: Column, rows: Indices, classes: Indices, features: Sequence[Column]) -> bool:
    """Whether rows that share a value are alike, and rows of neighbouring values are not.

    Two people aged 40 are no more alike than one of 40 and one of 41. Two photos of patient 40 are.
    """
    rows = rows[column.codes[rows] >= 0]
    _, codes, sizes = np.unique(column.codes[rows], return_inverse=True, return_counts=True)
    if np.count_nonzero(sizes > 1) < FEWEST_SUBJECTS:
        return False
    laid_out = _is_laid_out(codes)
    if np.count_nonzero(sizes > 1) < _FEWEST_UNNAMED_SUBJECTS and not laid_out:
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

    known = (classes[own] >= 0) & (classes[same] >= 0) & (classes[other] >= 0)
    within, between = (classes[own] != classes[same])[known], (classes[own] != classes[other])[known]
    if _far_smaller(within, between, value[paired][known], 0.25):
        return True
    # Subjects that were numbered class by class are alike to their neighbours too. Their layout tells.
    shares = np.bincount(classes[classes >= 0], minlength=1) / max(1, (classes >= 0).sum())
    chance = 1 - np.sum(shares**2)  # that two rows differ in class
    pure = within.size * chance >= 4 and within.mean() <= 0.1 * chance
    several_a_class = len(sizes) >= 3 * np.count_nonzero(shares)
    if pure and several_a_class and (column.numbers is None or laid_out):
        return True
    features = [f for f in features[:: max(1, len(features) // _PROFILE_COLUMNS)] if f is not column]
    if not features:
        return False
    profile, anyone = _ranks(features), np.random.default_rng(0).permutation(own)
    within, between, apart = (
        np.abs(profile[own] - profile[them]).mean(axis=1) for them in (same, other, anyone)
    )
    # A dose moves the other features step by step. The next subject is as different as any.
    return bool(between.mean() > 0.75 * apart.mean()) and _far_smaller(within, between, value[paired], 0.75)


def _ranks(features: Sequence[Column]) -> NumpyArray:
    """The sampled rows as ranks, on which neither a column's unit nor a code such as -9999 weighs."""
    rows = sampled_rows(features[0].length)
    columns = [feature.numbers[rows] for feature in features if feature.numbers is not None]
    return np.column_stack([np.searchsorted(np.sort(cells), cells) for cells in columns]) / len(rows)


def _far_smaller(within: NumpyArray, between: NumpyArray, value: Indices, ratio: float) -> bool:
    """Whether `within` is at most `ratio` of `between`, by three standard errors over the values."""
    counts = np.bincount(value)
    if np.count_nonzero(counts) < FEWEST_SUBJECTS:
        return False
    near, far = (np.bincount(value, side)[counts > 0] / counts[counts > 0] for side in (within, between))
    error = np.std(far - near) / np.sqrt(len(far))
    return bool(near.mean() <= ratio * far.mean() and np.mean(far - near) > 3 * error)
