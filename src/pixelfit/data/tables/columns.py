"""What a table's columns mean, told by their names."""

import re
from collections.abc import Collection, Iterable, Sequence

from pixelfit.data.items import Request
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import listed

# Names are compared as `plain` gives them.
LABEL_NAMES = frozenset({"label", "labels", "class", "classname", "category", "target"})
IMAGE_NAMES = frozenset(
    {"item", "image", "images", "img", "photo", "picture", "file", "path", "filename", "filepath", "fname"}
    | {"imageid", "imagename", "imagepath", "imagefile", "imgname", "imgpath"}
)
ROW_NAMES = frozenset({"", "index", "idx", "row", "rowid", "unnamed0"})
ID_NAMES = ROW_NAMES | {"id", "sampleid", "name"}
_GROUP_NAMES = frozenset({"group", "groups", "groupid"})
_PERSON_NAMES = frozenset({"patient", "patientid", "subjectid"})
SPLIT_NAMES = frozenset({"split", "part", "set", "subset"})
_REMARK_NAMES = frozenset({"note", "notes", "remark", "remarks", "comment", "comments"})
KNOWN_NAMES = LABEL_NAMES | IMAGE_NAMES | ID_NAMES
_PREDICTIONS = {"item", "label", "confidence"}


def plain(name: str) -> str:
    """A column's name without its case, spaces or punctuation: `File name` is `filename`."""
    return re.sub(r"[\W_]+", "", name.casefold())


def named(columns: Sequence[str], names: Collection[str]) -> list[int]:
    """The positions of the columns that have one of these plain `names`."""
    return [index for index, column in enumerate(columns) if plain(column) in names]


def group_column(columns: Sequence[str]) -> int | None:
    """The column whose equal values keep rows in one fold."""
    return next(iter(named(columns, _GROUP_NAMES) or named(columns, _PERSON_NAMES)), None)


def is_predictions(columns: Sequence[str]) -> bool:
    """Whether these are the columns that `predict` writes."""
    return _PREDICTIONS.issubset(map(plain, columns))


def asked_for(columns: Sequence[str], request: Request) -> list[int]:
    """The columns that answer to the user's name for the labels, or to that number from 1."""
    asked = request.label_column
    if asked is None:
        return []
    exact = [index for index, column in enumerate(columns) if column == asked]
    numbered = [int(asked) - 1] if asked.isdecimal() and 1 <= int(asked) <= len(columns) else []
    return exact or named(columns, {plain(asked)} - {""}) or numbered


def label_column(columns: Sequence[str], request: Request, *fallbacks: Sequence[int]) -> int | None:
    """The column asked for, else that with a label's name, else the first of `fallbacks` that has any."""
    asked, chosen = request.label_column, asked_for(columns, request)
    if asked is not None and not (chosen or request.predicting or is_predictions(columns)):
        raise InputError(f"There is no column {asked!r}. The columns are: {headings(columns)}.")
    candidates = next((some for some in (chosen, named(columns, LABEL_NAMES), *fallbacks) if some), [])
    remarks = named(columns, _REMARK_NAMES)
    candidates = [column for column in candidates if column not in remarks] or candidates
    if len(candidates) > 1 and not request.predicting:
        raise InputError(
            f"The labels could be in any of these columns: {headings(columns[i] for i in candidates)}. "
            "Choose one, by name or by number from 1, with --label-column."
        )
    return candidates[0] if len(candidates) == 1 else None


def headings(columns: Iterable[str]) -> str:
    """Columns' names for a message."""
    return listed([name[:80] or "(unnamed)" for name in columns], 10)
