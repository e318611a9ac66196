"""What a model said of the photos that it sorted, so that its labels are never taken for a person's."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pixelfit.data.items import Origin
from pixelfit.data.layouts.walk import SORT_RECORD, Place, content_hash
from pixelfit.data.refusals import parsing, reading
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import write_together

REVIEW = "_review"  # for photos that the model was unsure of
NO_LABEL = "_no_label"  # for photos that have none of several labels
VERSION = 1
_FORMAT = "pixelfit sorted folder"


@dataclass(frozen=True)
class Sorted:
    """Where a model put one photo."""

    size: int
    folders: list[str]
    files: list[str]  # the copies that sorting made, as "folder/name"


@dataclass(frozen=True)
class SortRecord:
    """The contents of a sorted folder's record."""

    classes: dict[str, str] = field(default_factory=dict)  # by the name of each one's folder
    photos: dict[str, Sorted] = field(default_factory=dict)  # by the SHA-256 of the contents
    multi_label: bool = False


@dataclass(frozen=True)
class Sorting:
    """What the records in and around a folder say of the images in it."""

    classes: dict[Place, str] = field(default_factory=dict)  # the label of each folder that sorting made
    origins: dict[Place, Origin] = field(default_factory=dict)  # of the images that a model has seen
    stale: set[Place] = field(default_factory=set)  # a model's copies of photos that a person has filed
    multi_label: bool = False


def read_record(folder: Path) -> SortRecord | None:
    """The record that `folder` itself holds."""
    path = folder / SORT_RECORD
    if not path.is_file():
        return None
    with reading(path), parsing("JSON"):
        record = json.loads(path.read_bytes())
        if (record["format"], record["version"]) != (_FORMAT, VERSION):
            raise InputError(
                f"It is in version {record['version']} of the format, from a later pixelfit. "
                f"This one reads version {VERSION}. Upgrade pixelfit."
            )
        photos = {digest: Sorted(**entry) for digest, entry in record["photos"].items()}
        return SortRecord(dict(record["classes"]), photos, bool(record["multi_label"]))


def write_record(folder: Path, record: SortRecord) -> None:
    """Replace the record of `folder`."""
    contents = {"format": _FORMAT, "version": VERSION} | asdict(record)
    write_together(folder, {SORT_RECORD: json.dumps(contents).encode()})


def is_sorted_without_record(folder: Path) -> bool:
    """Whether sorting made `folder`, though nothing says what the model did and what a person did."""
    return (folder / REVIEW).is_dir() and not (folder / SORT_RECORD).is_file()


def read_sorting(root: Path, images: Sequence[Place], others: Iterable[Place]) -> Sorting:
    """Trace `images` to every sorted folder that lies in `root`, is `root`, or lies around it."""
    real = root.resolve()
    inner = {place[:depth] for place in {image[:-1] for image in images} for depth in range(len(place) + 1)}
    inner |= {place[:-1] for place in others if place[-1] == SORT_RECORD}
    # Each folder that may be sorted, with the way from it to `root` or from `root` to it.
    candidates: list[tuple[Path, Place, Place]] = [(p, real.relative_to(p).parts, ()) for p in real.parents]
    candidates += [(root.joinpath(*place), (), place) for place in sorted(inner)]

    found, multi_label = Sorting(), False
    for folder, to_root, from_root in candidates:
        record = read_record(folder)
        # A stray _review/ far above says nothing of this folder: sorting makes only one level.
        if record is None and (len(to_root) > 1 or not is_sorted_without_record(folder)):
            continue
        depth = len(from_root)
        inside = {image: to_root + image[depth:] for image in images if image[:depth] == from_root}
        if record is None:
            found.origins.update(dict.fromkeys(inside, Origin.MODEL))
            continue
        copies = _copies(root, inside, record)
        _trace(found, copies, inside, record)
        multi_label |= record.multi_label and bool(copies)
        if not to_root:
            found.classes.update({(*from_root, name): label for name, label in record.classes.items()})
    return Sorting(found.classes, found.origins, found.stale, multi_label)


def _copies(root: Path, inside: Mapping[Place, Place], record: SortRecord) -> dict[str, list[Place]]:
    """The images that each recorded photo now is. One that was edited is still known by its name."""
    sizes = {photo.size for photo in record.photos.values()}
    by_file = {file: digest for digest, photo in record.photos.items() for file in photo.files}
    copies = defaultdict(list)
    for image, place in inside.items():
        path, digest = root.joinpath(*image), ""
        with suppress(OSError):
            digest = content_hash(path) if path.stat().st_size in sizes else ""
        if known := (digest if digest in record.photos else by_file.get("/".join(place))):
            copies[known].append(image)
    return copies


def _trace(
    found: Sorting, copies: Mapping[str, list[Place]], inside: Mapping[Place, Place], record: SortRecord
) -> None:
    for digest, images in copies.items():
        said = set(record.photos[digest].folders)
        unmoved = [image for image in images if said.intersection(inside[image][:-1])]
        moved = [image for image in images if image not in unmoved]
        if any(REVIEW not in inside[image] and len(inside[image]) > 1 for image in moved):
            found.stale.update(i for i in unmoved if REVIEW in said or not record.multi_label)
        found.origins.update(dict.fromkeys(moved, Origin.PICKED) | dict.fromkeys(unmoved, Origin.MODEL))
        # With several labels, deleting one copy is a correction too. Only the whole folder can show that.
        whole = all(inside[image] == image[len(image) - len(inside[image]) :] for image in images)
        left = {name for image in unmoved for name in inside[image][:-1]}
        if record.multi_label and whole and not said <= left:
            found.origins.update(dict.fromkeys(images, Origin.PICKED))
