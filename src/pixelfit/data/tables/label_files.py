"""A table as a data set: images with their labels, or rows of numbers with theirs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pixelfit.data.items import Dataset, Images, Items, Origin, Request, Skipped
from pixelfit.data.labels import text_labels
from pixelfit.data.layouts import archives
from pixelfit.data.lazy import RowNumbers
from pixelfit.data.splits import split_rows
from pixelfit.data.tables.assignment import Roles
from pixelfit.data.tables.delimited import open_table
from pixelfit.data.tables.headings import KNOWN_NAMES, named, shown
from pixelfit.data.tables.image_columns import Located
from pixelfit.data.tables.numeric import numeric_source
from pixelfit.data.tables.roles import Given, decide_roles
from pixelfit.data.tables.sheet import Column
from pixelfit.data.tables.subjects import joined
from pixelfit.data.tables.text_files import load_delimited, load_json_lines
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import quoted

_NO_SUBJECT = frozenset({"?", "-", "na", "n/a", "nan", "null", "none", "unknown"})


def read_table(path: Path, request: Request) -> Dataset:
    """Delimited text or JSON lines: a label file if it names images, otherwise a table of numbers."""
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        return as_dataset(decide_roles(load_json_lines(path), request, Given()))
    table = open_table(path, request)
    roles = decide_roles(load_delimited(table, request), request, Given())
    # "a,cat" above "b,dog" looks like a header, until an image named a turns up.
    if table.header and roles.images and not named(table.columns, KNOWN_NAMES - {""}):
        heading = roles.images.column.heading
        if heading in roles.images.finder.find([heading, *roles.images.column.texts[:20]]):
            roles = decide_roles(load_delimited(table.without_header(), request), request, Given())
    return as_dataset(roles)


def as_dataset(roles: Roles, pictures: Items | None = None, parts: Sequence[str] | None = None) -> Dataset:
    """The rows as items, divided by the split. `pictures` and `parts` come from outside the columns."""
    items, parts = _as_items(roles, pictures), parts or (roles.split.roles if roles.split else None)
    if roles.images:
        items, parts = _one_item_an_image(items, roles, roles.images, parts)
    labels_needed = roles.sheet.path and not (roles.request.predicting or isinstance(items.source, Images))
    if labels_needed and not roles.taken["labels"]:
        raise InputError(
            f"No column is named label. The columns are: {shown(roles.sheet.headings)}. Choose one, "
            "by name or by number from 1, with --label-column, or several with commas between them."
        )
    dataset = split_rows(items, parts)
    return replace(dataset, test=dataset.test and replace(dataset.test, roles=(), notes=()))


def _as_items(roles: Roles, pictures: Items | None = None) -> Items:
    """An item for each row."""
    if pictures is None and roles.images:
        files = [file or Path() for file in roles.images.files]  # rows without one are skipped later
        pictures = Items([archives.shown(str(file)) for file in files], Images(files))
    elif pictures is None:
        names = next((column.texts for column in roles.taken["names"] if all(column.texts)), None)
        pictures = Items(names or RowNumbers(range(len(roles.sheet))), numeric_source(roles))
    return replace(
        pictures,
        labels=roles.labels.values,
        label_names=roles.labels.names,
        groups=_groups([column for column in roles.taken["groups"] if column not in roles.taken["labels"]]),
        origins=roles.origins,
        skipped=roles.sheet.skipped,
        roles=roles.described(),
        notes=(
            *roles.notes,
            *(roles.split.notes if roles.split else ()),
            *roles.labels.notes,
            *_origin_notes(roles),
        ),
    )


def _origin_notes(roles: Roles) -> list[str]:
    """Only which file it is. The counts, and what follows from them, come with the accuracy."""
    if roles.origins is None or not roles.origins.any() or roles.request.checked or roles.request.predicting:
        return []
    return [f"A model labelled or picked items of {quoted([roles.file])}."]


def _groups(columns: Sequence[Column]) -> NumpyArray | None:
    """Rows that any of the columns links share a group, named after the first of them."""
    cells = [["" if text.lower() in _NO_SUBJECT else text for text in column.texts] for column in columns]
    if len(cells) < 2:
        return text_labels(cells[0]) if cells else None
    codes = [np.where(np.array(texts) == "", -1, np.unique(texts, return_inverse=True)[1]) for texts in cells]
    names = [
        next((f"{column.heading} {text}" for column, text in zip(columns, row, strict=True) if text), "")
        for row in zip(*cells, strict=True)
    ]
    return text_labels([names[first] for first in joined(codes).tolist()])


def _one_item_an_image(
    items: Items, roles: Roles, images: Located, parts: Sequence[str] | None
) -> tuple[Items, list[str] | None]:
    """Rows without an image are skipped. An image's rows are joined, and held out if any of them is."""
    sheet, skipped = roles.sheet, list(items.skipped)
    first_of: dict[Path, int] = {}
    part_of = list(parts or ())
    for row, (name, file) in enumerate(zip(images.column.texts, images.files, strict=True)):
        if file is None:
            where = sheet.where(row) + (f" of {sheet.path}" if sheet.path else "")
            skipped.append(
                Skipped(name or sheet.where(row), f"{where} names {'a missing' if name else 'no'} image")
            )
        elif (first := first_of.setdefault(file, row)) != row:
            _join_rows(items, roles, first, row, name)
            if part_of and part_of[first] != "test" and part_of[row] != "train":
                part_of[first] = part_of[row]
    rows = list(first_of.values())
    items = replace(items.take(np.array(rows)), skipped=tuple(skipped))
    return items, [part_of[row] for row in rows] if part_of else None


def _join_rows(items: Items, roles: Roles, first: int, row: int, name: str) -> None:
    """Give the `first` row of an image what a later `row` says of it."""
    labels, origins = items.labels, items.origins
    if items.groups is not None and not items.groups[first]:
        items.groups[first] = items.groups[row]
    if labels is None:
        return
    if origins is not None and (origins[first] == Origin.MODEL) != (origins[row] == Origin.MODEL):
        if origins[first] == Origin.MODEL:  # a person's label beats a model's
            labels[first], origins[first] = labels[row], origins[row]
    elif items.label_names is not None:
        labels[first] = np.fmax(labels[first], labels[row])
    elif labels[first] == "":
        labels[first] = labels[row]
    elif labels[row] not in ("", labels[first]) and not roles.request.predicting:
        one, other = (f"{quoted([str(labels[n])])} on {roles.sheet.where(n)}" for n in (first, row))
        raise InputError(
            f"{name} is {one} and {other}. Remove one of the two, or give --multi-label to keep both."
        )
