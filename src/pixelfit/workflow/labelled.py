"""From a data set as read to labelled items with class indices."""

from typing import Any

import numpy as np

from pixelfit.data import align_columns, read_dataset
from pixelfit.data.items import Dataset, Part
from pixelfit.model.labels import label_names
from pixelfit.runtime.arrays import Indices, Numbers
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.progress import note
from pixelfit.runtime.text import counted, listed

MAX_CLASSES = 10_000


def read_labelled(data: Any, test: Any, label_column: str | None) -> Dataset:
    """The labelled items of `data`. A `test` takes the place of the data's own test part."""
    dataset = read_dataset(data, label_column=label_column)
    train = labelled(dataset.train, "training")
    if test is not None:
        return Dataset(train, align_columns(read_test(test, label_column), train.columns))
    if dataset.test is None or not _has_label(dataset.test).any():
        return Dataset(train)
    return Dataset(train, labelled(dataset.test, "test"))


def read_test(data: Any, label_column: str | None) -> Part:
    """The labelled items of the data's test part, or of all of it where it has none."""
    dataset = read_dataset(data, label_column=label_column)
    return labelled(dataset.train if dataset.test is None else dataset.test, "test")


def labelled(part: Part, role: str) -> Part:
    """`part` without its unlabelled items."""
    rows = np.flatnonzero(_has_label(part))
    if not len(rows):
        raise InputError(
            f"Found {counted(len(part), f'{role} item')} but no labels. "
            "Name a folder that holds a subfolder for each class, or a table of images and labels."
        )
    if len(rows) == len(part):
        return part
    note(f"Leaving out {counted(len(part) - len(rows), f'unlabelled {role} item')}.")
    return part.take(rows)


def classes_of(part: Part) -> tuple[Numbers, Indices]:
    """The sorted classes, and each item's index among them."""
    classes, y = np.unique(np.asarray(part.labels), return_inverse=True)
    if len(classes) < 2:
        unreadable = f" once {counted(len(part.skipped), 'unreadable item')} are left out" * bool(
            part.skipped
        )
        raise InputError(
            f"The training data has only one class ({listed(label_names(classes))}){unreadable}. "
            "At least two are needed: name the folder that directly holds a subfolder for each class, "
            "or label more in the table."
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"The training data has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. "
            "If the labels are really identifiers or measurements, name the right column with --label-column."
        )
    return classes, y


def match_classes(known: list[str], part: Part) -> tuple[list[str], Indices]:
    """`known` followed by the classes that only `part` has, and each item's index among them all."""
    labels, inverse = np.unique(np.asarray(part.labels), return_inverse=True)
    names = label_names(labels)
    index = {name: place for place, name in enumerate(dict.fromkeys([*known, *names]))}
    if len(index) == len(known) + len(names):
        raise InputError(
            f"The test classes ({listed(names)}) share no name with the model's ({listed(known)}). "
            "Classes are matched by name."
        )
    return list(index), np.array([index[name] for name in names])[inverse]


def readable(source: Part, rows: Part) -> Part:
    """`source` without the items that were skipped on the way to `rows`."""
    if len(source) == len(rows):
        return source
    kept = set(rows.items)
    return source.take(np.flatnonzero([item in kept for item in source.items]))


def _has_label(part: Part) -> Numbers:
    if part.labels is None or part.labels.dtype.kind not in "UO":
        return np.full(len(part), part.labels is not None)
    return np.asarray(part.labels != "")
