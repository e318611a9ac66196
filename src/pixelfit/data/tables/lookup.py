"""Finding the files that a label file names, however loosely it spells them."""

import os
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pixelfit.data.images.containers import has_image_suffix
from pixelfit.data.layouts.walk import file_identity, walk
from pixelfit.data.splits import ROLES, role_of
from pixelfit.runtime.errors import InputError

_DEPTH = 4  # as deep as images/train/train/cats, without searching a whole disk
_Wanted = dict[str, list[tuple[str, str]]]  # by folder: each name in full, and its last part


def find_images(names: Iterable[str], table: Path, either_root: bool) -> dict[str, Path]:
    """The file for each name that has one: beside `table`, in the working directory, or in a subfolder.

    A name may lack its extension, differ in case, or use backslashes. Beside the table wins over the
    working directory, unless `either_root` says that the two are equally likely.
    """
    wanted: _Wanted = defaultdict(list)
    for name in filter(None, dict.fromkeys(names)):
        folder, last = posixpath.split(name.replace("\\", "/"))
        wanted[posixpath.normpath(folder)].append((name, last))
    count = sum(map(len, wanted.values()))

    found = _under(table.parent, wanted)
    if either_root or len(found) < count:
        here = _under(Path(), wanted)
        if (clash := _clash(found, here)) is None:
            found = here | found
        elif either_root or len(here) > len(found):
            raise _two_readings(clash, found[clash], here[clash])
    if 2 * len(found) < count:
        found = _in_subfolders(table, wanted, found)
    return found


def _under(root: Path, wanted: _Wanted) -> dict[str, Path]:
    found = {}
    for folder, names in wanted.items():
        parent = root / folder
        try:
            with os.scandir(parent) as entries:
                index = _index(entry.name for entry in entries if entry.is_file())
        except (OSError, ValueError):
            continue
        for name, last in names:
            if files := index.get(_fold(last)):
                found[name] = _choose(name, last, parent, files)
    return found


def _in_subfolders(table: Path, wanted: _Wanted, found: dict[str, Path]) -> dict[str, Path]:
    """Names spread over several subfolders are all taken. Subfolders that share a name are rivals."""
    relative: dict[tuple[str, ...], dict[str, list[tuple[str, str]]]] = defaultdict(lambda: defaultdict(list))
    for folder, names in wanted.items():
        for name, last in names:
            relative[tuple(map(_fold, Path(folder).parts))][_fold(last)].append((name, last))
    lengths = sorted({len(tail) for tail in relative})

    folders = defaultdict(list)
    for *parts, file in walk(table.parent, _DEPTH + lengths[-1] if lengths else 0).images:
        folders[tuple(parts)].append(file)
    readings: dict[tuple[str, ...], dict[str, Path]] = defaultdict(dict, {(): found})
    for place, files in folders.items():
        index = _index(files)
        for cut in (len(place) - length for length in lengths if length <= len(place)):
            lasts = relative.get(tuple(map(_fold, place[cut:])), {})
            for key in sorted(lasts.keys() & index.keys()):
                for name, last in lasts[key]:
                    readings[place[:cut]][name] = _choose(
                        name, last, table.parent.joinpath(*place), index[key]
                    )

    union: dict[str, Path] = {}
    for reading in readings.values():
        if (clash := _clash(union, reading)) is not None:
            # train.csv or trainLabels.csv is about train/, even if test/ numbers its images alike.
            roles = {role for role in ROLES if role in table.stem.lower()}
            meant = [files for root, files in readings.items() if files and roles & set(map(role_of, root))]
            if len(meant) != 1:
                raise _two_readings(clash, union[clash], reading[clash])
            return meant[0]
        union |= reading
    return union


def _index(files: Iterable[str]) -> dict[str, list[str]]:
    """A folder's files, under each name that could stand for them."""
    index = defaultdict(list)
    for file in sorted(files):
        index[_fold(file)].append(file)
        if has_image_suffix(file):
            index[_fold(file.rpartition(".")[0])].append(file)
    return index


def _choose(name: str, last: str, folder: Path, files: list[str]) -> Path:
    if len(files) > 1:
        same_case = [file for file in files if unicodedata.normalize("NFC", file).startswith(last)]
        files = [last] if last in files else same_case or files
    if len(files) > 1:
        raise _two_readings(name, folder / files[0], folder / files[1])
    return folder / files[0]


def _clash(one: dict[str, Path], other: dict[str, Path]) -> str | None:
    """A name that stands for different files in the two."""
    shared = (name for name in other if name in one and one[name] != other[name])
    return next((name for name in shared if file_identity(one[name]) != file_identity(other[name])), None)


def _two_readings(name: str, one: Path, other: Path) -> InputError:
    return InputError(
        f"{name} could be {one} or {other}. Write each image's whole path, with its folder and extension."
    )


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()
