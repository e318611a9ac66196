"""Finding the files that a label file names, however loosely it spells them."""

import os
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from pixelfit.data.images.containers import has_image_suffix
from pixelfit.data.layouts.archives import located
from pixelfit.data.layouts.walk import Place, file_identity, walk
from pixelfit.data.splits import ROLES, role_of
from pixelfit.runtime.errors import InputError

_DEPTH = 4  # folders above a name's own: as deep as images/train/train/cats, without searching a whole disk
# A table in a folder of such a name describes the images in the folders beside that one.
_ANNOTATIONS = re.compile(
    r"(annotation|label|meta|metadata|list|split|imageset|ground_?truth)s?", re.IGNORECASE
)
_UPLOAD = re.compile(
    r"/upload/(?:\d+/)?[0-9a-f]{8}-([^/]+)$"
)  # as Label Studio renames the files it is given
_Wanted = dict[str, list[tuple[str, str]]]  # by folder: each name in full, and its last part


@dataclass(frozen=True)
class ImageFinder:
    """Looks for images around a table. Its folders are listed once at most."""

    table: Path | None  # None for a data frame, whose paths start at the working directory
    either_root: bool = False  # whether the working directory is as likely as the table's folder
    depth: int = 0  # the most folders in a name

    @property
    def folder(self) -> Path:
        return Path() if self.table is None else self.table.parent

    @cached_property
    def root(self) -> Path:
        """The folder whose subfolders are searched."""
        describes = self.table and _ANNOTATIONS.fullmatch(self.folder.absolute().name)
        return Path(os.path.normpath(self.folder / "..")) if describes else self.folder

    @cached_property
    def subfolders(self) -> dict[Place, dict[str, list[str]]]:
        """Each folder below `root` that holds images, with its files under the names that stand for them."""
        files = defaultdict(list)
        for *place, file in walk(self.root, _DEPTH + self.depth).images if self.table else ():
            files[tuple(place)].append(file)
        return {place: _index(names) for place, names in files.items()}

    @cached_property
    def folder_names(self) -> set[str]:
        return {_fold(name) for place in self.subfolders for name in place}

    def is_folder(self, text: str) -> bool:
        """Whether `text` ends in the name of a folder that leads to images."""
        return _fold(posixpath.basename(text.replace("\\", "/").rstrip("/"))) in self.folder_names

    def find(self, names: Iterable[str]) -> dict[str, Path]:
        """The file for each name that has one: beside the table, in the working directory, or in a subfolder.

        A name may lack its extension, differ in case, use backslashes, or start on another machine.
        """
        paths = {name: _as_path(name) for name in dict.fromkeys(names) if name}
        wanted = _by_folder(paths)
        found = _under(self.folder, wanted)
        if self.either_root or len(found) < len(paths):
            here = _under(Path(), wanted)
            if (clash := _clash(found, here)) is None:
                found = here | found
            elif self.either_root or len(here) > len(found):
                raise _two_readings(clash, found[clash], here[clash])
        if 2 * len(found) < len(paths):
            found = self._in_subfolders(wanted, found)
        foreign = any(re.match(r"/|\w+:", path) for name, path in paths.items() if name not in found)
        if foreign or 2 * len(found) < len(paths):
            found = self._by_their_ends(paths, found)
        originals = {n: match[1] for n in paths if n not in found and (match := _UPLOAD.search(paths[n]))}
        if originals and len(set(originals.values())) == len(originals):
            files = self.find(originals.values())
            found |= {name: files[original] for name, original in originals.items() if original in files}
        return found

    def _by_their_ends(self, paths: Mapping[str, str], found: dict[str, Path]) -> dict[str, Path]:
        """`found`, and the files that share the longest end of a path, where no other path ends alike."""
        parts = {name: path.split("/") for name, path in paths.items() if "/" in path}
        deepest = max(map(len, self.subfolders), default=0) + 1
        for length in range(min(deepest, max(map(len, parts.values()), default=0)), 0, -1):
            ends = {name: "/".join(its[-length:]) for name, its in parts.items()}
            sharing = Counter(_fold(end) for end, _ in {(ends[name], paths[name]) for name in parts})
            # cats/1.jpg is not dogs/1.jpg: a folder that exists here is part of the name.
            left = {
                name: end
                for name, end in ends.items()
                if name not in found and sharing[_fold(end)] == 1 and len(parts[name]) > length
                if not self.is_folder(parts[name][-length - 1])
            }
            wanted, taken = _by_folder(left), set(found.values())
            for name, file in self._in_subfolders(wanted, {}).items():
                said, lies = ({*map(role_of, path)} - {None} for path in (parts[name], file.parts[-3:]))
                if file not in taken and (said & lies or not (said and lies)):
                    found[name] = file
        return found

    def _in_subfolders(self, wanted: _Wanted, found: dict[str, Path]) -> dict[str, Path]:
        """Names spread over several subfolders are all taken. Subfolders that share a name are rivals."""
        relative: dict[Place, _Wanted] = defaultdict(lambda: defaultdict(list))
        for folder, names in wanted.items():
            tail = tuple(map(_fold, Path(folder).parts))
            for name, last in names:
                relative[tail][_fold(last)].append((name, last))
        lengths = sorted({len(tail) for tail in relative})

        readings: dict[Place, dict[str, Path]] = defaultdict(dict, {(): found})
        for place, index in self.subfolders.items():
            parent = self.root.joinpath(*place)
            for cut in (len(place) - length for length in lengths if length <= len(place)):
                lasts = relative.get(tuple(map(_fold, place[cut:])), {})
                for key in sorted(lasts.keys() & index.keys()):
                    for name, last in lasts[key]:
                        readings[place[:cut]][name] = _choose(name, last, parent, index[key])

        union: dict[str, Path] = {}
        for reading in readings.values():
            if (clash := _clash(union, reading)) is not None:
                if (meant := self._meant(readings)) is None:
                    raise _two_readings(clash, union[clash], reading[clash])
                return meant
            union |= reading
        return union

    def _meant(self, readings: Mapping[Place, dict[str, Path]]) -> dict[str, Path] | None:
        """Which of rival folders the table is about, if their names tell."""
        rivals = {root: files for root, files in readings.items() if files}
        # train.csv or trainLabels.csv is about train/, even if test/ numbers its images alike.
        roles = {role for role in ROLES if self.table and role in self.table.stem.lower()}
        meant = [root for root in rivals if roles & set(map(role_of, root))]
        if len(meant) != 1:  # annotations/ and masks/ hold drawings of the photos, under the same names
            meant = [
                r
                for r in meant or rivals
                if not any(_ANNOTATIONS.fullmatch(f) or "mask" in f.lower() for f in r)
            ]
        return rivals[meant[0]] if len(meant) == 1 else None


def _as_path(name: str) -> str:
    """A name with forward slashes. A web address loses its escapes, and any query after the image's name."""
    if "://" in name or "?d=" in name:
        address, _, query = name.partition("?")
        name = unquote(address if has_image_suffix(address) else f"{address}/{query.removeprefix('d=')}")
    return name.replace("\\", "/")


def _by_folder(paths: Mapping[str, str]) -> _Wanted:
    wanted: _Wanted = defaultdict(list)
    for name, path in paths.items():
        folder, last = posixpath.split(path)
        wanted[posixpath.normpath(folder)].append((name, last))
    return wanted


def _under(root: Path, wanted: _Wanted) -> dict[str, Path]:
    found = {}
    for folder, names in wanted.items():
        try:
            parent = located(root / folder)
            with os.scandir(parent) as entries:
                index = _index(entry.name for entry in entries if entry.is_file())
        except (OSError, ValueError):
            continue
        for name, last in names:
            if files := index.get(_fold(last)):
                found[name] = _choose(name, last, parent, files)
    return found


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
