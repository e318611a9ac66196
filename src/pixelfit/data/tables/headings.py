"""What a column's heading suggests. `roles` weighs it against the cells."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from pixelfit.data.items import Request
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.text import quoted

# Whole headings, as `plain` gives them.
LABEL_NAMES = frozenset({"label", "labels", "class", "classname", "category", "target"})
IMAGE_NAMES = frozenset(
    {"item", "image", "images", "img", "photo", "picture", "file", "path", "filename", "filepath", "fname"}
    | {"imageid", "imagename", "imagepath", "imagefile", "imgname", "imgpath"}
)
ROW_NAMES = frozenset({"", "index", "idx", "row", "rowid", "unnamed0", "indexlevel0"})
ID_NAMES = ROW_NAMES | {"id", "sampleid", "name"}
GROUP_NAMES = frozenset({"group", "groups", "groupid"})
SPLIT_NAMES = frozenset({"split", "part", "set", "subset", "partition"})
KNOWN_NAMES = LABEL_NAMES | IMAGE_NAMES | ID_NAMES

# Words of a heading, as `words` gives them.
LABEL_WORDS = frozenset({"label", "labels", "class", "classes", "category", "target", "targets"})
IMAGE_WORDS = frozenset({"image", "img", "photo", "picture", "file", "filename", "filenames"})
ID_WORDS = frozenset({"id", "uid", "uuid", "identifier"})
SUBJECT_WORDS = frozenset({"patient", "subject", "participant", "lesion"})
REMARK_WORDS = frozenset({"note", "notes", "remark", "remarks", "comment", "comments"})
MEASURE_WORDS = frozenset({"age", "width", "height", "weight", "size", "count", "year", "years"})

PIXEL = re.compile(r"pixel[ _]?(\d+)|(\d+)x(\d+)", re.IGNORECASE)


def plain(name: str) -> str:
    """A heading without its case, spaces or punctuation: `File name` is `filename`."""
    return re.sub(r"[\W_]+", "", name.casefold())


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """A heading's words, without its numbers: `PatientID_2` is `patient` and `id`."""
    name = unicodedata.normalize("NFKC", name)
    return tuple(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def named(headings: Sequence[str], names: Collection[str]) -> list[int]:
    """The positions of the columns that have one of these plain `names`."""
    return [index for index, heading in enumerate(headings) if plain(heading) in names]


def answering(headings: Sequence[str], asked: str) -> list[int]:
    """The columns that answer to a user's name for one, or to that number from 1."""
    exact = [index for index, heading in enumerate(headings) if heading == asked]
    numbered = [int(asked) - 1] if asked.isdecimal() and 1 <= int(asked) <= len(headings) else []
    return exact or named(headings, {plain(asked)} - {""}) or numbered


def asked_names(request: Request) -> frozenset[str]:
    """The plain headings that the options mention. A number is not among them, since any cell may be one."""
    given = (request.label_column, request.image_column, request.group_column, request.split_column)
    names = (part for text in (*given, *request.ignore_columns) if text for part in (text, *text.split(",")))
    return frozenset(plain(name) for name in names if words(name))


def shown(headings: Iterable[str]) -> str:
    """Headings for a message."""
    return quoted([name or "(unnamed)" for name in headings], 10)


def which_column(what: str, headings: Iterable[str], option: str, advice: str = "") -> InputError:
    """The question to ask when several columns could have one role."""
    return InputError(
        f"The {what} could be in any of these columns: {shown(headings)}. "
        f"Choose one, by name or by number from 1, with {option}.{advice}"
    )
