"""Several sources as one."""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from pixelfit.data.alignment import align_columns, headings_of
from pixelfit.data.feature_table import FeatureTable
from pixelfit.data.items import Dataset, Images, Items
from pixelfit.data.labels import unless_blank
from pixelfit.data.layouts.walk import file_identity
from pixelfit.data.lazy import RowNumbers, SpooledImages
from pixelfit.runtime.arrays import Numbers
from pixelfit.runtime.errors import InputError


def merge(datasets: Sequence[Dataset]) -> Dataset:
    """The items of all, each once, with its latest label. What any source holds out stays held out."""
    if len(datasets) == 1:
        return datasets[0]
    sides = [
        (part, side) for d in datasets for side, part in enumerate((d.train, d.test)) if part is not None
    ]
    parts = matched([part for part, _ in sides])
    whole = concatenate(parts)
    side_of = np.repeat([side for _, side in sides], [len(part) for part in parts])
    kept = np.ones(len(whole), bool)
    for first, again in _repeats(parts):
        kept[again] = False
        side_of[first] |= side_of[again]
        for values in (whole.labels, whole.groups):
            if values is not None and values[again] != "":
                values[first] = values[again]

    def gather(side: int) -> Items:
        skipped = dict.fromkeys(entry for part, its in sides if its == side for entry in part.skipped)
        return replace(subset(whole, kept & (side_of == side)), skipped=tuple(skipped))

    train, test = gather(0), gather(1)
    if not len(train):
        raise InputError("Every item is in the test part of one of the sources, so none is left to train on.")
    return Dataset(train, test if len(test) else None)


def subset(part: Items, chosen: Numbers) -> Items:
    """The items where the (N,) mask `chosen` is true, as a part in their own right."""
    rows = part.take(np.flatnonzero(chosen))
    return replace(rows, labels=unless_blank(rows.labels), groups=unless_blank(rows.groups))


def matched(parts: Sequence[Items]) -> list[Items]:
    """`parts` with their columns in one order and their labels of one type. Unlike inputs are refused."""
    columns = next(filter(None, map(headings_of, parts)), None)
    parts = [align_columns(part, columns) for part in parts]
    for part in parts:
        if _kind(part) != _kind(parts[0]):
            raise InputError(
                f"One source or part holds {_kind(parts[0])} and another holds {_kind(part)}. "
                "Only data of one kind can be used together. To correct an embed folder, edit its items.csv."
            )
        ours, theirs = _made_by(parts[0]), _made_by(part)
        if key := next((key for key in ours | theirs if ours.get(key) != theirs.get(key)), None):
            raise InputError(
                f"One source's vectors were made with {key} {ours.get(key)}, and another's with {key} "
                f"{theirs.get(key)}. Embed both with the same options."
            )
    if len({part.labels.dtype.kind for part in parts if part.labels is not None}) > 1:
        # 1 and 1.0 are one class.
        return [replace(part, labels=_whole_numbers(part.labels)) for part in parts]
    return parts


def concatenate(parts: Sequence[Items]) -> Items:
    """`matched` parts, end to end. Row numbers run on from one to the next."""
    if len(parts) == 1:
        return parts[0]
    items: Sequence[str] = RowNumbers(range(sum(map(len, parts))))
    if not all(isinstance(part.names, RowNumbers) for part in parts):
        names = ((None if isinstance(p.names, RowNumbers) else item for item in p.names) for p in parts)
        items = [str(row) if name is None else name for row, name in enumerate(chain.from_iterable(names))]

    def padded(name: str) -> Any:
        values = [getattr(part, name) for part in parts]
        if all(value is None for value in values):
            return None
        return np.concatenate(
            [np.full(len(p), "") if v is None else v for p, v in zip(parts, values, strict=True)]
        )

    return replace(
        parts[0],
        names=items,
        source=_joined_sources(parts),
        labels=padded("labels"),
        groups=padded("groups"),
        skipped=tuple(entry for part in parts for entry in part.skipped),
    )


def _joined_sources(parts: Sequence[Items]) -> Images | FeatureTable:
    def joined(values: Sequence[Any]) -> Any:
        return None if any(value is None for value in values) else np.concatenate(values)

    first = parts[0].source
    if isinstance(first, Images):
        stacked = isinstance(first.pictures, np.ndarray)
        return replace(
            first, pictures=joined([part.inputs for part in parts]) if stacked else _chained(parts)
        )
    tables = [part.source for part in parts if isinstance(part.source, FeatureTable)]
    block = replace(
        first.block,
        rows=joined([table.block.rows for table in tables]),
        tokens=joined([table.block.tokens for table in tables]),
        gaps=any(table.block.gaps for table in tables),
    )
    return FeatureTable.of(block, joined([t.thumbnails for t in tables]), joined([t.taken for t in tables]))


def _made_by(part: Items) -> dict[str, Any]:
    return (part.source.block.extractor or {}) if isinstance(part.source, FeatureTable) else {}


def _chained(parts: Sequence[Items]) -> Sequence[Any]:
    if any(isinstance(part.inputs, SpooledImages) for part in parts):
        return SpooledImages([key for part in parts for key in getattr(part.inputs, "keys", part.inputs)])
    return [source for part in parts for source in part.inputs]


def _repeats(parts: Sequence[Items]) -> list[tuple[int, int]]:
    """For each row that repeats an item of an earlier part, the first row of that item and its own."""
    earlier: dict[Hashable, list[int]] = {}
    pairs, start = [], 0
    for part in parts:
        identities = list(enumerate(_identities(part), start))
        pairs += [(first, row) for row, key in identities for first in earlier.get(key, ())]
        for row, key in [(row, key) for row, key in identities if key is not None and key not in earlier]:
            earlier.setdefault(key, []).append(row)
        start += len(part)
    return pairs


def _identities(part: Items) -> list[Hashable | None]:
    if not isinstance(part.inputs, np.ndarray):
        sources = getattr(part.inputs, "keys", part.inputs)
        return [file_identity(source) if isinstance(source, Path) else None for source in sources]
    if isinstance(part.names, RowNumbers):
        return []
    # An embedded file may since have moved, so it is known by its name and its features.
    return [
        (PureWindowsPath(item).name, hashlib.sha256(row.tobytes()).digest())
        for item, row in zip(part.names, part.inputs, strict=True)
    ]


def _kind(part: Items) -> str:
    inputs = part.inputs
    if not isinstance(inputs, np.ndarray):
        return "image files"
    if isinstance(part.source, Images):
        values = "float" if inputs.dtype.kind == "f" else "integer"
        return f"{values} arrays of {'×'.join(map(str, inputs.shape[1:]))} images"
    made_by = f" made by {_made_by(part).get('name')}" if _made_by(part) else ""
    return f"vectors of {inputs.shape[1]:,} values{made_by}"


def _whole_numbers(labels: Numbers | None) -> Numbers | None:
    return labels if labels is None or labels.dtype.kind == "U" else labels.astype(np.int64)
