"""Label tables that belong to their folder: Hugging Face's metadata files and Roboflow's _classes.csv."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pixelfit.data.items import Images, Items, Request
from pixelfit.data.joining import concatenate, matched
from pixelfit.data.layouts.walk import Place
from pixelfit.data.refusals import reading
from pixelfit.data.tables.label_files import read_table
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import quoted

_NAMES = ("metadata.csv", "metadata.jsonl", "_classes.csv")
_LABEL_HEADING = re.compile(r"label|class|categor|target", re.IGNORECASE)


def is_metadata(place: Place) -> bool:
    """Whether a file is named as one of these tables."""
    return place[-1].lower() in _NAMES


def with_metadata(
    items: Items, root: Path, tables: Sequence[Place], request: Request
) -> tuple[Items, Collection[int]]:
    """`items`, as their folders label them, with what `tables` add. Also the rows that a table holds out.

    Such a table may hold captions or credits instead of labels. So where the folders give classes, it
    overrules them only with a column that is headed as labels, or that the user names.
    """
    classes = _classes(items)
    folders_label = request.label_column is None and len(classes) > 1
    shown = quoted(["/".join(table) for table in tables])
    try:
        parts, held_out = _read(root, tables, request)
    except InputError as error:
        if not folders_label:
            raise
        _refuse_numbered(classes, str(error))
        return replace(items, notes=(*items.notes, f"The labels come from the folders. {error}")), ()

    listed = concatenate(matched(parts, unlisted=0))
    row_of = {_spelling(path): row for row, path in enumerate(listed.inputs)}
    rows = np.array([row_of.get(_spelling(path), -1) for path in items.inputs])

    def aligned(values: NumpyArray | None, blank: object) -> NumpyArray | None:
        if values is None:
            return None
        values = values.astype(str) if blank == "" else values
        return np.concatenate([values, np.full_like(values[:1], blank)]).take(rows, axis=0)  # -1 is blank

    headings = [role.columns for role in listed.roles if role.role.startswith("label")]
    headed = any(len(columns) > 1 or _LABEL_HEADING.search(columns[0]) for columns in headings)
    items = replace(items, groups=aligned(listed.groups, ""), skipped=(*items.skipped, *listed.skipped))
    if listed.labels is None or (folders_label and not headed):
        if folders_label and 1 < len(_classes(listed)) <= len(listed) / 2:  # labels repeat; captions do not
            _refuse_numbered(classes, f"To take the labels from {shown}, name a --label-column.")
        note = f"The labels come from the folders. To take them from {shown}, name a --label-column."
        roles = tuple(role for role in listed.roles if not role.role.startswith("label"))
        items = replace(items, roles=roles, notes=(*items.notes, note))
    else:
        note = f"The labels come from {shown}."
        if unlisted := int((rows < 0).sum()):
            note += f" It has no row for {unlisted:,} of the images, which are unlabelled."
        items = replace(
            items,
            labels=aligned(listed.labels, "" if listed.label_names is None else np.nan),
            label_names=listed.label_names,
            origins=items.origins if listed.origins is None else aligned(listed.origins, 0),
            roles=listed.roles,
            notes=(note, *listed.notes),
        )
    return items, np.flatnonzero(np.append(held_out, False)[rows]).tolist()


def _read(root: Path, tables: Sequence[Place], request: Request) -> tuple[list[Items], list[bool]]:
    """The parts of every table, and for each of their rows whether it is held out."""
    parts, held_out = [], []
    for table in tables:
        with reading(path := root.joinpath(*table)):
            for name, part in read_table(path, request).parts.items():
                if not isinstance(part.source, Images) or isinstance(part.inputs, np.ndarray):
                    raise InputError("It does not name the images beside it. Give it a column file_name.")
                parts.append(part)
                held_out += [name == "test"] * len(part)
    return parts, held_out


def _refuse_numbered(folders: set[str], advice: str) -> None:
    """Folders such as images_part_1 and images_part_2 are too seldom classes to overrule a table."""
    stems = {re.sub(r"\d+", "", name) for name in folders}
    if len(stems) == 1 and stems != {""}:
        raise InputError(
            f"{advice} If the folders {quoted(sorted(folders))} are the classes, rename that file."
        )


def _classes(items: Items) -> set[str]:
    if items.label_names is not None:
        return set(items.label_names)
    return set() if items.labels is None else set(items.labels.tolist()) - {""}


def _spelling(path: object) -> str:
    return os.path.normcase(os.path.abspath(str(path)))  # noqa: PTH100
