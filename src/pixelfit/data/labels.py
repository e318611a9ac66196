"""Labels as users hold them, brought to one discrete value an item, or to a column for each label."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import quoted

MAX_LABEL_LENGTH = 1000  # every label is stored at the width of the longest
MAX_LABELS = 10_000  # where an item has several, each is a column in memory
_DECIMAL = re.compile(r"(?:\+|(-))?0*(\d+)(?:(\.\d*[1-9])0*|\.0*)?")


class Labels(NamedTuple):
    """The `labels` and `label_names` of some `Items`, and what was decided on the way."""

    values: NumpyArray | None
    names: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()


def text_labels(texts: Sequence[str]) -> NumpyArray | None:
    """Labels or groups as an array of strings, or None if all are blank."""
    longest = max(texts, key=len, default="")
    if len(longest) > MAX_LABEL_LENGTH:
        raise InputError(
            f"The label {longest[:40]!r}... has {len(longest):,} characters, and the limit is "
            f"{MAX_LABEL_LENGTH:,}. A label is the name of a class: choose another column."
        )
    return np.array(texts, dtype=str) if longest else None


def unless_blank(labels: NumpyArray | None) -> NumpyArray | None:
    """None in place of labels or groups that are all blank."""
    return None if labels is None or (labels.dtype.kind == "U" and (labels == "").all()) else labels


def spelling_key(label: str) -> str:
    """What is left of a label after a spreadsheet and a careless typist: `01` is `1`, and `Cat` is `cat`."""
    label = unicodedata.normalize("NFKC", label)  # full-width letters become plain ones
    if number := _DECIMAL.fullmatch(label):
        return "".join(filter(None, number.groups()))
    return " ".join(label.casefold().removesuffix(".").split()) or label


def unify_spellings(labels: NumpyArray) -> tuple[NumpyArray, tuple[str, ...]]:
    """(N,) labels with one spelling for each class, and a sentence on each kind of decision."""
    if labels.dtype.kind != "U":
        return labels, ()
    counts = Counter(labels.tolist())
    alike = defaultdict(list)
    for label in filter(None, counts):
        alike[spelling_key(label)].append(label)
    renamed: dict[str, str] = {}
    apart = []
    for key, spellings in alike.items():
        if len(spellings) == 1:
            continue
        if _differ_on_purpose(key, spellings):
            apart += spellings
            continue
        if _DECIMAL.fullmatch(key) and len(spellings) > 2:
            raise InputError(
                f"The labels {quoted(spellings)} are one number to a spreadsheet, so {quoted([key])} could "
                "stand for any of them. Spell each class in one way, or put a letter in the classes' names."
            )
        # A spreadsheet drops zeros and never adds them, so the spelling that has them is the original.
        kept = max(spellings, key=lambda label: (bool(re.match(r"0\d", label)), counts[label]))
        renamed |= {label: kept for label in spellings if label != kept}
    notes = []
    if renamed:
        notes.append(
            f"The labels {quoted(list(renamed))} were read as {quoted(list(renamed.values()))}: they differ "
            "only by a slip such as case or spacing, or as a spreadsheet rewrites numbers."
        )
        labels = np.array([renamed.get(label, label) for label in labels.tolist()])
    if apart:
        notes.append(
            f"The labels {quoted(apart, 10)} look alike, but were kept as classes of their own. "
            "If some are one class, spell them in one way."
        )
    return labels, tuple(notes)


def _differ_on_purpose(key: str, spellings: Sequence[str]) -> bool:
    """Letters (A, a), genotypes (AA, Aa), sections (1.1, 1.10), and numbers that no spreadsheet wrote."""
    if _DECIMAL.fullmatch(key):
        return "." in key or key not in spellings
    return len(set(key)) == 1


def named_labels(indices: NumpyArray, names: Sequence[str]) -> NumpyArray | None:
    """Class numbers as class names. The number -1 is unlabelled."""
    if (wrong := np.flatnonzero((indices < -1) | (indices >= len(names)))).size:
        raise InputError(
            f"Row {wrong[0]} (counting from 0) has the label {indices[wrong[0]]}, but only {len(names)} "
            "classes are named. The file is damaged, or the names belong to other data."
        )
    table = text_labels([*names, ""])
    return None if table is None else unless_blank(table[indices])


def set_labels(sets: Sequence[Collection[str] | None]) -> Labels:
    """Each item's labels as a row of 1 and 0. None is an unlabelled item, and gives a row of NaN."""
    spelled = text_labels([label for labels in sets for label in labels or ()])
    if spelled is None:
        return Labels(None)
    spelled, notes = unify_spellings(spelled)
    names, columns = np.unique(spelled, return_inverse=True)
    if len(names) > MAX_LABELS:
        raise InputError(
            f"There are {len(names):,} different labels, such as {quoted(names[:3].tolist())}, and the limit "
            f"is {MAX_LABELS:,}. Choose another column with --label-column."
        )
    values = np.zeros((len(sets), len(names)), np.float32)
    values[np.repeat(np.arange(len(sets)), [len(labels or ()) for labels in sets]), columns] = 1
    values[[labels is None for labels in sets]] = np.nan
    return Labels(values, tuple(names.tolist()), notes)


def flag_labels(flags: NumpyArray, names: Sequence[str]) -> Labels:
    """(N, C) flags as 1, 0 and NaN for unknown, with the columns in the order of their names."""
    values, notes = flags.astype(np.float32), []
    zeros, minus_ones = values == 0, values == -1
    if zeros.any() and minus_ones.any():  # the rarer of the two stands for "cannot tell"
        no, unsure = (0, -1) if zeros.sum() >= minus_ones.sum() else (-1, 0)
        notes.append(f"In the columns of labels, {no} was read as no, and {unsure} as unknown.")
        values[values == unsure] = np.nan
    elif not (zeros.any() or minus_ones.any()):  # ticks: beside one, a blank means no
        values[np.isnan(values) & (values == 1).any(axis=1, keepdims=True)] = 0
    values[values == -1] = 0
    numbered = all(map(str.isdecimal, names))  # so that an array's columns stay where they are
    order = sorted(range(len(names)), key=lambda column: (numbered and len(names[column]), names[column]))
    return Labels(values[:, order], tuple(names[column] for column in order), tuple(notes))


def given_labels(y: Any, count: int, multi_label: bool = False) -> Labels:
    """A caller's labels for `count` rows: one each, one-hot rows, (N, C) flags, or a collection each."""
    labels = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    if labels.ndim not in (1, 2) or len(labels) != count:
        return Labels(array_labels(labels, count))
    if labels.ndim == 2 and labels.shape[1] > 1 and (flags := _as_flags(labels)) is not None:
        if multi_label or not _is_one_hot(flags).all():
            return flag_labels(flags, list(map(str, getattr(y, "columns", range(flags.shape[1])))))
        return Labels(array_labels(flags, count))
    if labels.dtype == object and any(map(_is_collection, labels)) and labels.shape[1:] != (1,):
        if any(
            isinstance(label, float) and label % 1 > 0
            for row in labels
            if _is_collection(row)
            for label in row
        ):
            raise InputError("The labels hold fractions. Labels name classes: give whole numbers or strings.")
        rows = (list(row) if _is_collection(row) else [row] for row in labels)
        texts = ([_as_text(label) for label in row] for row in rows)
        return set_labels([None if row == [""] else list(filter(None, row)) for row in texts])
    single = array_labels(labels, count)
    if single is None:
        return Labels(None)
    if multi_label:
        return set_labels([label.split("|") if label else None for label in single.astype(str).tolist()])
    single, notes = unify_spellings(single)
    return Labels(single, None, notes)


def array_labels(y: Any, count: int) -> NumpyArray | None:
    """The (N,) labels of `count` rows. Numbers keep their dtype; among strings, None and NaN are blank."""
    labels = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    if labels.ndim not in (1, 2) or len(labels) != count:
        raise InputError(
            f"There are {count:,} rows, but their labels have shape {labels.shape}. Give one label a row."
        )
    if labels.dtype.kind in "OST":
        labels = _from_objects(labels.ravel().tolist()).reshape(labels.shape)
    if labels.ndim == 2:
        labels = labels[:, 0] if labels.shape[1] == 1 else _from_one_hot(labels)
    if labels.dtype.kind == "U":
        return unless_blank(np.array(labels))
    if labels.dtype.kind not in "biuf":
        raise InputError(f"The labels have dtype {labels.dtype}. Give whole numbers or strings.")
    if labels.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            wrong = np.flatnonzero(~np.isfinite(labels) | (labels != np.round(labels)))
        if wrong.size:
            raise InputError(
                f"The label of row {wrong[0]} (counting from 0) is {labels[wrong[0]]}. Labels name classes: "
                'give whole numbers, or strings with "" for an unlabelled row.'
            )
    return np.array(labels)


def _from_objects(values: list[Any]) -> NumpyArray:
    if all(isinstance(value, Real | np.bool_) for value in values):
        return np.array(values)

    labels = text_labels([_as_text(value) for value in values])
    return np.full(len(values), "") if labels is None else labels


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if _is_collection(value) or isinstance(value, dict):
        raise InputError(f"One label is {value!r}. A label is a whole number or a string.")
    missing = not isinstance(value, str) and str(value) in ("None", "nan", "<NA>")
    return "" if missing else str(value)


def _is_collection(value: Any) -> bool:
    return isinstance(value, list | tuple | set | frozenset | np.ndarray)


def _as_flags(labels: NumpyArray) -> NumpyArray | None:
    """(N, C) labels as numbers, if each is 1, 0, -1 or missing."""
    if labels.dtype == object:
        cells = [
            cell if isinstance(cell, Real | np.bool_) else _as_text(cell) or np.nan for cell in labels.flat
        ]
        labels = np.array(cells).reshape(labels.shape)
    if labels.dtype.kind not in "biuf":
        return None
    return labels if ((labels == 0) | (labels == 1) | (labels == -1) | np.isnan(labels)).all() else None


def _is_one_hot(labels: NumpyArray) -> NumpyArray:
    return np.asarray(((labels == 1).sum(axis=1) == 1) & ((labels != 0).sum(axis=1) == 1))


def _from_one_hot(labels: NumpyArray) -> NumpyArray:
    if not (one_hot := _is_one_hot(labels)).all():
        raise InputError(
            f"The labels have shape {labels.shape}, and row {np.argmin(one_hot)} (counting from 0) is not "
            "one-hot. Give each row one class, or 1 and 0 for each of several labels."
        )
    indices: NumpyArray = labels.argmax(axis=1)
    return indices
