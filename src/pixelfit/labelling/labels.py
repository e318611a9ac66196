"""What a person has said of each photo, and changes to that, which can be undone."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import TypeAlias

from pixelfit.data.labels import spelling_key
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import printable, quoted
from pixelfit.targets.assessment import LABEL_JOINT

LONGEST_NAME = 200

Classes: TypeAlias = tuple[int, ...]  # class numbers, in rising order


class Check(IntEnum):
    """A photo's part in the random check. The values are stored."""

    NOT_ASKED = 0
    ANSWERED = 1  # without sight of the model's guess
    REVISED = 2  # changed afterwards, with the guess in sight
    SKIPPED = 3


class Drawn(IntEnum):
    """Whether the check has drawn a photo, and how it stood then. The values are stored."""

    NO = 0
    UNLABELLED = 1
    LABELLED = 2


@dataclass(frozen=True)
class Entry:
    """All that a person has said of one photo."""

    classes: Classes | None = None  # None is unlabelled. With several labels a photo, () is "none of them".
    given: bool = False  # the photo came labelled in the data
    check: Check = Check.NOT_ASKED
    skipped: bool = False  # it is not to be suggested again

    @property
    def is_independent(self) -> bool:
        """Whether it has a label, and no model had a part in picking the photo."""
        return self.classes is not None and (self.given or self.check in (Check.ANSWERED, Check.REVISED))

    def labelled(self, classes: Classes | None, blind: bool = False) -> "Entry":
        """With this label, or with none. A `blind` label answers the check.

        A photo that the check has asked about stays in it, so that correcting cannot remove the hard ones.
        """
        if classes is None:
            return Entry(check=self.check if self.check == Check.SKIPPED else Check.NOT_ASKED)
        revised = self.check != Check.NOT_ASKED and classes != self.classes
        return Entry(
            classes, self.given, Check.ANSWERED if blind else Check.REVISED if revised else self.check
        )

    def passed_over(self, blind: bool = False) -> "Entry":
        return replace(self, skipped=True, check=Check.SKIPPED if blind else self.check)


BLANK = Entry()


@dataclass(frozen=True)
class Change:
    """New names for some classes, where None deletes one, and new entries for some photos."""

    names: Mapping[int, str | None] = field(default_factory=dict)
    entries: Mapping[int, Entry] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.names or self.entries)


@dataclass(frozen=True, eq=False)
class Labels:
    """A project's classes and entries, each by its number. No number is ever used twice."""

    names: Mapping[int, str | None]  # None for a class that was deleted
    entries: Mapping[int, Entry]
    multi_label: bool
    revision: int  # rises with every change

    @property
    def classes(self) -> dict[int, str]:
        """Those that exist, in the order in which they were made."""
        return {number: name for number, name in sorted(self.names.items()) if name is not None}

    def __getitem__(self, photo: int) -> Entry:
        return self.entries.get(photo, BLANK)

    def after(self, change: Change) -> "Labels":
        names, entries = {**self.names, **change.names}, {**self.entries, **change.entries}
        return Labels(names, entries, self.multi_label, self.revision + 1)

    def reverse_of(self, change: Change) -> Change:
        """What would bring these labels back after `change`."""
        return Change({n: self.names.get(n) for n in change.names}, {p: self[p] for p in change.entries})

    def text(self, classes: Classes) -> str:
        """A label as a table gives it."""
        return LABEL_JOINT.join(sorted(self.names[number] or "" for number in classes))

    def find(self, name: str) -> int | None:
        """The class that a table's reader would take `name` for."""
        return next((number for number, own in self.classes.items() if _key(own) == _key(name)), None)

    def numbered(self, names: Iterable[str]) -> tuple[dict[str, int], dict[int, str]]:
        """The class of each name, and the names of those classes that are new."""
        known = {_key(name): number for number, name in self.classes.items()}
        numbers, first = {}, max(self.names, default=-1) + 1
        new: dict[int, str] = {}
        for name in names:
            if _key(name) not in known:
                known[_key(name)] = first + len(new)
                new[first + len(new)] = name
            numbers[name] = known[_key(name)]
        return numbers, new

    def checked(self, classes: Iterable[int]) -> Classes:
        """`classes` as a label, once it is known to be a possible one."""
        label = tuple(sorted(set(classes)))
        if any(self.names.get(number) is None for number in label):
            raise InputError("That class has been deleted or merged. Choose another.")
        if len(label) != 1 and not self.multi_label:
            raise InputError(
                f"A photo was given {len(label)} labels, but in this project each has one class. "
                "For several labels a photo, open it with --multi-label (multi_label=True in Python)."
            )
        return label


def class_name(text: str) -> str:
    """`text` as the name of a new class."""
    name = unicodedata.normalize("NFC", " ".join(text.split()))
    if not name or len(name) > LONGEST_NAME or LABEL_JOINT in name or printable(name) != name:
        raise InputError(
            f"A class cannot be named {quoted([printable(name)])}. Give it from 1 to {LONGEST_NAME} "
            f"characters, with no control character and no {LABEL_JOINT}, which separates labels."
        )
    return name


def renaming(labels: Labels, number: int, name: str) -> Change:
    name = class_name(name)
    if labels.find(name) not in (None, number):
        raise InputError(f"There is already a class {quoted([name])}. To make the two one, merge them.")
    return Change({labels.checked([number])[0]: name})


def removal(labels: Labels, number: int, into: int | None = None) -> Change:
    """Delete a class. Its photos go `into` another, or lose that label."""
    labels.checked([number])
    if into == number:
        raise InputError("A class cannot be merged into itself. Choose another.")
    heirs = () if into is None else labels.checked([into])

    def without(entry: Entry) -> Entry:
        rest = tuple(sorted({*(entry.classes or ()), *heirs} - {number}))
        return replace(entry, classes=rest) if rest or labels.multi_label else entry.labelled(None)

    affected = {p: without(e) for p, e in labels.entries.items() if number in (e.classes or ())}
    return Change({number: None}, affected)


def still_possible(labels: Labels, change: Change, expected: Change) -> Change:
    """The part of an undo or a redo that overwrites nobody's work: where things still stand as `expected`."""
    names = {n: name for n, name in change.names.items() if labels.names.get(n) == expected.names[n]}
    names = {n: name for n, name in names.items() if name is None or labels.find(name) in (None, n)}
    restored = {
        n for n, name in {**labels.names, **names}.items() if name is not None
    } | labels.classes.keys()
    entries = {
        photo: entry
        for photo, entry in change.entries.items()
        if labels[photo] == expected.entries[photo] and restored.issuperset(entry.classes or ())
    }
    in_use = {n for entry in {**labels.entries, **entries}.values() for n in entry.classes or ()}
    return Change({n: name for n, name in names.items() if name is not None or n not in in_use}, entries)


def _key(name: str) -> str:
    """`Cat` is `cat`, but the letters `A` and `a` differ."""
    key = spelling_key(name)
    return name if len(set(key)) == 1 and key.isalpha() else key
