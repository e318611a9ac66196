"""Which columns of a table hold its labels."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pixelfit.data.items import Request
from pixelfit.data.tables.headings import (
    LABEL_NAMES,
    LABEL_WORDS,
    MEASURE_WORDS,
    PIXEL,
    REMARK_WORDS,
    which_column,
)
from pixelfit.data.tables.leaks import follows, is_running_number
from pixelfit.data.tables.sheet import Column, sampled_rows
from pixelfit.data.tables.subjects import is_fold, is_group_heading, is_identifier, looks_like_names
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import quoted

_LABEL_FORMS = LABEL_WORDS | {"id", "name", "names", "index", "idx", "code", "encoded", "true", "gt"}
_REPEATS = 1.2  # rows for each value, above which a column is more than a name for each row
_FEW_CLASSES = 10  # a column of whole numbers with more values is seldom a label
_ENOUGH_ROWS = 12  # to see that a column's values hardly repeat, or never change
_VECTOR_COLUMNS = 16  # flags beside this many fractions are labels, not answers in a questionnaire
_SEVERAL = " For several labels an item, give --multi-label, or the columns with commas between them."


def find_labels(columns: Sequence[Column], request: Request, beside_images: bool) -> list[Column]:
    """One column of labels, several that are read together, or none."""
    worded = [column for column in columns if column.words & LABEL_WORDS]
    exact = [column for column in columns if column.name in LABEL_NAMES]
    if beside_images and worded and _are_flags(worded):  # a class may be named "first class", or "label"
        flags = [column for column in columns if column.flags is not None]
        if len(flags) > 2 and _is_one_hot(flags):
            return flags
    if exact:
        return _one_of(exact, request)
    if not beside_images and _are_flags(worded):
        # Beside y, or as category_a and category_b, these are the dummies of a feature.
        worded = [] if _y(columns) else [c for c in worded if "category" not in c.words]
    if len(worded) > 1 and _are_flags(worded) and not _one_thing(worded):
        return worded  # label_cat, label_dog
    declared = [column for column in columns if column.holds_classes]
    if named := declared or [column for column in worded if column.words <= _LABEL_FORMS]:
        return _one_of(named, request)
    columns = [column for column in columns if not is_group_heading(column)]
    return _beside_images(columns, request) if beside_images else _among_numbers(columns, request)


def _are_flags(columns: Sequence[Column]) -> bool:
    return all(column.flags is not None for column in columns)


def _y(columns: Sequence[Column]) -> list[Column]:
    """The column headed y, unless an x beside it makes it a coordinate."""
    if any(column.name == "x" for column in columns):
        return []
    return [column for column in columns if column.name == "y" and not column.is_fractional]


def _beside_images(columns: Sequence[Column], request: Request) -> list[Column]:
    """No heading tells, so the labels are the columns of flags, or the one column whose cells repeat."""
    likely = [column for column in columns if _could_be_labels(column)]
    flags = [column for column in columns if column.flags is not None and not _is_bookkeeping(column)]
    rest = [column for column in likely if column not in flags]
    if len(flags) > 1 and not _one_thing(flags):
        for column in rest:
            if column.fault and sum(text in ("0", "1") for text in column.texts) > 0.8 * column.length:
                raise InputError(
                    f"Column {quoted([column.heading])} holds 0 and 1, but also {quoted([column.fault[1]])}. "
                    "Correct that cell, or empty it if the answer is unknown."
                )
        if request.multi_label or all(map(looks_like_names, rest)):
            return flags
        if _is_one_hot(flags):  # the class's name may stand beside its one-hot form
            classes = _yes(flags).argmax(axis=1)[sampled_rows(flags[0].length)]
            same = [column for column in rest if _one_to_one(column.codes, classes)]
            if same or len(flags) > 2:
                return same[:1] or flags
    lone = [column for column in columns if not (_tells_rows_apart(column) or _is_measured(column))]
    unremarked = [column for column in lone if not column.words & (REMARK_WORDS | MEASURE_WORDS)]
    names = [column for column in columns if column.name == "name"]
    worded = [column for column in likely if column.words & {"label", "labels"}]
    # With nothing else beside the images, even landmark_id is what they are to be told apart by.
    only = lone if len(lone) == 1 else [c for c in columns if len(columns) == 1 and _repeats(c)]
    return _one_of(worded or likely or unremarked or only or names, request)


def _among_numbers(columns: list[Column], request: Request) -> list[Column]:
    """No heading tells, so the labels are the one column of words, or flags that follow measurements."""
    texts = [column for column in columns if _is_words(column, columns) and _could_be_labels(column)]
    pixels = [column for column in columns if PIXEL.fullmatch(column.heading)]
    if len(pixels) >= 4:
        beside = [
            c for c in columns if not (PIXEL.fullmatch(c.heading) or c.is_fractional) and _could_be_labels(c)
        ]
        return _beside_images(beside, request)
    if request.predicting:
        return _one_of(texts, request)
    flags = [column for column in columns if column.flags is not None]
    if request.multi_label and len(flags) > 1 and not texts:
        return flags
    if y := _y(columns):
        return y
    if texts:
        return _one_of(texts + _rivals_of_words(texts, flags, columns), request)
    measured = [c for c in columns if c not in flags and not _tells_rows_apart(c)]
    if len(flags) > 1 and measured and all(column.is_fractional for column in measured):
        return flags if _is_one_hot(flags) or len(measured) >= _VECTOR_COLUMNS else []
    return []


def _rivals_of_words(texts: list[Column], flags: list[Column], columns: list[Column]) -> list[Column]:
    """Columns of numbers that could as well be the labels: in age,sex,pulse,outcome, sex is not."""
    columns = [column for column in columns if column in texts or not _tells_rows_apart(column)]
    if len(flags) >= len(columns) / 2 + 1 or _is_one_hot(flags):  # answers in a questionnaire, or dummies
        return []
    ends = [columns[0], columns[-1]]
    if len(texts) > 1:
        rivals = flags
    elif texts[0] in ends:
        rivals = [column for column in flags if column is columns[-1]]
    else:  # a table's labels mostly come first or last
        rivals = [c for c in ends if _could_be_labels(c) and len(c.values) <= _FEW_CLASSES]
    return [column for column in rivals if column not in texts]


def _tells_rows_apart(column: Column) -> bool:
    return is_identifier(column) or is_running_number(column)


def _is_words(column: Column, columns: Sequence[Column]) -> bool:
    """Whether it is text, or codes such as 01 and 02 at either end of the table."""
    if column.matrix is None or column not in (columns[0], columns[-1]):
        return column.matrix is None
    return any(text.startswith("0") and text[1:].isdecimal() for text in column.texts[:100])


def _could_be_labels(column: Column) -> bool:
    if _is_bookkeeping(column) or column.words & MEASURE_WORDS or _is_measured(column):
        return False
    if column.length < _ENOUGH_ROWS:
        return not is_identifier(column)
    if is_identifier(column):  # species_id has a few values, and leaf_id a few rows of each
        return len(column.values) > 1 and column.rows_per_value > min(10, len(column.values) / 2)
    varies = len(column.values) > 1 or (column.codes < 0).any()
    return bool(varies and (column.rows_per_value > _REPEATS or _listed(column) or _reuses_words(column)))


def _repeats(column: Column) -> bool:
    return column.rows_per_value > _REPEATS and not column.is_fractional


def _is_measured(column: Column) -> bool:
    """Whether it holds fractions. A few that recur with commas, such as 1,4, are lists of classes."""
    if not column.is_fractional or column.rows_per_value < _REPEATS:
        return column.is_fractional
    return not any("," in text for text in column.texts[:100])


def _listed(column: Column) -> bool:
    """Whether cells may be lists, such as cat|dog, whose combinations need not repeat."""
    return column.numbers is None and any(joint in text for text in column.texts[:100] for joint in "|;[")


def _reuses_words(column: Column) -> bool:
    parts = [part for value in column.values for part in value.replace(",", " ").split()]
    return 3 * len(set(parts)) < len(parts)


def _is_bookkeeping(column: Column) -> bool:
    return bool(column.words & REMARK_WORDS) or is_fold(column) or not column.name


def _yes(columns: Sequence[Column]) -> NumpyArray:
    """(N, C): where these columns of flags say yes."""
    return np.column_stack([np.asarray(column.flags) == 1 for column in columns])


def _is_one_hot(columns: Sequence[Column]) -> bool:
    return len(columns) > 1 and bool((_yes(columns).sum(axis=1) == 1).all())


def _one_to_one(one: Indices, other: Indices) -> bool:
    return follows(one, other) and follows(other, one)


def _one_thing(columns: Sequence[Column]) -> bool:
    """Whether these columns of flags all say the same, as `label` and `label_id` may."""
    return all(np.array_equal(np.asarray(c.flags), np.asarray(columns[0].flags)) for c in columns)


def _one_of(candidates: Sequence[Column], request: Request) -> list[Column]:
    """The only candidate. Of a class's name and its number, the name."""
    if len(candidates) > 1 and candidates[0].rows_per_value > 1:
        forms: dict[Column, list[Column]] = defaultdict(list)
        for column in candidates:
            same = (c for c in forms if _one_to_one(c.codes, column.codes))
            forms[next(same, column)].append(column)
        candidates = [
            min(same, key=lambda c: ((c.codes < 0).sum(), c.numbers is not None)) for same in forms.values()
        ]
    if len(candidates) < 2:
        return list(candidates)
    if request.multi_label and len({column.words for column in candidates}) == 1 and candidates[0].words:
        return list(candidates)  # label_1, label_2
    if request.predicting:
        return []
    raise which_column("labels", (column.heading for column in candidates), "--label-column", _SEVERAL)
