"""Which folders are wrappers, which are splits and which are classes, told from how they nest."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pixelfit.data.layouts.walk import Place
from pixelfit.data.splits import ROLES, role_of
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import counted, quoted

STRAY_IMAGES = 8  # a data set may come with a banner and a few samples
_TOO_FEW, _MANY_TIMES = 2, 10  # docs/ has too few images for a class, and the data set has many times more
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_a-zA-Z]+")  # of cars_train, TrainSet or val2017
_CONTAINERS = re.compile(r"(jpe?g)?(images?|imgs?)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Folder:
    """A folder that has images somewhere in it."""

    place: Place
    loose: list[Place] = field(default_factory=list)
    inner: dict[str, "Folder"] = field(default_factory=dict)

    def images(self) -> list[Place]:
        """Those at any depth."""
        return [image for folder in self.tree() for image in folder.loose]

    def tree(self) -> Iterator["Folder"]:
        """This folder and every one below it."""
        waiting = [self]
        while waiting:
            yield (folder := waiting.pop())
            waiting += folder.inner.values()


class Seat(NamedTuple):
    """What its place says of an image."""

    role: str  # "train", "val" or "test"
    class_folder: Place  # empty where there is none


@dataclass(frozen=True)
class Arrangement:
    """What the folders say of their images."""

    root: Path
    seats: dict[Place, Seat] = field(default_factory=dict)
    splits: dict[Place, str] = field(default_factory=dict)  # the role of each folder that is one
    left_out: list[tuple[Place, str]] = field(default_factory=list)  # with the reason
    notes: list[str] = field(default_factory=list)


def arrange(
    root: Path, images: Sequence[Place], tables: Collection[Place], classes: Collection[Place]
) -> Arrangement:
    """The role and the class folder of each image.

    `tables` are the folders that hold a table of their labels, and `classes` are known to be class folders.
    """
    found = Arrangement(root)
    folder = _tree(images)
    while not any(inner.place in classes for inner in folder.inner.values()):
        if roles := _splits(found, folder, tables):
            _seat_splits(found, folder, roles)
            return found
        if _seat_classes_above_splits(found, folder):
            return found
        if (inner := _wrapped(found, folder, tables)) is None:
            break
        _leave_out(found, folder, [inner.place[-1]])
        folder = inner
    if folder.place:
        found.notes.append(f"The classes are the folders inside {_shown(folder)}, which is not itself one.")
    folder = _without_second_copy(found, folder)
    _seat(found, folder, "train")
    _note_shared_subfolders(found, folder)
    return found


def _tree(images: Sequence[Place]) -> Folder:
    top = Folder(())
    for image in images:
        folder = top
        for name in image[:-1]:
            folder = folder.inner.get(name) or folder.inner.setdefault(name, Folder((*folder.place, name)))
        folder.loose.append(image)
    return top


def _wrapped(found: Arrangement, folder: Folder, tables: Collection[Place]) -> Folder | None:
    """The one subfolder that the data set lies in, if the rest of `folder` is no part of it."""
    sizes = {name: len(inner.images()) for name, inner in folder.inner.items()}
    if sizes and len(folder.loose) <= STRAY_IMAGES:
        *beside, largest = sorted(sizes, key=sizes.__getitem__)
        inner, strays = folder.inner[largest], [sizes[name] for name in beside]
        alone = max(strays, default=0) <= _TOO_FEW and _MANY_TIMES * sum(strays) <= sizes[largest]
        if alone and (len(_opened(inner).inner) > 1 or any(map(role_of, inner.inner))):
            return inner

    def holds_splits(inner: Folder) -> bool:
        roles = _named_splits(_opened(inner), tables)
        return "train" in roles.values() and len(set(roles.values())) > 1

    holders = [name for name, inner in folder.inner.items() if holds_splits(inner)]
    if len(holders) > 1:
        raise InputError(
            f"{found.root.joinpath(*folder.place)} holds several data sets, each with splits of its own: "
            f"{quoted(holders)}. Name one, as in {found.root.joinpath(*folder.place, holders[0])}."
        )
    return folder.inner[holders[0]] if holders else None


def _opened(folder: Folder, classes: Collection[str] = ()) -> Folder:
    """`folder` without the lone folders that unpacking leaves, as in train/train/ or train/images/."""
    end = folder
    while len(end.inner) == 1 and not end.loose and next(iter(end.inner)) not in classes:
        (end,) = end.inner.values()
        if len(end.inner) > 1 or end.place[-1] in folder.place or _CONTAINERS.fullmatch(end.place[-1]):
            folder = end
    return folder


def _role_and_rest(name: str) -> tuple[str | None, str]:
    """The role that a word of `name` gives, and its other words: "train" and "cars" for cars_train."""
    words = [name] if role_of(name) else _WORDS.findall(name)
    rest = "".join(word for word in words if not (role_of(word) or word.isdigit()))
    return next(filter(None, map(role_of, words)), None), rest.casefold()


def _named_splits(folder: Folder, tables: Collection[Place]) -> dict[str, str]:
    """The roles of the subfolders whose names, and whose contents, say that they are splits."""
    named = {name: _role_and_rest(name) for name in folder.inner}
    inside = {name: set(_opened(inner).inner) for name, inner in folder.inner.items()}
    hinted = {name: role for name, (role, _) in named.items() if role}

    def is_split(name: str) -> bool:  # bullet_train is a class, unless it has a test folder to match
        return role_of(name) is not None or any(
            named[name][1] == named[other][1] or len(inside[name] & inside[other]) > 1
            for other in hinted
            if hinted[other] != hinted[name]
        )

    roles = {name: role for name, role in hinted.items() if is_split(name)}
    several = len(set(roles.values())) > 1
    tabled = any(folder.inner[name].place in tables for name in roles)
    if len(roles) == len(named):
        return roles if several or tabled or any(folder.inner[name].inner for name in roles) else {}
    trained = {inner for name, role in roles.items() if role == "train" for inner in inside[name]}
    alike = any(role != "train" and inside[name] & trained for name, role in roles.items())
    return roles if tabled or alike or (several and len(trained) > 1) else {}


def _splits(found: Arrangement, folder: Folder, tables: Collection[Place]) -> dict[str, str]:
    """The role of each subfolder that is a split. Empty where they are classes."""
    roles = _named_splits(folder, tables)
    inside = {name: set(_opened(inner).inner) for name, inner in folder.inner.items()}
    trains = [name for name in inside if roles.get(name, role_of(name)) == "train"]
    if not trains:  # cats/, dogs/ and test/cats/: the first two are the training part
        tests = {
            name: role for name in inside if (role := role_of(name)) and len(inside[name] & inside.keys()) > 1
        }
        return roles or ({"": "train"} | tests if tests else _unnamed_training(found, inside))

    trained = {inner for name in trains for inner in inside[name]}
    others = [name for name in inside if name not in roles and name not in trains]
    alike = [name for name in others if len(inside[name] & trained) >= (1 if roles else 2)]
    here = found.root.joinpath(*folder.place)
    if len(alike) == 1 and set(roles.values()) <= {"train"}:
        found.notes.append(
            f"{quoted(alike)} holds the same class folders as {quoted(trains)}, so it is the test part."
        )
        return dict.fromkeys(trains, "train") | {alike[0]: "test"}
    if alike:
        test = max(roles, key=lambda name: ROLES.index(roles[name]), default=alike[0])
        raise InputError(
            f"{here} holds {quoted([*(roles or trains), *alike])}, all with the same subfolders, so they "
            f"could be splits or classes. If they are splits, give {here / trains[0]} with "
            f"--test {here / test}. If they are classes, rename {trains[0]}."
        )
    if roles or len(trained) < 2:
        return roles
    # A training part is most of its data set, which a class of railway trains seldom is.
    sizes = {name: len(inner.images()) for name, inner in folder.inner.items()}
    if trained <= inside.keys() or sum(map(sizes.__getitem__, trains)) > 2 * sum(
        map(sizes.__getitem__, others)
    ):
        return dict.fromkeys(trains, "train")
    found.notes.append(
        f"{quoted(trains)} is taken for a class, like the folders beside it. If it is the training part, "
        "name that folder itself."
    )
    return {}


def _unnamed_training(found: Arrangement, inside: Mapping[str, set[str]]) -> dict[str, str]:
    """data/cat/ beside test/cat/: the one other folder with the same class folders is the training part."""
    roles = {name: role for name in inside if (role := role_of(name))}
    classes = {inner for name in roles for inner in inside[name]}
    others = [name for name in inside if name not in roles]
    if len(others) != 1 or len(inside[others[0]] & classes) < 2:
        return {}
    found.notes.append(
        f"{quoted(others)} holds the same class folders as {quoted(list(roles))}, so it is the training part."
    )
    return {others[0]: "train"} | roles


def _without_second_copy(found: Arrangement, folder: Folder) -> Folder:
    """Some archives hold the data twice: cat/ and dog/, and beside them pets/cat/ and pets/dog/."""
    for name, inner in folder.inner.items():
        if len(inner.inner) == len(folder.inner) - 1 > 1 and {name, *inner.inner} == folder.inner.keys():
            found.left_out.append((inner.place, "it holds the class folders over again"))
            found.notes.append(
                f"Left out {_shown(inner)}, which holds the class folders over again. If its images are "
                "other ones, give it as DATA too."
            )
            return Folder(folder.place, folder.loose, {n: f for n, f in folder.inner.items() if n != name})
    return folder


def _seat_splits(found: Arrangement, folder: Folder, roles: Mapping[str, str]) -> None:
    """The name "" among `roles` stands for all of `folder` that is in no other split."""
    splits = {name: folder.inner[name] for name in roles if name}
    found.splits.update({split.place: roles[name] for name, split in splits.items()})
    if "" in roles:
        rest = {name: inner for name, inner in folder.inner.items() if name not in roles}
        splits[""] = Folder(folder.place, folder.loose, rest)
    else:
        _leave_out(found, folder, list(roles))
    trained = {inner for name in splits if roles[name] == "train" for inner in _opened(splits[name]).inner}
    for name, split in splits.items():
        opened = _opened(split, trained)
        if len(trained) > 1 and len(opened.inner) == 1 and not trained & opened.inner.keys():
            opened = Folder(opened.place, opened.images())  # test/unknown/, which PyTorch's loader asks for
        _seat(found, opened, roles[name])
        if trained and not opened.inner:
            found.notes.append(f"{_shown(split)} holds none of the class folders, so it gives no labels.")
        if roles[name] == "train":
            _note_shared_subfolders(found, opened)


def _seat_classes_above_splits(found: Arrangement, folder: Folder) -> bool:
    """Seat cats/train/ and cats/test/, if every subfolder is divided so. Says whether it was."""
    splits = [split for inner in folder.inner.values() for split in inner.inner.values()]
    roles = {split.place: role for split in splits if (role := role_of(split.place[-1]))}
    divided = len(roles) == len(splits) and all(inner.inner for inner in folder.inner.values())
    if len(folder.inner) < 2 or not divided or any(len(_opened(split).inner) > 1 for split in splits):
        return False
    _seat(found, folder, "train")
    found.splits.update(roles)
    for split in splits:
        found.seats.update(dict.fromkeys(split.images(), Seat(roles[split.place], split.place[:-1])))
    return True


def _seat(found: Arrangement, folder: Folder, role: str) -> None:
    found.seats.update(dict.fromkeys(folder.loose, Seat(role, ())))
    for inner in folder.inner.values():
        found.seats.update(dict.fromkeys(inner.images(), Seat(role, inner.place)))


def _leave_out(found: Arrangement, folder: Folder, kept: Sequence[str]) -> None:
    reason = f"it is outside {quoted(kept)}, where the data set is"
    found.left_out.extend((image, reason) for image in folder.loose)
    for name, inner in folder.inner.items():
        if name not in kept:
            found.left_out.append((inner.place, f"{reason} ({counted(len(inner.images()), 'image')})"))


def _note_shared_subfolders(found: Arrangement, folder: Folder) -> None:
    holders = defaultdict(set)
    for name, inner in folder.inner.items():
        for subfolder in _opened(inner).inner:
            holders[subfolder].add(name)
    shared = sorted(name for name, its in holders.items() if len(its) == len(folder.inner))
    if len(folder.inner) > 1 and len(shared) > 1:
        found.notes.append(
            f"Every class folder ({quoted(sorted(folder.inner))}) holds the same subfolders: "
            f"{quoted(shared)}. If those are the real classes, give each outer folder as DATA of its own."
        )


def _shown(folder: Folder) -> str:
    return quoted(["/".join(folder.place)])
