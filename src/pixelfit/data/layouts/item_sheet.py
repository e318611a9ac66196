"""The items.csv of an embed folder, which a person may edit in a spreadsheet."""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from pixelfit.data.items import Items, Request
from pixelfit.data.labels import text_labels, unify_spellings
from pixelfit.data.merge import row_identity
from pixelfit.data.refusals import reading
from pixelfit.data.splits import role_of
from pixelfit.data.tables.delimited import open_table, text_of
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.tables import csv_text, spreadsheet_bytes
from pixelfit.runtime.text import quoted, unquote_cell

Sheet: TypeAlias = dict[str, list[str]]  # the cells of each column, by its heading

_ONE_OF_SEVERAL = "label:"  # starts the heading of each label's column, where an item may have several
_FLAGS = {"1": 1.0, "0": 0.0, "": np.nan}
# Other headings that a file made by hand may have for the four columns.
_SYNONYMS = {
    "item": ("image", "file", "filename", "file_name", "path", "id", "name"),
    "label": ("labels", "class", "category", "target"),
    "group": ("groups", "patient", "patient_id", "subject_id"),
    "part": ("split", "set", "subset"),
}


def sheet_of(parts: Mapping[str, Items]) -> Sheet:
    """A row for each item. Several labels an item take a column each, of 1, 0 or blank for unknown."""
    sheet: Sheet = {}
    for name, part in parts.items():
        columns = {"item": list(part.names)}
        if part.label_names is None or part.labels is None:
            columns["label"] = _texts(part.labels, len(part))
        else:
            for label, flags in zip(part.label_names, part.labels.T, strict=True):
                columns[_ONE_OF_SEVERAL + label] = [
                    "" if np.isnan(f) else str(int(f)) for f in flags.tolist()
                ]
        columns |= {"group": _texts(part.groups, len(part)), "part": [name] * len(part)}
        for heading, cells in columns.items():
            sheet.setdefault(heading, []).extend(cells)
    return sheet


def write_sheet(path: Path, sheet: Sheet) -> None:
    """Write `sheet` so that a spreadsheet runs none of it."""
    path.write_bytes(spreadsheet_bytes(csv_text((tuple(sheet), *zip(*sheet.values(), strict=True)))))


def read_sheet(path: Path, untouched: bool, label_column: str | None = None) -> Sheet:
    """The cells of a file. Those of an `untouched` one come back exactly, and others are tidied."""
    with reading(path):
        table = open_table(path, Request(label_column=label_column))
        headings = _known_headings(table.columns, label_column)
        clean = unquote_cell if untouched else text_of
        rows = [row.cells for row in table.rows()]
        sheet = {heading: [clean(row[n]) for row in rows] for n, heading in enumerate(headings) if heading}
        for heading, cells in sheet.items():
            if heading == "part" and (wrong := [cell for cell in set(cells) if cell and not role_of(cell)]):
                raise InputError(
                    f"The column part holds {quoted(sorted(wrong))}. Expected train, val or test."
                )
            if heading.startswith(_ONE_OF_SEVERAL) and (wrong := sorted(set(cells) - _FLAGS.keys())):
                raise InputError(
                    f"The column {quoted([heading])} holds {quoted(wrong)}. Expected 1, 0 or blank."
                )
    return sheet


def described_by(sheet: Sheet, part: Items, edited: bool) -> tuple[Items, list[str]]:
    """`part` with the sheet's names, labels and groups, and the role of each of its rows."""
    names = sheet.get("item", part.names)
    part = replace(
        part,
        names=part.names if part.names == names else names,  # row numbers stay lazy
        labels=text_labels(sheet.get("label", [])),
        groups=text_labels(sheet.get("group", [])),
    )
    if edited and part.labels is not None:
        labels, notes = unify_spellings(part.labels)
        part = replace(part, labels=labels, notes=(*part.notes, *notes))
    if several := [heading for heading in sheet if heading.startswith(_ONE_OF_SEVERAL)]:
        flags = np.array([[_FLAGS[cell] for cell in sheet[heading]] for heading in several], np.float32)
        label_names = tuple(heading.removeprefix(_ONE_OF_SEVERAL) for heading in several)
        part = replace(part, labels=np.ascontiguousarray(flags.T), label_names=label_names)
    return part, [role_of(cell) or "train" for cell in sheet.get("part", [])]


def relabelled(sheet: Sheet, original: Sheet) -> NumpyArray:
    """(N,) flags: the rows whose labels a person has changed."""
    changed = np.zeros(len(original["item"]), bool)
    for heading in (heading for heading in sheet if heading.startswith("label")):
        before = original.get(heading, [""] * len(changed))
        changed |= [not _same(now, was) for now, was in zip(sheet[heading], before, strict=True)]
    return changed


def carry_edits(
    edited: Sheet,
    original: Sheet | None,
    earlier: NumpyArray,
    fresh: Sheet,
    row_of: Callable[[int], NumpyArray],
) -> tuple[Sheet, int, bool]:
    """`fresh` with a person's edits, the number of items that they touch, and whether any found no place.

    `original` is what was edited, and `earlier` its features. `row_of` gives the features of a fresh row.
    Without an original, every cell that differs from the fresh one is an edit.
    """
    names = (original or edited).get("item", [])
    if "item" not in edited or len(names) != len(earlier):
        return fresh, 0, True
    was_at = {text_of(name): row for row, name in enumerate(names)}
    now_at: dict[Hashable, int] = {}
    for row, name in enumerate(fresh["item"]):
        now_at |= dict.fromkeys(_keys(name, row_of(row)), row)

    result = {heading: list(cells) for heading, cells in fresh.items()}
    touched, lost = set(), False
    in_order = list(map(text_of, edited["item"])) == list(map(text_of, names))
    for row, name in enumerate(edited["item"]):
        if (was := row if in_order else was_at.get(text_of(name))) is None:
            lost = True
            continue
        now = next((now_at[key] for key in _keys(names[was], earlier[was]) if key in now_at), None)
        before, at = (original, was) if original else (fresh, now)
        for heading in edited.keys() - {"item"}:
            cell = edited[heading][row]
            if at is not None and _same(cell, before[heading][at] if heading in before else ""):
                continue
            if now is None or heading not in result:
                lost = True
            else:
                result[heading][now] = cell
                touched.add(now)
    return result, len(touched), lost


def _keys(name: str, features: NumpyArray) -> list[Hashable]:
    """What an item is known by from one run to the next. A row number alone could be any other data's."""
    by_features = row_identity(name, features)
    return [by_features] if name.isdecimal() else [os.path.abspath(name), by_features]  # noqa: PTH100


def _same(cell: str, original: str) -> bool:
    """Whether a cell is unchanged, but for what a spreadsheet does when it saves 001 or True."""
    tidy = text_of(original)
    if tidy.isdecimal():
        return cell in (original, tidy, tidy.lstrip("0") or "0")
    return cell in (original, tidy, tidy.upper() if tidy in ("True", "False") else tidy)


def _known_headings(columns: Sequence[str], label_column: str | None) -> list[str]:
    """`columns`, with item, label, group and part in place of other names for them."""
    headings = [column.casefold() if column.casefold() in _SYNONYMS else column for column in columns]
    if label_column is not None:
        numbers = [str(number + 1) for number in range(len(columns))]
        if not (
            asked := [n for names in (columns, numbers) for n, c in enumerate(names) if c == label_column]
        ):
            raise InputError(f"There is no column {quoted([label_column])}. It has {quoted(columns, 10)}.")
        headings = ["" if heading == "label" else heading for heading in headings]
        headings[asked[0]] = "label"
    for heading, others in _SYNONYMS.items():
        if heading not in headings and (
            found := [n for n, h in enumerate(headings) if h.casefold() in others]
        ):
            headings[found[0]] = heading
    if not any(heading == "label" or heading.startswith(_ONE_OF_SEVERAL) for heading in headings):
        spare = [n for n, heading in enumerate(headings) if heading and heading not in _SYNONYMS]
        if len(spare) > 1:
            raise InputError(
                f"The labels could be in any of {quoted([columns[n] for n in spare], 10)}. "
                "Choose one, by name or by number from 1, with --label-column."
            )
        headings = ["label" if n in spare else heading for n, heading in enumerate(headings)]
    return headings


def _texts(values: NumpyArray | None, count: int) -> list[str]:
    return [""] * count if values is None else list(map(str, values.tolist()))
