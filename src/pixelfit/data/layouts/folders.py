"""A folder of images, labelled by its subfolders or by the tables in them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from pixelfit.data.items import Dataset, Images, Items, Origin, Request, Skipped
from pixelfit.data.joining import subset
from pixelfit.data.labels import text_labels, unify_spellings
from pixelfit.data.layouts.arrangement import Arrangement, Seat, arrange
from pixelfit.data.layouts.masks import find_masks
from pixelfit.data.layouts.metadata import is_metadata, with_metadata
from pixelfit.data.layouts.sort_record import NO_LABEL, REVIEW, Sorting, read_sorting
from pixelfit.data.layouts.walk import Listing, Place, content_hash
from pixelfit.data.splits import ROLES, assemble
from pixelfit.runtime.arrays import NumpyArray
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import counted, quoted

_UNLABELLED = re.compile(rf"{REVIEW}|_?unlabell?ed", re.IGNORECASE)


def read_image_folder(root: Path, listing: Listing, request: Request) -> Dataset:
    """Each image is labelled by the outermost folder that is neither a wrapper nor a split."""
    masks = find_masks(root, listing.images)
    images = sorted(set(listing.images).difference(masks))
    tables = list(filter(is_metadata, listing.others))
    sorting = Sorting() if request.predicting else read_sorting(root, images, listing.others)
    images = [image for image in images if image not in sorting.stale]
    found = _arranged(root, images, tables, sorting, request)

    places = [image for image in images if image in found.seats]
    class_folders = [found.seats[place].class_folder for place in places]
    items = _items(root, places, class_folders, sorting)
    roles = np.array([found.seats[place].role for place in places])
    if not request.predicting:
        items = replace(items, notes=(*found.notes, *items.notes, *_notes_on_folders(class_folders, sorting)))
        sets = request.multi_label or sorting.multi_label or any(f[-1:] == (NO_LABEL,) for f in class_folders)
        if sets and items.labels is not None:
            items, rows = _one_item_a_photo(items, roles)
            roles = roles[rows]
        around = {place[:depth] for place in places for depth in range(len(place))}
        if tables := [table for table in tables if table[:-1] in around]:
            items, held_out = with_metadata(items, root, tables, request)
            if not found.splits and len(held_out) < len(items):
                roles = np.where(np.isin(np.arange(len(items)), list(held_out)), "test", roles)
    if masks:
        note = f"Left out {counted(len(masks), 'segmentation mask')}, which are not photos: "
        items = replace(items, notes=(*items.notes, f"{note}{quoted(['/'.join(m) for m in masks], 3)}."))

    present = [role for role in ROLES if role in roles]
    skipped = defaultdict(list, {present[0]: list(items.skipped)})
    masked = [(mask, "it is a segmentation mask, not a photo") for mask in masks]
    for place, reason in (*listing.passed_over, *found.left_out, *masked):
        role = next((role for split, role in found.splits.items() if place[: len(split)] == split), "")
        skipped[role if role in present else present[0]].append(Skipped(str(root.joinpath(*place)), reason))
    return assemble({r: replace(subset(items, roles == r), skipped=tuple(skipped[r])) for r in present})


def class_name(folder: str) -> str:
    """The label that a folder gives, as a label file would spell it, so that the two can be merged."""
    return "" if _UNLABELLED.fullmatch(folder) else unicodedata.normalize("NFC", folder.strip() or folder)


def _arranged(
    root: Path, images: Sequence[Place], tables: Sequence[Place], sorting: Sorting, request: Request
) -> Arrangement:
    """For predicting, every image is taken, unless the folder has a test part to prefer."""
    everything = Arrangement(root, dict.fromkeys(images, Seat("train", ())))
    try:
        found = arrange(root, images, {table[:-1] for table in tables}, sorting.classes)
    except InputError:
        if not request.predicting:
            raise
        return everything
    one_part = len({seat.role for seat in found.seats.values()}) < 2
    return everything if request.predicting and one_part else found


def _items(root: Path, places: Sequence[Place], class_folders: Sequence[Place], sorting: Sorting) -> Items:
    paths = [root.joinpath(*place) for place in places]
    names = {f: sorting.classes.get(f) or class_name("".join(f[-1:])) for f in set(class_folders)}
    origins = [sorting.origins.get(place, Origin.PERSON) for place in places]
    labels = text_labels([names[folder] for folder in class_folders])
    notes: tuple[str, ...] = ()
    if labels is not None and not sorting.classes:
        labels, notes = unify_spellings(labels)
    return Items(
        names=[str(path) for path in paths],
        source=Images(paths),
        labels=labels,
        notes=notes,
        origins=np.array(origins, np.uint8) if any(origins) else None,
    )


def _notes_on_folders(class_folders: Sequence[Place], sorting: Sorting) -> list[str]:
    notes = []
    if blank := sorted(
        {f[-1] for f in class_folders if f and f not in sorting.classes and not class_name(f[-1])}
    ):
        notes.append(f"The images in {quoted(blank)} are unlabelled.")
    if sorting.origins:
        notes.append("A model sorted these photos.")
    return notes


def _one_item_a_photo(items: Items, roles: NumpyArray) -> tuple[Items, NumpyArray]:
    """The copies of a photo as one item, with the label of each folder that has one. Also their rows."""
    assert items.labels is not None
    copies: Mapping[tuple[str, str], list[int]] = defaultdict(list)
    for row, path in enumerate(items.inputs):
        key = str(path)
        with suppress(OSError):
            key = content_hash(Path(key))
        copies[roles[row], key].append(row)
    names = tuple(sorted(set(items.labels.tolist()) - {"", NO_LABEL}))
    labels = np.full((len(copies), len(names)), np.nan, np.float32)
    origins = np.zeros(len(copies), np.uint8)
    for item, rows in enumerate(copies.values()):
        if own := set(items.labels[rows].tolist()) - {""}:
            labels[item] = [name in own for name in names]
        origins[item] = 0 if items.origins is None else items.origins[rows].min()
    firsts = np.array([rows[0] for rows in copies.values()])
    joined = replace(items.take(firsts), labels=labels, label_names=names)
    return replace(joined, origins=origins if origins.any() else None), firsts
