"""Which columns of a table are features, and why each of the others is left out."""

import re

from pixelfit.data.tables import leaks
from pixelfit.data.tables.assignment import Roles
from pixelfit.data.tables.headings import LABEL_NAMES, LABEL_WORDS, PIXEL, shown
from pixelfit.data.tables.numbers import is_number
from pixelfit.data.tables.sheet import Column
from pixelfit.data.tables.subjects import is_fold, is_group_heading, is_identifier
from pixelfit.runtime.arrays import Indices

_MOST_NAMED_FEATURES = 200  # more are pixels or embeddings, which hide no label
_MOST_SLIPS = 10  # different cells that are not numbers, in a column that is meant to hold numbers
_QUANTITY = re.compile(r"[^\w\[]*\d[\d.,' \u00a0\u202f]*(\W+|\W*[^\W\d]{1,3}\W*)?")


def leave_out_labels(roles: Roles, classes: Indices, beside_images: bool) -> None:
    """Set aside what would give the label away, as a feature or as a group."""
    candidates = [c for c in roles.free if not is_group_heading(c)]
    copies = leaks.label_copies([c for c in candidates if not PIXEL.fullmatch(c.heading)], classes)
    if beside_images or any(column.matrix is not None for column in set(candidates).difference(copies)):
        roles.take("left out: the label in another form", copies)
    others = [c for c in roles.free if c.name in LABEL_NAMES or c.holds_classes or _is_other_label(c)]
    roles.take("left out: other labels", others)


def _is_other_label(column: Column) -> bool:
    """`coarse_label` is one, and `class_id`. `passenger_class` and `target_distance` are features."""
    return bool(column.words & {"label", "labels"}) or (
        bool(column.words & LABEL_WORDS) and is_identifier(column)
    )


def take_features(roles: Roles, classes: Indices) -> None:
    """Every column that is left is a feature, unless it counts or names the rows, or holds text."""
    if sum(bool(PIXEL.fullmatch(column.heading)) for column in roles.free) >= max(4, len(roles.free) / 2):
        roles.take("left out: not a pixel", [c for c in roles.free if not PIXEL.fullmatch(c.heading)])
    else:
        roles.take("left out: a running number", filter(leaks.is_running_number, roles.free))
    roles.take("left out: a name for each row", filter(_names_rows, roles.free))
    roles.take("left out: a fold's number", filter(is_fold, roles.free))
    roles.take("left out: text", filter(_is_text, roles.free))
    roles.take("features", roles.free)
    _note_near_copies(roles, classes)


def _note_near_copies(roles: Roles, classes: Indices) -> None:
    """A feature may be nearly perfect and still honest, so only its owner can tell."""
    features = roles.taken["features"]
    if len(features) > _MOST_NAMED_FEATURES or roles.request.predicting:
        return
    telling = [column for column in features if leaks.nearly_tells_class(column, classes)]
    parting = [column for column in features if leaks.parts_classes(column, classes)]
    if len(parting) == 1 < len(features):  # where several do, the classes are simply far apart
        telling = list(dict.fromkeys(telling + parting))
    if telling:
        roles.notes.append(
            f"The label follows almost exactly from {shown(column.heading for column in telling)}. "
            "If that is not known before the label is, leave it out with --ignore-columns."
        )


def _names_rows(column: Column) -> bool:
    if not is_identifier(column) or (column.is_fractional and column.name not in ("id", "")):
        return False
    return column.name in ("id", "") or column.rows_per_value < 2


def _is_text(column: Column) -> bool:
    """Numbers in a strange spelling, as (12) or 5 kg, are refused later rather than left out in silence."""
    if column.numbers is not None:
        return False
    wordy = [value for value in column.values if not (is_number(value) or _QUANTITY.fullmatch(value))]
    if column.matrix is not None:  # mostly numbers, as tickets are: 113803, 373450, PC 17599
        return len(wordy) > max(_MOST_SLIPS, len(column.values) / 10)
    return 2 * len(wordy) >= len(column.values)
