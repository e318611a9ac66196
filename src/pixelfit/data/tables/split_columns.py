"""Columns that say which rows train and which are held out, whatever their heading and their spelling."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pixelfit.data.splits import ROLES, role_of
from pixelfit.data.tables.headings import REMARK_WORDS, SPLIT_NAMES, which_column, words
from pixelfit.data.tables.sheet import Column, Sheet
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import quoted

_TRAINING_SHARE = 0.6  # the least that a customary split trains on
_MOST_PARTS = 12  # spellings in one column; more make it a column of names
# Words that name a part in a table's cell, though they would be too rash a guess for a folder.
_CELL_WORDS = dict.fromkeys(("tr", "trn", "learn", "learning", "calibration"), "train")
_CELL_WORDS |= {"va": "val", "development": "val", "te": "test", "tst": "test"}
_FILLER = frozenset({"is", "in", "for", "use", "used", "set", "split", "data", "image", "img", "row", "flag"})


class SplitColumn(NamedTuple):
    """The columns that mark the split, and the role that they give each row."""

    columns: Sequence[Column]
    roles: list[str]
    notes: tuple[str, ...] = ()


def part_named(cell: str) -> str | None:
    """The role of a cell such as `Training`, `PublicTest`, `test_2` or `held out`."""
    found = words(cell)
    whole = role_of(cell) or _CELL_WORDS.get("".join(found))
    if whole or len(found) > 3:
        return whole
    roles = {role_of(word) for word in found} - {None}
    return "train" if roles == {"train", "val"} else roles.pop() if len(roles) == 1 else None


def find_split(sheet: Sheet, columns: Sequence[Column]) -> SplitColumn | None:
    """The split that `columns` mark, if any does."""
    naming = list(filter(_names_parts, columns))
    # Folders such as test/rust mark the split only where no column of plain parts does.
    naming = [c for c in naming if not any("/" in value or "\\" in value for value in c.values)] or naming
    splits = [given_split(sheet, column) for column in naming]
    # Among other columns of 0 and 1, a bare `train` is one more thing that a photo may show.
    flagged = [c for c in columns if _flag_role(c) and c.flags is not None]
    if [c.name for c in flagged] == ["train"] and sum(c.flags is not None for c in columns) > 2:
        flagged = []
    if [_flag_role(c) for c in flagged] == ["val"] and np.mean(flagged[0].flags == 1) > 0.5:
        flagged = []  # most rows are "valid": sound, rather than kept for validation
    if flagged:
        splits.append(_from_flags(flagged))
    splits = [split for split in splits if len(set(split.roles)) > 1] or splits
    if not splits:
        return None
    marking = [column for split in splits for column in split.columns]
    if len({tuple(_held_out(split.roles)) for split in splits}) > 1:
        raise which_column("split", (column.heading for column in marking), "--split-column")
    return splits[0]._replace(columns=marking)


def given_split(sheet: Sheet, column: Column) -> SplitColumn:
    """The split by a column that is known to mark one. A blank cell trains."""
    if _flag_role(column) and column.flags is not None:
        return _from_flags([column])
    sizes = Counter(filter(None, column.texts))
    meaning = {value: part_named(value) for value in sizes}
    unknown = sorted(value for value in sizes if meaning[value] is None)
    notes: tuple[str, ...] = ()
    if unknown:
        guessed = _by_elimination(unknown, set(meaning.values()), sizes)
        if guessed is None:
            where = sheet.where(column.texts.index(unknown[0]))
            raise InputError(
                f"Column {quoted([column.heading])} marks the split, but {where} is in the part "
                f"{quoted(unknown[:1])}. Expected train, val or test. Rename the parts, or leave the "
                "column out with --ignore-columns."
            )
        meaning |= guessed
        readings = ", ".join(f"{quoted([value])} as {role}" for value, role in guessed.items())
        notes = (f"In the column {quoted([column.heading])}, which marks the split, read {readings}.",)
    return SplitColumn([column], [meaning.get(text) or "train" for text in column.texts], notes)


def _names_parts(column: Column) -> bool:
    """Whether the cells are the names of parts. Under a heading such as `split`, less evidence will do."""
    headed = column.name in SPLIT_NAMES or "split" in column.words or {"train", "test"} <= column.words
    if not (headed or column.numbers is None) or not 0 < len(column.values) <= _MOST_PARTS:
        return False
    roles = [part_named(value) for value in column.values]
    sizes = np.bincount(column.codes[column.codes >= 0])
    largest = int(sizes.argmax())
    has_majority = 2 * sizes[largest] > len(column.codes)
    if headed:  # a plant has a `part` too, and a house a `split_level`
        says_no_more = column.words <= (SPLIT_NAMES | _FILLER | {"id", "train", "test"}) - {"part"}
        return any(roles) or (says_no_more and len(roles) in (2, 3) and has_majority)
    if len(set(roles) - {None}) > 1 and ("train" in roles or all(roles)):
        return True
    if "train" in roles:  # unless it holds most of the rows, beside one other word, it is a vehicle
        return len(roles) <= 2 and roles[largest] == "train" and has_majority
    others = [value for value in column.values if role_of(value) != "test"]
    if len(others) == len(roles) or column.words & REMARK_WORDS:
        return False
    if not others:
        return bool((column.codes < 0).any())
    # Most rows have one word, perhaps in another language, and the rest "test". An experiment has a control.
    is_most = sizes[largest] >= _TRAINING_SHARE * len(column.codes)
    return others == [column.values[largest]] and is_most and words(others[0]) != ("control",)


def _by_elimination(unknown: list[str], known: set[str | None], sizes: Counter[str]) -> dict[str, str] | None:
    """Roles for parts with other names, such as 0, 1 and 2: the largest trains, and the last is the test."""
    if known == {None}:
        largest = max(unknown, key=sizes.__getitem__)
        if len(unknown) > 3 or list(sizes.values()).count(sizes[largest]) > 1:
            return None
        rest = [value for value in unknown if value != largest]
        return {largest: "train"} | dict(zip(rest, ROLES[3 - len(rest) :], strict=True))
    lacking = next((role for role in ("train", "test") if role not in known), None)
    return {unknown[0]: lacking} if lacking and len(unknown) == 1 else None


def _flag_role(column: Column) -> str | None:
    """The part that a heading such as `is_test` or `in training set` asks about."""
    asked = "".join(word for word in words(column.heading) if word not in _FILLER)
    return role_of(asked.removeprefix("is"))


def _from_flags(columns: Sequence[Column]) -> SplitColumn:
    by_role = {_flag_role(column): column for column in columns}
    if len(by_role) < len(columns):
        raise which_column("split", (column.heading for column in columns), "--split-column")
    roles = np.full(columns[0].length, "train")
    if "train" in by_role and "test" not in by_role:
        roles[np.asarray(by_role["train"].flags) != 1] = "test"
    for role in ("val", "test"):
        if role in by_role:
            roles[by_role[role].flags == 1] = role
    return SplitColumn(columns, roles.tolist())


def _held_out(roles: Sequence[str]) -> list[bool]:
    last = max(set(roles), key=ROLES.index)
    return [role == last for role in roles]
