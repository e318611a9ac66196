"""Listing a folder's files, in one order, without the litter of operating systems and without loops."""

import hashlib
import os
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path

from pixelfit.data.images.containers import FORMAT_NAMES, has_image_suffix, is_image

Place = tuple[str, ...]  # the names that lead from the folder to a file

SORT_RECORD = ".pixelfit-sorted.json"  # the one hidden file that is listed
_LITTER = frozenset({"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})
_OTHER_PICTURES = (".jxl", ".svg", ".psd", ".dcm", ".eps", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf")


@dataclass(frozen=True)
class Listing:
    """What a folder holds, at any depth."""

    images: list[Place] = field(default_factory=list)
    others: list[Place] = field(default_factory=list)
    passed_over: list[tuple[Place, str]] = field(default_factory=list)  # with the reason


def walk(root: Path, depth: int | None = None) -> Listing:
    """The files at most `depth` folders below `root`. Each folder is entered once, by its real name first."""
    listing = Listing()
    entered: set[Hashable] = {file_identity(folder) for folder in root.resolve().parents}
    queue: deque[Place] = deque([()])
    while queue:
        place = queue.popleft()
        folder = root.joinpath(*place)
        if (identity := file_identity(folder)) in entered:
            listing.passed_over.append(
                (place, "it links to a folder that is already read, or around this one")
            )
            continue
        entered.add(identity)
        try:
            with os.scandir(folder) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError as error:
            if not place:
                raise
            listing.passed_over.append((place, str(error.strerror).lower()))
            continue
        for entry in entries:
            if is_litter(entry.name) and entry.name != SORT_RECORD:
                continue
            if not _is_folder(entry):
                _sort_file(entry, (*place, entry.name), listing)
            elif depth is None or len(place) < depth:
                (queue.append if entry.is_symlink() else queue.appendleft)((*place, entry.name))
    for found in (listing.images, listing.others, listing.passed_over):
        found.sort()
    return listing


def is_litter(name: str) -> bool:
    """Whether a file or a folder of this name is passed over without a word."""
    return name.startswith(".") or name in _LITTER


def content_hash(path: Path) -> str:
    """The same for every copy of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_identity(path: str | Path) -> Hashable:
    """The same for every spelling of one file, whatever its links and its letters' case."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return os.fspath(path)
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(os.path.realpath(path))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


def _sort_file(entry: os.DirEntry[str], place: Place, listing: Listing) -> None:
    regular = os.path.isfile(entry) if entry.is_symlink() else entry.is_file()  # noqa: PTH113
    _, dot, suffix = entry.name.rpartition(".")
    if has_image_suffix(entry.name):
        if regular:
            listing.images.append(place)
        else:
            listing.passed_over.append((place, "it is a broken link, or not an ordinary file"))
    elif entry.name.lower().endswith(_OTHER_PICTURES):
        listing.passed_over.append((place, f"it is not a {FORMAT_NAMES} image"))
    elif regular:
        # Downloads often have no extension, or a number or a query in its place.
        unnamed = not (dot and suffix.isalnum() and not suffix.isdigit())
        (listing.images if unnamed and is_image(Path(entry)) else listing.others).append(place)
