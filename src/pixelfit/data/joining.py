"""Items put end to end, or a part of them taken, with all that is known of each."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from pixelfit.data.alignment import align_columns, headings_of
from pixelfit.data.feature_table import FeatureTable
from pixelfit.data.items import Images, Items, Origin
from pixelfit.data.labels import spelling_key, unify_spellings, unless_blank
from pixelfit.data.lazy import RowNumbers, SpooledImages
from pixelfit.linalg.rows import blocks, is_mapped
from pixelfit.linalg.spill import Spill
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError


def subset(part: Items, chosen: NumpyArray) -> Items:
    """The items where the (N,) mask `chosen` is true, as a part in their own right."""
    rows = part.take(np.flatnonzero(chosen))
    return replace(rows, labels=unless_blank(rows.labels), groups=unless_blank(rows.groups))


def matched(parts: Sequence[Items], unlisted: float = np.nan) -> list[Items]:
    """`parts` with their columns in one order and their labels of one type. Unlike inputs are refused.

    With several labels an item, a part gets `unlisted` for each label that only other parts have: unknown
    between two sources, but 0 between the splits of one.
    """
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
    if any(part.label_names is not None for part in parts):
        return _with_shared_label_names(parts, unlisted)
    if len({part.labels.dtype.kind for part in parts if part.labels is not None}) > 1:
        # 1 and 1.0 are one class.
        return [replace(part, labels=_whole_numbers(part.labels)) for part in parts]
    return parts


def spelled_alike(parts: Sequence[Items]) -> list[Items]:
    """`parts` with one spelling for each class, as of 01 and 1. Classes that one part holds apart stay so."""
    if not any(
        part.label_names or (part.labels is not None and part.labels.dtype.kind == "U") for part in parts
    ):
        return list(parts)
    texts = [_texts(part) if part.label_names is None else np.array(part.label_names, str) for part in parts]
    keys = [Counter(map(spelling_key, set(own.tolist()))) for own in texts]
    apart = {key for counts in keys for key, count in counts.items() if count > 1}
    together = np.concatenate(texts)
    free = together[np.isin(together, [t for t in set(together.tolist()) if spelling_key(t) not in apart])]
    unified, notes = unify_spellings(free)
    spelling = dict(zip(free.tolist(), unified.tolist(), strict=True))

    def respelled(part: Items, own: NumpyArray) -> Items:
        new = [spelling.get(text, text) for text in own.tolist()]
        part = replace(part, notes=(*part.notes, *notes))
        if part.label_names is not None:
            return replace(part, label_names=tuple(new))
        return part if new == own.tolist() else replace(part, labels=np.array(new))

    return [respelled(part, own) for part, own in zip(parts, texts, strict=True)] if notes else list(parts)


def concatenate(parts: Sequence[Items]) -> Items:
    """`matched` parts, end to end. Row numbers run on from one to the next."""
    if len(parts) == 1:
        return parts[0]
    items: Sequence[str] = RowNumbers(range(sum(map(len, parts))))
    if not all(isinstance(part.names, RowNumbers) for part in parts):
        names = ((None if isinstance(p.names, RowNumbers) else item for item in p.names) for p in parts)
        items = [str(row) if name is None else name for row, name in enumerate(chain.from_iterable(names))]

    def padded(name: str, blank: object) -> Any:
        values = [getattr(part, name) for part in parts]
        if all(value is None for value in values):
            return None
        return np.concatenate(
            [np.full(len(p), blank) if v is None else v for p, v in zip(parts, values, strict=True)]
        )

    return replace(
        parts[0],
        names=items,
        source=_joined_sources(parts),
        labels=padded("labels", ""),
        groups=padded("groups", ""),
        origins=padded("origins", np.uint8(Origin.PERSON)),
        skipped=tuple(entry for part in parts for entry in part.skipped),
        roles=tuple(dict.fromkeys(role for part in parts for role in part.roles)),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def _with_shared_label_names(parts: Sequence[Items], unlisted: float) -> list[Items]:
    """Every part with a column for every label. A part of one class an item has one label an item."""
    known = dict.fromkeys(name for part in parts for name in part.label_names or ())

    def labels_in(text: str) -> list[str]:  # a small table may not show that its "a|b" is two labels
        pieces = [piece.strip() for piece in re.split("[|;,]", text)]
        return pieces if text not in known and all(piece in known for piece in pieces) else [text]

    texts = [None if part.label_names is not None else _texts(part) for part in parts]
    classes = sorted({text for some in texts if some is not None for text in some.tolist()} - {""})
    names = tuple(known | dict.fromkeys(name for text in classes for name in labels_in(text)))
    column = {name: index for index, name in enumerate(names)}

    def widened(part: Items, own: NumpyArray | None) -> Items:
        labels = np.full((len(part), len(names)), unlisted if own is None else 0, np.float32)
        if own is not None:
            for text in set(own.tolist()) - {""}:
                labels[np.ix_(own == text, [column[name] for name in labels_in(text)])] = 1
        elif part.labels is not None:
            labels[:, [column[name] for name in part.label_names or ()]] = part.labels
        labels[~part.has_label] = np.nan
        return replace(part, labels=labels, label_names=names)

    return [widened(part, own) for part, own in zip(parts, texts, strict=True)]


def _texts(part: Items) -> NumpyArray:
    labels = _whole_numbers(part.labels)
    return np.full(len(part), "") if labels is None else labels.astype(str)


def _joined_sources(parts: Sequence[Items]) -> Images | FeatureTable:
    first = parts[0].source
    if isinstance(first, Images):
        stacked = isinstance(first.pictures, np.ndarray)
        return replace(
            first, pictures=_joined([part.inputs for part in parts]) if stacked else _chained(parts)
        )
    tables = [part.source for part in parts if isinstance(part.source, FeatureTable)]
    block = replace(
        first.block,
        rows=_joined([table.block.rows for table in tables]),
        tokens=_joined_on_disk([table.block.tokens for table in tables]),
        gaps=any(table.block.gaps for table in tables),
    )
    return FeatureTable.of(block, _joined([t.thumbnails for t in tables]), _joined([t.taken for t in tables]))


def _joined(arrays: Sequence[Any]) -> Any:
    return None if any(array is None for array in arrays) else np.concatenate(arrays)


def _joined_on_disk(arrays: Sequence[Any]) -> Any:
    """As `_joined`, but mapped arrays go to a mapped, temporary file, a few rows at a time."""
    if any(array is None for array in arrays) or not any(map(is_mapped, arrays)):
        return _joined(arrays)
    spill = Spill(arrays[0].shape[1:], arrays[0].dtype)
    for array in arrays:
        for rows in blocks(len(array), array[:1].size):
            spill.append(array[rows])
    return spill.finish()


def _made_by(part: Items) -> dict[str, Any]:
    return (part.source.block.extractor or {}) if isinstance(part.source, FeatureTable) else {}


def _chained(parts: Sequence[Items]) -> Sequence[Any]:
    if any(isinstance(part.inputs, SpooledImages) for part in parts):
        return SpooledImages([key for part in parts for key in getattr(part.inputs, "keys", part.inputs)])
    return [source for part in parts for source in part.inputs]


def _kind(part: Items) -> str:
    inputs = part.inputs
    if not isinstance(inputs, np.ndarray):
        return "image files"
    if isinstance(part.source, Images):
        values = "float" if inputs.dtype.kind == "f" else "integer"
        return f"{values} arrays of {'×'.join(map(str, inputs.shape[1:]))} images"
    made_by = f" made by {_made_by(part).get('name')}" if _made_by(part) else ""
    return f"vectors of {inputs.shape[1]:,} values{made_by}"


def _whole_numbers(labels: NumpyArray | None) -> NumpyArray | None:
    return labels if labels is None or labels.dtype.kind == "U" else labels.astype(np.int64)
