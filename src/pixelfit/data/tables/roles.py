"""The one place where a table's columns get their roles, from the options and from the cells."""

import re
from dataclasses import dataclass

from pixelfit.data.items import Request
from pixelfit.data.labels import Labels
from pixelfit.data.tables import leaks
from pixelfit.data.tables.assignment import Roles
from pixelfit.data.tables.columns import (
    GROUP_NAMES,
    LABEL_NAMES,
    LABEL_WORDS,
    MEASURE_WORDS,
    PIXEL,
    SPLIT_NAMES,
    shown,
)
from pixelfit.data.tables.image_columns import (
    are_images,
    certain_images,
    holds_vectors,
    locate,
    possible_images,
)
from pixelfit.data.tables.label_cells import read_labels
from pixelfit.data.tables.label_columns import find_labels
from pixelfit.data.tables.own_files import read_own_labels, recognise
from pixelfit.data.tables.parts import find_split, given_split
from pixelfit.data.tables.sheet import Column, Sheet
from pixelfit.data.tables.subjects import find_subjects, is_identifier, is_subject_heading
from pixelfit.runtime.arrays import Indices
from pixelfit.runtime.text import quoted

_MOST_NAMED_FEATURES = 200  # more are pixels or embeddings, which hide no label
_QUANTITY = re.compile(r"[^\w\[]*\d[\d.,' \u00a0\u202f]*(\W+|\W*[^\W\d]{1,3}\W*)?")


@dataclass(frozen=True)
class Given:
    """What is known of a table's rows from outside its columns."""

    images: str | None = None  # the heading of a Parquet file's column of encoded images
    labels: Labels | None = None
    groups: Column | None = None
    has_split: bool = False


def decide_roles(sheet: Sheet, request: Request, given: Given) -> Roles:
    """The options come first. Then the images, the split, the labels, the groups and the features."""
    roles = Roles(sheet, request, list(sheet.columns))
    own = recognise(sheet.columns) if given.labels is None else None
    roles.take("left out: as asked", roles.asked("--ignore-columns", request.ignore_columns, not own))
    labels = roles.asked("--label-column", [request.label_column], not own and given.labels is None)
    if own and labels in ([], [own.label]):
        labels = [own.label]
        roles.take(
            "where each label came from",
            [c for c in roles.free if c in (own.said, own.source) and c is not own.label],
        )
        roles.take("left out: what a model said", [column for column in own.others if column in roles.free])
    else:
        own = None
    roles.take("labels", labels)
    groups = roles.asked("--group-column", [request.group_column], not own and request.group_column != "none")
    roles.take("groups", [*groups, given.groups] if given.groups else groups)
    for column in roles.take("split", roles.asked("--split-column", [request.split_column], not own)[:1]):
        roles.split = given_split(sheet, column)
    encoded = roles.take("images", [column for column in roles.free if column.heading == given.images])
    roles.take("left out: empty", [c for c in roles.free if c.is_blank and c.name not in LABEL_NAMES])

    if not encoded:
        _take_images(roles, bool(own), may_search=given.labels is None)
    beside_images = bool(encoded) or roles.images is not None
    if roles.split is None and not given.has_split:
        _take_split(roles, has_labels=bool(labels) or given.labels is not None)

    if given.labels is not None:
        roles.labels = given.labels
    elif own:
        roles.labels, roles.origins = read_own_labels(own, request)
    else:
        labels = labels or roles.take("labels", find_labels(roles.free, request, beside_images))
        repeated = roles.images is not None and roles.images.column.rows_per_value > 1
        roles.labels = read_labels(labels, request, repeated)
        if sheet.lines is None and len(labels) == 1 and roles.labels.names is None:
            roles.labels = _with_own_type(roles.labels, labels[0])
    classes = leaks.class_codes(roles.labels, len(sheet))
    _leave_out_labels(roles, classes, beside_images)
    if request.group_column is None and given.groups is None:
        _take_groups(roles, classes, beside_images)
    _take_features(roles, beside_images)
    _note_near_copies(roles, classes)
    return roles


def _take_images(roles: Roles, is_own_file: bool, may_search: bool) -> None:
    """A table that names images is learnt from through them, unless it holds their features itself."""
    request, sheet = roles.request, roles.sheet
    asked = roles.asked("--image-column", [request.image_column], not is_own_file)
    unlabelled = [column for column in roles.free if column.name not in LABEL_NAMES]
    named = asked[-1] if asked else certain_images(unlabelled)
    if not asked and holds_vectors(roles.free):
        if named:
            roles.take("names", [named])
            roles.notes.append(
                "The table's numbers are the features. To learn from the images that "
                f"{quoted([named.heading])} names instead, give --image-column."
            )
        return
    candidates = [named] if named else possible_images(unlabelled)[:3] if may_search else []
    if not candidates:
        return
    others = asked[:-1] or [
        column for column in sheet.columns if column not in roles.taken["left out: as asked"]
    ]
    located = locate(sheet, candidates, others, either_root=is_own_file)
    spare = [column for column in roles.free if column is not located.column]
    if not named and not are_images(located, spare, roles.taken["labels"]):
        return
    if not located.share:
        raise located.none_found()
    roles.images = located
    roles.take("images", [located.column])
    roles.taken["folders of the images"] += located.folders  # they stay free: a folder may be a class too


def _take_split(roles: Roles, has_labels: bool) -> None:
    columns = [column for column in roles.free if column.name not in LABEL_NAMES]
    split = find_split(roles.sheet, columns)
    if split is None:
        return
    # Until the labels are known, "train" and "bus" may be two classes.
    is_guess = split.notes and split.columns[0].numbers is None and split.columns[0].name not in SPLIT_NAMES
    if has_labels or len(columns) < len(roles.free) or not is_guess:
        roles.split = split
        roles.take("split", split.columns)


def _with_own_type(labels: Labels, column: Column) -> Labels:
    """Whole numbers stay numbers where the table stores them as such, as they do in an array."""
    typed = column.numbers is not None and column.numbers.dtype.kind in "iu" and not column.holds_classes
    if not typed or column.numbers is None or labels.values is None:
        return labels
    return labels._replace(values=column.numbers.copy()) if labels.values[0].isdecimal() else labels


def _leave_out_labels(roles: Roles, classes: Indices, beside_images: bool) -> None:
    """Set aside what would give the label away, as a feature or as a group."""
    candidates = [c for c in roles.free if c.name not in GROUP_NAMES and not is_subject_heading(c)]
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


def _take_groups(roles: Roles, classes: Indices, beside_images: bool) -> None:
    headed = [column for column in roles.free if column.name in GROUP_NAMES]
    headed = headed or [c for c in roles.free if is_subject_heading(c) and _names_subjects(c)]
    others = [c for c in roles.free if c not in headed and c.name not in ("fold", "kfold")]
    others = [c for c in others if not PIXEL.fullmatch(c.heading) and not leaks.is_running_number(c)]
    if roles.images is not None and roles.images.column.rows_per_value > 1:  # an image has several rows
        others = [
            c for c in others if not leaks.follows(roles.images.column.codes, c.codes) or roles.images.folders
        ]
    features = [] if beside_images else [column for column in roles.free if column.numbers is not None]
    subjects = roles.take("groups", find_subjects(others, classes, features, headed))
    if found := [column.heading for column in subjects if column not in headed]:
        roles.notes.append(
            f"Rows that share a value of {shown(found)} were taken for one subject, and share a fold. "
            "To change that, give --group-column another column, or none."
        )


def _names_subjects(column: Column) -> bool:
    """`patient` and `lesion` may also head a yes or a no."""
    return column.flags is None and not column.is_fractional


def _take_features(roles: Roles, beside_images: bool) -> None:
    roles.free = [column for column in roles.free if column not in roles.taken["folders of the images"]]
    if beside_images:
        facts = [
            c for c in roles.free if not (c.is_fractional or c.words & MEASURE_WORDS or "fold" in c.name)
        ]
        repeated = [c.heading for c in facts if 2 < len(c.values) <= c.length / 2]
        if repeated and not roles.taken["groups"] and not roles.request.predicting:
            roles.notes.append(
                f"If {shown(repeated)} names a site, a camera or a subject, give it as --group-column, "
                "so that its images share a fold."
            )
        roles.take("left out: not needed beside images", roles.free)
        return
    if sum(bool(PIXEL.fullmatch(column.heading)) for column in roles.free) >= max(4, len(roles.free) / 2):
        roles.take("left out: not a pixel", [c for c in roles.free if not PIXEL.fullmatch(c.heading)])
    else:
        roles.take("left out: a running number", filter(leaks.is_running_number, roles.free))
    roles.take("left out: a name for each row", filter(_names_rows, roles.free))
    roles.take("left out: a fold's number", [c for c in roles.free if c.name in ("fold", "kfold")])
    roles.take("left out: text", [c for c in roles.free if c.matrix is None and not _holds_quantities(c)])
    roles.take("features", roles.free)


def _note_near_copies(roles: Roles, classes: Indices) -> None:
    """A feature may be nearly perfect and still honest, so only its owner can tell."""
    features = roles.taken["features"]
    if len(features) > _MOST_NAMED_FEATURES or roles.request.predicting:
        return
    if telling := [column.heading for column in features if leaks.nearly_tells_class(column, classes)]:
        roles.notes.append(
            f"The label follows almost exactly from {shown(telling)}. If that is not known before the label "
            "is, leave it out with --ignore-columns."
        )


def _names_rows(column: Column) -> bool:
    if not is_identifier(column) or (column.is_fractional and column.name not in ("id", "")):
        return False
    return column.name in ("id", "") or column.rows_per_value < 2


def _holds_quantities(column: Column) -> bool:
    """Numbers in a strange spelling, as (12) or 5 kg, are refused later rather than left out in silence."""
    quantities = [value for value in column.values if _QUANTITY.fullmatch(value)]
    return 2 * len(quantities) > len(column.values)
