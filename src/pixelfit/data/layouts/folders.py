"""A folder of images: one subfolder a class, perhaps inside train/ and test/."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pixelfit.data.items import Dataset, Images, Items, Request, Skipped
from pixelfit.data.labels import text_labels
from pixelfit.data.layouts.walk import Listing, Place
from pixelfit.data.splits import ROLES, assemble, role_of
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import counted, listed

REVIEW = "_review"  # where sorting puts the photos that it could not label


def read_image_folder(root: Path, listing: Listing, request: Request) -> Dataset:
    """Each image is labelled by the outermost folder that is not a split. Loose images are unlabelled."""
    folders: dict[str, list[Place]] = defaultdict(list)
    for place in listing.images:
        folders[place[0] if len(place) > 1 else ""].append(place)
    classes = {name: _classes(name, places) for name, places in folders.items() if name}
    roles = _splits(root, {name: set(labels) - {""} for name, labels in classes.items()})

    if request.predicting and len(roles) < 2:  # with no other part to prefer it to, nothing is left out
        roles = {}

    places: dict[str, list[Place]] = defaultdict(list)
    labels: dict[str, list[str]] = defaultdict(list)
    passed_over = list(listing.passed_over)
    for name, inside in folders.items():
        if roles and name not in roles:
            reason = f"it is outside the folders {listed(list(roles))}"
            whole = [((name,), f"{reason} ({counted(len(inside), 'image')})")]
            passed_over += whole if name else [(place, reason) for place in inside]
        else:
            role = roles.get(name, "train")
            places[role] += inside
            labels[role] += classes[name] if roles else [name] * len(inside)

    skipped = defaultdict(list)
    for place, reason in passed_over:
        role = roles.get(place[0]) or min(places, key=ROLES.index)
        skipped[role].append(Skipped(str(root.joinpath(*place)), reason))
    return assemble({role: _part(root, places[role], labels[role], skipped[role]) for role in places})


def class_name(folder: str) -> str:
    """The label that a folder gives, as a label file would spell it, so that the two can be merged."""
    return "" if folder == REVIEW else unicodedata.normalize("NFC", folder.strip() or folder)


def _classes(folder: str, places: Sequence[Place]) -> list[str]:
    """Each image's class if `folder` is a split. Unpacking an archive often makes train/train/."""
    depth = 2 if all(len(place) > 2 and place[1] == folder for place in places) else 1
    return [place[depth] if len(place) > depth + 1 else "" for place in places]


def _splits(root: Path, subfolders: dict[str, set[str]]) -> dict[str, str]:
    """The role of each folder that is a split. Empty where the folders are classes."""
    roles = {name: role for name in subfolders if (role := role_of(name))}
    others = [name for name in subfolders if name not in roles]
    if not others:
        return roles if len(roles) > 1 or any(subfolders.values()) else {}
    trained = {inner for name, role in roles.items() if role == "train" for inner in subfolders[name]}
    if not any(role != "train" and subfolders[name] & trained for name, role in roles.items()):
        return {}
    if alike := [name for name in others if subfolders[name] & trained]:
        train, *_, test = sorted(roles, key=lambda name: ROLES.index(roles[name]))
        raise InputError(
            f"{root} holds {listed([*roles, *alike])}, all with the same subfolders, so they could be "
            f"splits or classes. If they are splits, give {root / train} with --test {root / test}. "
            f"If they are classes, rename {train}."
        )
    return roles


def _part(root: Path, places: Sequence[Place], labels: Sequence[str], skipped: Sequence[Skipped]) -> Items:
    paths = [root.joinpath(*place) for place in places]
    names = {label: class_name(label) for label in set(labels)}
    classes = text_labels([names[label] for label in labels])
    return Items([str(path) for path in paths], Images(paths), classes, skipped=tuple(skipped))
