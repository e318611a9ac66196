"""From a data set as read to its labelled items, and an account of what was read."""

from dataclasses import replace
from typing import Any

import numpy as np

from pixelfit.data import align_columns, read_data
from pixelfit.data.alignment import headings_of
from pixelfit.data.items import Dataset, Items, Request
from pixelfit.report.contents import Reading
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.progress import note
from pixelfit.runtime.text import counted, label_names, listed, quoted
from pixelfit.selection.classes import encode

MOST_NAMED = 40  # classes or columns in one printed line; results.json has them all


def read_labelled(data: Any, test: Any, request: Request) -> Dataset:
    """The labelled items of `data`. A `test` takes the place of the data's own test part."""
    dataset = read_data(data, request)
    train = _labelled(dataset.train, "training", request)
    if test is not None:
        return Dataset(train, align_columns(read_test(test, request), headings_of(train)))
    if dataset.test is None:
        return Dataset(train)
    if not dataset.test.has_label.any():
        unused = f"The test part's {counted(len(dataset.test), 'item')} have no labels, so they are not used."
        return Dataset(replace(train, notes=(*train.notes, *dataset.test.notes, unused)))
    return Dataset(train, _labelled(dataset.test, "test", request))


def read_test(data: Any, request: Request) -> Items:
    """The labelled items of the data's test part, or of all of it where it has none."""
    dataset = read_data(data, request)
    return _labelled(dataset.train if dataset.test is None else dataset.test, "test", request)


def describe(parts: dict[str, Items]) -> Reading:
    """Say what the labelled `parts` were taken to be, and return the same for the results."""
    counts = {}
    for name, items in parts.items():
        classes, targets = encode(items)
        counts[name] = dict(zip(label_names(classes), map(int, targets.class_sizes()), strict=True))
    roles = tuple(dict.fromkeys(role for items in parts.values() for role in items.roles))
    notes = tuple(dict.fromkeys(sentence for items in parts.values() for sentence in items.notes))
    # Part by part, since the training and the test part's tables may be different files of one name.
    tables = (
        tuple(dict.fromkeys(role for role in items.roles if role.file == file))
        for items in parts.values()
        for file in dict.fromkeys(role.file for role in items.roles)
    )
    for table in dict.fromkeys(tables):
        note(f"Columns of {table[0].file}:")
        for role in table:
            note(f"  {role.role}: {quoted(role.columns, 8)}")
    for name, items in parts.items():
        sizes = [f"{quoted([label])} {count:,}" for label, count in counts[name].items()]
        noun = "class" if items.label_names is None else "label"
        title = "Training on" if name == "train" else "Testing on"
        size = f"{counted(len(items), 'item')} with {counted(len(sizes), noun)}"
        note(f"{title} {size}{'' if 'test' in parts else ', and no test part'}: {listed(sizes, MOST_NAMED)}.")
    for sentence in notes:
        note(sentence)
    return Reading(counts, {name: len(items) for name, items in parts.items()}, roles, notes)


def _labelled(items: Items, role: str, request: Request) -> Items:
    rows = np.flatnonzero(items.has_label)
    if not len(rows):
        raise InputError(
            f"Found {counted(len(items), f'{role} item')} but no labels. "
            "Name a folder that holds a subfolder for each class, or a table of images and labels."
            + "".join(f" {sentence}" for sentence in items.notes[:2])
        )
    items = replace(items, origins=None) if request.checked else items
    if len(rows) == len(items):
        return items
    left_out = f"Left out {counted(len(items) - len(rows), f'unlabelled {role} item')}."
    return replace(items.take(rows), notes=(*items.notes, left_out))
