"""Copy photos into a folder for each predicted class, and record what the model said."""

import os
import re
import shutil
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from pixelfit.data.layouts.sort_record import (
    NO_LABEL,
    REVIEW,
    Sorted,
    SortRecord,
    is_sorted_without_record,
    read_record,
    write_record,
)
from pixelfit.data.layouts.walk import Place, content_hash, file_identity, is_litter, walk
from pixelfit.model import Predictions
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import PathLike, replacing_together
from pixelfit.runtime.text import label_names

MIN_CONFIDENCE = 0.7

# What some file system refuses in a name, or takes for a path, a device or a hidden file.
_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f]|^\.|[. ]\Z|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|\Z))', re.I)
_BATCH = 100  # copies that wait for the disk together, which is quicker than one at a time
_LONGEST_NAME = 60  # characters, of up to four bytes each


class _Photo(NamedTuple):
    """One input, and the folders that the model would put it in."""

    path: Path
    size: int
    digest: str
    folders: list[str]


def sort_into(
    predictions: Predictions, folder: PathLike, min_confidence: float = MIN_CONFIDENCE
) -> Counter[str]:
    """Copy each photo into its class's folder, or if doubtful or unfamiliar into `_review`. Counts them.

    With several labels a photo is copied under each, or into `_no_label`. Nothing is overwritten. A photo
    that is already there, where a person may have moved it, counts where it is and is not copied again.
    Only a copy that sorting left in `_review` is ever removed, once the photo is filed elsewhere.
    """
    if predictions.paths is None:
        raise InputError("Sorting copies image files, but these inputs are rows of an array or a table.")
    root = Path(folder).resolve()
    files = walk(root).images if root.is_dir() else []
    record = read_record(root) or (_adopted(root, files) if is_sorted_without_record(root) else SortRecord())
    classes = label_names(predictions.classes)
    names = _folder_names(classes, record.classes)
    record = SortRecord(
        record.classes | dict(zip(names, classes, strict=True)),
        record.photos,
        record.multi_label or not predictions.rule.exclusive,
    )
    sureness = predictions.rule.least_sure(predictions.probabilities, predictions.answers)
    doubtful = predictions.unfamiliar | (sureness < min_confidence)
    photos = []
    for path, review, chosen in zip(predictions.paths, doubtful, predictions.chosen, strict=True):
        folders = [REVIEW] if review else [names[index] for index in chosen] or [NO_LABEL]
        photos.append(_Photo(path, path.stat().st_size, content_hash(path), folders))
    for name in {REVIEW, *(name for photo in photos for name in photo.folders)}:
        if not (root / name).resolve().is_relative_to(root):
            raise InputError(f"{Path(folder) / name} is a link that leads out of {folder}. Remove the link.")

    counts, copies, cleared = _plan(root, record, photos, _already_there(root, files, record, photos))
    write_record(root, record)  # first, so that a run cut short leaves no copy that passes for a person's
    for start in range(0, len(copies), _BATCH):
        with replacing_together(root) as draft_of:
            for path, file in copies[start : start + _BATCH]:
                (root / file).parent.mkdir(exist_ok=True)
                shutil.copyfile(path, draft_of(file))
    for digest, file in cleared:
        (root / file).unlink(missing_ok=True)
        entry = record.photos[digest]
        record.photos[digest] = replace(entry, files=[other for other in entry.files if other != file])
    if cleared:
        write_record(root, record)
    return counts


def _plan(
    root: Path, record: SortRecord, photos: Sequence[_Photo], there: Mapping[str, list[Place]]
) -> tuple[Counter[str], list[tuple[Path, str]], list[tuple[str, str]]]:
    """The count for each folder, the copies to make, and those to clear from `_review`. Updates `record`."""
    counts: Counter[str] = Counter()
    copies, cleared, free_names = [], [], _FreeNames(root)
    alike = defaultdict(list)
    for photo in photos:
        alike[photo.digest].append(photo)
    for digest, same in alike.items():
        photo, entry = same[0], record.photos.get(digest)
        own = entry.files if entry else []
        present = {"/".join(place): place[0] if len(place) > 1 else "." for place in there.get(digest, ())}
        waiting = [file for file, folder in present.items() if folder == REVIEW and file in own]
        folders = sorted({folder for file, folder in present.items() if file not in waiting})
        if not folders and not (waiting and photo.folders == [REVIEW]):
            folders = photo.folders
            named = {one.path.name: one.path for one in same}.values()
            new = [(path, free_names.take(folder, path)) for folder in folders for path in named]
            record.photos[digest] = Sorted(photo.size, folders, [*waiting, *(file for _, file in new)])
            copies += new
        if set(folders) - {REVIEW}:
            cleared += [(digest, file) for file in waiting]
        counts.update((folders or [REVIEW]) * len(same))
    return counts, copies, cleared


def _already_there(
    root: Path, files: Sequence[Place], record: SortRecord, photos: Sequence[_Photo]
) -> dict[str, list[Place]]:
    """Where the folder holds each photo already. Inputs that merely wait in it do not count."""
    inputs = {file_identity(photo.path): photo.digest for photo in photos}
    sizes = {photo.size for photo in photos}
    paths = {place: path for place in files if (path := root.joinpath(*place)).stat().st_size in sizes}
    known = {place: inputs.get(file_identity(path)) for place, path in paths.items()}
    made = {*record.classes, REVIEW, NO_LABEL}
    # Inputs from root/inbox/ are yet to be sorted. When all of root is the input, root/fox/ is a new class.
    resorting = any(digest and place[0] in made for place, digest in known.items())
    there = defaultdict(list)
    for place, digest in known.items():
        if not digest or (len(place) > 1 and (resorting or digest in record.photos)):
            there[digest or content_hash(paths[place])].append(place)
    by_file = {file: digest for digest, entry in record.photos.items() for file in entry.files}
    for place in files:  # a copy that a person has rotated or retouched is still that photo
        if (digest := by_file.get("/".join(place))) and place[0] != REVIEW and not there[digest]:
            there[digest].append(place)
    return there


def _adopted(root: Path, files: Iterable[Place]) -> SortRecord:
    """A record for a sorted folder that has none: as far as is known, a model placed every photo."""
    record = SortRecord()
    for place in (place for place in files if len(place) > 1):
        path = root.joinpath(*place)
        entry = record.photos.setdefault(content_hash(path), Sorted(path.stat().st_size, [], []))
        entry.folders.append(place[0])
        entry.files.append("/".join(place))
    return record


def _folder_names(classes: Sequence[str], earlier: Mapping[str, str]) -> list[str]:
    """A safe name for each class, distinct even where the file system ignores case and accents' form."""
    names = {label: name for name, label in earlier.items() if name == _safe(name)}
    taken = {REVIEW, NO_LABEL, *map(_folded, earlier)}
    for label in classes:
        if label not in names:
            names[label] = next(n for n in _numbered(_safe(label[:_LONGEST_NAME])) if _folded(n) not in taken)
            taken.add(_folded(names[label]))
    return [names[label] for label in classes]


def _safe(name: str) -> str:
    name = _UNSAFE.sub("_", name) or "_"
    return f"_{name}" if is_litter(name) else name


class _FreeNames:
    """Hands out file names that nothing has yet. It never tries one twice, so namesakes cost no more."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._candidates: dict[tuple[str, str], Iterator[str]] = {}
        self._taken: set[str] = set()

    def take(self, folder: str, photo: Path) -> str:
        stems = self._candidates.setdefault((folder, photo.name), _numbered(photo.stem.lstrip(".") or "_"))
        files = (f"{folder}/{stem}{photo.suffix}" for stem in stems)
        file = next(f for f in files if _folded(f) not in self._taken and not os.path.lexists(self._root / f))
        self._taken.add(_folded(file))
        return file


def _numbered(stem: str) -> Iterator[str]:
    return (stem if number == 1 else f"{stem} ({number})" for number in count(1))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
