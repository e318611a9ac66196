"""Several sources as one, in which an item that they share counts once."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np

from pixelfit.data.items import Dataset, Images, Items, Origin
from pixelfit.data.joining import concatenate, matched, spelled_alike, subset
from pixelfit.data.layouts.walk import content_hash, file_identity
from pixelfit.data.lazy import RowNumbers
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import counted


def merge(datasets: Sequence[Dataset]) -> Dataset:
    """The items of all, each once. What any source holds out stays held out.

    An item has its latest label, except that a model's label never takes the place of a person's.
    """
    if len(datasets) == 1:
        return datasets[0]
    sides = [(part, name == "test") for dataset in datasets for name, part in dataset.parts.items()]
    whole = concatenate(matched(spelled_alike([part for part, _ in sides])))
    held_out = np.repeat([side for _, side in sides], [len(part) for part, _ in sides])
    repeats = _repeats(whole, [sum(map(len, dataset.parts.values())) for dataset in datasets])
    whole = _with_latest_labels(whole, repeats)
    kept = np.ones(len(whole), bool)
    for first, again in repeats:
        kept[again] = False
        held_out[first] |= held_out[again]

    def gather(side: bool) -> Items:
        skipped = dict.fromkeys(entry for part, its in sides if its == side for entry in part.skipped)
        return replace(subset(whole, kept & (held_out == side)), skipped=tuple(skipped))

    train, test = gather(False), gather(True)
    if not len(train):
        raise InputError("Every item is in the test part of one of the sources, so none is left to train on.")
    return Dataset(train, test if len(test) else None)


def row_identity(name: str, row: NumpyArray) -> Hashable:
    """An embedded file may since have moved, so it is known by its name and its features."""
    return PureWindowsPath(name).name, hashlib.sha256(row.tobytes()).digest()


def _with_latest_labels(whole: Items, repeats: Sequence[tuple[int, int]]) -> Items:
    """`whole`, whose arrays are its own, with each repeat's label and group moved to its first row."""
    if not repeats:
        return whole
    labels, has_label = whole.labels, whole.has_label
    origins = np.zeros(len(whole), np.uint8) if whole.origins is None else whole.origins
    changed = set()
    for first, again in repeats:
        if whole.groups is not None and whole.groups[again] != "":
            whole.groups[first] = whole.groups[again]
        by_person = has_label[first] and origins[first] != Origin.MODEL
        if labels is None or not has_label[again] or (by_person and origins[again] == Origin.MODEL):
            continue
        label = labels[again]
        if whole.label_names is not None and by_person:  # what the later source leaves unknown still stands
            label = np.where(np.isnan(label), labels[first], label)
        same = has_label[first] and np.array_equal(label, labels[first], whole.label_names is not None)
        if has_label[first] and not same:
            changed.add(first)
        origins[first] = min(origins[first], origins[again]) if same else origins[again]
        labels[first], has_label[first] = label, True
    note = f"The sources share {counted(len({first for first, _ in repeats}), 'item')}, each counted once."
    if changed:
        note += f" A later source changed the label of {len(changed):,}."
    return replace(whole, notes=(*whole.notes, note))


def _repeats(whole: Items, sizes: Sequence[int]) -> list[tuple[int, int]]:
    """For each row that repeats an item of an earlier source, the first row of that item and its own."""
    identities = _identities(whole)
    earlier: dict[Hashable, list[int]] = {}
    pairs, start = [], 0
    for size in sizes:
        rows = list(enumerate(identities[start : start + size], start))
        pairs += [(first, row) for row, key in rows for first in earlier.get(key, ())]
        for row, key in [(row, key) for row, key in rows if key is not None and key not in earlier]:
            earlier.setdefault(key, []).append(row)
        start += size
    return pairs


def _identities(items: Items) -> Sequence[Hashable | None]:
    """Equal for two rows that are one item. None, or nothing, where that cannot be told."""
    if isinstance(items.source, Images):
        if isinstance(items.inputs, np.ndarray):
            return []
        sources = getattr(items.inputs, "keys", items.inputs)
        keys = _by_contents({source for source in sources if isinstance(source, Path)})
        return [keys[source] if isinstance(source, Path) else None for source in sources]
    if isinstance(items.names, RowNumbers):
        return []
    return [
        None if name == str(number) else row_identity(name, row)  # a bare row number names nothing
        for number, (name, row) in enumerate(zip(items.names, items.source.block.rows, strict=True))
    ]


def _by_contents(paths: set[Path]) -> dict[Path, Hashable]:
    """A key that all copies of a file share. Only files that share their size with another are read."""
    keys, sizes = {path: file_identity(path) for path in paths}, {}
    for path in paths:
        with suppress(OSError, ValueError):
            sizes[path] = path.stat().st_size if path.is_file() else 0
    files_of_size = Counter(size for size, _ in {(size, keys[path]) for path, size in sizes.items()})
    for path, size in sizes.items():
        if size and files_of_size[size] > 1:
            with suppress(OSError):
                keys[path] = content_hash(path)
    return keys
