"""The photos that the data holds now, each with the number that the project knows it by."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from pixelfit.data.items import Dataset, Images, Items, Origin
from pixelfit.data.joining import concatenate, matched
from pixelfit.data.lazy import RowNumbers
from pixelfit.labelling.labels import Change, Entry, Labels
from pixelfit.labelling.store import Photo
from pixelfit.runtime.arrays import Indices, NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import label_names

SIGNED_BYTES = 1 << 16  # from each end of a file: with its size, enough to tell one photo from another


@dataclass(frozen=True, eq=False)
class Collection:
    """N photos. Everything in `labelling` that speaks of a photo by an integer means its number."""

    items: Items
    numbers: Indices  # (N,), of each item
    paths: list[str]  # of each item, from the project's folder
    held_out: NumpyArray  # by number: flags for the data's own test part, which nothing learns from
    tickets: NumpyArray  # by number

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def rows(self) -> Indices:
        """By number, the row in `items`, or -1 for a photo that has gone."""
        rows = np.full(len(self.tickets), -1)
        rows[self.numbers] = np.arange(len(self))
        return rows

    @property
    def has_paths(self) -> bool:
        """Whether the items are named by paths, and not by their rows in an array."""
        return not isinstance(self.items.names, RowNumbers)

    def __contains__(self, photo: int) -> bool:
        return 0 <= photo < len(self.rows) and self.rows[photo] >= 0

    def name(self, photo: int) -> str:
        return self.items.names[int(self.rows[photo])]

    def take(self, photos: Indices) -> Items:
        return self.items.take(self.rows[photos])

    def file(self, photo: int) -> Path | None:
        return _file(self.items, self.rows[photo])

    def number_of(self, item: object) -> int:
        """The photo at this path, however it is spelt, or in this row of an array."""
        name = os.fspath(item) if isinstance(item, os.PathLike) else str(item)
        number = self._by_name.get(name)
        if number is None and (number := self._by_place.get(os.path.realpath(name))) is None:
            raise InputError(
                f"{name} is not among this project's photos, which look like {self.items.names[0]}."
            )
        return number

    def version(self, photo: int) -> bytes:
        """Changes whenever the photo does."""
        row, state = self.rows[photo], ""
        if file := self.file(photo):
            with suppress(OSError):
                status = file.stat()
                state = f"{status.st_size} {status.st_mtime_ns}"
        else:
            state = _digest(self.items, row)
        return hashlib.sha256(ascii((self.paths[row], state)).encode()).digest()[:16]

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return dict(zip(self.items.names, self.numbers.tolist(), strict=True))

    @cached_property
    def _by_place(self) -> dict[str, int]:
        return {os.path.realpath(name): number for name, number in self._by_name.items()}


def take_in(
    dataset: Dataset, folder: Path, known: Mapping[int, Photo], labels: Labels, seed: int
) -> tuple[Collection, dict[int, Photo], Change]:
    """The photos of `dataset`, those whose record must be written, and the labels that the data brings."""
    items = concatenate(matched(list(dataset.parts.values())))
    paths = _paths(items, folder)
    tested = (np.arange(len(items)) >= len(dataset.train)) & items.has_label
    if len(rows := {path: row for row, path in enumerate(paths)}) < len(paths):  # one photo, listed twice
        last = np.sort(list(rows.values()))
        items, paths, tested = items.take(last), [paths[row] for row in last], tested[last]
    numbers = _numbers(items, paths, known)
    count = max(max(numbers) + 1, len(known))
    fresh = np.random.default_rng([seed, len(known)]).random(count).tolist()

    texts = _given(items)
    classes, new = labels.numbered(sorted({name for names in texts if names for name in names}))
    by_model = np.zeros(len(items), bool) if items.origins is None else items.origins == Origin.MODEL
    records, entries, as_json = {}, {}, cache(json.dumps)
    for row, (number, path, names) in enumerate(zip(numbers, paths, texts, strict=True)):
        before, given = known.get(number), None if names is None else as_json(names)
        if before and (before.path, before.given) == (path, given):
            continue
        records[number] = (
            before._replace(path=path, given=given) if before else Photo(path, fresh[number], given)
        )
        entry = labels[number]
        if names is None or by_model[row] or (before and (before.given == given or before.signature)):
            continue  # only a person's label is taken, and it never replaces one that was given here
        independent = items.origins is None or items.origins[row] == Origin.PERSON
        label = tuple(sorted({classes[name] for name in names}))
        entries[number] = Entry(label, bool(independent), entry.check)
    present, taken = set(numbers), set(paths)
    records |= {n: p._replace(path=None) for n, p in known.items() if n not in present and p.path in taken}

    # A class that was deleted or renamed here comes back only with a photo that the data newly gives it.
    used = {number for entry in entries.values() for number in entry.classes or ()}
    change = Change({n: name for n, name in new.items() if n in used or not known}, entries)
    photos = {**known, **records}
    held_out = np.zeros(count, bool)
    held_out[numbers] = tested
    tickets = np.array([photos[number].ticket for number in range(count)])
    unlabelled = replace(items, labels=None, label_names=None, origins=None)
    return Collection(unlabelled, np.array(numbers), paths, held_out, tickets), records, change


def signature(file: Path | None) -> str:
    """What a file is known by, whatever it is called. It is "none" for one that cannot be read."""
    with suppress(OSError):
        if file and file.is_file():
            with file.open("rb") as opened:
                start, size = opened.read(SIGNED_BYTES), opened.seek(0, os.SEEK_END)
                opened.seek(max(size - SIGNED_BYTES, 0))
                return f"{size} {hashlib.sha256(start + opened.read()).hexdigest()[:32]}"
    return "none"


def _numbers(items: Items, paths: list[str], known: Mapping[int, Photo]) -> list[int]:
    """A labelled photo keeps its number wherever it has moved to. Any other goes by its path."""
    rows = {path: row for row, path in enumerate(paths)}
    found: dict[int, int] = {}  # by row
    lost: dict[str, list[int]] = {}  # by signature
    for number, photo in known.items():
        if photo.signature:
            row = rows.get(photo.path or "")
            if row is not None and signature(_file(items, row)) == photo.signature:
                found[row] = number
            else:
                lost.setdefault(photo.signature, []).append(number)
    sizes = {signed.split()[0] for signed in lost}
    for row in range(len(items)) if lost else ():
        with suppress(OSError):
            file = None if row in found else _file(items, row)
            if file and str(file.stat().st_size) in sizes and (same := lost.get(signature(file))):
                found[row] = same.pop()
    placed = set(found.values())
    by_path = {photo.path: number for number, photo in known.items() if number not in placed}
    unused = iter(range(len(known), len(known) + len(items)))
    return [
        found[row] if row in found else by_path[path] if path in by_path else next(unused)
        for row, path in enumerate(paths)
    ]


def _paths(items: Items, folder: Path) -> list[str]:
    """Relative paths, so that photos and project can move together. An array's row goes by its contents."""
    if isinstance(items.names, RowNumbers):
        return [f"{name} {_digest(items, row)}" for row, name in enumerate(items.names)]

    @cache
    def from_folder(parent: str) -> str:
        place = Path(parent).resolve()
        with suppress(ValueError):  # on Windows, no relative path leads to another drive
            place = Path(os.path.relpath(place, folder))
        return place.as_posix()

    return [f"{from_folder(parent)}/{name}" for parent, name in map(os.path.split, items.names)]


def _file(items: Items, row: int) -> Path | None:
    source = items.source.pictures[row] if isinstance(items.source, Images) else None
    return source if isinstance(source, Path) else None


def _digest(items: Items, row: int) -> str:
    source = items.inputs[row]
    contents = source.tobytes() if isinstance(source, np.ndarray) else source
    return hashlib.sha256(contents if isinstance(contents, bytes) else bytes(contents)).hexdigest()[:16]


def _given(items: Items) -> list[tuple[str, ...] | None]:
    """The names of each item's classes, or None where it has no label."""
    if items.labels is None:
        return [None] * len(items)
    if (names := items.label_names) is None:
        return [(text,) if text else None for text in label_names(items.labels)]
    return [
        tuple(names[column] for column in np.flatnonzero(row == 1)) if known else None
        for row, known in zip(items.labels, items.has_label, strict=True)
    ]
